#include "harness/gate/inputs.hpp"

#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>

#include "backends/python/host.hpp"
#include "harness/cases/catalog.hpp"
#include "harness/manifest/settings.hpp"
#include "harness/select/workload.hpp"
#include "support/files/files.hpp"
#include "support/os/system.hpp"
#include "support/text/strings.hpp"

namespace opgate {
namespace {

namespace fs = std::filesystem;

bool is_plain_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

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

/// The data files of a case file, including those that it names through a sweep.
std::set<std::string> data_files_of(const std::string& file) {
  std::set<std::string> paths;
  if (!is_plain_file(file)) return paths;
  const fs::path folder = fs::path(file).parent_path();
  try {
    const std::string text = read_file(file, kMaxJsonBytes);
    if (text.find("\"file\"") == std::string::npos) return paths;
    add_paths(parse_json(text, file), "file", folder, paths);
    if (text.find("\"sweep\"") == std::string::npos) return paths;
    for (const Entry& entry : find_cases({file}).entries)
      add_paths(*entry.to_job().find("case"), "file", folder, paths);
  } catch (const Error&) {
    return paths;  // The run reports the error.
  }
  return paths;
}

void add_shader(const fs::path& shader, const std::vector<std::string>& include_dirs,
                std::set<fs::path>& visited, std::set<std::string>& files) {
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(fs::absolute(shader, error).parent_path(), error);
  if (!visited.insert(folder / shader.filename()).second) return;
  // After a symbolic link, ".." means one folder to the system and another in a normalised path.
  files.insert({shader, shader.lexically_normal()});
  if (!is_plain_file(shader)) return;
  std::ifstream text(shader);
  for (std::string line; std::getline(text, line);) {
    const size_t open = line.find_first_of("\"<", line.find("include", line.find('#')));
    if (open == std::string::npos) continue;
    const std::string name = line.substr(open + 1, line.find_first_of("\">", open + 1) - open - 1);
    add_shader(shader.parent_path() / name, include_dirs, visited, files);
    for (const std::string& dir : include_dirs)
      add_shader(fs::path(dir) / name, include_dirs, visited, files);
  }
}

/// A manifest, its shaders and their includes; or a Python file and what it reads from its folder.
std::set<std::string> kernel_files(const std::string& argument) {
  const std::string path = manifest::path_of(argument);
  std::set<std::string> files{path};
  if (!is_plain_file(path)) return files;
  if (python::parse_kernel_name(argument)) {
    for (std::string& source : python::source_files(path)) files.insert(std::move(source));
    return files;
  }
  std::set<std::string> include_dirs;
  std::set<std::string> shaders;
  try {
    const JsonReader json = JsonReader::open(path);
    add_paths(json.value(), "include_dirs", fs::path(path).parent_path(), include_dirs);
    add_paths(json.value(), "source", fs::path(path).parent_path(), shaders);
  } catch (const Error&) {
    return files;  // The run reports the error.
  }
  for (const std::string& shader : shaders)
    files.merge(shader_files(shader, {include_dirs.begin(), include_dirs.end()}));
  return files;
}

uint64_t hash_of_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<char> block(size_t{1} << 16);
  uint64_t hash = 0;
  while (file.read(block.data(), std::ssize(block)).gcount() > 0)
    hash = XXH3_64bits_withSeed(block.data(), file.gcount(), hash);
  return hash;
}

/// Changes when the file does. Reading all of a model would take minutes, although a case reads only a part.
std::string version_of_file(const std::string& path) {
  constexpr int64_t kLargestHashed = int64_t{256} << 20;
  const std::optional<os::FileStamp> stamp = os::file_stamp(path);
  if (!stamp || stamp->size <= kLargestHashed) return std::to_string(hash_of_file(path));
  return fmt::format("{} {}", stamp->size, stamp->changed.time_since_epoch().count());
}

std::string digest_of_text(const std::string& text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

std::string kernel_digest(const std::string& argument) {
  std::set<uint64_t> hashes;
  for (const std::string& file : kernel_files(argument)) {
    if (is_plain_file(file)) hashes.insert(hash_of_file(file));
  }
  const std::string settings = argument.substr(manifest::path_of(argument).size());
  return digest_of_text(fmt::format("{}{}", fmt::join(hashes, " "), settings));
}

}  // namespace

std::set<std::string> shader_files(const std::string& shader, const std::vector<std::string>& include_dirs) {
  std::set<fs::path> visited;
  std::set<std::string> files;
  add_shader(shader, include_dirs, visited, files);
  return files;
}

std::set<std::string> case_files_of(const CommandInputs& inputs) {
  std::set<std::string> files;
  std::set<fs::path> searched;
  std::error_code error;
  const auto is_ignored = [&](const fs::path& path) {
    return path.filename().string().starts_with('.') ||
           std::ranges::any_of(inputs.ignored,
                               [&](const std::string& own) { return fs::equivalent(path, own, error); });
  };
  for (std::vector<fs::path> waiting(inputs.cases.begin(), inputs.cases.end()); !waiting.empty();) {
    const fs::path path = std::move(waiting.back());
    waiting.pop_back();
    if (!fs::is_directory(path, error)) {
      files.insert(path);
    } else if (searched.insert(fs::canonical(path, error)).second) {  // Symbolic links may form a cycle.
      for (fs::directory_iterator at(path, error), end; at != end; at.increment(error)) {
        const std::string extension = lowercase(at->path().extension().string());
        const bool may_hold_cases = extension == ".json" || extension == ".jsonc" || at->is_directory(error);
        if (may_hold_cases && !is_ignored(at->path())) waiting.push_back(at->path());
      }
    }
  }
  return files;
}

std::set<std::string> all_files_of(const CommandInputs& inputs) {
  std::set<std::string> files(inputs.files.begin(), inputs.files.end());
  for (const std::string& file : case_files_of(inputs)) {
    files.insert(file);
    files.merge(data_files_of(file));
  }
  for (const std::string& kernel : inputs.kernels) files.merge(kernel_files(kernel));
  return files;
}

std::string content_digest(const CommandInputs& inputs) {
  std::string text;
  for (const std::string& file : all_files_of(inputs)) {
    std::error_code ignored;
    if (is_plain_file(file)) text += fmt::format("{} {}\n", file, version_of_file(file));
    if (fs::is_other(file, ignored)) text += fmt::format("{} {}\n", file, std::random_device()());
  }
  return digest_of_text(text);
}

std::vector<NamedKernel> named_kernels(std::span<const Candidate> kernels) {
  std::vector<NamedKernel> named;
  for (const Candidate& kernel : kernels) {
    const std::string& name = unique_name(kernel, kernels);
    if (std::ranges::count(named, name, &NamedKernel::name) > 0) continue;
    named.push_back({name});
    if (kernel.user() == nullptr) continue;
    named.back().manifest = manifest::path_of(kernel.argument());
    named.back().digest = kernel_digest(kernel.argument());
  }
  return named;
}

}  // namespace opgate
