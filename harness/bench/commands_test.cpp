// `bench`, `compare` and `report` as a user runs them. No test depends on how long anything took.
#include <gmock/gmock.h>

#include "reports/results/results.hpp"
#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

class BenchCommands : public ::testing::Test {
 protected:
  BenchCommands() {
    folder.write("cases.json",
                 R"({"name": "neg", "op": "neg", "inputs": [{"shape": ["$n"]}], "sweep": {"n": [64, 100]}})");
    // With a STRIDE above 1 it leaves elements out.
    folder.write("neg.comp", R"(#version 450
      layout(binding = 0) readonly buffer In { float x[]; };
      layout(binding = 1) writeonly buffer Out { float y[]; };
      void main() { if (gl_WorkGroupID.x % STRIDE == 0) y[gl_WorkGroupID.x] = -x[gl_WorkGroupID.x]; })");
    folder.write("neg.json", R"({"name": "mine", "op": "neg", "source": "neg.comp", "defines": {"STRIDE": 1},
      "bindings": ["in0", "out0"], "workgroups": ["in0.numel", 1, 1]})");
  }

  testing::Outcome run(const std::string& command) const { return testing::shell(folder, command); }
  testing::Outcome bench(const std::string& arguments) const {
    return run("opgate bench cases.json --warmup 0.001 --budget 0.001 --json out.json " + arguments);
  }
  Results stored(const std::string& name = "out.json") const {
    return open_results(folder.path(name)).results;
  }

  testing::TempFolder folder;
};

TEST_F(BenchCommands, WriteGoogleBenchmarksJsonWithEveryRepetition) {
  ASSERT_EQ(bench("--backend cpu --repetitions 3").status, 0);
  const JsonReader report = JsonReader::open(folder.path("out.json"));
  EXPECT_EQ(report.at("context").at("device").string(), "cpu");
  std::vector<std::string> names;
  for (const JsonReader& entry : report.at("benchmarks").elements())
    names.push_back(entry.at("name").string());
  EXPECT_EQ(std::ranges::count(names, "neg/n=64"), 3);
  EXPECT_THAT(names, ::testing::Contains("neg/n=100_median"));

  const Result first = stored().results.at(0);
  EXPECT_EQ(first.timing->samples_us.size(), 3U);
  EXPECT_EQ(first.timing->bytes, 2 * 64 * 4);
  EXPECT_TRUE(first.timing->host_clock);
  const JsonReader median = report.at("benchmarks").elements().at(4);
  EXPECT_EQ(median.at("name").string(), "neg/n=64_median");
  EXPECT_NEAR(median.at("real_time").number(), *first.device_us, 1e-6);

  const testing::Outcome few = run("opgate compare out.json out.json");
  EXPECT_EQ(few.status, 0);
  EXPECT_THAT(few.out, HasSubstr("INCONCLUSIVE  2 cases: 2 pass; against the baseline: 2 inconclusive"));
  EXPECT_EQ(run("opgate compare out.json out.json --strict").status, 1);
}

TEST_F(BenchCommands, DoNotTimeAWrongSettingAndFindTheFastestCorrectOne) {
  const testing::Outcome outcome =
      bench("--filter neg/n=64 --kernel neg.json --tune STRIDE=1,2 --repetitions 1 --cold");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.out, ::testing::ContainsRegex("pass +neg/n=64/kernel=[^\n]*STRIDE=1[^\n]*fastest"));
  const Results results = stored();
  ASSERT_EQ(results.results.size(), 2U);
  EXPECT_TRUE(results.results[0].timing->cold);
  EXPECT_FALSE(results.results[0].timing->host_clock);
  EXPECT_EQ(results.results[1].status, Status::fail);
  EXPECT_FALSE(results.results[1].timing || results.results[1].device_us);
  EXPECT_THAT(results.results[1].rerun, HasSubstr("opgate bench"));
  EXPECT_TRUE(folder.has(results.results[1].reproducer.value()));
  EXPECT_GT(results.context.peak_gb_per_s, 0);
  EXPECT_GT(results.context.peak_gflop_per_s, 0);
  EXPECT_EQ(JsonReader::open(folder.path("out.json")).at("benchmarks").elements().size(), 1U);
}

