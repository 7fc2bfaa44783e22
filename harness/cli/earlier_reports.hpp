#pragma once

#include <string>
#include <vector>

#include "harness/cli/command.hpp"
#include "harness/gate/outputs.hpp"

namespace opgate {

/// Moves aside the earlier reports at the paths that a command line names. It reads the words itself, before
/// the parser does, because a usage error must not leave an earlier report in place either.
EarlierReports set_aside_earlier_reports(const std::vector<std::string>& words,
                                         const std::vector<Command>& commands);

}  // namespace opgate
