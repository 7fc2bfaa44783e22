#pragma once

#include <cstdint>
#include <vector>

#include "backends/interpreter/decode/builder.hpp"

namespace opgate::interpreter {

/// Makes a program ready to run: puts its blocks in `order` and joins them, removes needless copies and
/// unused results, and allocates registers. Every access to memory stays, since its checks matter even if its
/// value does not.
void optimise(Program& program, const std::vector<uint32_t>& order, std::vector<VirtualSlot>& slots);

}  // namespace opgate::interpreter
