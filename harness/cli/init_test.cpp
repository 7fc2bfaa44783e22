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

}  // namespace
}  // namespace opgate
