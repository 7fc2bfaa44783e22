#include "reports/results/results.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>

#include "reports/render/render.hpp"
#include "reports/results/merge.hpp"
#include "support/files/files.hpp"
#include "tests/helpers/samples.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

Results read_text(const std::string& text) { return read_results(JsonReader::parse(text, "r.json")); }

TEST(Results, RoundTripThroughJson) {
  for (const Results& results : {sample_run(2), sample_bench(), Results{}}) {
    const Results again = read_text(render_json(results));
    EXPECT_EQ(render_json(again), render_json(results));
    EXPECT_EQ(render_console(again), render_console(results));
  }
}

TEST(Results, StoreAnInfiniteBudgetAsANumber) {
  EXPECT_EQ(dump_json(*to_json(Result{.budget_used = INFINITY}).find("budget_used")), "1e+30");
}

TEST(Results, OfTheFirstVersionStillOpen) {
  const Results results = read_text(R"({"format": "opgate.results", "version": 1,
    "context": {"device": "d", "driver": "v", "seed": 0}, "summary": {"pass": 1},
    "results": [{"id": "a", "op": "sub", "status": "pass", "message": "", "kernels": ["k"], "budget_used": 0.31,
                 "weak": false, "device_us": 12.4, "reproducer": null, "added_later": 1}]})");
  EXPECT_EQ(results.results.at(0).device_us, 12.4);
  EXPECT_TRUE(gate_passes(results));
}

TEST(Results, BadFilesAreRefusedWithTheirNameAndTheCause) {
  const auto refusal = [](const std::string& text) { return message_of([&] { read_text(text); }); };
  EXPECT_THAT(refusal(render_json(sample_run(2)).substr(0, 300)),
              ::testing::ContainsRegex("^r.json:[0-9]+:.*cut off"));
  EXPECT_THAT(refusal(R"({"benchmarks": []})"), HasSubstr("r.json: not a results file"));
  EXPECT_THAT(refusal(R"({"format": "opgate.results", "version": 2})"),
              HasSubstr("r.json: written by a newer opgate"));
  Results bench = sample_bench();
  bench.results[1].timing->samples_us = {{0}};
  EXPECT_THAT(refusal(render_json(bench)),
              HasSubstr("/results/1/timing/samples_us/0/0: expected a time above"));
}

std::vector<std::string> keys_of(const JsonReader& object) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : object.members()) keys.push_back(key);
  return keys;
}

/// The schema names exactly the keys that `value` has, at every level.
void expect_same_keys(const JsonReader& schema, const JsonReader& value) {
  if (value.value().is_array()) expect_same_keys(schema.at("items"), value.elements().at(0));
  if (!value.value().is_object()) return;
  ASSERT_EQ(keys_of(schema.at("properties")), keys_of(value)) << value.pointer();
  for (const auto& [key, member] : value.members()) expect_same_keys(schema.at("properties").at(key), member);
}

TEST(Results, AgreeWithTheirSchema) {
  Results full = sample_bench();
  full.context.peak_matrix_gflop_per_s = 1;
  full.context.strict = true;
  Result result = sample_failure("a");
  result.flaky = true;
  result.device = "1: Test GPU";
  result.seconds = 0.5;
  result.change = full.results[0].change;
  result.timing = full.results[0].timing;
  result.timing->contest = "a";
  full.results = {result};
  const JsonReader schema = JsonReader::open(OPGATE_SOURCE_DIR "/cases/schemas/results.schema.json");
  expect_same_keys(schema, JsonReader::parse(render_json(full), "r.json"));
  const JsonReader fields = schema.at("properties").at("results").at("items").at("properties");
  EXPECT_EQ(fields.at("status").at("enum").strings(), status_names());
  EXPECT_EQ(fields.at("change").at("properties").at("trend").at("enum").strings(), trend_names());
}

TEST(Gate, NeedsAWholeRunInWhichSomethingRanAndNothingFailed) {
  EXPECT_TRUE(gate_passes({.results = {{.status = Status::xfail}, {.status = Status::unsupported}}}));
  EXPECT_FALSE(gate_passes({}));
  EXPECT_FALSE(gate_passes({.results = {{.status = Status::unsupported}}}));
  EXPECT_FALSE(gate_passes({.results = {{.status = Status::pass}, {.status = Status::xpass}}}));
  EXPECT_FALSE(gate_passes({.context = {.complete = false}, .results = {{.status = Status::pass}}}));
}

