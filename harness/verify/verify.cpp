#include "harness/verify/verify.hpp"

#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "harness/verify/inputs.hpp"
#include "harness/verify/node_by_node.hpp"
#include "harness/verify/poison.hpp"
#include "harness/verify/tolerance.hpp"
#include "ops/graph/evaluate_graph.hpp"

namespace opgate {
namespace {

constexpr std::array kExactNames{"small", "cancel", "mantissa"};

uint64_t hash_of(std::span<const Tensor> tensors) {
  uint64_t hash = 0;
  for (const Tensor& tensor : tensors)
    hash = XXH3_64bits_withSeed(tensor.bytes().data(), tensor.bytes().size(), hash);
  return hash;
}

/// Runs one case at all its shapes and on all its sets of inputs, and stops at the first failure.
class Verifier {
 public:
  Verifier(const Case& the_case, Backend& backend, const VerifyOptions& options, Result& result)
      : case_(the_case),
        backend_(backend),
        options_(options),
        result_(result),
        builder_(result, options.diagnose),
        graph_(the_case.graph),
        runner_(backend, graph_),
        all_given_(std::ranges::all_of(the_case.sources,
                                       [](const Source& source) { return source.data.has_value(); })) {
    note_kernels();
  }

  void run() {
    if (options_.passed_hash != nullptr) passed_hash_ = *options_.passed_hash;
    if (!passed_hash_) check_all();
    if (options_.measure && !builder_.failed()) measure();
    if (options_.passed_hash != nullptr && !builder_.failed()) *options_.passed_hash = passed_hash_;
  }

 private:
  void check_all() {
    for (int turn = 0; turn < case_.runs; ++turn)
      check_round(case_.runs > 1 ? fmt::format("run {}", turn + 1) : "");
    if (options_.with_exact_fills && !all_given_)
      check_exact_kinds({.seed = options_.seed, .all_exact = true}, "");
    for (size_t index = 0; index < case_.resizes.size() && !builder_.failed(); ++index) {
      resize(case_.resizes[index]);
      check_round(fmt::format("after resize {}", index + 1));
    }
    result_.device_us = runner_.best_microseconds();
  }

  void note_kernels() {
    for (const NodeInfo& node : runner_.executable().nodes()) {
      for (const std::string& kernel : node.kernels) {
        if (std::ranges::count(result_.kernels, kernel) == 0) result_.kernels.push_back(kernel);
      }
    }
  }

  void resize(const std::map<ValueId, Shape>& shapes) {
    graph_ = case_.graph.resized(shapes);
    resized_ = !shapes.empty();
    runner_.resize(graph_);
    note_kernels();
  }

  void check_round(const std::string& where) {
    const Draw draw{.seed = options_.seed, .round = rounds_++};
    if (draws_each_exact_kind(case_)) {
      check_exact_kinds(draw, where);
    } else {
      check(draw, where);
    }
  }

  void check_exact_kinds(Draw draw, const std::string& where) {
    for (size_t kind = 0; kind < kExactKinds.size(); ++kind) {
      draw.exact = kExactKinds[kind];
      check(draw, fmt::format("{}{}exact fill \"{}\"", where, where.empty() ? "" : ", ", kExactNames[kind]));
    }
  }

  Attempt attempt_on(std::span<const Tensor> inputs, GuardedRunner& runner) {
    std::vector<Feed> feeds(inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index) feeds[index] = {&inputs[index]};
    return {backend_, runner, graph_, inputs, std::move(feeds), poison_of(case_)};
  }

  /// Whether the runner's constants hold these values. The first call records the values.
  bool has_constants(std::span<const Tensor> inputs) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (graph_.value(graph_.inputs()[index]).kind != Value::Kind::constant) continue;
      if (constants_.try_emplace(index, inputs[index]).first->second != inputs[index]) return false;
    }
    return true;
  }

  void check(const Draw& draw, const std::string& where) {
    if (builder_.failed()) return;
    const std::optional<std::vector<Tensor>> inputs = draw_stored_inputs(case_, graph_, draw);
    if (!inputs) return;
    // A constant is written only once, so other values for it need a newly prepared graph.
    std::optional<GuardedRunner> spare;
    if (!has_constants(*inputs)) spare.emplace(backend_, graph_);
    const Attempt attempt = attempt_on(*inputs, spare ? *spare : runner_);
    const bool first = draw.round == 0 && draw.exact == ExactKind::small && !draw.all_exact;

    builder_.begin(where);
    Observation seen = judge(attempt, !resized_ && (first || all_given_), [&] { return attempt.run(); });
    for (int turn = 1; turn < case_.repeat && !builder_.failed(); ++turn) {
      const Observation again = attempt.run();
      builder_.judge_same(graph_, again.outputs, seen.outputs, fmt::format("between runs 1 and {}", turn + 1),
                          {DiagnosisKind::race, "the result differs between runs on the same inputs"});
      builder_.judge_memory(again);
    }
    builder_.end();
    if (first && options_.measure) passed_hash_ = hash_of(seen.outputs);
  }

