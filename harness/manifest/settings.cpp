#include "harness/manifest/settings.hpp"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "backends/python/host.hpp"
#include "support/text/suggest.hpp"

namespace opgate::manifest {
namespace {

/// A name that can be set, and the value that setting it replaces.
struct Setting {
  std::string name;
  Json* value;
};

/// Malformed parts are skipped here. They are reported when the manifest is read.
void find_settings(Json& holder, std::vector<Setting>& known) {
  if (!holder.is_object()) return;
  for (auto& [key, member] : *holder.get_if<Json::Object>()) {
    if (key == "dispatches" && member.is_array()) {
      for (Json& dispatch : *member.get_if<Json::Array>()) find_settings(dispatch, known);
    }
    if (!member.is_object() || (key != "defines" && key != "let" && key != "specialization")) continue;
    for (auto& [name, value] : *member.get_if<Json::Object>()) {
      auto* field = key == "specialization" ? value.get_if<Json::Object>() : nullptr;
      known.push_back({name, field != nullptr && !field->empty() ? &field->front().second : &value});
    }
  }
}

void apply_setting(const std::vector<Setting>& known, const std::string& setting, const std::string& path) {
  const size_t equals = setting.find('=');
  if (equals == std::string::npos) fail("{}: a setting is NAME=VALUE, not \"{}\"", path, setting);
  const std::string name = setting.substr(0, equals);
  std::vector<std::string> names;
  for (const Setting& candidate : known) {
    if (candidate.name == name) *candidate.value = setting.substr(equals + 1);
    names.push_back(candidate.name);
  }
  if (std::ranges::count(names, name) > 0) return;
  fail("{}: no define, let or specialization constant is named \"{}\"{}", path, name,
       did_you_mean(name, names));
}

}  // namespace

std::string path_of(const std::string& argument) {
  if (const auto kernel = python::parse_kernel_name(argument)) return kernel->file;
  std::error_code ignored;
  const size_t mark = argument.rfind('#');
  const bool has_settings =
      argument.find('=', mark) != std::string::npos && !std::filesystem::exists(argument, ignored);
  return has_settings ? argument.substr(0, mark) : argument;
}

JsonReader open_with_settings(const std::string& argument) {
  const std::string path = path_of(argument);
  JsonReader reader = JsonReader::open(path);
  if (path == argument) return reader;

  const std::string settings = argument.substr(path.size() + 1);
  const auto name = reader.find("name");
  Json json = reader.value();
  json.set("name", fmt::format("{}#{}", name ? name->string() : std::filesystem::path(path).stem().string(),
                               settings));
  std::vector<Setting> known;
  find_settings(json, known);
  std::istringstream list(settings);
  for (std::string setting; std::getline(list, setting, ',');) apply_setting(known, setting, path);
  return reader.with_value(std::move(json));
}

}  // namespace opgate::manifest
