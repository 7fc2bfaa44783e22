// The rules choose most tilings only for large products on a large GPU. This runs each on the interpreter.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "backends/interpreter/interpreter_backend.hpp"
#include "backends/shader/compile.hpp"
#include "harness/verify/verify.hpp"
#include "ops/matmul/tilings.hpp"
#include "ops/plan/tuning.hpp"
#include "tests/helpers/cases.hpp"

namespace opgate {
namespace {

using matmul::Multiplier;
using matmul::Tiling;

class Tilings : public ::testing::Test {
 protected:
  void TearDown() override { set_tuned_values({}); }

  /// `members` are those of a case. `last_dispatch` shows that the plan is the intended one.
  static void expect_passes(const std::string& members, const std::string& last_dispatch,
                            const char* device = "base") {
    const auto backend = interpreter::make_interpreter_backend(interpreter::find_device(device));
    const std::string json =
        fmt::format(R"({{"fill": {{"kind": "exact", "variant": "small"}}, {}}})", members);
    const Result result = verify(testing::case_of(json), *backend, {});
    ASSERT_EQ(result.status, Status::pass) << json << " on " << device << ": " << result.message;
    EXPECT_EQ(result.kernels.back(), last_dispatch);
  }

  /// The products have a partial tile in each dim, and three steps of terms.
  static void check_each_tiling(Multiplier multiplier, const std::string& kernel, const char* dtype) {
    int64_t index = 0;
    for (const Tiling& t : matmul::tilings_for(multiplier)) {
      if (t.block_m < 16 &&
          multiplier == Multiplier::matrices) {  // The interpreter has no matrices of 8 by 8.
        ++index;
        continue;
      }
      const std::string start = fmt::format(R"("kernel": "{}", "dtype": "{}")", kernel, dtype);
      set_tuned_values({{"tiling", index}, {"parts", 1}});
      expect_passes(
          fmt::format(R"({0}, "op": "linear", "inputs": [{{"shape": [{1}, {3}]}}, {{"shape": [{2}, {3}]}},
                                   {{"shape": [{2}]}}])",
                      start, t.m + 3, t.n - 3, 3 * t.k - 3),
          kernel);
      set_tuned_values({{"tiling", index++}, {"parts", 2}});
      expect_passes(
          fmt::format(R"({0}, "op": "mm", "inputs": [{{"shape": [{1}, {3}]}}, {{"shape": [{3}, {2}]}}])",
                      start, t.m - 3, t.n + 8, 3 * t.k - 3),
          kernel + "_sum");
    }
  }

  static void check_convolutions(const std::string& kernel, const char* dtype) {
    for (const char* layout : {"contiguous", "channels_last"}) {
      for (const int64_t parts : {1, 3}) {
        set_tuned_values({{"parts", parts}});
        const std::string start =
            fmt::format(R"("kernel": "{}", "dtype": "{}", "layout": "{}")", kernel, dtype, layout);
        const std::string last = parts == 1 ? kernel : kernel + "_sum";
        expect_passes(start + R"(, "op": "conv2d", "attrs": {"padding": 1, "groups": 2},
            "inputs": [{"shape": [2, 96, 4, 5]}, {"shape": [8, 48, 3, 3]}, {"shape": [8]}])",
                      last);
        expect_passes(start + R"(, "op": "conv_transpose2d", "attrs": {"stride": 2, "padding": 1},
            "inputs": [{"shape": [1, 99, 3, 2]}, {"shape": [99, 5, 3, 3]}, {"shape": [5]}])",
                      last);
      }
    }
  }
};

TEST_F(Tilings, OfScalarsPassWithNoFinding) {
  check_each_tiling(Multiplier::scalars, "matmul_tiled_wide", "f32");
  check_convolutions("conv_gemm", "f32");
}

TEST_F(Tilings, OfMatricesPassWithNoFinding) {
  if (!shader::compiles_matrices()) GTEST_SKIP() << "glslang is too old";
  check_each_tiling(Multiplier::matrices, "matmul_coopmat", "f16");
  check_convolutions("conv_coopmat", "f16");
}

TEST_F(Tilings, FitTheSmallestDevice) {
  expect_passes(
      R"("op": "linear", "kernel": "matmul_tiled_wide", "inputs": [{"shape": [5, 2052]}, {"shape": [9, 2052]}])",
      "matmul_tiled_wide_sum", "minimum-limits");
}

}  // namespace
}  // namespace opgate
