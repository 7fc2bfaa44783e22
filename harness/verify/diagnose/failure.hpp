#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/verify/attempt.hpp"

namespace opgate::diagnosis {

/// A copy of the failing node and its inputs, which an experiment changes and then runs.
struct Variation {
  NodeSpec spec;  ///< Its `inputs` are not read.
  std::vector<std::optional<TensorDesc>> descs;
  std::vector<Tensor> inputs;  ///< One for each desc.

  /// Throws Error if the op refuses it.
  Graph graph() const;
  /// The values of the graph's inputs. A block input whose values were changed is quantised again.
  std::vector<Tensor> present_inputs() const;
};

/// Limits the cost of the experiments on one failure. It counts elements, so that a diagnosis does not depend
/// on the machine's load. The time limit only stops the experiments on a very slow kernel.
class ExperimentBudget {
 public:
  /// Whether there is enough left for one run or one reference of the graph.
  bool spend_on(const Graph& graph);
  /// Whether an experiment was skipped. If so, "nothing fixed it" is no evidence.
  bool ran_out() const { return ran_out_; }

 private:
  double elements_ = 8e6;
  std::chrono::steady_clock::time_point end_ = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  bool ran_out_ = false;
};

/// A run with wrong elements, and the experiments that can be made on it.
struct Failure {
  Failure(const Attempt& of, const Observation& observed, ExperimentBudget& left);

  const Attempt& attempt;
  const Observation& seen;
  std::span<const Expected> expected;
  ExperimentBudget& budget;
  size_t output = 0;           ///< The first output that has wrong elements.
  std::vector<int64_t> wrong;  ///< The indices of its wrong elements.
  Tensor before;               ///< What that output held before the run.
  bool ordinary = false;       ///< The inputs are ordinary values, drawn in place of the case's own.

  const Tensor& got() const { return seen.outputs[output]; }
  const Expected& wanted() const { return expected[output]; }
  const Call& call() const { return attempt.graph.nodes().front().call; }
  /// An input's position and the op's name for it: "in1 (weight)".
  std::string input_name(size_t input) const;
  /// Whether an input holds numbers and not indices or flags. An additive mask holds numbers.
  bool is_data(size_t input) const;
  /// Whether `holds(got, want)` is true at every wrong element.
  bool all_wrong(const std::function<bool(double got, double want)>& holds) const;
  /// The largest relative error of a wrong element. The divisor is its true value or `scale`, whichever is
  /// larger.
  double relative_error(double scale = 0) const;

  /// Whether the methods below can be used: the graph is one node of a known op, and is small enough to run
  /// many times.
  bool can_vary() const;
  Variation unchanged() const;
  /// Applies a function to each element of the data inputs. Returns nothing if no element changes.
  std::optional<Variation> mapped(const std::function<double(double)>& map) const;
  /// Replaces the data inputs with random values from the op's default range.
  Variation with_ordinary_values() const;

  /// The reference's result, for the kernel's promised precision or for `precision`. Nothing if the op
  /// refuses the variation.
  std::optional<std::vector<Expected>> expect(const Variation& variation,
                                              const std::optional<Precision>& precision = {}) const;
  /// The same kernel's outputs. Nothing if the kernel or the op refuses the variation.
  std::optional<std::vector<Tensor>> run(const Variation& variation) const;
  /// Whether the kernel accepts the variation and passes it, with a check that could have failed.
  bool fixed_by(const std::optional<Variation>& variation) const;
  /// Whether the wrong outputs are the right outputs for the variation, with a check that could have failed.
  bool explained_by(const std::optional<Variation>& variation,
                    const std::optional<Precision>& precision = {}) const;
};

/// Replaces the inputs with the `small` exact fill, on which even a long sum shows one lost term. Returns
/// nothing if the op refuses the variation.
std::optional<Variation> with_exact_values(Variation variation);

/// An element's true value, whatever its dtype.
double true_value(const Expected& expected, int64_t index);

}  // namespace opgate::diagnosis
