#include "harness/manifest/manifest.hpp"

#include <algorithm>
#include <filesystem>

#include "harness/cases/fields.hpp"
#include "harness/cases/user_ops.hpp"
#include "harness/manifest/read_allowed.hpp"
#include "harness/manifest/read_nodes.hpp"
#include "harness/manifest/read_pass.hpp"
#include "harness/manifest/read_precision.hpp"
#include "harness/manifest/scope.hpp"
#include "harness/manifest/spellings.hpp"
#include "support/json/one_or_many.hpp"

namespace opgate::manifest {
namespace {

constexpr size_t kMaxLets = 1000;
constexpr int kMaxLetDepth = 32;

/// Measures the longest chain of lets that starts at each let. Throws Error for a cycle.
class LetDepths {
 public:
  explicit LetDepths(const Manifest& manifest) : lets_(manifest.lets) {}

  int of(const std::string& name, int above = 0) {
    if (!lets_.contains(name)) return 0;
    const auto [depth, unvisited] = depths_.try_emplace(name, 0);
    if (unvisited && above < kMaxLetDepth) {
      int deepest = 0;
      lets_.at(name).visit_names(
          [&](const std::string& used) { deepest = std::max(deepest, of(used, above + 1)); });
      depth->second = deepest + 1;
    } else if (depth->second == 0 && !unvisited) {
      fail("\"{}\" is defined in terms of itself", name);
    }
    if (depth->second == 0 || depth->second > kMaxLetDepth)
      fail("lets are chained past the limit of {}", kMaxLetDepth);
    return depth->second;
  }

