#include <gmock/gmock.h>

#include <cmath>

#include "harness/accuracy/errors.hpp"
#include "tests/helpers/program.hpp"

namespace opgate::testing {
namespace {

Errors overall(const Outcome& outcome) {
  return read_errors(JsonReader::parse(outcome.out, "accuracy").at("sweeps").elements().at(0).at("overall"));
}

TEST(Accuracy, ErrorsAreMeasuredInUlpOfTheTrueValue) {
  EXPECT_EQ(error_in_ulp(DType::f16, 2048, 2049), 0.5);
  EXPECT_EQ(error_in_ulp(DType::f16, INFINITY, 65504), 1);
  EXPECT_EQ(error_in_ulp(DType::f16, INFINITY, 1e9), 0);
  EXPECT_EQ(error_in_ulp(DType::f32, NAN, 1), INFINITY);
}

TEST(Accuracy, TakesEveryInputOfASixteenBitDType) {
  const Errors errors = overall(shell(TempFolder(), "opgate accuracy exp --dtype f16 --jobs 1 --json -"));
  EXPECT_EQ(errors.inputs, 65536);
  EXPECT_GT(errors.worst, 0.49);
  EXPECT_LT(errors.worst, 0.51);
}

TEST(Accuracy, ShowsWhereAUsersKernelGoesWrong) {
  const Outcome outcome =
      shell(TempFolder(), "opgate accuracy tanh --dtype f32 --json - --kernel " +
                              source_path("tests/faults/elementwise/tanh_exp.overflows.json"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(overall(outcome).worst, INFINITY);
  EXPECT_GT(std::abs(overall(outcome).worst_input), 40);
}

TEST(Accuracy, FailsIfOneOfTheKernelsWasNeverMeasured) {
  const TempFolder folder;
  folder.write("never.json", fmt::format(R"({{"op": "neg", "source": {}, "when": "in0.dtype == 'i32'",
      "bindings": ["in0", "out0"], "push_constants": [{{"u32": "in0.numel"}}], "workgroups": [1]}})",
                                         dump_json(source_path("tests/false_passes/good.comp"))));
  const Outcome outcome =
      shell(folder, "opgate accuracy neg --dtype f16 --jobs 1 --kernel map_scalar --kernel never.json");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.out, ::testing::HasSubstr("neg f16: pass"));
  EXPECT_THAT(outcome.err, ::testing::HasSubstr("never.json for neg: not one case ran"));
}

TEST(Accuracy, RefusesAnOpThatIsNotUnary) {
  for (const char* op : {"add", "isnan"})
    EXPECT_EQ(shell(TempFolder(), std::string("opgate accuracy ") + op).status, 2);
}

}  // namespace
}  // namespace opgate::testing
