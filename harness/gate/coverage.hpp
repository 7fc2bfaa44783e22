#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "harness/select/workload.hpp"

namespace opgate {

/// The cases that ran in the results files of `--coverage`. If such a case is selected, it must run again.
class Coverage {
 public:
  /// Throws Error if the file is not the results of a complete run.
  void add(const std::string& file);

  const std::vector<std::string>& files() const { return files_; }

  /// The options, changed so that a case which a kernel no longer takes is kept, and comes out as
  /// unsupported. This object must outlive them.
  WorkloadOptions applied_to(WorkloadOptions options) const;

  /// A file in which this task ran, or null.
  const std::string* file_that_ran(const Workload& workload, size_t task) const;

  /// How many of the cases that ran are not among the workload's tasks, so that nothing is demanded of them.
  int64_t not_selected(const Workload& workload) const;

 private:
  struct Ran {
    size_t file = 0;
    std::vector<std::string> kernels;  ///< The name of its kernel, and of those that were dispatched.
    bool one_of_several = false;       ///< That run named several kernels.
  };

  void add_generated(const JsonReader& the_case);
  const Ran* find(const Entry& entry, const Candidate& kernel, bool only_kernel) const;

  std::vector<std::string> files_;
  std::vector<Entry> generated_;  ///< A changed `when` generates other cases, so these must be kept.
  int64_t cases_ = 0;             ///< How many different ids ran.
  std::unordered_multimap<std::string, Ran> ran_;  ///< By id, both with and without "/kernel=NAME".
};

}  // namespace opgate
