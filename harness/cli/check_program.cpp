#include "harness/cli/check_program.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <string_view>

#include "harness/check/program/check_program.hpp"
#include "harness/check/program/recording.hpp"
#include "harness/gate/conclude.hpp"
#include "harness/gate/outputs.hpp"

#include "support/os/system.hpp"

namespace opgate {
namespace {

constexpr int64_t kMostWorkgroups = 100'000'000;

using OptionNames = std::set<std::string_view>;
const OptionNames kForRecording{"--dispatches", "--shapes", "--megabytes"};
const OptionNames kForDispatches{"--allow", "--shader", "--workgroups"};
const OptionNames kForEveryCheck{"--steps", "--jobs",  "--out",      "--verbose", "--require-supported",
                                 "--json",  "--junit", "--markdown", "--html",    "--sarif"};
/// With a plugin, these are passed on to `opgate run`.
const OptionNames kForRun{"PATH",      "--filter",       "--exclude",   "--tag",      "--all",
                          "--shard",   "--timings",      "--seed",      "--backend",  "--device",
                          "--timeout", "--expectations", "--fail-fast", "--coverage", "--allow-weak",
                          "--retries", "--shrink",       "--validate"};

struct ProgramArguments {
  ProgramCheck check;
  bool has_program = false;
  std::vector<std::pair<Option, std::string>> given;  ///< Each option of the command line, with its value.

  bool was_given(std::string_view name) const {
    return std::ranges::any_of(given, [&](const auto& each) { return each.first.name == name; });
  }

  /// An option that would have no effect is an error, so that nobody relies on it.
  void accept_only(std::initializer_list<OptionNames> lists, std::string_view mode) const {
    for (const auto& each : given) {
      const std::string& name = each.first.name;
      if (std::ranges::none_of(lists, [&](const OptionNames& names) { return names.contains(name); }))
        fail("{} does not apply to {}", name == "PATH" ? each.second : name, mode);
    }
  }
};

std::vector<std::string> run_with_plugin(const ProgramArguments& arguments) {
  std::vector<std::string> words{os::program_path().string(), "run"};
  std::vector<std::string> paths{"--"};
  for (const auto& [option, value] : arguments.given) {
    if (option.name == "PATH") {
      paths.push_back(value);
    } else if (kForRun.contains(option.name) || option.name == "--out" || option.name == "--jobs") {
      words.push_back(option.name);
      if (!option.placeholder.empty()) words.push_back(value);
    }
  }
  words.insert(words.end(), paths.begin(), paths.end());
  return words;
}

/// Decides what is checked. False if that is cases, on the interpreter.
bool choose_dispatches(ProgramArguments& arguments, const RunArguments& run) {
  ProgramCheck& check = arguments.check;
  const std::vector<std::string>& paths = run.workload.paths;
  // A folder, such as that of --out, may hold both cases and saved dispatches.
  const bool takes_only_cases = arguments.was_given("--kernel") || arguments.was_given("--backend");
  if (arguments.has_program) {
    arguments.accept_only({kForEveryCheck, kForDispatches, kForRecording, {"--timeout"}}, "a program");
    if (check.program.words.empty()) fail("-- must be followed by a program, as in `opgate check -- ./app`");
    if (arguments.was_given("--timeout")) check.program.timeout = run.pool.timeout;
  } else if (std::ranges::any_of(paths, takes_only_cases ? capture::is_saved_dispatch : is_recording)) {
    arguments.accept_only({kForEveryCheck, kForDispatches, {"PATH"}}, "saved dispatches");
    for (const std::string& path : paths) {
      if (!is_recording(path))
        fail("{}: this is not a saved dispatch, and cases can't be checked together with those", path);
    }
    check.paths = paths;
  } else if (run.pool.backend.backend != "interpreter") {
    arguments.accept_only({kForEveryCheck, kForDispatches, kForRecording, kForRun},
                          "the dispatches of a backend");
    check.program.words = run_with_plugin(arguments);
    check.runs_opgate = true;
  } else {
    for (const auto& each : arguments.given) {
      if (kForDispatches.contains(each.first.name) || kForRecording.contains(each.first.name))
        fail("{} applies only to a program, a plugin or saved dispatches", each.first.name);
    }
    return false;
  }
  return true;
}

int check_dispatches(ProgramArguments& arguments, const RunArguments& run, int64_t steps) {
  ProgramCheck& check = arguments.check;
  if (arguments.was_given("--steps")) check.replay.steps = steps;
  if (arguments.was_given("--jobs")) check.jobs = run.pool.jobs;
  check.out = run.workload.out;
  check.require_supported = run.gate.require_supported;
  check.program.output_to_stderr = check.runs_opgate || std::ranges::count(run.reports.wanted(), "-") > 0;

  CommandInputs inputs{.files = check.allow_files};
  for (const auto& list : {check.program.words, check.paths})
    inputs.files.insert(inputs.files.end(), list.begin(), list.end());
  check_reports(run.reports, inputs);
  Results results = check_program(check);

  return conclude(results, run.reports, run.verbose);
}

}  // namespace

void add_program_modes(Command& command, const RunArguments& run, const int64_t& steps) {
  const auto arguments = std::make_shared<ProgramArguments>();
  ProgramCheck& check = arguments->check;
  capture::Settings& recording = check.recording;
  command.list("--allow", "FILE", check.allow_files,
               "For a program: a file of findings to accept, each with a reason");
  command.list("--shader", "GLOB", recording.shaders,
               "For a program: check only the pipelines whose name, module name or source file matches");
  command.integer(
      "--dispatches", recording.dispatches, 1, capture::kLargestSetting,
      fmt::format("For a program: how many dispatches of each pipeline and shape to record (default {})",
                  recording.dispatches));
  command.integer("--shapes", recording.shapes, 1, capture::kLargestSetting,
                  fmt::format("For a program: how many shapes of each pipeline to record (default {})",
                              recording.shapes));
  command.integer("--megabytes", recording.megabytes, 1, capture::kLargestSetting,
                  fmt::format("For a program: how much memory each process may record (default {})",
                              recording.megabytes));
  command.custom(
      "--workgroups", "N",
      [&check](const std::string& text) {
        check.replay.workgroups = parse_integer(text, 2, kMostWorkgroups);
      },
      fmt::format("For a program: how many workgroups of each dispatch to run (default: up to {}, or fewer "
                  "if they are slow)",
                  ReplayOptions::kDefaultWorkgroups));
  command.examples.insert(command.examples.end(), {"opgate check -- ./app --its-option",
                                                   "opgate check opgate-out/softmax-1a2b3c4d.dispatch"});

  for (Option& option : command.options) {
    option.take = [&given = arguments->given, original = option](const std::string& value) {
      original.take(value);
      given.emplace_back(original, value);
    };
  }
  command.take_program = [&taken = *arguments](std::vector<std::string> words) {
    taken.has_program = true;
    taken.check.program.words = std::move(words);
  };
  command.action = [arguments, &run, &steps, check_cases = command.action] {
    return choose_dispatches(*arguments, run) ? check_dispatches(*arguments, run, steps) : check_cases();
  };
}

}  // namespace opgate
