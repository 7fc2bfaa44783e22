#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "harness/select/workload.hpp"
#include "harness/worker/pool.hpp"

namespace opgate {

/// The words as a POSIX shell reads them back.
std::string shell_command(const std::vector<std::string>& words);

/// A case to run again. With no id, every case of the file.
struct Rerun {
  std::string file;
  std::string id;
  std::string kernel;
  uint64_t seed = 0;
  std::string command = "run";  ///< `bench` also tries the exact fills, so its failures need `bench`.
};

std::string rerun_command(const Rerun& rerun, const PoolOptions& pool);

/// The command that runs this task again, and nothing else, from the present folder.
std::string rerun_command(const Workload& workload, size_t task, const PoolOptions& pool);

}  // namespace opgate
