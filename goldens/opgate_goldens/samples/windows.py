"""Convolutions, pools and resampling."""

from typing import Any

import torch

from opgate_goldens.samples.table import F32, FLOATS, INF, INTEGERS, NAN, Table, between, rand, values

_SPECIAL_IMAGE = values(
    [
        [
            [
                [1, NAN, -INF, -INF, 2, 2],
                [NAN, 3, -INF, -INF, 2, 2],
                [INF, 0, -1, -2, 0, 5],
                [INF, -INF, -3, -1, 5, 1],
            ]
        ]
    ]
)


def _add_convolutions(table: Table) -> None:
    table.add("conv1d", "plain", FLOATS, rand(2, 2, 6), rand(3, 2, 3), rand(3))
    table.add("conv1d", "everything", F32, rand(1, 4, 9), rand(2, 2, 3), None, [2], [3], [2], 2)
    table.add("conv1d", "unbatched", F32, rand(2, 5), rand(1, 2, 2))
    table.add("conv1d", "same", F32, rand(1, 1, 6), rand(1, 1, 4), padding="same")
    table.add("conv2d", "plain", FLOATS, rand(1, 2, 4, 5), rand(2, 2, 3, 2), rand(2))
    table.add(
        "conv2d", "everything", F32, rand(1, 4, 5, 4), rand(2, 2, 2, 3), None, [2, 1], [1, 2], [1, 2], 2
    )
    table.add("conv2d", "depthwise", F32, rand(2, 2, 3, 3), rand(4, 1, 3, 3), padding=[1], groups=2)
    table.add("conv2d", "unbatched", F32, rand(2, 3, 3), rand(1, 2, 1, 1))
    table.add("conv2d", "same", F32, rand(1, 1, 4, 5), rand(1, 1, 2, 4), padding="same", dilation=[3, 1])
    table.add("conv2d", "valid", F32, rand(1, 1, 4, 5), rand(1, 1, 2, 2), padding="valid")
    last = rand(1, 3, 3, 3).then(lambda tensor: tensor.contiguous(memory_format=torch.channels_last))
    table.add("conv2d", "channels_last", F32, last, rand(2, 3, 2, 2))
    op = "conv_transpose2d"
    table.add(op, "plain", FLOATS, rand(1, 2, 2, 3), rand(2, 3, 2, 2), rand(3))
    table.add(
        op, "everything", F32, rand(1, 4, 3, 2), rand(4, 1, 2, 3), rand(2), [2, 3], [1, 0], [1, 2], 2, [2, 1]
    )
    table.add(op, "unbatched", F32, rand(1, 2, 2), rand(1, 2, 1, 1), stride=[3])


def _add_pools(table: Table) -> None:
    windows: dict[str, dict[str, Any]] = {
        "padded": {"kernel_size": [3, 2], "stride": [1, 2], "padding": [1, 1]},
        "ceil": {"kernel_size": [2, 3], "stride": [2, 2], "ceil_mode": True},
        "ceil_drops_a_window": {"kernel_size": [2], "stride": [3], "padding": [1], "ceil_mode": True},
        "ceil_padded": {"kernel_size": [3], "stride": [2], "padding": [1], "ceil_mode": True},
    }
    for op in ("max_pool2d", "max_pool2d_with_indices", "avg_pool2d"):
        table.add(
            op,
            "plain",
            FLOATS + ([torch.int64] if op == "avg_pool2d" else INTEGERS),
            rand(2, 1, 4, 5),
            [2, 2],
        )
        table.add(op, "special", FLOATS, _SPECIAL_IMAGE, [2, 2])
        for label, window in windows.items():
            table.add(op, label, F32, between(-9, -1, 1, 5, 6), **window)
    for op in ("max_pool2d", "max_pool2d_with_indices"):
        table.add(op, "dilated", F32, rand(1, 2, 5, 6), [2, 3], [1, 1], [1, 0], [3, 2])
    for label, window in windows.items():
        table.add("avg_pool2d", f"{label}_without_pad", F32, rand(1, 5, 6), **window, count_include_pad=False)
    table.add("avg_pool2d", "divisor", F32, rand(1, 5, 6), **windows["ceil"], divisor_override=-5)
    table.add("adaptive_avg_pool2d", "uneven", FLOATS, rand(1, 2, 5, 7), [3, 4])
    table.add("adaptive_avg_pool2d", "global", F32, rand(2, 3, 3), [1, 1])
    table.add("adaptive_avg_pool2d", "larger", F32, rand(1, 1, 2, 3), [5, 4])
    table.add("adaptive_avg_pool2d", "special", F32, _SPECIAL_IMAGE, [2, 3])


