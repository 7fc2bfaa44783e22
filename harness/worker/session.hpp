#pragma once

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
  /// Receives a failure before it is diagnosed, in case the diagnosis crashes or hangs the worker.
  using SendProvisional = std::function<void(const Result&)>;

  Session(Backend& backend, SendProvisional send_provisional)
      : backend_(backend), send_provisional_(std::move(send_provisional)) {}

  Backend& backend() const { return backend_; }

  /// Sends a result that stands if the worker is lost before its reply.
  void send_provisional(const Result& result) const { send_provisional_(result); }

  /// The job's case, on its kernel and with its seed. Throws Error for a case that is not valid, and
  /// Unsupported for one that the kernel does not take.
  LoadedCase load(const Job& job);

 private:
  Backend& backend_;
  SendProvisional send_provisional_;
  std::map<std::string, std::shared_ptr<const Candidate>> candidates_;
};

}  // namespace opgate
