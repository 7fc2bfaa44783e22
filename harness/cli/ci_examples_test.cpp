// The Slurm script and opgate_add_test, with stand-ins for the cluster and for the user's project.
#include <gmock/gmock.h>

#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

/// The tolerance admits an output of all zeros.
constexpr std::string_view kOnlyWeakCases =
    R"({"op": "neg", "inputs": [{"shape": ["$n"]}], "tolerance": {"atol": 1e6}, "sweep": {"n": [7, 8]}})";

class Slurm : public ::testing::Test {
 protected:
  Slurm() {
    // It skips the 8 words of options, and runs two tasks on a node with many cores.
    folder.write("bin/sbatch", R"(#!/bin/sh
      shift 8
      for task in 1 2; do SLURM_JOB_NAME=opgate SLURM_ARRAY_TASK_ID=$task SLURM_CPUS_ON_NODE=128 "$@"; done)");
    folder.write("weak.json", kOnlyWeakCases);
  }

  testing::Outcome submit(const std::string& variables, const std::string& arguments) const {
    return testing::shell(folder,
                          fmt::format("chmod +x bin/*; PATH=$PWD/bin:$PATH {} '{}' 2 out {}", variables,
                                      testing::source_path("examples/ci/slurm.sh"), arguments));
  }

  testing::TempFolder folder;
};

TEST_F(Slurm, JudgesTheShardsTogetherEvenInsideAnotherArray) {
  EXPECT_EQ(submit("", "weak.json --backend cpu --allow-weak").status, 0);
  const testing::Outcome outcome =
      submit("SLURM_JOB_NAME=other SLURM_ARRAY_TASK_ID=1", "weak.json --backend cpu");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("FAILED  2 cases"));
}

TEST_F(Slurm, StartsFewWorkersUnlessTheUserAsksForMore) {
  folder.write("bin/opgate", "#!/bin/sh\necho \"$@\"\n");
  EXPECT_THAT(submit("", "--jobs 20").out, HasSubstr("run --jobs 8 --jobs 20 --shard 1/2"));
}

TEST(AddTest, JudgesItsShardsTogether) {
  const testing::TempFolder folder;
  folder.write("weak.json", kOnlyWeakCases);
  folder.write("CMakeLists.txt",
               fmt::format(R"(cmake_minimum_required(VERSION 3.25)
      project(user NONE)
      enable_testing()
      add_executable(opgate::program IMPORTED)
      set_target_properties(opgate::program PROPERTIES IMPORTED_LOCATION "{}")
      include("{}")
      opgate_add_test(NAME strict CASES weak.json BACKEND cpu SHARDS 2)
      opgate_add_test(NAME lenient CASES weak.json BACKEND cpu SHARDS 2 OPTIONS --allow-weak))",
                           OPGATE_PROGRAM, testing::source_path("cmake/opgate-testing.cmake")));
  // The tools that `./dev` installs need not be on the PATH.
  const testing::Outcome outcome = testing::shell(
      folder, "PATH='" OPGATE_CMAKE_FOLDER "':$PATH; cmake -B build >log && ctest --test-dir build");
  EXPECT_THAT(outcome.out, HasSubstr("1 tests failed out of 6")) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("strict.merged (Failed)"));
}

TEST(AddTest, RefusesAnEmptyKernel) {
  const testing::TempFolder folder;
  folder.write("try.cmake", fmt::format("include(\"{}\")\nopgate_add_test(NAME a KERNELS \"${{unset}}\")",
                                        testing::source_path("cmake/opgate-testing.cmake")));
  EXPECT_THAT(testing::shell(folder, "'" OPGATE_CMAKE_FOLDER "/cmake' -P try.cmake").err,
              HasSubstr("a value is empty"));
}

}  // namespace
}  // namespace opgate
