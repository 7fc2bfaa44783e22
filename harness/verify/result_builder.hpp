#pragma once

#include <span>
#include <string>

#include "harness/verify/attempt.hpp"
#include "harness/verify/judge.hpp"

namespace opgate {

/// Collects the judgements of all of a case's runs into its result.
class ResultBuilder {
 public:
  /// `diagnose` may be empty.
  ResultBuilder(Result& result, const Diagnoser& diagnose) : result_(result), diagnose_(diagnose) {}

  bool failed() const { return result_.status == Status::fail; }

  /// Begins a set of inputs. `where` names it in a failure's message, and may be empty.
  void begin(std::string where);
  /// Ends the set of inputs. A case is weak if all of its sets are weak.
  void end();

  /// Judges a run's outputs and its stray writes. `part`, if given, names the node in a failure's message.
  void judge_run(const Attempt& attempt, const Observation& seen, std::span<const Expected> expected,
                 const std::string& part = {});
  /// Fails the case if the run made stray writes. The outputs are not judged.
  void judge_memory(const Observation& seen);
  /// Fails the case if a golden lies outside the bound.
  void judge_goldens(const Graph& graph, std::span<const std::optional<Tensor>> goldens,
                     std::span<const Expected> expected);
  /// Fails the case if two runs' outputs differ. `how` ends the message "N elements of out0 differ".
  void judge_same(const Graph& graph, std::span<const Tensor> got, std::span<const Tensor> want,
                  const std::string& how, const Diagnosis& diagnosis);

 private:
  void fail(const std::string& message);
  void show(const std::string& tensor, const Expected& expected, const Tensor& got,
            const Judgement& judgement);

  Result& result_;
  const Diagnoser& diagnose_;
  std::string where_;
  bool any_strong_ = false;
  // These describe the current set of inputs.
  int64_t elements_ = 0;
  int64_t unconstrained_ = 0;
  bool zeros_pass_ = false;
};

}  // namespace opgate
