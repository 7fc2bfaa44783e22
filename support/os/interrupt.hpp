#pragma once

namespace opgate {

/// From now on the first SIGINT, SIGTERM or SIGHUP is only noted, so that the reports can still be written.
void catch_interrupts();

bool interrupted();

/// If a signal was noted, ends the process by it, as shells and schedulers expect.
void die_if_interrupted();

}  // namespace opgate
