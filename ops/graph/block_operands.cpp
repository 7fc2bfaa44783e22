#include "ops/graph/block_operands.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "ops/tensor/quantise_rule.hpp"
#include "ops/tensor/storage.hpp"
#include "support/os/parallel.hpp"

namespace opgate {
namespace {

constexpr double kLeastNormalF16 = 0x1p-14;
constexpr double kLeastNormalF32 = 0x1p-126;

double decoding_radius(const BlockScheme& scheme, const Block& block, int index, bool flushes_f16) {
  const int group = index / scheme.group;
  const double scaled = group_scale(scheme, block, group) * scheme.codes.level(block.codes[index]);
  const double minimum = group_minimum(scheme, block, group);
  const double value = scaled - minimum;
  if (!std::isfinite(value)) return 0;
  if (scheme.is_float()) return flushes_f16 && std::abs(value) < kLeastNormalF16 ? std::abs(value) : 0;
  const bool f16_scale = scheme.scale.type == FloatField::Type::f16;
  double radius = 0;
  if (std::abs(block.scale) < (f16_scale && flushes_f16 ? kLeastNormalF16 : kLeastNormalF32))
    radius += std::abs(scaled);
  if (flushes_f16 && std::abs(block.minimum) < kLeastNormalF16) radius += std::abs(minimum);
  const bool rounds = static_cast<double>(static_cast<float>(value)) != value;
  return rounds ? radius + ulp(DType::f32, value) : radius;
}

/// The least and the greatest number that pass for a constrained float element. Nothing if only NaN passes.
std::optional<Bounds> passing_numbers(const Expected& expected, int64_t index) {
  std::optional<Bounds> bounds;
  const auto include = [&](const Interval& more) {
    if (std::isnan(more.want)) return;
    const Bounds old = bounds.value_or(Bounds{more.lower, more.upper});
    bounds = {std::min(old.lower, more.lower), std::max(old.upper, more.upper)};
  };
  include(expected.interval(index));
  for (const Interval& other : expected.other_intervals(index)) include(other);
  if (expected.admits(index, 0)) include({});
  return bounds;
}

/// What may be quantised for one element of a block. It is not finite if NaN passes.
Bounds passing_values(const Expected& expected, int64_t index) {
  constexpr Bounds kAny{-HUGE_VAL, HUGE_VAL};
  return expected.admits(index, NAN) ? kAny : passing_numbers(expected, index).value_or(kAny);
}

/// The neighbour of `value` among the numbers of an fp8 format, in the direction of `sign`.
double small_float_toward(const CodeField& codes, double value, double sign) {
  const int code = codes.nearest(value);
  const double nearest = codes.level(code);
  if ((nearest - value) * sign >= 0 || std::isinf(value)) return nearest;
  const double next = codes.level(code + (std::signbit(value) == (sign < 0) ? 1 : -1));
  return std::isnan(next) ? nearest : next;
}

void expect_small_float(const Expected& values, const CodeField& codes, const QuantiseSlack& slack,
                        int64_t index, Expected& stored) {
  const auto rounded = [&](double value, double sign) {
    return slack.rounds_either_way ? small_float_toward(codes, value, sign)
                                   : codes.level(codes.nearest(value));
  };
  const double want = codes.level(codes.nearest(values.interval(index).want));
  stored.set_interval(index, {want, want, want});
  if (values.is_unconstrained(index)) return stored.set_unconstrained(index);
  const std::optional<Bounds> bounds = passing_numbers(values, index);
  if (!bounds) return;
  const double lower = rounded(bounds->lower, -1);
  const double upper = rounded(bounds->upper, 1);
  if (std::isnan(want)) return stored.allow_interval(index, {lower, lower, upper});
  stored.set_interval(index, {want, lower, upper});
  // e4m3fn has no infinity. Some converters saturate, and others give NaN.
  const double overflow = slack.rounds_either_way ? 448 : 464;
  const bool overflows = codes.coding == Coding::e4m3 && std::max(-bounds->lower, bounds->upper) > overflow;
  if (overflows || values.admits(index, NAN)) stored.allow(index, Ball<double>{NAN});
}

/// Integers saturate.
void expect_narrow_integer(const Expected& values, const CodeField& codes, int64_t index, Expected& stored) {
  const auto held = [&](int64_t value) {
    return static_cast<int64_t>(std::clamp(static_cast<double>(value), codes.lowest(), codes.highest()));
  };
  stored.set_integer(index, held(values.integer(index)));
  for (const int64_t other : values.other_integers(index)) stored.allow_integer(index, held(other));
  if (values.is_unconstrained(index)) stored.set_unconstrained(index);
}

/// Judges the blocks of one output.
class BlockJudge {
 public:
  BlockJudge(const ElementFormat& format, QuantiseSlack slack, int64_t elements)
      : format_(format), slack_(slack), values_(elements), copied_(elements / format.block_elements) {}

