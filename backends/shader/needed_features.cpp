#include "backends/shader/needed_features.hpp"

#include <fmt/format.h>

#include <array>

namespace opgate::shader {
namespace {

/// The type itself, or the type of a vector's components.
const Instruction& component_type(const Module& module, uint32_t id) {
  const Instruction& type = module.definition(id);
  return type.opcode == spv::Op::OpTypeVector ? module.definition(type[1]) : type;
}

bool is_atomic(spv::Op opcode) {
  using enum spv::Op;
  return (opcode >= OpAtomicLoad && opcode <= OpAtomicXor) || opcode == OpAtomicFAddEXT ||
         opcode == OpAtomicFMinEXT || opcode == OpAtomicFMaxEXT;
}

/// Empty for 32-bit integers, which every device has, and for vectors, whose capability is enough.
std::string atomic_feature(const Module& module, const Instruction& atomic) {
  const Instruction& pointer_type = module.definition(module.definition(atomic.ids.front()).type);
  const spv::StorageClass storage{pointer_type[1]};
  const char* place = storage == spv::StorageClass::Workgroup ? "Shared"
                      : storage == spv::StorageClass::Image   ? "Image"
                                                              : "Buffer";
  const Instruction& type = module.definition(
      atomic.opcode == spv::Op::OpAtomicStore ? module.definition(atomic.ids.back()).type : atomic.type);
  if (type.opcode == spv::Op::OpTypeInt && type[1] == 64) return fmt::format("shader{}Int64Atomics", place);
  if (type.opcode != spv::Op::OpTypeFloat) return "";
  const char* operation = atomic.opcode == spv::Op::OpAtomicFAddEXT ? "AtomicAdd"
                          : atomic.opcode > spv::Op::OpAtomicXor    ? "AtomicMinMax"
                                                                    : "Atomics";
  return fmt::format("shader{}Float{}{}", place, type[1], operation);
}

/// Whether a subgroup operation works on 8-, 16- or 64-bit integers, or on 16-bit floats.
bool has_extended_type(const Module& module, const Instruction& operation) {
  const uint32_t value = operation.ids.empty() ? operation.result : operation.ids.front();
  const Instruction& type = component_type(module, module.definition(value).type);
  return (type.opcode == spv::Op::OpTypeInt && type[1] != 32) ||
         (type.opcode == spv::Op::OpTypeFloat && type[1] == 16);
}

std::string feature_of(const Module& module, const Instruction& instruction) {
  using enum spv::Op;
  const spv::Op opcode = instruction.opcode;
  if (is_atomic(opcode)) return atomic_feature(module, instruction);
  if (opcode == OpFmaKHR) return fmt::format("shaderFmaFloat{}", component_type(module, instruction.type)[1]);
  if (opcode == OpReadClockKHR) {
    return static_cast<spv::Scope>(module.integer(instruction[2])) == spv::Scope::Device
               ? "shaderDeviceClock"
               : "shaderSubgroupClock";
  }
  const bool subgroup = (opcode >= OpGroupNonUniformElect && opcode <= OpGroupNonUniformQuadSwap) ||
                        opcode == OpGroupNonUniformRotateKHR;
  return subgroup && has_extended_type(module, instruction) ? "shaderSubgroupExtendedTypes" : "";
}

std::string feature_of_mode(const Instruction& instruction) {
  const spv::ExecutionMode mode{instruction[1]};
  if (mode == spv::ExecutionMode::LocalSizeId) return "maintenance4";
  const bool float_control =
      mode >= spv::ExecutionMode::DenormPreserve && mode <= spv::ExecutionMode::RoundingModeRTZ;
  return float_control ? float_mode_property(mode, instruction[2]) : "";
}

}  // namespace

std::set<std::string> needed_features(const Module& module, uint32_t entry) {
  std::set<std::string> features;
  for (const Instruction* instruction : module.reached_from(entry))
    features.insert(feature_of(module, *instruction));
  for (const Instruction& instruction : module.declarations()) {
    const spv::Op opcode = instruction.opcode;
    if ((opcode == spv::Op::OpExecutionMode || opcode == spv::Op::OpExecutionModeId) &&
        instruction[0] == entry)
      features.insert(feature_of_mode(instruction));
    const bool initialized = opcode == spv::Op::OpVariable && !instruction.ids.empty();
    if (initialized && spv::StorageClass{instruction[2]} == spv::StorageClass::Workgroup)
      features.insert("shaderZeroInitializeWorkgroupMemory");
  }
  features.erase("");
  return features;
}

std::string float_mode_property(spv::ExecutionMode mode, uint32_t width) {
  constexpr std::array kModes{"DenormPreserve", "DenormFlushToZero", "SignedZeroInfNanPreserve",
                              "RoundingModeRTE", "RoundingModeRTZ"};
  const auto index = static_cast<size_t>(mode) - static_cast<size_t>(spv::ExecutionMode::DenormPreserve);
  return fmt::format("shader{}Float{}", kModes.at(index), width);
}

}  // namespace opgate::shader
