// Tests diagnoses and reproducers by running the program on shaders from the fault catalogue.
#include <gmock/gmock.h>

#include "harness/cases/catalog.hpp"
#include "harness/gate/reproduce.hpp"
#include "harness/verify/diagnose/hypotheses.hpp"
#include "reports/render/prose.hpp"
#include "tests/helpers/program.hpp"

namespace opgate::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string kernel(const std::string& name) {
  return " --kernel " + source_path("tests/faults/" + name + ".json");
}

std::string diagnosis_of(const std::string& name, const std::string& json) {
  const TempFolder folder;
  const Results results = run_results(folder, folder.write("case.json", json) + kernel(name));
  return to_string(results.results.at(0).diagnosis.value_or(Diagnosis()));
}

TEST(Diagnosis, NamesATailOnlyAtARoundNumber) {
  EXPECT_EQ(diagnosis::tail_of({2, 18}, std::vector<int64_t>{16, 17, 34, 35}),
            "only the last 2 columns (18 is 2 past a multiple of 16)");
  EXPECT_EQ(diagnosis::tail_of({2, 18}, std::vector<int64_t>{15, 16, 17, 33, 34, 35}), "");
  EXPECT_EQ(diagnosis::tail_of({2, 18}, std::vector<int64_t>{3, 17, 35}), "");
}

TEST(Diagnosis, FindsThePartOfASumThatWasDropped) {
  EXPECT_THAT(diagnosis_of("matmul/tiled_gemm.dropped_last_tile",
                           R"({"op": "gemm", "inputs": [{"shape": [20, 40]}, {"shape": [40, 18]}]})"),
              StartsWith("tail: equal to the result without the last 8 columns of in0"));
}

TEST(Diagnosis, NamesTheOperandWhoseLayoutIsMishandled) {
  EXPECT_THAT(diagnosis_of("matmul/strided_mm.ignored_offset",
                           R"({"op": "mm", "inputs": [{"shape": [4, 5], "layout": {"offset": 3}},
                                                      {"shape": [5, 6], "layout": {"offset": 3}}]})"),
              StartsWith("addressing: it is right when in"));
}

TEST(Diagnosis, NamesAnIgnoredAttribute) {
  EXPECT_THAT(
      diagnosis_of("elementwise/add_flat.ignores_alpha",
                   R"({"op": "add", "attrs": {"alpha": 3}, "inputs": [{"shape": [9]}, {"shape": [9]}]})"),
      HasSubstr("equal to the result with alpha = 1"));
}

TEST(Diagnosis, FindsAReadOfAnotherSlice) {
  EXPECT_THAT(
      diagnosis_of("norm/batch_norm_folded.channels_last",
                   R"({"op": "batch_norm", "inputs": [{"shape": [2, 3, 4]}, {"shape": [3]}, {"shape": [3]},
                                                              {"shape": [3]}, {"shape": [3]}]})"),
      HasSubstr("which it should not read"));
}

TEST(Diagnosis, TellsAnInfiniteInputFromAnOverflow) {
  EXPECT_THAT(
      diagnosis_of(
          "reduce/logsumexp_serial.infinite_maximum",
          R"({"op": "logsumexp", "attrs": {"dim": [1]}, "inputs": [{"shape": [1, 2], "data": [1, "inf"]}]})"),
      StartsWith("nan:"));
  EXPECT_THAT(
      diagnosis_of(
          "reduce/logsumexp_serial.no_shift",
          R"({"op": "logsumexp", "attrs": {"dim": [1]}, "inputs": [{"shape": [1, 2], "data": [1, 200]}]})"),
      StartsWith("range:"));
}

TEST(Diagnosis, DoesNotMistakeAWrongFormulaForLostPrecision) {
  EXPECT_THAT(
      diagnosis_of(
          "norm/layer_norm_passes.eps_outside",
          R"({"op": "layer_norm", "attrs": {"normalized_shape": [4], "eps": 0.001}, "inputs": [{"shape": [3, 4]}]})"),
      StartsWith("meaning: it is right with eps = 0"));
}

TEST(Reproducer, IsSmallHoldsItsDataAndFailsOnItsOwn) {
  const TempFolder folder;
  const std::string faulty = kernel("elementwise/relu_select.swallows_nan");
  folder.write("case.json", R"({"name": "../../escape", "op": "relu", "inputs": [{"shape": [30, 70],
      "fill": {"kind": "normal", "specials": {"values": ["nan"], "rate": 0.002}}}]})");
  const Outcome run = shell(folder, "opgate run case.json --jobs 1 --json - --out out --seed 5" + faulty);
  const std::string path =
      read_results(JsonReader::parse(run.out, "results")).results.at(0).reproducer.value();
  EXPECT_THAT(path, StartsWith("out/______escape-"));

  const Case shrunk = find_cases({folder.path(path)}).entries.at(0).load();
  EXPECT_EQ(shrunk.sources.at(0).data.value().numel(), 1);
  EXPECT_TRUE(shrunk.poison);
  EXPECT_EQ(run_results(folder, path + faulty).results.at(0).status, Status::fail);
  EXPECT_EQ(run_results(folder, path + kernel("elementwise/relu_select")).results.at(0).status, Status::pass);
}

TEST(Reproducer, EveryFailureGetsOneAndTheyAreGroupedAsOneCause) {
  const TempFolder folder;
  const std::string faulty = kernel("elementwise/add_flat.one_past_end");
  folder.write("case.json", R"({"name": "add", "op": "add", "inputs": [{"shape": ["$n"]}, {"shape": ["$n"]}],
      "sweep": {"n": [3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25]}})");
  const Results results = run_results(folder, "case.json --out out" + faulty);
  EXPECT_EQ(failure_groups(results).size(), 1U);
  EXPECT_EQ(count_status(run_results(folder, "out" + faulty), Status::fail), 12);
}

TEST(Reproducer, IdsThatLookAlikeGetDifferentFiles) {
  EXPECT_NE(reproducer_name("a/b", {}, {}), reproducer_name("a_b", {}, {}));
}

}  // namespace
}  // namespace opgate::testing
