#include <random>

#include "backends/interpreter/code/floats.hpp"
#include "backends/interpreter/code/integers.hpp"
#include "ops/tensor/float_format.hpp"
#include "tests/helpers/interpret.hpp"

namespace opgate::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Checks that each condition holds in every invocation. `zero` and `one` are unknown to the compiler.
void expect_true(const std::vector<std::string>& conditions, const std::string& declarations = "",
                 const std::string& device = "") {
  std::string body =
      "int zero = int(x[0]); uint one = uint(x[1]); float unit = x[1]; uint lane = gl_SubgroupInvocationID, "
      "size = gl_SubgroupSize;\ny[t] = -1;\n";
  for (size_t i = 0; i < conditions.size(); ++i)
    body += "if (!(" + conditions[i] + ")) y[t] = " + std::to_string(i) + ";\n";
  const Interpreted outcome = interpret({kernel(body, declarations), 1, device});
  EXPECT_THAT(outcome.findings(), IsEmpty());
  for (const double failed : outcome.y)
    ASSERT_EQ(failed, -1) << conditions.at(static_cast<size_t>(failed)) << " on " << device;
}

TEST(Instructions, IntegersOfEveryWidth) {
  expect_true({"int8_t(zero + 127) + int8_t(1) == int8_t(-128)",
               "int(int8_t(zero - 7) / int8_t(2)) == -3",
               "int(int16_t(zero - 8) >> 1) == -4",
               "uint16_t(one + 299) * uint16_t(300) == uint16_t(24464)",
               "int16_t(zero - 1) < int16_t(0)",
               "abs(int8_t(zero - 5)) == int8_t(5)",
               "(uint64_t(one) << 40) / 3 == 366503875925ul",
               "int64_t(zero - 5) * 1000000000000l == -5000000000000l",
               "min(int64_t(zero - 1), 1l) == -1l",
               "unpack32(uint64_t(one) << 33).y == 2",
               "pack32(u8vec4(one, 2, 3, 4)) == 0x04030201",
               "unpack8(one * 0x04030201).z == uint8_t(3)",
               "pack64(u16vec4(one, 2, 3, 4)) == 0x0004000300020001ul",
               "bitfieldExtract(zero + 0xf0, 4, 4) == -1",
               "bitfieldExtract(one, zero + 32, zero) == 0",
               "bitfieldInsert(one, 7u, zero + 4, 2) == 0x31",
               "bitfieldInsert(one, 7u, zero, 32) == 7",
               "bitCount(one * 0xf0f) == 8",
               "bitfieldReverse(one) == 0x80000000u",
               "findMSB(zero - 2) == 0",
               "findMSB(one * 9) == 3",
               "findLSB(zero) == -1",
               "sign(zero - 9) == -1",
               "clamp(zero - 9, -2, 4) == -2",
               "(zero + 7) % 4 == 3",
               "carry(one) == uvec2(0, 1)",
               "wide(zero - 3) == ivec2(-1, -21)"},
              "uvec2 carry(uint a) { uint c; uint s = uaddCarry(a, ~0u, c); return uvec2(s, c); }\n"
              "ivec2 wide(int a) { int h, l; imulExtended(a, 7, h, l); return ivec2(h, l); }");
}

