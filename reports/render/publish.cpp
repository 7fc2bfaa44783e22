

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <set>

#include "reports/render/render.hpp"
#include "support/files/files.hpp"
#include "support/os/system.hpp"

namespace opgate {
namespace {

std::vector<std::string> wanted_paths(const ReportPaths& paths) {
  std::vector<std::string> wanted{paths.json, paths.junit, paths.markdown, paths.html};
  std::erase(wanted, "");
  return wanted;
}

void print_console(const Results& results, const ReportPaths& paths, bool every_case) {
  std::FILE* stream = stdout;
  for (const std::string& path : wanted_paths(paths)) {
    if (path == "-") stream = stderr;
  }
  const char* no_color = std::getenv("NO_COLOR");
  const bool color = os::is_terminal(stream) && (no_color == nullptr || *no_color == '\0');
  std::fputs(render_console(results, {.color = color, .every_case = every_case}).c_str(), stream);
  std::fflush(stream);
}

}  // namespace

void check_report_paths(const ReportPaths& paths) {
  std::set<std::filesystem::path> seen;
  for (const std::string& path : wanted_paths(paths)) {
    check_writable(path);
    if (!seen.insert(std::filesystem::absolute(path).lexically_normal()).second) {
      fail("two reports can't both be written to {}", path == "-" ? "standard output" : path);
    }
  }
}

void publish(const Results& results, const ReportPaths& paths, bool every_case,
             std::span<const Results> history, const Json& envelope) {
  std::string errors;
  const auto write = [&](const std::string& path, const std::function<std::string()>& render) {
    if (path.empty()) return;
    os::release_freed_memory();  // A large report then takes the place of what came before it.
    try {
      write_file(path, render());
    } catch (const Error& error) {
      errors += (errors.empty() ? "" : "\n") + std::string(error.what());
    }
  };
  // The files come first: a closed pipe on the console must not cost them.
  write(paths.json, [&] { return render_json(results, envelope); });
  write(paths.junit, [&] { return render_junit(results); });
  write(paths.markdown, [&] { return render_markdown(results); });
  write(paths.html, [&] { return render_html(results, history); });
  print_console(results, paths, every_case);
  if (!errors.empty()) throw Error(errors);
}

}  // namespace opgate
