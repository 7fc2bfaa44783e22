"""Turns each line of `test-backend-ops support --output csv` into an opgate case of the same work."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROPE_MODES = {0: "normal", 2: "neox", 8: "mrope", 24: "vision", 40: "imrope"}
# Attention pads a head to whole blocks. These are the formats that its cases use.
BLOCK_ELEMENTS = {"f32": 1, "f16": 1, "bf16": 1, "q1_0": 128, "q2_0": 64}
USUAL_BLOCK = 32
NO_CASE = "no_case"


@dataclass(frozen=True)
class Tensor:
    """As in ggml, the innermost dim comes first. Strides and the offset count elements."""

    dtype: str
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    def view(self, *sizes: int, offset: int = 0) -> "Tensor":
        return replace(self, sizes=sizes, offset=offset)

    def permute(self, places: list[int]) -> "Tensor":
        """Dim i moves to places[i]. All zeros means no change."""
        order = [places.index(dim) for dim in range(4)] if any(places) else range(4)
        return replace(
            self, sizes=tuple(self.sizes[i] for i in order), strides=tuple(self.strides[i] for i in order)
        )

    def json(self, **more: Any) -> Json:
        described = {"shape": self.sizes[::-1], "dtype": self.dtype, **more}
        if self != dense(self.dtype, *self.sizes):
            described["layout"] = {"strides": self.strides[::-1], "offset": self.offset}
        return described


def dense(dtype: str, *sizes: int) -> Tensor:
    strides = [1]
    for size in sizes[:-1]:
        strides.append(strides[-1] * size)
    return Tensor(dtype, sizes, tuple(strides))


def permuted(dtype: str, sizes: list[int], places: list[int]) -> Tensor:
    return dense(dtype, *(sizes[place] for place in places)).permute(places)


def single(op: str, inputs: list[Json | None], output: Json | None = None, **attrs: Any) -> Json:
    case = {"op": op, "attrs": attrs, "inputs": inputs}
    return case if output is None else {**case, "outputs": [output]}


def node(op: str, inputs: list[str | None], output: str | Json, **attrs: Any) -> Json:
    return {"op": op, "inputs": inputs, "outputs": [output], "attrs": attrs}


def maybe_in_place(case: Json, p: Json, first: Tensor) -> Json:
    return {**case, "outputs": [first.json()], "tags": ["in_place"]} if p["inplace"] else case


def attention(p: Json) -> Json:
    def heads(dtype: str, sizes: list[int], in_cache: bool) -> Tensor:
        stored = [sizes[p["permute"].index(dim)] for dim in range(4)]
        whole = dense(dtype, stored[0], stored[1] * (2 if in_cache else 1), *stored[2:])
        return whole.view(*stored).permute(p["permute"])

    def padded(size: int, dtype: str) -> int:
        block = BLOCK_ELEMENTS.get(dtype, USUAL_BLOCK)
        return -(-size // block) * block

    depth, value_depth = padded(p["hsk"], p["type_K"]), padded(p["hsv"], p["type_V"])
    count, batch = p["nh"] * p["nr23"][0], p["nr23"][1]
    inputs = {
        "q": heads("f32", [depth, p["nb"], count, batch], False),
        "k": heads(p["type_K"], [depth, p["kv"], p["nh"], batch], p["kv_view"]),
        "v": heads(p["type_V"], [value_depth, p["kv"], p["nh"], batch], p["kv_view"]),
        "mask": dense("f16", p["kv"], p["nb"], 1, batch) if p["mask"] else None,
        "sinks": dense("f32", count) if p["sinks"] else None,
    }
    described = {name: x.json() if x else None for name, x in inputs.items()}
    if described["sinks"]:
        described["sinks"]["fill"] = {"kind": "uniform", "min": -10, "max": 10}  # As in ggml's cases.
    attrs = {"scale": p["hsk"] ** -0.5, "max_bias": p["max_bias"], "softcap": p["logit_softcap"]}
    output = {"layout": {"order": [0, 2, 1, 3]}}
    # On random values, the bound of a long sum in f16 is weak.
    common = {
        "fill": {"kind": "exact", "variant": "small"},
        "tags": [] if p["prec"] == "f32" else ["prec=default"],
    }
    if not p["v_is_view_of_k"]:
        return {**single("flash_attention", list(described.values()), output, **attrs), **common}
    return {
        "inputs": [{**x, "name": name} for name, x in described.items() if x and name != "v"],
        "nodes": [
            node("slice", ["k"], {"name": "v", "dtype": p["type_K"]}, dim=3, end=value_depth),
            node(
                "flash_attention",
                [name if x else None for name, x in inputs.items()],
                {"name": "out", **output},
                **attrs,
            ),
        ],
        **common,
    }


def product(p: Json) -> Json:
    k, rows = p["k"], p["k_v"] or p["k"]
    weight_sizes = [p["m"], *p["bs"]]
    input_sizes = [p["n"], p["bs"][0] * p["nr"][0], p["bs"][1] * p["nr"][1]]
    if p["src_overlap"]:
        whole = dense(p["type_a"], 2 * k, max(p["m"], p["n"]), *input_sizes[1:])
        nodes = [
            node("crop", ["x"], "a", size=[*weight_sizes[::-1], k]),
            node("slice", ["x"], "half", dim=3, start=k),
            node("crop", ["half"], "b", size=[*input_sizes[::-1], k]),
            node("mul_mat", ["a", "b"], {"name": "out", "dtype": "f32"}),
        ]
        return {"inputs": [whole.json(name="x")], "nodes": nodes}
    a = permuted(p["type_a"], [rows, *weight_sizes], p["per"]).view(k, *weight_sizes)
    b = permuted(p["type_b"], [rows, *input_sizes], p["per"]).view(k, *input_sizes)
    if p["o"] == 1:
        return single("mul_mat", [a.json(), b.json()], {"dtype": "f32"})
    nodes = [node("mul_mat", ["a", "b"], {"name": "out", "dtype": "f32"})]
    for _ in range(1, p["o"]):
        nodes += [
            node("mul_mat", ["a", "b"], {"name": "more", "dtype": "f32"}),
            node("add", ["out", "more"], "out"),
        ]
    return {"inputs": [a.json(name="a"), b.json(name="b")], "nodes": nodes}


def expert_product(p: Json) -> Json:
    weights = dense(p["type_a"], p["k"], p["m"], p["n_mats"])
    tokens = dense(p["type_b"], p["k"], 1 if p["b"] else p["n_used"], p["n"])
    ids = dense("i32", p["n_mats"], p["n"]).view(p["n_used"], p["n"])
    return single("mul_mat_id", [weights.json(), tokens.json(), ids.json()], {"dtype": "f32"})


def set_rows(p: Json) -> Json:
    width, height, *batch = p["ne"]
    repeated = [size * times for size, times in zip(batch, p["nr23"], strict=True)]
    count = p["r"] // 2 if p["v"] else p["r"]
    rows = dense(p["type_src"], width, p["r"], *repeated).view(width, count, *repeated)
    indices = dense(p["type_idx"], p["r"], *batch).view(count, *batch)
    return single(
        "set_rows", [dense(p["type_dst"], width, height, *repeated).json(), rows.json(), indices.json()]
    )


def get_rows(p: Json) -> Json:
    batch = (p["be1"], p["be2"])
    indices = dense("i32", p["r"], *batch).view(p["r"] // 2 if p["v"] else p["r"], *batch)
    table = dense(p["type"], p["n"], p["m"], *batch)
    return single(
        "get_rows", [table.json(), indices.json()], {"dtype": "i32" if p["type"] == "i32" else "f32"}
    )


def copy(p: Json) -> Json:
    source = dense(p["type_src"], *p["ne_src"]).permute(p["permute_src"])
    if p["_src_transpose"]:
        source = source.permute([1, 0, 2, 3])
    sizes: list[int] = p.get("ne_dst") or list(source.sizes)
    target = dense(p["type_dst"], *(p.get("dst_alloc") or sizes)).view(*sizes).permute(p["permute_dst"])
    if target.sizes == source.sizes:
        return single("cast", [source.json()], target.json(), dtype=target.dtype)
    return single("reshape", [source.json()], target.json(), shape=target.sizes[::-1])


def rope(p: Json) -> Json:
    sizes = p["ne_a"]
    spread = {0: [1, 1, 1, 1], 1: [2, 4, 3, 1], 2: [2, 1, 1, 1]}[p["v"]]
    whole = dense(p["type"], *(size * times for size, times in zip(sizes, spread, strict=True)))
    rows = whole.view(*sizes, offset=sizes[0] if p["v"] == 2 else 0)
    mode, dims = ROPE_MODES[p["mode"]], p["n_dims"]
    attrs = {"mode": mode, "n_dims": dims, "n_offs": p["n_offs"], "beta_fast": 1, "beta_slow": 1}
    attrs |= {"freq_scale": p["fs"], "ext_factor": p["ef"], "attn_factor": p["af"]}
    if mode == "vision":
        attrs |= {"n_dims": dims // 2, "sections": [dims // 4, dims // 4, 0, 0]}
    elif mode in ("mrope", "imrope"):
        attrs["sections"] = [dims // 3, dims // 3, dims // 3, 0]
    positions = dense("i32", sizes[2], 4) if "sections" in attrs else dense("i32", sizes[2])
    inputs = [
        rows.json(),
        positions.json(fill={"kind": "uniform", "min": 0, "max": p["n_ctx"] - 1}),
        dense("f32", dims // 2).json(fill={"kind": "uniform", "min": 0.9, "max": 1.1}) if p["ff"] else None,
    ]
    return maybe_in_place(single("rope", inputs, **attrs), p, rows)


def softmax(p: Json) -> Json:
    width, height, heads, batch = p["ne"]
    rows = dense(p["type"], width, height, heads * p["nr23"][0], batch * p["nr23"][1])
    mask = dense(p["m_prec"], *p["ne"]).json() if p["mask"] else None
    sinks = dense("f32", rows.sizes[2]).json() if p["sinks"] else None
    case = single("masked_softmax", [rows.json(), mask, sinks], scale=p["scale"], max_bias=p["max_bias"])
    return maybe_in_place(case, p, rows)


def rms_norm(p: Json) -> Json:
    rows = dense(p["type"], *p["ne"]).view(*(size // 2 if p["v"] else size for size in p["ne"]))
    return maybe_in_place(
        single("rms_norm", [rows.json()], normalized_shape=[rows.sizes[0]], eps=p["eps"]), p, rows
    )


def swiglu(p: Json) -> Json:
    width, *others = p["ne_a"]
    rows = dense(p["type"], width * (3 if p["v"] else 1), *others).view(*p["ne_a"])
    if "swapped" not in p:
        return single("swiglu", [rows.json(), rows.json()])
    # ggml ignores the last element of a row of odd length.
    return single("swiglu", [rows.view(width // 2 * 2, *others).json()], swapped=bool(p["swapped"]))


def binary(op: str, p: Json) -> Json:
    left = dense(p["type"], *(size * times for size, times in zip(p["ne"], p["nr"], strict=True)))
    if p["src_overlap"]:
        third = p["ne"][3] // 3
        size = [2 * third, *p["ne"][2::-1]]
        nodes = [node("crop", ["x"], "a", size=size), node("slice", ["x"], "rest", dim=0, start=third)]
        nodes += [node("crop", ["rest"], "b", size=size), node(op, ["a", "b"], "out")]
        return {"inputs": [left.json(name="x")], "nodes": nodes}
    right = permuted(p["type"], p["ne"], [1, 2, 0, 3] if p["perm1"] else [0, 1, 2, 3])
    if p["nf"] == 1:
        return single(op, [left.json(), right.json()])
    names = [f"y{index}" for index in range(p["nf"])]
    inputs = [left.json(name="x"), *(right.json(name=name) for name in names)]
    return {"inputs": inputs, "nodes": [node(op, ["x", name], "x") for name in names]}


CONVERTERS: dict[str, Callable[[Json], Json]] = {
    "FLASH_ATTN_EXT": attention,
    "MUL_MAT": product,
    "MUL_MAT_ID": expert_product,
    "SET_ROWS": set_rows,
    "CPY": copy,
    "ROPE": rope,
    "SOFT_MAX": softmax,
    "GET_ROWS": get_rows,
    "RMS_NORM": rms_norm,
    "SWIGLU": swiglu,
    "ADD": lambda p: binary("tiled_add", p),
    "MUL": lambda p: binary("tiled_mul", p),
}


def parse_value(text: str) -> Any:
    if text.startswith("["):
        return [int(part) for part in text[1:-1].split(",")]
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?\d+\.\d+", text) else text


def quantises_by_codebook(op: str, p: Json) -> bool:
    """opgate can't judge a quantiser for a format that only a plugin decodes."""
    return op in ("SET_ROWS", "CPY") and p["type_dst"][:3] in ("iq1", "iq2", "iq3")


def counterparts(listing: Path) -> Iterator[Json]:
    """A case for each line of the twelve ops. Its name is the op and its number among that op's lines."""
    counts = dict.fromkeys(CONVERTERS, 0)
    with listing.open(newline="") as file:
        for line in csv.DictReader(file):
            op, text = line["op_name"], line["op_params"]
            if op not in CONVERTERS:
                continue
            parameters = {
                name: parse_value(value) for name, value in re.findall(r"(\w+)=(\[.*?\]|[^,]*)", text)
            }
            case = (
                {"tags": [NO_CASE]} if quantises_by_codebook(op, parameters) else CONVERTERS[op](parameters)
            )
            yield {"name": f"{op}/{counts[op]}", "description": text, **case}
            counts[op] += 1
