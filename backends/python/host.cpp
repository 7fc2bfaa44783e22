#include "backends/python/host.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <utility>

#include "backends/backend.hpp"
#include "support/os/system.hpp"

namespace opgate::python {
namespace {

namespace fs = std::filesystem;

/// The script that serves kernels. It comes with this program, so the two always agree on the protocol.
std::string start_script() {
  const fs::path prefix = os::program_path().parent_path().parent_path();
  // The second place is in a wheel, where the package holds the program.
  for (const fs::path& package : {prefix / "share/opgate/python/opgate", prefix.parent_path()}) {
    std::error_code missing;
    if (fs::is_regular_file(package / "_host/start.py", missing)) return package / "_host/start.py";
  }
  fail("{}: opgate's Python package is not here", (prefix / "share/opgate/python").string());
}

os::Helper start_python(const std::string& file, const std::string& device) {
  const char* chosen = std::getenv("OPGATE_PYTHON");
  const std::string program = chosen != nullptr && *chosen != '\0' ? chosen : "python3";
  const std::string script = start_script();
  try {
    return os::Helper({program, "-u", script, file, device});
  } catch (const Error& error) {
    fail("{}: {}; set OPGATE_PYTHON to the path of the Python to use", file, error.what());
  }
}

/// A file's greeting, and what its sources were like when it was imported.
struct Import {
  JsonReader greeting;
  std::vector<std::string> sources;
  std::chrono::system_clock::time_point started;

  bool is_current() const {
    // A file's time comes from a coarse clock, which may lag a little.
    const auto limit = started - std::chrono::milliseconds(20);
    return std::ranges::all_of(sources, [&](const std::string& source) {
      const auto stamp = os::file_stamp(source);
      return stamp && stamp->changed < limit;
    });
  }
};

const Import& import_of(const std::string& file) {
  static std::map<std::string, Import> imports;
  if (const auto known = imports.find(file); known != imports.end() && known->second.is_current())
    return known->second;
  if (std::error_code missing; file != kTorch && !fs::is_regular_file(file, missing))
    fail("{}: there is no such file", file);
  const auto started = std::chrono::system_clock::now();
  const JsonReader greeting = Host::of(file)->greeting();
  return imports.insert_or_assign(file, Import{greeting, greeting.at("sources").strings(), started})
      .first->second;
}

}  // namespace

std::optional<KernelName> parse_kernel_name(const std::string& argument) {
  const auto is_file = [](std::string_view text) { return text.ends_with(".py") || text == kTorch; };
  if (is_file(argument)) return KernelName{argument, ""};
  for (size_t mark = argument.find_last_of(":#/");
       mark != std::string::npos && mark > 0 && argument[mark] != '/';
       mark = argument.find_last_of(":#/", mark - 1)) {
    if (!is_file(std::string_view(argument).substr(0, mark))) continue;
    if (argument[mark] == ':' && mark + 1 < argument.size())
      return KernelName{argument.substr(0, mark), argument.substr(mark + 1)};
    // Settings after '#' are refused later, as a name that no kernel has.
    if (argument[mark] == ':' || argument[mark] == '#')
      return KernelName{argument.substr(0, mark), argument.substr(mark)};
  }
  return std::nullopt;
}

std::shared_ptr<Host> Host::of(const std::string& file, const std::string& device) {
  static std::map<std::string, std::weak_ptr<Host>> running;
  std::shared_ptr<Host> host = running[file].lock();
  if (!host) running[file] = host = std::make_shared<Host>(file, device);
  return host;
}

Host::Host(const std::string& file, const std::string& device)
    : file_(file), process_(start_python(file, device)) {}

const JsonReader& Host::greeting() {
  try {
    if (!greeting_) greeting_ = receive();
  } catch (const DeviceLost& ending) {
    fail("{}: the import failed: {}", file_, ending.what());
  }
  return *greeting_;
}

JsonReader Host::ask(const Json& request) {
  greeting();
  process_.send(dump_json(request));
  JsonReader answer = receive();
  if (const auto reason = answer.find("unsupported")) throw Unsupported(reason->string());
  if (const auto reason = answer.find("fault")) throw KernelFault(reason->string());
  if (const auto reason = answer.find("lost")) throw DeviceLost(reason->string());
  if (const auto reason = answer.find("no_device")) throw NoDevice(reason->string());
  if (const auto reason = answer.find("error")) throw Error(reason->string());
  return answer;
}

/// When Python crashes, its fault handler writes the traceback to the socket, in place of an answer.
JsonReader Host::receive() {
  constexpr size_t kLongestTraceback = 4000;
  std::string traceback;
  while (const std::optional<std::string> line = process_.receive()) {
    if (line->starts_with('{') && traceback.empty()) return JsonReader::parse(*line, file_);
    const bool is_noise = line->empty() || line->starts_with("Extension modules:") ||
                          line->find("/opgate/_host/") != std::string::npos;
    if (!is_noise && traceback.size() < kLongestTraceback) traceback += "\n" + *line;
  }
  throw ProcessLost(fmt::format("Python {}{}", process_.finish(), traceback));
}

std::vector<JsonReader> describe_kernels(const std::string& file) {
  const JsonReader& greeting = import_of(file).greeting;
  if (const auto reason = greeting.find("error")) throw Error(reason->string());
  return greeting.at("kernels").elements();
}

std::vector<std::string> source_files(const std::string& file) {
  try {
    return import_of(file).sources;
  } catch (const Error&) {
    return {file};  // The run reports the error.
  }
}

}  // namespace opgate::python
