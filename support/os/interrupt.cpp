#include "support/os/interrupt.hpp"

#include <csignal>
#include <cstdio>
#include <initializer_list>

namespace opgate {
namespace {

volatile std::sig_atomic_t noted_signal = 0;

void note_signal(int signal) { noted_signal = signal; }

}  // namespace

void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (signal == SIGHUP && action.sa_handler == SIG_IGN) continue;  // As under nohup.
    action.sa_handler = note_signal;
    // A second Ctrl-C ends the process at once. A second SIGTERM must not, because timeout(1) always sends
    // two.
    action.sa_flags = static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));
    sigaction(signal, &action, nullptr);
  }
}

bool interrupted() { return noted_signal != 0; }

void die_if_interrupted() {
  if (!interrupted()) return;
  std::fflush(nullptr);
  std::signal(noted_signal, SIG_DFL);
  std::raise(noted_signal);
}

}  // namespace opgate
