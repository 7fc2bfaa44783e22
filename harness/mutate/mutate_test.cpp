// `opgate mutate` as a user runs it.
#include <gmock/gmock.h>

#include "tests/helpers/small_kernel.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

class Mutate : public testing::SmallKernel {
 protected:
  Mutate() {
    folder.write("cases.json",
                 R"({"name": "neg", "op": "neg", "inputs": [{"shape": ["$n"]}], "sweep": {"n": [5, 200]}})");
  }

  std::string mutate(int status, const std::string& arguments = "") const {
    return exits(status, "mutate cases.json --shrink 0 " + arguments);
  }

  /// How the mutant was caught, or "survived", or "absent".
  std::string fate(const std::string& change) const {
    const Results all = results();
    const auto found = std::ranges::find(all.mutants, change, &Mutant::change);
    return found == all.mutants.end() ? "absent" : found->caught ? found->how : "survived";
  }
};

TEST_F(Mutate, ListsWhatSurvivesAndSaysHowTheRestWasCaught) {
  write_kernel(
      "if (i < n) tile[t] = x[i];\nbarrier();\nuint j = i - t + (63 - t);\nif (j < n) y[j] = -tile[63 - "
      "t];\nif (n > 900)\n y[j] += 0.5;");
  const std::string printed = mutate(0);
  EXPECT_EQ(fate("`barrier()` dropped"), "race");
  EXPECT_EQ(fate("the test `i < n` is always true"), "out_of_bounds");
  EXPECT_EQ(fate("`-` dropped"), "a wrong result");
  EXPECT_EQ(fate("`900` changed to `901`"), "survived");
  EXPECT_THAT(printed, HasSubstr("neg.comp:13:10: survived: `0.5` changed to `0.505` (no case reaches this "
                                 "line)\n   13 |  y[j] += 0.5;"));
  EXPECT_EQ(results().mutation->not_tried, 0);
  EXPECT_THAT(mutate(1, "--min-caught 100 --backend interpreter"), HasSubstr("fewer mutants were caught"));
  EXPECT_EQ(testing::shell(folder, "opgate report r.json").status, 1);
}

TEST_F(Mutate, AnEndlessLoopStopsOnTheInterpreter) {
  write_kernel("for (uint k = 0; k < n; k += 1)\n if (k == i) y[i] = -x[i];");
  mutate(0);
  EXPECT_EQ(fate("`1` changed to `0`"), "over 200 times the steps");
}

TEST_F(Mutate, ASoftwareDriverRunsTheCasesPastTheBudget) {
  folder.write(
      "cases.json",
      R"({"name": "neg", "op": "neg", "inputs": [{"shape": ["$n"]}], "sweep": {"n": [5, 200, 700000]}})");
  write_kernel("uint at = gl_GlobalInvocationID.x;\nif (i < n) y[at] = -x[at];");
  mutate(0, "--steps 1e6 --backend interpreter");
  EXPECT_EQ(fate("`at` narrowed to 16 bits"), "survived");
  mutate(0, "--steps 1e6");
  // A GPU gets only the cases that have ended on the interpreter.
  const bool is_software = results().context.device.starts_with("llvmpipe");
  EXPECT_EQ(fate("`at` narrowed to 16 bits"), is_software ? "a wrong result on the device" : "survived");
}

TEST_F(Mutate, AMutantThatIsEndlessOnlyInALargeCaseHangsOnASoftwareDriver) {
  folder.write(
      "cases.json",
      R"({"name": "neg", "op": "neg", "inputs": [{"shape": ["$n"]}], "sweep": {"n": [5, 200, 700000]}})");
  write_kernel(
      "uint at = n * gl_NumWorkGroups.y;\nuint k = 0;\nwhile (at != n) { while (at != n) y[i] = x[++k % n]; "
      "++k; }\nif (i < n) "
      "y[i] = -x[i];");
  mutate(0, "--steps 1e6");
  const bool is_software = results().context.device.starts_with("llvmpipe");
  EXPECT_EQ(fate("`at` narrowed to 16 bits"), is_software ? "a crash or a hang on the device" : "survived");
}

TEST_F(Mutate, CountsApartWhatGivesTheSameCodeOrDoesNotCompile) {
  write_kernel("#define UNUSED 3\nfloat v[1];\n#if 0\n y[i] = 7;\n#endif\nif (i < n) y[i] = -x[i];");
  mutate(0, "--backend interpreter");
  EXPECT_EQ(fate("`3` changed to `4`"), "absent");
  EXPECT_EQ(fate("`7` changed to `8`"), "absent");
  EXPECT_EQ(fate("`1` changed to `0`"), "absent");
  EXPECT_GE(results().mutation->same_code, 2);
  EXPECT_GE(results().mutation->did_not_compile, 1);
}

TEST_F(Mutate, ChangesIncludedFilesAndLeavesThemAsTheyWere) {
  folder.write("flip.glsl", "\xef\xbb\xbfif (i < n)\r\n  y[i] = -x[i];\r\n");
  write_kernel("#include \"flip.glsl\"");
  const std::string before = testing::shell(folder, "cat flip.glsl neg.comp").out;
  mutate(0, "--file flip.glsl --backend interpreter");
  EXPECT_EQ(fate("`-` dropped"), "a wrong result");
  for (const Mutant& mutant : results().mutants) EXPECT_THAT(mutant.file, HasSubstr("flip.glsl"));
  EXPECT_EQ(testing::shell(folder, "cat flip.glsl neg.comp").out, before);
}

TEST_F(Mutate, NeverPassesWithNothingTried) {
  write_kernel("y[i] = -x[i];");
  EXPECT_THAT(mutate(1), HasSubstr("must pass unchanged"));
  EXPECT_FALSE(results().mutation);

  write_kernel("if (i < n) y[i] = -x[i];");
  EXPECT_THAT(mutate(1, "--file other.glsl"), HasSubstr("not one mutant was tried"));
  EXPECT_THAT(mutate(1, "--seconds 1e-9"), HasSubstr("not one mutant was tried"));
  EXPECT_GT(results().mutation->not_tried, 0);
  mutate(0, "--mutants 2");
  EXPECT_EQ(results().mutants.size(), 2);
  EXPECT_EQ(testing::shell(folder, "opgate mutate").status, 2);
}

}  // namespace
}  // namespace opgate
