#include "support/os/guest.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>
#include <thread>

namespace opgate::os::guest {
namespace {

constexpr mode_t kNewFileMode = 0666;

/// A write past the limit of `ulimit -f` would kill the program with SIGXFSZ.
bool is_within_size_limit(size_t size) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur) return true;
  errno = EFBIG;
  return false;
}

bool write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

}  // namespace

int64_t process_id() { return getpid(); }

char* map_new_file(const std::string& path, size_t size) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kNewFileMode);
  if (file < 0) return nullptr;
  // The disk space is taken now: a store to a page that has none would raise SIGBUS.
  const bool filled = is_within_size_limit(size) && write_all(file, std::string(size, '\n'));
  void* mapped = filled ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  const int error = errno;
  close(file);
  errno = error;
  return mapped == MAP_FAILED ? nullptr : static_cast<char*>(mapped);
}

bool write_whole_file(const std::string& path, std::span<const std::string_view> pieces) {
  size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  if (!is_within_size_limit(size)) return false;
  const std::string partial = path + ".partial";
  const int file = open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, kNewFileMode);
  if (file < 0) return false;
  const bool written =
      std::ranges::all_of(pieces, [&](std::string_view piece) { return write_all(file, piece); });
  if (close(file) == 0 && written && std::rename(partial.c_str(), path.c_str()) == 0) return true;
  const int error = errno;
  unlink(partial.c_str());
  errno = error;
  return false;
}

bool start_thread(const std::function<void()>& body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = true;
  try {
    std::thread(body).detach();
  } catch (const std::system_error&) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

bool matches_glob(const std::string& glob, const std::string& text) {
  return glob == text || fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

}  // namespace opgate::os::guest
