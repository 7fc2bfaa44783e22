#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace opgate::os {

struct ProgramOptions {
  std::vector<std::string> words;                ///< The first is searched on the PATH.
  std::map<std::string, std::string> variables;  ///< Added to this process's environment.
  bool output_to_stderr = false;
  std::optional<double> timeout;  ///< In seconds.
  /// Called once if the program has ended and its children go on for some time.
  std::function<void()> on_long_wait;
};

struct ProgramEnding {
  enum class Kind : uint8_t { succeeded, failed, killed, timed_out };

  Kind kind = Kind::succeeded;
  std::string text;     ///< Such as "exited with status 1".
  int exit_status = 0;  ///< Zero unless it ended by itself.
};

/// Runs a user's program in the foreground, as a shell would. It also waits for the children that outlive the
/// program, except for daemons, which have left its process group. An interrupt is passed on. Throws Error if
/// the program can't be started.
ProgramEnding run_program(const ProgramOptions& options);

}  // namespace opgate::os
