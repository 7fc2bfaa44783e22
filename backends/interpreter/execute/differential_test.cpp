// Runs each instruction on the same seeded operands on the interpreter and on lavapipe.
#include <fmt/format.h>

#include <cmath>
#include <random>
#include <set>

#include "backends/interpreter/code/floats.hpp"
#include "tests/helpers/interpret.hpp"

namespace opgate::testing {
namespace {

constexpr int64_t kInvocations = 256;

/// GLSL of the operands a, b and c, which have the type T, and of `n`, which is less than the width of T.
struct Expression {
  std::string text;
  /// Zero for an exact result. Otherwise Vulkan allows an error, and this is the most for 32-bit floats,
  /// relative to the result's size or to 1, whichever is larger.
  double tolerance = 0;
};

struct Family {
  std::string type;
  int bits = 32;
  std::vector<Expression> expressions;
  std::string declarations;

  bool real() const { return type.starts_with("float"); }
};

void add(Family& family, std::initializer_list<const char*> texts, double tolerance = 0) {
  for (const char* text : texts) family.expressions.push_back({text, tolerance});
}

/// Declares a function for an instruction that GLSL does not have.
void declare(Family& family, const std::string& signature, int opcode, const std::string& qualifiers = "") {
  family.declarations += fmt::format("spirv_instruction({}id = {}) {};\n", qualifiers, opcode, signature);
}

Family integers(int bits, bool is_signed) {
  Family family{fmt::format("{}int{}_t", is_signed ? "" : "u", bits), bits};
  add(family, {"a + b",
               "a - b",
               "a * b",
               "-a",
               "~a",
               "a & b",
               "a | b",
               "a ^ b",
               "a << n",
               "a >> n",
               "a / b",
               "a % b",
               "a == b",
               "a != b",
               "a < b",
               "a <= b",
               "a > b",
               "a >= b",
               "min(a, b)",
               "max(a, b)",
               "clamp(a, b, c)",
               "mix(a, b, a < c)",
               "int8_t(a)",
               "uint16_t(a)",
               "int(a)",
               "uint64_t(a)",
               "float(a)",
               "double(a)",
               "bool(a)",
               "subgroupAdd(a)",
               "subgroupInclusiveMul(a)",
               "subgroupExclusiveMin(a)",
               "subgroupMax(a)",
               "subgroupShuffleXor(a, 1)"});
  if (is_signed) {
    declare(family, "T remainder(T a, T b)", 138);
    add(family, {"abs(a)", "sign(a)", "remainder(a, b)"});
  }
  if (bits != 32) return family;
  family.declarations += fmt::format("T high(T a, T b) {{ T h, l; {}mulExtended(a, b, h, l); return h; }}\n",
                                     is_signed ? "i" : "u");
  add(family, {"bitCount(a)", "bitfieldReverse(a)", "findLSB(a)", "findMSB(a)", "high(a, b)",
               "bitfieldExtract(a, int(n), int(b & 15))", "bitfieldInsert(a, c, int(n), int(b & 15))"});
  return family;
}

Family words() {
  Family family{"uint32_t"};
  family.declarations = R"(shared uint cells[64];
    uint carry(uint a, uint b) { uint c; uaddCarry(a, b, c); return c; }
    uint borrow(uint a, uint b) { uint c; usubBorrow(a, b, c); return c; }
    uint chosen(uint a, uint b) { switch (a % 5) { case 0: b += 1; case 1: b *= 3; break; case 3: return a; default: b = ~b; } return b; }
    #define CELL cells[gl_LocalInvocationIndex]
    #define AFTER(operation) (CELL = a, operation, CELL)
    #define VOTES subgroupBallot(a < b)
  )";
  add(family, {"carry(a, b)",
               "borrow(a, b)",
               "chosen(a, b)",
               "unpack8(a)[n % 4]",
               "pack32(u16vec2(a, b))",
               "pack64(uvec2(a, b))",
               "unpackHalf2x16(a | 0x04000400).y",
               "(a < b) ^^ (b < c)",
               "(a < b) == (b < c)",
               "any(lessThan(uvec2(a, b), uvec2(c)))",
               "all(lessThan(uvec2(a, b), uvec2(c)))",
               "AFTER(atomicAdd(CELL, b))",
               "AFTER(atomicMin(CELL, b))",
               "AFTER(atomicMax(CELL, b))",
               "AFTER(atomicAnd(CELL, b))",
               "AFTER(atomicOr(CELL, b))",
               "AFTER(atomicXor(CELL, b))",
               "AFTER(atomicCompSwap(CELL, b, c))",
               "(CELL = a, atomicExchange(CELL, b))",
               "subgroupAnd(a)",
               "subgroupInclusiveOr(a)",
               "subgroupExclusiveXor(a)",
               "subgroupExclusiveAnd(a)",
               "subgroupElect()",
               "subgroupAll(a <= b)",
               "subgroupAny(a == b)",
               "subgroupAllEqual(a > 9)",
               "subgroupBroadcast(a, 2)",
               "subgroupBroadcastFirst(a)",
               "subgroupShuffle(a, b % gl_SubgroupSize)",
               "subgroupShuffleUp(a, 1)",
               "subgroupShuffleDown(a, 2)",
               "subgroupQuadBroadcast(a, 3)",
               "subgroupQuadSwapHorizontal(a)",
               "subgroupQuadSwapVertical(a)",
               "subgroupQuadSwapDiagonal(a)",
               "a < b ? subgroupInclusiveAdd(a) : subgroupBroadcastFirst(b)",
               "VOTES.x",
               "subgroupBallotBitCount(VOTES)",
               "subgroupBallotInclusiveBitCount(VOTES)",
               "subgroupBallotExclusiveBitCount(VOTES)",
               "subgroupBallotFindLSB(VOTES)",
               "subgroupBallotFindMSB(VOTES)",
               "subgroupBallotBitExtract(VOTES, 1)",
               "subgroupInverseBallot(VOTES)",
               "gl_SubgroupGtMask.x",
               "gl_SubgroupLeMask.x",
               "gl_SubgroupID",
               "gl_NumSubgroups"});
  add(family, {"unpackSnorm4x8(a).z", "unpackUnorm4x8(a).w", "unpackSnorm2x16(a).x", "unpackUnorm2x16(a).y"},
      1e-6);
  return family;
}

/// Features that older versions of lavapipe lack are in families of their own.
Family clusters() {
  Family family{"uint32_t"};
  add(family, {"subgroupClusteredAdd(a, 2)", "subgroupClusteredMax(a, 4)"});
  return family;
}

Family dot_products() {
  Family family{"uint32_t"};
  const std::string needs = R"(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], )";
  for (int kind = 0; kind < 3; ++kind) {
    declare(family, fmt::format("uint dot{}(uint a, uint b, spirv_literal int format)", kind), 4450 + kind,
            needs);
    declare(family, fmt::format("uint add{}(uint a, uint b, uint c, spirv_literal int format)", kind),
            4453 + kind, needs);
  }
  add(family, {"dot0(a, b, 0)", "dot1(a, b, 0)", "dot2(a, b, 0)", "add0(a, b, c, 0)", "add1(a, b, c, 0)",
               "add2(a, b, c, 0)"});
  return family;
}

Family reals(int bits) {
  Family family{fmt::format("float{}_t", bits), bits};
  family.declarations = fmt::format(R"(#define V f{0}vec3
    #define M f{0}mat2
    T fraction(T a) {{ T w; return modf(a, w); }}
    T significand(T a) {{ int e; return frexp(a, e); }}
    int exponent(T a) {{ int e; frexp(a, e); return e; }}
    T odd(T a, uint n) {{ return n % 4 == 0 ? T(uintBitsToFloat(0x7f800000u | (n & 4) << 20)) : a; }}
  )",
                                    bits);
  for (int opcode = 180; opcode <= 191; ++opcode) {
    declare(family, fmt::format("bool compare{}(T a, T b)", opcode), opcode);
    family.expressions.push_back({fmt::format("compare{}(odd(a, n), b)", opcode)});
  }
  declare(family, "T number_min(T a, T b)", 79, R"(set = "GLSL.std.450", )");
  declare(family, "T number_max(T a, T b)", 80, R"(set = "GLSL.std.450", )");
  add(family, {"a + b",
               "a - b",
               "a * b",
               "-a",
               "abs(a)",
               "floor(a)",
               "ceil(a)",
               "trunc(a)",
               "roundEven(a + T(0.3))",
               "round(a + T(0.3))",
               "fract(a)",
               "sign(a)",
               "min(a, b)",
               "max(a, b)",
               "clamp(a, b, c)",
               "step(a, b)",
               "number_min(odd(a, n), b)",
               "number_max(b, odd(a, n))",
               "isnan(odd(a, n))",
               "isinf(odd(a, n))",
               "fraction(a)",
               "significand(a)",
               "exponent(a)",
               "ldexp(a, int(n % 4))",
               "int(a)",
               "uint(a)",
               "int8_t(a)",
               "int64_t(a)",
               "float(a)",
               "double(a)",
               "float16_t(a)",
               "T(int16_t(a * T(9)))",
               "transpose(M(a, b, c, a))[0][1]",
               "outerProduct(V(a, b, c), V(c, b, a))[1][2]",
               "subgroupMin(a)",
               "subgroupExclusiveMax(a)"});
  add(family,
      {"a / b", "fma(a, b, c)", "mix(a, b, fract(c))", "sqrt(a)", "inversesqrt(abs(a))", "length(V(a, b, c))",
       "distance(V(a, b, c), V(c, a, b))", "normalize(V(a, b, c)).y", "smoothstep(a, a + T(4), b)",
       "faceforward(V(a), V(b), V(c)).x", "subgroupAdd(abs(a))",
       "subgroupInclusiveMul(T(1) + fract(a) / T(8))"},
      1e-5);
  add(family,
      {"dot(V(a, b, c), V(c, a, b))", "cross(V(a, b, c), V(c, a, b)).x",
       "(M(a, b, c, a) * M(c, a, b, b))[1][0]", "(M(a, b, c, a) * V(b, c, a).xy).y",
       "determinant(M(a, b, c, a))", "inverse(M(a, T(0), c, b))[1][0]",
       "reflect(V(a, b, c), V(T(0), T(1), T(0))).y",
       "refract(V(T(0.6), T(-0.8), T(0)), V(T(0), T(1), T(0)), fract(a)).x", "mod(abs(a) + T(0.01), T(20)) "},
      2e-5);
  if (bits == 64) return family;
  // Ties are left out for f64, where lavapipe rounds -3.5 to -3.
  add(family, {"roundEven(a)"});
  add(family,
      {"exp(a)", "exp2(a)", "log(a)", "log2(a)", "pow(a, fract(b))", "sinh(a)", "cosh(a)", "tanh(a)",
       "asinh(abs(a))", "acosh(abs(a) + T(2))", "atanh(fract(a) / T(2))", "radians(a)", "degrees(a)"},
      2e-5);
  add(family,
      {"sin(a / T(3))", "cos(a / T(3))", "tan(fract(a))", "asin(fract(a))", "acos(fract(a))", "atan(a)",
       "atan(a, b)"},
      1e-3);
  if (bits == 16) return family;
  declare(family, "float quantized(float a)", 116);
  add(family, {"packSnorm4x8(vec4(a, b, c, a) / 7)", "packUnorm4x8(vec4(a, b, c, a) / 7)",
               "packSnorm2x16(vec2(a, b) / 8)", "packUnorm2x16(vec2(a, b) / 8)",
               "packHalf2x16(trunc(vec2(a, b) * 64))"});
  add(family, {"quantized(a)"}, 1e-3);
  return family;
}

