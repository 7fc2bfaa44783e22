#include <gmock/gmock.h>

#include <set>

#include "harness/cli/command.hpp"
#include "reports/render/render.hpp"
#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;
using testing::Outcome;

/// These tests use the CPU backend, which needs no driver.
class RunCommand : public ::testing::Test {
 protected:
  RunCommand() {
    folder.write("good.json", R"({"name": "good", "op": "softmax", "attrs": {"dim": 0}, "tags": ["$tag"],
        "inputs": [{"shape": ["$n"]}], "sweep": {"tag": ["a", "b"], "n": [2, 3, 4, 5, 6]}})");
    folder.write("wrong.json", wrong_case("wrong"));
  }

  static std::string wrong_case(const std::string& name) {
    return fmt::format(
        R"({{"name": {}, "op": "softmax", "attrs": {{"dim": 0}}, "inputs": [{{"shape": [2], "data": [0, 0]}}],
                            "outputs": [{{"data": [0.5, 0.75]}}]}})",
        dump_json(name));
  }

  Outcome opgate(const std::string& arguments) const { return testing::shell(folder, "opgate " + arguments); }
  Results run(const std::string& arguments) const {
    return testing::run_results(folder, "--backend cpu " + arguments);
  }

  static std::string ids_of(const Results& results) {
    std::string ids;
    for (const Result& result : results.results) ids += result.id + "\n";
    return ids;
  }

  testing::TempFolder folder;
};

TEST_F(RunCommand, GivesResultsInTheOrderOfTheCases) {
  const Results results = run("good.json --jobs 3 --seed 18446744073709551615");
  EXPECT_TRUE(gate_passes(results));
  EXPECT_EQ(ids_of(results), opgate("list good.json").out);
  EXPECT_EQ(results.context.seed, UINT64_MAX);
}

TEST_F(RunCommand, SelectsByIdAndTag) {
  EXPECT_EQ(opgate("list --filter '*n=2' --filter '*n=[34]' --exclude '*3' --tag b good.json wrong.json").out,
            "good/tag=b/n=2\ngood/tag=b/n=4\n");
}

TEST_F(RunCommand, SelectsTheCasesOfAVariantAndRunsThemOnIt) {
  folder.write(
      "mm.json",
      R"({"name": "mm", "op": "mm", "kernel": "matmul_tiled", "inputs": [{"shape": [2, 3]}, {"shape": [3, 2]}]})");
  const Results results = testing::run_results(folder, "mm.json good.json --kernel matmul_simple");
  ASSERT_EQ(ids_of(results), "mm\n");
  EXPECT_EQ(results.results[0].kernels, std::vector<std::string>{"matmul_simple"});
  EXPECT_EQ(opgate("list mm.json --kernel matmul_simple --kernel matmul_tiled").out,
            "mm/kernel=matmul_simple\nmm/kernel=matmul_tiled\n");
  EXPECT_FALSE(gate_passes(run("mm.json --kernel matmul_simple --kernel softmax_rows")));
}

TEST_F(RunCommand, ShardsHoldEachCaseOnce) {
  std::multiset<std::string> ids;
  for (int shard = 1; shard <= 3; ++shard) {
    const Results results = run(fmt::format("good.json --shard {}/3", shard));
    EXPECT_EQ(results.results.size(), shard == 1 ? 4 : 3);
    EXPECT_EQ(results.context.selected, 10);
    for (const Result& result : results.results) ids.insert(result.id);
  }
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 10);
}

TEST_F(RunCommand, ShardsAreBalancedByStoredTimes) {
  Results stored = run("good.json");
  for (Result& result : stored.results) {
    EXPECT_GT(result.seconds, 0);
    result.seconds = result.id == "good/tag=a/n=5" ? 9 : 1;
  }
  folder.write("times.json", render_json(stored));
  EXPECT_EQ(ids_of(run("good.json --shard 1/2 --timings times.json")), "good/tag=a/n=5\n");
  EXPECT_EQ(run("good.json --shard 2/2 --timings times.json").results.size(), 9);
}

TEST_F(RunCommand, SeveralDevicesShareTheCases) {
  const Results results = testing::run_results(folder, "good.json wrong.json --device 0 --device llvmpipe");
  EXPECT_EQ(ids_of(results), opgate("list good.json wrong.json").out);
  EXPECT_THAT(results.results.front().device, ::testing::StartsWith("0: "));
  const Result& wrong = results.results.back();
  EXPECT_THAT(wrong.rerun, HasSubstr("--device " + wrong.device.substr(0, wrong.device.find(':'))));
  EXPECT_EQ(count_status(testing::run_results(folder, "good.json --device all"), Status::pass), 10);
}

