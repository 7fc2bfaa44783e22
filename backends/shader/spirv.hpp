#pragma once

// SPIR-V's constants. To use an enumerant that was added after January 2023, list it in
// cmake/spirv_additions.txt, so that the code also compiles with old headers.

#define SPV_ENABLE_UTILITY_CODE
#include <spirv/unified1/GLSL.std.450.h>

#include <cstdint>
#include <spirv/unified1/spirv.hpp11>
#include <string>
#include <vector>

namespace opgate::shader {

/// A valid module, and the name of the entry point to run.
struct Spirv {
  std::vector<uint32_t> words;
  std::string entry;

  /// As in the module's header: 0x10500 for SPIR-V 1.5.
  uint32_t version() const { return words[1]; }
};

}  // namespace opgate::shader
