#include "harness/worker/pool.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "harness/worker/protocol.hpp"
#include "harness/worker/worker.hpp"
#include "support/os/interrupt.hpp"

namespace opgate {
namespace {

constexpr unsigned kMostDefaultWorkers = 16;
constexpr size_t kDeepestQueue = 8;
constexpr int kMostFailedStarts = 3;
/// After this many workers in a row have died or hung, test whether the device still works.
constexpr int kLossesBeforeProbe = 8;

/// A worker that dies with no reason given may have been killed from outside, so it is replaced.
DeviceInfo await_open(std::unique_ptr<Worker>& worker, const PoolOptions& options) {
  for (int failed_starts = 0;; Worker::await({&worker, 1})) {
    try {
      if (const std::optional<DeviceInfo>& info = worker->device()) return *info;
    } catch (const NoDevice&) {
      if (!worker->lost() || ++failed_starts == kMostFailedStarts) throw;
      worker = std::make_unique<Worker>(options);
    }
  }
}

}  // namespace

/// One call of `Pool::run`. Each worker starts with an equal share of the jobs. A worker that runs out takes
/// half of the largest remaining share.
class Pool::Batch {
 public:
  Batch(std::span<const Device> devices, std::span<std::unique_ptr<Worker>> workers, size_t count,
        const std::function<Job(size_t)>& make, const std::function<bool(size_t, Reply)>& take)
      : devices_(devices),
        workers_(workers),
        make_(make),
        take_(take),
        losses_(devices.size()),
        unanswered_(count),
        probe_job_(count - 1) {
    for (size_t i = 0; i < workers.size(); ++i) {
      shares_.push_back({count * i / workers.size(), count * (i + 1) / workers.size(), i % devices.size()});
    }
  }

  ~Batch() {
    for (auto& worker : workers_) {
      if (worker && worker->queued() > 0) worker.reset();
    }
  }

  Ending run() {
    while (true) {
      for (size_t i = 0; i < workers_.size(); ++i) {
        if (!collect(workers_[i], shares_[i])) return unanswered_ == 0 ? Ending::finished : Ending::stopped;
        feed(workers_[i], shares_[i]);
      }
      if (unanswered_ == 0) return Ending::finished;
      if (interrupted()) return Ending::interrupted;
      for (size_t device = 0; device < std::min(devices_.size(), workers_.size()); ++device) {
        if (is_failing(device)) return Ending::device_failing;
      }
      Worker::await(workers_);
    }
  }

 private:
  /// The jobs that have not been sent to this worker yet. The jobs in its queue come just before `next`.
  struct Share {
    size_t next = 0;
    size_t end = 0;
    size_t device = 0;
    int failed_starts = 0;

    size_t left() const { return end - next; }
  };

  /// Takes the worker's replies. Returns false if the caller wants to stop.
  bool collect(std::unique_ptr<Worker>& worker, Share& share) {
    if (!worker || !is_open(worker, share)) return true;
    while (auto reply = worker->receive()) {
      const size_t job = share.next - worker->queued() - 1;
      --unanswered_;
      losses_[share.device] = worker->lost() ? losses_[share.device] + 1 : 0;
      reply->result.device = devices_[share.device].label;
      if (reply->result.status == Status::pass) probe_job_ = job;
      if (!take_(job, std::move(*reply))) return false;
    }
    if (worker->lost()) {
      share.next -= worker->queued();
      worker.reset();
    }
    return true;
  }

  void start(std::unique_ptr<Worker>& worker, Share& share) const {
    try {
      worker = std::make_unique<Worker>(devices_[share.device].options);
    } catch (const Error&) {  // Out of processes or descriptors: the other workers take its share.
      ++share.failed_starts;
    }
  }

  bool is_open(std::unique_ptr<Worker>& worker, Share& share) const {
    try {
      if (!worker->device()) return false;
      share.failed_starts = 0;
      return true;
    } catch (const std::runtime_error&) {  // The device opened before, so the options are not at fault.
      ++share.failed_starts;
      worker.reset();
      return false;
    }
  }

  void feed(std::unique_ptr<Worker>& worker, Share& share) {
    if (share.failed_starts >= kMostFailedStarts) return;
    if (!worker) {
      if (largest_share().left() > 0) start(worker, share);
      return;
    }
    if (!is_open(worker, share)) return;
    if (share.left() == 0 && worker->queued() == 0) take_half(share);
    // Queue fewer jobs near the end of a share, so that an idle worker can still take them.
    while (share.left() > 0 && worker->queued() < std::clamp<size_t>(share.left() / 2, 1, kDeepestQueue)) {
      worker->send(make_(share.next++));
    }
  }