  /// Sets one block's elements in `stored`, and writes a right block to `example`. Several threads may do
  /// this for different blocks.
  void expect(int64_t block, const Expected& values, const std::byte* copied, std::byte* example,
              Expected& stored) {
    const int64_t first = block * format_.block_elements;
    std::vector<double> wanted(static_cast<size_t>(format_.block_elements));
    std::vector<Bounds> reach;
    if (copied != nullptr) {
      copied_[block] = 1;
      std::copy_n(copied, format_.block_bytes, example);
    } else {
      for (int64_t at = 0; at < format_.block_elements; ++at) {
        values_[first + at] = passing_values(values, first + at);
        wanted[at] = values.interval(first + at).want;
      }
      format_.encode(wanted, example);
      if (rule(block).is_defined()) reach = rule(block).reach();
    }
    format_.decode(example, wanted);
    for (int64_t at = 0; at < format_.block_elements; ++at) {
      const double want = round_to(DType::f32, wanted[at]);
      const Bounds bounds = reach.empty() ? Bounds{want, want} : reach[at];
      stored.set_interval(first + at,
                          {want, round_to(DType::f32, bounds.lower), round_to(DType::f32, bounds.upper)});
      if (copied == nullptr && reach.empty()) stored.set_unconstrained(first + at);
    }
  }

  void set_example(Bytes blocks) { example_ = std::move(blocks); }

  bool passes(const Tensor& got, int64_t index) {
    const int64_t block = index / format_.block_elements;
    const auto part = [&](std::span<const std::byte> all) {
      return all.subspan(block * format_.block_bytes, format_.block_bytes);
    };
    // A golden may give values and no blocks.
    if (got.blocks().size() != example_.size()) {
      if (matches_example(got, index, part(example_).data())) return true;
      if (copied_[block] != 0 || format_.scheme->rule == ScaleRule::search) return false;
      const Bounds reach = rule(block).reach()[index % format_.block_elements];
      return got.real(index) >= round_to(DType::f32, reach.lower) &&
             got.real(index) <= round_to(DType::f32, reach.upper);
    }
    if (copied_[block] != 0) {
      if (std::ranges::equal(part(got.blocks()), part(example_))) return true;
      // Blame the elements that changed. If none did, the other bytes are wrong, so blame them all.
      if (!matches_example(got, index, part(example_).data())) return false;
      for (int64_t at = 0; at < format_.block_elements; ++at) {
        if (!matches_example(got, block * format_.block_elements + at, part(example_).data())) return true;
      }
      return false;
    }
    const std::scoped_lock lock(mutex_);
    if (block != last_block_ || !std::ranges::equal(part(got.blocks()), last_bytes_)) {
      last_block_ = block;
      last_bytes_.assign(part(got.blocks()).begin(), part(got.blocks()).end());
      last_wrong_ = rule(block).wrong_elements(last_bytes_.data());
    }
    return !last_wrong_[index % format_.block_elements];
  }

 private:
  QuantiseRule rule(int64_t block) const {
    return {*format_.scheme,
            std::span(values_).subspan(block * format_.block_elements, format_.block_elements), slack_};
  }

  bool matches_example(const Tensor& got, int64_t index, const std::byte* example) {
    const std::scoped_lock lock(mutex_);
    if (example != last_example_) {
      last_example_ = example;
      last_values_.resize(format_.block_elements);
      format_.decode(example, last_values_);
    }
    const double want = round_to(DType::f32, last_values_[index % format_.block_elements]);
    return Interval{want, want, want}.admits(got.real(index));
  }

