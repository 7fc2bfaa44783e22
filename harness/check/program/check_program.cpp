#include "harness/check/program/check_program.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <future>
#include <limits>
#include <set>
#include <thread>

#include "backends/backend.hpp"
#include "harness/cases/catalog.hpp"
#include "harness/check/program/allow_list.hpp"
#include "harness/check/program/recording.hpp"
#include "harness/gate/decide.hpp"
#include "harness/gate/rerun.hpp"
#include "harness/gate/sources.hpp"
#include "reports/render/bugs.hpp"
#include "support/files/files.hpp"
#include "support/os/interrupt.hpp"
#include "support/os/system.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

constexpr int64_t kMostDefaultJobs = 16;
constexpr size_t kLongestFileStem = 60;

/// The folder in which the layer writes. It is removed with all that is still in it.
class RecordingFolder {
 public:
  explicit RecordingFolder(const std::string& out) : out_(out), path_(out + "/recording-XXXXXX") {
    std::error_code error;
    made_out_ = std::filesystem::create_directories(out, error);
    if (!os::make_unique_folder(path_))
      fail("{}: cannot make a folder for the recording: {}", out, std::strerror(errno));
  }
  ~RecordingFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
    if (made_out_) std::filesystem::remove(out_, ignored);  // Only if it is empty.
  }
  RecordingFolder(const RecordingFolder&) = delete;
  RecordingFolder& operator=(const RecordingFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string out_;
  std::string path_;
  bool made_out_ = false;
};

struct CheckedFile {
  std::string file;
  std::vector<std::string> names;
  std::string device;
  uint64_t hash = 0;
  Replayed replayed{.skipped = "the check was interrupted"};
};

bool has_matching_name(const std::string& glob, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return glob_matches(glob, name); });
}

void check_file(CheckedFile& checked, Replayer& replayer, const std::vector<std::string>& shaders) {
  const auto started = std::chrono::steady_clock::now();
  const std::string bytes = read_file(checked.file, std::numeric_limits<size_t>::max() / 2);
  const capture::SavedDispatch saved = capture::read_saved(bytes, checked.file);
  checked.names = saved.names;
  checked.device = fmt::format("{} with subgroups of {}", saved.device, saved.subgroup_size);
  checked.hash = capture::hash_bytes(0, std::string_view(bytes).substr(bytes.size() - sizeof(uint64_t)));
  const auto chooses = [&](const std::string& glob) { return has_matching_name(glob, saved.names); };
  checked.replayed = shaders.empty() || std::ranges::any_of(shaders, chooses)
                         ? replayer.replay(saved)
                         : Replayed{.skipped = "--shader does not choose them"};
  checked.replayed.result.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
}

/// `stops` says whether an interrupt ends the work.
std::vector<CheckedFile> check_files(const std::vector<std::string>& files, const ProgramCheck& check,
                                     bool stops) {
  std::vector<CheckedFile> all;
  all.reserve(files.size());
  for (const std::string& file : files) all.push_back({file});
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    Replayer replayer(check.replay);
    try {
      for (size_t i = next++; i < all.size() && !(stops && interrupted()); i = next++)
        check_file(all[i], replayer, check.recording.shaders);
    } catch (...) {
      next = all.size();
      throw;
    }
  };
  const int64_t jobs = check.jobs > 0
                           ? check.jobs
                           : std::clamp<int64_t>(std::thread::hardware_concurrency(), 1, kMostDefaultJobs);
  std::vector<std::future<void>> threads;
  while (std::ssize(threads) < std::min<int64_t>(jobs, std::ssize(all)))
    threads.push_back(std::async(std::launch::async, work));
  for (std::future<void>& thread : threads) thread.get();
  return all;
}

