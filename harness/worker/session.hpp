#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "harness/cases/case.hpp"
#include "harness/verify/verify.hpp"
#include "harness/worker/job.hpp"

namespace opgate {

class Candidate;

/// A case whose nodes use the kernel under test, and the options that `verify` needs for it.
struct LoadedCase {
  Case the_case;
  VerifyOptions options;
};

/// What a worker keeps from job to job.
class Session {
 public:
  /// What a job can tell the supervisor before its reply.
  struct Supervisor {
    /// Sends a provisional result, in case the work that follows crashes or hangs the worker.
    std::function<void(const Result&)> send_provisional;
    /// Replaces the job's time limit with this many seconds from now.
    std::function<void(int64_t seconds)> set_time_limit;
  };

  Session(Backend& backend, Supervisor supervisor) : backend_(backend), supervisor_(std::move(supervisor)) {}

  Backend& backend() const { return backend_; }
  const Supervisor& supervisor() const { return supervisor_; }

  /// The job's case, on its kernel and with its seed. Throws Error for a case that is not valid, and
  /// Unsupported for one that the kernel does not take.
  LoadedCase load(const Job& job);

 private:
  Backend& backend_;
  Supervisor supervisor_;
  std::map<std::string, std::shared_ptr<const Candidate>> candidates_;
};

}  // namespace opgate
