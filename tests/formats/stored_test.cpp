// Tests that the files which a release stored still work. Those files are never edited: a new version of a
// format gets a new folder.
#include <gmock/gmock.h>

#include <filesystem>

#include "reports/results/results.hpp"
#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

class Version1 : public ::testing::Test {
 protected:
  Version1() { std::filesystem::copy(testing::source_path("tests/formats/version1"), folder.path()); }

  static std::string verdicts(const Results& results) {
    std::string text;
    for (const Result& result : results.results) text += result.id + " " + to_string(result.status) + "\n";
    return text;
  }
  std::string run(const std::string& arguments) const {
    return verdicts(testing::run_results(folder, arguments));
  }

  testing::TempFolder folder;
};

TEST_F(Version1, CasesAndGoldensGiveTheStoredVerdicts) {
  const std::string stored = verdicts(open_results(folder.path("results.json")).results);
  EXPECT_THAT(stored, ::testing::EndsWith("graph pass\nstorage unsupported\nwrong fail\n"));
  EXPECT_EQ(run("cases.json --coverage results.json --timings results.json"), stored);
}

TEST_F(Version1, ExpectationsHold) {
  EXPECT_EQ(run("cases.json --filter wrong --filter golden --expectations expectations.json"),
            "golden pass\nwrong xfail\n");
}

TEST_F(Version1, ManifestsRun) {
  EXPECT_EQ(run("cases.json --kernel manifest.json --kernel fused_manifest.json"),
            "golden pass\ngraph pass\n");
}

TEST_F(Version1, AReproducerStillFails) { EXPECT_EQ(run("reproducer.json"), "wrong fail\n"); }

TEST_F(Version1, ResultsAndBaselinesKeepEveryValue) {
  for (const std::string name : {"results.json", "baseline.json"}) {
    const JsonReader file = JsonReader::open(folder.path(name));
    const JsonReader stored = file.find("opgate").value_or(file);
    const JsonReader read(to_json(read_results(file)), name);
    const auto expect_kept = [](const JsonReader& before, const JsonReader& after) {
      for (const auto& [key, value] : before.members()) {
        if (!value.value().is_null()) {
          EXPECT_EQ(dump_json(after.at(key).value()), dump_json(value.value())) << value.place();
        }
      }
    };
    expect_kept(stored.at("context"), read.at("context"));
    const std::vector<JsonReader> results = stored.at("results").elements();
    for (size_t i = 0; i < results.size(); ++i) expect_kept(results[i], read.at("results").elements().at(i));
  }
}

TEST_F(Version1, ABaselineCanBeCompared) {
  const testing::Outcome outcome = testing::shell(folder, "opgate compare baseline.json baseline.json");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("30.5 us   +0.0%"));
}

}  // namespace
}  // namespace opgate
