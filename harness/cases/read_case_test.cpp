#include "tests/helpers/case_files.hpp"

namespace opgate {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ReadCaseTest = testing::CaseFiles;

constexpr std::string_view kGraph =
    R"({"name": "g", "layout": {"pad": 2}, "dtype": "Float16", "runs": 2.0, "poison": "huge",
    "inputs": [{"name": "a", "shape": [4, 3]}, {"name": "w", "shape": [3], "constant": true, "fill": "normal"},
               {"name": "b", "shape": [1], "layout": "contiguous", "fill": {"kind": "iota", "specials": {"values": ["inf"]}}}],
    "nodes": [{"op": "mul", "inputs": ["a", "w"], "outputs": ["a"]},
              {"op": "add", "inputs": ["a", "b"], "outputs": ["a"], "attrs": {"alpha": 2}}],
    "outputs": [{"name": "a", "layout": "transposed", "dtype": "f32"}],
    "resize": [{"a": [2, 3]}, {"b": [3]}, {"a": [4, 3]}]})";

TEST_F(ReadCaseTest, AGraphReassignsNamesAndInheritsTheLayout) {
  const Case the_case = load(kGraph);
  const Graph& graph = the_case.graph;
  EXPECT_EQ(graph.value(1).kind, Value::Kind::constant);
  EXPECT_THAT(graph.nodes().at(1).spec.inputs, ElementsAre(3, 2));
  EXPECT_EQ(graph.value(3).desc, (TensorDesc{DType::f16, {4, 3}, {.kind = LayoutKind::ordered, .pad = 2}}));
  EXPECT_THAT(graph.outputs(), ElementsAre(4));
  EXPECT_EQ(graph.value(4).desc, (TensorDesc{DType::f32, {4, 3}, {.kind = LayoutKind::transposed}}));
  using Step = std::map<ValueId, Shape>;
  EXPECT_THAT(the_case.resizes, ElementsAre(Step{{0, {2, 3}}}, Step{{0, {2, 3}}, {2, {3}}}, Step{{2, {3}}}));
}

TEST_F(ReadCaseTest, ADefaultTextureLeavesWideTensorsContiguous) {
  const Case the_case = load(R"({"op": "cast", "attrs": {"dtype": "f32"}, "layout": "texture_width",
      "inputs": [{"shape": [2], "dtype": "i64"}]})");
  EXPECT_FALSE(the_case.graph.value(0).desc.is_texture());
  EXPECT_TRUE(the_case.graph.value(1).desc.is_texture());
}

TEST_F(ReadCaseTest, RoundTripsThroughJson) {
  write("w.bin", std::string_view("\x00\xff\x10", 3));
  const std::vector<std::string_view> texts{
      kGraph,
      R"({"op": "mm", "kernel": {"name": "matmul_simple", "workgroup": [3, 3]}, "fill": "exact", "seed": 18446744073709551615,
          "inputs": [{"shape": [2, 5], "layout": {"strides": [0, 1], "offset": 3}}, {"shape": [5, 2]}], "repeat": 3})",
      R"({"op": "custom.mine", "attrs": {"mode": "x", "sizes": [1, 2]}, "tolerance": {"atol": 0.5},
          "inputs": [null, {"data": [-0.0, "nan", 0.1, 1e-45], "storage": {"format": "q", "file": "w.bin"}}],
          "outputs": [{"dtype": "u64", "data": [[18446744073709551615]]}]})",
      R"({"op": "where", "fill": "edges", "tolerance": {"ulp": 2},
          "inputs": [{"shape": [70], "dtype": "bool"}, {"shape": [70], "dtype": "f64"}, {"shape": [], "dtype": "f64"}]})"};
  for (const std::string_view text : texts) {
    SCOPED_TRACE(text);
    const Case first = load(text);
    const Case second = load(pretty_json(to_json(first)));
    EXPECT_EQ(dump_json(to_json(second)), dump_json(to_json(first)));
    EXPECT_EQ(second.graph.nodes().back().call, first.graph.nodes().back().call);
    EXPECT_EQ(second.goldens, first.goldens);
    EXPECT_EQ(second.resizes, first.resizes);
    EXPECT_EQ(second.sources.back().data, first.sources.back().data);
    EXPECT_EQ(draw_inputs(second, second.graph, {}), draw_inputs(first, first.graph, {}));
  }
}

TEST_F(ReadCaseTest, WritesDrawnValuesAsDataBitForBit) {
  for (const DType dtype : kAllDTypes.list()) {
    for (const char* fill : {"wide", "edges"}) {
      const Case first = load(
          fmt::format(R"({{"op": "clone", "inputs": [{{"shape": [200], "dtype": "{}", "fill": "{}"}}]}})",
                      name(dtype), fill));
      const std::vector<Tensor> drawn = draw_inputs(first, first.graph, {.seed = 5}).value();
      EXPECT_EQ(inputs(dump_json(to_json(first, drawn))), drawn) << name(dtype) << " " << fill;
    }
  }
}

