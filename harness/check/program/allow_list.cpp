#include "harness/check/program/allow_list.hpp"

#include <algorithm>
#include <filesystem>
#include <limits>

#include "harness/cases/catalog.hpp"

namespace opgate {
namespace {

constexpr int64_t kAllowListVersion = 1;

std::string text_of_key(const JsonReader& entry, std::string_view key, bool required = false) {
  const std::optional<JsonReader> value = required ? entry.at(key) : entry.find(key);
  if (value && value->string().find_first_not_of(" \t\r\n") == std::string::npos)
    value->expected("some text");
  return value ? value->string() : "";
}

std::string rooted_path(const std::string& path) {
  return "/" + std::filesystem::path(path).lexically_normal().relative_path().generic_string();
}

}  // namespace

bool AllowList::Entry::matches(const SourcePlace& at) const {
  return (file.empty() || rooted_path(at.file).ends_with(rooted_path(file))) && (!line || *line == at.line) &&
         (instruction.empty() || glob_matches(instruction, at.instruction));
}

void AllowList::add(const JsonReader& document) {
  if (!document.value().is_array()) {
    if (const auto version = document.find("version");
        version && version->integer(1, std::numeric_limits<int64_t>::max()) > kAllowListVersion)
      version->fail("this file has version {}, and this opgate reads version {}", version->integer(),
                    kAllowListVersion);
    document.check_keys({"$schema", "version", "description", "allow"});
  }
  for (const JsonReader& item : (document.value().is_array() ? document : document.at("allow")).elements()) {
    item.check_keys({"kind", "shader", "file", "line", "instruction", "reason"});
    Entry entry{.kind = static_cast<FindingKind>(item.at("kind").choice("kind", finding_kind_names())),
                .shader = text_of_key(item, "shader"),
                .file = text_of_key(item, "file"),
                .instruction = text_of_key(item, "instruction"),
                .reason = text_of_key(item, "reason", true),
                .place = item.place()};
    if (const auto line = item.find("line"))
      entry.line = line->integer(0, std::numeric_limits<int32_t>::max());
    if (entry.shader.empty() && entry.file.empty()) item.fail(R"(an entry needs a "shader" or a "file")");
    if (!entry.line && entry.instruction.empty())
      item.fail(
          R"(an entry needs a "line" or an "instruction"; line 0 is every place in a shader without lines)");
    entries_.push_back(std::move(entry));
  }
}

void AllowList::apply(const std::vector<std::string>& names, std::vector<Finding>& findings) {
  for (Entry& entry : entries_) {
    const auto is_named = [&](const std::string& name) { return glob_matches(entry.shader, name); };
    if (!entry.shader.empty() && std::ranges::none_of(names, is_named)) continue;
    for (Finding& finding : findings) {
      const auto is_there = [&](const SourcePlace& place) { return entry.matches(place); };
      if (finding.kind != entry.kind || std::ranges::none_of(finding.places, is_there)) continue;
      finding.allowed = entry.reason;
      entry.used = true;
    }
  }
}

std::vector<std::string> AllowList::unused() const {
  std::vector<std::string> places;
  for (const Entry& entry : entries_) {
    if (!entry.used) places.push_back(entry.place);
  }
  return places;
}

}  // namespace opgate
