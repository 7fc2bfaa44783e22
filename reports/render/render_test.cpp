#include "reports/render/render.hpp"

#include <gmock/gmock.h>

#include <pugixml.hpp>

#include "reports/render/text.hpp"
#include "reports/results/speed.hpp"
#include "tests/helpers/samples.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Results awkward_run() {
  Results run = sample_run(0);
  run.results[0].id = run.results[0].op = run.results[0].message = run.context.device = awkward_text();
  return run;
}

TEST(Console, ListsEachCaseOfASmallRunAndThenTheFailures) {
  EXPECT_EQ(render_console(sample_run(2)), R"(Test GPU, test 1.0, seed 18446744073709551615

status  case        time
pass    add/n=0  10.0 us
pass    mm/n=1   11.0 us
fail    mm/tail  41.5 us

fail  mm/tail
  4 of 12 elements are wrong
  kernel: my_matmul
    out0[1, 5]: got 0.25, wanted 3, allowed [2.99, 3.01]
  map of the wrong elements (#):
    ....##
    ....##
  diagnosis: tail: only the last 2 columns
  reproducer: opgate-out/tail.json
  run again: opgate run --filter mm/tail

checked 19 output elements in 3 cases; 1 more may hold any value
FAILED  3 cases: 2 pass, 1 fail
)");
}

TEST(Console, SummarisesALargeRunByOpAndGroupsSimilarFailures) {
  Results run = sample_run(300);
  for (int i = 0; i < 399; ++i) {
    run.results.push_back(sample_failure(fmt::format("mm/more={}", i)));
    run.results.back().diagnosis->text = fmt::format("only the last {} columns", i);
  }
  run.results.push_back({.id = "mm/hang", .op = "mm", .status = Status::timeout, .fails_run = true});
  const std::string text = render_console(run);
  EXPECT_THAT(text, ::testing::ContainsRegex("\nmm +100 +400 +1 "));
  EXPECT_THAT(text, HasSubstr("and 399 more cases with a similar failure"));
  EXPECT_THAT(text, HasSubstr("timeout  mm/hang"));
  EXPECT_THAT(text, Not(HasSubstr("add/n=0")));
  EXPECT_THAT(render_console(run, {.every_case = true}), HasSubstr("add/n=0"));
}

TEST(Console, ShowsTheMostCommonKindOfDiagnosisFirst) {
  Results run = sample_run(0);
  for (const auto& [diagnosis, count] :
       {std::pair{"unwritten: all", 5}, {"tail: rows", 2}, {"tail: columns", 4}}) {
    for (int i = 0; i < count; ++i) {
      run.results.push_back(sample_failure(fmt::format("mm/{}", run.results.size())));
      run.results.back().diagnosis = read_diagnosis(diagnosis);
    }
  }
  const std::string text = render_console(run);
  EXPECT_LT(text.find("tail: columns"), text.find("tail: rows"));
  EXPECT_LT(text.find("tail: rows"), text.find("unwritten: all"));
}

TEST(Console, UsesColourOnlyWhenAskedAndEscapesTextFromCases) {
  EXPECT_THAT(render_console(awkward_run()), Not(HasSubstr("\x1b")));
  EXPECT_THAT(render_console(sample_run(1), {.color = true}), HasSubstr("\x1b[32mpass\x1b[0m"));
}

TEST(Console, ShowsAChangeWithItsInterval) {
  const std::string text = render_console(sample_bench());
  EXPECT_THAT(text, HasSubstr("+100.0%  +90.0% to +110.0%  slower"));
  EXPECT_THAT(text, HasSubstr("FAILED  2 cases: 2 pass; against the baseline: 1 slower, 1 same"));
}

TEST(Speed, UsesTheMedianRepetitionAndTheLimitingPeak) {
  const Results bench = sample_bench();
  const Speed copy = speed_of(bench.results[0], bench.context);
  EXPECT_EQ(copy.median_us, 100);
  EXPECT_EQ(copy.share_of_peak, 0.5);
  EXPECT_TRUE(copy.memory_bound);
  const Speed gemm = speed_of(bench.results[1], bench.context);
  EXPECT_EQ(gemm.share_of_peak, 0.25);
  EXPECT_FALSE(gemm.memory_bound);
  EXPECT_FALSE(gemm.spread);
}

TEST(Junit, CountsEachKindOfOutcome) {
  Results run = sample_run(2);
  for (const Status status : {Status::unsupported, Status::xfail, Status::crash, Status::xpass}) {
    run.results.push_back(
        {.id = to_string(status), .op = "mm", .status = status, .fails_run = is_failure(status)});
  }
  pugi::xml_document document;
  ASSERT_TRUE(document.load_string(render_junit(run).c_str()));
  EXPECT_TRUE(document.select_node("/testsuites[@tests=7][@failures=2][@errors=1]"));
  EXPECT_TRUE(document.select_node("//testsuite[@name='opgate.mm'][@tests=6][@skipped=2]"));
  EXPECT_TRUE(document.select_node("//testcase[@name='mm/tail']/failure[contains(., 'got 0.25')]"));
}

TEST(Junit, HasAnErrorWhenNoCaseRan) {
  EXPECT_THAT(render_junit({.results = {{.id = "a", .status = Status::unsupported}},
                            .decision = {.shortfalls = {{Shortfall::Kind::no_case_ran}}}}),
              HasSubstr("<error message=\"not one case ran\""));
}

TEST(Junit, HoldsOnlyCharactersThatXmlAllows) {
  const std::string text = render_junit(awkward_run());
  EXPECT_EQ(text, printable(text));
  pugi::xml_document document;
  ASSERT_TRUE(document.load_string(text.c_str()));
  EXPECT_THAT(document.select_node("//testcase/@name").attribute().value(),
              ::testing::EndsWith("]]> `a|b` @all \\x1b[2J\\x00\\x0a\uFFFD"));
}

TEST(Markdown, AlwaysFitsInAPullRequestComment) {
  Results run = sample_run(0);
  for (int i = 0; i < 600; ++i) {
    Result result = sample_failure(std::string(300, 'x') + std::to_string(i));
    result.op = result.id;
    result.change = Change{.trend = Trend::broken};
    if (i % 2 == 0) {
      result.findings = {sample_race()};
      result.findings[0].places = {{.file = result.id}};
    }
    run.results.push_back(result);
    run.context.notes.push_back(result.id);
  }
  const std::string text = render_markdown(run);
  EXPECT_LT(text.size(), 65536U);
  EXPECT_THAT(text, HasSubstr("more failures not shown"));
  EXPECT_THAT(text, HasSubstr("601 cases: 601 fail"));
}

TEST(Markdown, KeepsAUsersTextInCode) {
  const std::string text = render_markdown(awkward_run());
  EXPECT_THAT(text, HasSubstr("**fail** `` </script>"));
  EXPECT_THAT(text, HasSubstr("\n    </script>"));
  EXPECT_THAT(text, HasSubstr("| `` </script>"));
  EXPECT_THAT(text, HasSubstr("`a\\|b`"));
}

TEST(EveryFormat, ShowsWeakCasesAndHowMuchWasChecked) {
  Results run = sample_run(200);
  run.results.pop_back();
  run.results[7].weak = true;
  run.results[7].weakness = Weakness::wide_bound;
  run.context.notes = {"two devices were skipped"};
  for (const std::string& text :
       {render_console(run), render_junit(run), render_markdown(run), render_html(run), render_sarif(run)}) {
    EXPECT_THAT(text, HasSubstr("weak: the error bound is much larger than the values"));
    EXPECT_THAT(text, HasSubstr("mm/n=7"));
    EXPECT_THAT(text, HasSubstr("checked 800 output elements in 200 cases; 1 weak case"));
    EXPECT_THAT(text, HasSubstr("two devices were skipped"));
  }
}

TEST(EveryFormat, ShowsTheGatesDecisionAndMakesNoneOfItsOwn) {
  Results run = sample_run(1);
  run.results.pop_back();
  run.decision = {Decision::Outcome::inconclusive, {{Shortfall::Kind::only_weak, "mine"}}};
  EXPECT_THAT(render_console(run),
              HasSubstr("INCONCLUSIVE  1 case: 1 pass; kernel mine: every case that ran is weak"));
  for (const std::string& text :
       {render_junit(run), render_markdown(run), render_html(run), render_sarif(run)}) {
    EXPECT_THAT(text, HasSubstr("inconclusive"));
    EXPECT_THAT(text, HasSubstr("kernel mine: every case that ran is weak"));
  }
  EXPECT_THAT(render_json(run), HasSubstr(R"("outcome": "inconclusive")"));
}

TEST(Text, IsShortenedByCharacters) {
  EXPECT_EQ(shortened("äöüß", 4), "äöüß");
  EXPECT_EQ(shortened("äöüßx", 4), "äöü…");
}

}  // namespace
}  // namespace opgate
