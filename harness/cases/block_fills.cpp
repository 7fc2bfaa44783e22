// The fills of a tensor in a block format, and of a tensor that an op quantises.
#include <algorithm>
#include <cmath>

#include "harness/cases/generators.hpp"
#include "ops/tensor/blocks.hpp"

namespace opgate::cases {
namespace {

/// The blocks on which quantisers go wrong.
enum class HardBlock : uint8_t {
  zeros,
  constant,
  opposite_extremes,
  ties,
  near_ties,
  positive,
  negative,
  outlier,
  subnormal_scale,
  huge,
  plain,
};

/// Values that lie at or beside the middle between two levels, for a scale that is a power of two.
void put_ties(const BlockScheme& scheme, double shift, Random& random, std::span<double> values) {
  const CodeField& codes = scheme.codes;
  const bool is_symmetric = scheme.rule == ScaleRule::magnitude;
  const double lowest = is_symmetric ? -scheme.divisor : std::max(codes.lowest(), -127.0);
  const double highest = is_symmetric ? scheme.divisor : codes.highest();
  const double scale = std::ldexp(1.0, static_cast<int>(random.between(-6, 2)));
  for (double& value : values) {
    const double level = codes.level(codes.nearest(lowest + (highest - lowest) * random.unit()));
    double next = level;
    for (int step = 1; next == level && level + step <= highest; ++step)
      next = codes.level(codes.nearest(level + step));
    value = scale * ((level + next) / 2 + shift * (next - level) * random.pick({-1.0, 1.0}));
  }
  for (size_t first = 0; first < values.size(); first += scheme.group) {
    const auto place = static_cast<size_t>(random.between(0, scheme.group - 2));
    values[first + place] = scale * lowest;
    if (scheme.minimum) values[first + place + 1] = scale * highest;
  }
}

void put_hard_block(const BlockScheme& scheme, HardBlock kind, Random& random, std::span<double> values) {
  const auto each = [&](const auto& change) {
    for (double& value : values) value = change(value);
  };
  each([&](double) { return 2 * random.unit() - 1; });
  // The first and the last element are those that a search for the extreme most often misses.
  const auto last = std::ssize(values) - 1;
  const int64_t place = random.pick({int64_t{0}, last, random.between(0, last)});
  const double sign = random.pick({-1.0, 1.0});
  switch (kind) {
    case HardBlock::zeros: return each([](double value) { return value * 0; });
    case HardBlock::constant: return each([&](double) { return sign * 0.7; });
    case HardBlock::opposite_extremes:
      values[place] = sign;
      values[(place + random.between(1, last)) % std::ssize(values)] = -sign;
      return;
    case HardBlock::ties: return put_ties(scheme, 0, random, values);
    case HardBlock::near_ties: return put_ties(scheme, 0x1p-9, random, values);
    case HardBlock::positive: return each([](double value) { return value + 3; });
    case HardBlock::negative: return each([](double value) { return value - 3; });
    case HardBlock::outlier: values[place] = sign * 5.3; return;
    case HardBlock::subnormal_scale: return each([](double value) { return value * 0x1p-15; });
    case HardBlock::huge: return each([](double value) { return value * 30000; });
    case HardBlock::plain: return;
  }
}

/// For fp8: each of its numbers, each tie between two of them, and the numbers beside a tie.
double hard_small_float(const CodeField& codes, uint64_t index, Random random) {
  const auto code = static_cast<int>(index % 256);
  const double level = codes.level(code);
  if (index < 256 || !std::isfinite(level)) return level;
  double next = codes.level(code + 1);
  if (!std::isfinite(next)) next = 2 * level - codes.level(code - 1);
  return (level + next) / 2 * (1 + (index < 512 ? 0 : random.pick({0x1p-7, -0x1p-7, 0x1p-22, -0x1p-22})));
}

Tensor values_to_quantise(const BlockScheme& scheme, bool is_wide, const Target& target) {
  constexpr uint64_t kKinds = static_cast<uint64_t>(HardBlock::plain) + 1;
  Tensor tensor(target.desc.dtype, target.desc.shape);
  const uint64_t start = target.random.fork("first kind").at(0) % kKinds;
  std::vector<double> values(static_cast<size_t>(scheme.elements));
  for (int64_t block = 0; block < tensor.numel() / scheme.elements; ++block) {
    Random random(target.random.at(block));
    if (is_wide) {
      const double size = std::ldexp(1.0, static_cast<int>(random.between(-20, 15)));
      for (double& value : values) value = size * (2 * random.unit() - 1);
    } else if (scheme.is_float()) {
      values[0] = hard_small_float(scheme.codes, block, random);
    } else {
      put_hard_block(scheme, static_cast<HardBlock>((start + block) % kKinds), random, values);
    }
    tensor.set_reals(block * scheme.elements, values);
  }
  return tensor;
}

}  // namespace

std::optional<Tensor> generate_for_blocks(const Fill& fill, const Target& target) {
  const TensorDesc& desc = target.desc;
  const Domain& domain = target.use.domain;
  const bool is_wide = fill.kind == Fill::Kind::wide;
  const bool is_edges = fill.kind == Fill::Kind::edges;
  if (const ElementFormat& format = desc.format(); format.is_block()) {
    const bool is_default = fill.kind == Fill::Kind::uniform && !fill.min && !fill.max;
    // Random fields give values of both signs. Any other range is drawn as values, and then quantised.
    const bool suits_op = !domain.required && (domain.min < 0 || !is_default || !is_float(desc.dtype));
    if (format.encodes() && !(suits_op && (is_default || is_wide || is_edges))) return std::nullopt;
    const ScaleSpread spread = is_wide    ? ScaleSpread::wide
                               : is_edges ? ScaleSpread::edges
                                          : ScaleSpread::even;
    return random_blocks(format, desc.shape, target.random, spread, std::max(-domain.min, domain.max));
  }
  const Call* call = target.use.call;
  if (call == nullptr || !(is_wide || is_edges) || !is_float(desc.dtype) || !is_float(call->out().dtype))
    return std::nullopt;
  const BlockScheme* scheme = call->out().format().scheme;
  if (scheme == nullptr || desc.size(-1) != call->out().size(-1)) return std::nullopt;
  return values_to_quantise(*scheme, is_wide, target);
}

}  // namespace opgate::cases