TEST(Instructions, FloatsOfEveryWidth) {
  expect_true({"float16_t(unit) / float16_t(3) == float16_t(0.333251953125)",
               "isinf(float16_t(unit * 65520))",
               "float(float16_t(unit * 65519)) == 65504",
               "double(unit) + 1e-12lf > 1.0lf",
               "float(uint64_t(one) << 60 | 1ul << 36 | 1) == 1152921642045800448.0",
               "int64_t(double(unit) * -1e15lf) == -1000000000000000l",
               "isnan(sqrt(-unit))",
               "!(sqrt(-unit) <= 0)",
               "sqrt(-unit) != 0",
               "mod(-unit * 7, 4) == 1",
               "fract(-unit / 4) == 0.75",
               "sign(-unit * 3) == -1",
               "step(2.0, unit) == 0",
               "smoothstep(0.0, 2.0, unit) == 0.5",
               "mix(2.0, 4.0, unit / 4) == 2.5",
               "ldexp(unit * 3, zero - 2) == 0.75",
               "split(unit * 12) == vec2(0.75, 4)",
               "whole(-unit * 2.5) == vec2(-0.5, -2)",
               "length(vec2(3, 4) * unit) == 5",
               "cross(vec3(unit, 0, 0), vec3(0, 1, 0)) == vec3(0, 0, 1)",
               "reflect(vec2(unit, -1), vec2(0, 1)) == vec2(1, 1)",
               "packHalf2x16(vec2(unit, -2)) == 0xc0003c00u",
               "packSnorm4x8(vec4(unit, -2, 0, 0.5)) == 0x4000817fu",
               "unpackUnorm2x16(one * 0xffff) == vec2(1, 0)",
               "mat2x3(unit, 2, 3, 4, 5, 6) * vec2(1, 10) == vec3(41, 52, 63)",
               "vec3(1, 10, 100) * mat2x3(unit, 2, 3, 4, 5, 6) == vec2(321, 654)",
               "transpose(mat2x3(unit, 2, 3, 4, 5, 6))[2] == vec2(3, 6)",
               "outerProduct(vec2(unit, 2), vec3(3, 4, 5))[1] == vec2(4, 8)",
               "determinant(mat3(unit, 2, 3, 0, 1, 4, 5, 6, 0)) == 1",
               "inverse(mat3(unit, 2, 3, 0, 1, 4, 5, 6, 0)) * mat3(unit, 2, 3, 0, 1, 4, 5, 6, 0) == mat3(1)"},
              "vec2 split(float a) { int e; float s = frexp(a, e); return vec2(s, e); }\n"
              "vec2 whole(float a) { float w; float f = modf(a, w); return vec2(f, w); }");
}

TEST(Instructions, SubgroupOperationsAtEverySize) {
  for (const char* device : {"subgroup-4", "base", "subgroup-64", "strided-subgroups"}) {
    expect_true(
        {"subgroupAdd(lane) == size * (size - 1) / 2",
         "subgroupExclusiveAdd(unit) == lane",
         "subgroupInclusiveMax(int8_t(-int(lane))) == int8_t(0)",
         "subgroupExclusiveMin(int16_t(lane)) == int16_t(lane == 0 ? 32767 : 0)",
         "subgroupMul(uint64_t(lane < 2 ? 1u << 20 : one)) == 1ul << 40",
         "subgroupClusteredAdd(lane, 2) == (lane | 1) * 2 - 1",
         "subgroupAny(lane == 3)",
         "!subgroupAll(lane == 3)",
         "subgroupAllEqual(vec2(unit, 2))",
         "subgroupElect() == (lane == 0)",
         "subgroupBroadcast(lane, 2) == 2",
         "lane == 0 || subgroupBroadcastFirst(lane) == 1",
         "subgroupShuffleXor(dvec2(lane, 1), 1).x == (lane ^ 1)",
         "subgroupShuffleUp(lane, min(lane, 1)) == max(lane, 1) - 1",
         "subgroupQuadSwapDiagonal(lane) == (lane ^ 3)",
         "subgroupQuadBroadcast(lane, 1) == (lane & ~3u) + 1",
         "subgroupBallotBitCount(subgroupBallot(lane % 2 == 1)) == size / 2",
         "subgroupBallotExclusiveBitCount(subgroupBallot(true)) == lane",
         "subgroupBallotFindMSB(subgroupBallot(true)) == size - 1",
         "subgroupBallotFindLSB(gl_SubgroupGeMask) == lane",
         "subgroupInverseBallot(gl_SubgroupEqMask)",
         "!subgroupBallotBitExtract(gl_SubgroupLtMask, lane)",
         "leaves(lane) == size / 4"},
        "uint leaves(uint lane) { for (uint i = 0; ; ++i) { if (lane % 4 == i) return subgroupAdd(1); } }",
        device);
  }
}

