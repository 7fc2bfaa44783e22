#include "harness/accuracy/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/cases/catalog.hpp"
#include "harness/verify/runner.hpp"
#include "ops/graph/evaluate_graph.hpp"

namespace opgate {
namespace {

/// The inputs in one job: small enough to stay in the cache, and for the reference to use only one thread.
constexpr int kChunkBits = 18;

/// The base-2 logarithm of the number of inputs.
int64_t sample_bits(const AccuracySweep& sweep) {
  if (size_of(sweep.dtype) == 2) return 16;
  if (sweep.dtype == DType::f64) return 20;
  return sweep.exhaustive ? 32 : 22;
}

Case chunk_case(const AccuracySweep& sweep, int64_t count) {
  Case chunk{.id = fmt::format("accuracy/{}/{}", sweep.op->name, name(sweep.dtype)), .sources = {Source{}}};
  const ValueId input = chunk.graph.add_input({"in0", {sweep.dtype, {count}}});
  const std::vector<ValueId> outputs = chunk.graph.add_node({sweep.op, sweep.attrs, {input}});
  if (outputs.size() != 1 || chunk.graph.value(outputs[0]).desc != chunk.graph.value(input).desc) {
    fail("{} does not map each float to one float, so its error can't be measured in ULP", sweep.op->name);
  }
  chunk.graph.add_output(outputs[0]);
  chunk.goldens.resize(1);
  return chunk;
}

Tensor chunk_inputs(const TensorDesc& desc, uint64_t chunk, int64_t bits, const Random& random) {
  const auto spare_bits = static_cast<int64_t>(8 * size_of(desc.dtype)) - bits;
  Tensor inputs(desc.dtype, desc.shape);
  for (int64_t index = 0; index < inputs.numel(); ++index) {
    const uint64_t range = chunk * inputs.numel() + index;
    inputs.set_bits(index, range << spare_bits | (random.at(range) & ((uint64_t{1} << spare_bits) - 1)));
  }
  return inputs;
}

std::vector<Errors> errors_by_band(const Tensor& inputs, const Tensor& outputs, const Expected& expected) {
  const DType dtype = inputs.dtype();
  const double tiny = float_format(dtype).min_normal;
  const std::vector<double> starts = magnitude_bands(dtype);
  std::vector<Errors> bands(starts.size());
  for (int64_t index = 0; index < inputs.numel(); ++index) {
    Errors one{.inputs = 1,
               .worst_input = inputs.real(index),
               .worst_got = outputs.real(index),
               .worst_wanted = expected.interval(index).want};
    const bool passes = expected.admits(index, one.worst_got);
    const double error = error_in_ulp(dtype, one.worst_got, one.worst_wanted);
    const bool subnormal =
        (one.worst_input != 0 && std::abs(one.worst_input) < tiny) || std::abs(one.worst_wanted) < tiny;
    one.outside = passes ? 0 : 1;
    if (passes && subnormal && error > 1) {
      one.flushed = 1;
    } else {
      one.worst = error;
      one.finite = std::isfinite(error) ? 1 : 0;
      one.total = std::isfinite(error) ? error : 0;
    }
    bands[std::ranges::upper_bound(starts, std::abs(one.worst_input)) - starts.begin() - 1].merge(one);
  }
  return bands;
}

}  // namespace

Errors Accuracy::overall() const {
  Errors all;
  for (const Errors& band : bands) all.merge(band);
  return all;
}

Accuracy measure_accuracy(const AccuracySweep& sweep, Pool& pool) {
  const int64_t bits = sample_bits(sweep);
  const int64_t chunk_bits = std::min<int64_t>(bits, kChunkBits);
  const Case chunk = chunk_case(sweep, int64_t{1} << chunk_bits);
  Accuracy accuracy{describe_case(chunk), std::vector<Errors>(magnitude_bands(sweep.dtype).size())};
  const auto make = [&, json = case_job(chunk)](size_t index) {
    return Job{"accuracy", json, sweep.kernel, sweep.seed, Json::Object{{"chunk", index}, {"bits", bits}}};
  };
  const auto take = [&](size_t, Reply reply) {
    accuracy.result.status = reply.result.status;
    accuracy.result.message = std::move(reply.result.message);
    accuracy.result.kernels = std::move(reply.result.kernels);
    if (reply.data.is_null()) return false;
    size_t band = 0;
    for (const JsonReader& errors : JsonReader(std::move(reply.data), "a worker").elements()) {
      accuracy.bands.at(band++).merge(read_errors(errors));
    }
    return true;
  };
  const Ending ending = pool.run(size_t{1} << (bits - chunk_bits), make, take);
  accuracy.result.elements = accuracy.overall().inputs;
  if (ending != Ending::finished && accuracy.result.message.empty()) {
    accuracy.result.status = Status::error;
    accuracy.result.message = "the sweep stopped early";
  } else if (const int64_t outside = accuracy.overall().outside; outside > 0) {
    accuracy.result.status = Status::fail;
    accuracy.result.message = fmt::format("{} results lie outside the bound", outside);
  }
  return accuracy;
}

Reply accuracy_action(const Job& job, Session& session) {
  const JsonReader arguments(job.arguments, "the job");
  GuardedRunner runner(session.backend(), session.load(job).the_case.graph);
  const Tensor inputs = chunk_inputs(runner.graph().value(runner.graph().inputs()[0]).desc,
                                     arguments.at("chunk").unsigned_integer(), arguments.at("bits").integer(),
                                     Random(job.seed));
  const Observation seen = runner.run({&inputs, 1}, PoisonPlan::all(Poison::huge));
  if (!seen.stray_writes.empty()) throw KernelFault(seen.stray_writes.front().message);
  const NodeInfo& node = runner.executable().nodes().front();
  const std::vector<Expected> expected =
      expect_through(runner.graph(), {&inputs, 1}, {&node.contract.precision, 1});
  Reply reply{{.status = Status::pass, .kernels = node.kernels}};
  for (const Errors& band : errors_by_band(inputs, seen.outputs[0], expected[0]))
    reply.data.push_back(to_json(band));
  return reply;
}

}  // namespace opgate
