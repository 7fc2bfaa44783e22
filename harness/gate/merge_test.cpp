#include "harness/gate/merge.hpp"

#include <gmock/gmock.h>

#include "harness/gate/decide.hpp"
#include "tests/helpers/samples.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

Result result_of(std::string id, Status status = Status::pass, std::string kernel = "mine") {
  return {.id = std::move(id), .status = status, .elements = 1, .kernel = std::move(kernel)};
}

std::vector<StoredResults> three_shards() {
  std::vector<StoredResults> shards;
  for (int64_t index = 1; index <= 3; ++index) {
    shards.push_back({fmt::format("{}.json", index),
                      {{.backend = "vulkan",
                        .shard = index,
                        .shards = 3,
                        .selected = 3,
                        .kernels = {{"mine", "mine.json", "1"}},
                        .selection = "abc"},
                       {result_of(std::to_string(index))}}});
  }
  return shards;
}

/// A whole run of one kernel.
StoredResults run_on_day(int day, std::vector<Result> results) {
  const Context context{
      .date = fmt::format("2030-01-0{}", day), .kernels = {{results.at(0).kernel}}, .selection = "x"};
  return {context.date, {context, std::move(results)}};
}

std::string merged_statuses(std::vector<StoredResults> files) {
  const std::vector<Results> runs = merge_results(std::move(files), false);
  std::string text;
  for (const Result& result : runs.back().results) text += result.id + ":" + to_string(result.status) + " ";
  return text + to_string(decision_for(runs.back()).outcome);
}

TEST(Merge, JoinsShardsInAnyOrder) {
  const std::vector<StoredResults> shards = three_shards();
  EXPECT_EQ(merged_statuses({shards[2], shards[0], shards[1]}), "1:pass 2:pass 3:pass passed");
}

TEST(Merge, JoinsShardsThatDoNotRecordTheirSelection) {
  std::vector<StoredResults> shards = three_shards();
  shards[0].results.context.selection.clear();
  shards[0].results.context.kernels.clear();
  shards[0].results.results[0].kernel.clear();
  EXPECT_EQ(merged_statuses(shards), "1:pass 2:pass 3:pass passed");
}

TEST(Merge, RefusesShardsThatAreNotOneWholeRun) {
  const auto refusal = [](const auto& damage) {
    std::vector<StoredResults> shards = three_shards();
    damage(shards);
    return message_of([&] { merge_results(shards, false); });
  };
  EXPECT_THAT(refusal([](auto& all) { all.pop_back(); }), HasSubstr("shard 3/3 is missing"));
  EXPECT_THAT(refusal([](auto& all) { all.push_back(all[1]); }), HasSubstr("shard 2/3 is repeated"));
  EXPECT_THAT(refusal([](auto& all) { all[1].results.context.complete = false; }),
              HasSubstr("2.json: shard 2/3 is incomplete"));
  EXPECT_THAT(refusal([](auto& all) { all[2].results.context.seed = 7; }),
              HasSubstr("their seeds (0 and 7)"));
  EXPECT_THAT(refusal([](auto& all) { all[2].results.context.backend = "cpu"; }),
              HasSubstr("their backends"));
  EXPECT_THAT(refusal([](auto& all) { all[2].results.context.selection = "d"; }), HasSubstr("which cases"));
  EXPECT_THAT(refusal([](auto& all) { all[2].results.context.kernels[0].digest = "2"; }),
              HasSubstr("their kernels"));
  EXPECT_THAT(refusal([](auto& all) { all[2].results.context.kernels.clear(); }), HasSubstr("their kernels"));
  EXPECT_THAT(refusal([](auto& all) { all[2].results.results[0].id = "1"; }),
              HasSubstr("both hold the case"));
  EXPECT_THAT(refusal([](auto& all) { all[2].results.results.clear(); }), HasSubstr("2 of the 3 selected"));
  EXPECT_FALSE(gate_passes(merge_results({three_shards()[0]}, true).at(0)));
}

TEST(Merge, JudgesShardsTogether) {
  std::vector<StoredResults> shards = three_shards();
  shards[0].results.results[0].weak = shards[1].results.results[0].weak = true;
  EXPECT_EQ(decision_for(shards[0].results).outcome, Decision::Outcome::inconclusive);
  EXPECT_THAT(merged_statuses(shards), ::testing::EndsWith(" passed"));
  shards[2].results.results[0].weak = true;
  EXPECT_THAT(merged_statuses(shards), ::testing::EndsWith(" failed"));
}

TEST(Merge, AddsUpWhatShardsLeftOutAndKeepsEachNoteOnce) {
  std::vector<StoredResults> shards = three_shards();
  for (StoredResults& shard : shards) {
    shard.results.context.selected = 9;
    shard.results.context.left_out = 2;
    shard.results.context.notes = {"note"};
  }
  const Results whole = merge_results(shards, false).at(0);
  EXPECT_EQ(whole.context.left_out, 6);
  EXPECT_EQ(whole.context.notes.size(), 1U);
  EXPECT_TRUE(gate_passes(whole));
}

TEST(Merge, KeepsAFailureUntilALaterRunOfThatCaseOnThatKernelReplacesIt) {
  const StoredResults early = run_on_day(1, {result_of("a", Status::fail), result_of("b")});
  EXPECT_EQ(merged_statuses({run_on_day(2, {result_of("b"), result_of("c")}), early}),
            "a:fail b:pass c:pass failed");
  EXPECT_EQ(merged_statuses({run_on_day(2, {result_of("a")}), early}), "b:pass a:pass passed");
  EXPECT_EQ(merged_statuses({early, run_on_day(2, {result_of("a", Status::pass, "other")})}),
            "a/kernel=mine:fail b:pass a:pass failed");
}

TEST(Merge, TakesFuzzedCasesOfOtherSeedsAsOtherCases) {
  std::vector<StoredResults> files{run_on_day(1, {result_of("a", Status::fail)}),
                                   run_on_day(2, {result_of("a")})};
  files[0].results.context.command = files[1].results.context.command = "fuzz";
  files[0].results.context.seed = 5;
  EXPECT_EQ(merged_statuses(files), "a/seed=5:fail a:pass failed");
}

TEST(Merge, GivesEarlierRunsOfOneDeviceAsHistory) {
  const StoredResults early = run_on_day(1, {result_of("a", Status::fail)});
  StoredResults late = run_on_day(2, {result_of("a"), result_of("b")});
  const std::vector<Results> runs = merge_results({late, early}, false);
  ASSERT_EQ(runs.size(), 2U);
  EXPECT_EQ(runs[0].results.size(), 1U);
  EXPECT_TRUE(gate_passes(runs[1]));
  EXPECT_THAT(runs[1].context.notes, ::testing::ElementsAre(HasSubstr("replaced 1 earlier failure")));
  late.results.context.device = "Other GPU";
  EXPECT_THAT(message_of([&] { merge_results({late, early}, false); }), HasSubstr("their devices"));
}

}  // namespace
}  // namespace opgate
