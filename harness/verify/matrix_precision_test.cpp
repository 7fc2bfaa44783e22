// A user's shader that multiplies cooperative matrices is allowed their error, with no word in its manifest.
#include <gmock/gmock.h>

#include "tests/helpers/program.hpp"

namespace opgate::testing {
namespace {

/// Computes one 8 by 8 tile of `linear`.
constexpr std::string_view kMatrixShader = R"(#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Matrix(type, use) coopmat<type, gl_ScopeSubgroup, 8, 8, use>
layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer A { float16_t a[]; };
layout(binding = 1) readonly buffer B { float16_t b[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint k; };
void main() {
  Matrix(SUM, gl_MatrixUseAccumulator) sums = Matrix(SUM, gl_MatrixUseAccumulator)(0.0);
  for (uint first = 0; first < k; first += 8) {
    Matrix(float16_t, gl_MatrixUseA) left;
    Matrix(float16_t, gl_MatrixUseB) right;
    coopMatLoad(left, a, first, k, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(right, b, first, k, gl_CooperativeMatrixLayoutColumnMajor);
    if (LOSES_TERM == 1 && first == 64 && gl_LocalInvocationID.x == 0) left[0] = float16_t(0.0);
    // For an f32 sum, this makes every product one ULP too small.
    sums = coopMatMulAdd(left, right, sums) * SUM(1.0 - 1.0 / 8388608.0);
  }
  coopMatStore(Matrix(float, gl_MatrixUseAccumulator)(sums), y, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
}
)";

std::vector<Result> matrix_results(const std::string& overrides) {
  const TempFolder folder;
  folder.write("tile.comp", kMatrixShader);
  folder.write("tile.json",
               R"({"op": "linear", "source": "tile.comp", "defines": {"SUM": "float", "LOSES_TERM": 0},
      "specialization": {"0": {"u32": "device.subgroup_size"}}, "bindings": ["in0", "in1", "out0"],
      "push_constants": [{"u32": "in0.shape[1]"}], "workgroups": [1]})");
  folder.write("cases.json", R"({"name": "tile", "op": "linear", "dtype": "f16", "fill": "exact",
      "sweep": {"k": [128, 4096]}, "inputs": [{"shape": [8, "$k"]}, {"shape": [8, "$k"]}], "outputs": [{"dtype": "f32"}]})");
  return run_results(folder, "cases.json --kernel 'tile.json#" + overrides + "'").results;
}

TEST(CooperativeMatrixShader, MayBeOneUlpLowButMayNotLoseATermOrSumInF16) {
  const auto status_is = [](Status status) { return ::testing::Field(&Result::status, status); };
  const std::vector<Result> low = matrix_results("LOSES_TERM=0");
  if (low.at(0).status == Status::unsupported) GTEST_SKIP() << low[0].message;
  EXPECT_THAT(low, ::testing::ElementsAre(status_is(Status::pass), status_is(Status::pass)));
  EXPECT_THAT(matrix_results("LOSES_TERM=1"),
              ::testing::ElementsAre(status_is(Status::fail), status_is(Status::fail)));
  EXPECT_THAT(matrix_results("SUM=float16_t"),
              ::testing::ElementsAre(status_is(Status::fail), status_is(Status::fail)));
}

}  // namespace
}  // namespace opgate::testing
