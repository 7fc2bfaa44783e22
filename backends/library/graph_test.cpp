#include "backends/include/opgate/opgate.hpp"
#include "tests/helpers/rig.hpp"

namespace opgate::runtime {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using Floats = std::vector<float>;

auto objects(const std::string& words) { return testing::throws<std::runtime_error>(words); }

class GraphTest : public ::testing::Test {
 protected:
  Context context{{.validate = true}};
  Graph graph{context};
};

TEST_F(GraphTest, HoldsEveryKindOfValue) {
  const Value tensor = graph.input({{2}});
  for (const Datum& datum :
       {Datum(), Datum(true), Datum(7), Datum(2.5), Datum("text"), Datum(std::vector{true, false}),
        Datum(Shape{1, 2}), Datum(std::vector{0.5}), Datum(std::vector{tensor, graph.add(1)})}) {
    const Value value = graph.add(datum);
    EXPECT_FALSE(graph.is_tensor(value));
    EXPECT_TRUE(graph.get(value) == datum) << datum.index();
  }
  EXPECT_TRUE(graph.is_tensor(tensor) && graph.is_tensor(graph.constant({{1}}, Floats{1})));
  EXPECT_THAT([&] { graph.add(std::vector{Value{99}}); }, objects("no value 99"));
}

TEST_F(GraphTest, OpsTakeValuesInATensOrder) {
  const Value x = graph.input({{1, 2}});
  const Value none = graph.add({});
  const Value sum =
      graph.call("aten.add.Tensor", {x, graph.constant({{1, 2}}, Floats{10, 20}), graph.add(0.5)});
  const Value both = graph.call("aten.cat.default", {graph.add(std::vector{x, sum}), graph.add(0)});
  const Value clamped = graph.call("clamp", {both, none, graph.add(11)});
  const Value mapped = graph.call("linear", {clamped, graph.constant({{2, 2}}, Floats{1, 0, 0, 2}), none});
  const Value rows = graph.call("aten.sum.dim_IntList", {mapped, graph.add(Shape{1}), graph.add(true)});
  const Value best = graph.call("topk", {graph.call("cast", {rows, graph.add("i32")})},
                                {.attributes = {{"k", 1}, {"dim", 0}}});
  graph.output(rows), graph.output(best);
  graph.prepare();
  graph.write(x, Floats{1, 2});
  graph.run();
  EXPECT_EQ(graph.shape(rows), (Shape{2, 1}));
  EXPECT_THAT(graph.read<float>(rows), ElementsAre(5, 28));
  EXPECT_THAT(graph.read<int64_t>(std::get<std::vector<Value>>(graph.get(best))[1]), ElementsAre(1));
}

TEST_F(GraphTest, MisuseIsAnErrorThatSaysSo) {
  const Value x = graph.input({{3}});
  const Value w = graph.input({{3}});
  const Value hidden = graph.call("add", {x, w});
  EXPECT_THAT([&] { graph.call("addd", {x, x}); }, objects("node 1: "));
  EXPECT_THAT([&] { graph.call("mm", {x, x}); }, objects("node 1: "));
  EXPECT_THAT([&] { graph.call("mul", {x, x, graph.add(1)}); }, objects("one argument too many"));
  graph.output(graph.call("add", {hidden, x}));
  EXPECT_THAT([&] { graph.write(x, Floats(3)); }, objects("prepare it first"));
  graph.prepare();
  EXPECT_THAT([&] { graph.input({{1}}); }, objects("can't be changed"));
  EXPECT_THAT([&] { graph.run(); }, objects("value 0 has not been written"));
  EXPECT_THAT([&] { graph.read<float>(hidden); }, objects("not an output"));
  EXPECT_THAT([&] { graph.resize({{x, {2}}}); }, objects("node 0"));
  EXPECT_EQ(graph.shape(x), Shape{3});
}

TEST_F(GraphTest, TakesNoMemoryBeforeItIsPreparedAndGivesAllBack) {
  graph.output(graph.call("add", {graph.input({{64}}), graph.constant({{64}}, Floats(64))}));
  EXPECT_EQ(context.counters().allocations, 0);
  graph.prepare();
  EXPECT_EQ(context.counters().live_allocations, 3);
  EXPECT_EQ(context.counters().live_bytes, 3 * 256);
  graph = Graph(context);
  EXPECT_EQ(context.counters().live_allocations, 0);
  EXPECT_EQ(context.counters().live_bytes, 0);
}

class OnLayouts : public GraphTest, public ::testing::WithParamInterface<const char*> {
 protected:
  Value input(const Shape& shape) const { return graph.input({shape, "f32", GetParam()}); }
  Value binary(const std::string& op, Value a, Value b) const {
    return graph.call(op, {a, b}, {.layout = GetParam()});
  }
};
INSTANTIATE_TEST_SUITE_P(Library, OnLayouts, ::testing::Values("contiguous", "texture_channels"));

TEST_P(OnLayouts, SlotsRunFiveTensorsInTheMemoryOfThree) {
  const Shape shape{8, 16, 16};
  const Value a = input(shape), b = input(shape), d = input(shape);
  const Value e = binary("mul", binary("add", a, b), d);
  graph.output(e);
  graph.set_slot(a, 0), graph.set_slot(d, 0), graph.set_slot(b, 1), graph.set_slot(e, 1);
  graph.prepare();
  graph.write(a, Floats(2048, 2)), graph.write(b, Floats(2048, 3));
  for (const float factor : {7.0F, 11.0F}) {
    graph.write(d, Floats(2048, factor));
    graph.run();
    EXPECT_THAT(graph.read<float>(e), Each(5 * factor));
  }
  EXPECT_EQ(context.counters().live_allocations, 3);
  const size_t one = Tensor::unbound(context, {shape, "f32", GetParam()}).memory_need().bytes;
  EXPECT_EQ(context.counters().live_bytes, 3 * one);
}

TEST_P(OnLayouts, AChainOf201AddsTakesNoMoreMemoryThanOneOf3) {
  const auto bytes_of_chain = [&](int adds) {
    graph = Graph(context);
    const Value a = input({8, 4, 4}), b = input({8, 4, 1});
    Value sum = a;
    for (int i = 0; i < adds; ++i) sum = binary("add", sum, b);
    graph.output(sum);
    graph.prepare();
    graph.write(a, Floats(128, 1)), graph.write(b, Floats(32, 2));
    graph.run();
    EXPECT_THAT(graph.read<float>(sum), Each(1 + 2 * adds));
    return context.counters().live_bytes;
  };
  EXPECT_EQ(bytes_of_chain(201), bytes_of_chain(3));
}

TEST_P(OnLayouts, ResizesWithinThePreparedSizesAllocateAndRecordNothing) {
  const Value a = input({12, 64, 64}), b = input({12, 64, 64}), d = input({12, 64, 64});
  const Value e = binary("mul", binary("add", a, b), d);
  graph.output(e);
  graph.prepare();
  const auto run_at = [&](const Shape& shape) {
    graph.resize({{a, shape}, {b, shape}, {d, shape}});
    const auto count = static_cast<size_t>(numel(shape));
    graph.write(a, Floats(count, shape[1])), graph.write(b, Floats(count, 1)),
        graph.write(d, Floats(count, 2));
    graph.run();
    EXPECT_EQ(graph.shape(e), shape);
    EXPECT_TRUE(graph.read<float>(e) == Floats(count, 2 * (shape[1] + 1)));
  };
  run_at({12, 64, 64});
  const Counters prepared = context.counters();
  for (const Shape& shape :
       {Shape{8, 44, 34}, Shape{4, 13, 56}, Shape{8, 12, 64}, Shape{12, 55, 33}, Shape{4, 54, 10}})
    run_at(shape);
  EXPECT_EQ(context.counters().allocations, prepared.allocations);
  EXPECT_EQ(context.counters().driver_allocations, prepared.driver_allocations);
  EXPECT_EQ(context.counters().recordings, prepared.recordings);

  run_at({13, 64, 64});
  EXPECT_GT(context.counters().allocations, prepared.allocations);
  EXPECT_EQ(context.counters().live_allocations, prepared.live_allocations);
}

}  // namespace
}  // namespace opgate::runtime
