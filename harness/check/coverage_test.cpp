// The coverage that `opgate check` reports, and the cases that it draws for it.
#include <gmock/gmock.h>

#include "support/files/files.hpp"
#include "tests/helpers/small_kernel.hpp"

namespace opgate {
namespace {

using ShaderReach = testing::SmallKernel;

TEST_F(ShaderReach, ReportsTheLinesAndBranchesThatNoCaseReached) {
  write_kernel(
      "if (i >= n) return;\nif (n == 777) {\n y[i] = 1;\n return;\n}\nif (n != 778) y[i] = -x[i];\nif "
      "(false) y[i] = 2;");
  const std::string printed = exits(0, "check cases.json --lcov r.info --html r.html");
  EXPECT_THAT(printed,
              ::testing::HasSubstr("neg.comp:10: note: no case reached lines 10 to 11\n   10 |  y[i] = 1;"));
  EXPECT_THAT(printed, ::testing::HasSubstr("neg.comp:13: note: no case took one way of this branch"));
  EXPECT_THAT(printed, ::testing::HasSubstr(" and 4 of 6 branches"));
  const std::string lcov = read_file(folder.path("r.info"), 1 << 20);
  EXPECT_THAT(lcov, ::testing::HasSubstr("BRDA:9,0,0,0\nBRDA:9,0,1,5\n"));
  EXPECT_THAT(lcov, ::testing::HasSubstr("DA:9,5\nDA:10,0\n"));

  // Stored results give the same tracefile, and so do their shards.
  const testing::Outcome again = testing::shell(
      folder,
      "for s in 1 2; do opgate check cases.json --kernel neg.json --shard $s/2 --json $s.json; done >&2;"
      "opgate report r.json --lcov a.info >&2 && opgate report 1.json 2.json --lcov - | cmp - a.info && cat "
      "a.info");
  EXPECT_EQ(again.out, lcov) << again;
}

TEST_F(ShaderReach, DrawsASizeAndAValueThatNoShippedCaseHas) {
  for (const char* condition : {"n == 7771", "x[i] > 1234.5 && x[i] < 1600"}) {
    write_kernel(fmt::format("if (i >= n) return;\ny[i] = -x[i];\nif ({})\n y[i] = 1;", condition));
    exits(1, "check --filter 'generated/*' --filter '*/n=5*' --shrink 0");
    const Results all = results();
    const auto failed = std::ranges::find(all.results, Status::fail, &Result::status);
    ASSERT_NE(failed, all.results.end());
    EXPECT_THAT(failed->id, ::testing::StartsWith("generated/neg/"));
    EXPECT_EQ(testing::shell(folder, failed->rerun).status, 1) << failed->rerun;
  }
}

TEST_F(ShaderReach, AnOpWithOnlyLargeCasesStillRunsOnAllDevices) {
  folder.write("cases.json", R"({"cases": [{"name": "small", "op": "neg", "inputs": [{"shape": [5]}]},
                                           {"name": "large", "op": "abs", "inputs": [{"shape": [20000]}]}]})");
  write_kernel("if (i < n) y[i] = n < 9 || gl_SubgroupSize == 64 ? -x[i] : abs(x[i]);", "", "true",
               R"(["neg", "abs"])");
  EXPECT_THAT(exits(1, "check cases.json --steps 1e6 --shrink 0"), ::testing::HasSubstr("wrong with 64"));
}

}  // namespace
}  // namespace opgate
