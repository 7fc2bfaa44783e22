#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/backend.hpp"

namespace opgate {

/// Runs kernels that are Python functions. `kernels` holds arguments such as "kernels.py:softmax"; their
/// files are imported, and their devices opened. `device` is empty, or the index of a CUDA device. Throws
/// NoDevice, or Error.
std::unique_ptr<Backend> make_python_backend(const std::vector<std::string>& kernels,
                                             const std::string& device);

}  // namespace opgate