/// Each result is stored as its bits, and then as the width of its float type or zero.
std::string shader_of(const Family& family) {
  std::string declarations = fmt::format(R"(#extension GL_EXT_spirv_intrinsics : require
    #extension GL_EXT_shader_subgroup_extended_types_float16 : require
    #define T {}
    u64vec2 bits(bool v) {{ return u64vec2(v ? 1 : 0, 0); }}
    u64vec2 bits(float16_t v) {{ return u64vec2(float16BitsToUint16(v), 16); }}
    u64vec2 bits(float v) {{ return u64vec2(floatBitsToUint(v), 32); }}
    u64vec2 bits(double v) {{ return u64vec2(doubleBitsToUint64(v), 64); }}
  )",
                                         family.type);
  for (const char* type : {"int8_t", "uint8_t", "int16_t", "uint16_t", "int", "uint", "int64_t", "uint64_t"})
    declarations += fmt::format("u64vec2 bits({} v) {{ return u64vec2(v, 0); }}\n", type);
  const std::string from = !family.real()      ? "T("
                           : family.bits == 16 ? "uint16BitsToFloat16(uint16_t"
                           : family.bits == 32 ? "uintBitsToFloat(uint"
                                               : "uint64BitsToDouble(";
  std::string body = fmt::format(
      "uint i = gl_GlobalInvocationID.x, n = uint(x[2 * i + 1].y) % {1};\nT a = {0}(x[2 * i].x)), b = "
      "{0}(x[2 * i].y)), c = {0}(x[2 * i + 1].x));\n",
      from, family.bits);
  for (size_t row = 0; row < family.expressions.size(); ++row)
    body += fmt::format("y[{} + i] = bits({});\n", row * kInvocations, family.expressions[row].text);
  return kernel(body, declarations + family.declarations, "u64vec2");
}