TEST_F(ReadCaseTest, RenamesAValueWhoseNameIsStillInUse) {
  Case built{.id = "built", .sources = {{}}};
  const ValueId input = built.graph.add_input({"x", {DType::f32, {2}}});
  const ValueId first = built.graph.add_node({&find_op("neg"), {}, {input}}).at(0);
  const ValueId second = built.graph.add_node({&find_op("abs"), {}, {input}}).at(0);
  built.graph.add_output(built.graph.add_node({&find_op("sub"), {}, {first, second}}).at(0));
  EXPECT_THAT(load_job(case_job(built)).graph.nodes().at(2).spec.inputs, ElementsAre(first, second));
}

TEST_F(ReadCaseTest, RefusesASingleOpWithThePlaceAndTheRule) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {R"("tolerence": "exact")", R"(/tolerence: unknown key "tolerence"; did you mean "tolerance"?)"},
      {R"("dtype": "flot32")", "/dtype: "},
      {R"("layout": {"strides": [1], "pad": 1})", "/layout: \"strides\" can't be given"},
      {R"("fill": "edge")", R"(/fill: unknown fill "edge"; did you mean "edges"?)"},
      {R"("fill": {"kind": "uniform", "min": 2, "max": 1})", R"(/fill: "min" is greater)"},
      {R"("fill": {"kind": "normal", "min": 2})", "/fill/min: unknown key"},
      {R"("fill": "constant")", R"(/fill: the key "value" is missing)"},
      {R"("dtype": "u8", "fill": {"kind": "constant", "value": 256})",
       "/fill: no value of this fill fits u8"},
      {R"("dtype": "i8", "fill": {"kind": "uniform", "min": 0.2, "max": 0.8})",
       "/fill: no value of this range fits"},
      {R"("tolerance": {"ulp": 1, "atol": 1})", "/tolerance: a tolerance gives either"},
      {R"("tolerance": {"atol": -1})", "/tolerance/atol: expected a number of at least 0"},
      {R"("repeat": 0)", "/repeat: expected an integer from 1"},
      {R"("kernel": "fastest")", "/kernel: neg has no kernel \"fastest\""},
      {R"("attrs": {"alpha": 1})", "unknown attribute \"alpha\""},
      {R"("outputs": [{"shape": [3]}])", "has the shape [2], not [3]"},
      {R"("outputs": [{"data": [1, 2, 3]}])", "/outputs/0/data: the values have the shape [3]"},
      {R"("nodes": [])", R"(either an "op" or "nodes")"},
      {R"("version": 2)", "/version: this opgate reads version 1"}};
  for (const auto& [keys, message] : faults) {
    EXPECT_THAT(refusal(R"({"op": "neg", "inputs": [{"shape": [2]}], )" + keys + "}"), HasSubstr(message));
  }
  EXPECT_THAT(refusal(R"({"op": "sofmax", "inputs": []})"),
              HasSubstr(R"(/op: unknown op "sofmax"; did you mean "softmax"?)"));
  EXPECT_THAT(refusal(R"({"op": "neg", "inputs": [{"shape": [65536, 65536]}]})"),
              HasSubstr("/inputs/0/shape: "));
  EXPECT_THAT(refusal(R"({"op": "custom.x", "inputs": [], "outputs": [{"data": [1]}]})"),
              HasSubstr("needs a \"tolerance\""));
  EXPECT_THAT(
      refusal(R"({"op": "custom.x", "inputs": [], "outputs": [{"shape": [1]}], "tolerance": "exact"})"),
      HasSubstr("/outputs/0: a custom op has no reference"));
}

TEST_F(ReadCaseTest, RefusesAGraphNamingTheNode) {
  const auto graph = [&](const std::string& second_input, const std::string& rest) {
    return refusal(
        R"({"inputs": [{"name": "left", "shape": [2]}, {"name": "odd", "shape": [3], "constant": true},
        {"name": "right", "shape": [2]}], "nodes": [{"op": "neg", "inputs": ["left"], "outputs": ["x"]},
        {"op": "add", "inputs": ["x", ")" +
        second_input + R"("], "outputs": ["y"]},
        {"op": "neg", "inputs": ["y"], "outputs": ["z"]}])" +
        rest + "}");
  };
  EXPECT_EQ(graph("right", ""), "");
  EXPECT_THAT(
      graph("z", ""),
      HasSubstr(
          R"(/nodes/1/inputs/1: node 1 (add) reads "z" before node 2 assigns it: the nodes form a cycle)"));
  EXPECT_THAT(graph("rihgt", ""),
              HasSubstr(R"(node 1 (add) reads the unknown name "rihgt"; did you mean "right"?)"));
  EXPECT_THAT(graph("odd", ""), HasSubstr("/nodes/1: node 1: add: "));
  EXPECT_THAT(graph("right", R"(, "resize": [{"left": [5]}])"),
              HasSubstr("/resize/0: the resize breaks node 1"));
  EXPECT_THAT(graph("right", R"(, "resize": [{"odd": [5]}])"),
              HasSubstr("/resize/0/odd: \"odd\" is a constant"));
  EXPECT_THAT(graph("right", R"(, "outputs": [{"name": "w"}])"),
              HasSubstr("/outputs/0: no node assigns \"w\""));
}

}  // namespace
}  // namespace opgate
