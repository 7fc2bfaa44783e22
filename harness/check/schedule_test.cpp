#include <gmock/gmock.h>

#include "harness/check/case_queue.hpp"
#include "harness/check/pick.hpp"
#include "harness/verify/diagnose/device_verdicts.hpp"

namespace opgate {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(Pick, ReachesEveryBranchWithTheCheapestCases) {
  const std::vector<PickCandidate> candidates{{10, {1, 2}}, {1000, {1, 2, 3}}, {20, {1, 3}}, {15, {1, 2}}};
  EXPECT_THAT(pick_cases(candidates, 10000), ElementsAre(0, 2));
}

TEST(Pick, SpendsOnBranchesBeforeTraits) {
  const std::vector<PickCandidate> candidates{{10, {1}, {7}}, {11, {1}, {8, 9}}, {50, {1, 2}, {7}}};
  EXPECT_THAT(pick_cases(candidates, 60), ElementsAre(0, 2));
  EXPECT_THAT(pick_cases(candidates, 71), ElementsAre(0, 1, 2));
}

TEST(Pick, TakesOneCaseWhateverTheBudget) {
  EXPECT_THAT(pick_cases(std::vector<PickCandidate>{{900, {1}}, {500, {1}}}, 0), ElementsAre(1));
  EXPECT_THAT(pick_cases(std::vector<PickCandidate>{{900}}, 0), ElementsAre(0));
  EXPECT_THAT(pick_cases({}, 100), IsEmpty());
}

TEST(CaseQueue, GivesEachSweepATurnBeforeAnyGetsTwo) {
  CaseQueue queue({{0, 0, 10}, {0, 0, 10}, {0, 0, 10}, {0, 0, 10}, {0, 1, 30}});
  queue.learn(0, 100);
  EXPECT_THAT(queue.next_batch(500, 1000), ElementsAre(0, 1, 4));
  EXPECT_THAT(queue.next_batch(99, 1000), IsEmpty());
  EXPECT_THAT(queue.next_batch(500, 1000), ElementsAre(2, 3));
}

TEST(CaseQueue, KeepsACaseUntilABetterEstimateLetsItFit) {
  CaseQueue queue({{0, 0, 1}, {0, 0, 100}, {0, 0, 10000}, {1, 0, 1e30}});
  queue.learn(0, 1000);
  EXPECT_THAT(queue.next_batch(1'000'000, 500'000), ElementsAre(0, 1));
  queue.learn(1, 2000);
  EXPECT_EQ(queue.estimate(2), 200'000);
  EXPECT_THAT(queue.next_batch(1'000'000, 500'000), ElementsAre(2));
  EXPECT_EQ(queue.take_smallest(0), std::nullopt);
  EXPECT_EQ(queue.take_smallest(1), 3U);
}

std::string explained(const std::vector<std::pair<std::string, bool>>& outcomes,
                      interpreter::Property property) {
  std::vector<DeviceVerdict> verdicts;
  verdicts.reserve(outcomes.size());
  for (const auto& [name, right] : outcomes) verdicts.push_back({interpreter::find_device(name), right});
  const std::optional<Diagnosis> diagnosis = explain_by_property(verdicts, property);
  return diagnosis ? to_string(*diagnosis) : "";
}

TEST(DeviceVerdicts, NameTheValuesThatAKernelNeeds) {
  using interpreter::Property;
  EXPECT_EQ(explained({{"base", true},
                       {"subgroup-8", true},
                       {"subgroup-16", true},
                       {"subgroup-64", false},
                       {"flush-f32", false}},
                      Property::subgroup_size),
            "subgroup: right with 8, 16 and 32 lanes; wrong with 64");
  EXPECT_EQ(
      explained({{"base", true}, {"subgroup-8", true}, {"round-toward-zero", false}}, Property::rounding),
      "device: right with rounding to nearest even; wrong with rounding toward zero");
  EXPECT_EQ(explained({{"base", false}, {"subgroup-8", false}}, Property::subgroup_size), "");
}

}  // namespace
}  // namespace opgate
