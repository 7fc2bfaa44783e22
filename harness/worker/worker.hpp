#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>

#include "harness/worker/pool.hpp"
#include "support/os/process.hpp"

namespace opgate {

/// The supervisor's side of one worker: its queue of jobs, and the timeout for the oldest job.
class Worker {
 public:
  explicit Worker(const PoolOptions& options);
  /// Waits a few seconds for an idle worker to exit, so that it can save its caches.
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Nothing until the backend is open. Throws NoDevice or Error if it can't be.
  const std::optional<DeviceInfo>& device();

  /// The backend must be open.
  void send(Job job);
  size_t queued() const { return limits_.size(); }
  /// The reply to the oldest job, if it has arrived. A crash or a timeout also gives a reply.
  std::optional<Reply> receive();
  /// Whether the worker died or hung. It had not started the jobs that are still queued.
  bool lost() const { return lost_; }

  /// Tells the worker to exit, without waiting, so that several workers can exit in parallel.
  void dismiss() const { process_.hang_up(); }

  /// Sleeps until one of the workers has sent something, or for a tenth of a second. Null entries are
  /// skipped.
  static void await(std::span<const std::unique_ptr<Worker>> workers);

 private:
  using Clock = std::chrono::steady_clock;

  /// The next final reply. Provisional verdicts that come before it are stored.
  std::optional<std::string> next_reply();
  /// Exchanges lines with the process. Stops the job's clock for any long time in which this was not called.
  void exchange();
  double seconds_waited() const;
  std::string with_output(const std::string& message) const;

  os::Process process_;
  std::string early_verdict_;  ///< For the job that is running.
  double timeout_;
  Clock::time_point since_ = Clock::now();
  Clock::time_point last_exchange_ = since_;
  std::optional<DeviceInfo> device_;
  std::deque<double> limits_;  ///< The time limit of each job in its queue.
  bool lost_ = false;
};

}  // namespace opgate
