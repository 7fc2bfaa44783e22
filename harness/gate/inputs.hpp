#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "harness/manifest/candidate.hpp"
#include "reports/results/results.hpp"

namespace opgate {

/// What a command reads, as its options name it. Any of these files may be missing or invalid.
struct CommandInputs {
  std::vector<std::string> cases;    ///< Files and folders. The data files that the cases name count too.
  std::vector<std::string> kernels;  ///< As `--kernel` takes them. Their shaders and includes count too.
  std::vector<std::string> files;
  std::vector<std::string> ignored;  ///< Files and folders that the command writes. A search skips them.
};

/// The case files, with folders searched.
std::set<std::string> case_files_of(const CommandInputs& inputs);

/// Every file: the case files, their data files, the manifests, shaders and includes, and the others.
std::set<std::string> all_files_of(const CommandInputs& inputs);

/// A shader, and every path that its `#include` lines could mean. The shader need not compile.
std::set<std::string> shader_files(const std::string& shader, const std::vector<std::string>& include_dirs);

/// A hash of the names and contents of all the files. The contents of a pipe can't be read twice, so a hash
/// that includes one never equals another. A file of over 256 MiB counts by its size and its time of change.
std::string content_digest(const CommandInputs& inputs);

/// The kernels as a results document lists them. A digest does not depend on where the files are.
std::vector<NamedKernel> named_kernels(std::span<const Candidate> kernels);

}  // namespace opgate
