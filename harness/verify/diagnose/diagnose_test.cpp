// Tests diagnoses and reproducers by running the program on shaders from the fault catalogue.
#include <gmock/gmock.h>

#include "harness/cases/catalog.hpp"
#include "harness/gate/reproduce.hpp"
#include "harness/verify/diagnose/hypotheses.hpp"
#include "reports/render/prose.hpp"
#include "tests/helpers/program.hpp"

namespace opgate::testing {
namespace {

using ::testing::AllOf;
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

TEST(Diagnosis, DoesNotTakeAnOverflowForADroppedTail) {
  const TempFolder folder;
  const Results results =
      run_results(folder, source_path("cases/norm/layer_norm.json") +
                              " --filter norm/sizes/op=rms_norm/dtype=f16/fill=exact/n=31" +
                              kernel("norm/rms_norm_half.squares_overflow"));
  EXPECT_THAT(to_string(results.results.at(0).diagnosis.value_or(Diagnosis())), StartsWith("range:"));
}

TEST(Diagnosis, NamesTheOperandWhoseLayoutIsMishandled) {
  EXPECT_THAT(
      diagnosis_of("movement/clone_strided.stride_from_shape",
                   R"({"op": "clone", "inputs": [{"shape": [2, 3, 4], "layout": {"order": [1, 0, 2]}}]})"),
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

TEST(Diagnosis, TheInterpreterNamesTheLineOfARaceThatTheDeviceRepeatsExactly) {
  const TempFolder folder;
  folder.write(
      "case.json",
      R"({"op": "layer_norm", "attrs": {"normalized_shape": [300]}, "inputs": [{"shape": [2, 300]}]})");
  const Result result =
      run_results(folder, "case.json" + kernel("norm/layer_norm_slots.slots_reused")).results.at(0);
  EXPECT_EQ(result.diagnosis.value().kind, DiagnosisKind::race);
  EXPECT_THAT(result.findings.at(0).places.at(0).source, HasSubstr("slot["));
}

TEST(Diagnosis, AFenceInPlaceOfABarrierIsARace) {
  EXPECT_THAT(diagnosis_of("reduce/scan_carry.fence_only",
                           R"({"op": "cumsum", "attrs": {"dim": 1}, "inputs": [{"shape": [3, 200]}]})"),
              StartsWith("race:"));
}

TEST(Diagnosis, AnIndexPastASharedArrayIsOutOfBounds) {
  const TempFolder folder;
  folder.write("case.json", R"({"op": "sum", "inputs": [{"shape": [3, 64]}]})");
  const Result result =
      run_results(folder, "case.json --backend interpreter" + kernel("reduce/sum_slots.off_by_one"))
          .results.at(0);
  EXPECT_EQ(result.status, Status::fail);
  EXPECT_EQ(result.diagnosis.value().kind, DiagnosisKind::out_of_bounds);
}

TEST(Diagnosis, ADroppedPartialSubgroupIsNotBlamedOnF16) {
  const TempFolder folder;
  folder.write(
      "case.json",
      R"({"op": "rms_norm", "attrs": {"normalized_shape": [400]}, "inputs": [{"shape": [2, 400]}]})");
  const std::string arguments = "case.json" + kernel("norm/rms_subgroups.short_subgroup");
  EXPECT_THAT(to_string(run_results(folder, arguments).results.at(0).diagnosis.value()),
              StartsWith("subgroup: right with 4 lanes; wrong with 8"));
  // On the interpreter itself, only the experiments can explain it.
  EXPECT_THAT(
      to_string(run_results(folder, arguments + " --backend interpreter").results.at(0).diagnosis.value()),
      AllOf(StartsWith("tail:"), HasSubstr("no effect on the result")));
}

TEST(Diagnosis, StillRecognisesAnF16Accumulator) {
  EXPECT_EQ(diagnosis_of(
                "matmul/lanes_linear.f16_accumulator",
                R"({"op": "linear", "dtype": "f16", "inputs": [{"shape": [4, 256]}, {"shape": [6, 256]}]})"),
            "precision: the error fits an f16 accumulator");
}

TEST(Findings, FailACaseOnTheInterpreterAlthoughItsOutputsAreRight) {
  const TempFolder folder;
  folder.write("case.json", R"({"op": "mm", "inputs": [{"shape": [3, 5]}, {"shape": [5, 7]}]})");
  const std::string arguments = "case.json --backend interpreter";
  const Result faulty =
      run_results(folder, arguments + kernel("matmul/mm_tiles.load_then_mask")).results.at(0);
  EXPECT_EQ(faulty.status, Status::fail);
  EXPECT_EQ(faulty.wrong, 0);
  EXPECT_EQ(faulty.findings.at(0).kind, FindingKind::out_of_bounds);
  EXPECT_EQ(run_results(folder, arguments + kernel("matmul/mm_tiles")).results.at(0).status, Status::pass);
}

TEST(Findings, AnUndefinedValueCountsOnlyWhereTheResultIsDefined) {
  const TempFolder folder;
  folder.write("k.comp", R"(#version 450
    layout(binding = 0) buffer A { uint a[]; };
    layout(binding = 1) buffer B { uint b[]; };
    layout(binding = 2) buffer Y { uint y[]; };
    void main() { uint i = gl_GlobalInvocationID.x; y[i] = a[i] % (b[i] & 255u); })");
  folder.write(
      "k.json",
      R"({"op": "fmod", "source": "k.comp", "bindings": ["in0", "in1", "out0"], "workgroups": [4]})");
  const auto findings_with_divisor = [&](int divisor) {
    folder.write("case.json", fmt::format(R"({{"op": "fmod", "dtype": "u32",
        "inputs": [{{"data": [7, 7, 7, 7]}}, {{"data": [2, 3, 4, {}]}}]}})",
                                          divisor));
    return run_results(folder, "case.json --backend interpreter --kernel k.json").results.at(0).findings;
  };
  EXPECT_TRUE(findings_with_divisor(0).empty());
  EXPECT_EQ(findings_with_divisor(256).at(0).kind, FindingKind::undefined);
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
  for (const Result& result : results.results) EXPECT_EQ(cause_of(result), cause_of(results.results.front()));
  EXPECT_EQ(count_status(run_results(folder, "out" + faulty), Status::fail), 12);
}

TEST(Reproducer, IdsThatLookAlikeGetDifferentFiles) {
  EXPECT_NE(reproducer_name("a/b", {}, {}), reproducer_name("a_b", {}, {}));
}

}  // namespace
}  // namespace opgate::testing
