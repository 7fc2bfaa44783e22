#pragma once

#include "harness/bench/sampler.hpp"
#include "harness/worker/session.hpp"

namespace opgate {

/// The job that times one repetition of `job`'s case. `proof` is the hash of the verified outputs, from the
/// first repetition's reply. It is null for the first repetition.
Job timing_job(Job job, const Sampling& sampling, const Json& proof);

/// The action "time": the first repetition verifies the case, with its own fill and with the exact fills.
/// Every repetition then takes samples, and checks the outputs of the timed runs. Only a result that passes
/// has a timing.
Reply time_case(const Job& job, Session& session);

/// The action "peaks": the reply's data is the result of `measure_peaks`.
Reply time_peaks(const Job& job, Session& session);

}  // namespace opgate
