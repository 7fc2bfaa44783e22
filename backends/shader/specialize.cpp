#include "backends/shader/specialize.hpp"

#include <spirv-tools/optimizer.hpp>
#include <unordered_map>

#include "backends/shader/fields.hpp"
#include "backends/shader/reflect.hpp"
#include "support/error.hpp"

namespace opgate::shader {
namespace {

/// The field as the words of a SPIR-V literal of the scalar's type.
std::vector<uint32_t> literal_words(const Field& field, const Scalar& scalar) {
  std::vector<uint32_t> words(scalar.bytes == 8 ? 2 : 1);
  pack_field(field, scalar, std::as_writable_bytes(std::span(words)));
  if (scalar.kind == ScalarKind::signed_integer && scalar.bytes < 4) {
    const uint32_t unused_bits = 32 - 8 * scalar.bytes;
    words[0] = static_cast<uint32_t>(static_cast<int32_t>(words[0] << unused_bits) >> unused_bits);
  }
  return words;
}

}  // namespace

Spirv specialize(const Spirv& spirv, const std::map<uint32_t, Field>& values) {
  const std::map<uint32_t, Scalar> constants = reflect(spirv).specialization;
  std::unordered_map<uint32_t, std::vector<uint32_t>> literals;
  for (const auto& [id, field] : values) {
    if (constants.contains(id)) literals[id] = literal_words(field, constants.at(id));
  }

  spvtools::Optimizer optimizer(SPV_ENV_UNIVERSAL_1_6);
  std::string complaint;
  optimizer.SetMessageConsumer(
      [&](spv_message_level_t, const char*, const spv_position_t&, const char* message) {
        if (complaint.empty()) complaint = message;
      });
  optimizer.RegisterPass(spvtools::CreateSetSpecConstantDefaultValuePass(literals))
      .RegisterPass(spvtools::CreateFreezeSpecConstantValuePass())
      .RegisterPass(spvtools::CreateFoldSpecConstantOpAndCompositePass());
  spvtools::OptimizerOptions options;
  options.set_run_validator(false);  // `compile` has validated the module.
  Spirv folded{.entry = spirv.entry};
  if (!optimizer.Run(spirv.words.data(), spirv.words.size(), &folded.words, options))
    fail("SPIRV-Tools cannot apply the shader's specialization constants: {}", complaint);
  return folded;
}

}  // namespace opgate::shader
