#include "support/os/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <vector>

#include "support/error.hpp"

namespace opgate::os {
namespace {

constexpr int kChannelFd = 3;
constexpr char kOutputMark = '\0';  ///< The parent drops all output before this byte.
constexpr size_t kKeptOutput = 2000;

/// Appends one read's bytes to `text`. False at the end of the stream.
bool read_available(int fd, std::string& text) {
  std::array<char, 65536> block;
  const ssize_t count = read(fd, block.data(), block.size());
  if (count > 0) text.append(block.data(), count);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

/// Removes the first line from `text`, if it is complete.
std::optional<std::string> take_line(std::string& text) {
  const size_t end = text.find('\n');
  if (end == std::string::npos) return std::nullopt;
  std::string line = text.substr(0, end);
  text.erase(0, end + 1);
  return line;
}

/// Returns an errno. The child gets its own process group, so that Ctrl-C does not reach it, and so that a
/// kill also reaches its children.
int spawn_child(pid_t& pid, const std::string& program, std::string argument, int channel, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, channel, kChannelFd);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::string name = "opgate";

  const std::array<char*, 3> arguments{name.data(), argument.data(), nullptr};
  const int error = posix_spawn(&pid, program.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

std::string describe_ending(int status) {
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  static const std::map<int, std::string_view> names{
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGILL, "SIGILL"},
      {SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"}, {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}};
  const int signal = WTERMSIG(status);
  const std::string name =
      names.contains(signal) ? std::string(names.at(signal)) : fmt::format("signal {}", signal);
  return fmt::format("died of {} ({})", name,
                     signal == SIGKILL ? "killed, perhaps for lack of memory" : strsignal(signal));
}

Process::Process(const std::string& program, std::string_view argument) {
  std::array<int, 2> channel{-1, -1};
  std::array<int, 2> output{-1, -1};
  const bool opened = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel.data()) == 0 &&
                      pipe2(output.data(), O_CLOEXEC) == 0;
  const int error = opened ? spawn_child(pid_, program, std::string(argument), channel[1], output[1]) : errno;
  close(channel[1]);
  close(output[1]);
  if (error != 0) {
    close(channel[0]);
    close(output[0]);
    fail("{}: cannot start a worker: {}", program, std::strerror(error));
  }
  channel_ = channel[0];
  output_ = output[0];
  fcntl(channel_, F_SETFL, O_NONBLOCK);
  fcntl(output_, F_SETFL, O_NONBLOCK);
}

Process::~Process() {
  kill();
  close(channel_);
  close(output_);
}

void Process::send(std::string_view line) { unsent_.append(line).push_back('\n'); }

void Process::exchange() {
  if (!unsent_.empty()) {
    const ssize_t sent = ::send(channel_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (sent > 0) unsent_.erase(0, sent);
  }
  if (!read_available(channel_, received_)) closed_ = true;
  read_output();
}

void Process::await(std::span<const Process* const> processes, int milliseconds) {
  std::vector<pollfd> awaited;
  for (const Process* process : processes) {
    const auto events = static_cast<int16_t>(process->unsent_.empty() ? POLLIN : POLLIN | POLLOUT);
    awaited.push_back({process->closed_ ? -1 : process->channel_, events, 0});
    awaited.push_back({process->output_closed_ ? -1 : process->output_, POLLIN, 0});
  }
  poll(awaited.data(), awaited.size(), milliseconds);
}

std::optional<std::string> Process::next_line() { return take_line(received_); }

void Process::hang_up() const { shutdown(channel_, SHUT_WR); }

void Process::ask_for_stacks() {
  constexpr int kWaits = 10;
  constexpr int kMillisecondsPerWait = 20;
  if (pid_ == 0) return;
  ::kill(-pid_, SIGUSR1);
  for (int wait = 0; wait < kWaits && !output_closed_; ++wait) {
    poll(nullptr, 0, kMillisecondsPerWait);
    read_output();
  }
}

std::string Process::kill() {
  if (pid_ != 0) {
    ::kill(-pid_, SIGKILL);
    waitpid(pid_, &status_, 0);
    pid_ = 0;
    read_output();
  }
  return describe_ending(status_);
}

std::string Process::last_output() const {
  return printed_.substr(0, printed_.find_last_not_of(" \r\n") + 1);
}

void Process::read_output() {
  if (!read_available(output_, printed_)) output_closed_ = true;
  printed_.erase(0, printed_.rfind(kOutputMark) + 1);
  if (printed_.size() > kKeptOutput) printed_.erase(0, printed_.size() - kKeptOutput);
}

ParentChannel::ParentChannel() : open_(fcntl(kChannelFd, F_SETFD, FD_CLOEXEC) == 0) {
  // If the parent died before this line, the first `send` fails.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "opgate");
}

std::optional<std::string> ParentChannel::receive() {
  while (true) {
    if (auto line = take_line(received_)) return line;
    if (!read_available(kChannelFd, received_)) return std::nullopt;
  }
}

bool ParentChannel::send(std::string line) {
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(kChannelFd, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) rest.remove_prefix(sent);
  }
  return true;
}

void ParentChannel::discard_output() { std::fputc(kOutputMark, stderr); }

}  // namespace opgate::os
