#include <filesystem>

#include "backends/plugin/plugin_backend.hpp"
#include "backends/plugin/version1.hpp"
#include "ops/graph/composite.hpp"
#include "support/error.hpp"
#include "tests/helpers/program.hpp"
#include "tests/helpers/rig.hpp"

namespace opgate::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string built_plugin(const std::string& kind) {
  return std::filesystem::path(OPGATE_PROGRAM).parent_path() / ("libsample_" + kind + ".so");
}

Result result_on(const std::string& kind, const std::string& device, const std::string& the_case) {
  const TempFolder folder;
  folder.write("case.json", the_case);
  return run_results(folder,
                     fmt::format("case.json --backend '{}' --device '{}'", built_plugin(kind), device))
      .results.at(0);
}

Status status_on(const std::string& device, const std::string& the_case) {
  return result_on("second", device, the_case).status;
}

std::string cast_from(const std::string& format) {
  return R"({"op": "cast", "attrs": {"dtype": "f32"}, "inputs": [{"shape": [2, 256], "dtype": ")" + format +
         "\"}]}";
}

const std::string kMul = R"({"op": "mul", "inputs": [{"shape": [64]}, {"shape": [64]}]})";
const std::string kChain =
    R"({"inputs": [{"name": "x", "shape": [64]}, {"name": "y", "shape": [64]}], "nodes": [
    {"op": "mul", "inputs": ["x", "y"], "outputs": ["z"]}, {"op": "mul", "inputs": ["z", "y"], "outputs": ["w"]}]})";

/// The sample of interface 1, built with the old header and with today's.
class FirstInterface : public ::testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Plugin, FirstInterface, ::testing::Values("old", "good"));

TEST_P(FirstInterface, RunsWhatItKnowsAndIsGivenNothingNewer) {
  const auto result_of = [](const std::string& op, const std::string& dtype) {
    return result_on(
        GetParam(), "plain",
        fmt::format(R"({{"op": "{}", "inputs": [{{"shape": [32]}}, {{"shape": [32], "dtype": "{}"}}]}})", op,
                    dtype));
  };
  EXPECT_EQ(result_of("add", "f32").status, Status::pass);
  // The sample reads every tensor as f32, so it would be blamed for these.
  for (const Result& result : {result_of("add", "q4_0"), result_of("add", "f8_e5m2")}) {
    EXPECT_EQ(result.status, Status::unsupported);
    EXPECT_THAT(result.message, HasSubstr("newer than the plugin"));
  }
}

TEST(Plugin, TheFirstInterfaceHidesWhatAnOpHasGained) {
  Op grown = find_op("add");
  grown.attrs.insert(grown.attrs.begin(), {"saturate", AttrType::boolean, false});
  grown.inputs.push_back({"third", Role::data, true});
  Call call{&grown, {{"saturate", false}, {"alpha", int64_t{2}}}, {desc_of({1}), desc_of({1}), std::nullopt}};
  EXPECT_EQ(plugin::version1_attrs(call), (Attrs{{"alpha", int64_t{2}}}));

  const auto exporting = [&] { plugin::version1_attrs(call); };
  call.attrs.set("alpha", std::string("newest"));
  EXPECT_THAT(exporting, throws<Unsupported>("add with alpha=newest is newer"));
  call.attrs.set("saturate", true);
  EXPECT_THAT(exporting, throws<Unsupported>("the attribute saturate of add is newer"));
  call.inputs[2] = desc_of({1});
  EXPECT_THAT(exporting, throws<Unsupported>("the input third of add is newer"));
  grown.name = "ad";
  EXPECT_THAT(exporting, throws<Unsupported>("the op ad is newer"));
}

TEST(Plugin, ItsOwnFormatIsJudgedByItsDecoder) {
  EXPECT_EQ(status_on("plain", cast_from("quarters:4:4")), Status::pass);
  EXPECT_EQ(status_on("kernel_loses_a_bit", cast_from("quarters:4:4")), Status::fail);
  EXPECT_EQ(status_on("plain", cast_from("q4_0")), Status::unsupported);
  EXPECT_THAT(make_plugin_backend(built_plugin("second"), "")->device().notes,
              ElementsAre(HasSubstr("the values of quarters come from the plugin's own decoder")));
}

