#pragma once

#include <cstddef>
#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opgate::os {

/// A child process that does part of this process's work, while this process waits. Unlike a Process, it
/// stays in this process's group and prints to this process's standard error, so a worker's supervisor sees
/// its output and kills it with the worker.
///
/// The child gets a socket for lines as descriptor 3, and a file to map as descriptor 4.
class Helper {
 public:
  /// The first word is the program, which is looked for on the PATH. Throws Error if it can't be started.
  explicit Helper(std::vector<std::string> command);
  /// Gives the child a moment to exit by itself, and then kills it.
  ~Helper();
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;

  /// If the child is gone, the next `receive` shows it.
  void send(std::string_view line) const;
  /// Waits for a line. Nothing once the child has closed the socket, or has ended.
  std::optional<std::string> receive();

  /// The first `bytes` of the memory that both processes see. An earlier span becomes invalid. Throws Error.
  std::span<std::byte> shared_memory(size_t bytes);

  /// Ends the child, and says how it ended: "died of SIGSEGV (Segmentation fault)".
  std::string finish();

 private:
  bool has_ended();

  int pid_ = 0;  ///< 0 once it has been reaped.
  int status_ = 0;
  int channel_ = -1;
  int memory_file_ = -1;
  std::span<std::byte> memory_;
  std::string received_;
};

}  // namespace opgate::os
