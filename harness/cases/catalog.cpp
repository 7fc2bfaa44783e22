#include "harness/cases/catalog.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <unordered_map>
#include <variant>

#include "harness/cases/read_case.hpp"
#include "harness/cases/search.hpp"
#include "harness/cases/sweep.hpp"
#include "harness/cases/user_ops.hpp"
#include "support/os/guest.hpp"

namespace opgate {

struct ParsedCaseFile {
  std::string path;    ///< As the user gave it.
  std::string folder;  ///< Absolute.
};

struct Definition {
  std::shared_ptr<const ParsedCaseFile> file;
  std::string pointer;
  std::string name;
  cases::Sweep sweep;
  /// The case without its name, description and sweep. A case with no sweep is kept as text, which takes far
  /// less memory.
  std::variant<std::string, JsonReader> body;
  std::string forgotten_axis;

  std::string place() const { return JsonReader({}, file->path, pointer).place(); }
  std::string id(size_t point) const { return name + sweep.id_suffix(point); }

  JsonReader expand(size_t point) const {
    const auto* text = std::get_if<std::string>(&body);
    const JsonReader unswept = text != nullptr
                                   ? JsonReader(parse_json(*text, file->path), file->path, pointer)
                                   : std::get<JsonReader>(body);
    if (!forgotten_axis.empty()) {
      unswept.fail(R"(the sweep has the axis "{0}", but the case never uses it; write "{0}": "${0}")",
                   forgotten_axis);
    }
    return unswept.with_value(sweep.expand(unswept, point));
  }
};

namespace {

constexpr size_t kMaxIdLength = 1024;

/// Splits a file into its cases, each as a separate JSON document.
std::vector<JsonReader> split_cases(const std::string& path, Json root) {
  const auto split = [&](Json& list, std::string_view pointer) {
    std::vector<JsonReader> all;
    Json::Array items = std::move(*list.get_if<Json::Array>());
    all.reserve(items.size());
    for (Json& item : items)
      all.emplace_back(std::move(item), path, fmt::format("{}/{}", pointer, all.size()));
    return all;
  };
  if (root.is_array()) return split(root, "");
  std::vector<JsonReader> all;
  if (auto* members = root.get_if<Json::Object>()) {
    for (auto& [key, value] : *members) {
      if (key == "cases" && value.is_array()) all = split(value, "/cases");
    }
  }
  const JsonReader file(std::move(root), path);
  if (!file.value().is_object()) file.expected("an object with \"cases\", a list of cases, or one case");
  if (const auto version = file.find("version"); version && version->integer() != 1) {
    version->fail("this opgate reads version 1 of the case format, not {}", version->integer());
  }
  const auto has = [&](const char* key) { return file.find(key).has_value(); };
  if (!has("cases") && std::ranges::any_of(std::array{"op", "nodes", "inputs", "name"}, has)) return {file};
  file.check_keys({"$schema", "version", "description", "ops", "cases"});
  cases::define_ops(file, std::filesystem::path(path).parent_path());
  if (has("ops") && !has("cases")) return {};
  if (!file.at("cases").value().is_array()) file.at("cases").expected("a list of cases");
  return all;
}

cases::Sweep sweep_of(const JsonReader& json) {
  if (!json.value().is_object()) json.expected("a case, which is an object");
  const auto axes = json.find("sweep");
  return axes ? cases::Sweep(*axes) : cases::Sweep();
}

/// The case without the keys that `Definition` stores separately. If the file is a single case, the file's
/// own keys are removed too.
Json body_of(const JsonReader& json) {
  Json::Object body;
  for (const auto& [key, value] : *json.value().get_if<Json::Object>()) {
    const bool of_file = json.pointer().empty() && (key == "version" || key == "$schema");
    if (!of_file && key != "name" && key != "description" && key != "sweep" && key != "ops")
      body.emplace_back(key, value);
  }
  return body;
}

bool any_of(const std::vector<std::string>& list, const auto& predicate) {
  return std::ranges::any_of(list, predicate);
}

class CatalogBuilder {
 public:
  explicit CatalogBuilder(const Selection& selection) : selection_(selection) {}

