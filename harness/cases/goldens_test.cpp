#include <gtest/gtest.h>

#include <set>

#include "harness/cases/catalog.hpp"
#include "harness/verify/verify.hpp"
#include "ops/graph/registry.hpp"

namespace opgate {
namespace {

TEST(Goldens, EveryOpHasSomeAndTheyLieWithinItsDerivedBound) {
  const auto backend = open_backend({.backend = "cpu"});
  std::set<const Op*> checked;
  for (const Entry& entry : find_cases({OPGATE_SOURCE_DIR "/goldens/data"}).entries) {
    const Case golden = entry.load();
    EXPECT_FALSE(golden.tolerance) << entry.id;
    for (const auto& output : golden.goldens) EXPECT_TRUE(output) << entry.id;
    const Result result = verify(golden, *backend, {});
    EXPECT_EQ(result.status, Status::pass) << entry.id << ": " << result.message;
    if (!result.weak) checked.insert(golden.graph.nodes().front().call.op);
  }
  for (const Op& op : all_ops()) EXPECT_TRUE(checked.contains(&op)) << op.name << " has no golden";
}

}  // namespace
}  // namespace opgate
