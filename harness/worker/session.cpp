#include "harness/worker/session.hpp"

#include "harness/cases/catalog.hpp"
#include "harness/manifest/candidate.hpp"

namespace opgate {

LoadedCase Session::load(const Job& job) {
  LoadedCase loaded{load_job(job.the_case), {.seed = job.seed}};
  if (job.kernel.empty()) return loaded;
  auto& candidate = candidates_[job.kernel];
  if (!candidate) candidate = std::make_shared<const Candidate>(job.kernel);
  candidate->apply(loaded.the_case, job.seed);
  return loaded;
}

}  // namespace opgate
