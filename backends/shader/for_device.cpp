#include "backends/shader/for_device.hpp"

#include <algorithm>
#include <cstring>

#include "backends/shader/compile.hpp"
#include "backends/shader/needed_features.hpp"
#include "support/error.hpp"

namespace opgate::shader {
namespace {

constexpr uint32_t kSpirvOfVulkan12 = 0x10500;
constexpr auto kKeepNonfinite = spv::ExecutionMode::SignedZeroInfNanPreserve;

bool offers_nonfinite(const Abilities& device, uint32_t width) {
  return device.features.contains(float_mode_property(kKeepNonfinite, width));
}

Spirv compile_for_version(const ShaderSource& source, uint32_t spirv_version) {
  if (spirv_version >= kSpirvOfVulkan12 || source.target != ShaderSource().target) return compile(source);
  ShaderSource older = source;
  older.target = "vulkan1.1";
  try {
    return compile(older);
  } catch (const Error& error) {
    compile(source);  // This throws if the shader is wrong for every target.
    throw Unsupported(fmt::format("the device has only Vulkan 1.1, for which {}", error.what()));
  }
}

uint32_t first_word(spv::Op opcode, size_t operands) {
  return static_cast<uint32_t>(operands + 1) << spv::WordCountShift | static_cast<uint32_t>(opcode);
}

/// Adds the execution mode to a module that has one entry point. Core GLSL has no syntax for it.
void request_nonfinite(Spirv& spirv, const Abilities& device) {
  std::vector<uint32_t> modes;
  uint32_t entry = 0;
  size_t after_capabilities = 0;
  size_t after_entry = 0;
  for (const Instruction& instruction : instructions_of(spirv.words)) {
    const size_t end = instruction.offset + 1 + instruction.operands.size();
    if (instruction.opcode == spv::Op::OpCapability) after_capabilities = end;
    if (instruction.opcode == spv::Op::OpEntryPoint)
      std::tie(entry, after_entry) = std::pair(instruction[1], end);
    const bool ieee_float = instruction.opcode == spv::Op::OpTypeFloat && instruction.operands.size() == 2;
    if (ieee_float && offers_nonfinite(device, instruction[1])) {
      modes.insert(modes.end(), {first_word(spv::Op::OpExecutionMode, 3), entry,
                                 static_cast<uint32_t>(kKeepNonfinite), instruction[1]});
    }
  }
  if (modes.empty()) return;

  constexpr std::string_view kExtension = "SPV_KHR_float_controls";
  constexpr size_t kNameWords = kExtension.size() / 4 + 1;
  std::array<uint32_t, 3 + kNameWords> declarations{
      first_word(spv::Op::OpCapability, 1), static_cast<uint32_t>(spv::Capability::SignedZeroInfNanPreserve),
      first_word(spv::Op::OpExtension, kNameWords)};
  std::memcpy(&declarations[3], kExtension.data(), kExtension.size());
  spirv.words.insert(spirv.words.begin() + after_entry, modes.begin(), modes.end());
  spirv.words.insert(spirv.words.begin() + after_capabilities, declarations.begin(), declarations.end());
}

void check_block_layouts(const Spirv& spirv, const Abilities& device) {
  const BlockLayouts layouts{.scalar = device.features.contains("scalarBlockLayout"),
                             .std430_uniforms = device.features.contains("uniformBufferStandardLayout")};
  if (layouts.scalar) return;
  if (const auto complaint = validation_error(spirv.words, layouts)) {
    const bool std430_is_enough = !validation_error(spirv.words, {.scalar = false});
    throw Unsupported(fmt::format("the shader needs the feature {}, which the device lacks: {}",
                                  std430_is_enough ? "uniformBufferStandardLayout" : "scalarBlockLayout",
                                  complaint->substr(0, complaint->find('\n'))));
  }
}

}  // namespace

Spirv compile_for(const ShaderSource& source, const Abilities& device) {
  Spirv spirv = compile_for_version(source, device.spirv_version);
  check_block_layouts(spirv, device);
  // A user's shader is tested as it will ship.
  if (!source.code) request_nonfinite(spirv, device);
  return spirv;
}

NonfinitePromise nonfinite_promise(const ShaderInterface& shader, const Abilities& device) {
  // With float controls 2, the shader's own fast-math flags say what it wants.
  const bool has_flags = std::ranges::count(shader.extensions, "SPV_KHR_float_controls2") != 0;
  NonfinitePromise weakest = NonfinitePromise::promised;
  for (const uint32_t width : shader.float_widths) {
    if (!offers_nonfinite(device, width)) return NonfinitePromise::not_offered;
    if (!has_flags && !shader.float_modes.contains({kKeepNonfinite, width}))
      weakest = NonfinitePromise::not_requested;
  }
  return weakest;
}

}  // namespace opgate::shader
