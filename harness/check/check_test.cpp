// `opgate check` as a user runs it.
#include <gmock/gmock.h>

#include "harness/gate/decide.hpp"
#include "tests/helpers/small_kernel.hpp"

namespace opgate {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Check : public testing::SmallKernel {
 protected:
  std::string check(int status, const std::string& arguments = "") const {
    return exits(status, "check cases.json --shrink 0 " + arguments);
  }

  const std::string correct = "if (i < n) y[i] = -x[i];";
  const std::string stray_read = "float v = x[i]; if (i < n) y[i] = -v;";
  const std::string needs_32_lanes =
      "i += gl_SubgroupID * 32 + gl_SubgroupInvocationID - t; if (i < n) y[i] = -x[i];";
  const std::string wrong_with_64_lanes = "if (i < n) y[i] = gl_SubgroupSize == 64 ? x[i] : -x[i];";
};

TEST_F(Check, PassesACorrectKernelAndSaysWhatItTried) {
  write_kernel(correct);
  EXPECT_THAT(check(0), AllOf(HasSubstr("simulated devices"), HasSubstr("5 cases: 5 pass")));
}

TEST_F(Check, ShowsOneBugOnceWithItsLineAndAShrunkCase) {
  write_kernel(stray_read);
  const std::string printed = exits(1, "check cases.json --sarif r.sarif");
  const size_t at = printed.find("neg.comp:8: error: ");
  ASSERT_NE(at, std::string::npos) << printed;
  EXPECT_EQ(printed.find(": error: ", at + 12), std::string::npos) << printed;
  EXPECT_THAT(printed, HasSubstr(stray_read));
  EXPECT_THAT(folder.read("r.sarif"), HasSubstr("out_of_bounds"));

  const Result first = results().results.at(0);
  ASSERT_EQ(first.findings.size(), 1U);
  EXPECT_EQ(first.findings[0].kind, FindingKind::out_of_bounds);
  EXPECT_THAT(exits(1, "check " + first.reproducer.value()), HasSubstr("neg.comp:8: error: "));
  EXPECT_EQ(testing::shell(folder, first.rerun).status, 1) << first.rerun;
}

TEST_F(Check, SaysWhichSubgroupSizesAKernelNeeds) {
  write_kernel(wrong_with_64_lanes);
  EXPECT_THAT(check(1), HasSubstr("right with 4, 8, 16, 32 and 128 lanes; wrong with 64"));
  check(0, "--device base --device subgroup-8");
  check(1, "--device subgroup-64");
  write_kernel(needs_32_lanes);
  EXPECT_THAT(check(1), HasSubstr("wrong with 4, 8"));
}

TEST_F(Check, ALargeCaseAloneStillMeetsEveryDevice) {
  write_kernel(wrong_with_64_lanes);
  check(1, "--filter '*=100000' --steps 1");
}

TEST_F(Check, APassThatOnlyLargeCasesRunIsCheckedOnAnyBudget) {
  const std::string passes = R"("dispatches": [{"when": "in0.numel < 1000", "defines": {"LARGE": 0}},
                                               {"when": "in0.numel >= 1000", "defines": {"LARGE": 1}, "name": "large"}],)";
  write_kernel("if (i < n) y[i] = LARGE == 1 && gl_SubgroupSize == 64 ? x[i] : -x[i];", passes);
  EXPECT_THAT(check(1, "--steps 1e6"), HasSubstr("wrong with 64"));
}

TEST_F(Check, ARaceOfEqualValuesIsNotBlamedForWrongResults) {
  write_kernel("tile[0] = 1; if (i < n) y[i] = -2 * x[i];");
  for (const char* command : {"check", "run"}) {
    exits(1, std::string(command) + " cases.json --filter '*=64'");
    const Result result = results().results.at(0);
    EXPECT_EQ(result.findings.at(0).kind, FindingKind::race);
    EXPECT_EQ(result.diagnosis.value().kind, DiagnosisKind::meaning) << command;
  }
}

TEST_F(Check, ABugIsShownOnTheDeviceThatHasItMostOften) {
  write_kernel("if (i < n) y[i] = -x[n > 1 || gl_SubgroupSize == 4 ? i + 1 : i];");
  EXPECT_THAT(check(1, "--steps 1e7"),
              AllOf(HasSubstr("simulated device: base"), Not(HasSubstr("right with"))));
}

TEST_F(Check, AGeneratedCaseThatFailsCanBeRunAgain) {
  write_kernel("if (i < n) y[i] = n == 513 ? x[i] : -x[i];");
  exits(1, "check --shrink 0");
  const Results all = results();
  const auto failed = std::ranges::find_if(all.results, [](const Result& result) {
    return result.status == Status::fail && result.id.starts_with("generated/");
  });
  ASSERT_NE(failed, all.results.end());
  const testing::Outcome again = testing::shell(folder, failed->rerun);
  EXPECT_THAT(again.out, HasSubstr("1 case: 1 fail")) << again;
}