TEST(Instructions, BlocksAreReadAtTheirOwnOffsets) {
  const Interpreted outcome =
      interpret({.source = kernel("y[t] = t == 0 ? m[1][0] : t == 1 ? (m * vec2(1, 0)).z : t == 2 ? "
                                  "items[1].b[zero + 1] : items.length() * scale;",
                                  R"(
      struct Item { float a; vec2 b; };
      layout(constant_id = 3) const float scale = 1;
      layout(constant_id = 4) const int64_t base = 1;
      const int zero = int(base - 5000000000l);
      layout(binding = 0, row_major) buffer Again { mat2x3 m; Item items[]; };)"),
                 .adjust = [](Plan& plan) {
                   plan.dispatches[0].recorded.specialization = {
                       {3, Field::f32(0.5)}, {4, {.type = DType::i64, .bits = 5000000000}}};
                 }});
  EXPECT_THAT(std::span(outcome.y).first(4), ElementsAre(1, 4, 13, 7));
}

TEST(Instructions, SamplersTakeTheNearestTexelAndRepeat) {
  const Interpreted outcome = interpret({.source = R"(layout(local_size_x = 4) in;
    layout(binding = 0) uniform sampler2D x; layout(binding = 1) buffer Y { float y[]; };
    void main() { uint t = gl_LocalInvocationIndex;
      y[t] = textureLod(x, vec2(t - 0.5, 1.5) / textureSize(x, 0), 0).y;
      y[4 + t] = textureGather(x, vec2(0.5), 2)[t];
    })",
                                         .input = desc_of({2, 8}, "texture_width"),
                                         .output = desc_of({8})});
  EXPECT_THAT(outcome.y, ElementsAre(13, 9, 13, 9, 10, 14, 6, 2));
}

/// A module without line information, around a function body. %x0 and %y0 point to this invocation's
/// elements.
std::string module_with(const std::string& head, const std::string& declarations, const std::string& body) {
  return "OpCapability Shader\n" + head + R"(
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %index %x %y
    OpExecutionMode %main LocalSize 64 1 1
    OpDecorate %index BuiltIn LocalInvocationIndex
    OpDecorate %array ArrayStride 4
    OpDecorate %word_pointer ArrayStride 4
    OpDecorate %block Block
    OpMemberDecorate %block 0 Offset 0
    OpDecorate %x DescriptorSet 0
    OpDecorate %x Binding 0
    OpDecorate %y DescriptorSet 0
    OpDecorate %y Binding 1
    %void = OpTypeVoid
    %signature = OpTypeFunction %void
    %bool = OpTypeBool
    %word = OpTypeInt 32 0
    %array = OpTypeRuntimeArray %word
    %block = OpTypeStruct %array
    %block_pointer = OpTypePointer StorageBuffer %block
    %word_pointer = OpTypePointer StorageBuffer %word
    %input_pointer = OpTypePointer Input %word
    %index = OpVariable %input_pointer Input
    %x = OpVariable %block_pointer StorageBuffer
    %y = OpVariable %block_pointer StorageBuffer
    %zero = OpConstant %word 0
    %one = OpConstant %word 1
    )" + declarations +
         R"(
    %main = OpFunction %void None %signature
    %entry = OpLabel
    %t = OpLoad %word %index
    %x0 = OpAccessChain %word_pointer %x %zero %t
    %y0 = OpAccessChain %word_pointer %y %zero %t
    )" + body +
         "\nOpReturn\nOpFunctionEnd";
}

