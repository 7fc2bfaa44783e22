#include <gmock/gmock.h>

#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

TEST(InitCommand, WritesAManifestThatRunsAndKeepsAnExistingOne) {
  const testing::TempFolder folder;
  folder.write("lib/size.glsl", "layout(local_size_x_id = 0) in;");
  folder.write("shaders/sub.comp", R"(#version 450
    #include "size.glsl"
    layout(constant_id = 3) const bool kNegate = false;
    layout(binding = 0) writeonly buffer Z { T z[]; };
    layout(binding = 1) readonly buffer X { T x[]; };
    layout(binding = 2) readonly buffer Y { T y[]; };
    layout(binding = 4) uniform Params { uint n; float alpha; float bias; };
    void main() {
      const uint i = gl_GlobalInvocationID.x;
      if (i < n) z[i] = (kNegate ? -x[i] : x[i]) - alpha * y[i] + bias;
    })");
  folder.write("case.json",
               R"({"op": "sub", "attrs": {"alpha": 2}, "inputs": [{"shape": [3, 50]}, {"shape": "$y"}],
                                "sweep": {"y": [[3, 50], [50]]}})");
  const std::string command = "opgate init shaders/sub.comp --op sub -D T=float -I lib";
  const testing::Outcome first = testing::shell(folder, command);
  ASSERT_EQ(first.status, 0) << first;
  EXPECT_THAT(folder.read("shaders/sub.json"),
              AllOf(HasSubstr("bias: GUESS, fill this in"), HasSubstr("kNegate")));

  const Results results = testing::run_results(folder, "case.json --kernel shaders/sub.json");
  EXPECT_EQ(results.results.size(), 1) << "the shader does not broadcast";
  EXPECT_TRUE(gate_passes(results));

  folder.write("shaders/sub.json", "edited");
  EXPECT_EQ(testing::shell(folder, command).status, 2);
  EXPECT_EQ(folder.read("shaders/sub.json"), "edited");
  EXPECT_THAT(testing::shell(folder, "opgate init shaders/sub.comp --op sub -I lib -o -").err,
              HasSubstr("sub.comp:4"));
}

TEST(InitCommand, DraftsALinearKernelThatPasses) {
  const testing::TempFolder folder;
  folder.write("linear.comp", R"(#version 450
    layout(local_size_x = 8, local_size_y = 8) in;
    layout(binding = 0) readonly buffer X { float x[]; };
    layout(binding = 1) readonly buffer W { float w[]; };
    layout(binding = 2) readonly buffer B { float bias[]; };
    layout(binding = 3) writeonly buffer Y { float y[]; };
    layout(push_constant) uniform Params { uint rows, in_features, out_features; };
    void main() {
      const uvec2 at = gl_GlobalInvocationID.xy;
      if (at.x >= out_features || at.y >= rows) return;
      float sum = bias[at.x];
      for (uint k = 0; k < in_features; ++k) sum += x[at.y * in_features + k] * w[at.x * in_features + k];
      y[at.y * out_features + at.x] = sum;
    })");
  folder.write("case.json",
               R"({"op": "linear", "inputs": [{"shape": "$x"}, {"shape": [11, 7]}, {"shape": [11]}],
                                "sweep": {"x": [[7], [9, 7], [3, 5, 7]]}})");
  ASSERT_EQ(testing::shell(folder, "opgate init linear.comp --op linear").status, 0);
  EXPECT_THAT(testing::shell(folder, "opgate run case.json --kernel linear.json").out,
              HasSubstr("3 cases: 3 pass"));
}

TEST(InitCommand, PassesAddressesToPointers) {
  const testing::TempFolder folder;
  folder.write("neg.comp", R"(#version 460
    #extension GL_EXT_buffer_reference : require
    layout(local_size_x = 64) in;
    layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
    layout(push_constant) uniform Params { Floats dst; Floats src; uint n; };
    void main() {
      const uint i = gl_GlobalInvocationID.x;
      if (i < n) dst.at[i] = -src.at[i];
    })");
  folder.write("case.json", R"({"op": "neg", "inputs": [{"shape": [3, 50]}]})");
  ASSERT_EQ(testing::shell(folder, "opgate init neg.comp --op neg").status, 0);
  EXPECT_THAT(testing::shell(folder, "opgate run case.json --kernel neg.json").out,
              HasSubstr("1 case: 1 pass"));
}

}  // namespace
}  // namespace opgate
