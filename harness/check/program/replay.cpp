#include "harness/check/program/replay.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backends/backend.hpp"
#include "backends/interpreter/decode/decode.hpp"
#include "backends/shader/compile.hpp"
#include "harness/check/program/restore.hpp"
#include "harness/check/program/sample.hpp"
#include "harness/verify/findings.hpp"

namespace opgate {
namespace {

constexpr uint32_t kSmallestSubgroup = 4;
constexpr int64_t kSmallestSample = 4;
/// By default a sample takes about one part in this many of the budget of steps.
constexpr int64_t kShareOfASample = 64;

/// Runs some workgroups of one dispatch, each time from the saved memory, and collects the findings.
class DispatchRun {
 public:
  DispatchRun(const capture::SavedDispatch& saved, std::shared_ptr<const interpreter::Program> program,
              int64_t budget, Result& result)
      : saved_(saved), program_(std::move(program)), budget_(budget), result_(result) {}

  /// Returns the steps that it took. If it throws, the findings up to that point are kept.
  int64_t run(std::vector<WorkgroupId> ids) {
    for (WorkgroupId& id : ids) std::ranges::transform(id, saved_.base, id.begin(), std::plus());
    interpreter::Launch launch{.program = program_,
                               .device = {.subgroup_size = saved_.subgroup_size},
                               .workgroups = saved_.grid,
                               .chosen = std::move(ids),
                               .step_budget = budget_};
    const RestoredMemory memory(saved_, launch);
    interpreter::Inspector inspector;
    try {
      interpreter::run_dispatch(launch, inspector);
    } catch (...) {
      keep_findings(inspector);
      throw;
    }
    memory.check_outputs(inspector);
    keep_findings(inspector);
    return inspector.inspection().steps;
  }

 private:
  void keep_findings(const interpreter::Inspector& inspector) {
    std::vector<Finding> findings;
    for (const TracedFinding& traced : inspector.inspection().findings) findings.push_back(traced.finding);
    add_findings(std::move(findings), result_);
  }

  const capture::SavedDispatch& saved_;
  std::shared_ptr<const interpreter::Program> program_;
  int64_t budget_;
  Result& result_;
};

/// Returns how many workgroups it ran.
int64_t run_sample(DispatchRun& run, const WorkgroupId& grid, const ReplayOptions& options, Result& result) {
  const int64_t all = workgroups_in(grid);
  int64_t count = std::min(all, options.workgroups.value_or(ReplayOptions::kDefaultWorkgroups));
  if (!options.workgroups && count > kSmallestSample) {
    const int64_t steps_of_first = std::max<int64_t>(run.run(first_workgroups(grid, 1)), 1);
    count = std::clamp(options.steps / kShareOfASample / steps_of_first, kSmallestSample, count);
  }
  try {
    run.run(sample_workgroups(grid, count));
    return count;
  } catch (const EndlessLoop&) {
    if (count == all) throw;
  } catch (const OverBudget&) {
    if (count == all) throw;
  }
  // A workgroup may have waited for an earlier one that is not in the sample.
  run.run(first_workgroups(grid, count));
  result.notes.emplace_back("only the first workgroups were run, because a sample with gaps did not finish");
  return count;
}

}  // namespace

std::shared_ptr<const interpreter::Program> Replayer::program_of(const capture::SavedDispatch& saved) {
  if (saved.subgroup_size < kSmallestSubgroup)
    throw Unsupported(fmt::format("the interpreter needs subgroups of at least {} lanes", kSmallestSubgroup));
  const ShaderSource source{.path = saved.names.front(),
                            .code = std::make_shared<const std::string>(saved.spirv),
                            .entry = saved.entry};
  interpreter::DecodeOptions options{.subgroup_size = saved.subgroup_size};
  std::string key = fmt::format("{} {}", shader::source_key(source), saved.subgroup_size);
  for (const capture::SavedConstant& constant : saved.specialization) {
    options.specialization[constant.id] = constant.bits;
    key += fmt::format(" {}={}", constant.id, constant.bits);
  }
  return programs_.get(key, [&] {
    return interpreter::decode(
        std::make_shared<const interpreter::Listing>(shader::compile(source), source.path, key), options);
  });
}

Replayed Replayer::replay(const capture::SavedDispatch& saved) {
  Replayed replayed;
  Result& result = replayed.result;
  const auto stop = [&](Status status, std::string message) {
    result.status = status;
    result.message = std::move(message);
  };
  try {
    DispatchRun run(saved, program_of(saved), options_.steps, result);
    const int64_t ran = run_sample(run, saved.grid, options_, result);
    replayed.sampled = ran < workgroups_in(saved.grid);
    if (replayed.sampled)
      result.notes.push_back(
          fmt::format("a sample of {} of the {} workgroups was run (--workgroups raises this)", ran,
                      workgroups_in(saved.grid)));
    if (saved.other_samplers)
      result.notes.emplace_back(
          "images were sampled at the nearest texel and repeated, although the program has other samplers");
    result.status = Status::pass;
  } catch (const EndlessLoop& loop) {
    stop(Status::timeout, loop.what());
  } catch (const OverBudget&) {
    replayed.skipped = "they take more steps than the interpreter's budget (--steps raises this)";
  } catch (const interpreter::UnknownContents&) {
    replayed.skipped = "they follow a pointer into a buffer that was not recorded (--megabytes may help)";
  } catch (const Unsupported& lack) {
    stop(Status::unsupported, lack.what());
  } catch (const Error& error) {
    // The SPIR-V is not valid, or a descriptor is missing. The layer or the validator may be at fault.
    stop(Status::unsupported, error.what());
  }
  result.diagnosis.reset();
  return replayed;
}

}  // namespace opgate
