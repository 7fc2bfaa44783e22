// Runs opgate on devices that differ from lavapipe in ways that Vulkan allows.

#include <gmock/gmock.h>

#include "tests/helpers/program.hpp"
#include "tests/helpers/wrapper.hpp"

namespace opgate::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

/// Buffers and images that reuse one another's memory.
constexpr std::string_view kMixedGraph = R"({
  "inputs": [{"name": "x", "shape": [3, 5, 6], "layout": "texture_width"}],
  "nodes": [{"op": "neg", "inputs": ["x"], "outputs": [{"name": "y", "layout": "contiguous"}]},
            {"op": "neg", "inputs": ["y"], "outputs": [{"name": "y", "layout": "texture_width"}]},
            {"op": "neg", "inputs": ["y"], "outputs": [{"name": "y", "layout": "texture_width"}]},
            {"op": "neg", "inputs": ["y"], "outputs": [{"name": "y", "layout": "contiguous"}]},
            {"op": "neg", "inputs": ["y"], "outputs": [{"name": "y", "layout": "contiguous"}]}]})";

class OtherDevices : public ::testing::Test {
 protected:
  /// Runs on the wrapper driver, under validation.
  std::vector<Result> run(const std::string& options, std::string_view cases,
                          const std::string& arguments = "") const {
    const WrapperDriver driver(options);
    folder.write("cases.json", cases);
    Results results = run_results(folder, "cases.json --validate " + arguments);
    EXPECT_EQ(results.context.device, "wrapped");
    return std::move(results.results);
  }

  void expect_passes(const std::string& options, std::string_view cases) const {
    const std::vector<Result> results = run(options, cases);
    EXPECT_FALSE(results.empty());
    for (const Result& result : results)
      EXPECT_EQ(result.status, Status::pass) << result.id << ": " << result.message;
  }

  /// Runs a `neg` kernel whose `declarations` come before `main`. It gives "pass", or else the message.
  std::string run_neg(const std::string& options, const std::string& declarations, const std::string& body,
                      const std::string& input = R"("shape": [5])") const {
    folder.write("k.comp", "#version 460\n" + declarations + R"(
        layout(binding = 0) buffer X { float x[]; };
        layout(binding = 1) buffer Y { float y[]; };
        void main() { const uint i = gl_WorkGroupID.x; )" +
                               body + "}");
    folder.write(
        "k.json",
        R"({"op": "neg", "source": "k.comp", "bindings": ["in0", "out0"], "workgroups": ["in0.numel"]})");
    const Result result =
        run(options, R"({"op": "neg", "inputs": [{)" + input + "}]}", "--kernel k.json").at(0);
    if (result.status == Status::pass) return "pass";
    std::string text = (result.status == Status::unsupported ? "unsupported: " : "") + result.message;
    for (const std::string& note : result.notes) text += "\n" + note;
    return text;
  }

  TempFolder folder;
};

TEST_F(OtherDevices, ImagesNeedNotBeInMemoryThatTheHostCanMap) {
  expect_passes("unmapped_images", kMixedGraph);
}

TEST_F(OtherDevices, ImagesAndBuffersNeedNotShareAMemoryType) {
  expect_passes("separate_images,min_limits", kMixedGraph);
}

TEST_F(OtherDevices, AProductIsPackedWithinTheGuaranteedWorkgroupSize) {
  const Result result = run("min_limits", R"({"op": "mm", "fill": "exact",
      "inputs": [{"shape": [259, 515], "layout": "transposed"}, {"shape": [515, 257]}]})")
                            .at(0);
  EXPECT_EQ(result.status, Status::pass) << result.message;
  EXPECT_THAT(result.kernels, ::testing::Contains("matmul_pack"));
}

