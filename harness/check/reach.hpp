#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "harness/check/action.hpp"
#include "reports/results/thoroughness.hpp"

namespace opgate {

/// What the cases of one kernel reached, in terms of its source. The variants that one source is compiled to
/// are counted together.
class Reach {
 public:
  /// What is known of a task that ran.
  struct Visit {
    int64_t steps = 0;  ///< On its main device.
    bool passed = false;
    bool on_all_devices = false;
    std::set<CodeId> shaders;
    std::set<size_t> goals;
  };

  /// Unless the kernel is built in, the built-in headers that its shaders include do not count.
  explicit Reach(bool built_in) : built_in_(built_in) {}

  /// The shaders whose outlines it has.
  std::vector<CodeId> known_shaders() const { return {shaders_.begin(), shaders_.end()}; }
  /// Takes the outlines, and returns whether the check reached something that no task has.
  bool would_gain(const CheckUsage& usage);
  /// Adds a check of a task. A task may be checked more than once.
  void add(size_t task, Status status, const CheckUsage& usage);

  const std::map<size_t, Visit>& visits() const { return visits_; }
  /// Whether a line has code in some variant.
  bool has_code(const std::string& file, int64_t line) const { return goals_.contains({file, line}); }
  /// Whether the task ran any of these lines.
  bool reaches(const Visit& visit, const std::string& file, int64_t first_line, int64_t last_line) const;
  /// The files that have code.
  std::set<std::string> files() const;
  bool is_complete() const { return reached_.size() == goals_.size(); }
  /// The constants near the branches that were reached, but never went one of their ways.
  std::set<double> constants_of_missed_branches() const;

  std::vector<FileCoverage> coverage() const;

 private:
  /// A line, or one way of one of its branches.
  struct Goal {
    std::string file;
    int64_t line = 0;
    int branch = -1;  ///< Counted over the line's branches; -1 for the line itself.

    auto operator<=>(const Goal&) const = default;
  };

  size_t number_of(Goal goal) { return goals_.try_emplace(std::move(goal), goals_.size()).first->second; }
  void learn(const ShaderOutline& outline);
  std::set<size_t> goals_of(std::span<const CodeId> code) const;

  bool built_in_;
  std::set<CodeId> shaders_;
  std::map<Goal, size_t> goals_;  ///< Each has a number.
  std::unordered_multimap<CodeId, size_t> goals_of_code_;
  std::map<size_t, std::set<double>> constants_;  ///< By goal.
  std::set<size_t> reached_;
  std::map<size_t, Visit> visits_;  ///< By task.
};

}  // namespace opgate