/// Moves a dispatch out of the recording, which needs no free disk space. Empty if that fails.
std::string keep_dispatch(const CheckedFile& checked, const std::string& out) {
  std::string stem = checked.names.front().substr(0, kLongestFileStem);
  std::ranges::replace_if(stem, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  const std::string path =
      fmt::format("{}/{}-{:08x}{}", out, stem, static_cast<uint32_t>(checked.hash), capture::kSavedExtension);
  std::error_code error;
  std::filesystem::rename(checked.file, path, error);
  if (error) tell(fmt::format("{}: cannot save the dispatch: {}", path, error.message()));
  return error ? "" : path;
}

std::string replay_command(const std::string& file, const ReplayOptions& options) {
  std::vector<std::string> words{"opgate", "check", file.starts_with('-') ? "./" + file : file};
  if (options.workgroups) words.insert(words.end(), {"--workgroups", std::to_string(*options.workgroups)});
  if (options.steps != ReplayOptions::kDefaultSteps)
    words.insert(words.end(), {"--steps", std::to_string(options.steps)});
  return shell_command(words);
}

/// Turns checked files into results, and counts them.
class ResultCollector {
 public:
  ResultCollector(const ProgramCheck& check, AllowList allowed, Recording recording)
      : check_(check), allowed_(std::move(allowed)), recording_(std::move(recording)) {}

  void add(CheckedFile& checked) {
    Result& result = checked.replayed.result;
    allowed_.apply(checked.names, result.findings);
    name_places(result.findings, checked.names);
    for (const std::string& glob : check_.recording.shaders) {
      if (has_matching_name(glob, checked.names)) matched_globs_.insert(glob);
    }
    if (first_unallowed(result.findings) != nullptr) {
      result.status = Status::fail;
    } else if (!checked.replayed.skipped.empty()) {
      ++recording_.skipped[checked.replayed.skipped];
      return;
    }
    ++(result.status == Status::unsupported ? counts_.unsupported : counts_.checked);
    counts_.sampled += checked.replayed.sampled ? 1 : 0;
    devices_.insert(checked.device);
    result.op = valid_utf8(checked.names.front());
    result.kernels = checked.names;
    result.id = fmt::format("{}/{}", result.op, ++number_of_name_[result.op]);
    if (is_failure(result.status)) attach_file(result, checked);
    if (result.status == Status::unsupported && check_.require_supported) {
      result.status = Status::fail;
      result.message = "unsupported, and --require-supported is set: " + result.message;
    }
    results_.results.push_back(std::move(result));
  }

  void add_ending(const os::ProgramEnding& ending) {
    using enum os::ProgramEnding::Kind;
    if (ending.kind == succeeded) return;
    const Status status = ending.kind == failed   ? Status::fail
                          : ending.kind == killed ? Status::crash
                                                  : Status::timeout;
    results_.results.push_back({.id = "program",
                                .op = "program",
                                .status = status,
                                .message = fmt::format("{} {}", check_.program.words.front(), ending.text)});
  }

  Results finish() && {
    Context& context = results_.context;
    context.command = "check";
    context.backend = "interpreter";
    context.device = fmt::to_string(fmt::join(devices_, ", "));
    context.selected = std::ssize(results_.results);
    for (const auto& [reason, count] : recording_.skipped) {
      counts_.skipped += count;
      context.notes.push_back(
          fmt::format("skipped {} {}: {}", count, count == 1 ? "dispatch" : "dispatches", reason));
    }
    context.dispatches = counts_;
    add_notes(context);
    attach_sources(results_);
    return std::move(results_);
  }

 private:
  /// A place without a line has a pipeline's name for its file. Pipelines may share a module, and modules may
  /// share a name, so each module gets one name of its own. Then each place in a shader is reported once.
  void name_places(std::vector<Finding>& findings, const std::vector<std::string>& names) {
    if (findings.empty()) return;
    const std::string& module = names.back();
    const bool is_taken = module_of_name_.try_emplace(names.front(), module).first->second != module;
    const std::string& name =
        name_of_module_.try_emplace(module, is_taken ? module : names.front()).first->second;
    for (Finding& finding : findings) {
      for (SourcePlace& place : finding.places) {
        if (place.line == 0) place.file = name;
      }
    }
  }

  /// Only a dispatch that shows a new bug is kept. Others point to the file that shows their first bug.
  void attach_file(Result& result, const CheckedFile& checked) {
    std::vector<std::string> bugs;
    for (const Finding& finding : result.findings) {
      if (!finding.is_allowed()) bugs.push_back(bug_key(finding));
    }
    if (bugs.empty()) bugs.push_back(result.op);
    std::string file = checked.file;
    if (!check_.program.words.empty()) {
      const bool known =
          std::ranges::all_of(bugs, [&](const std::string& bug) { return file_of_bug_.contains(bug); });
      file = known ? file_of_bug_.at(bugs.front()) : keep_dispatch(checked, check_.out);
    }
    if (file.empty()) return;
    for (const std::string& bug : bugs) file_of_bug_.emplace(bug, file);
    result.reproducer = file;
    result.rerun = replay_command(file, check_.replay);
  }

  void add_notes(Context& context) const {
    for (const std::string& place : allowed_.unused())
      context.notes.push_back(place + " allows a finding that did not occur");
    for (const std::string& glob : check_.recording.shaders) {
      if (!matched_globs_.contains(glob))
        context.complaints.push_back(fmt::format("--shader {} matches no shader that was recorded", glob));
    }
    if (recording_.uncounted_devices > 0)
      context.notes.emplace_back(
          "the dispatches of some devices were not even counted, because a file could not be written; is the "
          "disk full?");
    if (check_.require_supported && recording_.unrecordable + recording_.uncounted_devices > 0)
      context.complaints.emplace_back(
          "--require-supported is set, and the layer was not able to record some dispatches");
    if (!check_.program.words.empty() && recording_.devices == 0) {
      context.notes.emplace_back(
          "the layer saw no Vulkan device. The program must use the Vulkan loader, version 1.3.234 or newer, "
          "and keep the VK_ and "
          "OPGATE_ variables of its environment");
    }
    context.notes.emplace_back(
        "each dispatch is checked alone, and the memory that it is given counts as initialised. To check the "
        "barriers between "
        "dispatches, use the Khronos validation layer's synchronization validation");
  }

  const ProgramCheck& check_;
  AllowList allowed_;
  Recording recording_;
  Results results_;
  DispatchTotals counts_;
  std::set<std::string> devices_;
  std::set<std::string> matched_globs_;
  std::map<std::string, int64_t> number_of_name_;
  std::map<std::string, std::string> file_of_bug_;
  std::map<std::string, std::string> module_of_name_;
  std::map<std::string, std::string> name_of_module_;
};

}  // namespace

