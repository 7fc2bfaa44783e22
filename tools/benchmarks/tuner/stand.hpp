#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backends/backend.hpp"
#include "ops/tensor/tensor.hpp"
#include "tools/benchmarks/tuner/trials.hpp"

namespace opgate::tuner {

/// One case on the device, with random inputs. Its trials run one after another on the same memory.
class Stand {
 public:
  /// Runs the first trial, whose output is the reference for the others.
  Stand(Backend& backend, Graph graph, std::span<const Trial> trials);

  /// Runs a plan on a poisoned output. Returns its largest difference from the reference, as a share of the
  /// reference's largest value, among a sample of the first output's elements. A NaN gives infinity.
  double difference(const Plan& plan);

  /// The median microseconds of a run, over about `seconds`.
  double time(const Plan& plan, double seconds);

 private:
  void load(Plan plan);
  std::vector<double> sample_output(const Plan& plan);

  Graph graph_;
  std::vector<TensorDesc> scratch_;  ///< Large enough for every trial, so that none allocates memory.
  std::unique_ptr<Executable> executable_;
  Bytes poison_;
  Bytes output_;
  std::vector<double> reference_;
};

}  // namespace opgate::tuner
