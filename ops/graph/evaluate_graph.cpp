#include "ops/graph/evaluate_graph.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ops/graph/composite.hpp"
#include "ops/graph/integer_ranges.hpp"
#include "support/error.hpp"

namespace opgate {
namespace {

/// Expects exactly these values.
Expected expect_exactly(const Tensor& tensor) {
  Expected expected(tensor.dtype(), tensor.shape());
  for (int64_t index = 0; index < tensor.numel(); ++index) {
    if (is_float(tensor.dtype())) {
      expected.set_interval(index, {tensor.real(index), tensor.real(index), tensor.real(index)});
    } else {
      expected.set_integer(index, tensor.integer(index));
    }
  }
  return expected;
}

std::vector<Argument> as_arguments(std::span<const Tensor> tensors) {
  std::vector<Argument> arguments;
  arguments.reserve(tensors.size());
  for (const Tensor& tensor : tensors) arguments.push_back({&tensor});
  return arguments;
}

/// Evaluates a graph's nodes in turn, and keeps only the values that are still to be used.
class Chain {
 public:
  Chain(const Graph& graph, std::span<const Argument> inputs, bool carries)
      : graph_(graph), carries_(carries), last_use_(last_uses(graph)) {
    for (size_t index = 0; index < inputs.size(); ++index) given_[graph.inputs()[index]] = inputs[index];
  }

  void step(size_t index, const Precision& precision) {
    const Node& node = graph_.nodes()[index];
    std::vector<Argument> arguments;
    arguments.reserve(node.call.inputs.size());
    for (const std::optional<ValueId> input : node.spec.inputs) {
      arguments.push_back(input ? argument(*input, index, arguments.size()) : Argument{});
    }
    std::vector<Expected> outputs = evaluate_node(index, arguments, precision);
    for (size_t output = 0; output < outputs.size(); ++output) {
      // A predicate reads its node's outputs by position, so it only works if they are the graph's outputs.
      // Without its predicate, an output in a block format is still judged by its intervals.
      if (!outputs[output].blocks().empty() && node.outputs != graph_.outputs()) outputs[output].judge_by({});
      const bool displaced = outputs[output].predicate() && node.outputs != graph_.outputs();
      if (displaced && carries_ && last_use_[node.outputs[output]] == graph_.nodes().size())
        needs_tolerance(index);
      if (displaced && !carries_) outputs[output].judge_by({});
      expected_.emplace(node.outputs[output], std::move(outputs[output]));
    }
    for (const std::optional<ValueId> input : node.spec.inputs) {
      if (!input || last_use_[*input] != index) continue;
      expected_.erase(*input);
      rounded_.erase(*input);
    }
  }

  std::vector<Expected> finish() {
    std::vector<Expected> outputs;
    for (const ValueId id : graph_.outputs()) {
      if (given_.contains(id)) {
        outputs.push_back(expect_exactly(*given_[id].tensor));
      } else if (std::ranges::count(graph_.outputs(), id) > 1) {
        outputs.push_back(expected_.at(id));
      } else {
        outputs.push_back(std::move(expected_.at(id)));
      }
    }
    return outputs;
  }

 private:
  std::vector<Expected> evaluate_node(size_t index, std::vector<Argument> arguments,
                                      const Precision& precision) const {
    const Node& node = graph_.nodes()[index];
    const Call& call = node.call;
    if (carries_ && call.op->subnormals == Subnormals::kept) return evaluate_copy(call, arguments, precision);
    if (!carries_ || !call.op->jumps || arguments.empty()) return evaluate(call, arguments, precision);
    // For an exact input a sort judges ties by a predicate, which only the graph's outputs can have. For a
    // carried input it lists the indices that pass.
    Argument& first = arguments.front();
    if (first.carried != nullptr && is_determined(*first.carried)) first.carried = nullptr;
    std::vector<Expected> outputs = evaluate(call, arguments, precision);
    const auto has_predicate = [](const Expected& output) { return static_cast<bool>(output.predicate()); };
    if (first.carried != nullptr || node.outputs == graph_.outputs() ||
        std::ranges::none_of(outputs, has_predicate))
      return outputs;
    const Expected exact = expect_exactly(*first.tensor);
    first.carried = &exact;
    return evaluate(call, arguments, precision);
  }

