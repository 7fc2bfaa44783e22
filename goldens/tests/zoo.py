"""Small models and calls of the kinds that people write."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # It defines torch.ops.quantized_decomposed.
from torch import Tensor, nn
from torch.nn import functional


class InvertedResidual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Sequential(
            nn.Conv2d(4, 8, 1, bias=False),
            nn.BatchNorm2d(8),
            nn.ReLU6(inplace=True),
            nn.Conv2d(8, 8, 3, padding=1, groups=8),
            nn.Hardswish(inplace=True),
            nn.Conv2d(8, 4, 1),
        )

    def forward(self, x: Tensor) -> Any:
        y = self.conv(x)
        y += x
        return y


class LlamaBlock(nn.Module):
    """It writes its keys and values into a cache."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(16)
        self.qkv, self.up, self.down = nn.Linear(16, 32), nn.Linear(16, 24), nn.Linear(12, 16)
        self.cache = nn.Buffer(torch.zeros(2, 1, 2, 6, 4))

    def forward(self, x: Tensor, positions: Tensor) -> Any:
        q, k, v = (
            part.unflatten(2, (-1, 4)).transpose(1, 2)
            for part in self.qkv(self.norm(x)).split([16, 8, 8], -1)
        )
        angles = torch.outer(positions, 100.0 ** -(torch.arange(0, 4, 2) / 4)).repeat(1, 2)
        q, k = (t * angles.cos() + torch.cat([-t[..., 2:], t[..., :2]], -1) * angles.sin() for t in (q, k))
        self.cache[0, :, :, positions], self.cache[1, :, :, positions] = k, v
        mask = torch.arange(6) <= positions[:, None]
        x = x + functional.scaled_dot_product_attention(q, *self.cache, mask, enable_gqa=True).transpose(
            1, 2
        ).flatten(2)
        gate, up = self.up(x).chunk(2, -1)
        return x + self.down(functional.silu(gate) * up)


class PackedLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(6, 3, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor) -> Any:
        packed = nn.utils.rnn.pack_padded_sequence(x, [2, 5, 1, 5], batch_first=True, enforce_sorted=False)
        y, state = self.lstm(packed)
        return nn.utils.rnn.pad_packed_sequence(y, batch_first=True)[0], state


def models() -> dict[str, tuple[nn.Module, tuple[Tensor, ...]]]:
    torch.manual_seed(0)
    tokens, image = torch.randn(1, 3, 16), torch.randn(2, 4, 6, 6)
    decoder = nn.Sequential(
        nn.ReflectionPad2d(1), nn.InstanceNorm2d(4, affine=True), nn.PReLU(4), nn.PixelShuffle(2)
    )
    return {
        "mobilenet": (InvertedResidual().eval(), (image,)),
        "batch_statistics": (InvertedResidual(), (image,)),
        "llama": (LlamaBlock(), (tokens, torch.tensor([1, 2, 3]))),
        "transformer": (nn.Transformer(16, 2, 1, 1, 8, batch_first=True).eval(), (tokens, tokens[:, :2])),
        "lstm": (nn.LSTM(16, 4, 2, bidirectional=True), (tokens.transpose(0, 1),)),
        "gru": (nn.GRU(16, 4, batch_first=True), (tokens,)),
        "decoder": (decoder, (image,)),
        "video": (
            nn.Sequential(nn.Conv3d(2, 3, 2), nn.GroupNorm(1, 3), nn.MaxPool3d(2), nn.Flatten(1)),
            (image[None],),
        ),
        "bags": (nn.EmbeddingBag(9, 4), (torch.tensor([[1, 8], [3, 3]]),)),
    }


def writes_through_views(x: Tensor) -> Any:
    y = x * 2
    row, flat = y[0, 1], y.view(-1)
    y[:, 1:3] += 1
    y.transpose(0, 1)[1].mul_(3)
    y.diagonal(0, 2, 3).zero_()
    y.chunk(2, -1)[1].neg_()
    y[y > 2] = 7
    return row + 1, flat


def quantizes(x: Tensor) -> Any:
    ops, codes = torch.ops.quantized_decomposed, (-128, 127, torch.int8)
    scales, zeros = ops.choose_qparams_per_token_asymmetric(x, torch.int8)
    tokens = ops.dequantize_per_token(
        ops.quantize_per_token(x, scales, zeros, *codes), scales, zeros, *codes, torch.float32
    )
    return ops.dequantize_per_tensor(ops.quantize_per_tensor(tokens, 0.05, 3, *codes), 0.05, 3, *codes)


