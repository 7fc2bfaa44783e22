#include "harness/bench/actions.hpp"

#include <algorithm>

#include "harness/bench/node_times.hpp"
#include "harness/bench/peaks.hpp"

namespace opgate {
namespace {

/// An idle GPU lowers its clock while the host verifies a case. It may then run at a steady quarter of its
/// speed for most of a second. So the warm-up lasts as long as the GPU may have been idle, up to this limit.
constexpr double kWakeSeconds = 2;

/// The bytes moved if each input is read once and each output is written once. Padding and broadcast elements
/// don't count.
double least_bytes(const Graph& graph) {
  double bytes = 0;
  for (const auto* values : {&graph.inputs(), &graph.outputs()}) {
    for (const ValueId id : *values) {
      const TensorDesc& desc = graph.value(id).desc;
      bytes +=
          static_cast<double>(std::min<size_t>(desc.storage_bytes(), desc.numel() * size_of(desc.dtype)));
    }
  }
  return bytes;
}

}  // namespace

Reply prove_case(const Job& job, Session& session) {
  LoadedCase loaded = session.load(job);
  std::optional<uint64_t> passed_hash;
  loaded.options.passed_hash = &passed_hash;
  loaded.options.with_exact_fills = true;
  Result result = verify(loaded.the_case, session.backend(), loaded.options);
  result.device_us.reset();
  return {result, passed_hash};
}

Job timing_job(Job job, const Sampling& sampling, const Json& proof, double idle_seconds) {
  job.action = "time";
  job.arguments = Json::Object{{"warmup", sampling.warmup_seconds},
                               {"budget", sampling.budget_seconds},
                               {"cold", sampling.cold},
                               {"proof", proof},
                               {"idle", idle_seconds}};
  return job;
}

Reply time_case(const Job& job, Session& session) {
  const JsonReader arguments(job.arguments, "a job");
  // An older opgate, for which this one is the baseline, does not give the idle time.
  const auto idle = arguments.find("idle");
  const double start = wall_seconds() - (idle ? idle->number() : 0);
  Sampling sampling{arguments.at("warmup").number(), arguments.at("budget").number(),
                    arguments.at("cold").boolean()};
  LoadedCase loaded = session.load(job);
  Measurement measurement;
  std::optional<uint64_t> passed_hash;
  if (const auto proof = arguments.find("proof")) passed_hash = proof->unsigned_integer();
  loaded.options.passed_hash = &passed_hash;
  loaded.options.with_exact_fills = true;
  loaded.options.measure = [&](Executable& executable) {
    if (!runs_on_host(session.backend().device())) {
      sampling.warmup_seconds =
          std::max(sampling.warmup_seconds, std::min(wall_seconds() - start, kWakeSeconds));
    }
    measurement = take_samples(executable, sampling);
  };

  Result result = verify(loaded.the_case, session.backend(), loaded.options);
  result.device_us.reset();
  if (result.status == Status::pass) {
    measurement.bytes = least_bytes(loaded.the_case.graph);
    for (const Node& node : loaded.the_case.graph.nodes()) measurement.flops += flop_count(node.call);
    if (arguments.find("nodes"))
      measurement.nodes = time_nodes(loaded.the_case, session.backend(), job.seed, sampling);
    result.timing = std::move(measurement);
  }
  return {result, passed_hash};
}

Reply time_peaks(const Job& /*job*/, Session& session) { return {.data = measure_peaks(session.backend())}; }

}  // namespace opgate
