#include "harness/manifest/candidate.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "harness/manifest/planning.hpp"
#include "harness/manifest/python_kernels.hpp"
#include "harness/manifest/settings.hpp"
#include "ops/graph/composite.hpp"
#include "ops/graph/evaluate_graph.hpp"
#include "ops/graph/registry.hpp"
#include "ops/plan/kernel_table.hpp"
#include "support/text/suggest.hpp"

namespace opgate {
namespace {

using manifest::Manifest;

constexpr std::string_view kOtherGraph = "a difference in the graph's wiring, attributes or outputs";

/// The graph as the one node that the manifest's kernel would run.
std::optional<Graph> graph_for(const Manifest& kernel, const Graph& graph) {
  for (const Op* op : kernel.ops) {
    if (std::optional<Graph> one_node = as_one_node(*op, graph)) return one_node;
  }
  return std::nullopt;
}

/// A value that the kernel gets as a constant must be the same in every run, so it is stored as the case's
/// data.
manifest::Scalars pin_scalars(const Manifest& kernel, const Graph& graph, Case& the_case, uint64_t seed) {
  manifest::Scalars scalars;
  const Node& node = graph.nodes()[0];
  std::optional<std::vector<Tensor>> drawn;
  for (const size_t input : kernel.read_values) {
    if (!node.call.has(input) || node.call.in(input).numel() != 1) continue;
    const size_t at = std::ranges::find(graph.inputs(), *node.spec.inputs[input]) - graph.inputs().begin();
    std::optional<Tensor>& data = the_case.sources[at].data;
    if (!data && !drawn) drawn = draw_inputs(the_case, the_case.graph, {.seed = seed});
    if (!data) data = (*drawn)[at];
    scalars[input] =
        is_float(data->dtype()) ? manifest::Number(data->real(0)) : manifest::Number(data->integer(0));
  }
  return scalars;
}

/// Nothing if the kernel would not take the call on the scope's device.
std::optional<Plan> plan_if_taken(const Manifest& kernel, manifest::Scope scope) {
  if (kernel.when && !kernel.when->evaluate(scope.lookup(), manifest::as_truth)) return std::nullopt;
  return manifest::make_plan(kernel, scope);
}

/// No device is open yet. Expressions that read the device get a typical one, and a worker reports their
/// errors later.
std::optional<Plan> early_plan(const Manifest& kernel, const Call& call, const manifest::Scalars& scalars) {
  try {
    return plan_if_taken(kernel, {kernel, call, scalars, nullptr});
  } catch (const manifest::DeviceNeeded&) {
    const DeviceTraits typical;
    try {
      return plan_if_taken(kernel, {kernel, call, scalars, &typical});
    } catch (const Error&) {
      return std::nullopt;
    }
  }
}

std::vector<Graph> at_each_shape(const Case& the_case) {
  std::vector<Graph> graphs{the_case.graph};
  for (const Resize& resize : the_case.resizes) graphs.push_back(the_case.graph.resized(resize));
  return graphs;
}

/// A Python function runs on a backend of its own, and a fused kernel stands for a whole graph.
bool runs_single_nodes(const Manifest& kernel) {
  return !kernel.function && std::ranges::all_of(kernel.ops, [](const Op* op) {
    return op->reference && op_sequence(*op).size() == 1;
  });
}

bool takes_nodes_of(const Manifest& kernel, const Graph& graph) {
  return graph.nodes().size() > 1 && runs_single_nodes(kernel) && !graph_for(kernel, graph);
}

/// The values that the kernel reads on the host. Nothing if one of them is not given data.
std::optional<manifest::Scalars> given_scalars(const Manifest& kernel, const Case& the_case,
                                               const Node& node) {
  manifest::Scalars scalars;
  const std::vector<ValueId>& inputs = the_case.graph.inputs();
  for (const size_t input : kernel.read_values) {
    if (!node.call.has(input) || node.call.in(input).numel() != 1) continue;
    const size_t at = std::ranges::find(inputs, node.spec.inputs[input]) - inputs.begin();
    if (at == inputs.size()) return std::nullopt;
    const std::optional<Tensor>& data = the_case.sources[at].data;
    if (!data) return std::nullopt;
    scalars[input] =
        is_float(data->dtype()) ? manifest::Number(data->real(0)) : manifest::Number(data->integer(0));
  }
  return scalars;
}

/// Why the rest of the graph can't live with what the kernel asks for; empty if it can.
std::string conflict_with_graph(const Contract& contract, const Graph& graph, const Node& node) {
  if (!contract.alias.empty()) return "its alias, because a graph may still need the input";
  for (const std::optional<ValueId> input : node.spec.inputs) {
    if (!input || !contract.zero_padding) continue;
    const Value& value = graph.value(*input);
    if (value.kind == Value::Kind::computed && value.desc.storage_elements() != value.desc.numel())
      return "its need for zero padding, which the node before it does not write";
  }
  const auto is_used = [&](size_t output) {
    return output < node.outputs.size() && last_uses(graph)[node.outputs[output]] > 0;
  };
  return std::ranges::any_of(contract.omitted, is_used) ? "an omitted output that the graph needs" : "";
}

struct NodeFits {
  Candidate::Fit fit;  ///< That of the first node taken or, if none is, the objections to the last node.
  std::map<size_t, manifest::Scalars> taken;
};

/// The nodes of a larger graph that the kernel takes at all of the case's shapes.
NodeFits fit_nodes(const Manifest& kernel, const Case& the_case, const std::vector<Graph>& shapes) {
  NodeFits fits{{{std::string(kOtherGraph)}}};
  for (size_t index = 0; index < the_case.graph.nodes().size(); ++index) {
    const Node& first = the_case.graph.nodes()[index];
    if (std::ranges::count(kernel.ops, first.call.op) == 0) continue;
    const std::optional<manifest::Scalars> scalars = given_scalars(kernel, the_case, first);
    Candidate::Fit fit{.op = first.call.op, .has_elements = first.call.out().numel() > 0};
    if (!scalars) fit.objections = {"a value that it reads on the host, and that the graph computes"};
    for (size_t step = 0; scalars && step < shapes.size() && fit.objections.empty(); ++step) {
      const Node& node = shapes[step].nodes()[index];
      manifest::Scope scope(kernel, node.call, *scalars, nullptr);
      try {
        fit.objections = manifest::objections(kernel, scope);
        if (fit.objections.empty()) fit.plan = early_plan(kernel, node.call, *scalars);
      } catch (const Error& error) {
        fail("{}\n  for {} of the case {}", error.what(), the_case.graph.describe(index), the_case.id);
      }
      const std::string conflict =
          fit.plan ? conflict_with_graph(fit.plan->contract, shapes[step], node) : "";
      if (!conflict.empty()) fit.objections.push_back(conflict);
    }
    const bool is_taken = scalars && fit.objections.empty();
    if (fits.taken.empty()) fits.fit = std::move(fit);
    if (is_taken) fits.taken[index] = *scalars;
  }
  return fits;
}

}  // namespace

Candidate::Candidate(std::string argument) : argument_(std::move(argument)) {
  std::vector<std::string> variants;
  for (const Op& op : all_ops()) {
    if (find_kernel(op, argument_) != nullptr) ops_.push_back(&op);
    for (const Kernel& kernel : builtin_kernels(op)) variants.push_back(kernel.name);
  }
  if (!ops_.empty()) return;
  const std::filesystem::path extension = std::filesystem::path(argument_).extension();
  if (extension == ".comp" || extension == ".glsl" || extension == ".spv") {
    fail("{}: --kernel takes a shader's manifest; `opgate init SHADER --op OP` writes one", argument_);
  }
  std::error_code ignored;
  const bool in_python = is_python_kernel(argument_);
  if (!in_python && argument_.find_first_of("./") == std::string::npos &&
      !std::filesystem::exists(argument_, ignored)) {
    fail("--kernel: \"{}\" is neither a manifest nor a built-in kernel (`opgate ops` lists them){}",
         argument_, did_you_mean(argument_, variants));
  }
  manifest_ = std::make_shared<const Manifest>(
      in_python ? manifest::read_python_kernel(argument_)
                : manifest::read_manifest(manifest::open_with_settings(argument_)));
  ops_ = manifest_->ops;
}

const std::string& Candidate::name() const { return manifest_ ? manifest_->name : argument_; }

bool Candidate::concerns(const Entry& entry) const {
  const auto means = [](const std::string& name, const Op* op) { return may_mean(name, *op); };
  return std::ranges::any_of(ops_, [&](const Op* op) {
    if (manifest_) return std::ranges::equal(entry.ops, op_sequence(*op), means);
    // A built-in kernel also runs single nodes of a larger graph.
    return std::ranges::any_of(entry.ops, [&](const std::string& name) { return means(name, op); });
  });
}

bool Candidate::concerns_nodes_of(const Entry& entry) const {
  if (!manifest_ || !runs_single_nodes(*manifest_) || entry.ops.size() < 2) return false;
  if (std::ranges::count(entry.tags, kModelTag) == 0) return false;
  return std::ranges::any_of(entry.ops, [&](const std::string& name) {
    return std::ranges::any_of(ops_, [&](const Op* op) { return may_mean(name, *op); });
  });
}

Candidate::Fit Candidate::fit(const Entry& entry, uint64_t seed) const {
  return fit(manifest_ && !manifest_->read_values.empty() ? entry.load() : entry.check(), seed);
}

Candidate::Fit Candidate::fit(Case the_case, uint64_t seed) const {
  Fit fit;
  if (!manifest_) return fit;

  const std::vector<Graph> shapes = at_each_shape(the_case);
  if (takes_nodes_of(*manifest_, the_case.graph)) return fit_nodes(*manifest_, the_case, shapes).fit;
  for (size_t i = 0; i < shapes.size() && fit.objections.empty(); ++i) {
    const std::optional<Graph> graph = graph_for(*manifest_, shapes[i]);
    if (!graph) return {{std::string(kOtherGraph)}};
    const manifest::Scalars scalars = pin_scalars(*manifest_, *graph, the_case, seed);
    const Call& call = graph->nodes()[0].call;
    fit.op = call.op;
    fit.has_elements =
        fit.has_elements || (call.out().numel() > 0 && (!call.has(0) || call.in(0).numel() > 0));
    manifest::Scope scope(*manifest_, call, scalars, nullptr);
    try {
      fit.objections = manifest::objections(*manifest_, scope);
      if (fit.objections.empty()) fit.plan = early_plan(*manifest_, call, scalars);
    } catch (const Error& error) {
      fail("{}\n  for the case {}", error.what(), the_case.id);
    }
  }
  return fit;
}

void Candidate::apply(Case& the_case, uint64_t seed) const {
  Graph& graph = the_case.graph;
  if (!manifest_) {
    for (size_t node = 0; node < graph.nodes().size(); ++node) {
      const NodeSpec& spec = graph.nodes()[node].spec;
      if (find_kernel(*spec.op, argument_) != nullptr && spec.kernel.name != argument_)
        graph.set_kernel(node, {argument_});
    }
    return;
  }
  if (takes_nodes_of(*manifest_, graph)) {
    const NodeFits fits = fit_nodes(*manifest_, the_case, at_each_shape(the_case));
    if (fits.taken.empty())
      throw Unsupported(fmt::format("{}: the case is rejected by {}", name(), fits.fit.objections.front()));
    for (const auto& [node, scalars] : fits.taken)
      graph.set_kernel(node, {.user = manifest::make_kernel(manifest_, scalars)});
    return;
  }
  std::optional<Graph> one_node = graph_for(*manifest_, graph);
  if (!one_node) throw Unsupported(fmt::format("{}: the case is rejected by {}", name(), kOtherGraph));
  const manifest::Scalars scalars = pin_scalars(*manifest_, *one_node, the_case, seed);
  graph = *std::move(one_node);
  graph.set_kernel(0, {.user = manifest::make_kernel(manifest_, scalars)});
}

}  // namespace opgate
