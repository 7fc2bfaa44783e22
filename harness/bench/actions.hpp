#pragma once

#include "harness/bench/sampler.hpp"
#include "harness/worker/session.hpp"

namespace opgate {

/// The job that takes one repetition of `job`'s case. `proof` is the data of the first repetition's reply, or
/// null for the first.
Job timing_job(Job job, const Sampling& sampling, const Json& proof);

/// The action "time": the first repetition verifies the case on its own and the exact fills. Each then
/// samples, and checks what the timed runs left. Only a result that passes has a timing.
Reply time_case(const Job& job, Session& session);

/// The action "peaks": its data is that of `measure_peaks`.
Reply time_peaks(const Job& job, Session& session);

}  // namespace opgate
