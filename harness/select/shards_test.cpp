#include "harness/select/shards.hpp"

#include <gmock/gmock.h>

#include <numeric>

#include "ops/tensor/random.hpp"
#include "reports/render/render.hpp"
#include "tests/helpers/folder.hpp"

namespace opgate {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

std::vector<double> loads_of(const std::vector<double>& costs, int64_t shards) {
  std::vector<double> loads(shards);
  const std::vector<int64_t> split = balance_shards(costs, shards);
  for (size_t task = 0; task < costs.size(); ++task) loads.at(split.at(task) - 1) += costs[task];
  return loads;
}

TEST(Shards, OneSlowCaseGetsItsOwnShard) {
  EXPECT_THAT(loads_of({1, 1, 6, 1, 1, 1, 1}, 2), ElementsAre(6, 6));
  std::vector<double> costs(200, 0.001);
  costs[77] = 1000;
  EXPECT_THAT(loads_of(costs, 5), Each(::testing::Gt(0)));
}

TEST(Shards, AreEvenAndKeepNeighboursTogether) {
  Random random(1);
  std::vector<double> costs(20'000);
  for (size_t task = 0; task < costs.size(); ++task)
    costs[task] = (task % 7 == 0 ? 50 : 1) * (0.5 + random.unit());
  const double even = std::accumulate(costs.begin(), costs.end(), 0.0) / 7;
  EXPECT_THAT(loads_of(costs, 7), Each(::testing::DoubleNear(even, even / 32)));
  std::vector<int64_t> split = balance_shards(costs, 7);
  EXPECT_LT(std::unique(split.begin(), split.end()) - split.begin(), 500);
}

TEST(Shards, ACaseWithNoStoredTimeCostsTheMean) {
  const testing::TempFolder folder;
  const Results stored{
      .results = {{.id = "2", .seconds = 5}, {.id = "gone", .seconds = 100}, {.id = "0", .seconds = 1}}};
  const auto id = [](size_t task) { return std::to_string(task); };
  EXPECT_THAT(stored_costs(folder.write("old.json", render_json(stored)), 3, id), ElementsAre(1, 3, 5));
}

}  // namespace
}  // namespace opgate
