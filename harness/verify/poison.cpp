#include "harness/verify/poison.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ops/tensor/float_format.hpp"
#include "ops/tensor/storage.hpp"
#include "support/os/parallel.hpp"
#include "support/os/simd.hpp"

namespace opgate {
namespace {

/// The bits that every poisoned element has set, and those that it has cleared. The rest are random.
struct Pattern {
  uint64_t set = 0;
  uint64_t clear = 0;
};

Pattern element_pattern(DType dtype, Poison poison) {
  const size_t bits = 8 * size_of(dtype);
  if (!is_float(dtype)) return {.set = uint64_t{1} << (bits - 2), .clear = uint64_t{1} << (bits - 3)};
  const uint64_t exponent_one = uint64_t{1} << (float_format(dtype).digits - 1);
  const uint64_t infinity = (uint64_t{1} << (bits - 1)) - exponent_one;
  if (poison == Poison::nan) return {.set = infinity | exponent_one >> 1};
  return {.set = infinity - exponent_one, .clear = exponent_one};
}

/// A quick test that spares most float outputs a closer look: whether NaN or a huge number passes anywhere.
bool may_admit_float_poison(const Expected& expected) {
  const double huge = float_format(expected.dtype()).max / 2;
  return vectorised([&expected, huge] {
    int64_t found = 0;
    for (int64_t index = 0; index < expected.numel(); ++index) {
      const Interval interval = expected.interval(index);
      found += interval.lower > -huge && interval.upper < huge && !std::isnan(interval.want) ? 0 : 1;
    }
    return found > 0;
  });
}

}  // namespace

void fill_poison(std::span<std::byte> memory, DType dtype, Poison poison, Random random) {
  Pattern word = element_pattern(dtype, poison);
  for (size_t bits = 8 * size_of(dtype); bits < 64; bits *= 2) {
    word.set |= word.set << bits;
    word.clear |= word.clear << bits;
  }
  const auto draw = [=](size_t at) { return (random.at(at) | word.set) & ~word.clear; };
  const size_t whole = memory.size() / 8 * 8;
  parallel_for(std::ssize(memory) / 8, 1, [&](int64_t begin, int64_t end) {
    vectorised([=] {
      for (int64_t index = begin; index < end; ++index) {
        const uint64_t bits = draw(8 * index);
        std::memcpy(&memory[8 * index], &bits, 8);
      }
    });
  });
  const uint64_t last = draw(whole);
  if (whole < memory.size()) std::memcpy(&memory[whole], &last, memory.size() - whole);
}

void make_poison_wrong(std::span<std::byte> storage, const TensorDesc& desc, const Expected& expected) {
  const bool floats = is_float(desc.dtype);
  if (desc.format().is_block()) return;  // Random bytes are all but never the right blocks.
  if (floats && !may_admit_float_poison(expected)) return;
  Tensor poison = gather(desc, storage);
  const Pattern nan = element_pattern(desc.dtype, Poison::nan);
  const Pattern huge = element_pattern(desc.dtype, Poison::huge);
  for (int64_t index = 0; index < poison.numel(); ++index) {
    if (expected.is_unconstrained(index)) continue;
    const uint64_t bits = poison.bits(index);
    if (!floats) {
      if (poison.integer(index) == expected.integer(index)) poison.set_bits(index, bits ^ 1);
    } else if (const double value = poison.real(index); expected.interval(index).admits(value)) {
      const Pattern& other = std::isnan(value) ? huge : nan;
      poison.set_bits(index, (bits | other.set) & ~other.clear);
    }
  }
  scatter(poison, desc, storage);
}

Poison poison_of(const Case& the_case) {
  return the_case.poison.value_or(Random(0).fork(the_case.id).at(0) % 2 == 0 ? Poison::nan : Poison::huge);
}

}  // namespace opgate
