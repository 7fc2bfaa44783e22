#include "harness/verify/diagnose/failure.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/verify/judge.hpp"
#include "harness/verify/weakness.hpp"
#include "ops/tensor/blocks.hpp"
#include "ops/tensor/storage.hpp"
#include "support/error.hpp"

namespace opgate::diagnosis {

Graph Variation::graph() const {
  Graph graph;
  NodeSpec node = spec;
  node.inputs.assign(descs.size(), std::nullopt);
  for (size_t input = 0; input < descs.size(); ++input) {
    if (descs[input]) node.inputs[input] = graph.add_input({.desc = *descs[input]});
  }
  for (const ValueId output : graph.add_node(std::move(node))) graph.add_output(output);
  return graph;
}

std::vector<Tensor> Variation::present_inputs() const {
  std::vector<Tensor> present;
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (descs[input]) present.push_back(stored_as(descs[input]->format(), inputs[input]));
  }
  return present;
}

bool ExperimentBudget::spend_on(const Graph& graph) {
  constexpr double kFlopsPerElement = 128;
  double cost = flop_count(graph.nodes().front().call) / kFlopsPerElement;
  for (const Value& value : graph.values()) cost += static_cast<double>(value.desc.numel());
  if (cost > elements_ || std::chrono::steady_clock::now() > end_) {
    ran_out_ = true;
    return false;
  }
  elements_ -= cost;
  return true;
}

double true_value(const Expected& expected, int64_t index) {
  if (is_float(expected.dtype())) return expected.interval(index).want;
  const int64_t integer = expected.integer(index);
  return expected.dtype() == DType::u64 ? static_cast<double>(static_cast<uint64_t>(integer))
                                        : static_cast<double>(integer);
}

Failure::Failure(const Attempt& of, const Observation& observed, ExperimentBudget& left)
    : attempt(of), seen(observed), expected(of.expected), budget(left) {
  for (size_t index = 0; index < expected.size() && wrong.empty(); ++index) {
    if (attempt.omits(index)) continue;
    output = index;
    wrong = judge(expected[index], seen.outputs, index).wrong;
  }
  if (!wrong.empty()) before = attempt.runner.before(output);
}

std::string Failure::input_name(size_t input) const {
  return fmt::format("in{} ({})", input, call().op->input(input).name);
}

bool Failure::is_data(size_t input) const {
  return call().has(input) &&
         (call().op->input(input).role == Role::data || is_float(call().in(input).dtype));
}

bool Failure::all_wrong(const std::function<bool(double, double)>& holds) const {
  return std::ranges::all_of(
      wrong, [&](int64_t index) { return holds(got().real(index), true_value(wanted(), index)); });
}

double Failure::relative_error(double scale) const {
  double worst = 0;
  for (const int64_t index : wrong) {
    const double want = true_value(wanted(), index);
    const double error = std::abs(got().real(index) - want) / std::max(std::abs(want), scale);
    worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
  }
  return worst;
}

bool Failure::can_vary() const {
  const Graph& graph = attempt.graph;
  if (graph.nodes().size() != 1 || graph.nodes().front().outputs != graph.outputs()) return false;
  const auto affordable = [](const Value& value) {
    // Each element of a quantised output depends on all the others of its block, which misleads the
    // experiments.
    const bool is_quantised = value.kind == Value::Kind::computed && value.desc.format().block_elements > 1;
    return value.desc.format().encodes() && !is_quantised && value.desc.numel() <= 1 << 19;
  };
  return call().op->reference && std::ranges::all_of(graph.values(), affordable);
}

Variation Failure::unchanged() const {
  const Graph graph = attempt.with_chosen_kernels();
  Variation variation{graph.nodes().front().spec, call().inputs, std::vector<Tensor>(call().inputs.size())};
  for (size_t input = 0; input < variation.inputs.size(); ++input) {
    if (!call().has(input)) continue;
    const auto place =
        std::ranges::find(graph.inputs(), variation.spec.inputs[input]) - graph.inputs().begin();
    variation.inputs[input] = attempt.inputs[static_cast<size_t>(place)];
  }
  return variation;
}

