#pragma once

#include "harness/bench/sampler.hpp"
#include "harness/worker/session.hpp"

namespace opgate {

/// The action "prove": verifies the case, with its own fill and with the exact fills. If it passes, the
/// reply's data is its proof, which is a hash of the verified outputs.
Reply prove_case(const Job& job, Session& session);

/// The job that times one repetition of `job`'s case. `proof` may be null. The device has had little to do
/// for the last `idle_seconds`.
Job timing_job(Job job, const Sampling& sampling, const Json& proof, double idle_seconds);

/// The action "time": takes samples, and checks the outputs of the timed runs. Without a proof it first does
/// the work of "prove", and replies with one. Only a result that passes has a timing.
Reply time_case(const Job& job, Session& session);

/// The action "peaks": the reply's data is the result of `measure_peaks`.
Reply time_peaks(const Job& job, Session& session);

}  // namespace opgate
