#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace opgate::os {

/// How a process ended, from its wait status: "exited with status 1".
std::string describe_ending(int status);

/// A child process. The parent exchanges lines with it over a socket, and keeps the end of what it prints.
/// Only `kill`, `ask_for_stacks` and `await` block.
class Process {
 public:
  /// Throws Error if the program can't be started.
  Process(const std::string& program, std::string_view argument);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Queues a line, for `exchange` to send.
  void send(std::string_view line);
  /// Sends and receives as much as is possible without waiting.
  void exchange();
  std::optional<std::string> next_line();
  /// Sleeps until `exchange` has work to do for one of the processes, or until the time is over.
  static void await(std::span<const Process* const> processes, int milliseconds);

  /// Tells the process that no more will be sent.
  void hang_up() const;
  /// Whether the process has closed its end of the socket, which also happens when it dies.
  bool closed() const { return closed_; }

  /// Before a hung process is killed: signals it and its children, and waits a moment for their output. A
  /// Python child then prints its traceback. Other processes end.
  void ask_for_stacks();
  /// Kills the process and its children, and says how it ended: "exited with status 1".
  std::string kill();
  /// The last few lines that it printed since its last `ParentChannel::discard_output`.
  std::string last_output() const;

 private:
  void read_output();

  int pid_ = 0;  ///< 0 once it has been reaped.
  int status_ = 0;
  int channel_ = -1;
  int output_ = -1;
  bool closed_ = false;
  bool output_closed_ = false;
  std::string unsent_;
  std::string received_;
  std::string printed_;
};

/// The child's end of a Process. Once it exists, the child is killed when its parent dies.
class ParentChannel {
 public:
  ParentChannel();

  /// False if this process was not started by a Process.
  bool is_open() const { return open_; }
  /// Waits for a line. Nothing once the parent has hung up. A signal interrupts neither this nor `send`.
  std::optional<std::string> receive();
  /// Returns false if the parent is gone.
  static bool send(std::string line);
  /// Tells the parent to drop what this process has printed so far.
  static void discard_output();

 private:
  bool open_;
  std::string received_;
};

}  // namespace opgate::os
