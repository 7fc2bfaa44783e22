#include "harness/gate/journal.hpp"

#include <gmock/gmock.h>

#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

TEST(Journal, RecoversOnlyCompleteLinesOfTheSameRun) {
  const testing::TempFolder folder;
  const Journal::Time begun(std::chrono::hours(9));
  const auto journal = [&](std::string_view key) { return Journal(folder.path("out"), key, begun); };
  Journal first = journal("key");
  first.add({.id = "a", .status = Status::fail});
  first.add({.id = "b"});
  ASSERT_EQ(testing::shell(folder, "truncate -s -9 out/.journal-*").status, 0);

  Journal second = journal("key");
  ASSERT_EQ(second.recover(begun).size(), 1);
  second.add({.id = "c"});
  const std::vector<Result> results = journal("key").recover(begun);
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[0].status, Status::fail);
  EXPECT_EQ(results[1].id, "c");

  EXPECT_TRUE(journal("other key").recover(begun).empty());
  EXPECT_TRUE(journal("key").recover(begun + std::chrono::seconds(1)).empty());
  first.discard();
  EXPECT_FALSE(folder.has("out"));
}

TEST(Journal, AKilledRunResumesUnlessItsCasesChanged) {
  const testing::TempFolder folder;
  const std::string cases =
      R"({"op": "softmax", "attrs": {"dim": 0}, "inputs": [{"shape": ["$n"]}], "sweep": {"n": [1, 2, 3]}})";
  folder.write("cases.json", cases);
  // Nothing reads the pipe, so the run blocks on its report and does not delete its journal.
  const auto run_and_kill = [&] {
    const testing::Shell run(folder,
                             "rm -f pipe; mkfifo pipe; exec opgate run cases.json --backend cpu --json pipe");
    return testing::eventually(
        [&] { return testing::shell(folder, "grep -c n= opgate-out/.journal-*").out == "3\n"; });
  };
  const std::string resume = "opgate run cases.json --backend cpu --resume";

  ASSERT_TRUE(run_and_kill());
  const testing::Outcome resumed = testing::shell(folder, "sed -i '$d' opgate-out/.journal-*; " + resume);
  EXPECT_THAT(resumed.err, HasSubstr("2 of 3 cases done"));
  EXPECT_THAT(resumed.out, HasSubstr("PASSED  3 cases"));

  ASSERT_TRUE(run_and_kill());
  folder.write("cases.json", cases);
  EXPECT_THAT(testing::shell(folder, resume).err, HasSubstr("starting afresh"));
}

}  // namespace
}  // namespace opgate
