"""Prints the table of checksums in backends/plugin/decoder_checks.cpp, from the gguf package's decoders."""

import gguf
import numpy as np
from numpy.typing import NDArray

FORMATS = ["iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s"]
BLOCKS = 2048
STEP = np.uint64(0x9E3779B97F4A7C15)


def mix(z: NDArray[np.uint64]) -> NDArray[np.uint64]:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def random(key: int, count: int) -> NDArray[np.uint64]:
    """The first numbers of Random(key), in ops/tensor/random.hpp."""
    return mix(mix(np.array([key], np.uint64)) + np.arange(1, count + 1, dtype=np.uint64) * STEP)


def checksum(name: str) -> int:
    kind = gguf.GGMLQuantizationType[name.upper()]
    blocks = random(0, BLOCKS * gguf.GGML_QUANT_SIZES[kind][1]).astype(np.uint8).reshape(BLOCKS, -1)
    with np.errstate(invalid="ignore"):
        values = gguf.quants.dequantize(blocks, kind).astype(np.float32).ravel()
    bits = np.where(values == 0, 0, np.where(np.isnan(values), 0x7FC00000, values.view(np.uint32)))
    return int((bits.astype(np.uint64) * (random(1, bits.size) | np.uint64(1))).sum())


if __name__ == "__main__":
    for name in FORMATS:
        print(f'    {{"{name}", {checksum(name):#018x}}},')