  Argument argument(ValueId id, size_t node, size_t operand) {
    const Argument argument = given_.contains(id) ? given_[id] : computed(id);
    if (argument.carried == nullptr) return argument;
    const Expected& expected = *argument.carried;
    const Op& op = *graph_.nodes()[node].call.op;
    const bool takes_radii =
        (op.takes_ranges || copies_with(op, operand) || (!op.jumps && is_float(expected.dtype()))) &&
        !expected.predicate();
    if (!takes_radii && !is_determined(expected)) needs_tolerance(node);
    return argument;
  }

  Argument computed(ValueId id) {
    const Expected& expected = expected_.at(id);
    if (!rounded_.contains(id)) rounded_[id] = expected.rounded();
    return {&rounded_[id], carries_ ? &expected : nullptr};
  }

  [[noreturn]] void needs_tolerance(size_t node) const {
    throw NoCarriedBound(fmt::format(
        "no error bound can be carried through {}, because the results that its inexact inputs may give "
        "can't be listed: give the case a tolerance",
        graph_.describe(node)));
  }

  const Graph& graph_;
  bool carries_;
  std::vector<size_t> last_use_;
  std::map<ValueId, Argument> given_;
  std::map<ValueId, Expected> expected_;
  std::map<ValueId, Tensor> rounded_;
};

/// The promise for each node of a call's graph. A rounding that names an input of the composite op goes to
/// the operands that read that input. Any other name is left for the steps' own operands.
std::vector<Precision> precisions_of_steps(const Call& call, const Graph& graph, const Precision& precision) {
  Precision shared = precision;
  std::vector<std::pair<ValueId, Narrowing>> rounded;
  for (size_t input = 0, position = 0; input < std::max(call.op->inputs.size(), call.inputs.size());
       ++input) {
    const auto names_input = [&](const InputRounding& one) {
      return one.names(input, call.op->input(input).name);
    };
    std::erase_if(shared.inputs, names_input);
    if (!call.has(input)) continue;
    for (const InputRounding& rounding : precision.inputs) {
      if (names_input(rounding)) rounded.emplace_back(graph.inputs()[position], rounding.to);
    }
    ++position;
  }
  std::vector<Precision> precisions(graph.nodes().size(), shared);
  for (size_t node = 0; node < precisions.size(); ++node) {
    const auto& operands = graph.nodes()[node].spec.inputs;
    for (size_t operand = 0; operand < operands.size(); ++operand) {
      for (const auto& [value, to] : rounded) {
        if (operands[operand] == value) precisions[node].inputs.push_back({fmt::format("in{}", operand), to});
      }
    }
  }
  return precisions;
}

}  // namespace

std::vector<size_t> last_uses(const Graph& graph) {
  std::vector<size_t> last(graph.values().size());
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    for (const std::optional<ValueId> input : graph.nodes()[index].spec.inputs) {
      if (input) last[*input] = index;
    }
  }
  for (const ValueId output : graph.outputs()) last[output] = graph.nodes().size();
  return last;
}

std::vector<Expected> expect_through(const Graph& graph, std::span<const Tensor> inputs,
                                     std::span<const Precision> precisions) {
  return expect_through(graph, as_arguments(inputs), precisions);
}

std::vector<Expected> expect_through(const Graph& graph, std::span<const Argument> inputs,
                                     std::span<const Precision> precisions) {
  Chain chain(graph, inputs, true);
  for (size_t node = 0; node < graph.nodes().size(); ++node) chain.step(node, precisions[node]);
  return chain.finish();
}

std::vector<Expected> expect_inside(const Graph& steps, const Call& call, std::span<const Argument> arguments,
                                    const Precision& precision) {
  std::vector<Argument> present;
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    if (call.has(input)) present.push_back(arguments[input]);
  }
  return expect_through(steps, present, precisions_of_steps(call, steps, precision));
}

std::vector<Expected> expect_rounded(const Graph& graph, std::span<const Tensor> inputs,
                                     const Precision& precision) {
  if (has_composites(graph)) return expect_rounded(inline_composites(graph), inputs, precision);
  Chain chain(graph, as_arguments(inputs), false);
  for (size_t node = 0; node < graph.nodes().size(); ++node) chain.step(node, precision);
  return chain.finish();
}

}  // namespace opgate
