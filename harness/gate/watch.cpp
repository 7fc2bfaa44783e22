#include "harness/gate/watch.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>
#include <utility>

#include "harness/manifest/settings.hpp"
#include "support/os/interrupt.hpp"
#include "support/os/system.hpp"

namespace opgate {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kWatchInterval{50};

/// Adds each string that is a value of `key`, at any depth, as a path relative to `folder`.
void add_paths(const Json& json, std::string_view key, const fs::path& folder, std::set<std::string>& paths,
               bool under_key = false) {
  if (const auto* text = json.get_if<std::string>(); text != nullptr && under_key)
    paths.insert(folder / *text);
  if (const auto* items = json.get_if<Json::Array>()) {
    for (const Json& item : *items) add_paths(item, key, folder, paths, under_key);
  } else if (const auto* members = json.get_if<Json::Object>()) {
    for (const auto& [name, value] : *members) add_paths(value, key, folder, paths, name == key);
  }
}

std::set<std::string> paths_named_in(const std::string& file, std::string_view key) {
  std::set<std::string> paths;
  try {
    add_paths(JsonReader::open(file).value(), key, fs::path(file).parent_path(), paths);
  } catch (const Error&) {
    return {};  // The run reports it.
  }
  return paths;
}

/// Adds a shader and every path that its `#include` lines could mean. The shader need not compile.
void add_shader(const fs::path& shader, const std::set<std::string>& include_dirs,
                std::set<std::string>& files) {
  std::error_code ignored;
  if (!files.insert(shader.lexically_normal()).second || !fs::is_regular_file(shader, ignored)) return;
  std::ifstream text(shader);
  for (std::string line; std::getline(text, line);) {
    const size_t open = line.find_first_of("\"<", line.find("include", line.find('#')));
    if (open == std::string::npos) continue;
    const std::string name = line.substr(open + 1, line.find_first_of("\">", open + 1) - open - 1);
    add_shader(shader.parent_path() / name, include_dirs, files);
    for (const std::string& folder : include_dirs) add_shader(fs::path(folder) / name, include_dirs, files);
  }
}

}  // namespace

Watch::Watch(WatchList list) : list_(std::move(list)), named_files_(list_.files.begin(), list_.files.end()) {
  for (const std::string& file : case_files()) named_files_.merge(paths_named_in(file, "file"));
  for (const std::string& kernel : list_.kernels) {
    const std::string path = manifest::path_of(kernel);
    const std::set<std::string> include_dirs = paths_named_in(path, "include_dirs");
    std::set<std::string> files{path};
    for (const std::string& shader : paths_named_in(path, "source")) add_shader(shader, include_dirs, files);
    named_files_.merge(files);
  }
  first_ = stamps();
}

std::set<std::string> Watch::case_files() const {
  std::set<std::string> files(list_.cases.begin(), list_.cases.end());
  std::error_code error;
  const auto is_ignored = [&](const fs::path& path) {
    return std::ranges::any_of(list_.ignored,
                               [&](const std::string& own) { return fs::equivalent(path, own, error); });
  };
  for (const std::string& folder : list_.cases) {
    if (fs::is_directory(folder, error)) files.erase(folder);
    const auto options = fs::directory_options::skip_permission_denied;
    for (fs::recursive_directory_iterator at(folder, options, error), end; at != end; at.increment(error)) {
      if (at->path().filename().string().starts_with('.') || is_ignored(at->path())) {
        at.disable_recursion_pending();
      } else if (at->path().extension() == ".json") {
        files.insert(at->path());
      }
    }
  }
  return files;
}

Watch::Stamps Watch::stamps() const {
  std::set<std::string> files = case_files();
  files.insert(named_files_.begin(), named_files_.end());
  Stamps found;
  for (const std::string& file : files) {
    if (const auto stamp = os::file_stamp(file)) found[file] = {stamp->changed, stamp->size};
  }
  return found;
}

std::string Watch::changed() const {
  const Stamps now = stamps();
  const auto [was, is] = std::ranges::mismatch(first_, now);
  if (was == first_.end()) return is == now.end() ? "" : is->first;
  return is == now.end() ? was->first : std::min(was->first, is->first);
}

std::chrono::system_clock::time_point Watch::last_change() const {
  std::chrono::system_clock::time_point latest;
  for (const auto& file : first_) latest = std::max(latest, file.second.first);
  return latest;
}

std::string Watch::wait() const {
  // Editors save in several steps, so wait until the files stay the same for one interval.
  for (Stamps last = first_; !interrupted();) {
    std::this_thread::sleep_for(kWatchInterval);
    const Stamps before = std::exchange(last, stamps());
    if (last == before && last != first_) return changed();
  }
  return {};
}

}  // namespace opgate
