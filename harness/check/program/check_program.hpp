// `opgate check` for a program, and for the dispatches that were saved from one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/capture/settings.hpp"
#include "harness/check/program/replay.hpp"
#include "reports/results/results.hpp"
#include "support/os/program.hpp"

namespace opgate {

struct ProgramCheck {
  os::ProgramOptions program;      ///< If it has no words, `paths` are checked.
  std::vector<std::string> paths;  ///< Saved dispatches, or folders of them.
  capture::Settings recording;     ///< Its folder is ignored.
  ReplayOptions replay;
  std::vector<std::string> allow_files;
  std::string out;
  int64_t jobs = 0;  ///< Zero for one per core.
  bool require_supported = false;
  /// The program is `opgate run`, so its exit statuses for bad input and for a missing device are passed on.
  bool runs_opgate = false;
};

/// Gives one result for each dispatch that was checked or is unsupported, and one more if the program failed.
/// Throws Error if the program can't be started, or if a file is damaged.
Results check_program(const ProgramCheck& check);

}  // namespace opgate