  /// What the case's own tolerance allows around its goldens or, where it has none, around the reference.
  std::vector<Expected> tolerated(const Attempt& attempt, const Tolerance& tolerance,
                                  bool with_goldens) const {
    const auto has_golden = [&](const std::optional<Tensor>& golden) { return with_goldens && golden; };
    std::vector<Expected> reference;
    if (!std::ranges::all_of(case_.goldens, has_golden)) {
      reference =
          expect_rounded(graph_, attempt.inputs, {.nonfinite = attempt.precisions().back().nonfinite});
    }
    std::vector<Expected> expected;
    for (size_t output = 0; output < case_.goldens.size(); ++output) {
      const std::optional<Tensor>& golden = case_.goldens[output];
      expected.push_back(has_golden(golden) ? within_tolerance(*golden, tolerance, output)
                                            : within_tolerance(reference[output], tolerance, output));
    }
    return expected;
  }

  /// Judges the outputs that `produce` returns. If possible the reference runs first, so that data which the
  /// op forbids never reaches a kernel.
  Observation judge(const Attempt& attempt, bool with_goldens, const std::function<Observation()>& produce) {
    const bool checks_goldens =
        with_goldens && !case_.tolerance &&
        std::ranges::any_of(case_.goldens, [](const auto& golden) { return golden.has_value(); });
    const bool by_node = !case_.tolerance && graph_.nodes().size() > 1;
    std::vector<Expected> expected;
    if (case_.tolerance) {
      expected = tolerated(attempt, *case_.tolerance, with_goldens);
    } else if (!by_node || checks_goldens) {
      expected = expect_through(graph_, attempt.inputs, attempt.precisions());
    }
    Observation seen = produce();
    if (by_node) {
      judge_node_by_node(attempt, seen, builder_);
    } else {
      builder_.judge_run(attempt, seen, expected);
    }
    if (checks_goldens && !builder_.failed()) builder_.judge_goldens(graph_, case_.goldens, expected);
    return seen;
  }

  void measure() {
    if (resized_) resize({});
    const std::vector<Tensor> inputs = draw_stored_inputs(case_, graph_, {.seed = options_.seed}).value();
    const Attempt attempt = attempt_on(inputs, runner_);
    runner_.load(attempt.feeds, PoisonPlan::all(attempt.poison));
    options_.measure(runner_.executable());
    // An in-place kernel has overwritten its inputs during the timed runs, so run it once more on fresh
    // inputs.
    Observation seen = runner_.works_in_place() ? attempt.run() : runner_.collect();
    if (hash_of(seen.outputs) == passed_hash_ && seen.stray_writes.empty()) return;
    builder_.begin("after the timed runs");
    judge(attempt, true, [&] { return std::move(seen); });
  }

  const Case& case_;
  Backend& backend_;
  const VerifyOptions& options_;
  Result& result_;
  ResultBuilder builder_;
  Graph graph_;  ///< The case's graph, at the current shapes.
  GuardedRunner runner_;
  bool all_given_;
  bool resized_ = false;
  int rounds_ = 0;
  std::map<size_t, Tensor> constants_;
  std::optional<uint64_t> passed_hash_;  ///< The hash of the outputs for the inputs that are timed.
};

}  // namespace

Result describe_case(const Case& the_case) {
  const Graph& graph = the_case.graph;
  Result result{.id = the_case.id, .op = "graph"};
  if (graph.nodes().size() == 1) result.op = graph.nodes().front().call.op->name;
  result.dtype = name(graph.nodes().empty() ? DType::f32 : graph.nodes().front().call.data_dtype());
  const auto unusual = std::ranges::find_if(
      graph.values(), [](const Value& value) { return value.desc.layout.kind != LayoutKind::contiguous; });
  result.layout = name(unusual == graph.values().end() ? Layout{} : unusual->desc.layout);
  return result;
}

Result without_verdict(const Case& the_case, const Result& outcome) {
  Result result = describe_case(the_case);
  result.status = outcome.status;
  result.message = outcome.message;
  result.device = outcome.device;
  result.seconds = outcome.seconds;
  return result;
}

Result verify(const Case& the_case, Backend& backend, const VerifyOptions& options) {
  Result result = describe_case(the_case);
  const auto stop = [&](Status status, const char* message) {
    // Keep the first failure: a later error may be only a consequence of it.
    if (result.status == Status::fail) return;
    result.status = status;
    result.message = message;
  };
  try {
    Verifier(the_case, backend, options, result).run();
    if (result.status != Status::fail) result.status = Status::pass;
  } catch (const Unsupported& reason) {
    stop(Status::unsupported, reason.what());
  } catch (const KernelFault& fault) {
    stop(Status::fail, fault.what());
  } catch (const DeviceLost&) {
    throw;
  } catch (const std::bad_alloc&) {
    stop(Status::error, "out of host memory");
  } catch (const std::exception& error) {
    stop(Status::error, error.what());
  }
  return result;
}

}  // namespace opgate
