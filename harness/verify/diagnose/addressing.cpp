// Experiments that detect wrong address calculations.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "harness/verify/diagnose/hypotheses.hpp"
#include "harness/verify/diagnose/slices.hpp"
#include "harness/verify/judge.hpp"
#include "support/error.hpp"

namespace opgate::diagnosis {
namespace {

bool is_strided(const TensorDesc& desc) { return !desc.is_texture() && !desc.is_contiguous(); }

/// Whether the outputs are right when the inputs' gaps hold zeros. If so, the addresses are right too, and
/// the bug is that the kernel reads more than it should.
bool only_leaks_padding(const Failure& failure) {
  PoisonPlan plan = failure.attempt.poison_plan();
  plan.input_gaps.reset();
  return all_pass(failure.expected, failure.attempt.run_with(plan).outputs);
}

bool right_as(const Failure& failure, const Variation& variation) {
  const std::optional<std::vector<Tensor>> outputs = failure.run(variation);
  return outputs && all_pass(failure.expected, *outputs);
}

std::optional<Tensor> broadcast_to(const Tensor& tensor, const Shape& shape) {
  try {
    if (tensor.shape() == shape || broadcast_shapes(tensor.shape(), shape) != shape) return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
  Tensor full(tensor.dtype(), shape);
  Walker walker = broadcast_walker(tensor.shape(), shape);
  for (int64_t index = 0; index < full.numel(); ++index, walker.next())
    full.set_bits(index, tensor.bits(walker.address()));
  return full;
}

/// Finds a wrong element that changes when the slice changes, although its true value does not.
std::optional<int64_t> moves_with(const Failure& failure, const Slice& slice) {
  const Tensor& was = failure.got();
  const std::optional<std::vector<Tensor>> outputs = failure.run(disturbed(failure, slice, 1));
  if (!outputs) return std::nullopt;
  std::vector<int64_t> moved = failure.wrong;
  std::erase_if(moved, [&](int64_t index) {
    const double change = std::abs((*outputs)[failure.output].real(index) - was.real(index));
    return !(change > std::abs(was.real(index)) / 16) || !std::isfinite(change);
  });
  for (const double sign : {1.0, -1.0}) {
    const auto expected = moved.empty() ? std::nullopt : failure.expect(disturbed(failure, slice, sign));
    if (!expected) return std::nullopt;
    const Expected& right = (*expected)[failure.output];
    std::erase_if(moved, [&](int64_t index) {
      return right.is_unconstrained(index) || true_value(right, index) != true_value(failure.wanted(), index);
    });
  }
  if (moved.empty()) return std::nullopt;
  return moved.front();
}

}  // namespace

Conclusion mishandles_layout(const Failure& failure) {
  const Call& call = failure.call();
  Variation dense = failure.unchanged();
  std::string culprit;
  // Make the operands contiguous one after another. The one that makes the result right is the one that the
  // kernel mishandles.
  for (size_t input = 0; input < call.inputs.size() && culprit.empty(); ++input) {
    if (!call.has(input) || !is_strided(call.in(input))) continue;
    dense.descs[input]->layout = {};
    if (right_as(failure, dense)) culprit = failure.input_name(input);
  }
  for (size_t output = 0; output < dense.spec.outputs.size() && culprit.empty(); ++output) {
    if (!is_strided(call.out(output))) continue;
    dense.spec.outputs[output].layout = {};
    if (right_as(failure, dense)) culprit = fmt::format("out{}", output);
  }
  if (culprit.empty() || only_leaks_padding(failure)) return {};
  return conclude(Kind::addressing, "it is right when {} is contiguous, so look at its strides and offset",
                  culprit);
}

Conclusion mishandles_broadcast(const Failure& failure) {
  Variation full = failure.unchanged();
  for (size_t input = 0; input < full.inputs.size(); ++input) {
    std::optional<TensorDesc>& desc = full.descs[input];
    std::optional<Tensor> expanded =
        desc ? broadcast_to(full.inputs[input], failure.got().shape()) : std::nullopt;
    if (!expanded) continue;
    *desc = {desc->dtype, expanded->shape(), desc->is_texture() ? desc->layout : Layout{}};
    full.inputs[input] = std::move(*expanded);
    if (right_as(failure, full)) {
      return conclude(Kind::addressing,
                      "it is right when {} is given at full size, so look at its broadcasting",
                      failure.input_name(input));
    }
  }
  return {};
}

Conclusion narrows_an_index(const Failure& failure) {
  const std::vector<Operand>& outputs = failure.call().op->outputs;
  if (outputs[std::min(failure.output, outputs.size() - 1)].role != Role::index) return {};
  const bool wrapped = failure.all_wrong(
      [](double got, double want) { return got != want && std::fmod(want - got, 65536) == 0; });
  return wrapped ? conclude(Kind::addressing,
                            "each wrong index is right in its low 16 bits, so look at the type that holds it")
                 : std::nullopt;
}

Conclusion reads_a_foreign_slice(const Failure& failure) {
  // With special values, a true result may stay the same by chance, for example when a weight has
  // underflowed. A boolean result may stay the same by chance with any values.
  if (!failure.ordinary || failure.got().dtype() == DType::boolean) return {};
  for (Slice slice : input_axes(failure)) {
    for (const int64_t place : {int64_t{0}, slice.axis.size - 1}) {
      slice.start = place;
      slice.end = place + 1;
      if (const std::optional<int64_t> index = moves_with(failure, slice)) {
        return conclude(
            Kind::addressing, "out{}{} changes with the {} of the {} of {}, which it should not read",
            failure.output, to_string(unravel(*index, failure.got().shape())), place == 0 ? "first" : "last",
            slice.axis.noun.starts_with("along") ? "slices " + slice.axis.noun : slice.axis.noun,
            failure.input_name(slice.input));
      }
    }
  }
  return {};
}

Conclusion misplaces_values(const Failure& failure) {
  constexpr size_t kEnough = 4;
  const Tensor right = failure.wanted().rounded();
  std::unordered_set<uint64_t> values;
  for (int64_t index = 0; index < right.numel(); ++index) values.insert(right.bits(index));
  std::unordered_set<uint64_t> moved;
  for (const int64_t index : failure.wrong) {
    if (!values.contains(failure.got().bits(index))) return {};
    moved.insert(failure.got().bits(index));
  }
  // Among few distinct values, or in a narrow integer, a wrong one would match some right one by chance.
  if (moved.size() < kEnough || !is_float(right.dtype()) || 2 * std::ssize(values) < right.numel()) return {};
  return conclude(Kind::addressing, "every wrong element holds the right value of another element");
}

}  // namespace opgate::diagnosis
