#include "harness/gate/model_reproducer.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "harness/verify/inputs.hpp"
#include "harness/verify/node_by_node.hpp"
#include "ops/graph/evaluate_graph.hpp"

namespace opgate {
namespace {

constexpr size_t kManyNodes = 10;
constexpr int64_t kManyWeights = 1 << 18;
/// The most input elements that the case of one node holds as data.
constexpr int64_t kMostNodeData = 1 << 22;

std::vector<Tensor> reference_inputs(const Case& the_case, size_t node) {
  const Graph& graph = the_case.graph;
  NodeValues values(graph, draw_stored_inputs(the_case, graph, {}).value());
  for (size_t earlier = 0; earlier < node; ++earlier) {
    std::vector<Tensor> outputs;
    for (const Expected& output : expect_rounded(graph.isolated(earlier), values.take_inputs(earlier), {}))
      outputs.push_back(output.rounded());
    values.store_outputs(earlier, std::move(outputs));
  }
  return values.take_inputs(node);
}

void make_files_absolute(Json& json, const std::filesystem::path& folder) {
  if (auto* list = json.get_if<Json::Array>()) {
    for (Json& element : *list) make_files_absolute(element, folder);
  }
  if (auto* members = json.get_if<Json::Object>()) {
    for (auto& [key, value] : *members) {
      if (const auto* file = value.get_if<std::string>(); file != nullptr && key == "file") {
        value = std::filesystem::absolute(folder / *file).string();
      } else if (key != "data" && key != "attrs") {
        make_files_absolute(value, folder);
      }
    }
  }
}

}  // namespace

bool is_model(const Case& the_case) {
  int64_t elements = 0;
  for (const Source& source : the_case.sources) elements += source.data ? source.data->numel() : 0;
  const size_t nodes = the_case.graph.nodes().size();
  return nodes > 1 && elements > (nodes > kManyNodes ? 0 : kManyWeights);
}

std::optional<Case> failing_node(const Case& the_case, const Result& failure, const Verdict& verdict) {
  if (!failure.first_wrong_node) return std::nullopt;
  const auto node = static_cast<size_t>(failure.first_wrong_node->index);
  const auto has_reference = [](const Node& each) { return static_cast<bool>(each.call.op->reference); };
  if (node >= the_case.graph.nodes().size() || !std::ranges::all_of(the_case.graph.nodes(), has_reference))
    return std::nullopt;
  Case alone{.id = the_case.id,
             .graph = the_case.graph.isolated(node),
             .seed = the_case.seed,
             .poison = the_case.poison};
  alone.sources.resize(alone.graph.inputs().size());
  alone.goldens.resize(alone.graph.outputs().size());
  if (verdict(alone).status == failure.status) return alone;

  int64_t elements = 0;
  for (const ValueId id : alone.graph.inputs()) elements += alone.graph.value(id).desc.numel();
  if (elements > kMostNodeData) return std::nullopt;
  std::vector<Tensor> inputs = reference_inputs(the_case, node);
  for (size_t input = 0; input < inputs.size(); ++input) alone.sources[input].data = std::move(inputs[input]);
  return verdict(alone).status == failure.status ? std::optional(std::move(alone)) : std::nullopt;
}

Json with_data_in_place(const Json& job, uint64_t seed) {
  const JsonReader reader(job, "a job");
  Json json = reader.at("case").value();
  make_files_absolute(json, reader.at("folder").string());
  json.erase("sweep");
  return json.set("name", reader.at("id").string()).set("seed", seed);
}

}  // namespace opgate
