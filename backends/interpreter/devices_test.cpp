#include <cmath>
#include <limits>
#include <set>

#include "backends/shader/compile.hpp"
#include "support/error.hpp"
#include "tests/helpers/interpret.hpp"

namespace opgate::testing {
namespace {

using interpreter::Property;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// An expression of the floats a, b and c.
double value_on(const std::string& device, const std::string& expression, std::vector<double> operands,
                const std::string& declarations = "") {
  operands.resize(64);
  const Interpreted outcome =
      interpret({.source = kernel("float a = x[0], b = x[1], c = x[2]; y[t] = float(" + expression + ");",
                                  declarations),
                 .device = device,
                 .values = operands});
  EXPECT_THAT(outcome.findings(), IsEmpty());
  return outcome.y[0];
}

std::string execution_mode(int capability, int mode) {
  return "#extension GL_EXT_spirv_intrinsics : require\nspirv_execution_mode(extensions = "
         "[\"SPV_KHR_float_controls\"], capabilities = [" +
         std::to_string(capability) + "], " + std::to_string(mode) + ", 32);";
}

TEST(Devices, AreFoundByName) {
  std::set<std::string> names;
  for (const interpreter::SimulatedDevice& device : interpreter::simulated_devices()) {
    EXPECT_TRUE(names.insert(device.name).second);
    EXPECT_EQ(interpreter::find_device(device.name).value, device.value);
    EXPECT_EQ(device.value == interpreter::base_value(device.property), device.property == Property::none);
  }
  const interpreter::SimulatedDevice joined = interpreter::find_device("subgroup-16+flush-f32");
  EXPECT_EQ(joined.behaviour.subgroup_size, 16);
  EXPECT_TRUE(joined.behaviour.flush_subnormals);
  EXPECT_FALSE(interpreter::find_device("subgroup-32").behaviour.other_subgroup_sizes);
  EXPECT_THAT([] { interpreter::find_device("subgroup-3"); },
              throws<Error>("the devices are: base, subgroup-4"));
}

TEST(Devices, OnlyTheLastSubgroupIsPartlyFilled) {
  const std::string source = R"(#extension GL_KHR_shader_subgroup_arithmetic : require
    layout(local_size_x = 10, local_size_y = 7) in; layout(binding = 1) buffer Y { float y[]; };
    void main() {
      uint lanes = subgroupAdd(1), expected = min(gl_SubgroupSize, 70 - gl_SubgroupID * gl_SubgroupSize);
      bool right = lanes == expected && gl_NumSubgroups == (69 + gl_SubgroupSize) / gl_SubgroupSize &&
                   gl_LocalInvocationIndex == gl_LocalInvocationID.y * 10 + gl_LocalInvocationID.x;
      y[gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID] = right ? float(gl_LocalInvocationIndex) : -1;
    })";
  const auto order = [&](const std::string& device) {
    return interpret({.source = source, .device = device, .output = desc_of({70})}).y;
  };
  for (const char* device :
       {"base", "subgroup-4", "subgroup-8", "subgroup-16", "subgroup-64", "subgroup-128"})
    EXPECT_EQ(order(device), ramp(70)) << device;
  EXPECT_EQ(order("reversed-subgroups"), ramp(70, 69, -1));
  const std::vector<double> strided = order("strided-subgroups");
  EXPECT_THAT(strided, ::testing::UnorderedElementsAreArray(ramp(70)));
  EXPECT_EQ(strided[1], 3);
}

TEST(Devices, SkipWhatTheyCannotRun) {
  const auto required = [](const std::string& device) {
    return interpret({.source = kernel("y[t] = gl_SubgroupSize;"),
                      .device = device,
                      .adjust = [](Plan& plan) { plan.dispatches[0].recorded.subgroup_size = 16; }})
        .y[0];
  };
  EXPECT_EQ(required("base"), 16);
  EXPECT_EQ(required("subgroup-16"), 16);
  EXPECT_THAT([&] { required("subgroup-64"); },
              throws<Unsupported>("subgroup size of 16, which the device does not have"));
  EXPECT_THAT([] { interpret({kernel("s[t] = 1;", "shared float s[4097];"), 1, "minimum-limits"}); },
              throws<Unsupported>("maxComputeSharedMemorySize"));
}

TEST(Devices, RoundTowardZeroUnlessTheShaderForbidsIt) {
  const double below_one = 1 - 0x1p-24;
  EXPECT_EQ(value_on("base", "a - b", {1, 1e-30}), 1);
  EXPECT_EQ(value_on("round-toward-zero", "a - b", {1, 1e-30}), below_one);
  EXPECT_EQ(value_on("round-toward-zero", "a - b", {1, 1e-30}, execution_mode(4467, 4462)), 1);
  EXPECT_EQ(value_on("base", "a - b", {1, 1e-30}, execution_mode(4468, 4463)), below_one);
  EXPECT_EQ(value_on("base", "float16_t(a)", {below_one}), 1);
  EXPECT_EQ(value_on("round-toward-zero", "float16_t(a)", {below_one}), 1 - 0x1p-11);
  EXPECT_EQ(value_on("round-toward-zero", "float16_t(a) - float16_t(b)", {1, 0x1p-20}), 1 - 0x1p-11);
  EXPECT_EQ(value_on("round-toward-zero", "uint(a) - 1", {0x1p30}), 0x1p30 - 64);
  EXPECT_EQ(value_on("round-toward-zero", "roundEven(a)", {1.5}), 2);
}

TEST(Devices, FlushSubnormalsUnlessTheShaderForbidsIt) {
  EXPECT_EQ(value_on("base", "a * b", {0x1p-126, 0.5}), 0x1p-127);
  EXPECT_EQ(value_on("flush-f32", "a * b", {0x1p-126, 0.5}), 0);
  EXPECT_EQ(value_on("flush-f32", "a * b", {0x1p-127, 4}), 0);
  EXPECT_EQ(value_on("flush-f32", "a", {0x1p-127}), 0x1p-127);
  EXPECT_EQ(value_on("flush-f32", "a * b", {0x1p-126, 0.5}, execution_mode(4464, 4459)), 0x1p-127);
  EXPECT_EQ(value_on("base", "-a", {0x1p-127}, execution_mode(4465, 4460)), 0);
  EXPECT_EQ(value_on("flush-f32", "float16_t(a)", {0x1p-20}), 0x1p-20);
  EXPECT_EQ(value_on("flush-f16", "float16_t(a)", {0x1p-20}), 0);
}

TEST(Devices, FuseOnlyWhereTheyMay) {
  const std::vector<double> cancelling{1 + 0x1p-13, 1 - 0x1p-13, -1};
  EXPECT_EQ(value_on("base", "a * b + c", cancelling), 0);
  EXPECT_EQ(value_on("contraction", "a * b + c", cancelling), -0x1p-26);
  EXPECT_EQ(value_on("contraction", "-c - a * b", cancelling), 0x1p-26);
  EXPECT_EQ(value_on("contraction", "f(a, b, c)", cancelling,
                     "float f(float a, float b, float c) { precise float r = a * b + c; return r; }"),
            0);
  EXPECT_EQ(value_on("base", "fma(a, b, c)", cancelling), -0x1p-26);
  EXPECT_EQ(value_on("unfused-fma", "fma(a, b, c)", cancelling), 0);
}

TEST(Devices, FunctionsStayWithinThePrecisionTable) {
  struct Row {
    const char* expression;
    double (*exact)(double);
    double (*ulps)(double);
  };
  const std::vector<Row> rows{
      {"exp(a)", std::exp, [](double a) { return 3 + 2 * a; }},
      {"log(a)", std::log, [](double) { return 3.0; }},
      {"inversesqrt(a)", [](double a) { return 1 / std::sqrt(a); }, [](double) { return 2.0; }},
      {"1 / a", [](double a) { return 1 / a; }, [](double) { return 2.5; }},
      {"atan(a)", std::atan, [](double) { return 4096.0; }}};
  const std::vector<double> inputs = ramp(64, 2.125, 0.75);
  for (const Row& row : rows) {
    for (const auto& [device, side] : {std::pair("functions-high", 1), std::pair("functions-low", -1)}) {
      const Interpreted outcome =
          interpret({.source = kernel(std::string("float a = x[t]; y[t] = ") + row.expression + ";"),
                     .device = device,
                     .values = inputs});
      for (size_t i = 0; i < inputs.size(); ++i) {
        const double exact = row.exact(inputs[i]);
        const double ulps = side * (outcome.y[i] - exact) / std::ldexp(1, std::ilogb(exact) - 23);
        EXPECT_LE(ulps, row.ulps(inputs[i])) << row.expression << " of " << inputs[i];
        EXPECT_GE(ulps, row.ulps(inputs[i]) - 2) << row.expression << " of " << inputs[i];
      }
    }
  }
  EXPECT_EQ(value_on("functions-high", "exp(a)", {0}), 1);
  EXPECT_EQ(value_on("functions-low", "a / b", {3, 8}), 0.375);
  EXPECT_NEAR(value_on("functions-high", "sin(a)", {1}) - std::sin(1), 0x1p-11, 0x1p-22);
  EXPECT_NEAR(std::sin(500) - value_on("functions-low", "sin(a)", {500}), 0x1p-11 + 500 * 0x1p-21, 0x1p-22);
}

TEST(Devices, MakeTheOtherOpenChoices) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_EQ(value_on("base", "tanh(a)", {100}), 1);
  EXPECT_TRUE(std::isnan(value_on("tanh-overflows", "tanh(a)", {100})));
  EXPECT_EQ(value_on("tanh-overflows", "tanh(a)", {20}), 1);
  EXPECT_EQ(value_on("base", "round(a)", {2.5}), 2);
  EXPECT_EQ(value_on("round-ties-away", "round(a)", {2.5}), 3);
  EXPECT_EQ(value_on("round-ties-away", "roundEven(a)", {2.5}), 2);
  EXPECT_EQ(value_on("base", "max(a, b)", {nan, 1}), 1);
  EXPECT_TRUE(std::isnan(value_on("min-max-nan", "max(a, b)", {nan, 1})));
  EXPECT_EQ(value_on("base", "floor(a / b)", {41, 41}), 1);
  EXPECT_EQ(value_on("reciprocal-division", "floor(a / b)", {41, 41}), 0);
  const std::string low = "float f(mediump float a) { mediump float r = a + a; return r; }";
  EXPECT_EQ(value_on("base", "f(a)", {2049}, low), 4098);
  EXPECT_EQ(value_on("mediump-f16", "f(a)", {2049}, low), 4096);
  const std::string ticket = kernel("if (t == 0) y[gl_WorkGroupID.x] = atomicAdd(x[0], 1.0);");
  EXPECT_EQ(interpret({ticket, 3}).y[0], 0);
  EXPECT_EQ(interpret({ticket, 3, "reverse-order"}).y[0], 2);
}