def _add_resampling(table: Table) -> None:
    modes: list[tuple[str, str, list[bool]]] = [
        ("upsample_nearest2d", "", []),
        ("upsample_bilinear2d", "centres_", [False]),
        ("upsample_bilinear2d", "corners_", [True]),
    ]
    for op, mode, align in modes:
        table.add(op, f"{mode}up", FLOATS, rand(1, 2, 2, 3), [5, 7], *align)
        table.add(op, f"{mode}down", F32, rand(1, 1, 7, 5), [3, 1], *align)
        table.add(op, f"{mode}same", F32, rand(2, 1, 2, 3), [2, 3], *align)
        table.add(op, f"{mode}factors", F32, rand(1, 1, 3, 5), None, *align, [1.7, 0.7])
        table.add(op, f"{mode}scales", F32, rand(1, 1, 3, 4), [5, 9], *align, 1.9, 2.3)
    table.add("upsample_nearest2d", "up", [torch.uint8], rand(1, 1, 2, 3), [4, 4])
    table.add("upsample_nearest2d", "special", F32, _SPECIAL_IMAGE, [8, 6])


def _add_other_ranks(table: Table) -> None:
    table.add("conv3d", "plain", FLOATS, rand(1, 2, 3, 3, 4), rand(2, 2, 2, 3, 2), rand(2))
    table.add(
        "conv3d",
        "everything",
        F32,
        rand(2, 4, 3, 3),
        rand(4, 1, 2, 1, 2),
        None,
        [2, 1, 2],
        [1, 0, 2],
        [3, 1, 1],
        2,
    )
    table.add("conv3d", "same", F32, rand(1, 1, 3, 2, 3), rand(1, 1, 2, 1, 3), padding="same")
    table.add("conv_transpose1d", "plain", FLOATS, rand(2, 2, 3), rand(2, 3, 2), rand(3))
    table.add("conv_transpose1d", "everything", F32, rand(4, 3), rand(4, 1, 3), None, [3], [1], [2], 2, [2])
    table.add("conv_transpose3d", "plain", FLOATS, rand(1, 2, 2, 1, 2), rand(2, 1, 2, 2, 3), rand(1))
    settings = [3, 1, 2], [1, 0, 0], [2, 0, 1], 2, [2, 1, 1]
    table.add(
        "conv_transpose3d", "everything", F32, rand(2, 3, 2, 2), rand(2, 2, 2, 1, 2), rand(4), *settings
    )
    for dims, shape in {1: (2, 1, 6), 3: (2, 5, 3, 4)}.items():
        kernel = [3, 1, 2][:dims]
        window = {"stride": [2, 1, 3][:dims], "padding": [1, 0, 1][:dims], "ceil_mode": True}
        for op in (f"max_pool{dims}d", f"max_pool{dims}d_with_indices", f"avg_pool{dims}d"):
            table.add(op, "plain", FLOATS[2:] if op == "avg_pool3d" else FLOATS, rand(*shape), kernel)
            table.add(op, "ceil_padded", F32, between(-9, -1, *shape), kernel, **window)
            other = {"count_include_pad": False} if op.startswith("avg") else {"dilation": [2]}
            table.add(op, "other", F32, rand(*shape), kernel, **window, **other)
        table.add(f"adaptive_avg_pool{dims}d", "uneven", FLOATS, rand(*shape), [4, 2, 5][:dims])
        table.add(f"adaptive_avg_pool{dims}d", "global", F32, rand(*shape), [1] * dims)
    table.add("avg_pool3d", "divisor", F32, rand(1, 2, 2, 4), [2, 2, 2], divisor_override=3)
    table.add("col2im", "overlapping", FLOATS, rand(1, 12, 6), [3, 5], [2, 3], [1, 1], [0, 0], [1, 1])
    table.add("col2im", "everything", F32, rand(4, 12), [4, 5], [2, 2], [2, 1], [1, 2], [1, 3])


def _add_grids(table: Table) -> None:
    # With 5 columns and aligned corners, or with 4 rows and without, every second position is a tie.
    ties = values([[[[step / 4, -step / 4] for step in range(-11, 12)]]])
    for interpolation, kind in enumerate(("bilinear", "nearest", "bicubic")):
        for padding, outside in enumerate(("zeros", "border", "reflection")):
            for aligned in (False, True):
                label, modes = (
                    f"{kind}_{outside}_{'corners' if aligned else 'centres'}",
                    (interpolation, padding, aligned),
                )
                table.add("grid_sampler_2d", label, F32, rand(2, 2, 3, 4), between(-2, 2, 2, 2, 3, 2), *modes)
                table.add("grid_sampler_2d", f"{label}_ties", F32, rand(1, 1, 4, 5), ties, *modes)
        table.add(
            "grid_sampler_2d",
            f"{kind}_one_row",
            FLOATS,
            rand(1, 1, 1, 3),
            rand(1, 1, 5, 2),
            interpolation,
            2,
            True,
        )


def add_samples(table: Table) -> None:
    _add_other_ranks(table)
    _add_grids(table)
    _add_convolutions(table)
    _add_pools(table)
    _add_resampling(table)