  void add_file(const std::filesystem::path& path, Json root) {
    const auto file = std::make_shared<ParsedCaseFile>(ParsedCaseFile{path, absolute(path).parent_path()});
    // Count all the cases before listing any, so that a file with too many is refused at once. Meanwhile keep
    // them as text: a large file's JSON tree can then be freed as a whole, without fragmenting the heap.
    std::vector<std::pair<std::string, std::string>> all;
    for (const JsonReader& json : split_cases(path, std::move(root))) {
      catalog_.found += sweep_of(json).size();
      cases::define_ops(json, path.parent_path());
      if (catalog_.found > kMaxCases) json.fail("one run may read at most {} cases", kMaxCases);
      all.emplace_back(dump_json(json.value()), json.pointer());
    }
    const std::string stem = path.stem();
    for (size_t index = 0; index < all.size(); ++index) {
      const auto [text, pointer] = std::move(all[index]);
      const JsonReader json(parse_json(text, file->path), path, pointer);
      list(json, define(json, file, fmt::format("{}/{}", stem, index)));
    }
  }

  Catalog take() { return std::move(catalog_); }

 private:
  std::shared_ptr<const Definition> define(const JsonReader& json,
                                           const std::shared_ptr<const ParsedCaseFile>& file,
                                           std::string default_name) {
    Definition definition{file, json.pointer(), std::move(default_name), sweep_of(json)};
    if (const auto name = json.find("name")) definition.name = name->string();
    definition.forgotten_axis = definition.sweep.forgotten_axis(json.value());
    if (definition.sweep.size() > 1) {
      definition.body = json.with_value(body_of(json));
    } else {
      definition.body = dump_json(body_of(json));
    }
    return definitions_.emplace_back(std::make_shared<Definition>(std::move(definition)));
  }

  void list(const JsonReader& json, const std::shared_ptr<const Definition>& definition) {
    for (size_t point = 0; point < definition->sweep.size(); ++point) {
      Entry entry{definition->id(point), {}, {}, definition, point};
      claim_id(json, entry);
      if (!selection_.selects_id(entry.id)) continue;
      entry.tags = tags_of(json, entry);
      if (!selection_.selects_tags(entry.tags)) continue;
      entry.ops = ops_of(json.value(), entry);
      catalog_.entries.push_back(std::move(entry));
    }
  }