TEST_F(OtherDevices, Vulkan11RunsBuiltInKernelsAndUsersShaders) {
  const std::string options = "vulkan1.1,no:VK_KHR_spirv_1_4,no:VK_KHR_driver_properties";
  expect_passes(options, R"([
      {"op": "softmax", "attrs": {"dim": 1}, "inputs": [{"shape": [3, 70], "dtype": "f16"}]},
      {"op": "add", "inputs": [{"shape": [9], "dtype": "i8"}, {"shape": [9], "dtype": "i8"}]},
      {"op": "neg", "layout": "texture_width", "inputs": [{"shape": [3, 5]}]}])");
  EXPECT_EQ(run_neg(options, "", "y[i] = -x[i];"), "pass");
  EXPECT_THAT(run_neg(options, "#extension GL_KHR_shader_subgroup_ballot : require",
                      "y[i] = subgroupBroadcast(-x[i], i / 64);"),
              HasSubstr("unsupported: k: the device has only Vulkan 1.1"));
}

TEST_F(OtherDevices, AFeatureThatSpirvDoesNotDeclareIsStillChecked) {
  const std::string scalar = R"(#extension GL_EXT_scalar_block_layout : require
      layout(binding = 0, scalar) buffer Triples { vec3 t[]; };)";
  EXPECT_EQ(run_neg("vulkan1.1", scalar, "y[i] = -t[i / 3][i % 3];"), "pass");
  EXPECT_THAT(run_neg("vulkan1.1,no:VK_EXT_scalar_block_layout", scalar, "y[i] = -t[i / 3][i % 3];"),
              HasSubstr("unsupported: k: the shader needs the feature scalarBlockLayout"));
  EXPECT_THAT(run_neg("vulkan1.1,no:VK_KHR_shader_subgroup_extended_types",
                      R"(#extension GL_KHR_shader_subgroup_arithmetic : require
                         #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
                         #extension GL_EXT_shader_subgroup_extended_types_int64 : require)",
                      "y[i] = -x[uint(subgroupMax(uint64_t(i)))];"),
              HasSubstr("unsupported: k: the shader needs the feature shaderSubgroupExtendedTypes"));
}

TEST_F(OtherDevices, AGpuThatCannotBeUsedIsNotReplacedInSilence) {
  const WrapperDriver driver("vulkan1.0");
  folder.write("case.json", R"({"op": "neg", "inputs": [{"shape": [5]}]})");
  EXPECT_THAT(shell(folder, "opgate devices").out,
              AllOf(HasSubstr("0: wrapped"), HasSubstr("unusable: it has Vulkan 1.0")));
  for (const std::string device : {"", "--device all"}) {
    const Outcome outcome = shell(folder, "opgate run case.json --jobs 1 " + device);
    EXPECT_EQ(outcome.status, 3) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("wrapped can't be used: it has Vulkan 1.0"));
  }
  EXPECT_EQ(run_results(folder, "case.json --device llvmpipe").results.at(0).status, Status::pass);
}

TEST_F(OtherDevices, ADriverThatDoesNotLoadIsNamedIfNoGpuIsLeft) {
  folder.write(
      "driver.json",
      R"({"file_format_version": "1.0.0", "ICD": {"library_path": "libabsent.so", "api_version": "1.3.0"}})");
  folder.write("case.json", R"({"op": "neg", "inputs": [{"shape": [5]}]})");
  const std::filesystem::path programs = std::filesystem::path(OPGATE_PROGRAM).parent_path();
  const auto run_beside = [&](const std::string& other) {
    return shell(folder, fmt::format("VK_DRIVER_FILES='{}:{}' opgate run case.json --jobs 1",
                                     folder.path("driver.json"), (programs / other).string()));
  };
  EXPECT_THAT(run_beside("lavapipe.json").out,
              AllOf(HasSubstr("did not load"), HasSubstr("libabsent.so"), HasSubstr("PASSED")));
  EXPECT_THAT(run_beside("wrapper.json").out,
              AllOf(::testing::Not(HasSubstr("libabsent.so")), HasSubstr("PASSED")));
}