Interpreted run_module(const std::string& head, const std::string& declarations, const std::string& body) {
  const TensorDesc words = desc_of({64}, "contiguous", DType::u32);
  return interpret({.source = module_with(head, declarations, body), .input = words, .output = words});
}

TEST(Instructions, PhisOfALoopChangeTogether) {
  const Interpreted outcome = run_module("", "", R"(OpBranch %head
    %head = OpLabel
    %a = OpPhi %word %zero %entry %b %next
    %b = OpPhi %word %one %entry %a %next
    %i = OpPhi %word %zero %entry %j %next
    %j = OpIAdd %word %i %one
    %more = OpULessThan %bool %i %t
    OpLoopMerge %end %next None
    OpBranchConditional %more %next %end
    %next = OpLabel
    OpBranch %head
    %end = OpLabel
    %sum = OpIAdd %word %a %j
    OpStore %y0 %sum)");
  EXPECT_THAT(std::span(outcome.y).first(4), ElementsAre(1, 3, 3, 5));
}

TEST(Instructions, VariablePointersAreFollowedAndChecked) {
  const Interpreted outcome = run_module("OpCapability VariablePointers", "", R"(OpStore %y0 %one
    %first = OpIEqual %bool %t %zero
    %next = OpPtrAccessChain %word_pointer %x0 %one
    %chosen = OpSelect %word_pointer %first %y0 %next
    %value = OpLoad %word %chosen
    OpStore %y0 %value)");
  EXPECT_THAT(std::span(outcome.y).first(3), ElementsAre(1, 2, 3));
  EXPECT_EQ(outcome.finding().kind, FindingKind::out_of_bounds);
  // Without line information, a place gives the instruction.
  EXPECT_EQ(outcome.finding().places[0].file, "mine.spv");
  EXPECT_THAT(outcome.finding().places[0].instruction, HasSubstr("OpLoad"));
}

TEST(Instructions, PackedDotProductsSaturate) {
  const Interpreted outcome =
      run_module(R"(OpCapability DotProduct
    OpCapability DotProductInput4x8BitPacked
    OpExtension "SPV_KHR_integer_dot_product")",
                 "%a = OpConstant %word 0x01ff0203\n%top = OpConstant %word 0x7ffffff0", R"(
    %b = OpIMul %word %t %a
    %sum = OpSDotAccSat %word %a %b %top PackedVectorFormat4x8Bit
    OpStore %y0 %sum)");
  EXPECT_THAT(std::span(outcome.y).first(3), ElementsAre(0x7ffffff0, 0x7ffffff0 + 15, 0x7fffffff));
}

TEST(BadInput, AnUnknownInstructionIsNamed) {
  EXPECT_THAT(
      [] { interpret({kernel("y[t] = clock2x32ARB().x;", "#extension GL_ARB_shader_clock : require")}); },
      throws<Unsupported>("does not support OpReadClockKHR (mine.comp:"));
}

TEST(BadInput, AnEndlessLoopIsNamedByItsLine) {
  try {
    interpret(
        {"layout(local_size_x = 1024) in; layout(binding = 1) buffer Y { uint y[]; };\nvoid main() { uint s "
         "= 0;\n"
         "for (uint i = 5; i >= 0; --i)\n for (uint j = 0; j < 9; ++j) s += j;\n y[0] = s; }"});
    FAIL();
  } catch (const EndlessLoop& loop) {
    EXPECT_THAT(loop.what(), HasSubstr("mine.comp:4: this loop seems to be endless"));
    EXPECT_THAT(loop.place().source, HasSubstr("i >= 0"));
  }
}

TEST(BadInput, AHugeShaderIsRefused) {
  EXPECT_THAT([] { interpret({kernel("float big[100000000]; big[t] = 1; y[t] = big[t];")}); },
              throws<Unsupported>("too large"));
}