TEST_F(BenchCommands, TimeAnotherBuildInTheSameRun) {
  folder.write("old-opgate", "#!/bin/sh\necho started >>starts\nexec opgate \"$@\"\n");
  ASSERT_EQ(run("chmod +x old-opgate").status, 0);
  const testing::Outcome outcome =
      bench("--backend cpu --against old-opgate --repetitions 5 --threshold 1e9%");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(run("wc -l <starts").out, "5\n");
  const Change change = stored().results.at(1).change.value();
  EXPECT_EQ(change.trend, Trend::same);
  EXPECT_LE(change.low.value(), change.high.value());
}

TEST_F(BenchCommands, KeepTheTimesSoFarWhenWorkersStopStarting) {
  folder.write("old-opgate", "#!/bin/sh\nmkdir once || exit 1\nexec opgate \"$@\"\n");
  ASSERT_EQ(run("chmod +x old-opgate").status, 0);
  EXPECT_EQ(bench("--backend cpu --against old-opgate").status, 1);
  EXPECT_FALSE(stored().context.complete);
  EXPECT_EQ(stored().results.at(0).timing.value().samples_us.size(), 1U);
}

TEST_F(BenchCommands, SayWhenTheBaselineKernelIsTheWrongOne) {
  bench("--filter neg/n=64 --kernel neg.json --against 'neg.json#STRIDE=2' --repetitions 5");
  const Result result = stored().results.at(0);
  EXPECT_EQ(result.change.value().trend, Trend::fixed);
  EXPECT_THAT(result.message, HasSubstr("the baseline has no time: fail"));
}

TEST_F(BenchCommands, FailAKernelThatDropsACaseWhichTheBaselineTakes) {
  folder.write("narrow.json", R"({"name": "mine", "op": "neg", "source": "neg.comp", "defines": {"STRIDE": 1},
      "when": "in0.numel == 64", "bindings": ["in0", "out0"], "workgroups": ["in0.numel", 1, 1]})");
  const testing::Outcome outcome =
      bench("--kernel narrow.json --against neg.json --repetitions 5 --threshold 1e9%");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("1 same, 1 dropped"));
}

TEST_F(BenchCommands, WarnThatStrictComparesNothingWithoutABaseline) {
  EXPECT_THAT(bench("--backend cpu --repetitions 1 --strict").err, HasSubstr("no effect without --against"));
}

TEST_F(BenchCommands, MergeShardsToTheVerdictsOfOneRun) {
  const std::string part = "opgate run cases.json --backend cpu --jobs 1 ";
  ASSERT_EQ(run(part + "--json all.json && " + part + "--shard 1/2 --json 1.json && " + part +
                "--shard 2/2 --json 2.json")
                .status,
            0);
  EXPECT_EQ(run("opgate report 2.json 1.json --json merged.json").status, 0);
  EXPECT_THAT(run("opgate compare all.json merged.json").out,
              HasSubstr("PASSED  2 cases: 2 pass; against the baseline: 2 same"));
  EXPECT_EQ(run("opgate compare all.json 1.json").status, 1);
  const testing::Outcome gap = run("opgate report 1.json");
  EXPECT_EQ(gap.status, 2);
  EXPECT_THAT(gap.err, HasSubstr("shard 2/2 is missing"));
}

TEST_F(BenchCommands, RefuseBadInputBeforeTimingAnything) {
  for (const auto& [command, message] : std::vector<std::pair<std::string, std::string>>{
           {"bench cases.json --threshold 5", "such as 5%"},
           {"bench cases.json --tune STRIDE=1,2", "needs a manifest"},
           {"bench cases.json --kernel neg.json --tune STRIDE", "NAME=VALUE"},
           {"bench cases.json --kernel neg.json --tune STRID=1", "did you mean"},
           {"bench cases.json --against absent.json", "absent.json: cannot read"},
           {"bench cases.json --kernel neg.json --against neg.json --repetitions 3",
            "--repetitions 5 or more"},
           {"bench cases.json --against ''", "the baseline is empty"},
           {"bench cases.json --against neg.json --against neg.json", "only one baseline"},
           {"bench cases.json --against matmul_tiled", "none of the ops"},
           {"compare cases.json cases.json", "cases.json: not a results file"}}) {
    const testing::Outcome outcome = run("opgate " + command);
    EXPECT_EQ(outcome.status, 2) << command;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace opgate
