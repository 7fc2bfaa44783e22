#include "harness/bench/node_times.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "harness/verify/inputs.hpp"
#include "harness/verify/node_by_node.hpp"
#include "harness/verify/runner.hpp"
#include "ops/graph/evaluate_graph.hpp"
#include "reports/results/speed.hpp"

namespace opgate {
namespace {

/// Nodes are prepared in groups, and then timed in turn. So the device does not idle between their samples,
/// and a change of its clock affects them all alike. These limit a group.
constexpr size_t kGroupBytes = size_t{256} << 20;
constexpr size_t kGroupNodes = 256;

constexpr int kNodeSamples = 5;
constexpr double kNodeSampleMicroseconds = 200;
constexpr double kMostRunsInSample = 100;

/// Sets `us` in one entry of `times` for each runner.
void time_group(std::deque<GuardedRunner>& runners, std::span<NodeTime> times, const Sampling& sampling) {
  std::vector<int> batches(runners.size(), 1);
  const double warm_at = wall_seconds() + sampling.warmup_seconds;
  for (bool is_first = true; is_first || wall_seconds() < warm_at; is_first = false) {
    for (size_t node = 0; node < runners.size(); ++node) {
      const double us = runners[node].executable().time(batches[node], sampling.cold).microseconds;
      if (is_first && !sampling.cold)
        batches[node] =
            static_cast<int>(std::clamp(kNodeSampleMicroseconds / std::max(us, 1.0), 1.0, kMostRunsInSample));
    }
  }
  std::vector<std::vector<double>> samples(runners.size());
  for (int round = 0; round < kNodeSamples; ++round) {
    for (size_t node = 0; node < runners.size(); ++node)
      samples[node].push_back(runners[node].executable().time(batches[node], sampling.cold).microseconds);
  }
  for (size_t node = 0; node < runners.size(); ++node) times[node].us = median(samples[node]);
}

std::vector<NodeTime> time_each_node(const Graph& graph, std::vector<Tensor> inputs, Backend& backend,
                                     const Sampling& sampling) {
  NodeValues values(graph, std::move(inputs));
  std::vector<NodeTime> times;
  std::deque<GuardedRunner> group;
  size_t bytes = 0;
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    const Node& node = graph.nodes()[index];
    GuardedRunner& runner = group.emplace_back(backend, graph.isolated(index));
    values.store_outputs(index, runner.run(values.take_inputs(index), {}).outputs);
    times.push_back({static_cast<int64_t>(index), node.call.op->name, node.spec.module,
                     runner.executable().nodes().front().kernels, to_string(node.call.out())});
    for (const Value& value : runner.graph().values()) bytes += value.desc.storage_bytes();
    if (bytes < kGroupBytes && group.size() < kGroupNodes && index + 1 < graph.nodes().size()) continue;
    time_group(group, std::span(times).last(group.size()), sampling);
    group.clear();
    bytes = 0;
  }
  return times;
}

}  // namespace

std::vector<NodeTime> time_nodes(const Case& the_case, Backend& backend, uint64_t seed,
                                 const Sampling& sampling) {
  const Graph& graph = the_case.graph;
  if (graph.nodes().size() < 2) return {};
  std::vector<NodeTime> times;
  try {
    times =
        time_each_node(graph, draw_stored_inputs(the_case, graph, {.seed = seed}).value(), backend, sampling);
  } catch (const Unsupported&) {
    return {};
  }
  double total = 0;
  for (const NodeTime& time : times) total += time.us;
  for (NodeTime& time : times) time.share = total > 0 ? time.us / total : 0;
  return times;
}

}  // namespace opgate
