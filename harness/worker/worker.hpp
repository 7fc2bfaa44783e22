#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "harness/worker/pool.hpp"
#include "harness/worker/process.hpp"

namespace opgate {

/// The supervisor's side of one worker: its queue of jobs, and the clock on the oldest.
class Worker {
 public:
  explicit Worker(const PoolOptions& options);
  /// An idle worker is given a moment to save its caches.
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Nothing until the backend is open. Throws NoDevice or Error if it can't be.
  const std::optional<DeviceInfo>& device();

  /// The backend must be open.
  void send(Job job);
  size_t queued() const { return queued_; }
  /// The reply to the oldest job, if it has one by now. A crash and a timeout are replies too.
  std::optional<Reply> receive();
  /// It died or hung. The jobs still queued were not begun.
  bool lost() const { return lost_; }

  /// Lets it begin to exit, so that several can at once.
  void dismiss() const { process_.hang_up(); }

  /// Sleeps until one of the workers has news, or for a tenth of a second. Null ones are passed over.
  static void await(std::span<const std::unique_ptr<Worker>> workers);

 private:
  using Clock = std::chrono::steady_clock;

  /// Keeps the early verdicts that come before it.
  std::optional<std::string> next_reply();
  double seconds_waited() const;
  std::string with_output(const std::string& message) const;

  Process process_;
  std::string early_verdict_;  ///< For the job in hand.
  double timeout_;
  Clock::time_point since_ = Clock::now();
  std::optional<DeviceInfo> device_;
  size_t queued_ = 0;
  bool lost_ = false;
};

}  // namespace opgate
