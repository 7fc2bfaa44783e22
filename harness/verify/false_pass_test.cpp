// Wrong kernels and wrong goldens that an earlier verifier passed.
#include <gmock/gmock.h>

#include "tests/helpers/program.hpp"

namespace opgate::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class FalsePass : public ::testing::Test {
 protected:
  static std::string file(const std::string& name) {
    return source_path("tests/false_passes/" + name + ".json");
  }

  void expect_all_fail(const std::string& cases, const std::string& kernel,
                       const std::string& message) const {
    for (const Result& result : run_results(folder, cases + " --kernel " + kernel).results) {
      EXPECT_EQ(result.status, Status::fail) << result.id;
      EXPECT_THAT(result.message, HasSubstr(message));
    }
  }

  Result run_text(const std::string& json, const std::string& kernel) const {
    return run_results(folder, folder.write("case.json", json) + " --kernel " + kernel).results.at(0);
  }

  /// A kernel for `neg` that has a `once` pass and a main pass. Their statements may use the input `x`, the
  /// output `y`, the scratch buffer `s` and the index `i`.
  std::string two_passes(const std::string& once, const std::string& main) const {
    folder.write("two.comp", fmt::format(R"(#version 450
      layout(local_size_x = 1) in;
      layout(binding = 0) readonly buffer I {{ float x[]; }};
      layout(binding = 1) buffer O {{ float y[]; }};
      layout(binding = 2) buffer S {{ float s[]; }};
      void main() {{
        uint i = gl_GlobalInvocationID.x;
      #ifdef ONCE
        {}
      #else
        {}
      #endif
      }})",
                                         once, main));
    return folder.write("two.json", R"({"op": "neg", "source": "two.comp", "workgroups": ["in0.numel"],
      "bindings": ["in0", "out0", {"scratch": "4 * in0.numel", "name": "s"}],
      "dispatches": [{"name": "once", "once": true, "defines": {"ONCE": 1}}, {"name": "main"}]})");
  }

  TempFolder folder;
};

TEST_F(FalsePass, ALongSumThatIsAlwaysZeroFailsOnAnExactFill) {
  expect_all_fail(file("long_sums") + " --filter '*=100000'", file("zero_sum"), "exact fill");
}

TEST_F(FalsePass, ALongSumInF16GetsASparseFill) {
  folder.write("f16.json",
               fmt::format(R"({{"op": "sum", "source": "{}", "defines": {{"V": "0.0"}}, "workgroups": [1],
      "bindings": ["in0", "out0"], "precision": {{"accumulate": "f16"}}}})",
                           source_path("tests/false_passes/zsum.comp")));
  const Result result = run_text(
      R"({"op": "sum", "fill": {"kind": "exact", "variant": "small"}, "inputs": [{"shape": [5000]}]})",
      "f16.json");
  EXPECT_EQ(result.status, Status::fail);
  EXPECT_THAT(result.notes, Contains(HasSubstr("can't be exact")));
}

TEST_F(FalsePass, PoisonNeverPassesForANanResult) {
  for (const std::string poison : {"nan", "huge"}) {
    const Result result =
        run_text(R"({"op": "neg", "inputs": [{"data": [1, "nan", 2]}], "poison": ")" + poison + "\"}",
                 file("skipnan"));
    EXPECT_EQ(result.message, "1 of 3 elements of out0 are wrong, 1 of them unwritten");
    EXPECT_EQ(result.diagnosis.value().kind, DiagnosisKind::unwritten);
  }
}

TEST_F(FalsePass, AKernelThatIsWrongFromItsSecondRunFailsWithOrWithoutRepeat) {
  expect_all_fail(file("repeated"), file("second"), "on a later run");
  expect_all_fail(file("neg"), file("second"), "on a later run");
  expect_all_fail(file("neg") + " --backend interpreter", file("second"), "on a later run");
}

TEST_F(FalsePass, ALaterRunMustNeitherAddToItsOutputsNorSkipThem) {
  const std::string cases = file("neg") + " --filter '*=5'";
  expect_all_fail(cases, two_passes("y[i] = 0;", "y[i] -= x[i];"), "on a later run");
  expect_all_fail(cases, two_passes("s[i] = 0;", "if (s[i] == 0) y[i] = -x[i]; s[i] = 1;"), "unwritten");
  const Results correct =
      run_results(folder, cases + " --kernel " + two_passes("s[i] = -x[i];", "y[i] = s[i];"));
  EXPECT_EQ(correct.results.at(0).status, Status::pass);
}

TEST_F(FalsePass, ANonsenseGoldenAtTheEndOfADeepGraphFails) {
  const Result result = run_results(folder, file("nonsense_golden") + " --backend cpu").results.at(0);
  EXPECT_EQ(result.status, Status::fail);
  EXPECT_THAT(result.message, HasSubstr("outside the default tolerance for f32"));
}

TEST_F(FalsePass, ATruncatedStorageIsNotBlamedOnTheKernel) {
  const auto run = [&](const std::string& hex, const std::string& more) {
    return run_text(fmt::format(R"({{"op": "linear", "inputs": [{{"shape": [1, 8]}},
        {{"data": [[1, 1, 1, 1, 2, 2, 2, 2]], "storage": {{"format": "q8x8", "hex": "{}"{}}}}}]}})",
                                hex, more),
                    source_path("examples/kernels/quantised/kernel.json"));
  };
  EXPECT_EQ(run("0000803f0101010102020202", "").status, Status::pass);
  const Result truncated = run("0000803f01010101", "");
  EXPECT_EQ(truncated.status, Status::error);
  EXPECT_THAT(truncated.message, HasSubstr("the storage of in1 may be truncated"));
  EXPECT_EQ(run("0000803f01010101", R"(, "bytes": 8)").status, Status::fail);
  EXPECT_EQ(run("0000803f0101010103030303", "").status, Status::fail);
  EXPECT_THAT([&] { run("0000803f01010101", R"(, "bytes": 12)"); },
              ::testing::ThrowsMessage<Error>(HasSubstr("the storage has 8 bytes")));
}

}  // namespace
}  // namespace opgate::testing
