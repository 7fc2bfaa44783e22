import copy
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
import zoo
from conftest import Run, all_cases, only_case, run_command
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from opgate_goldens import UnsupportedOpsError, write_case


def assert_goldens_are(path: Path, wanted: Any) -> None:
    """Passing on opgate shows only that the goldens fit the graph. They must also be PyTorch's results."""
    tensors = [leaf for leaf in tree_leaves(wanted) if isinstance(leaf, Tensor)]
    outputs = only_case(path)["outputs"]
    assert len(outputs) >= len(tensors)
    for output, tensor in zip(outputs, tensors, strict=False):
        values = (
            np.load(path.parent / output["file"]) if "file" in output else np.array(output["data"], float)
        )
        assert output["shape"] == list(tensor.shape), path.stem
        np.testing.assert_allclose(
            values.ravel(), tensor.detach().double().flatten(), 1e-4, 1e-4, err_msg=path.stem
        )


def test_ordinary_calls_give_pytorchs_results(tmp_path: Path, run: Run) -> None:
    torch.manual_seed(0)
    x = torch.randn(2, 4, 6, 6)
    for name, call in zoo.CALLS.items():
        write_case(tmp_path / "cases" / f"{name}.json", call, x.clone())
        assert_goldens_are(tmp_path / "cases" / f"{name}.json", call(x.clone()))
    assert run(tmp_path / "cases", "--backend", "cpu") == dict.fromkeys(zoo.CALLS, "pass")


@pytest.mark.parametrize("form", ["module", "core"])
@pytest.mark.filterwarnings("ignore")
def test_models_give_pytorchs_results(tmp_path: Path, run: Run, form: str) -> None:
    for name, (model, inputs) in zoo.models().items():
        wanted = copy.deepcopy(model)(*inputs)
        path, ops = tmp_path / "cases" / f"{name}.json", tmp_path / "cases" / f"{name}.ops.json"
        if form == "module":
            write_case(path, model, *inputs, distinct_ops=ops)
        else:
            write_case(path, torch.export.export(model, inputs).run_decompositions(), distinct_ops=ops)
        assert_goldens_are(path, wanted)
    statuses = run(tmp_path / "cases", "--backend", "cpu")
    assert set(statuses.values()) == {"pass"}
    assert {*zoo.models(), "mobilenet/conv2d/2x8x6x6-2"} < set(statuses)


def test_packed_sequences_give_pytorchs_results(tmp_path: Path, run: Run) -> None:
    torch.manual_seed(0)
    model, x = zoo.PackedLstm(), torch.randn(4, 6, 6)
    write_case(tmp_path / "packed.json", model, x)
    assert_goldens_are(tmp_path / "packed.json", model(x))
    assert run(tmp_path / "packed.json", "--backend", "cpu") == {"packed": "pass"}


@pytest.mark.parametrize("exported", [False, True])
def test_weights_and_nodes_keep_their_names(tmp_path: Path, exported: bool) -> None:
    model, inputs = zoo.models()["mobilenet"]
    write_case(tmp_path / "net.json", torch.export.export(model, inputs) if exported else model, *inputs)
    case = only_case(tmp_path / "net.json")
    constants = {spec["name"] for spec in case["inputs"] if spec.get("constant")}
    assert constants == set(model.state_dict()) - {"conv.1.num_batches_tracked"}
    assert [node.get("module") for node in case["nodes"]] == [*(f"conv.{index}" for index in range(6)), None]


def test_a_changed_buffer_is_an_input_and_an_output(tmp_path: Path) -> None:
    model, inputs = zoo.models()["llama"]
    twin = copy.deepcopy(model)
    write_case(tmp_path / "llama.json", model, *inputs)
    assert_goldens_are(tmp_path / "llama.json", [twin(*inputs), twin.cache])
    (cache,) = (spec for spec in only_case(tmp_path / "llama.json")["inputs"] if spec["name"] == "cache")
    assert "constant" not in cache
    assert not any(cache["data"])


def test_an_input_that_shares_written_memory_is_read_again(tmp_path: Path) -> None:
    def call(a: Tensor, b: Tensor) -> Tensor:
        return b.exp() + a.add_(1) * b

    x = torch.ones(3)
    write_case(tmp_path / "case.json", call, x, x[:])
    assert_goldens_are(tmp_path / "case.json", torch.e + torch.full([3], 4.0))


class Spectrum(nn.Module):
    def forward(self, x: Tensor) -> Any:
        return torch.fft.rfft(x).abs()


def test_one_error_lists_every_unsupported_op_and_the_rest_is_written(tmp_path: Path, run: Run) -> None:
    whole = nn.Sequential(nn.Sequential(nn.Linear(4, 6), nn.Dropout(), Spectrum()), nn.Softmax(-1))
    with pytest.raises(UnsupportedOpsError, match=r"(?s)dropout.*eval\(\).* in 0\.1\n.*fft.* in 0\.2\n"):
        write_case(tmp_path / "net.json", whole, torch.ones(2, 4), distinct_ops=tmp_path / "ops.json")
    assert not (tmp_path / "net.json").exists()
    assert {"linear", "softmax"} <= {case["op"] for case in all_cases(tmp_path / "ops.json")}
    assert set(run(tmp_path / "ops.json", "--backend", "cpu").values()) == {"pass"}


def test_another_librarys_op_is_not_taken_for_ours_of_that_name(tmp_path: Path) -> None:
    @torch.library.custom_op("someone::neg", mutates_args=())
    def neg(x: Tensor) -> Tensor:
        return 1 - x

    with pytest.raises(UnsupportedOpsError, match=r"someone\.neg"):
        write_case(tmp_path / "case.json", neg, torch.ones(2))


def test_a_saved_program_is_imported(tmp_path: Path, run: Run) -> None:
    model, inputs = zoo.models()["mobilenet"]
    file, out = tmp_path / "net.pt2", tmp_path / "cases"
    torch.export.save(torch.export.export(model, inputs), file)
    np.save(tmp_path / "x.npy", inputs[0].numpy() + 1)
    assert run_command("import", file, "--out", out, "--input", tmp_path / "x.npy")[0] == 0
    assert_goldens_are(out / "net.json", model(inputs[0] + 1))
    assert run(out / "net.json") == {"net": "pass"}

    file.write_bytes(file.read_bytes()[:-100])
    status, message = run_command("import", file, "--out", tmp_path / "none")
    assert (status, "damaged" in message, (tmp_path / "none").exists()) == (2, True, False)
