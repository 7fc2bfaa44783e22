#include "ops/graph/integer_ranges.hpp"

#include <algorithm>
#include <utility>

#include "support/error.hpp"

namespace opgate {
namespace {

/// Each possible value of an index costs one more evaluation. With more, its results are unconstrained.
constexpr size_t kMostIndexChoices = 16;

bool is_open_integer(const Argument& argument) {
  return argument.carried != nullptr && !is_float(argument.carried->dtype()) &&
         !is_determined(*argument.carried);
}

/// Every index that passes for an element. Empty if there are too many.
std::vector<int64_t> index_choices(const Expected& expected, int64_t element) {
  if (expected.is_unconstrained(element)) return {};
  const IntegerRange range = expected.integer_range(element);
  std::vector<int64_t> choices;
  for (int64_t index = range.lowest; index <= range.highest; ++index) {
    if (expected.admits_integer(element, index)) choices.push_back(index);
    if (choices.size() > kMostIndexChoices) return {};
  }
  return choices;
}

/// Lets everything pass in `all` that passes in `more`.
void allow_also(Expected& all, const Expected& more) {
  for (int64_t index = 0; index < all.numel(); ++index) {
    if (more.is_unconstrained(index)) {
      all.set_unconstrained(index);
    } else if (!is_float(all.dtype())) {
      all.allow_integers(index, more.integer_range(index));
    } else {
      const Interval& own = all.interval(index);
      const Interval& other = more.interval(index);
      if (own.lower != other.lower || own.upper != other.upper) all.allow_interval(index, other);
    }
  }
}

/// Copies the least and the greatest values of the integer data. A result lies between the two copies.
std::vector<Expected> copy_both_ends(const Call& call, std::vector<Argument> arguments,
                                     const Precision& precision) {
  std::vector<Expected> outputs = evaluate(call, arguments, precision);
  if (std::ranges::none_of(arguments, is_open_integer)) return outputs;
  const auto copy_end = [&](int64_t IntegerRange::* end) {
    std::vector<Tensor> ends(arguments.size());
    std::vector<Argument> changed = arguments;
    for (size_t input = 0; input < arguments.size(); ++input) {
      if (!is_open_integer(arguments[input])) continue;
      ends[input] = Tensor(arguments[input].tensor->dtype(), arguments[input].tensor->shape());
      for (int64_t index = 0; index < ends[input].numel(); ++index)
        ends[input].set_integer(index, arguments[input].carried->integer_range(index).*end);
      changed[input] = {&ends[input]};
    }
    return evaluate(call, changed, precision);
  };
  const std::vector<Expected> least = copy_end(&IntegerRange::lowest);
  const std::vector<Expected> greatest = copy_end(&IntegerRange::highest);
  for (size_t output = 0; output < outputs.size(); ++output) {
    for (int64_t index = 0; index < outputs[output].numel(); ++index)
      outputs[output].allow_integers(index, {least[output].integer(index), greatest[output].integer(index)});
  }
  return outputs;
}

/// Makes every element unconstrained that one of the `unknown` indices looks up. In a table that holds its
/// own positions, those are the elements that change when only these indices do.
void leave_open(const Call& call, std::vector<Argument> arguments, size_t input,
                const std::vector<int64_t>& unknown, Expected& output) {
  Tensor positions(DType::i32, call.in(0).shape);
  for (int64_t index = 0; index < positions.numel(); ++index) positions.set_integer(index, index);
  Call lookup = call;
  lookup.inputs[0] = TensorDesc{DType::i32, positions.shape()};
  lookup.outputs[0] = {DType::i32, output.shape()};
  Tensor indices = *arguments[input].tensor;
  arguments[0] = {&positions};
  arguments[input] = {&indices};
  const Expected before = evaluate(lookup, arguments, {})[0];
  for (const int64_t element : unknown) indices.set_integer(element, indices.integer(element) == 0 ? 1 : 0);
  try {
    const Expected after = evaluate(lookup, arguments, {})[0];
    for (int64_t index = 0; index < output.numel(); ++index) {
      if (before.integer(index) != after.integer(index)) output.set_unconstrained(index);
    }
  } catch (const Error&) {
    return;  // The index 1 is out of range, so there is only one result.
  }
}

}  // namespace

bool is_determined(const Expected& expected) {
  if (expected.predicate()) return false;
  for (int64_t index = 0; index < expected.numel(); ++index) {
    if (expected.is_unconstrained(index) || !expected.other_integers(index).empty()) return false;
    if (!is_float(expected.dtype())) continue;
    const Interval& interval = expected.interval(index);
    if (interval.lower < interval.upper || !expected.other_intervals(index).empty()) return false;
  }
  return true;
}

bool copies_with(const Op& op, size_t input) {
  const Role role = op.input(input).role;
  return op.subnormals == Subnormals::kept && (role == Role::data || (role == Role::index && op.gathers));
}

std::vector<Expected> evaluate_copy(const Call& call, std::span<const Argument> arguments,
                                    const Precision& precision) {
  std::vector<Argument> chosen(arguments.begin(), arguments.end());
  size_t input = 0;
  while (input < chosen.size() &&
         !(call.op->input(input).role == Role::index && is_open_integer(chosen[input])))
    ++input;
  if (input == chosen.size()) return copy_both_ends(call, chosen, precision);

  Tensor indices = *arguments[input].tensor;
  chosen[input] = {&indices};
  std::vector<Expected> outputs = copy_both_ends(call, chosen, precision);
  std::vector<std::vector<int64_t>> choices;
  std::vector<int64_t> unknown;
  size_t most = 0;
  for (int64_t element = 0; element < indices.numel(); ++element) {
    most = std::max(most, choices.emplace_back(index_choices(*arguments[input].carried, element)).size());
    if (choices.back().empty()) unknown.push_back(element);
  }
  for (size_t turn = 0; turn < most; ++turn) {
    for (int64_t element = 0; element < indices.numel(); ++element) {
      const std::vector<int64_t>& own = choices[static_cast<size_t>(element)];
      if (turn < own.size()) indices.set_integer(element, own[turn]);
    }
    allow_also(outputs[0], copy_both_ends(call, chosen, precision)[0]);
  }
  if (!unknown.empty()) leave_open(call, chosen, input, unknown, outputs[0]);
  return outputs;
}

}  // namespace opgate