TEST_F(OtherDevices, ValidationThatCannotHappenIsNoted) {
  folder.write("case.json", R"({"op": "neg", "inputs": [{"shape": [5]}]})");
  EXPECT_THAT(run_results(folder, "case.json --backend cpu --validate").context.notes,
              ::testing::Contains(HasSubstr("--validate has no effect")));
}

TEST_F(OtherDevices, APortabilityDriverIsFoundAndItsSubsetEnabled) {
  EXPECT_EQ(run_neg("portability", "", "y[i] = -x[i];"), "pass");
}

TEST_F(OtherDevices, Maintenance8IsEnabled) {
  EXPECT_EQ(run_neg("needs_maintenance8", "", "y[i] = -x[i];"), "pass");
}

TEST_F(OtherDevices, FloatAtomicsNeedTheFeatureOfTheirOwnStorageClass) {
  if (const WrapperDriver driver("");
      shell(folder, "opgate devices").out.find("Float32AtomicAdd") == std::string::npos)
    GTEST_SKIP() << "this lavapipe has no float atomics";
  const std::string declarations = "#extension GL_EXT_shader_atomic_float : require\nshared float s;";
  const std::string in_shared = "s = 0; atomicAdd(s, -x[i]); y[i] = s;";
  const std::string in_buffer = "y[i] = 0; atomicAdd(y[i], -x[i]);";
  EXPECT_EQ(run_neg("no_buffer_float_atomics", declarations, in_shared), "pass");
  EXPECT_EQ(run_neg("no_shared_float_atomics", declarations, in_buffer), "pass");
  EXPECT_THAT(run_neg("no_buffer_float_atomics", declarations, in_buffer),
              HasSubstr("unsupported: k: the shader needs the feature shaderBufferFloat32AtomicAdd"));
  EXPECT_THAT(run_neg("no_shared_float_atomics", declarations, in_shared),
              HasSubstr("unsupported: k: the shader needs the feature shaderSharedFloat32AtomicAdd"));
}

TEST_F(OtherDevices, AFailureThatDependsOnNanSaysWhetherItWasPromised) {
  const std::string drops_nan = "y[i] = (floatBitsToUint(x[i]) << 1) > 0xff000000u ? 0.0 : -x[i];";
  const std::string input = R"("shape": [3], "data": [1, "nan", 2])";
  const std::string requested = R"(#extension GL_EXT_spirv_intrinsics : require
      spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4466], 4461, 32);)";
  const auto plain_failure =
      AllOf(HasSubstr("are wrong"), ::testing::Not(HasSubstr("SignedZeroInfNanPreserve")));
  EXPECT_THAT(run_neg("", "", drops_nan, input), HasSubstr("does not ask for SignedZeroInfNanPreserve"));
  EXPECT_THAT(run_neg("no_nonfinite", "", drops_nan, input),
              HasSubstr("device lacks SignedZeroInfNanPreserve"));
  EXPECT_THAT(run_neg("", requested, drops_nan, input), plain_failure);
  EXPECT_THAT(run_neg("", "", "y[i] = x[i];", input), plain_failure);
  expect_passes("no_nonfinite", R"({"op": "neg", "inputs": [{"shape": [5]}]})");
}

TEST_F(OtherDevices, AnExtensionIsAvailableExactlyIfTheDeviceOffersIt) {
  const std::string declarations = R"(#extension GL_EXT_spirv_intrinsics : require
      spirv_instruction(extensions = ["SPV_GOOGLE_user_type"], id = 127) float negate(float value);)";
  EXPECT_EQ(run_neg("", declarations, "y[i] = negate(x[i]);"), "pass");
  EXPECT_THAT(run_neg("no:VK_GOOGLE_user_type", declarations, "y[i] = negate(x[i]);"),
              HasSubstr("unsupported: k: the shader's SPV_GOOGLE_user_type needs VK_GOOGLE_user_type"));
}

}  // namespace
}  // namespace opgate::testing
