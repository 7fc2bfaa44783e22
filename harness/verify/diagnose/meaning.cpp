// Experiments that detect a kernel which computes a different function than the op.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "harness/verify/diagnose/hypotheses.hpp"
#include "harness/verify/diagnose/slices.hpp"

namespace opgate::diagnosis {
namespace {

/// The values that a kernel might use in place of an attribute that it ignores.
std::vector<AttrValue> likely_substitutes(const AttrSpec& spec, const AttrValue& given) {
  std::vector<AttrValue> values;
  if (spec.fallback) values.push_back(*spec.fallback);
  if (spec.type == AttrType::boolean) values.emplace_back(given != AttrValue{true});
  if (spec.type == AttrType::real) values.emplace_back(0.0);
  if (const auto* list = std::get_if<std::vector<int64_t>>(&given); list != nullptr && list->size() > 1) {
    values.emplace_back(std::vector(list->size(), list->front()));
    values.emplace_back(std::vector(list->size(), list->back()));
    values.emplace_back(std::vector(list->rbegin(), list->rend()));
  }
  values.insert(values.end(), spec.choices.begin(), spec.choices.end());
  std::erase(values, given);
  return values;
}

/// The values at which an attribute has no effect: a flag that is off, a factor of 1, an epsilon of 0, or the
/// same setting for all dims.
std::vector<AttrValue> neutral_values(const AttrSpec& spec, const AttrValue& given) {
  std::vector<AttrValue> values;
  if (spec.type == AttrType::boolean) values.emplace_back(false);
  if (spec.type == AttrType::real || spec.type == AttrType::scalar) {
    values.emplace_back(spec.name.ends_with("eps") ? 0.0 : 1.0);
  }
  const auto* list = std::get_if<std::vector<int64_t>>(&given);
  if (list != nullptr && !list->empty() && spec.fallback && *spec.fallback != kNone)
    values.emplace_back(std::vector(list->size(), std::ranges::min(*list)));
  std::erase(values, given);
  return values;
}

/// Whether the variation's bounds are tight enough to show most of the errors that were seen. Otherwise a
/// change may seem to fix the bug only because it makes exact inputs inexact.
bool bounds_would_show_the_errors(const Failure& failure, const Variation& variation) {
  const std::optional<std::vector<Expected>> expected = failure.expect(variation);
  if (!expected || expected->size() <= failure.output) return false;
  const Expected& right = (*expected)[failure.output];
  if (!is_float(right.dtype()) || right.shape() != failure.got().shape()) return true;
  const auto shown = std::ranges::count_if(failure.wrong, [&](int64_t index) {
    const double error = std::abs(failure.got().real(index) - true_value(failure.wanted(), index));
    const Interval& interval = right.interval(index);
    return !right.is_unconstrained(index) && !(error <= interval.upper - interval.lower);
  });
  return 2 * shown >= std::ssize(failure.wrong);
}

std::string attr_text(const AttrValue& value) {
  return std::visit(
      []<class T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "unset";
        } else {
          return fmt::format("{}", held);
        }
      },
      value);
}

}  // namespace

Conclusion ignores_an_argument(const Failure& failure) {
  const Call& call = failure.call();
  for (const AttrSpec& spec : call.op->attrs) {
    for (const AttrValue& value : likely_substitutes(spec, call.attrs.get(spec.name))) {
      Variation variation = failure.unchanged();
      variation.spec.attrs.set(spec.name, value);
      if (failure.explained_by(variation)) {
        return conclude(Kind::meaning, "equal to the result with {} = {}, so look at how that is used",
                        spec.name, attr_text(value));
      }
    }
  }
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    if (!call.has(input) || !call.op->input(input).optional) continue;
    Variation variation = failure.unchanged();
    variation.descs[input].reset();
    if (failure.explained_by(variation))
      return conclude(Kind::meaning, "equal to the result without {}", failure.input_name(input));
  }
  return {};
}

Conclusion breaks_ties_otherwise(const Failure& failure) {
  const std::vector<Operand>& outputs = failure.call().op->outputs;
  if (outputs[std::min(failure.output, outputs.size() - 1)].role != Role::index) return {};
  Variation untied = failure.unchanged();
  Tensor& values = untied.inputs.front();
  if (!is_float(values.dtype()) && static_cast<uint64_t>(values.numel()) > highest_integer(values.dtype()))
    return {};
  std::vector<int64_t> order(static_cast<size_t>(values.numel()));
  for (size_t place = 0; place < order.size(); ++place) order[place] = static_cast<int64_t>(place);
  std::ranges::stable_sort(order, {}, [&](int64_t index) {
    return std::isnan(values.real(index)) ? HUGE_VAL : values.real(index);
  });
  const auto equal = [&](int64_t a, int64_t b) { return values.real(a) == values.real(b); };
  if (std::ranges::adjacent_find(order, equal) == order.end()) return {};
  // Each element becomes its rank, with the sign that it had.
  const auto negatives = std::ranges::count_if(order, [&](int64_t index) { return values.real(index) < 0; });
  for (size_t place = 0; place < order.size(); ++place) {
    values.set_real(order[place], static_cast<double>(static_cast<int64_t>(place) - negatives));
  }
  return failure.fixed_by(untied)
             ? conclude(Kind::meaning,
                        "it is right when no two values are equal, so look at its rule for ties")
             : std::nullopt;
}

