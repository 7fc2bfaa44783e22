#include "harness/gate/rerun.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <filesystem>

namespace opgate {
namespace {

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=./:,@").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

/// The glob that matches only this text.
std::string literal_glob(const std::string& text) {
  std::string glob;
  for (const char c : text) {
    if (c == '*' || c == '?' || c == '[' || c == '\\') glob += '\\';
    glob += c;
  }
  return glob;
}

/// Makes the path relative if it is inside the current folder. The result never starts with "-".
std::string short_path(const std::string& path) {
  std::error_code no_folder;
  const std::string relative =
      std::filesystem::path(path).lexically_relative(std::filesystem::current_path(no_folder));
  const std::string& shortest = relative.empty() || relative.starts_with("..") ? path : relative;
  return shortest.starts_with('-') ? "./" + shortest : shortest;
}

std::string invoked_program() {
  const std::string path = short_path(program_invocation_name);
  return path != program_invocation_name && path.find('/') == std::string::npos ? "./" + path : path;
}

}  // namespace

std::string shell_command(const std::vector<std::string>& words) {
  std::string command;
  for (const std::string& word : words) command += (command.empty() ? "" : " ") + shell_word(word);
  return command;
}

std::string rerun_command(const Workload& workload, size_t task, const std::string& command,
                          const PoolOptions& pool) {
  const Entry& entry = workload.entry(task);
  const Candidate* kernel = workload.kernel(task);
  return rerun_command(
      {entry.file(), entry.id, kernel != nullptr ? kernel->argument() : "", workload.options().seed, command},
      pool);
}

std::string rerun_command(const Rerun& rerun, const PoolOptions& pool) {
  std::vector<std::string> words{invoked_program(), rerun.command};
  if (!rerun.file.empty()) words.push_back(short_path(rerun.file));
  const auto add = [&](const std::string& option, const std::string& value,
                       const std::string& fallback = {}) {
    if (value == fallback) return;
    if (value.starts_with('-')) {
      words.push_back(option + "=" + value);
    } else {
      words.insert(words.end(), {option, value});
    }
  };
  const PoolOptions defaults;
  add("--filter", literal_glob(rerun.id));
  add("--kernel", rerun.kernel);
  add("--seed", std::to_string(rerun.seed), "0");
  // A Python kernel selects its backend by itself.
  if (pool.backend.kernels.empty())
    add("--backend", pool.backend.backend,
        rerun.command == "check" ? "interpreter" : defaults.backend.backend);
  add("--device", pool.backend.device);
  add("--timeout", fmt::to_string(pool.timeout), fmt::to_string(defaults.timeout));
  if (pool.backend.validate) words.emplace_back("--validate");
  return shell_command(words);
}

}  // namespace opgate