interpreter::Format real_format(uint64_t bits) {
  return bits == 16   ? interpreter::Format::f16
         : bits == 32 ? interpreter::Format::f32
                      : interpreter::Format::f64;
}

/// Integers of every size, with the extremes; or floats from 1/8 to 8, some of them whole or halves. Some are
/// equal.
std::vector<uint64_t> seeded_operands(const Family& family) {
  std::mt19937_64 random(family.bits);
  std::vector<uint64_t> all(4 * kInvocations);
  for (size_t at = 0; at < all.size(); ++at) {
    const uint64_t shift = random() % 64;
    uint64_t value = random() >> shift;
    if (random() % 4 == 0) value = ~value;
    if (random() % 8 == 0) value = (uint64_t{1} << (family.bits - 1)) - random() % 2;
    if (family.real() && at % 4 != 3) {
      const double size = std::exp2(static_cast<double>(random() >> 11) * 0x1p-53 * 6 - 3);
      value = interpreter::real_to_bits(
          real_format(family.bits),
          (shift % 2 == 0 ? 1 : -1) * (shift % 5 == 0 ? std::ceil(2 * size) / 2 : size));
    }
    all[at] = at % 4 == 1 && random() % 8 == 0 ? all[at - 1] : value;
  }
  return all;
}

bool agree(const uint64_t* ours, const uint64_t* theirs, double tolerance) {
  if (ours[1] != theirs[1]) return false;
  if (ours[0] == theirs[0]) return true;
  if (ours[1] == 0) return false;
  const double a = interpreter::real_from_bits(real_format(ours[1]), ours[0]);
  const double b = interpreter::real_from_bits(real_format(ours[1]), theirs[0]);
  // Vulkan fixes neither a NaN's bits nor, by default, the sign of a zero.
  if (a == b || (std::isnan(a) && std::isnan(b))) return true;
  return tolerance > 0 && std::abs(a - b) <= (ours[1] == 16 ? 0.07 : tolerance) * std::max(std::abs(a), 1.0);
}

