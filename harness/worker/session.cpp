#include "harness/worker/session.hpp"

#include "harness/cases/catalog.hpp"
#include "harness/manifest/candidate.hpp"
#include "harness/verify/diagnose/diagnose.hpp"

namespace opgate {

LoadedCase Session::load(const Job& job) {
  LoadedCase loaded{load_job(job.the_case), {.seed = job.seed}};
  loaded.options.diagnose = [this](const Attempt& attempt, const Observation& seen, Result& result) {
    supervisor_.send_provisional(result);
    diagnose(attempt, seen, result);
  };
  if (job.kernel.empty()) return loaded;
  auto& candidate = candidates_[job.kernel];
  if (!candidate) candidate = std::make_shared<const Candidate>(job.kernel);
  if (candidate->user() == nullptr && !backend_.runs_builtin_kernels())
    throw Unsupported(fmt::format("this backend can't run the built-in kernel {}", job.kernel));
  candidate->apply(loaded.the_case, job.seed);
  return loaded;
}

}  // namespace opgate