def changes_its_shape(x: Tensor) -> Tensor:
    y = x.clone().transpose_(0, 1).unsqueeze_(0)
    torch.add(y, 1, out=y)
    return y.contiguous().resize_(5)


def antialiases(x: Tensor) -> Any:
    resize = partial(functional.interpolate, x, antialias=True)
    return [
        resize(size=(4, 9), mode="bilinear"),
        resize(size=(1, 4), mode="bilinear", align_corners=True),
        resize(scale_factor=(0.6, 1.1), mode="bicubic"),
        resize(size=6, mode="bicubic"),
    ]


def with_ties_and_nans(x: Tensor) -> Tensor:
    return x.round().masked_fill(x > 2, torch.nan)


#: Each takes a tensor of the shape [2, 4, 6, 6].
CALLS: dict[str, Callable[[Tensor], Any]] = {
    "views": writes_through_views,
    "shape": changes_its_shape,
    "argument": lambda x: x[0].clamp_(0, 1).sum(),
    "promotion": lambda x: torch.cat([(x > 0) * x + torch.arange(6), x.long()]) ** 0.5 > 1,
    "mask": lambda x: (x[x > 1], torch.where(x > 2), x.masked_select(x[0] < -1)),
    "half": lambda x: (x.half() * 0 * 1e5, x.half() * 2**-26 * 2**20),
    "fancy": lambda x: x[[1, 0], :, torch.tensor([[-1], [2]])],
    "where": lambda x: torch.where(x > 0, 1.0, x.max()).masked_fill(x.isnan(), 0),
    "stack": lambda x: torch.stack(x.unbind(1)).roll((1, 2), (-1, 0)).flip(0),
    "einsum": lambda x: torch.einsum("bchw,bdhw->bcd", x, x),
    "norms": lambda x: (
        functional.normalize(x),
        x.std(1),
        x.norm(dim=-1),
        functional.cosine_similarity(x, x + 1),
    ),
    "resize": lambda x: [
        functional.interpolate(x, size=9, mode=mode) for mode in ("bicubic", "nearest-exact", "area")
    ],
    "antialias": antialiases,
    "adaptive_max": lambda x: [
        functional.adaptive_max_pool1d(x[0], 4),
        functional.adaptive_max_pool2d(x, (1, 3), True),
        functional.adaptive_max_pool2d(with_ties_and_nans(x), (4, 7), True),
        functional.adaptive_max_pool3d(x, (3, 2, 5), True),
    ],
    "bilinear": lambda x: functional.bilinear(x[0], x[1, ..., :4], x[0, :3, :, :4], x[1, 0, 0, :3]),
    "ranks": lambda x: [
        x.kthvalue(2),
        x.kthvalue(4, 1, True),
        x.median(),
        x.long().median(),
        x.masked_fill(x > 2, torch.nan).median(2),
    ],
    "scans": lambda x: [
        with_ties_and_nans(x).cummax(-1),
        x.long().cummin(1),
        x[:1].cummax(0),
        x.masked_fill(x < 0, -torch.inf).logcumsumexp(2),
    ],
    "fold": lambda x: functional.fold(functional.unfold(x, 3), 6, 3),
    "pads": lambda x: [functional.pad(x, (1, 2, 0, 1), mode) for mode in ("replicate", "circular")],
    "grid": lambda x: functional.grid_sample(
        x, functional.affine_grid(x[:, 0, :2, :3], [2, 4, 3, 3], False), align_corners=False
    ),
    "int8": lambda x: torch._weight_int8pack_mm(
        x.view(9, 32), (x.view(9, 32)[:4] * 20).char(), x[0, 0, 0, :4]
    ),
    "quantized": quantizes,
    "totals": lambda x: (x.sum(1, dtype=torch.int32), (x > 2).sum(1, dtype=torch.bool)),
    "one_hot": lambda x: functional.one_hot(x.argmax(-1), 6),
    "loss": lambda x: functional.cross_entropy(x, x.argmin(1)),
    "activations": lambda x: [
        getattr(functional, name)(x) for name in ("selu", "logsigmoid", "softshrink", "softsign")
    ],
    "index_add": lambda x: x.index_add(1, torch.tensor([0, 0, 3, 1]), x).index_fill(0, torch.tensor([1]), 2),
    "creation": lambda x: x + torch.eye(6) + torch.linspace(0, 1, 6) + x.new_ones(6),
    "result": lambda x: {"same": x, "twice": [x.max(1), None, x.sum().item()]},
}
