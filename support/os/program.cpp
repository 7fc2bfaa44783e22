#include "support/os/program.hpp"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>

#include "support/error.hpp"
#include "support/os/interrupt.hpp"
#include "support/os/process.hpp"

namespace opgate::os {
namespace {

constexpr std::chrono::milliseconds kWaitInterval{5};
constexpr std::chrono::milliseconds kOrphanInterval{50};
constexpr double kSecondsOfALongWait = 3;
constexpr double kSecondsToEndAfterInterrupt = 2;

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t start_program(const ProgramOptions& options) {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!options.variables.contains(std::string(*entry, std::strcspn(*entry, "="))))
      environment.emplace_back(*entry);
  }
  for (const auto& [name, value] : options.variables) environment.push_back(name + '=' + value);
  std::vector<std::string> words = options.words;

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (options.output_to_stderr) posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, words.at(0).c_str(), &files, nullptr, pointers_to(words).data(),
                                 pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail("{}: cannot start this program: {}", words[0], std::strerror(error));
  return pid;
}

/// This process's children that are still running, and are in its process group.
std::set<pid_t> children_in_group() {
  std::set<pid_t> children;
  siginfo_t any{};
  if (waitid(P_PGID, getpgrp(), &any, WEXITED | WNOHANG | WNOWAIT) != 0) return children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    // The text is "PID (NAME) STATE PARENT GROUP ...", and the name may hold any character.
    std::ostringstream contents;
    contents << std::ifstream(entry.path() / "stat").rdbuf();
    const std::string text = contents.str();
    char state = 0;
    pid_t pid = 0;
    pid_t parent = 0;
    pid_t group = 0;
    std::istringstream(text) >> pid;
    std::istringstream(text.substr(text.rfind(')') + 1)) >> state >> parent >> group;
    if (pid > 0 && state != 'Z' && parent == getpid() && group == getpgrp()) children.insert(pid);
  }
  return children;
}

/// The processes that have outlived their parents, and so have become children of this one.
std::set<pid_t> orphans(const std::set<pid_t>& earlier_children) {
  std::set<pid_t> found;
  // A process may start another and end while the list is read, so only a second empty list is trusted.
  for (int attempt = 0; attempt < 2 && found.empty(); ++attempt) {
    found = children_in_group();
    std::erase_if(found, [&](pid_t pid) { return earlier_children.contains(pid); });
  }
  return found;
}

}  // namespace

ProgramEnding run_program(const ProgramOptions& options) {
  using Clock = std::chrono::steady_clock;
  const auto seconds_since = [](Clock::time_point then) {
    return std::chrono::duration<double>(Clock::now() - then).count();
  };
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the exit status would be lost.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // A shell makes the `tee` of `> >(tee log)` a child of this process.
  const std::set<pid_t> earlier_children = children_in_group();
  const pid_t pid = start_program(options);
  const Clock::time_point started = Clock::now();
  std::optional<Clock::time_point> ended;
  std::optional<Clock::time_point> asked_to_end;
  int status = 0;
  bool late = false;
  bool told = !options.on_long_wait;
  while (true) {
    int reaped_status = 0;
    for (pid_t reaped = 0; (reaped = waitpid(-1, &reaped_status, WNOHANG)) > 0;) {
      if (reaped != pid) continue;
      status = reaped_status;
      ended = Clock::now();
    }
    const std::set<pid_t> running = ended ? orphans(earlier_children) : std::set{pid};
    if (running.empty()) break;
    late = options.timeout && seconds_since(started) > *options.timeout;
    const bool first_interrupt = interrupted() && !asked_to_end;
    if (first_interrupt) asked_to_end = Clock::now();
    const bool must_die =
        late || (asked_to_end && seconds_since(*asked_to_end) > kSecondsToEndAfterInterrupt);
    if (must_die || first_interrupt) {
      for (const pid_t each : running) kill(each, must_die ? SIGKILL : SIGTERM);
    }
    if (!told && ended && seconds_since(*ended) > kSecondsOfALongWait) {
      told = true;
      options.on_long_wait();
    }
    std::this_thread::sleep_for(ended ? kOrphanInterval : kWaitInterval);
  }
  using enum ProgramEnding::Kind;
  if (late) return {timed_out, fmt::format("did not end within {:g} s, and was killed", *options.timeout)};
  if (!WIFEXITED(status)) return {killed, describe_ending(status)};
  return {status == 0 ? succeeded : failed, describe_ending(status), WEXITSTATUS(status)};
}

}  // namespace opgate::os
