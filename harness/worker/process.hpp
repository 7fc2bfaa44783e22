#pragma once

#include <poll.h>
#include <sys/types.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace opgate {

/// A worker process, seen from the supervisor: a channel of lines, and the end of what it prints.
/// Nothing here waits for the process, except `kill`.
class Process {
 public:
  /// Throws Error if the program can't be started.
  explicit Process(const std::string& program);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Queues a line, for `exchange` to send.
  void send(std::string_view line);
  /// Sends and receives what can be now.
  void exchange();
  /// What to poll for, before the next `exchange`.
  std::array<pollfd, 2> awaited() const;
  std::optional<std::string> next_line();

  /// Tells the process that no more will be sent.
  void hang_up() const;
  /// The process has closed its channel, as it does by dying.
  bool closed() const { return closed_; }

  /// Kills the process and its children, and says how it ended: "exited with status 1".
  std::string kill();
  /// The last few lines that it printed during its latest job.
  std::string last_output() const;

 private:
  void read_output();

  pid_t pid_ = 0;  ///< 0 once it has been reaped.
  int status_ = 0;
  int channel_ = -1;
  int output_ = -1;
  bool closed_ = false;
  bool output_closed_ = false;
  std::string unsent_;
  std::string received_;
  std::string printed_;
};

}  // namespace opgate
