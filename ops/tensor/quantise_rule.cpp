#include "ops/tensor/quantise_rule.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ops/tensor/float_format.hpp"

namespace opgate {
namespace {

/// A scale is a difference (1 ULP) and a division (2.5 ULP).
constexpr double kScaleUlps = 4;
/// A code then takes a reciprocal (2.5 ULP), a difference, a product, and the sum that rounds it.
constexpr double kCodeUlps = 6;
constexpr Bounds kNoBounds{HUGE_VAL, -HUGE_VAL};

Bounds joined(Bounds a, Bounds b) { return {std::min(a.lower, b.lower), std::max(a.upper, b.upper)}; }
Bounds ordered(double a, double b) { return {std::min(a, b), std::max(a, b)}; }
Bounds grown(Bounds a, double by) { return {a.lower - by, a.upper + by}; }
bool is_within(double value, Bounds a) { return value >= a.lower && value <= a.upper; }
double most_size(Bounds a) { return std::max(-a.lower, a.upper); }
double least_size(Bounds a) { return std::max({a.lower, -a.upper, 0.0}); }

Bounds product_of(Bounds a, Bounds b) {
  return joined(ordered(a.lower * b.lower, a.lower * b.upper), ordered(a.upper * b.lower, a.upper * b.upper));
}

Bounds divided(Bounds a, double divisor, double relative_error) {
  const Bounds quotient = ordered(a.lower / divisor, a.upper / divisor);
  return {quotient.lower - std::abs(quotient.lower) * relative_error,
          quotient.upper + std::abs(quotient.upper) * relative_error};
}

/// Bounds on the greatest of `sign * value`.
Bounds greatest_of(std::span<const Bounds> values, double sign) {
  Bounds most{-HUGE_VAL, -HUGE_VAL};
  for (const Bounds& value : values) {
    const Bounds signed_value = ordered(sign * value.lower, sign * value.upper);
    most = {std::max(most.lower, signed_value.lower), std::max(most.upper, signed_value.upper)};
  }
  return most;
}

Bounds greatest_size(std::span<const Bounds> values) {
  Bounds most;
  for (const Bounds& value : values)
    most = {std::max(most.lower, least_size(value)), std::max(most.upper, most_size(value))};
  return most;
}

/// The widest distance between neighbouring levels.
double widest_gap(const CodeField& field) {
  double widest = 1;
  for (size_t code = 1; code < field.table.size(); ++code)
    widest = std::max<double>(widest, field.table[code] - field.table[code - 1]);
  return widest;
}

}  // namespace

QuantiseRule::QuantiseRule(const BlockScheme& scheme, std::span<const Bounds> values, QuantiseSlack slack)
    : scheme_(scheme), values_(values), slack_(slack) {}

bool QuantiseRule::is_defined() const {
  const auto is_finite = [](Bounds a) { return std::isfinite(a.lower) && std::isfinite(a.upper); };
  if (!std::ranges::all_of(values_, is_finite)) return false;
  const Bounds size = greatest_size(values_);
  const double most = float_format(DType::f16).max;
  switch (scheme_.rule) {
    case ScaleRule::exponent: return size.upper == 0 || size.lower >= 0x1p-122;
    case ScaleRule::group_magnitude: return true;
    // A search may choose a scale several times the least one.
    case ScaleRule::search: return size.upper <= most * scheme_.sub_scales.highest() / 4;
    default: break;
  }
  if (scheme_.scale.type == FloatField::Type::f32) return size.upper == 0 || size.lower >= 0x1p-100;
  return std::ranges::all_of(choices(0, nullptr), [&](const Choice& choice) {
    return most_size(choice.stored_scale) <= most && most_size(choice.stored_minimum) <= most;
  });
}

Bounds QuantiseRule::stored(Bounds value) const {
  const DType dtype = scheme_.scale.type == FloatField::Type::f32 ? DType::f32 : DType::f16;
  const bool outward = slack_.rounds_either_way;
  Bounds result{round_to(dtype, value.lower, outward ? Rounding::down : Rounding::nearest_even),
                round_to(dtype, value.upper, outward ? Rounding::up : Rounding::nearest_even)};
  if (slack_.flushes_scales && least_size(result) < float_format(dtype).min_normal)
    result = joined(result, {});
  return result;
}

Bounds QuantiseRule::right_levels(const Choice& choice, int index) const {
  const CodeField& codes = scheme_.codes;
  // The reciprocal of such a step may overflow. The stored scale is zero, so the codes do not matter.
  if (least_size(choice.step) < 0x1p-126) return {codes.lowest(), codes.highest()};
  const Bounds shifted{values_[index].lower + choice.minimum.lower,
                       values_[index].upper + choice.minimum.upper};
  Bounds ideal = product_of(shifted, ordered(1 / choice.step.lower, 1 / choice.step.upper));
  ideal = grown(ideal, slack_.epsilon * (kCodeUlps * most_size(ideal) + codes.offset + 1));
  return {codes.level(codes.nearest(ideal.lower)), codes.level(codes.nearest(ideal.upper))};
}

// The fitted scale is the mean of value / level, with the weights (value * level)^2.
Bounds QuantiseRule::refitted(const Choice& choice, const Block* got) const {
  Bounds products;
  Bounds squares;
  const auto add = [](Bounds& sum, Bounds term) { sum = {sum.lower + term.lower, sum.upper + term.upper}; };
  for (int index = 0; index < scheme_.elements; ++index) {
    const Bounds value = values_[index];
    Bounds level = right_levels(choice, index);
    if (const double own = got != nullptr ? scheme_.codes.level(got->codes[index]) : NAN;
        is_within(own, level))
      level = {own, own};
    const Bounds weight{least_size(value) * least_size(value), most_size(value) * most_size(value)};
    add(products, product_of(weight, product_of(level, value)));
    add(squares,
        product_of(weight, {least_size(level) * least_size(level), most_size(level) * most_size(level)}));
  }
  if (squares.lower < 0x1p-100) return grown({}, 2 * most_size(choice.step));
  const Bounds fitted = product_of(products, {1 / squares.upper, 1 / squares.lower});
  return divided(fitted, 1, (2 * scheme_.elements + 10) * slack_.epsilon);
}

std::vector<QuantiseRule::Choice> QuantiseRule::extreme_choices(const Block* got) const {
  const Bounds size = greatest_size(values_);
  std::vector<Choice> found;
  for (const double sign : {1.0, -1.0}) {
    const double most = greatest_of(values_, sign).upper;
    if (most < size.lower) continue;
    Choice choice{divided({size.lower, most}, sign * scheme_.divisor, kScaleUlps * slack_.epsilon)};
    choice.stored_scale = stored(scheme_.rule == ScaleRule::refit ? refitted(choice, got) : choice.step);
    found.push_back(choice);
  }
  return found;
}

/// For the rules whose codes are chosen with the scale as it is stored.
std::vector<QuantiseRule::Choice> QuantiseRule::rounded_scale_choices(int group) const {
  const Bounds size =
      greatest_size(values_.subspan(static_cast<size_t>(group) * scheme_.group, scheme_.group));
  std::vector<Choice> found;
  const auto add = [&](double scale) { found.push_back({{scale, scale}, {}, {scale, scale}}); };
  if (scheme_.rule == ScaleRule::exponent) {
    // The exponent may come from a logarithm, which has an error of 3 ULP.
    const double error = 3 * slack_.epsilon * (std::abs(std::logb(std::max(size.upper, 0x1p-126))) + 2);
    const double least = size.lower * (slack_.rounds_either_way ? 1 - error : 1) / scheme_.divisor;
    const double most = size.upper * (1 + error) / scheme_.divisor;
    for (int exponent = std::ilogb(std::max(least, 0x1p-128));
         exponent <= std::ilogb(std::max(most, 0x1p-128)); ++exponent) {
      add(std::ldexp(1.0, exponent));
    }
    return found;
  }
  const CodeField& field = scheme_.sub_scales;
  const Bounds ideal = divided(size, scheme_.divisor, kScaleUlps * slack_.epsilon);
  for (int code = field.nearest(ideal.lower); code <= field.nearest(ideal.upper); ++code)
    add(field.level(code));
  // ggml, which defines the format, rounds two ranges of scales differently. It gives the top binade the
  // largest code, and does not round a subnormal up to a normal number.
  if (ideal.upper >= 124) add(field.highest());
  if (ideal.lower < 0x1p-7 && ideal.upper >= 0x1.cp-8) add(0x1.cp-8);
  return found;
}

std::vector<QuantiseRule::Choice> QuantiseRule::choices(int group, const Block* got) const {
  const double error = kScaleUlps * slack_.epsilon;
  Choice choice;
  switch (scheme_.rule) {
    case ScaleRule::extreme:
    case ScaleRule::refit: return extreme_choices(got);
    case ScaleRule::exponent:
    case ScaleRule::group_magnitude: return rounded_scale_choices(group);
    case ScaleRule::magnitude: choice.step = divided(greatest_size(values_), scheme_.divisor, error); break;
    case ScaleRule::range: {
      const Bounds top = greatest_of(values_, 1);
      choice.minimum = greatest_of(values_, -1);
      choice.stored_minimum = stored(choice.minimum);
      choice.step =
          divided({std::max(0.0, top.lower + choice.minimum.lower), top.upper + choice.minimum.upper},
                  scheme_.divisor, error);
      break;
    }
    case ScaleRule::mean:
      for (const Bounds& value : values_)
        choice.step = {choice.step.lower + least_size(value), choice.step.upper + most_size(value)};
      choice.step = divided(choice.step, scheme_.elements, error + scheme_.elements * slack_.epsilon);
      break;
    default: {
      const double scale = group_scale(scheme_, *got, group);
      const double minimum = group_minimum(scheme_, *got, group);
      // ggml chooses the codes of iq4_xs before it rounds the scale.
      const bool is_unrounded = scheme_.codes.coding == Coding::table && got->scale != 0;
      const double share = is_unrounded ? ulp(DType::f16, got->scale) / std::abs(got->scale) : 0;
      return {{divided({scale, scale}, 1, share), {minimum, minimum}, {scale, scale}, {minimum, minimum}}};
    }
  }
  choice.stored_scale = stored(choice.step);
  return {choice};
}

// The simplest encoder gives each group the least scale that reaches its extreme elements. It errs by up to
// half a step. A search trades the error of one element against another's, so it is allowed a whole step on
// average.
double QuantiseRule::error_budget() const {
  std::array<double, kMaxBlockGroups> steps{};
  double minimum = 0;
  for (int group = 0; group < scheme_.groups(); ++group) {
    const auto part = values_.subspan(static_cast<size_t>(group) * scheme_.group, scheme_.group);
    const double below = scheme_.sub_minimums ? std::max(0.0, greatest_of(part, -1).upper) : 0;
    minimum = std::max(minimum, below);
    steps[group] = scheme_.sub_minimums ? (greatest_of(part, 1).upper + below) / scheme_.codes.highest()
                                        : greatest_size(part).upper / -scheme_.codes.lowest();
  }
  // The scales of the groups are quantised too, and the smallest f16 limits their own step.
  const double least = slack_.flushes_scales ? 0x1p-14 : 0x1p-24;
  const double ideal_step = std::ranges::max(steps) / scheme_.sub_scales.highest();
  const double scale_step = std::max(ideal_step, 0x1p-24);
  const double minimum_step = scheme_.sub_minimums ? minimum / scheme_.sub_minimums.highest() : 0;
  const double lost = ideal_step < 2 * least ? greatest_size(values_).upper : 0;
  const double lost_minimum = minimum_step < 2 * least ? minimum : 0;
  double budget = 0;
  for (int group = 0; group < scheme_.groups(); ++group) {
    const double reach = steps[group] * std::max(-scheme_.codes.lowest(), scheme_.codes.highest());
    // A group whose own scale rounds to the nearest step may lose that share of its reach.
    const double clipped =
        std::min(reach, scale_step / 2 * -std::min(scheme_.codes.lowest(), -scheme_.codes.highest()));
    const double error = (steps[group] + scale_step) * widest_gap(scheme_.codes) + clipped + minimum_step +
                         lost + lost_minimum;
    budget += scheme_.group * error * error;
  }
  return budget;
}

std::vector<Bounds> QuantiseRule::reach() const {
  std::vector<Bounds> result(values_.size(), kNoBounds);
  if (scheme_.rule == ScaleRule::search) {
    const double most = std::sqrt(error_budget());
    std::ranges::transform(values_, result.begin(), [&](Bounds value) { return grown(value, most); });
    return result;
  }
  for (int group = 0; group < scheme_.groups(); ++group) {
    for (const Choice& choice : choices(group, nullptr)) {
      for (int index = group * scheme_.group; index < (group + 1) * scheme_.group; ++index) {
        const Bounds scaled = product_of(choice.stored_scale, right_levels(choice, index));
        result[index] = joined(result[index], {scaled.lower - choice.stored_minimum.upper,
                                               scaled.upper - choice.stored_minimum.lower});
      }
    }
  }
  return result;
}

bool QuantiseRule::has_right_sums(const Block& block, const std::byte* bytes) const {
  std::array<std::byte, 2 * kMaxBlockElements> packed{};
  pack_block(scheme_, block, packed.data());
  const bool is_scaled = scheme_.scale.type == FloatField::Type::f16;
  if (!is_scaled)
    return std::equal(bytes + scheme_.sums_byte, bytes + scheme_.bytes, &packed[scheme_.sums_byte]);
  // The sum may be scaled before or after the scale is rounded.
  double levels = 0;
  for (int index = 0; index < scheme_.elements; ++index) levels += scheme_.codes.level(block.codes[index]);
  const Bounds scale = joined(choices(0, &block).front().step, {block.scale, block.scale});
  uint16_t bits = 0;
  std::memcpy(&bits, bytes + scheme_.sums_byte, sizeof(bits));
  return is_within(decode_float(DType::f16, bits),
                   stored(divided(product_of(scale, {levels, levels}), 1, slack_.epsilon)));
}

std::bitset<kMaxBlockElements> QuantiseRule::wrong_elements(const std::byte* bytes) const {
  using Elements = std::bitset<kMaxBlockElements>;
  const Block block = unpack_block(scheme_, bytes);
  if (!std::isfinite(block.scale + block.minimum)) return Elements().set();
  if (scheme_.sums_byte != 0 && !has_right_sums(block, bytes)) return Elements().set();
  Elements wrong;
  for (int group = 0; group < scheme_.groups(); ++group) {
    const int first = group * scheme_.group;
    const double scale = group_scale(scheme_, block, group);
    Elements fewest;
    for (int index = first; index < first + scheme_.group; ++index) fewest.set(index);
    for (const Choice& choice : choices(group, &block)) {
      if (!is_within(scale, choice.stored_scale)) continue;
      if (!is_within(group_minimum(scheme_, block, group), choice.stored_minimum)) continue;
      Elements own;
      for (int index = first; index < first + scheme_.group && scale != 0; ++index) {
        // A scale too small for f32 multiplies zeros, so any code but those of zero would be wrong.
        const double level = scheme_.codes.level(block.codes[index]);
        const bool is_zero = scheme_.rule == ScaleRule::exponent && most_size(values_[index]) == 0;
        own[index] = is_zero ? level != 0 : !is_within(level, right_levels(choice, index));
      }
      if (own.count() < fewest.count()) fewest = own;
    }
    wrong |= fewest;
  }
  if (scheme_.rule != ScaleRule::search) return wrong;
  std::array<double, kMaxBlockElements> decoded{};
  decode_block(scheme_, block, decoded.data());
  double squares = 0;
  for (int index = 0; index < scheme_.elements; ++index) {
    const double error =
        least_size({values_[index].lower - decoded[index], values_[index].upper - decoded[index]});
    squares += error * error;
  }
  return squares <= error_budget() ? wrong : wrong.set();
}

}  // namespace opgate
