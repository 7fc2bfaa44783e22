#include "support/os/helper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "support/error.hpp"
#include "support/os/process.hpp"

namespace opgate::os {
namespace {

constexpr int kHelperChannelFd = 3;
constexpr int kHelperMemoryFd = 4;
constexpr int kMillisecondsToExit = 3000;
constexpr int kMillisecondsBetweenChecks = 200;

/// Moves a descriptor above those that the child gets, so that setting up one of them can't overwrite it.
int move_up(int fd) {
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, kHelperMemoryFd + 1);
  close(fd);
  return moved;
}

/// Returns an errno.
int spawn_helper(pid_t& pid, std::vector<std::string>& command, int channel, int memory) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, channel, kHelperChannelFd);
  posix_spawn_file_actions_adddup2(&files, memory, kHelperMemoryFd);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  std::vector<char*> arguments(command.size() + 1);
  for (size_t index = 0; index < command.size(); ++index) arguments[index] = command[index].data();
  const int error = posix_spawnp(&pid, arguments[0], &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

Helper::Helper(std::vector<std::string> command) {
  // The signal of `Process::ask_for_stacks` is meant for the child. This process must outlive the answer.
  std::signal(SIGUSR1, SIG_IGN);
  std::array<int, 2> channel{-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel.data()) != 0)
    fail("cannot start {}: {}", command[0], std::strerror(errno));
  channel_ = channel[0];
  const int theirs = move_up(channel[1]);
  memory_file_ = move_up(memfd_create("opgate", MFD_CLOEXEC));
  const int error =
      theirs < 0 || memory_file_ < 0 ? errno : spawn_helper(pid_, command, theirs, memory_file_);
  close(theirs);
  if (error == 0) return;
  close(channel_);
  close(memory_file_);
  fail("cannot start {}: {}", command[0], std::strerror(error));
}

Helper::~Helper() {
  finish();
  if (!memory_.empty()) munmap(memory_.data(), memory_.size());
  close(channel_);
  close(memory_file_);
}

void Helper::send(std::string_view line) const {
  const std::string text = std::string(line) + '\n';
  for (std::string_view left = text; !left.empty();) {
    const ssize_t sent = ::send(channel_, left.data(), left.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) left.remove_prefix(sent);
  }
}

std::optional<std::string> Helper::receive() {
  while (received_.find('\n') == std::string::npos) {
    // A process that the child forked may keep the socket open after the child has died.
    pollfd awaited{channel_, POLLIN, 0};
    if (poll(&awaited, 1, kMillisecondsBetweenChecks) <= 0) {
      if (has_ended() && poll(&awaited, 1, 0) <= 0) return std::nullopt;
      continue;
    }
    std::array<char, 65536> block;
    const ssize_t count = read(channel_, block.data(), block.size());
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    if (count > 0) received_.append(block.data(), count);
  }
  const size_t end = received_.find('\n');
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

std::span<std::byte> Helper::shared_memory(size_t bytes) {
  if (bytes <= memory_.size()) return memory_.first(bytes);
  const size_t size = bytes + bytes / 2;
  void* mapped = ftruncate(memory_file_, static_cast<off_t>(size)) == 0
                     ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory_file_, 0)
                     : MAP_FAILED;
  if (mapped == MAP_FAILED) fail("cannot share {} bytes of memory: {}", size, std::strerror(errno));
  if (!memory_.empty()) munmap(memory_.data(), memory_.size());
  memory_ = {static_cast<std::byte*>(mapped), size};
  return memory_.first(bytes);
}

bool Helper::has_ended() {
  if (pid_ != 0 && waitpid(pid_, &status_, WNOHANG) != 0) pid_ = 0;
  return pid_ == 0;
}

std::string Helper::finish() {
  shutdown(channel_, SHUT_WR);
  for (int waited = 0; waited < kMillisecondsToExit && !has_ended(); ++waited) poll(nullptr, 0, 1);
  if (pid_ != 0) {
    kill(pid_, SIGKILL);
    waitpid(std::exchange(pid_, 0), &status_, 0);
  }
  return describe_ending(status_);
}

}  // namespace opgate::os
