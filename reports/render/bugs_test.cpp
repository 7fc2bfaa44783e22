#include "reports/render/bugs.hpp"

#include <gmock/gmock.h>

#include <pugixml.hpp>

#include "reports/render/render.hpp"
#include "reports/render/text.hpp"
#include "tests/helpers/samples.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

int occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

JsonReader sarif_results(const Results& run) {
  return JsonReader::parse(render_sarif(run), "sarif").at("runs").elements().at(0).at("results");
}

TEST(Bugs, ArePrintedAsACompilerPrintsErrors) {
  EXPECT_THAT(render_console(sample_check()), HasSubstr(R"(
sum.comp:3:3: error: `partial` is written and read with no barrier between [race]
    3 |   partial[i] = x;
      |   ^
  note: written here
sum.comp:4: note: read here
    4 |   y = partial[0];
  variable: partial
  invocation: local (1, 0, 0)
  simulated device: 32 lanes
  case: sum/n=0, and 2 more cases
  reproducer: opgate-out/0.json
  run again: opgate check --filter sum/n=0
)"));
}

TEST(Bugs, AreShownOnceHoweverManyCasesHitThem) {
  const Results run = sample_check();
  for (const std::string& text : {render_console(run), render_junit(run), render_markdown(run)}) {
    EXPECT_EQ(occurrences(text, ": error: "), 1) << text;
    EXPECT_EQ(occurrences(text, "partial[i] = x;"), 1) << text;
  }
  pugi::xml_document junit;
  ASSERT_TRUE(junit.load_string(render_junit(run).c_str()));
  EXPECT_EQ(junit.select_nodes("//failure[@type='race']").size(), 3U);
}

TEST(Bugs, ARaceIsShownWithACaseInWhichTheValuesDiffer) {
  Results run = sample_check();
  run.results[1].findings[0].same_value = run.results[3].findings[0].same_value = true;
  EXPECT_EQ(bugs_of(run).at(0).example, &run.results[2]);
}

TEST(Bugs, DifferByKindOrPlace) {
  Results run = sample_check();
  run.results[2].findings[0].kind = FindingKind::uninitialised;
  run.results[3].findings[0].places = {{.file = "a.spv", .instruction = "%7 = OpLoad %float %6"}};
  EXPECT_EQ(bugs_of(run).size(), 3U);
  EXPECT_THAT(render_console(run), ::testing::ContainsRegex("\na.spv: error: [^\n]*\n +\\| %7 = OpLoad"));
}

TEST(Bugs, AreWarningsInCasesThatPassAndNotesIfAllowed) {
  Results run = sample_run(1);
  run.results[0].findings = {sample_race()};
  for (const std::string& text : {render_console(run), render_junit(run), render_markdown(run)})
    EXPECT_THAT(text, HasSubstr("sum.comp:3:3: warning: "));

  run.results[0].findings[0].allowed = "both write the same value";
  EXPECT_THAT(render_console(run),
              ::testing::AllOf(HasSubstr("sum.comp:3:3: note: "), Not(HasSubstr("warning")),
                               HasSubstr("allowed: both write the same value")));
  EXPECT_EQ(
      sarif_results(run).elements().at(0).at("suppressions").elements().at(0).at("justification").string(),
      "both write the same value");
}

TEST(Bugs, KeepAShadersTextAsText) {
  Results run = sample_check();
  Finding& finding = run.results[1].findings[0];
  finding.message = finding.variable = finding.places[1].file = finding.places[1].source = awkward_text();
  for (const std::string& text :
       {render_console(run), render_junit(run), render_markdown(run), render_sarif(run)})
    EXPECT_EQ(text, printable(text));
}

TEST(Sarif, HasOneResultForEachBugWithItsPlaces) {
  Results run = sample_check();
  run.results.resize(2);
  Finding& finding = run.results[1].findings[0];
  finding.message = "a[i](0) {0}";
  finding.places[1].file = "/no such/folder#1/a.glsl";
  const std::vector<JsonReader> results = sarif_results(run).elements();
  ASSERT_EQ(results.size(), 1U);
  EXPECT_EQ(results[0].at("ruleId").string(), "race");
  EXPECT_EQ(results[0].at("level").string(), "error");
  EXPECT_EQ(results[0].at("message").at("text").string(), "a[i] (0) {{0}}");
  const JsonReader place = results[0].at("locations").elements().at(0).at("physicalLocation");
  EXPECT_EQ(place.at("artifactLocation").at("uri").string(), "sum.comp");
  EXPECT_EQ(place.at("region").at("startLine").integer(), 3);
  const JsonReader other = results[0].at("relatedLocations").elements().at(0).at("physicalLocation");
  EXPECT_EQ(other.at("artifactLocation").at("uri").string(), "file:///no%20such/folder%231/a.glsl");
  EXPECT_EQ(sarif_results(sample_check()).elements().size(), 1U);
}

TEST(Sarif, HasAnErrorWheneverTheRunFails) {
  EXPECT_EQ(sarif_results(sample_run(1)).elements().at(0).at("level").string(), "error");
  const Results nothing{.decision = {.shortfalls = {{Shortfall::Kind::no_case_ran}}}};
  EXPECT_EQ(sarif_results(nothing).elements().at(0).at("level").string(), "error");
}

}  // namespace
}  // namespace opgate
