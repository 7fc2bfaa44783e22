// One right way to quantise a block. quantise_rule.cpp says which other results are right too.
#include <algorithm>
#include <cmath>

#include "ops/tensor/block_scheme.hpp"
#include "ops/tensor/float_format.hpp"

namespace opgate {
namespace {

/// The first element of largest magnitude.
double extreme_of(std::span<const double> values) {
  return *std::ranges::max_element(values, {}, [](double value) { return std::abs(value); });
}

double within_field(const FloatField& field, double value) {
  const double most = float_format(field.type == FloatField::Type::f16 ? DType::f16 : DType::f32).max;
  return std::clamp(value, -most, most);
}

/// The nearest f16 that is no smaller in magnitude, so that no code has to saturate.
double f16_at_least(double value) {
  const double size = std::min(std::abs(value), float_format(DType::f16).max);
  return std::copysign(round_to(DType::f16, size, Rounding::up), value);
}

/// Gives each group the least scale that reaches its extreme elements.
void choose_two_level_scales(const BlockScheme& scheme, std::span<const double> values, Block& block) {
  const auto group_values = [&](int group) {
    return values.subspan(static_cast<size_t>(group) * scheme.group, scheme.group);
  };
  std::array<double, kMaxBlockGroups> wanted{};
  if (scheme.sub_minimums) {
    for (int group = 0; group < scheme.groups(); ++group)
      wanted[group] = std::max(0.0, -std::ranges::min(group_values(group)));
    block.minimum = f16_at_least(std::ranges::max(wanted) / scheme.sub_minimums.highest());
    for (int group = 0; group < scheme.groups() && block.minimum != 0; ++group)
      block.sub_minimums[group] = scheme.sub_minimums.nearest(std::ceil(wanted[group] / block.minimum));
  }
  for (int group = 0; group < scheme.groups(); ++group) {
    const std::span<const double> part = group_values(group);
    const double reach = std::ranges::max(part) + group_minimum(scheme, block, group);
    wanted[group] =
        scheme.sub_minimums ? reach / scheme.codes.highest() : extreme_of(part) / scheme.codes.lowest();
  }
  block.scale = f16_at_least(std::abs(extreme_of(wanted)) / scheme.sub_scales.highest());
  for (int group = 0; group < scheme.groups(); ++group) {
    const double steps = block.scale == 0 ? 0 : std::ceil(std::abs(wanted[group]) / block.scale);
    block.sub_scales[group] = scheme.sub_scales.nearest(std::copysign(steps, wanted[group]));
  }
}

void choose_scales(const BlockScheme& scheme, std::span<const double> values, Block& block) {
  const double extreme = extreme_of(values);
  switch (scheme.rule) {
    case ScaleRule::none: return;
    case ScaleRule::extreme:
    case ScaleRule::refit: block.scale = extreme / scheme.divisor; break;
    case ScaleRule::magnitude: block.scale = std::abs(extreme) / scheme.divisor; break;
    case ScaleRule::range:
      block.minimum = within_field(scheme.minimum, -std::ranges::min(values));
      block.scale = (std::ranges::max(values) + block.minimum) / scheme.divisor;
      break;
    case ScaleRule::mean:
      block.scale = 0;
      for (const double value : values) block.scale += std::abs(value) / scheme.elements;
      break;
    case ScaleRule::exponent:
      block.scale = std::ldexp(1.0, std::ilogb(std::max(std::abs(extreme) / scheme.divisor, 0x1p-128)));
      break;
    case ScaleRule::group_magnitude:
      for (int group = 0; group < scheme.groups(); ++group) {
        const double size =
            extreme_of(values.subspan(static_cast<size_t>(group) * scheme.group, scheme.group));
        block.sub_scales[group] = scheme.sub_scales.nearest(std::abs(size) / scheme.divisor);
      }
      return;
    case ScaleRule::search: choose_two_level_scales(scheme, values, block); return;
  }
  block.scale = within_field(scheme.scale, block.scale);
}

void refit_scale(const BlockScheme& scheme, std::span<const double> values, Block& block) {
  double products = 0;
  double squares = 0;
  for (int index = 0; index < scheme.elements; ++index) {
    const double level = scheme.codes.level(block.codes[index]);
    const double weight = values[index] * values[index];
    products += weight * level * values[index];
    squares += weight * level * level;
  }
  if (squares > 0) block.scale = within_field(scheme.scale, products / squares);
}

}  // namespace

Block quantise_block(const BlockScheme& scheme, const double* values) {
  Block block;
  if (scheme.is_float()) {
    block.codes[0] = scheme.codes.nearest(values[0]);
    return block;
  }
  std::array<double, kMaxBlockElements> buffer;
  const std::span<double> finite(buffer.data(), scheme.elements);
  const double most = float_format(DType::f32).max;
  for (int index = 0; index < scheme.elements; ++index)
    finite[index] = std::isnan(values[index]) ? 0 : std::clamp(values[index], -most, most);

  choose_scales(scheme, finite, block);
  for (int group = 0; group < scheme.groups(); ++group) {
    const double scale = group_scale(scheme, block, group);
    const double minimum = group_minimum(scheme, block, group);
    for (int index = group * scheme.group; index < (group + 1) * scheme.group; ++index)
      block.codes[index] = scheme.codes.nearest(scale == 0 ? 0 : (finite[index] + minimum) / scale);
  }
  if (scheme.rule == ScaleRule::refit) refit_scale(scheme, finite, block);
  return block;
}

}  // namespace opgate
