#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace opgate {

/// What is known of a case before it runs.
struct QueuedCase {
  size_t family = 0;  ///< Cases of one op that run the same passes. Their cost per unit of work is alike.
  size_t sweep = 0;   ///< Cases of one sweep test one thing, such as long rows or edge values.
  double work = 0;    ///< Its elements or its arithmetic operations, whichever are more.
};

/// Decides which cases to run within a budget of steps. Sweeps take turns, each from its smallest case up, so
/// that a small budget still reaches every kind of case. It estimates a case's steps from those that have
/// run, so its choices depend on the cases alone, and not on the machine.
class CaseQueue {
 public:
  explicit CaseQueue(std::vector<QueuedCase> cases);

  /// Removes and returns the next cases to run, which are estimated to take at most `budget` steps in all,
  /// and `limit` each. Batches start small and grow, so that the estimates can improve. Empty if no case
  /// fits.
  std::vector<size_t> next_batch(int64_t budget, int64_t limit);
  /// Removes and returns the smallest case that is left of a family, whatever its estimate.
  std::optional<size_t> take_smallest(size_t family);

  void learn(size_t index, int64_t steps);
  int64_t estimate(size_t index) const;

 private:
  std::vector<QueuedCase> cases_;
  std::vector<size_t> waiting_;
  /// For each family: the most steps that a case with this much work took.
  std::map<size_t, std::map<double, int64_t>> measured_;
  size_t batch_size_ = 16;
};

}  // namespace opgate
