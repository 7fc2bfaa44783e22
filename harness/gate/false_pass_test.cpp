// Runs that once ended with exit status 0 although nothing, or too little, was checked.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

class FalsePass : public ::testing::Test {
 protected:
  FalsePass() {
    std::filesystem::copy(testing::source_path("tests/false_passes"), folder.path());
    // The tolerance admits an output of all zeros.
    folder.write("weak.json", R"({"name": "weak", "op": "neg", "inputs": [{"shape": ["$n"]}],
                                  "tolerance": {"atol": 1e6}, "sweep": {"n": [7, 8]}})");
  }

  /// Runs opgate, checks its exit status, and returns all that it printed.
  std::string exits(int status, const std::string& arguments) const {
    const testing::Outcome outcome = testing::shell(folder, "opgate " + arguments);
    EXPECT_EQ(outcome.status, status) << arguments << "\n" << outcome;
    return outcome.out + outcome.err;
  }
  std::string run(int status, const std::string& arguments) const {
    return exits(status, "run --jobs 1 --shrink 0 " + arguments);
  }
  /// Writes a copy of good.json with another name and one more condition.
  void write_kernel(const std::string& name, const std::string& condition) const {
    Json manifest = JsonReader::open(folder.path("good.json")).value();
    folder.write(
        name + ".json",
        dump_json(
            manifest.set("name", name).set("when", "in0.dtype == 'f32' && contiguous && " + condition)));
  }

  testing::TempFolder folder;
};

TEST_F(FalsePass, APromiseOfZerosInUnusedLanesIsChecked) {
  folder.write("texel.comp", R"(#version 450
    layout(binding = 0) uniform sampler3D x;
    layout(binding = 1, rgba32f) uniform writeonly image3D y;
    void main() { imageStore(y, ivec3(0), F(texelFetch(x, ivec3(0), 0))); })");
  const auto status_of = [&](int status, const char* op, const char* function, const char* padding) {
    folder.write(
        "c.json",
        fmt::format(R"({{"op": "{}", "layout": "texture_width", "inputs": [{{"shape": [3]}}]}})", op));
    folder.write("k.json", fmt::format(R"({{"op": "{}", "source": "texel.comp", "defines": {{"F": "{}"}},
        "padding": "{}", "bindings": ["in0", "out0"], "workgroups": [1]}})",
                                       op, function, padding));
    return run(status, "c.json --kernel k.json");
  };
  status_of(0, "exp", "exp", "zero");
  status_of(0, "neg", "-", "zero_in_and_out");
  EXPECT_THAT(status_of(1, "exp", "exp", "zero_in_and_out"),
              HasSubstr("1 of the unused lanes of out0 are not zero"));
}

TEST_F(FalsePass, AKernelThatMeetsOnlyEmptyTensorsFails) {
  folder.write("gelu.json", R"({"op": "gelu", "inputs": [{"shape": ["$n"]}], "sweep": {"n": [0, 5]}})");
  EXPECT_THAT(run(1, "gelu.json --kernel only_empty.json"),
              HasSubstr("kernel nothing: no element was checked"));
  run(1, "gelu.json --kernel only_empty.json --allow-weak");
  run(1, "--kernel only_empty.json --fail-fast");
  run(1, "gelu.json --filter '*n=0' --backend cpu");
  run(0, "gelu.json --filter '*n=0' --backend cpu --allow-weak");
}

TEST_F(FalsePass, ALongSumThatIsAlwaysZeroFails) {
  run(1, "long_sums.json --kernel zero_sum.json --filter '*=100000'");
}

TEST_F(FalsePass, ARunOfOnlyWeakCasesNeedsAllowWeak) {
  EXPECT_THAT(run(1, "weak.json --backend cpu --json r.json"), HasSubstr("--allow-weak"));
  exits(1, "report r.json");
  exits(0, "report r.json --allow-weak");
  EXPECT_THAT(exits(0, "compare r.json r.json"), HasSubstr("INCONCLUSIVE"));
  run(0, "weak.json --backend cpu --allow-weak --json r.json");
  exits(0, "report r.json");
  EXPECT_THAT(run(0, "weak.json neg.json --backend cpu"),
              HasSubstr("checked 441 output elements in 6 cases; 2 weak cases"));
}

