#include "reports/results/results.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <fstream>

#include "reports/render/render.hpp"
#include "support/files/files.hpp"
#include "tests/helpers/samples.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

Results read_text(const std::string& text) { return read_results(JsonReader::parse(text, "r.json")); }

TEST(Results, RoundTripThroughJson) {
  for (const Results& results : {sample_run(2), sample_bench(), sample_check(), Results{}}) {
    Results again = read_text(render_json(results));
    for (size_t i = 0; i < again.results.size(); ++i)
      again.results[i].fails_run = results.results[i].fails_run;
    EXPECT_EQ(render_json(again), render_json(results));
    EXPECT_EQ(render_console(again), render_console(results));
  }
}

TEST(Results, StoreAnInfiniteBudgetAsANumber) {
  EXPECT_EQ(dump_json(*to_json(Result{.budget_used = INFINITY}).find("budget_used")), "1e+30");
}

TEST(Results, DoNotPassUntilTheyAreJudged) {
  EXPECT_TRUE(is_failure(Result().status));
  EXPECT_EQ(Results().decision.outcome, Decision::Outcome::failed);
}

TEST(Results, StoreADiagnosisAsItsKindAndText) {
  EXPECT_EQ(*to_json(sample_failure("a")).find("diagnosis"), Json("tail: only the last 2 columns"));
  ASSERT_EQ(diagnosis_kind_names().size(), static_cast<size_t>(DiagnosisKind::other) + 1);
  EXPECT_EQ(read_diagnosis("race: a: b"), (Diagnosis{DiagnosisKind::race, "a: b"}));
  EXPECT_EQ(to_string(read_diagnosis("a_later_kind: text")), "a_later_kind: text");
}

TEST(Results, OpenFromAFileLargerThanTheLimitForOtherJson) {
  const testing::TempFolder folder;
  Results run = sample_run(0);
  run.results[0].message = "MESSAGE";
  std::string text = render_json(run);
  text.insert(text.find("MESSAGE"), "long ").insert(text.rfind(']'), kMaxJsonBytes, ' ');
  std::ofstream(folder.path("large.json")) << text;
  EXPECT_EQ(open_results(folder.path("large.json")).results.results.at(0).message, "long MESSAGE");
}

TEST(Results, InAFileAreRefusedAtTheirPlace) {
  const testing::TempFolder folder;
  const auto refusal = [&](const std::string& head, const std::string& second) {
    const std::string text =
        "{" + head + R"(, "context": {}, "results": [{"id": "a", "status": "pass"}, )" + second + "]}";
    return message_of([&] { open_results(folder.write("r.json", text)); });
  };
  const std::string head = R"("format": "opgate.results", "version": 1)";
  EXPECT_THAT(refusal(head, R"({"id": "b", "status": 3})"), HasSubstr("r.json: /results/1/status"));
  EXPECT_THAT(refusal(head, R"({"id": "b", "id": "c"})"), HasSubstr("/results/1/id: the key"));
  EXPECT_THAT(refusal(head, R"({"id": "a", "status": "pass"})"), HasSubstr("appears twice"));
  EXPECT_THAT(refusal(R"("format": "other")", "3"), HasSubstr("not a results file"));
}

TEST(Results, OfTheFirstVersionStillOpen) {
  const Results results = read_text(R"({"format": "opgate.results", "version": 1,
    "context": {"device": "d", "driver": "v", "seed": 0}, "summary": {"pass": 1},
    "results": [{"id": "a", "op": "sub", "status": "pass", "message": "", "kernels": ["k"], "budget_used": 0.31,
                 "weak": false, "device_us": 12.4, "reproducer": null, "added_later": 1}]})");
  EXPECT_EQ(results.results.at(0).device_us, 12.4);
  EXPECT_EQ(results.results.at(0).status, Status::pass);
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
  full.context.strict = full.context.baseline_incomplete = full.context.allow_weak = true;
  full.context.compared = full.context.selection = "x";
  full.context.kernels = {{"k", "k.json", "0"}};
  full.context.left_out = 1;
  full.context.dispatches = {4, 3, 2, 1};
  full.context.complaints = full.context.notes = {"x"};
  full.sources = sample_check().sources;
  full.coverage = {{"k.comp", {{1, 2, {2, 0}}}}};
  full.mutation = MutationTotals{1, 2, 3, 90};
  full.mutants = {{"k.comp", 1, 2, "x", true, "a", "x"}};
  Result result = sample_failure("a");
  result.flaky = true;
  result.kernel = "k";
  result.weakness = Weakness::zeros_pass;
  result.notes = {"x"};
  result.generated_case = "{}";
  result.findings = {sample_race()};
  result.findings[0].same_value = true;
  result.findings[0].condition = result.findings[0].allowed = result.findings[0].places[0].instruction = "x";
  result.device = "1: Test GPU";
  result.seconds = 0.5;
  result.change = full.results[0].change;
  result.timing = full.results[0].timing;
  result.timing->contest = "a";
  result.first_wrong_node = NodePlace{1, "add", "block.0"};
  result.timing->nodes = {{1, "add", "block.0", {"k"}, "f32[1]", 1, 1}};
  result.roundings = {"x"};
  full.results = {result};
  const JsonReader schema = JsonReader::open(OPGATE_SOURCE_DIR "/cases/schemas/results.schema.json");
  expect_same_keys(schema, JsonReader::parse(render_json(full), "r.json"));
  const JsonReader fields = schema.at("properties").at("results").at("items").at("properties");
  EXPECT_EQ(fields.at("status").at("enum").strings(), status_names());
  EXPECT_EQ(fields.at("weakness").at("enum").strings(), weakness_names());
  EXPECT_EQ(fields.at("findings").at("items").at("properties").at("kind").at("enum").strings(),
            finding_kind_names());
  EXPECT_EQ(fields.at("change").at("properties").at("trend").at("enum").strings(), trend_names());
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
