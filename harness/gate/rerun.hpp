#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "harness/select/workload.hpp"
#include "harness/worker/pool.hpp"

namespace opgate {

/// Joins the words into a command line, quoted for a POSIX shell.
std::string shell_command(const std::vector<std::string>& words);

/// A case to run again. If `id` is empty, every case in the file is run.
struct Rerun {
  std::string file;
  std::string id;
  std::string kernel;
  uint64_t seed = 0;
  std::string command = "run";  ///< `bench` also tries the exact fills, so its failures need `bench`.
};

std::string rerun_command(const Rerun& rerun, const PoolOptions& pool);

/// The command that runs only this task again, from the current folder.
std::string rerun_command(const Workload& workload, size_t task, const std::string& command,
                          const PoolOptions& pool);

}  // namespace opgate
