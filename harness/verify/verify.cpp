#include "harness/verify/verify.hpp"

#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <functional>
#include <new>
#include <utility>

#include "backends/inspection.hpp"
#include "harness/verify/goldens.hpp"
#include "harness/verify/inputs.hpp"
#include "harness/verify/model_goldens.hpp"
#include "harness/verify/node_by_node.hpp"
#include "harness/verify/poison.hpp"
#include "harness/verify/storage_size.hpp"
#include "harness/verify/tolerance.hpp"
#include "ops/graph/evaluate_graph.hpp"

namespace opgate {
namespace {

constexpr std::array kExactNames{"small", "cancel", "mantissa"};

bool has_exact_fill(const Source& source) { return !source.data && source.fill.kind == Fill::Kind::exact; }

/// Whether the fill is meant to test particular values, unlike the default fill and the exact one.
bool chooses_values(const Source& source) {
  const Fill& fill = source.fill;
  const bool is_default = fill.kind == Fill::Kind::uniform && !fill.min && !fill.max;
  return !source.data && (!fill.specials.empty() || !(is_default || fill.kind == Fill::Kind::exact));
}

/// The results of a few elements may well be equal by chance, which says nothing about the fill.
bool has_many_inputs(const Graph& graph) {
  return std::ranges::any_of(graph.inputs(), [&](ValueId id) { return graph.value(id).desc.numel() >= 8; });
}

bool holds_indices(const Graph& graph, size_t output) {
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    const auto place =
        static_cast<size_t>(std::ranges::find(node.outputs, graph.outputs()[output]) - node.outputs.begin());
    const std::vector<Operand>& operands = node.call.op->outputs;
    return place < std::min(node.outputs.size(), operands.size()) && operands[place].role == Role::index;
  });
}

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
        builder_(result, std::bind_front(&Verifier::explain_failure, this)),
        graph_(the_case.graph),
        runner_(backend, graph_),
        all_given_(std::ranges::all_of(the_case.sources,
                                       [](const Source& source) { return source.data.has_value(); })),
        has_goldens_(
            std::ranges::any_of(the_case.goldens, [](const auto& golden) { return golden.has_value(); })) {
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
    Strength strength;
    for (int turn = 0; turn < case_.runs && !builder_.failed(); ++turn)
      strength.add(check_round(case_.runs > 1 ? fmt::format("run {}", turn + 1) : ""));
    for (size_t index = 0; index < case_.resizes.size() && !builder_.failed(); ++index) {
      resize(case_.resizes[index]);
      strength.add(check_round(fmt::format("after resize {}", index + 1)));
    }
    result_.device_us = runner_.best_microseconds();
    if (builder_.failed() || !strength.is_weak()) return;
    result_.weak = true;
    result_.weakness = *strength.weakness;
  }

  void explain_failure(const Attempt& attempt, const Observation& seen, Result& result) const {
    if (std::optional<std::string> message = suspect_short_storage(case_, attempt, seen)) {
      result = describe_case(case_);
      throw Error(*message);
    }
    if (options_.diagnose) options_.diagnose(attempt, seen, result);
  }

  void note_kernels() {
    for (const NodeInfo& node : runner_.executable().nodes()) {
      for (const std::string& kernel : node.kernels) {
        if (std::ranges::count(result_.kernels, kernel) == 0) result_.kernels.push_back(kernel);
      }
      for (const std::string& rounding : node.contract.precision.describe_roundings()) {
        if (std::ranges::count(result_.roundings, rounding) == 0) result_.roundings.push_back(rounding);
      }
    }
  }

  void resize(const std::map<ValueId, Shape>& shapes) {
    graph_ = case_.graph.resized(shapes);
    resized_ = !shapes.empty();
    runner_.resize(graph_);
    note_kernels();
  }

  /// Checks one set of fresh inputs at the current shapes, and further sets if that one is weak.
  Strength check_round(const std::string& where) {
    const Draw draw{.seed = options_.seed, .round = rounds_++};
    Strength own = draws_each_exact_kind(case_) ? check_exact_kinds(draw, where) : check(draw, where);
    if (builder_.failed() || all_given_) return own;
    if (own.weakness && std::ranges::any_of(case_.sources, has_exact_fill)) note_inexact_fill(own);

    // A case's own tolerance was chosen for its own values, and might fail a correct kernel on others.
    const bool is_weak = own.is_weak() && !case_.tolerance;
    const bool chooses = std::ranges::any_of(case_.sources, chooses_values);
    // A kernel that ignores its inputs would pass, as one for `eq` does on random floats.
    const bool is_trivial =
        own.weakness && !own.varied && !chooses && !case_.tolerance && has_many_inputs(graph_);
    const auto with = [&](Substitute substitute) {
      return Draw{.seed = options_.seed, .round = draw.round, .substitute = substitute};
    };
    Strength all = own;
    if (is_weak || is_trivial || (options_.with_exact_fills && draw.round == 0))
      all.add(check_exact_kinds(with(Substitute::exact), where));
    if (is_weak && all.is_weak())
      all.add(check(with(Substitute::sparse), joined(where, "sparse exact fill")));
    if (is_trivial && !all.varied) all.add(check(with(Substitute::edges), joined(where, "fill \"edges\"")));
    // Other fills do not check the particular values that the case asks for.
    if (own.weakness == Weakness::unconstrained && chooses) return own;
    if (is_weak && !all.is_weak())
      builder_.note("the case is weak on its own fill, so it also ran on exact fills");
    return all;
  }

  void note_inexact_fill(Strength& strength) {
    if (rounds_ == 1 && names_unsuitable_variant(case_))
      builder_.note(
          "the named variant of the exact fill does not suit this op or size, so \"small\" was used");
    if (strength.tight || case_.tolerance) return;
    builder_.note(
        "the exact fill can't be exact here: the op, or the kernel's precision, still rounds these values");
    if (strength.weakness == Weakness::zeros_pass || strength.weakness == Weakness::wide_bound)
      strength.weakness = Weakness::inexact_fill;
  }

  Strength check_exact_kinds(Draw draw, const std::string& where) {
    Strength strength;
    for (size_t kind = 0; kind < kExactKinds.size(); ++kind) {
      draw.exact = kExactKinds[kind];
      strength.add(check(draw, joined(where, fmt::format("exact fill \"{}\"", kExactNames[kind]))));
    }
    return strength;
  }

  /// Whether the runner's constants hold these values. The first call records the values.
  bool has_constants(std::span<const Tensor> inputs) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (graph_.value(graph_.inputs()[index]).kind != Value::Kind::constant) continue;
      if (constants_.try_emplace(index, inputs[index]).first->second != inputs[index]) return false;
    }
    return true;
  }

  Strength check(const Draw& draw, const std::string& where) {
    if (builder_.failed()) return {};
    const std::optional<std::vector<Tensor>> inputs = draw_stored_inputs(case_, graph_, draw);
    if (!inputs) return {};
    // A constant is written only once, so other values for it need a newly prepared graph.
    std::optional<GuardedRunner> spare;
    if (!has_constants(*inputs)) spare.emplace(backend_, graph_);
    Attempt attempt{backend_, spare ? *spare : runner_, graph_, *inputs, poison_of(case_)};
    const bool first =
        draw.round == 0 && draw.exact == ExactKind::small && draw.substitute == Substitute::none;

    const bool with_goldens = has_goldens_ && !resized_ && (first || all_given_);
    // The reference runs first, so that data which the op forbids never reaches a kernel.
    const std::vector<Expected> expected = expect(attempt, with_goldens);
    attempt.expected = expected;

    builder_.begin(where);
    const Observation seen = builder_.run(attempt);
    judge(attempt, seen, with_goldens);
    builder_.judge_repeats(attempt, seen, case_.repeat);
    if (first && (options_.measure || options_.passed_hash != nullptr)) passed_hash_ = hash_of(seen.outputs);
    return builder_.strength();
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
      // A nearby index is a wrong index, whatever error the values may have.
      const Tolerance rule = holds_indices(graph_, output) ? Tolerance{} : tolerance;
      expected.push_back(has_golden(golden) ? within_tolerance(*golden, rule, output)
                                            : within_tolerance(reference[output], rule, output));
    }
    return expected;
  }

  /// A tolerance on a graph with no golden can only be meant for the kernels, so it replaces the nodes'
  /// bounds.
  bool judges_each_node() const { return graph_.nodes().size() > 1 && (!case_.tolerance || has_goldens_); }

  /// What the graph's outputs should be; empty if only its nodes are judged.
  std::vector<Expected> expect(const Attempt& attempt, bool with_goldens) const {
    if (judges_each_node() && !(case_.tolerance && with_goldens)) return {};
    return case_.tolerance ? tolerated(attempt, *case_.tolerance, with_goldens)
                           : expect_through(graph_, attempt.inputs, attempt.precisions());
  }

  void judge(const Attempt& attempt, const Observation& seen, bool with_goldens) {
    if (judges_each_node()) {
      judge_node_by_node(attempt, seen, builder_);
      if (!attempt.expected.empty() && !builder_.failed()) builder_.judge_graph_outputs(attempt, seen);
    } else {
      builder_.judge_run(attempt, seen);
    }
    if (!with_goldens || case_.tolerance || builder_.failed()) return;
    if (case_.golden_tolerance) return judge_model_goldens(attempt, seen, case_, builder_);
    judge_goldens(attempt, case_, builder_);
  }

  void measure() {
    if (resized_) resize({});
    const std::vector<Tensor> inputs = draw_stored_inputs(case_, graph_, {.seed = options_.seed}).value();
    Attempt attempt{backend_, runner_, graph_, inputs, poison_of(case_)};
    runner_.load(inputs, attempt.poison_plan());
    options_.measure(runner_.executable());
    // An in-place kernel has overwritten its inputs during the timed runs, so run it once more on fresh
    // inputs.
    const Observation seen = runner_.works_in_place() ? attempt.run() : runner_.collect();
    if (hash_of(seen.outputs) == passed_hash_ && seen.stray_writes.empty()) return;
    builder_.begin("after the timed runs");
    const std::vector<Expected> expected = expect(attempt, has_goldens_);
    attempt.expected = expected;
    judge(attempt, attempt.completed(seen), has_goldens_);
  }

  const Case& case_;
  Backend& backend_;
  const VerifyOptions& options_;
  Result& result_;
  ResultBuilder builder_;
  Graph graph_;  ///< The case's graph, at the current shapes.
  GuardedRunner runner_;
  bool all_given_;
  bool has_goldens_;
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
  // A block format says more about a case than the dtype of its values does.
  const auto quantised = std::ranges::find_if(graph.values(), [](const Value& value) {
    return value.desc.format().is_block() && !value.desc.format().is_opaque();
  });
  if (quantised != graph.values().end()) result.dtype = quantised->desc.format().name;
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
  } catch (const EndlessLoop& loop) {
    stop(Status::timeout, loop.what());
  } catch (const OverBudget&) {
    if (result.status != Status::fail) throw;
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
