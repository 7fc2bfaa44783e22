#pragma once

#include <string>
#include <vector>

#include "backends/backend.hpp"
#include "harness/manifest/manifest.hpp"

namespace opgate {

bool is_python_kernel(const std::string& argument);

/// The arguments of `--kernel`, with each Python file replaced by its kernels: "kernels.py:softmax"...
/// Throws Error for a file that fails to import, or has no kernel.
std::vector<std::string> expand_kernels(const std::vector<std::string>& arguments);

/// The options with which workers can run these kernels. Python kernels need the python backend. Throws Error
/// if no one backend can run them all.
BackendOptions backend_for(const std::vector<std::string>& kernels, BackendOptions options);

/// The kernel that `--against` means as the baseline for a kernel. In a Python file that has several kernels,
/// it is the one of the same name. For `torch`, it is PyTorch on the same kind of device. Throws Error.
std::string baseline_for(const std::string& kernel, const std::string& against);

namespace manifest {

/// A Python kernel is a manifest that has a function in place of dispatches. Throws Error, with the line.
Manifest read_python_kernel(const std::string& argument);

}  // namespace manifest
}  // namespace opgate
