#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/json/reader.hpp"
#include "support/os/helper.hpp"

namespace opgate::python {

/// In place of a file, this names the kernels that call PyTorch's own ops.
inline constexpr std::string_view kTorch = "torch";

/// The two parts of the argument `kernels.py:softmax`.
struct KernelName {
  std::string file;
  std::string function;  ///< Empty if the argument names only a file.
};

/// Nothing if the argument does not name Python kernels.
std::optional<KernelName> parse_kernel_name(const std::string& argument);

/// A Python process that has imported one file of kernels. Each file gets its own process, so that two files
/// can't share a module or a global setting. The other end is python/opgate/_host.
class Host {
 public:
  /// The running host for this file, or else a new one. Throws Error if Python can't be started.
  static std::shared_ptr<Host> of(const std::string& file, const std::string& device = {});

  Host(const std::string& file, const std::string& device);

  /// What the import gave: `sources`, and either `kernels` or an `error`. Waits for the import.
  const JsonReader& greeting();

  /// Sends a request and waits for the answer. Throws the errors of backend.hpp.
  JsonReader ask(const Json& request);

  std::span<std::byte> shared_memory(size_t bytes) { return process_.shared_memory(bytes); }

 private:
  JsonReader receive();

  std::string file_;
  os::Helper process_;
  std::optional<JsonReader> greeting_;
};

/// The kernels of a file, as Python describes them. The file is imported again only after one of its sources
/// has changed. Throws Error, with the line, if the import fails or defines no kernel.
std::vector<JsonReader> describe_kernels(const std::string& file);

/// The file, and the files in its folder that importing it reads. Never throws Error.
std::vector<std::string> source_files(const std::string& file);

}  // namespace opgate::python