  void claim_id(const JsonReader& json, const Entry& entry) {
    const std::string& id = entry.id;
    if (id.empty() || id.size() > kMaxIdLength) json.fail("an id has from 1 to {} characters", kMaxIdLength);
    if (std::ranges::any_of(id, [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
      json.fail("the id {} holds a control character", dump_json(id));
    }
    const size_t hash = std::hash<std::string>{}(id);
    for (auto [at, end] = owners_.equal_range(hash); at != end; ++at) {
      const auto [owner, point] = at->second;
      if (owner->id(point) != id) continue;
      if (owner == entry.definition.get()) json.fail("its sweep gives the id \"{}\" twice", id);
      json.fail("the id \"{}\" is already used by the case at {}", id, owner->place());
    }
    owners_.emplace(hash, std::pair(entry.definition.get(), entry.point));
  }

  static std::vector<std::string> tags_of(const JsonReader& json, const Entry& entry) {
    const auto given = json.find("tags");
    if (!given) return {};
    const JsonReader tags = given->with_value(entry.definition->sweep.expand(*given, entry.point));
    return tags.value().is_string() ? std::vector{tags.string()} : tags.strings();
  }

  /// A value that is not an op's name is skipped here. `Entry::check` reports it.
  static std::vector<std::string> ops_of(const Json& json, const Entry& entry) {
    std::vector<std::string> ops;
    const auto member = [&](const Json& object, std::string_view key) {
      const Json* value = object.find(key);
      return value != nullptr ? entry.definition->sweep.substitute(*value, entry.point) : Json();
    };
    const auto add_op = [&](const Json& node) {
      if (const Json op = member(node, "op"); op.is_string()) ops.push_back(*op.get_if<std::string>());
    };
    add_op(json);
    if (const Json nodes = member(json, "nodes"); nodes.is_array()) {
      for (const Json& node : *nodes.get_if<Json::Array>()) add_op(node);
    }
    return ops;
  }

  const Selection& selection_;
  Catalog catalog_;
  std::vector<std::shared_ptr<const Definition>> definitions_;
  /// The definition and sweep point of every id, selected or not, by the id's hash.
  std::unordered_multimap<size_t, std::pair<const Definition*, size_t>> owners_;
};

/// Adds the case's id to an error, because a position in the file does not say which point of a sweep is
/// wrong.
template <class Read>
auto naming_case(const std::string& id, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    fail("{} (case {})", error.what(), id);
  }
}

Case read_entry(const Entry& entry, cases::Depth depth) {
  return naming_case(entry.id, [&] {
    return cases::read_case(entry.definition->expand(entry.point), entry.id,
                            {entry.definition->file->folder, depth});
  });
}

Json make_job(const std::string& id, const ParsedCaseFile& file, const std::string& pointer, Json body) {
  Json job = Json::Object{{"id", id}, {"file", file.path}, {"pointer", pointer}, {"folder", file.folder}};
  // The kernel may name other ops than the case does, so the job has all of them.
  if (Json::Array ops = cases::user_op_definitions(); !ops.empty()) job.set("ops", std::move(ops));
  job.set("case", std::move(body));
  return job;
}

}  // namespace

bool glob_matches(const std::string& glob, const std::string& id) {
  return os::guest::matches_glob(glob, id);
}

bool Selection::selects_id(const std::string& id) const {
  const auto matches = [&](const std::string& glob) { return glob_matches(glob, id); };
  return (filters.empty() || any_of(filters, matches)) && !any_of(excludes, matches);
}

bool Selection::selects_tags(const std::vector<std::string>& given) const {
  const auto has = [&](const std::string& tag) { return std::ranges::count(given, tag) > 0; };
  return (tags.empty() || any_of(tags, has)) && !any_of(excluded_tags, has);
}

std::string Entry::origin() const { return definition->place(); }
const std::string& Entry::file() const { return definition->file->path; }
Case Entry::check() const { return read_entry(*this, cases::Depth::check); }
Case Entry::load() const { return read_entry(*this, cases::Depth::load); }

Json Entry::to_job() const {
  return make_job(id, *definition->file, definition->pointer,
                  naming_case(id, [&] { return definition->expand(point).value(); }));
}

Json case_job(const Case& the_case) { return make_job(the_case.id, {"generated"}, "", to_json(the_case)); }

Entry generated_entry(const Case& the_case, std::vector<std::string> tags) {
  return generated_entry(JsonReader(to_json(the_case), ""), std::move(tags));
}

Entry generated_entry(const JsonReader& json, std::vector<std::string> tags) {
  const std::string id = json.at("name").string();
  cases::define_ops(json, {});
  Entry entry{id,
              std::move(tags),
              {},
              std::make_shared<Definition>(
                  Definition{std::make_shared<ParsedCaseFile>(), "", id, {}, dump_json(body_of(json))})};
  const Case written = entry.check();
  for (const Node& node : written.graph.nodes()) entry.ops.push_back(node.spec.op->name);
  return entry;
}

Case load_job(const Json& job) {
  const auto member = [&](std::string_view key) {
    const Json* value = job.find(key);
    return value != nullptr ? *value : Json();
  };
  const auto text = [&](std::string_view key) {
    return JsonReader(member(key), "job", child_pointer("", key)).string();
  };
  const std::string id = text("id");
  if (job.find("ops") != nullptr)
    cases::define_ops(JsonReader(Json::Object{{"ops", member("ops")}}, "job"), {});
  return naming_case(id, [&] {
    return cases::read_case({member("case"), text("file"), text("pointer")}, id,
                            {text("folder"), cases::Depth::load});
  });
}

Catalog find_cases(const std::vector<std::string>& paths, const Selection& selection,
                   const std::string& skipped_folder) {
  CatalogBuilder builder(selection);
  cases::for_each_case_file(paths, skipped_folder, [&](const std::string& path, Json root) {
    builder.add_file(path, std::move(root));
  });
  return builder.take();
}

}  // namespace opgate
