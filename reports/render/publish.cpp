#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <functional>
#include <set>

#include "reports/render/render.hpp"
#include "reports/render/text.hpp"
#include "support/files/files.hpp"
#include "support/os/system.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

void print_console(const Results& results, const ReportPaths& paths, bool every_case) {
  std::FILE* stream = stdout;
  for (const std::string& path : paths.wanted()) {
    if (path == "-") stream = stderr;
  }
  const char* no_color = std::getenv("NO_COLOR");
  const bool color = os::is_terminal(stream) && (no_color == nullptr || *no_color == '\0');
  const std::string text = render_console(results, {.color = color, .every_case = every_case});
  if (std::fputs(text.c_str(), stream) == EOF || std::fflush(stream) != 0)
    fail("standard {}: cannot write: {}", stream == stdout ? "output" : "error", std::strerror(errno));
}

}  // namespace

std::vector<std::string> ReportPaths::wanted() const {
  std::vector<std::string> paths{json, junit, markdown, html, sarif, lcov};
  std::erase(paths, "");
  return paths;
}

void check_report_paths(const ReportPaths& paths) {
  std::set<std::filesystem::path> seen;
  for (const std::string& path : paths.wanted()) {
    check_writable(path);
    std::error_code no_real_path;
    const std::filesystem::path absolute = std::filesystem::absolute(path).lexically_normal();
    const std::filesystem::path real = std::filesystem::weakly_canonical(absolute, no_real_path);
    if (!seen.insert(no_real_path || std::filesystem::is_other(real, no_real_path) ? absolute : real)
             .second) {
      fail("two reports can't both be written to {}", path == "-" ? "standard output" : path);
    }
  }
}

void publish(const Results& results, const ReportPaths& paths, bool every_case,
             std::span<const Results> history, const Json& envelope) {
  std::string errors;
  const auto attempt = [&](const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      errors += (errors.empty() ? "" : "\n") + std::string(error.what());
    }
  };
  const auto write = [&](const std::string& path, const std::function<std::string()>& render) {
    if (path.empty()) return;
    os::release_freed_memory();  // So that a large report does not add to the peak.
    attempt([&] { write_file(path, render()); });
  };
  // The files come first, because printing to a closed pipe ends the program.
  write(paths.json, [&] { return render_json(results, envelope); });
  write(paths.junit, [&] { return render_junit(results); });
  write(paths.markdown, [&] { return render_markdown(results); });
  write(paths.html, [&] { return render_html(results, history); });
  write(paths.sarif, [&] { return render_sarif(results); });
  write(paths.lcov, [&] { return render_lcov(results); });
  attempt([&] { print_console(results, paths, every_case); });
  for (const std::string& complaint : results.context.complaints) tell(printable(complaint));
  if (!errors.empty()) throw Error(errors);
}

}  // namespace opgate