TEST_F(RunCommand, CoverageFailsACaseThatBecameUnsupported) {
  folder.write("custom.json",
               R"({"name": "mine", "op": "custom.mine", "inputs": [{"data": [1]}], "tolerance": "exact",
                                  "outputs": [{"shape": [1], "data": [1]}]})");
  Results stored = run("custom.json good.json");
  folder.write("before.json", render_json(stored));
  EXPECT_TRUE(gate_passes(run("custom.json good.json --coverage before.json")));
  stored.results.at(0).status = Status::pass;
  folder.write("before.json", render_json(stored));
  const Result dropped = run("custom.json good.json --coverage before.json").results.at(0);
  EXPECT_EQ(dropped.status, Status::fail);
  EXPECT_THAT(dropped.message, HasSubstr("though it ran in before.json"));
  stored.context.complete = false;
  folder.write("before.json", render_json(stored));
  EXPECT_THAT(opgate("run good.json --backend cpu --coverage before.json").err, HasSubstr("incomplete"));
}

TEST_F(RunCommand, KeepsTheOldFileIfAReportDoesNotFitOnTheDisk) {
  folder.write("report.html", "old");
  const Outcome outcome = testing::shell(
      folder, "trap '' XFSZ; ulimit -f 16; opgate run wrong.json --backend cpu --html report.html");
  EXPECT_EQ(outcome.status, kExitBadInput) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("report.html: cannot write"));
  EXPECT_THAT(outcome.out, HasSubstr("1 case: 1 fail"));
  EXPECT_EQ(folder.read("report.html"), "old");
}

#ifndef OPGATE_SANITIZED  // ASan reserves terabytes of addresses.
TEST_F(RunCommand, RunningOutOfMemoryFailsOnlyOneCase) {
  folder.write("huge.json",
               R"({"name": "huge", "op": "neg", "dtype": "f64", "inputs": [{"shape": [2000000000]}]})");
  const Outcome outcome = testing::shell(
      folder,
      "ulimit -v 8000000; OPENBLAS_NUM_THREADS=1 opgate run huge.json good.json --backend cpu --jobs 1");
  EXPECT_THAT(outcome.out, ::testing::AllOf(HasSubstr("out of host memory"), HasSubstr("10 pass, 1 error")))
      << outcome;
}
#endif

TEST_F(RunCommand, StopsAtTheFirstFailure) {
  const Results results = run("wrong.json good.json --fail-fast");
  EXPECT_EQ(ids_of(results), "wrong\n");
  EXPECT_FALSE(results.context.complete);
}

TEST_F(RunCommand, ExpectedFailuresPassTheGateAndUnexpectedPassesDoNot) {
  folder.write("known.json", R"([{"id": ["wrong", "good/tag=b/n=6"], "reason": "known"}])");
  const Results results = run("wrong.json good.json --expectations known.json --fail-fast");
  EXPECT_EQ(results.results.back().status, Status::xpass);
  EXPECT_FALSE(gate_passes(results));
  const Results excused =
      run("wrong.json good.json --expectations known.json --fail-fast --exclude '*b/n=6'");
  EXPECT_EQ(excused.results.front().status, Status::xfail);
  EXPECT_TRUE(gate_passes(excused));
}

TEST_F(RunCommand, RetriesKeepARealFailure) {
  EXPECT_EQ(run("wrong.json --retries 2").results.at(0).status, Status::fail);
}

TEST_F(RunCommand, NeverPassesWhenNoCaseRan) {
  folder.write("custom.json",
               R"({"op": "custom.mine", "inputs": [{"shape": [1], "data": [1]}], "tolerance": "exact",
                                  "outputs": [{"shape": [1], "data": [1]}]})");
  EXPECT_FALSE(gate_passes(run("good.json --filter nothing")));
  EXPECT_FALSE(gate_passes(run("wrong.json --shard 2/2")));
  const Results unsupported = run("custom.json");
  EXPECT_EQ(unsupported.results.at(0).status, Status::unsupported);
  EXPECT_FALSE(gate_passes(unsupported));
  EXPECT_TRUE(gate_passes(run("custom.json good.json")));
  EXPECT_FALSE(gate_passes(run("custom.json good.json --require-supported")));
}

