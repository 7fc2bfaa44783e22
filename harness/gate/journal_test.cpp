#include "harness/gate/journal.hpp"

#include <gmock/gmock.h>

#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

TEST(Journal, RecoversOnlyCompleteLinesOfTheSameRun) {
  const testing::TempFolder folder;
  const auto journal = [&](std::string_view key, const char* contents = "files") {
    return Journal(folder.path("out"), key, contents);
  };
  Journal first = journal("key");
  first.add({.id = "a", .status = Status::fail});
  first.add({.id = "b"});
  ASSERT_EQ(testing::shell(folder, "truncate -s -9 out/.journal-*").status, 0);

  Journal second = journal("key");
  ASSERT_EQ(second.recover().size(), 1);
  second.add({.id = "c"});
  const std::vector<Result> results = journal("key").recover();
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[0].status, Status::fail);
  EXPECT_EQ(results[1].id, "c");

  EXPECT_TRUE(journal("other key").recover().empty());
  EXPECT_TRUE(journal("key", "other files").recover().empty());
  first.discard();
  EXPECT_FALSE(folder.has("out"));
}

class Resume : public ::testing::Test {
 protected:
  /// Runs until all `cases` are in the journal, and kills the run.
  void run_and_kill(const std::string& arguments, int cases) const {
    // Nothing reads the pipe, so the run blocks on its report and does not delete its journal.
    const testing::Shell run(
        folder, "rm -rf pipe opgate-out; mkfifo pipe; exec opgate run --jobs 1 --json pipe " + arguments);
    ASSERT_TRUE(testing::eventually([&] {
      return testing::shell(folder, "grep -c status opgate-out/.journal-*").out == fmt::format("{}\n", cases);
    }));
  }

  testing::Outcome resume(const std::string& before, const std::string& arguments) const {
    return testing::shell(folder, before + "; opgate run --jobs 1 --shrink 0 --resume " + arguments);
  }

  testing::TempFolder folder;
};

TEST_F(Resume, RunsOnlyTheRestEvenIfTheFilesWereSavedAgain) {
  folder.write(
      "cases.json",
      R"({"op": "softmax", "attrs": {"dim": 0}, "inputs": [{"shape": ["$n"]}], "sweep": {"n": [1, 2, 3]}})");
  run_and_kill("cases.json --backend cpu", 3);
  const testing::Outcome resumed =
      resume("sed -i '$d' opgate-out/.journal-*; touch cases.json", "cases.json --backend cpu");
  EXPECT_THAT(resumed.err, HasSubstr("2 of 3 cases done"));
  EXPECT_THAT(resumed.out, HasSubstr("PASSED  3 cases"));
}

TEST_F(Resume, KeepsNoPassAfterTheKernelsFolderIsSwapped) {
  for (const char* swap : {"mv kernel old && mv wrong kernel", "mv kernel old && ln -s wrong kernel"}) {
    ASSERT_EQ(testing::shell(
                  folder, fmt::format("rm -rf kernel old wrong; cp -r '{0}' kernel && cp -r '{0}' wrong && "
                                      "cp kernel/neg.json . && cp wrong/nothing.comp wrong/good.comp",
                                      testing::source_path("tests/false_passes")))
                  .status,
              0);
    run_and_kill("neg.json --kernel kernel/good.json", 4);
    const testing::Outcome resumed = resume(swap, "neg.json --kernel kernel/good.json");
    EXPECT_THAT(resumed.out, HasSubstr("FAILED  4 cases: 4 fail")) << resumed;
  }
}

TEST_F(Resume, KeepsNoPassAfterAGoldenNamedThroughASweepChanges) {
  folder.write("case.json", R"({"op": "neg", "dtype": "i8", "inputs": [{"shape": [1], "data": [-65]}],
                                "outputs": [{"file": "$golden"}], "sweep": {"golden": ["golden.bin"]}})");
  folder.write("golden.bin", "A");
  run_and_kill("case.json --backend cpu", 1);
  EXPECT_THAT(testing::shell(folder, "cat opgate-out/.journal-*").out, HasSubstr(R"("status":"pass")"));
  EXPECT_THAT(resume("printf B >golden.bin", "case.json --backend cpu").out,
              HasSubstr("FAILED  1 case: 1 fail"));
}

}  // namespace
}  // namespace opgate
