#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>

#include "harness/verify/attempt.hpp"
#include "harness/verify/judge.hpp"

namespace opgate {

/// "run 2, node 1": names a part of a case in a message. Either may be empty.
std::string joined(const std::string& outer, const std::string& part);

/// How much the checks on one or more sets of inputs could have shown.
struct Strength {
  std::optional<Weakness> weakness;  ///< Empty if they had no element to check.
  bool tight = false;                ///< Some set left room for only a few roundings.
  bool varied = false;               ///< In some set, the true outputs were not all zero, or all true.

  bool is_weak() const { return weakness && *weakness != Weakness::none; }
  /// Adds another set. One set that is not weak is enough.
  void add(const Strength& other) {
    if (!weakness || other.weakness == Weakness::none) weakness = other.weakness;
    tight = tight || other.tight;
    varied = varied || other.varied;
  }
};

/// Collects the judgements of all of a case's runs into its result.
class ResultBuilder {
 public:
  /// `diagnose` may be empty.
  ResultBuilder(Result& result, Diagnoser diagnose) : result_(result), diagnose_(std::move(diagnose)) {}

  bool failed() const { return result_.status == Status::fail; }

  /// Begins a set of inputs. `where` names it in a failure's message, and may be empty.
  void begin(std::string where);
  /// The strength of the current set. For a graph, it is that of the weakest node.
  const Strength& strength() const { return strength_; }

  /// Runs the attempt. If the interpreter stops it early, what it has found until then is still recorded.
  Observation run(const Attempt& attempt);
  /// Judges a run's outputs and its stray writes. A kernel that prepacks is then run again, and judged again.
  /// `part`, if given, names the node in a failure's message.
  void judge_run(const Attempt& attempt, const Observation& seen, const std::string& part = {});
  /// After a graph's nodes have passed one by one, judges its outputs by the case's tolerance.
  void judge_graph_outputs(const Attempt& attempt, const Observation& seen);
  /// Runs the attempt again until it has run `runs` times, and fails the case if the outputs ever differ from
  /// `first`.
  void judge_repeats(const Attempt& attempt, const Observation& first, int runs);
  /// Fails the case if the attempt's last run made stray writes or had findings. The outputs are not judged.
  void judge_behaviour(const Attempt& attempt, const Observation& seen);
  /// Fails the case if a golden is not among the expected values. `rule` ends the message "N elements lie
  /// outside".
  void judge_goldens(const Graph& graph, std::span<const std::optional<Tensor>> goldens,
                     std::span<const Expected> expected, const std::string& rule);
  /// Fails the case if two runs' outputs differ. `how` ends the message "N elements of out0 differ".
  void judge_same(const Graph& graph, std::span<const Tensor> got, std::span<const Tensor> want,
                  const std::string& how, const Diagnosis& diagnosis);

  /// Adds a sentence to the result's notes, unless it is there already.
  void note(std::string sentence);
  /// Records that this node is the first wrong one of its graph.
  void blame(const Graph& graph, size_t node);

 private:
  /// Fails the case if elements are wrong, and returns the number of unconstrained ones.
  int64_t judge_outputs(const Attempt& attempt, const Observation& seen);
  void judge_findings(const Attempt& attempt);
  void judge_later_runs(const Attempt& attempt);
  void fail(const std::string& message);
  void show(const std::string& tensor, const Expected& expected, const Tensor& got,
            const Judgement& judgement);

  Result& result_;
  Diagnoser diagnose_;
  std::string where_;
  Strength strength_;
};

}  // namespace opgate
