#pragma once

#include <string_view>

#include "harness/worker/session.hpp"

namespace opgate {

/// Started with this argument alone, the program is a worker.
inline constexpr std::string_view kWorkerArgument = "--worker";

/// A worker's main loop: opens the backend, and does jobs until the supervisor hangs up. Returns the exit
/// status.
int serve(Reply (*act)(const Job&, Session&));

}  // namespace opgate
