#include "backends/shader/source_map.hpp"

#include <gmock/gmock.h>

#include <spirv-tools/libspirv.hpp>

#include "backends/shader/compile.hpp"
#include "backends/shader/reflect.hpp"
#include "backends/shader/specialize.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace opgate::shader {
namespace {

using ::testing::ElementsAre;

/// "file:line: text" for each instruction with this opcode.
std::vector<std::string> lines_of(const Spirv& spirv, spv::Op opcode, const std::string& folder = {}) {
  const SourceMap map(spirv, folder);
  std::vector<std::string> lines;
  for (const Instruction& instruction : instructions_of(spirv.words)) {
    if (instruction.opcode != opcode) continue;
    const auto line = map.line_at(instruction.offset);
    lines.push_back(line ? fmt::format("{}:{}: {}", std::filesystem::path(line->file).filename().string(),
                                       line->line, line->text)
                         : map.disassemble(instruction.offset));
  }
  return lines;
}

std::vector<std::string> variable_names(const Spirv& spirv) {
  const SourceMap map(spirv);
  std::vector<std::string> names;
  for (const Instruction& instruction : instructions_of(spirv.words)) {
    if (instruction.opcode == spv::Op::OpVariable) names.push_back(map.variable_name(instruction.result));
  }
  return names;
}

class SourceMapTest : public ::testing::Test {
 protected:
  SourceMapTest() {
    folder.write("part.glsl", "// A helper.\r\nvoid put(float v) {\r\n  y[0] = v;\r\n}\r\n");
  }

  testing::TempFolder folder;
  ShaderSource source{.path = folder.write("k.comp", ""),
                      .code = std::make_shared<std::string>(R"(#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int16_t STEP = int16_t(1);
layout(binding = 0) buffer Y { float y[]; };
shared float tile[gl_WorkGroupSize.x * 2];
#include "part.glsl"
void main() {
  if (y[1] > 0)
    tile[SLOT] = STEP;
  put(1);
})"),
                      .defines = {{"SLOT", "0"}}};
};

TEST_F(SourceMapTest, GivesTheFileLineAndTextThroughIncludesAndSpecialization) {
  const Spirv spirv = compile(source, LineInfo::keep);
  for (const Spirv& module : {spirv, specialize(spirv, {{0, Field::u32(8)}})}) {
    EXPECT_THAT(
        lines_of(module, spv::Op::OpStore),
        ElementsAre("k.comp:10:     tile[SLOT] = STEP;", "k.comp:11:   put(1);", "part.glsl:3:   y[0] = v;"));
    EXPECT_THAT(variable_names(module), ::testing::IsSupersetOf({"tile", "Y"}));
  }
}

TEST_F(SourceMapTest, WithoutLinesGivesTheInstruction) {
  compile(source, LineInfo::keep);  // The cache must keep the two modules apart.
  EXPECT_THAT(lines_of(compile(source), spv::Op::OpStore), ::testing::Contains("OpStore %param %float_1"));
}

TEST_F(SourceMapTest, SpecializingLeavesPlainConstants) {
  const Spirv folded =
      specialize(compile(source), {{0, Field::u32(8)}, {1, Field::i32(-3)}, {9, Field::u32(1)}});
  const ShaderInterface shader = reflect(folded);
  EXPECT_TRUE(shader.specialization.empty());
  EXPECT_THAT(shader.workgroup, ElementsAre(8, 1, 1));
  const Module module(folded.words);
  std::map<std::string, int64_t> constants;
  for (const Instruction& instruction : module.declarations()) {
    if (instruction.opcode == spv::Op::OpConstant)
      constants[module.name(instruction.result)] = module.integer(instruction.result);
    if (instruction.opcode == spv::Op::OpTypeArray) {
      EXPECT_EQ(module.definition(instruction[2]).opcode, spv::Op::OpConstant);
      constants["length"] = module.integer(instruction[2]);
    }
  }
  EXPECT_EQ(constants["STEP"], -3);
  EXPECT_EQ(constants["length"], 16);
}

TEST_F(SourceMapTest, ReadsNonSemanticDebugInfoLineDirectivesAndFilesOnDisk) {
  Spirv spirv{.entry = "main"};
  ASSERT_TRUE(spvtools::SpirvTools(SPV_ENV_VULKAN_1_3)
                  .Assemble(R"(
      OpCapability Shader
      %debug = OpExtInstImport "NonSemantic.Shader.DebugInfo.100"
      OpMemoryModel Logical GLSL450
      OpEntryPoint GLCompute %main "main"
      %file = OpString "k.slang"
      %part = OpString "part.glsl"
      %name = OpString "total"
      %text = OpString "// a comment
#line 1
total = 1;"
      %void = OpTypeVoid
      %signature = OpTypeFunction %void
      %uint = OpTypeInt 32 0
      %pointer = OpTypePointer Function %uint
      %one = OpConstant %uint 1
      %source = OpExtInst %void %debug DebugSource %file %text
      %local = OpExtInst %void %debug DebugLocalVariable %name %one %source %one %one %one %one
      %main = OpFunction %void None %signature
      %start = OpLabel
      %variable = OpVariable %pointer Function
      %declared = OpExtInst %void %debug DebugDeclare %local %variable %one
      %line = OpExtInst %void %debug DebugLine %source %one %one %one %one
      OpStore %variable %one
      OpLine %part 3 0
      OpStore %variable %one
      OpReturn
      OpFunctionEnd)",
                            &spirv.words));
  EXPECT_THAT(lines_of(spirv, spv::Op::OpStore, std::filesystem::path(source.path).parent_path()),
              ElementsAre("k.slang:1: total = 1;", "part.glsl:3:   y[0] = v;"));
  EXPECT_THAT(variable_names(spirv), ElementsAre("total"));
}

}  // namespace
}  // namespace opgate::shader
