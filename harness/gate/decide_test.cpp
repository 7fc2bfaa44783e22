#include "harness/gate/decide.hpp"

#include <gmock/gmock.h>

#include "harness/gate/sources.hpp"
#include "tests/helpers/samples.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace opgate {
namespace {

using ::testing::ElementsAre;

Result strong_pass(std::string kernel = "") {
  return {.status = Status::pass, .elements = 4, .kernel = std::move(kernel)};
}

TEST(Decide, NeedsACompleteRunInWhichSomethingRanAndNothingFailed) {
  EXPECT_TRUE(gate_passes({.results = {strong_pass()}}));
  EXPECT_TRUE(gate_passes({.results = {{.status = Status::xfail}, {.status = Status::unsupported}}}));
  EXPECT_FALSE(gate_passes({}));
  EXPECT_FALSE(gate_passes({.results = {strong_pass(), Result()}}));
  EXPECT_FALSE(gate_passes({.results = {{.status = Status::unsupported}}}));
  EXPECT_FALSE(gate_passes({.results = {strong_pass(), {.status = Status::xpass}}}));
  EXPECT_FALSE(gate_passes({.context = {.complete = false}, .results = {strong_pass()}}));
  EXPECT_FALSE(gate_passes({.context = {.selected = 4}, .results = {strong_pass()}}));
  EXPECT_TRUE(gate_passes({.context = {.selected = 4, .left_out = 3}, .results = {strong_pass()}}));
  EXPECT_FALSE(gate_passes({.context = {.complaints = {"why"}}, .results = {strong_pass()}}));
}

TEST(Decide, HoldsEveryNamedKernelToSomethingThatCouldHaveFailed) {
  Results run{.context = {.kernels = {{"absent"}, {"empty"}, {"good"}, {"open"}, {"unsupported"}, {"weak"}}},
              .results = {strong_pass("good"),
                          {.status = Status::pass, .kernel = "empty"},
                          {.status = Status::pass, .elements = 4, .unconstrained = 4, .kernel = "open"},
                          {.status = Status::unsupported, .kernel = "unsupported"},
                          {.status = Status::pass, .weak = true, .elements = 4, .kernel = "weak"},
                          {.status = Status::pass, .weak = true, .elements = 4, .kernel = "good"}}};
  using Kind = Shortfall::Kind;
  EXPECT_THAT(decision_for(run).shortfalls,
              ElementsAre(Shortfall{Kind::no_case_ran, "absent"}, Shortfall{Kind::only_empty, "empty"},
                          Shortfall{Kind::only_weak, "open"}, Shortfall{Kind::no_case_ran, "unsupported"},
                          Shortfall{Kind::only_weak, "weak"}));
  run.context.allow_weak = true;
  EXPECT_THAT(decision_for(run).shortfalls,
              ElementsAre(Shortfall{Kind::no_case_ran, "absent"}, Shortfall{Kind::only_empty, "empty"},
                          Shortfall{Kind::no_case_ran, "unsupported"}));
  EXPECT_FALSE(gate_passes(run));
}

TEST(Decide, FailsAFindingOnlyInCheckAndOnlyIfItIsNotAllowed) {
  Results run{.results = {strong_pass()}};
  run.results[0].findings = {sample_race()};
  EXPECT_TRUE(gate_passes(run));
  run.context.command = "check";
  decide(run);
  EXPECT_EQ(exit_status_for(run.decision), kExitFailed);
  EXPECT_TRUE(run.results[0].fails_run);
  run.results[0].findings[0].allowed = "a reason";
  EXPECT_TRUE(gate_passes(run));
}

TEST(Sources, AreStoredOnlyIfTheyStillHaveTheQuotedLine) {
  const testing::TempFolder folder;
  Results run{.results = {strong_pass()}};
  run.results[0].findings = {
      {.places = {{.file = folder.write("same", "a\r\nb\r\n"), .line = 2, .source = "b"},
                  {.file = folder.write("edited", "b\na\n"), .line = 2, .source = "b"},
                  {.file = folder.path("missing"), .line = 1, .source = "a"}}}};
  attach_sources(run);
  ASSERT_EQ(run.sources.size(), 1U);
  EXPECT_EQ(run.sources[0].text, "a\r\nb\r\n");
}

}  // namespace
}  // namespace opgate
