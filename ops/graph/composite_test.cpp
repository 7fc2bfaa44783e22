#include "ops/graph/composite.hpp"

#include <gmock/gmock.h>

#include "ops/graph/evaluate_graph.hpp"
#include "ops/graph/registry.hpp"
#include "support/error.hpp"

namespace opgate {
namespace {

using Source = Composite::Source;

Source composite_input(size_t index) { return {{}, index}; }

Composite::Step step_of(const char* op, std::vector<std::optional<Source>> inputs, Attrs attrs = {}) {
  return {&find_op(op), std::move(attrs), std::move(inputs)};
}

const Op& chain_of(std::vector<Composite::Step> steps) {
  const Source last{steps.size() - 1, 0};
  return define_composite({std::move(steps), {last}});
}

Graph graph_of_example(const Op& op, const Example& example) {
  Graph graph;
  NodeSpec spec{.op = &op, .attrs = example.attrs};
  for (const std::optional<TensorType>& type : example.inputs)
    spec.inputs.push_back(type ? std::optional(graph.add_input({.desc = {type->dtype, type->shape}}))
                               : std::nullopt);
  for (const ValueId output : graph.add_node(std::move(spec))) graph.add_output(output);
  return graph;
}

/// The lower and upper ends of what the first output may be, for small whole inputs.
std::vector<double> bounds_of(const Graph& graph, bool carried = true) {
  std::vector<Tensor> inputs;
  for (const ValueId id : graph.inputs()) {
    Tensor& input = inputs.emplace_back(graph.value(id).desc.dtype, graph.value(id).desc.shape);
    for (int64_t index = 0; index < input.numel(); ++index)
      input.set_real(index, static_cast<double>(index % 3 + 1));
  }
  const Expected expected =
      carried ? expect_through(graph, inputs, std::vector<Precision>(graph.nodes().size()))[0]
              : expect_rounded(graph, inputs, {})[0];
  std::vector<double> bounds;
  for (int64_t index = 0; index < expected.numel(); ++index)
    bounds.insert(bounds.end(), {expected.interval(index).lower, expected.interval(index).upper});
  return bounds;
}

TEST(CompositeOp, HasExamplesAndTheBoundsOfItsNodes) {
  const Source x = composite_input(0);
  const Source w = composite_input(1);
  const Source first{0, 0};
  const std::vector<const Op*> ops{
      &chain_of({step_of("rms_norm", {x}), step_of("mul", {first, w})}),
      &chain_of({step_of("linear", {x, w}), step_of("add", {first, x})}),
      &chain_of({step_of("softmax", {x}, {{"dim", int64_t{-1}}}), step_of("mm", {first, w})}),
      &chain_of({step_of("conv2d", {x, w, composite_input(2)}), step_of("relu", {first})}),
      &chain_of({step_of("add", {x, w}), step_of("layer_norm", {first}, {{"normalized_shape", Shape{48}}})})};
  for (const Op* op : ops) {
    Random random = Random(1).fork(op->name);
    size_t elements = 0;
    for (int turn = 0; turn < 5; ++turn) {
      const Graph whole = graph_of_example(*op, op->generate(random, DType::f32));
      const Graph nodes = inline_composites(whole);
      ASSERT_EQ(nodes.nodes().size(), 2U);
      const std::vector<double> bounds = bounds_of(nodes);
      elements += bounds.size();
      EXPECT_THAT(bounds_of(whole), ::testing::Pointwise(::testing::NanSensitiveDoubleEq(), bounds))
          << op->name;
      EXPECT_EQ(as_one_node(*op, nodes).value().nodes()[0].call, whole.nodes()[0].call) << op->name;
      EXPECT_EQ(flop_count(whole.nodes()[0].call),
                flop_count(nodes.nodes()[0].call) + flop_count(nodes.nodes()[1].call));
    }
    EXPECT_GT(elements, 0U) << op->name;
  }
}

// A composite's reference builds its nodes from normalised attributes.
TEST(CompositeOp, NormalisedAttributesMeanTheSameForEveryOp) {
  for (const Op& op : all_ops()) {
    Random random = Random(2).fork(op.name);
    for (int turn = 0; turn < 20; ++turn) {
      const Call call =
          graph_of_example(op, op.generate(random, random.pick(op.dtypes.list()))).nodes()[0].call;
      const Call again = make_call(op, call.attrs, call.inputs);
      ASSERT_EQ(again.outputs, call.outputs) << op.name;
      for (const auto& [name, value] : call.attrs.entries()) {
        const auto* real = std::get_if<double>(&value);
        ASSERT_TRUE(again.attrs.get(name) == value || (real && std::isnan(*real))) << op.name << " " << name;
      }
    }
  }
}

TEST(CompositeOp, KeepsTheDtypeOfAnIntermediateValue) {
  const Op& op = chain_of({step_of("sqrt", {composite_input(0)}), step_of("neg", {Source{0, 0}})});
  Graph graph;
  const ValueId x = graph.add_input({.desc = {DType::f32, {3}}});
  const ValueId root = graph.add_node({.op = &find_op("sqrt"), .inputs = {x}, .outputs = {{DType::f16}}})[0];
  graph.add_output(graph.add_node({.op = &find_op("neg"), .inputs = {root}, .outputs = {{DType::f32}}})[0]);
  const std::vector<double> bounds = bounds_of(as_one_node(op, graph).value());
  EXPECT_EQ(bounds, bounds_of(graph));
  EXPECT_GT(bounds[3] - bounds[2], 1e-4);
}

TEST(CompositeOp, AllowsNoMoreFlushingThanItsSteps) {
  const Op& op =
      chain_of({step_of("mul", {composite_input(0), composite_input(1)}), step_of("neg", {Source{0, 0}})});
  Tensor x(DType::f32, {1});
  Tensor w(DType::f16, {1});
  x.set_real(0, 1e-6);
  w.set_real(0, 1);
  const Call call = make_call(op, {}, {TensorDesc{DType::f32, {1}}, TensorDesc{DType::f16, {1}}});
  const std::vector<Argument> arguments{{&x}, {&w}};
  const Expected expected = evaluate(call, arguments, {.math = Math::vulkan})[0];
  EXPECT_TRUE(expected.admits(0, -x.real(0)));
  EXPECT_FALSE(expected.admits(0, 0));
}

TEST(CompositeOp, RefusesOtherValuesOfAFixedAttribute) {
  const Op& op = chain_of({step_of("softmax", {composite_input(0)}, {{"dim", int64_t{-1}}})});
  const TensorDesc x{DType::f32, {2, 3}};
  EXPECT_EQ(make_call(op, {}, {x}).attrs.integer("nodes[0].attrs.dim"), 1);
  EXPECT_NO_THROW(make_call(op, {{"nodes[0].attrs.dim", int64_t{1}}}, {x}));
  EXPECT_THROW(make_call(op, {{"nodes[0].attrs.dim", int64_t{0}}}, {x}), Error);
}

TEST(CompositeOp, HasABoundThroughADiscontinuityInside) {
  const Op& op = chain_of({step_of("exp", {composite_input(0)}), step_of("floor", {Source{0, 0}})});
  const Graph graph = graph_of_example(op, {{}, {TensorType{DType::f32, {2}}}});
  EXPECT_THAT(bounds_of(graph), ::testing::ElementsAre(2, 2, 7, 7));
  EXPECT_THAT(bounds_of(graph, false), ::testing::ElementsAre(2, 2, 7, 7));
}

}  // namespace
}  // namespace opgate