TEST_F(RunCommand, TheRerunCommandSelectsOnlyItsCase) {
  const std::vector<std::string> names{
      "a*", "ab", "[ab]", "a", "a?", "back\\slash", "it's $(touch x) `b` \"c\"", "--all", "é, ü"};
  std::string cases;
  for (const std::string& name : names) cases += (cases.empty() ? "[" : ",") + wrong_case(name);
  folder.write("-odd name's.json", cases + "]");
  const Results results = run("--seed 5 -- -odd*");
  ASSERT_EQ(results.results.size(), names.size());
  for (const Result& result : results.results) {
    const Outcome again = testing::shell(folder, result.rerun + " --shrink 0 --json -");
    const Results alone = read_results(JsonReader::parse(again.out, result.rerun));
    EXPECT_EQ(ids_of(alone), result.id + "\n");
    EXPECT_EQ(alone.context.seed, 5);
  }
  EXPECT_FALSE(folder.has("x"));
}

TEST_F(RunCommand, RefusesBadInputBeforeAnythingRuns) {
  folder.write("typo.json", R"({"op": "sofmax", "inputs": [{"shape": [2]}]})");
  const std::vector<std::pair<std::string, std::string>> refusals{
      {"typo.json", R"(did you mean "softmax")"},
      {"missing.json", "missing.json"},
      {"--fitler x", R"(did you mean "--filter")"},
      {"--jobs 0", "--jobs: expected an integer from 1"},
      {"--seed -1", "--seed"},
      {"--timeout nan", "--timeout"},
      {"--shard 3/2", "--shard"},
      {"--shard 1", "I/N"},
      {"--kernel matmul_smple", R"(did you mean "matmul_simple")"},
      {"--kernel shader.comp", "opgate init"},
      {"--kernel good.json", "is a case file"},
      {"--expectations missing.json", "missing.json"},
      {"--junit good.json/report.xml", "cannot write"},
      {"--out good.json/failures", "cannot write in"},
      {"--coverage ''", "cannot read"},
      {"--timings good.json", "not a results file"},
      {"--device all", "Vulkan"},
      {"--backend cuda", "cuda"},
      {"--backend vulkan --device 'no such card'", "no such card"}};
  for (const auto& [arguments, message] : refusals) {
    const Outcome outcome = opgate("run good.json --backend cpu --json results.json " + arguments);
    EXPECT_EQ(outcome.status, kExitBadInput) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(outcome.out, "");
    EXPECT_FALSE(folder.has("results.json")) << arguments;
  }
}

TEST_F(RunCommand, SaysWhatToInstallWhenThereIsNoDevice) {
  for (const std::string command : {"devices", "run good.json"}) {
    const Outcome outcome =
        testing::shell(folder, "VK_DRIVER_FILES=none.json VK_ICD_FILENAMES=none.json opgate " + command);
    EXPECT_EQ(outcome.status, kExitNoDevice) << outcome;
    EXPECT_THAT(outcome.err, ::testing::ContainsRegex("[Ii]nstall"));
  }
}

TEST_F(RunCommand, EveryCommandHasHelpWithAnExample) {
  for (const Command& command : all_commands()) {
    const Outcome help = opgate(command.name + " --help");
    EXPECT_EQ(help.status, 0);
    EXPECT_THAT(help.out, HasSubstr(command.examples.at(0)));
  }
  EXPECT_EQ(opgate("--version").out, version_line() + "\n");
  EXPECT_EQ(opgate("").status, kExitBadInput);
  EXPECT_THAT(opgate("lst").err, HasSubstr(R"(did you mean "list")"));
}

TEST_F(RunCommand, CompletesCommandsAndOptions) {
  folder.write("try.bash", R"(source <(opgate completion bash)
    COMP_WORDS=(opgate "$@") COMP_CWORD=$#; _opgate; echo "${COMPREPLY[*]}")");
  EXPECT_EQ(testing::shell(folder, "bash try.bash li; bash try.bash run x --fail; bash try.bash run x").out,
            "list\n--fail-fast\n\n");
}

TEST_F(RunCommand, DescribesOps) {
  EXPECT_THAT(opgate("ops").out, ::testing::ContainsRegex("\n  mm .*matmul_tiled"));
  EXPECT_THAT(opgate("ops aten._softmax.default").out, HasSubstr("bound:"));
  EXPECT_THAT(opgate("ops --markdown").out, HasSubstr("\n| `softmax` | self; dim"));
}

}  // namespace
}  // namespace opgate
