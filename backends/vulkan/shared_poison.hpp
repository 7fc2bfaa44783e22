#pragma once

#include "backends/vulkan/program.hpp"

namespace opgate::vulkan {

/// A dispatch that fills the device's shared memory with known bits. Many devices do not clear shared memory
/// between dispatches. There, a shader that reads a slot before writing it then fails every time, and not
/// only when an earlier case happened to leave a harmful value.
class SharedPoison {
 public:
  explicit SharedPoison(Device& device);

  /// The program to run just before the shader. It alternates between poison and zeros, so that a result
  /// which depends on them differs between runs.
  const Program& next();

 private:
  Dispatch dispatch_;
  std::vector<Launch> launches_;
  Program program_;
  bool poisons_ = true;
};

}  // namespace opgate::vulkan
