#pragma once

#include "backends/interpreter/devices.hpp"
#include "backends/shader/abilities.hpp"

namespace opgate::interpreter {

/// A simulated device's limits, and what plans may know of it. Capabilities are left out: the decoder refuses
/// each instruction that it lacks.
shader::Abilities abilities_of(const Behaviour& device);

}  // namespace opgate::interpreter
