// Tests the built-in kernels, their bounds and the interpreter against each other.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <set>

#include "backends/interpreter/interpreter_backend.hpp"
#include "backends/shader/compile.hpp"
#include "harness/select/draw_case.hpp"
#include "harness/verify/verify.hpp"
#include "ops/graph/registry.hpp"
#include "ops/plan/kernel_table.hpp"
#include "tests/helpers/cases.hpp"

namespace opgate {
namespace {

void expect_passes_on(std::string_view device, const std::string& json) {
  const auto backend = interpreter::make_interpreter_backend(interpreter::find_device(device));
  const Result result = verify(testing::case_of(json), *backend, {});
  EXPECT_EQ(result.status, Status::pass) << json << " on " << device << ": " << result.message;
}

/// Runs a case on every device that its shaders can tell from the base device. Returns false if the case is
/// of no use, because it is large or empty or the kernel refuses it.
bool check_on_all_devices(const Case& the_case) {
  std::set<interpreter::Property> visible{interpreter::Property::none, interpreter::Property::limits};
  for (const interpreter::SimulatedDevice& device : interpreter::simulated_devices()) {
    if (!visible.contains(device.property)) continue;
    const bool is_base = device.property == interpreter::Property::none;
    const auto backend = interpreter::make_interpreter_backend(device);
    if (is_base) backend->set_step_budget(5'000'000);
    Result result;
    try {
      result = verify(the_case, *backend, {});
    } catch (const OverBudget&) {
      return false;
    }
    if (is_base && (result.status == Status::unsupported || result.elements == 0)) return false;
    EXPECT_TRUE(result.status == Status::pass || result.status == Status::unsupported)
        << dump_json(to_json(the_case)) << " on " << device.name << ": " << result.message;
    visible.merge(backend->take_usage().properties);
  }
  return true;
}

TEST(SimulatedDevices, EveryBuiltInKernelPassesWithNoFinding) {
  // An old glslang has no cooperative matrices.
  std::set<std::string> done;
  if (!shader::compiles_matrices())
    done = {"attention_coopmat", "blocks_coopmat", "conv_coopmat", "matmul_coopmat"};
  // A drawn case seldom packs all its textures along one axis.
  done.insert("map_texel");
  EXPECT_TRUE(check_on_all_devices(testing::case_of(R"({"op": "add", "kernel": "map_texel",
      "layout": "texture_channels", "inputs": [{"shape": [5, 3, 7]}, {"shape": [1, 3, 1]}]})")));
  // Several ops may share a kernel, and only some of them may draw what it needs, such as quantised weights.
  std::set<std::string> all;
  for (const Op& op : all_ops()) {
    for (const std::string& kernel : kernel_names(op)) {
      all.insert(kernel);
      if (done.contains(kernel)) continue;
      Random random = Random(1).fork(kernel);
      bool checked = false;
      for (int attempt = 0; attempt < 2000 && !checked; ++attempt) {
        Case the_case = draw_case(op, kernel, random, {.plain = attempt % 2 == 0, .chains = false});
        the_case.graph.set_kernel(0, {.name = kernel});
        checked = check_on_all_devices(the_case);
      }
      if (checked) done.insert(kernel);
    }
  }
  for (const std::string& kernel : all) EXPECT_TRUE(done.contains(kernel)) << "no drawn case ran " << kernel;
}

TEST(SimulatedDevices, StrictFunctionsDoNotRelyOnRoundingToNearest) {
  for (const char* dtype : {"f32", "f64"}) {
    const auto passes = [&](const char* op, const char* rest) {
      expect_passes_on("round-toward-zero",
                       fmt::format(R"({{"op": "{}", "dtype": "{}", {}}})", op, dtype, rest));
    };
    for (const char* op : {"exp", "exp2", "expm1", "sinh", "cosh", "log1p"})
      passes(op, R"("inputs": [{"data": ["inf", "-inf", -1e-15, 3e38]}])");
    passes("pow", R"("inputs": [{"data": [2, 0.5, -1]}, {"data": ["inf", "-inf", "inf"]}])");
    passes("floor_divide", R"("fill": "wide", "inputs": [{"shape": [200]}, {"shape": [200]}])");
    passes("div", R"("attrs": {"rounding_mode": "trunc"},
                     "inputs": [{"data": [0.1, 3.3, 21, -77, 3e9]}, {"data": [0.1, 3.3, 7, 11, 3]}])");
  }
  expect_passes_on("round-toward-zero", R"({"op": "cast", "attrs": {"dtype": "f64"},
      "inputs": [{"dtype": "u64", "data": [9007199254740993, 9007199254740995, 18446744073709551615]}]})");
}

TEST(SimulatedDevices, FlushedF16SubnormalsFailNoKernel) {
  const std::string input = R"("dtype": "f16", "inputs": [{"data": [1e-6, -3e-5, 6e-8]}]})";
  for (const char* call : {R"("op": "cast", "attrs": {"dtype": "f32"})", R"("op": "sqrt")", R"("op": "sum")",
                           R"("op": "argmin")", R"("op": "clone")"}) {
    for (const char* layout : {"contiguous", "texture_width"})
      expect_passes_on("flush-f16", fmt::format(R"({{{}, "layout": "{}", {})", call, layout, input));
  }
}

TEST(SimulatedDevices, InexactCooperativeMatricesPassExactFills) {
  if (!shader::compiles_matrices()) GTEST_SKIP() << "glslang is too old";
  expect_passes_on("matrix-low",
                   R"({"op": "linear", "kernel": "matmul_coopmat", "dtype": "f16", "fill": "exact",
      "inputs": [{"shape": [16, 200]}, {"shape": [17, 200]}], "outputs": [{"dtype": "f32"}]})");
}

}  // namespace
}  // namespace opgate