StoredResults shard_of_three(int64_t index) {
  return {
      fmt::format("{}.json", index),
      {.context = {.shard = index, .shards = 3, .selected = 3}, .results = {{.id = std::to_string(index)}}}};
}

TEST(Merge, JoinsShardsInAnyOrder) {
  const auto runs = merge_results({shard_of_three(3), shard_of_three(1), shard_of_three(2)}, false);
  ASSERT_EQ(runs.size(), 1U);
  EXPECT_EQ(runs[0].results.size(), 3U);
  EXPECT_TRUE(gate_passes(runs[0]));
}

TEST(Merge, RefusesShardsThatAreNotOneWholeRun) {
  const auto refusal = [](const auto& damage) {
    std::vector<StoredResults> shards{shard_of_three(1), shard_of_three(2), shard_of_three(3)};
    damage(shards);
    return message_of([&] { merge_results(shards, false); });
  };
  EXPECT_THAT(refusal([](auto& all) { all.pop_back(); }), HasSubstr("shard 3/3 is missing"));
  EXPECT_THAT(refusal([](auto& all) { all.push_back(all[1]); }), HasSubstr("shard 2/3 is repeated"));
  EXPECT_THAT(refusal([](auto& all) { all[1].results.context.complete = false; }),
              HasSubstr("2.json: shard 2/3 is incomplete"));
  EXPECT_THAT(refusal([](auto& all) { all[2].results.context.seed = 7; }), HasSubstr("their seeds, 0 and 7"));
  EXPECT_THAT(refusal([](auto& all) { all[2].results.results[0].id = "1"; }),
              HasSubstr("both hold the case"));
  EXPECT_THAT(refusal([](auto& all) { all[2].results.results.clear(); }), HasSubstr("2 of the 3 selected"));
  EXPECT_FALSE(gate_passes(merge_results({shard_of_three(1)}, true).at(0)));
}

TEST(Merge, OrdersRunsOfOneDeviceByDate) {
  StoredResults early{"a", sample_run(1)};
  StoredResults late{"b", sample_run(2)};
  early.results.context.date = "2020-01-01T00:00:00Z";
  EXPECT_EQ(merge_results({late, early}, false).at(1).results.size(), 3U);
  late.results.context.device = "Other GPU";
  EXPECT_THAT(message_of([&] { merge_results({late, early}, false); }), HasSubstr("their devices"));
}

TEST(Files, AreReplacedWholeThroughALinkWithNothingLeftBehind) {
  const testing::TempFolder folder;
  write_file(folder.path("new/a"), "one");
  std::filesystem::create_symlink("a", folder.path("new/link"));
  write_file(folder.path("new/link"), "two");
  check_writable(folder.path("new/b"));
  EXPECT_EQ(read_file(folder.path("new/a"), 3), "two");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path("new")), {}), 2);
  EXPECT_THAT(message_of([&] { read_file(folder.path("new/a"), 2); }), HasSubstr("larger than the limit"));
  EXPECT_THAT(message_of([&] { read_file(folder.path("new"), 1 << 20); }), HasSubstr("Is a directory"));
}

TEST(Publish, ChecksPathsEarlyAndWritesTheOtherReportsIfOneFails) {
  const testing::TempFolder folder;
  EXPECT_THAT(message_of([&] { check_report_paths({.json = folder.path()}); }), HasSubstr("Is a directory"));
  EXPECT_THAT(message_of([&] { check_report_paths({.json = "-", .html = "-"}); }), HasSubstr("two reports"));
  ::testing::internal::CaptureStdout();
  EXPECT_THROW(publish(sample_run(1), {.json = folder.path(), .junit = folder.path("j.xml")}), Error);
  EXPECT_THAT(::testing::internal::GetCapturedStdout(), HasSubstr("FAILED"));
  EXPECT_THAT(read_file(folder.path("j.xml"), 1 << 20), HasSubstr("mm/tail"));
}

}  // namespace
}  // namespace opgate
