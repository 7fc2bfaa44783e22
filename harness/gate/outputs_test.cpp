#include "harness/gate/outputs.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

class Outputs : public ::testing::Test {
 protected:
  Outputs() { std::filesystem::copy(testing::source_path("tests/false_passes"), folder.path()); }

  testing::Outcome shell(const std::string& command) const { return testing::shell(folder, command); }

  const std::string passing_run = "opgate run neg.json --backend cpu --jobs 1 ";
  testing::TempFolder folder;
};

TEST_F(Outputs, NeverReplaceAnInput) {
  folder.write("cases/a.json", R"({"op": "neg", "dtype": "i8", "inputs": [{"shape": [1], "data": [-65]}],
                                   "outputs": [{"file": "$golden"}], "sweep": {"golden": ["golden.bin"]}})");
  folder.write("cases/golden.bin", "A");
  folder.write("known.json", "[]");
  folder.write("common.glsl", "// included");
  ASSERT_EQ(shell("echo '#include \"common.glsl\"' >>good.comp; ln -s neg.json link; " + passing_run +
                  "--json r.json")
                .status,
            0);
  const std::vector<std::pair<std::string, std::string>> commands{
      {"run neg.json --json", "neg.json"},
      {"run neg.json --html", "link"},
      {"run cases --json", "cases/a.json"},
      {"run cases --junit", "cases/golden.bin"},
      {"run neg.json --kernel good.json --json", "good.json"},
      {"run neg.json --kernel good.json --sarif", "common.glsl"},
      {"run neg.json --expectations known.json --json", "known.json"},
      {"run neg.json --coverage r.json --markdown", "r.json"},
      {"run neg.json --timings r.json --shard 1/2 --json", "r.json"},
      {"bench neg.json --against good.json --json", "good.comp"},
      {"fuzz --kernel good.json --json", "good.json"},
      {"accuracy neg --kernel good.json --json", "good.json"},
      {"report r.json --html", "r.json"},
      {"compare r.json r.json --json", "r.json"},
      {"init nothing.comp --op neg --force -o", "nothing.comp"}};
  for (const auto& [command, file] : commands) {
    const std::string before = folder.read(file);
    const testing::Outcome outcome = shell(fmt::format("opgate {} {}", command, file));
    EXPECT_EQ(outcome.status, kExitBadInput) << command << "\n" << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("this command reads that file")) << command;
    EXPECT_EQ(folder.read(file), before) << command;
  }
  EXPECT_EQ(shell(passing_run + "--timings r.json --coverage r.json --json r.json").status, 0);
}

TEST_F(Outputs, OfAnEarlierRunAreMovedAsideIfThisRunWritesNone) {
  const std::string reports = "--json j --junit=x --markdown m --html h --sarif s";
  for (const std::string& failing :
       {passing_run + "missing.json ", passing_run + "--seed bad ", std::string("opgate rnu ")}) {
    ASSERT_EQ(shell(passing_run + reports).status, 0);
    const std::string earlier = folder.read("j");
    const testing::Outcome outcome = shell(failing + reports);
    EXPECT_EQ(outcome.status, kExitBadInput);
    EXPECT_THAT(outcome.err, HasSubstr("j.previous"));
    for (const std::string name : {"j", "x", "m", "h", "s"})
      EXPECT_TRUE(!folder.has(name) && folder.has(name + ".previous")) << name;
    EXPECT_EQ(folder.read("j.previous"), earlier);
  }
}

TEST_F(Outputs, OfAnEarlierRunAreReplacedThroughALinkWithNothingLeftBehind) {
  const std::string run = passing_run + "--json link";
  ASSERT_EQ(
      shell("mkdir real; ln -s real/r.json link; " + run + " && " + run + " --seed 7 && " + run + " --help")
          .status,
      0);
  EXPECT_EQ(shell("ls real").out, "r.json\n");
  EXPECT_EQ(open_results(folder.path("real/r.json")).results.context.seed, 7U);
}

TEST_F(Outputs, ThatCannotBePrintedAreAnError) {
  for (const std::string& command : {passing_run, passing_run + "--json -", std::string("opgate --help"),
                                     std::string("opgate accuracy neg --dtype f16 --backend cpu")}) {
    const testing::Outcome outcome = shell(command + " >/dev/full");
    EXPECT_EQ(outcome.status, kExitBadInput) << command;
    EXPECT_THAT(outcome.err, HasSubstr("standard output"));
  }
}

TEST_F(Outputs, ReproducersReplaceNeitherEachOtherNorTheirOwnInput) {
  ASSERT_EQ(shell("for k in a b; do mkdir $k; cp good.json $k; cp nothing.comp $k/good.comp; done").status,
            0);
  const auto reproducer = [&](const std::string& arguments) {
    return testing::run_results(folder, arguments + " --filter neg/n=5").results.at(0).reproducer.value();
  };
  const std::string first = reproducer("neg.json --kernel a/good.json");
  EXPECT_EQ(reproducer("neg.json --kernel ./a/good.json"), first);
  EXPECT_NE(reproducer("neg.json --kernel b/good.json"), first);
  EXPECT_NE(reproducer("neg.json --kernel a/good.json --seed 1"), first);
  EXPECT_NE(reproducer(first + " --kernel a/good.json"), first);
}

}  // namespace
}  // namespace opgate