Results check_program(const ProgramCheck& check) {
  const auto started = std::chrono::steady_clock::now();
  AllowList allowed;
  for (const std::string& file : check.allow_files) allowed.add(JsonReader::open(file));

  catch_interrupts();
  Recording recording;
  std::optional<RecordingFolder> folder;
  os::ProgramEnding ending;
  if (!check.program.words.empty()) {
    capture::Settings settings = check.recording;
    settings.folder = folder.emplace(check.out).path();
    os::ProgramOptions program = check.program;
    program.variables = layer_variables(settings);
    program.on_long_wait = [] { tell("the program has ended; waiting for the processes that it started"); };
    ending = os::run_program(program);
    if (check.runs_opgate && ending.exit_status == kExitBadInput) fail("the cases could not be run");
    if (check.runs_opgate && ending.exit_status == kExitNoDevice)
      throw NoDevice("the cases could not be run");
    recording.add(folder->path());
  }
  for (const std::string& path : check.paths) recording.add(path);

  // An interrupt that ended the program does not also end the check of what was recorded.
  std::vector<CheckedFile> files = check_files(recording.files, check, !interrupted());
  ResultCollector collector(check, std::move(allowed), std::move(recording));
  for (CheckedFile& file : files) collector.add(file);
  collector.add_ending(ending);
  Results results = std::move(collector).finish();
  results.context.complete = !interrupted();
  results.context.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  return results;
}

}  // namespace opgate
