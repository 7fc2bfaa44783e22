#pragma once

#include <sys/types.h>

#include <functional>
#include <ostream>
#include <string>

#include "harness/gate/decide.hpp"
#include "tests/helpers/folder.hpp"

namespace opgate::testing {

struct Outcome {
  int status = 0;  ///< As a shell gives it: 128 + N for signal N.
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

/// A shell command, running in a folder, with the built `opgate` on its PATH. It is killed if still running.
class Shell {
 public:
  Shell(const TempFolder& folder, const std::string& command);
  ~Shell();
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;

  /// The program's own, if the command starts with `exec`.
  pid_t pid() const { return pid_; }
  /// What it has printed so far.
  Outcome printed() const;
  Outcome wait();

 private:
  TempFolder streams_;
  pid_t pid_ = 0;
};

inline Outcome shell(const TempFolder& folder, const std::string& command) {
  return Shell(folder, command).wait();
}

/// Runs `opgate run ARGUMENTS`, with one worker and no shrinking, and reads its results. Throws Error, with
/// what it said, if it gave none or its exit status is not the one that they call for.
Results run_results(const TempFolder& folder, const std::string& arguments);

/// Polls until the condition holds. False if a minute passes first.
bool eventually(const std::function<bool()>& condition);

}  // namespace opgate::testing
