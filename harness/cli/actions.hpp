#pragma once

#include "harness/worker/session.hpp"

namespace opgate {

/// Does a job, in a worker. An action may throw: Unsupported gives `unsupported`, DeviceLost `crash`, and
/// anything else `error`.
Reply perform(const Job& job, Session& session);

}  // namespace opgate
