#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/backend.hpp"
#include "harness/worker/job.hpp"
#include "support/os/system.hpp"

namespace opgate {

class Worker;

struct PoolOptions {
  BackendOptions backend;
  int64_t jobs = 0;                        ///< The most workers at once; 0 means one per core, up to 16.
  double timeout = 120;                    ///< Seconds for one job.
  std::string program = os::kThisProgram;  ///< The opgate program that the workers run.
};

/// Why `Pool::run` returned.
enum class Ending : uint8_t {
  finished,
  stopped,         ///< The caller's `take` returned false.
  interrupted,     ///< By a signal, after `catch_interrupts`.
  device_failing,  ///< Workers keep dying, even on unrelated jobs.
};

/// Long-lived worker processes, each with the backend open, so that this process loads no driver.
/// A crash, a hang or a lost device fails only the job that was running, and its reply says what happened. No
/// worker outlives the pool, or the thread that used it. To get a fresh process, as each repetition of a
/// benchmark needs, make a new pool.
class Pool {
 public:
  /// Starts a worker on each device, and does not wait for them. If `devices` is not empty, it replaces the
  /// device in the options, and the workers and jobs are divided among them.
  explicit Pool(const PoolOptions& options, const std::vector<std::string>& devices = {});
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  /// Starts the workers that `run` will need for this many jobs, so that they all open the backend at once.
  void start_workers(size_t jobs);

  size_t device_count() const { return devices_.size(); }
  /// The number of the device that gave this result.
  size_t device_of(const Result& result) const;
  /// The options for a pool that uses only this device.
  const PoolOptions& options(size_t device = 0) const { return devices_[device].options; }

  /// Throws NoDevice, or Error for a backend or a device that does not exist. So do `run` and `call`.
  const DeviceInfo& device(size_t device = 0);

  /// Runs jobs 0 to `count` - 1. Consecutive jobs go to the same worker, because they often use the same
  /// pipelines. `make` may be asked for a job twice. `take` gets each reply once, as it arrives, and returns
  /// false to stop. With several devices, each result names its own.
  Ending run(size_t count, const std::function<Job(size_t)>& make,
             const std::function<bool(size_t, Reply)>& take);

  /// Runs one job. If the run is interrupted or no worker starts, the status is `error`.
  Reply call(const Job& job, size_t device = 0);

 private:
  class Batch;
  struct Device {
    PoolOptions options;
    std::optional<DeviceInfo> info;
    std::string label;  ///< For `Result::device`.
  };

  void await_devices();

  std::vector<Device> devices_;
  /// Assigned to the devices in turn. An entry is null until that worker is started.
  std::vector<std::unique_ptr<Worker>> workers_;
};

/// Runs one job in a process of its own. If that can't open the backend, the status is `crash`.
Reply call_fresh(const PoolOptions& options, const Job& job);

}  // namespace opgate