TEST_F(Check, SkipsTheDevicesThatAKernelRefusesAndSaysSo) {
  write_kernel(wrong_with_64_lanes, R"("subgroup_size": 32,)");
  EXPECT_THAT(check(0), AllOf(HasSubstr("skipped on "), HasSubstr("subgroup-64")));
}

TEST_F(Check, AKernelForAnotherSubgroupSizeMeetsTheOtherPropertiesToo) {
  write_kernel("if (i < n) y[i] = round(float(n & 1) * 0.5) - x[i];", "", "device.subgroup_size == 16");
  EXPECT_THAT(check(1), HasSubstr("subgroup-16+round-ties-away"));
}

TEST_F(Check, FailsIfNoDeviceTakesTheKernel) {
  write_kernel(correct, "", "device.subgroup_size == 3");
  check(1);
}

TEST_F(Check, CountsTheCasesThatTheBudgetLeavesOut) {
  write_kernel("if (i < n) y[i] = n > 1000 ? 0.0 : -x[i];");
  EXPECT_THAT(check(0, "--steps 2e5"), HasSubstr("1 more left out"));
  EXPECT_EQ(results().context.left_out, 1);
  EXPECT_FALSE(folder.has("opgate-out")) << "a case that was left out needs no reproducer";
  EXPECT_EQ(testing::shell(folder, "opgate report r.json").status, 0);
  check(1);
}

TEST_F(Check, ALargeCaseGetsWhatIsLeftOfTheBudget) {
  write_kernel("if (i < n) y[i] = n > 1000 ? 0.0 : -x[i];");
  check(1, "--steps 3e6 --device base");
}

TEST_F(Check, TheSmallestBudgetStillChecksSomething) {
  folder.write("cases.json",
               R"({"name": "neg", "op": "neg", "inputs": [{"shape": ["$n"]}], "sweep": {"n": [0, 5]}})");
  write_kernel(stray_read);
  check(1, "--steps 1");
  write_kernel(correct);
  check(0, "--steps 1");
}

TEST_F(Check, ChoosesTheSameCasesForAnyNumberOfWorkers) {
  write_kernel(correct);
  const auto ids_with = [&](const std::string& jobs) {
    exits(0, "check --steps 1e6 --jobs " + jobs);
    EXPECT_GT(results().context.left_out, 0);
    std::vector<std::string> ids;
    for (const Result& result : results().results) ids.push_back(result.id);
    return ids;
  };
  EXPECT_EQ(ids_with("1"), ids_with("3"));
}

TEST_F(Check, AnEndlessLoopIsATimeoutThatNamesItsLine) {
  write_kernel("uint k = 1; while (k != 0) k += 2; if (i < n) y[i] = float(k) - x[i];");
  check(1, "--filter '*=64'");
  EXPECT_EQ(results().results.at(0).status, Status::timeout);
  EXPECT_THAT(results().results.at(0).message, HasSubstr("neg.comp:8"));
}

TEST_F(Check, RefusesBadOptions) {
  write_kernel(correct);
  EXPECT_THAT(check(2, "--device subgroup-3"), HasSubstr("subgroup-64"));
  EXPECT_THAT(check(2, "--steps many"), HasSubstr("--steps"));
  check(2, "--steps 0");
  check(2, "--backend cpu");
}

TEST_F(Check, APassingRunWarnsOfFindingsAndStillPasses) {
  write_kernel(stray_read);
  EXPECT_THAT(exits(0, "run cases.json"),
              AllOf(HasSubstr("neg.comp:8: warning: "), HasSubstr("opgate check ")));
  EXPECT_TRUE(gate_passes(results()));
  write_kernel(wrong_with_64_lanes);
  EXPECT_THAT(exits(0, "run cases.json"), HasSubstr("wrong with 64"));
  write_kernel(correct);
  EXPECT_THAT(exits(0, "run cases.json"), Not(HasSubstr("warning")));
}

TEST_F(Check, AWarningAboutAGeneratedCaseNamesAFileThatShowsTheFinding) {
  write_kernel(stray_read, "", "in0.numel == 777");
  exits(0, "run");
  const Results all = results();
  const auto warned =
      std::ranges::find_if(all.results, [](const Result& result) { return !result.findings.empty(); });
  ASSERT_NE(warned, all.results.end());
  EXPECT_THAT(warned->rerun, AllOf(HasSubstr("/generated_"), Not(HasSubstr("--filter"))));
  EXPECT_THAT(testing::shell(folder, warned->rerun).out, HasSubstr("1 case: 1 fail"));
}

}  // namespace
}  // namespace opgate