  const ElementFormat& format_;
  QuantiseSlack slack_;
  std::vector<Bounds> values_;
  std::vector<uint8_t> copied_;
  Bytes example_;

  // The elements of a block are judged one after another, so the work on the last block is kept.
  std::mutex mutex_;
  int64_t last_block_ = -1;
  Bytes last_bytes_;
  std::bitset<kMaxBlockElements> last_wrong_;
  const std::byte* last_example_ = nullptr;
  std::vector<double> last_values_;
};

}  // namespace

std::vector<double> decoding_radii(const ElementFormat& format, const Tensor& tensor,
                                   const Precision& precision) {
  if (!is_float(format.dtype) || format.is_opaque()) return {};
  std::vector<double> radii;
  std::once_flag allocated;
  const auto set = [&](int64_t index, double radius) {
    if (radius == 0) return;
    std::call_once(allocated, [&] { radii.resize(static_cast<size_t>(tensor.numel())); });
    radii[index] = radius;
  };
  if (format.is_foreign()) {
    // Its factors are unknown. ggml's codebook formats multiply up to three, in any order.
    for (int64_t index = 0; index < tensor.numel(); ++index)
      set(index, std::abs(tensor.real(index)) * 0x1p-21);
    return radii;
  }
  if (format.scheme == nullptr || tensor.blocks().size() != format.bytes_for(tensor.numel())) return {};
  const BlockScheme& scheme = *format.scheme;
  const bool flushes_f16 = precision.math == Math::vulkan || precision.flushes_f16_inputs;
  parallel_for(tensor.numel() / scheme.elements, scheme.elements, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      const Block block = unpack_block(scheme, &tensor.blocks()[at * scheme.bytes]);
      const bool is_exact = scheme.scale.type == FloatField::Type::f16 && !scheme.minimum &&
                            std::abs(block.scale) >= kLeastNormalF16;
      for (int index = 0; index < scheme.elements && !is_exact; ++index)
        set(at * scheme.elements + index, decoding_radius(scheme, block, index, flushes_f16));
    }
  });
  return radii;
}

void expect_blocks(Expected& expected, const ElementFormat& format, size_t output, const Precision& precision,
                   std::span<const std::byte* const> copied) {
  const bool vulkan = precision.math == Math::vulkan;
  const QuantiseSlack slack{
      float_format(precision.accumulate == DType::f64 ? DType::f32 : precision.accumulate).epsilon, vulkan,
      vulkan || precision.flushes_f16_results};
  Expected stored(expected.dtype(), expected.shape());
  if (format.scheme != nullptr && format.scheme->rule == ScaleRule::none) {
    for (int64_t index = 0; index < stored.numel(); ++index) {
      if (!format.scheme->is_float()) {
        expect_narrow_integer(expected, format.scheme->codes, index, stored);
      } else if (!copied.empty() && copied[index] != nullptr) {
        const double value = format.scheme->codes.level(std::to_integer<int>(*copied[index]));
        stored.set_interval(index, {value, value, value});
      } else {
        expect_small_float(expected, format.scheme->codes, slack, index, stored);
      }
    }
    const Tensor example = stored_as(format, stored.rounded());
    stored.set_blocks({example.blocks().begin(), example.blocks().end()});
    expected = std::move(stored);
    return;
  }
  const auto judge = std::make_shared<BlockJudge>(format, slack, expected.numel());
  Bytes example(format.bytes_for(expected.numel()));
  parallel_for(expected.numel() / format.block_elements, 16 * format.block_elements,
               [&](int64_t begin, int64_t end) {
                 for (int64_t block = begin; block < end; ++block)
                   judge->expect(block, expected, copied.empty() ? nullptr : copied[block],
                                 &example[block * format.block_bytes], stored);
               });
  judge->set_example(example);
  stored.set_blocks(std::move(example));
  stored.judge_by([judge, output](std::span<const Tensor> got, int64_t index) {
    return judge->passes(got[output], index);
  });
  expected = std::move(stored);
}

}  // namespace opgate
