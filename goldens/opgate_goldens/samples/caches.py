"""The ops that read and replace rows of a table or a cache."""

import torch
from torch import Tensor

from opgate_goldens.samples.table import F32, Table, indices, rand

_SOME = [torch.float16, torch.float32, torch.int32]


@torch.library.custom_op("opgate::get_rows", mutates_args=())
def get_rows(table: Tensor, index: Tensor) -> Tensor:
    return torch.take_along_dim(table, index.long().unsqueeze(-1), -2)


@torch.library.custom_op("opgate::set_rows", mutates_args=())
def set_rows(cache: Tensor, rows: Tensor, index: Tensor) -> Tensor:
    sizes = (1,) * (rows.dim() - 1 - index.dim()) + tuple(index.shape)
    tiled = index.long().repeat([whole // own for whole, own in zip(rows.shape[:-1], sizes, strict=True)])
    return cache.scatter(-2, tiled.unsqueeze(-1).expand(rows.shape), rows.to(cache.dtype))


@torch.library.custom_op("opgate::update_cache", mutates_args=())
def update_cache(value: Tensor, cache: Tensor, indices: Tensor | None = None, start_pos: int = 0) -> Tensor:
    updated = cache.clone()
    if indices is None:
        updated[:, start_pos : start_pos + value.shape[1]] = value
    else:
        updated[torch.arange(len(cache)).unsqueeze(1), indices.long()] = value
    return updated


def add_samples(table: Table) -> None:
    table.add("get_rows", "matrix", _SOME, rand(4, 3), indices([3, 0, 3]))
    table.add("get_rows", "batches", F32, rand(2, 2, 3, 2), indices([[[2], [0]], [[1], [2]]]).of(torch.int32))
    table.add("set_rows", "matrix", _SOME, rand(4, 3), rand(2, 3), indices([3, 1]))
    table.add("set_rows", "tiled", F32, rand(4, 3, 2), rand(4, 2, 2), indices([[2, 0], [0, 1]]))
    table.add("set_rows", "lower_rank", F32, rand(2, 3, 2), rand(2, 1, 2), indices([1]).of(torch.int32))
    table.add("update_cache", "position", _SOME, rand(2, 2, 1, 2), rand(2, 4, 1, 2), None, 1)
    table.add("update_cache", "indices", F32, rand(2, 2, 2, 1), rand(2, 3, 2, 1), indices([[2, 0], [1, 2]]))