TEST(Plugin, ItsDecoderNeverReplacesOurs) {
  // The decoder and the kernel both give zeros.
  EXPECT_EQ(status_on("plain", cast_from("q8_0")), Status::fail);
  EXPECT_THAT([] { make_plugin_backend(built_plugin("second"), "wrong_size"); },
              throws<Error>("q8_0 has blocks of 32 elements in 36 bytes"));
}

TEST(Plugin, ABadDecoderGivesNoVerdict) {
  for (const auto& [device, problem] :
       {std::pair("decodes_zeros", "same value in every block"), std::pair("loses_a_bit", "ignores 4 bits"),
        std::pair("keeps_state", "other than its bytes"), std::pair("decodes_nan", "NaN or infinity"),
        std::pair("decodes_less", "unwritten"), std::pair("decodes_more", "more values")}) {
    const Result result = result_on("second", device, cast_from("quarters:4:4"));
    EXPECT_EQ(result.status, Status::error) << device;
    EXPECT_THAT(result.message, HasSubstr(problem));
  }
  EXPECT_THAT(result_on("second", "plain", cast_from("iq1_s")).message,
              HasSubstr("differ from those of the gguf"));
}

TEST(Plugin, ARoundingAppliesToTheOperandThatItNames) {
  EXPECT_EQ(status_on("rounds_self", kMul), Status::fail);
  EXPECT_EQ(status_on("rounds_self says_in0", kMul), Status::pass);
  // Rounding leaves these values of `other` as they are.
  EXPECT_EQ(
      status_on(
          "rounds_self says_other",
          R"({"op": "mul", "inputs": [{"shape": [64]}, {"shape": [64], "fill": {"kind": "constant", "value": 3}}]})"),
      Status::fail);
  EXPECT_THAT(result_on("second", "says_typo", kMul).message, HasSubstr("\"slef\", which mul does not have"));
}

TEST(Plugin, AnOutputMayTakeTheMemoryOfAnInput) {
  EXPECT_EQ(status_on("says_in_place", kMul), Status::pass);
  EXPECT_EQ(status_on("says_in_place", kChain), Status::pass);
  EXPECT_EQ(status_on("says_in_place idles", kMul), Status::fail);
  const auto refusal = [](const std::string& the_case) {
    return result_on("second", "says_in_place", the_case).message;
  };
  EXPECT_THAT(refusal(cast_from("quarters:4:4")), HasSubstr("another dtype, shape or layout"));
  EXPECT_THAT(refusal(R"({"op": "neg", "inputs": [{"shape": [4], "constant": true}]})"),
              HasSubstr("is a constant"));
  EXPECT_THAT(refusal(R"({"inputs": [{"name": "x", "shape": [4]}], "nodes": [
      {"op": "neg", "inputs": ["x"], "outputs": ["y"]}, {"op": "mul", "inputs": ["y", "x"], "outputs": ["z"]}]})"),
              HasSubstr("still needed"));
}

TEST(Plugin, AFusedGraphIsHeldToCarriedBounds) {
  EXPECT_EQ(status_on("fuses", kChain), Status::fail);
  EXPECT_EQ(status_on("fuses says_fused", kChain), Status::pass);
  const Result wrong = result_on("second", "fuses fuses_wrongly says_fused", kChain);
  EXPECT_EQ(wrong.status, Status::fail);
  EXPECT_THAT(wrong.message, HasSubstr("in the fused graph"));
}

TEST(Plugin, ACompositeOpThatItRefusesArrivesAsSteps) {
  using Source = Composite::Source;
  const Op& op = define_composite({.steps = {{&find_op("neg"), {}, {Source{{}, 0}}},
                                             {&find_op("mul"), {}, {Source{0, 0}, Source{{}, 1}}}},
                                   .outputs = {{1, 0}}});
  Graph graph;
  const ValueId x = add_input(graph, desc_of({2}));
  const ValueId y = add_input(graph, desc_of({2}));
  graph.add_output(graph.add_node({.op = &op, .inputs = {x, y}})[0]);
  const auto backend = make_plugin_backend(built_plugin("second"), "");
  const auto executable = backend->prepare(graph, {});
  put(*executable, graph, x, {1, 2});
  put(*executable, graph, y, {3, 4});
  executable->run();
  EXPECT_THAT(get(*executable, graph, graph.outputs()[0]), ElementsAre(-3, -8));
  EXPECT_THAT(executable->nodes().at(0).kernels, ElementsAre("sample_neg", "sample_mul"));
}

}  // namespace
}  // namespace opgate::testing
