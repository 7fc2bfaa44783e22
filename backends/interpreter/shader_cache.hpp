#pragma once

#include <memory>

#include "backends/interpreter/code/program.hpp"
#include "backends/shader/abilities.hpp"

namespace opgate::interpreter {

struct PreparedShader {
  std::shared_ptr<const shader::ShaderInterface> interface;
  std::shared_ptr<const Program> program;
  Behaviour device;  ///< With the subgroup size that the dispatch requires.
};

/// Compiles a dispatch's shader, checks it against the device's limits, and decodes it. The results are
/// cached for all the devices of this process. Throws Unsupported or Error.
PreparedShader prepare_shader(const Dispatch::Recorded& dispatch, Behaviour device,
                              const shader::Abilities& abilities);

}  // namespace opgate::interpreter