TEST(BadInput, AnOffsetThatWouldWrapIsPastTheLimit) {
  std::string source = module_with("", R"(%far = OpTypeStruct %word
    %far_pointer = OpTypePointer PushConstant %far
    %constants = OpVariable %far_pointer PushConstant)",
                                   "");
  source.insert(source.find("OpDecorate %block"),
                "OpDecorate %far Block\nOpMemberDecorate %far 0 Offset 4294967292\n");
  EXPECT_THAT([&] { interpret({source}); }, throws<Unsupported>("maxPushConstantsSize"));
}

TEST(Steps, AreCountedAndLimited) {
  const std::string source = kernel("if (gl_WorkGroupID.x == 0) y[t] = x[t];");
  const int64_t steps = interpret({source, 10}).seen.steps;
  EXPECT_GT(steps, interpret({source, 9}).seen.steps);
  EXPECT_EQ(interpret({.source = source, .groups = 10, .budget = steps}).usage.steps, steps);
  EXPECT_THROW(interpret({.source = source, .groups = 10, .budget = steps - 1}), OverBudget);
}

TEST(Coverage, SaysWhichLinesRan) {
  const Interpreted outcome =
      interpret({"layout(binding = 0) buffer X { float x[]; };\nvoid main() {\nif (x[1] > 0)\n x[2] = "
                 "1;\nelse\n x[3] = 1;\n}"});
  const ShaderCoverage& coverage = outcome.usage.coverage.begin()->second;
  std::array<std::vector<int64_t>, 2> lines;
  for (const BasicBlock& block : *coverage.blocks) {
    for (const auto& [file, line] : block.lines) lines[coverage.ran.count(block.label)].push_back(line);
  }
  EXPECT_THAT(lines[0], ElementsAre(7));
  EXPECT_THAT(lines[1], Contains(5));
  EXPECT_EQ(coverage.branches.size(), 1);
}

TEST(Arithmetic, NarrowFloatsRoundAsTheReferenceDoes) {
  using interpreter::Format;
  std::mt19937_64 random(1);
  for (int turn = 0; turn < 5000; ++turn) {
    const double value = std::ldexp(static_cast<double>(random() >> (turn % 2 == 0 ? 11 : 51)),
                                    static_cast<int>(random() % 340) - 220);
    for (const auto& [format, dtype] :
         {std::pair(Format::f16, DType::f16), {Format::bf16, DType::bf16}, {Format::f32, DType::f32}}) {
      ASSERT_EQ(interpreter::real_to_bits(format, -value), encode_float(dtype, -value)) << value;
      ASSERT_EQ(interpreter::real_from_bits(format,
                                            interpreter::real_to_bits(format, value, {.toward_zero = true})),
                round_to(dtype, value, Rounding::down))
          << value;
    }
  }
}

TEST(Arithmetic, NoBitThatCanChangeIsCalledDefined) {
  using interpreter::Op;
  std::mt19937_64 random(2);
  const auto some_bits = [&] {
    return (random() & random() >> random() % 64) << random() % 64 >> random() % 64;
  };
  for (int turn = 0; turn < 100000; ++turn) {
    const auto op = static_cast<Op>(random() % (static_cast<int>(Op::less_signed) + 1));
    const bool wide = turn % 2 == 0;
    const interpreter::Bits a{turn % 3 == 0 ? ~some_bits() : some_bits(), some_bits()};
    const interpreter::Bits b{turn % 5 == 0 ? ~some_bits() : some_bits(), turn % 7 < 4 ? 0 : some_bits()};
    const uint64_t changed = interpreter::integer_result(op, wide, a.value, b.value) ^
                             interpreter::integer_result(op, wide, a.value ^ (random() & a.undefined),
                                                         b.value ^ (random() & b.undefined));
    ASSERT_EQ(changed & ~interpreter::undefined_bits(op, wide, a, b), 0)
        << "op " << static_cast<int>(op) << ", turn " << turn;
  }
}

}  // namespace
}  // namespace opgate::testing