TEST(Devices, AShaderSaysWhichPropertiesItCanSee) {
  EXPECT_THAT(interpret({kernel("y[t] = x[t];")}).usage.properties, IsEmpty());
  EXPECT_THAT(interpret({kernel("y[t] = subgroupShuffleXor(x[t], 1);")}).usage.properties,
              ElementsAre(Property::subgroup_size, Property::mapping));
  EXPECT_TRUE(interpret({kernel("y[t] = round(x[t]);")}).usage.properties.contains(Property::round));
}

TEST(Devices, MultiplyCooperativeMatrices) {
  if (!shader::compiles_matrices()) GTEST_SKIP() << "this glslang has no cooperative matrices";
  const std::string source =
      kernel(R"(for (uint i = t; i < 256; i += 64) halves[i] = float16_t(x[i]);
    barrier();
    if (gl_SubgroupID > 0) return;
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> a;
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> b;
    coopMatLoad(a, halves, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(b, halves, 0, 16, gl_CooperativeMatrixLayoutColumnMajor);
    coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> c = coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>(1);
    c = coopMatMulAdd(a, b, c);
    for (int i = 0; i < c.length(); ++i) c[i] *= 2;
    coopMatStore(c, y, 0, 16, gl_CooperativeMatrixLayoutRowMajor);)",
             "#extension GL_KHR_cooperative_matrix : require\nshared float16_t halves[256];");
  std::vector<double> expected(256, 2);
  for (int at = 0; at < 256 * 16; ++at) {
    const int term = 2 * (at / 256 * 16 + at % 16) * (at % 256);
    expected[at / 16] += term;
  }
  const auto product = [&](const std::string& device) {
    return interpret({source, 1, device, desc_of({256}), desc_of({256})});
  };
  for (const char* device : {"base", "subgroup-4", "subgroup-64", "matrix-by-columns"}) {
    const Interpreted outcome = product(device);
    EXPECT_THAT(outcome.findings(), IsEmpty());
    EXPECT_EQ(outcome.y, expected) << device;
  }
  EXPECT_EQ(product("matrix-low").y[0], std::nextafter(static_cast<float>(expected[0]), 0.0F));
  // 64 invocations fill only half of such a subgroup.
  EXPECT_THAT(product("subgroup-128").finding().message, HasSubstr("inactive"));
}

}  // namespace
}  // namespace opgate::testing
