#pragma once

namespace opgate {

/// From now on the first SIGINT, SIGTERM or SIGHUP only sets `interrupted`, so that the reports can still be
/// written.
void catch_interrupts();

bool interrupted();

/// If such a signal arrived, raises it again to end the process, as shells and schedulers expect.
void die_if_interrupted();

}  // namespace opgate
