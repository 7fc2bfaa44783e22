// Opens one of ggml's devices, and finds out what its precision depends on.
#pragma once

#include <ggml-backend.h>
#include <ggml-cpp.h>

#include <optional>
#include <string>

/// The words after the device's name in --device, as in "Vulkan0,prec=f32,in_place".
struct Options {
  /// Without it, the plugin does as llama.cpp does: f32 for attention, and the default for matrix products.
  std::optional<ggml_prec> prec;
  /// Writes over the first input wherever ggml's allocator might.
  bool in_place = false;
  /// For the CPU. opgate already runs a process on each core.
  int threads = 1;
};

/// The defaults are the answers that promise least, for a back end that does not tell.
struct Traits {
  bool cpu = false;
  bool f16_arithmetic = true;
  bool integer_dots = true;
  bool matrices = true;
  bool matrices2 = true;  ///< NVIDIA's second extension for cooperative matrices.
};

struct Device {
  /// Throws std::runtime_error, which names the devices that there are.
  explicit Device(const std::string& request);

  ggml_backend_ptr backend;
  std::string name;         ///< "Vulkan0"
  std::string description;  ///< The hardware, and the features that ggml uses.
  Options options;
  Traits traits;
};
