#include "harness/cases/user_ops.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <ranges>
#include <set>
#include <vector>

#include "harness/cases/user_op.hpp"
#include "ops/graph/registry.hpp"
#include "support/files/files.hpp"

namespace opgate::cases {
namespace {

/// More files than this, each named by the one before, can only be a loop.
constexpr int kDeepestOpFile = 16;
/// Ops that use one another could otherwise double their work at each level.
constexpr size_t kMostSteps = 10'000;

struct DefinedOp {
  const Op* op = nullptr;
  JsonReader json;
  std::vector<const Op*> parts;  ///< The op of each of its nodes.
  size_t steps = 0;              ///< Including those of the user's ops among its parts.
};

/// In the order of definition, so an op comes after the ops that it uses.
struct DefinedOps {
  std::mutex mutex;
  std::vector<DefinedOp> list;
};

DefinedOps& defined_ops() {
  static DefinedOps ops;
  return ops;
}

void define_op(const JsonReader& json) {
  auto& [mutex, list] = defined_ops();
  const std::scoped_lock lock(mutex);
  const JsonReader name = json.at("name");
  for (const DefinedOp& known : list) {
    if (known.op->name != name.string()) continue;
    if (known.json.value() == json.value()) return;
    name.fail("the op {} is already defined in another way, at {}", known.op->name, known.json.place());
  }
  const auto definition = std::make_shared<const UserOp>(read_user_op(json));
  DefinedOp defined{.json = json};
  for (const UserOp::Node& node : definition->nodes) {
    const auto part = std::ranges::find(list, node.op, &DefinedOp::op);
    defined.parts.push_back(node.op);
    defined.steps += part == list.end() ? 1 : part->steps;
  }
  if (defined.steps > kMostSteps)
    json.fail("an op may have at most {} steps, with those of its parts", kMostSteps);
  try {
    defined.op = &add_user_op(record_of(definition));
  } catch (const Error& error) {
    name.fail("{}", error.what());
  }
  list.push_back(std::move(defined));
}

void define_listed_ops(const JsonReader& list, const std::filesystem::path& folder, int depth);

void define_ops_of_file(const std::string& path, int depth) {
  const JsonReader file(parse_json(read_file(path, kMaxJsonBytes), path), path);
  if (!file.value().is_object() || !file.find("ops"))
    file.fail(R"(this file defines no op: it needs the key "ops", with a list of definitions)");
  file.check_keys({"$schema", "version", "description", "ops", "cases"});
  if (const auto version = file.find("version"); version && version->integer() != 1)
    version->fail("this opgate reads version 1 of the format, not {}", version->integer());
  define_listed_ops(file.at("ops"), std::filesystem::path(path).parent_path(), depth);
}

void define_listed_ops(const JsonReader& list, const std::filesystem::path& folder, int depth) {
  for (const JsonReader& entry : list.value().is_array() ? list.elements() : std::vector{list}) {
    if (entry.value().is_object()) {
      define_op(entry);
      continue;
    }
    if (!entry.value().is_string()) entry.expected("the definition of an op, or the name of a file of them");
    const std::filesystem::path path = folder / entry.string();
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) {
      entry.fail(R"(there is no file {}; "ops" names the files that define ops, and "op" names an op)",
                 dump_json(path.string()));
    }
    if (depth == kDeepestOpFile) entry.fail("these files of ops name one another in a loop");
    define_ops_of_file(path.lexically_normal(), depth + 1);
  }
}

}  // namespace

void define_ops(const JsonReader& object, const std::filesystem::path& folder) {
  if (const auto list = object.find("ops")) define_listed_ops(*list, folder, 0);
}

void define_ops_in_file(const std::string& path) { define_ops_of_file(path, 0); }

Json::Array user_op_definitions() {
  auto& [mutex, list] = defined_ops();
  const std::scoped_lock lock(mutex);
  Json::Array definitions;
  for (const DefinedOp& defined : list) definitions.push_back(defined.json.value());
  return definitions;
}

Json::Array user_op_definitions(const Graph& graph) {
  std::set<const Op*> needed;
  for (const Node& node : graph.nodes()) needed.insert(node.spec.op);
  auto& [mutex, list] = defined_ops();
  const std::scoped_lock lock(mutex);
  Json::Array definitions;
  for (const auto& defined : std::views::reverse(list)) {
    if (!needed.contains(defined.op)) continue;
    needed.insert(defined.parts.begin(), defined.parts.end());
    definitions.insert(definitions.begin(), defined.json.value());
  }
  return definitions;
}

std::string user_op_file(const Op& op) {
  auto& [mutex, list] = defined_ops();
  const std::scoped_lock lock(mutex);
  const auto found = std::ranges::find(list, &op, &DefinedOp::op);
  return found == list.end() ? "" : found->json.file();
}

}  // namespace opgate::cases
