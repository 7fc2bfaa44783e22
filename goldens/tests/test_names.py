import torch
from conftest import opgate

from opgate_goldens.calls import FAMILY_OF


def test_every_overload_that_takes_a_tensor_is_accepted() -> None:
    packets = {op: getattr(torch.ops.aten, op) for op in FAMILY_OF if hasattr(torch.ops.aten, op)}
    names = [
        f"aten.{op}.{overload}"
        for op, packet in packets.items()
        for overload in packet.overloads()
        if any("Tensor" in str(argument.type) for argument in getattr(packet, overload)._schema.arguments)
    ]
    assert len(names) > 300
    assert [name for name in names if opgate("ops", name).returncode != 0] == []