Conclusion misuses_an_attribute(const Failure& failure) {
  // Any change of scale may remove an overflow, which says nothing about the attribute.
  if (!std::isfinite(failure.relative_error(1))) return {};
  const Call& call = failure.call();
  for (const AttrSpec& spec : call.op->attrs) {
    for (const AttrValue& value : neutral_values(spec, call.attrs.get(spec.name))) {
      Variation variation = failure.unchanged();
      variation.spec.attrs.set(spec.name, value);
      if (bounds_would_show_the_errors(failure, variation) && failure.fixed_by(variation)) {
        return conclude(Kind::meaning, "it is right with {} = {}, so look at how that is used", spec.name,
                        attr_text(value));
      }
    }
  }
  return {};
}

Conclusion is_off_by_a_factor(const Failure& failure) {
  if (!failure.ordinary || failure.wrong.size() < 3 ||
      4 * std::ssize(failure.wrong) < 3 * failure.got().numel())
    return {};
  const int64_t first = failure.wrong.front();
  const double factor = failure.got().real(first) / true_value(failure.wanted(), first);
  const bool alike =
      failure.all_wrong([&](double, double want) { return want == true_value(failure.wanted(), first); });
  const bool scaled = failure.all_wrong([&](double got, double want) {
    return std::abs(got / want - factor) < std::min(std::abs(factor - 1), std::abs(factor)) / 32;
  });
  // A smaller difference from 1 is rounding, or an offset.
  return scaled && !alike && std::abs(factor - 1) > 1e-5
             ? conclude(Kind::meaning,
                        "each result is {:.6g} times the true one, so look at a scale or a divisor", factor)
             : std::nullopt;
}

Conclusion flips_signs(const Failure& failure) {
  const bool flipped = failure.all_wrong(
      [](double got, double want) { return got == -want || std::abs(got + want) < std::abs(want) / 256; });
  return flipped && is_float(failure.got().dtype())
             ? conclude(Kind::meaning, "the wrong elements have the right magnitude and the wrong sign")
             : std::nullopt;
}

Conclusion wrong_at_special_inputs(const Failure& failure) {
  const Variation given = failure.unchanged();
  for (size_t input = 0; input < given.inputs.size() && !failure.ordinary && failure.wrong.size() >= 3;
       ++input) {
    const Tensor& values = given.inputs[input];
    if (!failure.is_data(input) || values.shape() != failure.got().shape()) continue;
    const auto only_where = [&](const auto& holds) {
      const auto at = [&](int64_t index) { return holds(values.real(index)); };
      // This is no evidence if most of the input has such values.
      return std::ranges::all_of(failure.wrong, at) &&
             2 * std::ranges::count_if(std::views::iota(int64_t{0}, values.numel()), at) < values.numel();
    };
    if (only_where([](double value) { return value == 0; }))
      return conclude(Kind::meaning, "it is wrong only where {} is 0", failure.input_name(input));
    if (only_where([](double value) { return std::abs(std::fmod(value, 1)) == 0.5; })) {
      return conclude(Kind::meaning,
                      "it is wrong only where {} is halfway between integers, so look at its rule for ties",
                      failure.input_name(input));
    }
  }
  return {};
}

Conclusion mishandles_special_values(const Failure& failure) {
  if (failure.ordinary || !is_float(failure.call().data_dtype())) return {};
  Random random(0);
  const std::optional<Variation> nudged = failure.mapped([&](double value) {
    const double step = (1 + random.unit()) / 256;
    return value == 0 ? step : value * (1 - step);
  });
  return nudged && bounds_would_show_the_errors(failure, *nudged) && failure.fixed_by(nudged)
             ? conclude(Kind::meaning,
                        "it is right when the inputs are changed slightly, so look at its rule for zeros, "
                        "ties "
                        "and whole numbers")
             : std::nullopt;
}

Conclusion mishandles_signs(const Failure& failure) {
  const std::optional<Variation> positive = failure.mapped([&](double value) {
    return value >= 0 ? value : is_float(failure.call().data_dtype()) ? -value : std::fmod(-value, 127);
  });
  return positive && bounds_would_show_the_errors(failure, *positive) && failure.fixed_by(positive)
             ? conclude(Kind::meaning, "it is right when no input is negative, so look at its rule for signs")
             : std::nullopt;
}

Conclusion computes_something_else(const Failure& failure) {
  // In a large case, a bug that depends on the size is just as likely. One wrong element is too little
  // evidence.
  constexpr int64_t kSmall = 1 << 13;
  const auto is_small = [](const Value& value) { return value.desc.numel() <= kSmall; };
  const bool finite = failure.all_wrong([](double got, double) { return std::isfinite(got); });
  if (!failure.ordinary || failure.budget.ran_out() || !finite || failure.wrong.size() < 2 ||
      !std::ranges::all_of(failure.attempt.graph.values(), is_small))
    return {};
  // If a smaller size fixes it, the bug may be a race that this device repeats exactly.
  constexpr int64_t kWithinASubgroup = 7;
  for (const int64_t size : input_sizes(failure)) {
    if (size > kWithinASubgroup && failure.fixed_by(resized(failure, size, kWithinASubgroup))) return {};
  }
  return conclude(Kind::meaning,
                  "it is always wrong on ordinary values, at every layout and size that was tried, so look "
                  "at "
                  "its formula");
}

}  // namespace opgate::diagnosis
