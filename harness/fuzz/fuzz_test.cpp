#include <gmock/gmock.h>

#include <set>

#include "harness/cases/catalog.hpp"
#include "harness/select/draw_case.hpp"
#include "ops/graph/registry.hpp"
#include "support/files/files.hpp"
#include "tests/helpers/program.hpp"

namespace opgate::testing {
namespace {

using ::testing::HasSubstr;

TEST(Fuzz, DrawnCasesAreValidVariedAndSurviveJson) {
  std::set<LayoutKind> layouts;
  int chains = 0;
  for (const Op& op : all_ops()) {
    Random random = Random(1).fork(op.name);
    for (int turn = 0; turn < 10; ++turn) {
      const Case drawn = draw_case(op, "id", random, {});
      EXPECT_EQ(dump_json(to_json(load_job(case_job(drawn)))), dump_json(to_json(drawn)));
      for (const Value& value : drawn.graph.values()) layouts.insert(value.desc.layout.kind);
      chains += drawn.graph.nodes().size() == 3 ? 1 : 0;
    }
  }
  EXPECT_EQ(layouts.size(), 8U);
  EXPECT_GT(chains, 20);
}

TEST(Fuzz, FindsAFaultWithinWhatTheKernelTakes) {
  const TempFolder folder;
  const std::string command =
      "opgate fuzz --examples 60 --jobs 1 --shrink 1 --kernel " + source_path("tests/faults/elementwise/");
  EXPECT_THAT(shell(folder, command + "mul_vec4.json").out, HasSubstr("60 cases: 60 pass"));
  const Outcome faulty = shell(folder, command + "mul_vec4.drops_remainder.json --fail-fast");
  EXPECT_EQ(faulty.status, 1);
  EXPECT_THAT(faulty.out, HasSubstr("opgate-out/fuzz_mul_"));
}

TEST(Fuzz, DiagnosesAndShrinksAFaultInAFusedKernel) {
  const TempFolder folder;
  const std::string example = source_path("examples/kernels/fused/");
  const std::string command = "opgate fuzz --examples 12 --jobs 1 --kernel ";
  EXPECT_THAT(shell(folder, command + example + "kernel.json").out, HasSubstr("12 cases: 12 pass"));

  std::string shader = read_file(example + "norm_mul.comp", 1 << 16);
  shader.replace(shader.find("+ eps"), 5, "+ 0.25");
  folder.write("norm_mul.comp", shader);
  folder.write("faulty.json", read_file(example + "kernel.json", 1 << 16));
  const Outcome faulty = shell(folder, command + "faulty.json --fail-fast --json results.json");
  ASSERT_EQ(faulty.status, 1) << faulty;
  const JsonReader failure = JsonReader::open(folder.path("results.json")).at("results").elements().back();
  EXPECT_TRUE(failure.find("diagnosis")) << faulty;
  const std::string reproducer = failure.at("reproducer").string();
  const Case shrunk = find_cases({folder.path(reproducer)}).entries.at(0).load();
  EXPECT_EQ(shrunk.graph.nodes().size(), 2U);
  EXPECT_LE(shrunk.graph.value(shrunk.graph.outputs()[0]).desc.numel(), 4);
  EXPECT_EQ(shell(folder, "opgate run " + reproducer + " --kernel faulty.json --shrink 0").status, 1);
  EXPECT_EQ(shell(folder, "opgate run " + reproducer + " --kernel " + example + "kernel.json").status, 0);
}

TEST(Fuzz, ChecksEveryOpThatIsNamed) {
  const TempFolder folder;
  const std::string command = "opgate fuzz --backend cpu --jobs 1 --seconds 0.000001 --json results.json";
  shell(folder, command + " exp sum mm");
  const Results named = open_results(folder.path("results.json")).results;
  ASSERT_EQ(named.results.size(), 3U);
  EXPECT_EQ(named.results.back().id, "fuzz/mm/0");
  EXPECT_THAT(shell(folder, "opgate fuzz --backend cpu --jobs 1 --seconds 0.3").out,
              HasSubstr("no case with elements ran for"));

  const std::string kernel = " --kernel " + source_path("examples/kernels/strided/kernel.json");
  EXPECT_THAT(shell(folder, "opgate fuzz relu mm" + kernel).err, HasSubstr("none of the kernels runs mm"));
}

TEST(Fuzz, StopsAtItsTimeLimitAndRefusesAnUnknownOp) {
  const TempFolder folder;
  EXPECT_EQ(shell(folder, "opgate fuzz neg --backend cpu --seconds 0.2").status, 0);
  EXPECT_EQ(shell(folder, "opgate fuzz nge").status, 2);
}

}  // namespace
}  // namespace opgate::testing
