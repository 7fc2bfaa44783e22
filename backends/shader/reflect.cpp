#include "backends/shader/reflect.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/shader/needed_features.hpp"
#include "backends/shader/types.hpp"
#include "support/error.hpp"

namespace opgate::shader {
namespace {

/// GLSL's names, indexed by spv::ImageFormat.
constexpr std::array<std::string_view, 42> kImageFormats{"",          "rgba32f",      "rgba16f",
                                                         "r32f",      "rgba8",        "rgba8_snorm",
                                                         "rg32f",     "rg16f",        "r11f_g11f_b10f",
                                                         "r16f",      "rgba16",       "rgb10_a2",
                                                         "rg16",      "rg8",          "r16",
                                                         "r8",        "rgba16_snorm", "rg16_snorm",
                                                         "rg8_snorm", "r16_snorm",    "r8_snorm",
                                                         "rgba32i",   "rgba16i",      "rgba8i",
                                                         "r32i",      "rg32i",        "rg16i",
                                                         "rg8i",      "r16i",         "r8i",
                                                         "rgba32ui",  "rgba16ui",     "rgba8ui",
                                                         "r32ui",     "rgb10_a2ui",   "rg32ui",
                                                         "rg16ui",    "rg8ui",        "r16ui",
                                                         "r8ui",      "r64ui",        "r64i"};

/// What the entry point does with the global variables.
struct Usage {
  std::set<uint32_t> used;
  std::set<uint32_t> measured;  ///< Buffers whose length it queries.
  bool measures_images = false;
};

Usage usage_of(const Module& module, uint32_t entry) {
  Usage usage;
  for (const Instruction* instruction : module.reached_from(entry)) {
    usage.used.insert(instruction->ids.begin(), instruction->ids.end());
    switch (instruction->opcode) {
      case spv::Op::OpArrayLength:
      case spv::Op::OpUntypedArrayLengthKHR: usage.measured.insert(instruction->ids.back()); break;
      case spv::Op::OpImageSampleExplicitLod:
      case spv::Op::OpImageGather:
      case spv::Op::OpImageQuerySizeLod:
      case spv::Op::OpImageQuerySize: usage.measures_images = true; break;
      default: break;
    }
  }
  return usage;
}

spv::StorageClass storage_class_of(const Instruction& variable) { return spv::StorageClass{variable[2]}; }

/// The id of the type of the data that a variable holds.
uint32_t data_type_of(const Module& module, const Instruction& variable) {
  return variable.opcode == spv::Op::OpUntypedVariableKHR ? variable[3] : module.definition(variable.type)[2];
}

uint32_t find_entry(const Module& module, const std::string& name) {
  std::vector<std::string> names;
  for (const Instruction& instruction : module.declarations()) {
    if (instruction.opcode != spv::Op::OpEntryPoint ||
        spv::ExecutionModel{instruction[0]} != spv::ExecutionModel::GLCompute)
      continue;
    if (names.emplace_back(instruction.text(2)) == name) return instruction[1];
  }
  if (names.empty()) fail("the shader is not a compute shader");
  fail("the shader has no compute entry point \"{}\"; it has: {}", name, fmt::join(names, ", "));
}

void describe_image(const Module& module, const Instruction& image, Descriptor& descriptor) {
  descriptor.texel = scalar_of(module, image[1]).kind;
  descriptor.dims = static_cast<int>(image[2]) + 1;
  descriptor.format = kImageFormats.at(image[7]);
  const bool layered_or_multisampled = image[4] != 0 || image[5] != 0;
  if (descriptor.dims < 2 || descriptor.dims > 3 || layered_or_multisampled)
    descriptor.kind = DescriptorKind::other;
}

/// Whether a variable has a decoration, or every member of its block has.
bool all_decorated(const Module& module, uint32_t variable, const Instruction& type, spv::Decoration which) {
  if (module.decoration(variable, which)) return true;
  if (type.opcode != spv::Op::OpTypeStruct) return false;
  for (uint32_t member = 0; member + 1 < type.operands.size(); ++member) {
    if (!module.decoration(type[0], which, member)) return false;
  }
  return true;
}

Descriptor descriptor_of(const Module& module, const Instruction& variable, const Usage& usage) {
  const uint32_t id = variable[1];
  const Instruction& type = module.definition(data_type_of(module, variable));
  Descriptor descriptor{.name = module.name(id).empty() ? module.name(type[0]) : module.name(id),
                        .set = module.decoration(id, spv::Decoration::DescriptorSet).value_or(0),
                        .binding = module.decoration(id, spv::Decoration::Binding).value_or(0),
                        .used = usage.used.contains(id)};
  if (type.opcode == spv::Op::OpTypeStruct) {
    const bool storage = storage_class_of(variable) == spv::StorageClass::StorageBuffer ||
                         module.decoration(type[0], spv::Decoration::BufferBlock);
    descriptor.kind = storage ? DescriptorKind::storage_buffer : DescriptorKind::uniform_buffer;
    descriptor.block = block_of(module, type[0]);
  } else if (type.opcode == spv::Op::OpTypeSampler) {
    descriptor.kind = DescriptorKind::sampler;
  } else if (type.opcode == spv::Op::OpTypeSampledImage) {
    descriptor.kind = DescriptorKind::combined_sampler;
    describe_image(module, module.definition(type[1]), descriptor);
  } else if (type.opcode == spv::Op::OpTypeImage) {
    descriptor.kind = type[6] == 2 ? DescriptorKind::storage_image : DescriptorKind::sampled_image;
    describe_image(module, type, descriptor);
  }
  const bool storage =
      descriptor.kind == DescriptorKind::storage_buffer || descriptor.kind == DescriptorKind::storage_image;
  descriptor.readable = !all_decorated(module, id, type, spv::Decoration::NonReadable);
  descriptor.writable = storage && !all_decorated(module, id, type, spv::Decoration::NonWritable);
  descriptor.sees_size = descriptor.is_image() ? usage.measures_images : usage.measured.contains(id);
  return descriptor;
}

void merge_descriptor(Descriptor descriptor, std::vector<Descriptor>& descriptors) {
  const auto key = [](const Descriptor& each) { return std::pair(each.set, each.binding); };
  const auto at = std::ranges::lower_bound(descriptors, key(descriptor), {}, key);
  if (at == descriptors.end() || key(*at) != key(descriptor)) {
    descriptors.insert(at, std::move(descriptor));
  } else if (descriptor.used && !at->used) {
    *at = std::move(descriptor);
  } else if (descriptor.used) {
    if (at->kind != descriptor.kind) at->kind = DescriptorKind::other;
    at->readable |= descriptor.readable;
    at->writable |= descriptor.writable;
    at->sees_size |= descriptor.sees_size;
  }
}

void read_variable(const Module& module, const Instruction& variable, const Usage& usage,
                   ShaderInterface& shader) {
  const uint32_t type = data_type_of(module, variable);
  const bool used = usage.used.contains(variable[1]);
  if (module.decoration(variable[1], spv::Decoration::Binding)) {
    merge_descriptor(descriptor_of(module, variable, usage), shader.descriptors);
  } else if (storage_class_of(variable) == spv::StorageClass::PushConstant &&
             (used || !shader.push_constants)) {
    shader.push_constants = block_of(module, type);
  } else if (storage_class_of(variable) == spv::StorageClass::Workgroup && used) {
    // Shared variables that are declared as blocks all alias one another.
    const int64_t others = module.decoration(type, spv::Decoration::Block) ? 0 : shader.shared_bytes;
    shader.shared_bytes = std::max(shader.shared_bytes, others + packed_bytes(module, type));
  }
}

void read_mode(const Module& module, const Instruction& mode, ShaderInterface& shader) {
  const spv::ExecutionMode which{mode[1]};
  if (which == spv::ExecutionMode::LocalSize) {
    shader.workgroup = {mode[2], mode[3], mode[4]};
  } else if (which == spv::ExecutionMode::LocalSizeId) {
    shader.workgroup = {module.integer(mode[2]), module.integer(mode[3]), module.integer(mode[4])};
  } else if (which >= spv::ExecutionMode::DenormPreserve && which <= spv::ExecutionMode::RoundingModeRTZ) {
    shader.float_modes.emplace(which, mode[2]);
  }
}

void read_matrix(const Module& module, const Instruction& type, ShaderInterface& shader) {
  if (static_cast<spv::Scope>(module.integer(type[2])) != spv::Scope::Subgroup) return;
  const Scalar element = scalar_of(module, type[1]);
  shader.matrices.insert({module.integer(type[5]), module.integer(type[3]), module.integer(type[4]),
                          element.kind == ScalarKind::floating, element.bytes});
}

std::map<uint32_t, Scalar> apply_specialization(Module& module, const std::map<uint32_t, Field>& values) {
  std::map<uint32_t, Scalar> constants;
  for (const Instruction& constant : module.declarations()) {
    if (constant.opcode < spv::Op::OpSpecConstantTrue || constant.opcode > spv::Op::OpSpecConstant) continue;
    const auto id = module.decoration(constant[1], spv::Decoration::SpecId);
    if (!id) continue;
    const auto scalar = constants.emplace(*id, scalar_of(module, constant[0])).first;
    if (scalar->second.name.empty()) scalar->second.name = module.name(constant[1]);
    if (const auto given = values.find(*id); given != values.end()) {
      module.specialize(constant[1], static_cast<int32_t>(given->second.bits));
    }
  }
  return constants;
}

}  // namespace

ShaderInterface reflect(const Spirv& spirv, const std::map<uint32_t, Field>& specialization) {
  Module module(spirv.words);
  const uint32_t entry = find_entry(module, spirv.entry);
  const Usage usage = usage_of(module, entry);
  ShaderInterface shader{.specialization = apply_specialization(module, specialization),
                         .version = spirv.version(),
                         .features = needed_features(module, entry)};
  for (const Instruction& instruction : module.declarations()) {
    switch (instruction.opcode) {
      case spv::Op::OpCapability: shader.capabilities.push_back(spv::Capability{instruction[0]}); break;
      case spv::Op::OpExtension: shader.extensions.push_back(instruction.text(0)); break;
      case spv::Op::OpExecutionMode:
      case spv::Op::OpExecutionModeId:
        if (instruction[0] == entry) read_mode(module, instruction, shader);
        break;
      case spv::Op::OpConstantComposite:
      case spv::Op::OpSpecConstantComposite:
        // The built-in overrides the execution mode, which comes earlier in a module.
        if (module.decoration(instruction[1], spv::Decoration::BuiltIn) !=
            static_cast<uint32_t>(spv::BuiltIn::WorkgroupSize))
          break;
        for (size_t axis = 0; axis < 3; ++axis)
          shader.workgroup[axis] = module.integer(instruction[2 + axis]);
        break;
      case spv::Op::OpTypeFloat:
        if (instruction.operands.size() == 2) shader.float_widths.insert(instruction[1]);
        break;
      case spv::Op::OpTypeCooperativeMatrixKHR: read_matrix(module, instruction, shader); break;
      case spv::Op::OpVariable:
      case spv::Op::OpUntypedVariableKHR: read_variable(module, instruction, usage, shader); break;
      default: break;
    }
  }
  return shader;
}

}  // namespace opgate::shader
