#include "tests/helpers/program.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

#include "harness/gate/rerun.hpp"

namespace opgate::testing {

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "exit status " << outcome.status << "\n" << outcome.out << outcome.err;
}

Shell::Shell(const TempFolder& folder, const std::string& command) {
  std::string script = fmt::format(
      "cd {} && exec </dev/null >{} 2>{} || exit\nPATH={}:$PATH\n{}", shell_command({folder.path()}),
      shell_command({streams_.write("out", "")}), shell_command({streams_.write("err", "")}),
      shell_command({std::filesystem::path(OPGATE_PROGRAM).parent_path()}), command);
  std::string program = "/bin/sh";
  std::string flag = "-c";
  const std::array<char*, 4> arguments{program.data(), flag.data(), script.data(), nullptr};
  if (posix_spawn(&pid_, program.c_str(), nullptr, nullptr, arguments.data(), environ) != 0)
    fail("cannot start a shell");
}

Shell::~Shell() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

Outcome Shell::printed() const { return {0, streams_.read("out"), streams_.read("err")}; }

Outcome Shell::wait() {
  int status = 0;
  waitpid(pid_, &status, 0);
  pid_ = 0;
  Outcome outcome = printed();
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return outcome;
}

Results run_results(const TempFolder& folder, const std::string& arguments) {
  const Outcome outcome = shell(folder, "opgate run --jobs 1 --shrink 0 --json - " + arguments);
  if (outcome.out.empty()) fail("exit status {}, and no results: {}", outcome.status, outcome.err);
  Results results = read_results(JsonReader::parse(outcome.out, "standard output"));
  decide(results);
  if (outcome.status != exit_status_for(results.decision))
    fail("exit status {}, after: {}", outcome.status, outcome.err);
  return results;
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

}  // namespace opgate::testing