class AgainstLavapipe : public ::testing::TestWithParam<std::pair<const char*, Family>> {};

TEST_P(AgainstLavapipe, DefinedResultsAreEqual) {
  const Family& family = GetParam().second;
  Backend& device = direct_backend();
  if (device.device().name.find("llvmpipe") == std::string::npos)
    GTEST_SKIP() << "other devices may round differently";
  const int64_t results = 2 * kInvocations * std::ssize(family.expressions);
  const Graph graph = graph_of(
      {.dispatches = {glsl_dispatch(shader_of(family), {Binding::input(0), Binding::output()},
                                    {kInvocations / 64, 1, 1})}},
      {desc_of({4 * kInvocations}, "contiguous", DType::u64)}, desc_of({results}, "contiguous", DType::u64));
  const std::vector<uint64_t> operands = seeded_operands(family);
  const auto run = [&](Executable& executable) {
    std::vector<uint64_t> output(results);
    executable.write(0, std::as_bytes(std::span(operands)));
    executable.run();
    executable.read(1, std::as_writable_bytes(std::span(output)));
    return output;
  };
  std::vector<uint64_t> theirs;
  try {
    theirs = run(*device.prepare(graph, {}));
  } catch (const Unsupported& missing) {
    GTEST_SKIP() << missing.what();
  }
  const auto backend = interpreter::make_interpreter_backend(
      interpreter::with_subgroup_size(interpreter::find_device(""), device.subgroup_size().value()));
  const auto executable = backend->prepare(graph, {});
  const std::vector<uint64_t> ours = run(*executable);

  std::set<int64_t> undefined;
  for (const TracedFinding& traced : executable->inspection()->findings) {
    ASSERT_TRUE(traced.finding.kind == FindingKind::undefined && !traced.reached.empty())
        << traced.finding.message;
    for (const int64_t element : traced.reached[0].elements) undefined.insert(element / 2);
  }
  for (size_t row = 0; row < family.expressions.size(); ++row) {
    const Expression& expression = family.expressions[row];
    int64_t compared = 0;
    for (int64_t i = 0; i < kInvocations; ++i) {
      const int64_t at = static_cast<int64_t>(row) * kInvocations + i;
      if (undefined.contains(at)) continue;
      ++compared;
      if (agree(&ours[2 * at], &theirs[2 * at], expression.tolerance)) continue;
      ADD_FAILURE() << fmt::format("{} of {:#x}, {:#x}, {:#x} and {} is {:#x}, and {:#x} on lavapipe",
                                   expression.text, operands[4 * i], operands[4 * i + 1], operands[4 * i + 2],
                                   static_cast<uint32_t>(operands[4 * i + 3]) % family.bits, ours[2 * at],
                                   theirs[2 * at]);
      compared = kInvocations;
      break;
    }
    EXPECT_GE(compared, kInvocations / 8) << expression.text;
  }
}

using Named = std::pair<const char*, Family>;
INSTANTIATE_TEST_SUITE_P(
    Instructions, AgainstLavapipe,
    ::testing::Values(Named("i8", integers(8, true)), Named("u8", integers(8, false)),
                      Named("i16", integers(16, true)), Named("u16", integers(16, false)),
                      Named("i32", integers(32, true)), Named("u32", integers(32, false)),
                      Named("i64", integers(64, true)), Named("u64", integers(64, false)),
                      Named("words", words()), Named("clusters", clusters()),
                      Named("dot_products", dot_products()), Named("f16", reals(16)), Named("f32", reals(32)),
                      Named("f64", reals(64))),
    [](const auto& each) { return std::string(each.param.first); });

}  // namespace
}  // namespace opgate::testing
