#pragma once

#include <cstdint>

#include "harness/cli/run_flow.hpp"

namespace opgate {

/// Lets `check` take a program, saved dispatches or a plugin in place of cases. Call it once the command has
/// its action and all its other options, which write to `run` and `steps`.
void add_program_modes(Command& command, const RunArguments& run, const int64_t& steps);

}  // namespace opgate