  Share& largest_share() { return *std::ranges::max_element(shares_, {}, &Share::left); }

  void take_half(Share& share) {
    Share& largest = largest_share();
    const size_t end = largest.end;
    largest.end = largest.next + largest.left() / 2;
    share.next = largest.end;
    share.end = end;
  }

  /// Many cases in a row may crash because they use the same bad shader, so try an unrelated job before
  /// giving up.
  bool is_failing(size_t device) {
    const auto serves = [&](const Share& share) {
      return share.device == device && share.failed_starts < kMostFailedStarts;
    };
    if (std::ranges::none_of(shares_, serves)) return true;
    if (losses_[device] < kLossesBeforeProbe) return false;
    losses_[device] = 0;
    const Status status = call_fresh(devices_[device].options, make_(probe_job_)).result.status;
    return status == Status::crash || status == Status::timeout;
  }

  std::span<const Device> devices_;
  std::span<std::unique_ptr<Worker>> workers_;
  const std::function<Job(size_t)>& make_;
  const std::function<bool(size_t, Reply)>& take_;
  std::vector<Share> shares_;
  std::vector<int> losses_;  ///< For each device, how many workers in a row were lost.
  size_t unanswered_;
  size_t probe_job_;  ///< The last job that passed or, until one has, the last job of the batch.
};

Pool::Pool(const PoolOptions& options, const std::vector<std::string>& devices)
    : devices_(std::max<size_t>(devices.size(), 1), {options}) {
  const unsigned cores = std::clamp(std::thread::hardware_concurrency(), 1U, kMostDefaultWorkers);
  workers_.resize(std::max<size_t>(options.jobs > 0 ? options.jobs : cores, devices_.size()));
  for (size_t i = 0; i < devices_.size(); ++i) {
    if (!devices.empty()) devices_[i].options.backend.device = devices[i];
    workers_[i] = std::make_unique<Worker>(devices_[i].options);
  }
}

void Pool::start_workers(size_t jobs) {
  for (size_t i = 0; i < std::min(jobs, workers_.size()); ++i) {
    try {
      if (!workers_[i]) workers_[i] = std::make_unique<Worker>(devices_[i % devices_.size()].options);
    } catch (const Error&) {
      return;  // Out of processes or descriptors, which `run` deals with.
    }
  }
}

Pool::~Pool() {
  for (const auto& worker : workers_) {
    if (worker) worker->dismiss();
  }
}

void Pool::await_devices() {
  for (size_t i = 0; i < devices_.size(); ++i) {
    Device& device = devices_[i];
    if (!device.info) device.info = await_open(workers_[i], device.options);
    if (devices_.size() > 1 && device.label.empty())
      device.label = device.options.backend.device + ": " + device.info->name;
  }
}

const DeviceInfo& Pool::device(size_t device) {
  await_devices();
  return *devices_[device].info;
}

size_t Pool::device_of(const Result& result) const {
  const auto found = std::ranges::find(devices_, result.device, &Device::label);
  return found == devices_.end() ? 0 : found - devices_.begin();
}

Ending Pool::run(size_t count, const std::function<Job(size_t)>& make,
                 const std::function<bool(size_t, Reply)>& take) {
  await_devices();
  return Batch(devices_, std::span(workers_).first(std::min(count, workers_.size())), count, make, take)
      .run();
}

Reply Pool::call(const Job& job, size_t device) {
  await_devices();
  Reply answer;
  const auto keep = [&](size_t, Reply reply) {
    answer = std::move(reply);
    return true;
  };
  const Ending ending =
      Batch({&devices_[device], 1}, {&workers_[device], 1}, 1, [&](size_t) { return job; }, keep).run();
  if (ending == Ending::finished) return answer;
  return failed_reply(Status::error, ending == Ending::interrupted ? "interrupted" : "no worker would start");
}

Reply call_fresh(const PoolOptions& options, const Job& job) {
  try {
    return Pool(options).call(job);
  } catch (const std::runtime_error& reason) {
    return failed_reply(Status::crash, reason.what());
  }
}

}  // namespace opgate