 private:
  const std::map<std::string, Expression>& lets_;
  std::map<std::string, int> depths_;  ///< The depth is 0 while that let is being measured.
};

void read_lets(const JsonReader& reader, Manifest& manifest) {
  const auto members = reader.members();
  if (members.size() > kMaxLets) reader.fail("more than the limit of {} names", kMaxLets);
  for (const auto& [name, value] : members) {
    if (name.find('.') != std::string::npos) value.fail("a let can't be named \"{}\"", name);
    manifest.lets.emplace(name, Expression(value));
  }
  for (const auto& let : manifest.lets) check_names(let.second, manifest);
  LetDepths depths(manifest);
  for (const auto& let : manifest.lets) {
    let.second.visit_names([&](const std::string& used) { depths.of(used); });
  }
  for (auto& let : manifest.lets) resolve_spellings(let.second, manifest);
}

std::map<size_t, size_t> read_alias(const JsonReader& reader, const Manifest& manifest) {
  std::map<size_t, size_t> alias;
  std::set<size_t> taken;
  for (const auto& [key, value] : reader.members()) {
    const Binding output = read_operand(value.with_value(key), manifest);
    const Binding input = read_operand(value, manifest);
    if (output.kind != Binding::Kind::output || input.kind != Binding::Kind::input) {
      value.fail(R"(an alias gives an output the memory of an input, as in {{"out0": "in0"}})");
    }
    if (!taken.insert(input.index).second) value.fail("two outputs can't both take in{}", input.index);
    alias[output.index] = input.index;
  }
  return alias;
}

std::set<size_t> read_omitted(const JsonReader& reader, const Manifest& manifest) {
  std::set<size_t> omitted;
  for (const JsonReader& item : one_or_many(reader)) {
    const Binding output = read_operand(item, manifest);
    if (output.kind != Binding::Kind::output) item.expected(R"(an output, such as "out0")");
    omitted.insert(output.index);
    for (const Op* op : manifest.ops) {
      if (!op->reference)
        item.fail("{} has only the outputs that a case lists, so none can be omitted", op->name);
      if (output.index >= op->outputs.size()) item.fail("{} has no {}", op->name, item.string());
      if (omitted.size() == op->outputs.size())
        item.fail("every output of {} is omitted, so nothing would be checked", op->name);
    }
  }
  return omitted;
}

Robustness read_robustness(const JsonReader& reader) {
  if (reader.value() == Json("zero")) return Robustness::zero;
  if (!reader.value().is_bool()) reader.expected(R"(true, false or "zero")");
  return reader.boolean() ? Robustness::bounded : Robustness::none;
}

Contract read_contract(const JsonReader& reader, const Manifest& manifest) {
  Contract contract{.precision = read_precision(reader.find("precision"), manifest.ops)};
  if (const auto alias = reader.find("alias")) contract.alias = read_alias(*alias, manifest);
  if (const auto omit = reader.find("omit")) contract.omitted = read_omitted(*omit, manifest);
  if (const auto robust = reader.find("robust")) contract.robust = read_robustness(*robust);
  if (const auto padding = reader.find("padding")) {
    const size_t choice = padding->choice("padding", {"any", "zero", "zero_in_and_out"});
    contract.zero_padding = choice >= 1;
    contract.writes_zero_padding = choice == 2;
  }
  return contract;
}

void read_passes(const JsonReader& reader, Manifest& manifest) {
  const auto dispatches = reader.find("dispatches");
  if (!dispatches) {
    manifest.passes.push_back(read_pass(reader, reader, manifest));
    return;
  }
  for (const JsonReader& dispatch : dispatches->elements()) {
    dispatch.check_keys(dispatch_keys());
    Pass pass = read_pass(dispatch, reader, manifest);
    if (std::ranges::count(manifest.passes, pass.name, &Pass::name) > 0)
      pass.name += fmt::format(":{}", manifest.passes.size());
    manifest.passes.push_back(std::move(pass));
  }
  if (manifest.passes.empty()) dispatches->expected("at least one dispatch");
}

std::string text_or(const JsonReader& reader, std::string_view key, const std::string& fallback = {}) {
  const auto member = reader.find(key);
  return member ? member->string() : fallback;
}

}  // namespace

const std::vector<std::string>& dispatch_keys() {
  static const std::vector<std::string> keys{
      "name",    "description", "when",           "source",         "entry",      "include_dirs",  "target",
      "defines", "bindings",    "push_constants", "specialization", "workgroups", "subgroup_size", "once"};
  return keys;
}

const std::vector<std::string>& manifest_keys() {
  static const std::vector<std::string> keys = [] {
    std::vector<std::string> all = dispatch_keys();
    std::erase(all, "once");
    all.insert(all.end(), {"$schema", "version", "fault", "op", "ops", "nodes", "let", "dispatches", "alias",
                           "omit", "allow", "robust", "padding", "precision"});
    return all;
  }();
  return keys;
}

Manifest read_manifest(const JsonReader& reader) {
  if (const auto version = reader.find("version"); version && version->integer() != 1) {
    version->fail("this opgate reads manifests of version 1, not {}", version->integer());
  }
  if (reader.find("cases") || reader.find("inputs"))
    reader.fail("this is a case file; --kernel takes a manifest");
  reader.check_keys(manifest_keys());
  Manifest manifest = read_declaration(reader);
  read_passes(reader, manifest);
  if (const auto allow = reader.find("allow")) manifest.contract.allowed = read_allowed(*allow, manifest);
  return manifest;
}

Manifest read_declaration(const JsonReader& reader) {
  Manifest manifest{.path = reader.file(),
                    .name = text_or(reader, "name", std::filesystem::path(reader.file()).stem()),
                    .description = text_or(reader, "description"),
                    .fault = text_or(reader, "fault")};
  cases::define_ops(reader, std::filesystem::path(reader.file()).parent_path());
  if (const auto nodes = reader.find("nodes")) {
    if (reader.find("op")) nodes->fail(R"(a kernel has "op" or "nodes", not both)");
    manifest.ops = {&read_nodes(*nodes)};
    manifest.has_nodes = true;
  } else {
    for (const JsonReader& op : one_or_many(reader.at("op"))) manifest.ops.push_back(&cases::read_op(op));
  }
  if (const auto lets = reader.find("let")) read_lets(*lets, manifest);
  if (const auto when = reader.find("when")) {
    manifest.when = read_expression(*when, manifest);
    manifest.formats = TakenFormats(manifest);
  }
  manifest.contract = read_contract(reader, manifest);
  return manifest;
}

}  // namespace opgate::manifest