TEST_F(FalsePass, ShardsOfOnlyWeakCasesFailTogether) {
  EXPECT_THAT(run(0, "weak.json --backend cpu --shard 1/2 --json 1.json"), HasSubstr("INCONCLUSIVE"));
  run(0, "weak.json --backend cpu --shard 2/2 --json 2.json");
  exits(1, "report 1.json 2.json");
}

TEST_F(FalsePass, ASecondKernelThatIsUnsupportedEverywhereFails) {
  write_kernel("other", "device.subgroup_size == 1024");
  EXPECT_THAT(run(1, "neg.json --kernel good.json --kernel other.json"),
              HasSubstr("kernel other: not one case ran"));
  EXPECT_THAT(exits(1, "fuzz --examples 5 --jobs 1 --kernel good.json --kernel other.json"),
              HasSubstr("kernel other: not one case ran"));
}

TEST_F(FalsePass, ABuiltInKernelDoesNotPassOnABackendThatIgnoresIt) {
  EXPECT_THAT(run(1, "neg.json --kernel map_scalar --backend cpu"),
              HasSubstr("can't run the built-in kernel"));
  exits(1, "accuracy neg --dtype f16 --kernel map_scalar --backend cpu");
}

TEST_F(FalsePass, ARunSaysWhatItDidNotCheck) {
  std::filesystem::create_directory(folder.path("nothing"));
  const std::string text = run(0, "neg.json nothing --kernel narrow.json");
  EXPECT_THAT(text, HasSubstr("good accepts 1 of the 4 selected cases"));
  EXPECT_THAT(text, HasSubstr("warning: nothing: this folder has no case file"));
}

TEST_F(FalsePass, CoverageFailsTheCasesThatAKernelNoLongerTakes) {
  run(0, "neg.json --kernel good.json --json r.json");
  EXPECT_THAT(run(1, "neg.json --kernel narrow.json --coverage r.json"),
              HasSubstr("4 cases: 1 pass, 3 fail"));
  EXPECT_THAT(run(0, "neg.json --kernel narrow.json --coverage r.json --filter neg/n=5"),
              HasSubstr("--coverage has 3 cases that this run does not select"));

  write_kernel("other", "in0.numel > 5");
  run(0, "neg.json --kernel good.json --kernel other.json --coverage r.json --json both.json");
  EXPECT_THAT(run(1, "neg.json --kernel narrow.json --kernel other.json --coverage both.json"),
              HasSubstr("7 cases: 4 pass, 3 fail"));
}

TEST_F(FalsePass, ReportRefusesShardsOfDifferentRuns) {
  const std::string half = "neg.json --exclude '*7' --shard ";
  run(0, half + "1/2 --kernel good.json --json 1.json");
  run(0, "neg.json --exclude '*100' --shard 2/2 --kernel good.json --json selection.json");
  EXPECT_THAT(exits(2, "report 1.json selection.json"), HasSubstr("which cases were selected"));
  run(0, half + "2/2 --backend cpu --json backend.json");
  EXPECT_THAT(exits(2, "report 1.json backend.json"), HasSubstr("their backends"));

  ASSERT_EQ(testing::shell(folder, "mkdir copy && cp good.* copy && echo '// edited' >>good.comp").status, 0);
  run(0, half + "2/2 --kernel good.json --json edited.json");
  EXPECT_THAT(exits(2, "report 1.json edited.json"), HasSubstr("their kernels"));
  run(0, half + "2/2 --kernel copy/good.json --json moved.json");
  exits(0, "report 1.json moved.json");
}

TEST_F(FalsePass, ReportFailsAFileThatLacksSelectedResults) {
  run(0, "neg.json --backend cpu --json r.json");
  ASSERT_EQ(testing::shell(folder, "sed -i '/\"id\":.*},$/d' r.json").status, 0);
  EXPECT_THAT(exits(1, "report r.json"), HasSubstr("1 case: 1 pass; the run is incomplete"));
  EXPECT_THAT(run(2, "neg.json --backend cpu --coverage r.json"), HasSubstr("incomplete"));
}

}  // namespace
}  // namespace opgate