std::optional<Variation> Failure::mapped(const std::function<double(double)>& map) const {
  Variation variation = unchanged();
  bool changed = false;
  for (size_t input = 0; input < variation.inputs.size(); ++input) {
    Tensor& tensor = variation.inputs[input];
    for (int64_t index = 0; is_data(input) && index < tensor.numel(); ++index) {
      const double value = tensor.real(index);
      const double other = map(value);
      if (other == value || (std::isnan(other) && std::isnan(value))) continue;
      tensor.set_real(index, other);
      changed = true;
    }
  }
  if (!changed) return std::nullopt;
  return variation;
}

Variation Failure::with_ordinary_values() const {
  Variation variation = unchanged();
  for (size_t input = 0; input < variation.inputs.size(); ++input) {
    // Keep a single value: the kernel may have been compiled with it as a constant.
    Tensor& tensor = variation.inputs[input];
    if (!is_data(input) || (input > 0 && tensor.numel() == 1)) continue;
    const Domain domain = input_domain(call(), input);
    Random random = Random(1).fork(input);
    if (const ElementFormat& format = call().in(input).format(); format.is_block() && domain.min < 0) {
      tensor =
          random_blocks(format, tensor.shape(), random, ScaleSpread::even, std::max(-domain.min, domain.max));
      continue;
    }
    for (int64_t index = 0; index < tensor.numel(); ++index) {
      const double value = domain.min + random.unit() * (domain.max - domain.min);
      tensor.set_real(index, is_float(tensor.dtype()) ? value : std::round(value));
    }
  }
  return variation;
}

std::optional<Variation> with_exact_values(Variation variation) {
  try {
    const Graph graph = variation.graph();
    std::vector<Tensor> exact = exact_inputs(graph.nodes().front().call, ExactKind::small, Random(0)).value();
    for (size_t input = 0; input < exact.size(); ++input) {
      // Keep a single value: the kernel may have been compiled with it as a constant.
      if (input == 0 || exact[input].numel() > 1) variation.inputs[input] = std::move(exact[input]);
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return variation;
}

std::optional<std::vector<Expected>> Failure::expect(const Variation& variation,
                                                     const std::optional<Precision>& precision) const {
  try {
    const Graph graph = variation.graph();
    if (!budget.spend_on(graph)) return std::nullopt;
    const std::vector<Tensor> inputs = variation.present_inputs();
    std::vector<Argument> arguments(variation.inputs.size());
    for (size_t input = 0, present = 0; input < arguments.size(); ++input) {
      if (variation.descs[input]) arguments[input] = {&inputs[present++]};
    }
    return evaluate(graph.nodes().front().call, arguments, precision.value_or(attempt.precisions().front()));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<std::vector<Tensor>> Failure::run(const Variation& variation) const {
  try {
    Graph graph = variation.graph();
    if (!budget.spend_on(graph)) return std::nullopt;
    return GuardedRunner(attempt.backend, std::move(graph))
        .run(variation.present_inputs(), PoisonPlan::all(attempt.poison))
        .outputs;
  } catch (const DeviceLost&) {
    throw;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

bool Failure::fixed_by(const std::optional<Variation>& variation) const {
  const std::optional<std::vector<Expected>> right = variation ? expect(*variation) : std::nullopt;
  if (!right || right->size() <= output || weakness_of({&(*right)[output], 1}) != Weakness::none)
    return false;
  const std::optional<std::vector<Tensor>> outputs = run(*variation);
  return outputs && all_pass(*right, *outputs);
}

bool Failure::explained_by(const std::optional<Variation>& variation,
                           const std::optional<Precision>& precision) const {
  const std::optional<std::vector<Expected>> other = variation ? expect(*variation, precision) : std::nullopt;
  const auto same_type = [](const Expected& a, const Expected& b) {
    return a.shape() == b.shape() && a.dtype() == b.dtype();
  };
  return other && std::ranges::equal(*other, expected, same_type) && all_pass(*other, seen.outputs) &&
         !std::ranges::all_of(wrong, [&](int64_t index) { return (*other)[output].is_unconstrained(index); });
}

}  // namespace opgate::diagnosis
