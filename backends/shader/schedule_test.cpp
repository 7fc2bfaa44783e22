#include <random>

#include "backends/shader/planner.hpp"
#include "support/error.hpp"
#include "tests/helpers/rig.hpp"

namespace opgate::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

constexpr const char* kBuffers = R"(
    layout(binding = 0) readonly buffer X { float x[]; };
    layout(binding = 1) buffer Y { float y[]; };
    void main() { uint i = gl_GlobalInvocationID.x;
)";

Dispatch each_float(const std::string& statement, int64_t count, Binding x = Binding::input(0),
                    Binding y = Binding::output()) {
  return glsl_dispatch(kBuffers + statement + "}", {x, y}, {count, 1, 1});
}

/// How much the counters increase during an action.
int64_t gain(int64_t Counters::* counter, const std::function<void()>& action) {
  const int64_t before = direct_backend().counters().*counter;
  action();
  return direct_backend().counters().*counter - before;
}

int64_t barriers_in(const Graph& graph) {
  return gain(&Counters::barriers, [&] { direct_backend().prepare(graph, {})->run(); });
}

TEST(Planner, TensorsShareOnlyIfTheirLifetimesDoNotOverlapAndNoPieceIsWasted) {
  std::mt19937 random(1);
  std::vector<shader::Lifetime> lifetimes(300);
  std::vector<size_t> sizes;
  std::vector<size_t> alive(120);
  for (shader::Lifetime& life : lifetimes) {
    life.first = random() % 100;
    life.last = life.first + random() % 20;
    sizes.push_back(random() % 1000);
    for (size_t node = life.first; node <= life.last; ++node) ++alive[node];
  }
  const std::vector<size_t> pieces = plan_memory(lifetimes, sizes);
  for (size_t a = 0; a < lifetimes.size(); ++a) {
    for (size_t b = 0; b < a; ++b) {
      ASSERT_TRUE(pieces[a] != pieces[b] || lifetimes[a].last < lifetimes[b].first ||
                  lifetimes[b].last < lifetimes[a].first);
    }
  }
  EXPECT_EQ(std::ranges::max(pieces) + 1, std::ranges::max(alive));
}

TEST(Barriers, ComeOnlyBetweenDispatchesThatConflict) {
  Graph graph;
  const ValueId x = add_input(graph, desc_of({8}));
  const ValueId left = add_op(graph, "add", {x, x});
  const ValueId right = add_op(graph, "add", {x, x});
  graph.add_output(left);
  EXPECT_EQ(barriers_in(graph), 0);
  graph.add_output(add_op(graph, "add", {left, right}));
  EXPECT_EQ(barriers_in(graph), 1);
}

TEST(Barriers, ProtectMemoryThatAnotherTensorReuses) {
  Graph graph;
  const ValueId x = add_input(graph, desc_of({8}));
  graph.add_output(add_op(graph, "add", {add_op(graph, "add", {x, x}), x}));
  // It depends on nothing but the input, yet takes the memory that the node before reads.
  graph.add_output(add_op(graph, "add", {add_op(graph, "add", {x, x}), x}));
  EXPECT_EQ(barriers_in(graph), 3);
}

TEST(Sharing, BuffersAndImagesReuseTwoPiecesOfMemory) {
  Graph graph;
  ValueId x = add_input(graph, desc_of({3, 5, 6}));
  for (const char* layout :
       {"texture_width", "contiguous", "transposed", "texture_channels", "texture_height", "contiguous"}) {
    x = add_op(graph, "clone", {x}, layout);
  }
  graph.add_output(x);
  for (VulkanBackend* backend : {&direct_backend(), &staged_backend()}) {
    const auto executable = backend->prepare(graph, {});
    EXPECT_EQ(backend->counters().live_allocations, 4);
    for (const double first : {0, 100}) {
      put(*executable, graph, 0, ramp(90, first));
      executable->run();
      EXPECT_EQ(get(*executable, graph, x), ramp(90, first));
    }
  }
}

TEST(Sharing, AKernelMayNotOverwriteAValueThatIsStillNeeded) {
  Graph graph;
  const ValueId x = add_input(graph, desc_of({2}));
  const ValueId y = add_planned(graph, {x}, desc_of({2}), [](const Call&) {
    return Plan{.dispatches = {each_float("y[i] += 1;", 2)}, .contract = {.alias = {{0, 0}}}};
  });
  graph.add_output(add_op(graph, "add", {x, y}));
  EXPECT_THAT([&] { direct_backend().prepare(graph, {}); },
              throws<Unsupported>("node 0 (clone): the kernel works in place on in0"));
}

/// Doubles its input once into scratch, and adds one to that in every run. Like a manifest, it does not say
/// which dispatch writes the scratch.
Plan prepacking(const Call& call) {
  const int64_t count = call.in(0).numel();
  const Binding packed = Binding::scratch(0, Access::read_write);
  Plan plan{.scratch = {call.in(0)},
            .dispatches = {each_float("y[i] = 2 * x[i];", count, Binding::input(0), packed),
                           each_float("y[i] = x[i] + 1;", count, packed)}};
  plan.dispatches[0].recorded.once = true;
  return plan;
}

TEST(Prepacking, RunsWhenItsInputChangesAndItsResultLasts) {
  Graph graph;
  ValueId y = add_planned(graph, {add_input(graph, desc_of({2}))}, desc_of({2}), prepacking);
  for (int i = 0; i < 3; ++i) y = add_op(graph, "add", {y, y});
  graph.add_output(y);
  const auto executable = direct_backend().prepare(graph, {});
  for (const double x : {1, 5}) {
    put(*executable, graph, 0, {x, x});
    EXPECT_EQ(
        gain(&Counters::prepacks, [&] { executable->run(), executable->run(), executable->time(2, false); }),
        1);
    EXPECT_THAT(get(*executable, graph, y), Each(8 * (2 * x + 1)));
  }
}

TEST(Prepacking, OfAComputedValueRunsEveryTime) {
  Graph graph;
  const ValueId x = add_input(graph, desc_of({2}));
  graph.add_output(add_planned(graph, {add_op(graph, "add", {x, x})}, desc_of({2}), prepacking));
  const auto executable = direct_backend().prepare(graph, {});
  put(*executable, graph, x, {1, 2});
  EXPECT_EQ(gain(&Counters::prepacks, [&] { executable->run(); }), 0);
  EXPECT_THAT(get(*executable, graph, graph.outputs()[0]), ElementsAre(5, 9));
}

TEST(Prepacking, ConvertsAConstantOnce) {
  Graph graph;
  const ValueId weights = add_input(graph, desc_of({2, 3}, "texture_height"), Value::Kind::constant);
  const Kernel buffers_only{
      .plan = [](const Request&) { return Plan{.dispatches = {each_float("y[i] = x[i] + 1;", 6)}}; }};
  graph.add_output(add_op(graph, "clone", {weights}));
  graph.set_kernel(0, {.user = std::make_shared<Kernel>(buffers_only)});
  const auto executable = direct_backend().prepare(graph, {});
  put(*executable, graph, weights, ramp(6));
  EXPECT_EQ(gain(&Counters::prepacks, [&] { executable->run(), executable->run(); }), 1);
  EXPECT_EQ(get(*executable, graph, 1), ramp(6, 1));
}

TEST(Resize, KeepsConstantsThroughShrinkingEmptyingAndGrowing) {
  for (const char* layout : {"contiguous", "texture_channels"}) {
    Graph graph;
    const ValueId x = add_input(graph, desc_of({6, 1, 1}, layout));
    const ValueId bias = add_input(graph, desc_of({1}, layout), Value::Kind::constant);
    const ValueId y = add_op(graph, "add", {add_op(graph, "add", {x, bias}, layout), bias}, layout);
    graph.add_output(y);
    const auto executable = staged_backend().prepare(graph, {});
    put(*executable, graph, bias, {50});
    for (const int64_t count : {3, 0, 6, 300, 7}) {
      const int64_t allocations = staged_backend().counters().allocations;
      const Graph resized = graph.resized({{x, {count, 1, 1}}});
      executable->resize(resized);
      put(*executable, resized, x, ramp(count));
      executable->run();
      EXPECT_EQ(get(*executable, resized, y), ramp(count, 100)) << layout;
      EXPECT_EQ(staged_backend().counters().allocations > allocations, count == 300) << layout << count;
    }
  }
}

TEST(Resize, RecordsAgainForAShaderThatQueriesALength) {
  const Graph graph =
      graph_of({.dispatches = {each_float("y[0] = x.length();", 1)}}, {desc_of({9})}, desc_of({9}));
  const auto executable = direct_backend().prepare(graph, {});
  const Graph smaller = graph.resized({{0, {5}}});
  EXPECT_EQ(gain(&Counters::allocations, [&] { executable->resize(smaller); }), 0);
  executable->run();
  EXPECT_EQ(get(*executable, smaller, 1)[0], 5);
}

TEST(Resize, ThatRunsOutOfMemoryCanBeUndone) {
  const auto backend = make_vulkan_backend({.memory_limit = 1 << 20});
  Graph graph;
  const ValueId x = add_input(graph, desc_of({2}));
  const ValueId bias = add_input(graph, desc_of({1}), Value::Kind::constant);
  graph.add_output(add_op(graph, "add", {x, bias}));
  const auto executable = backend->prepare(graph, {});
  put(*executable, graph, bias, {10});
  EXPECT_THAT([&] { executable->resize(graph.resized({{x, {1 << 20}}})); },
              throws<Error>("out of device memory"));
  EXPECT_THAT([&] { executable->run(); }, throws<Error>("last resize failed"));
  executable->resize(graph);
  put(*executable, graph, x, {1, 2});
  executable->run();
  EXPECT_THAT(get(*executable, graph, 2), ElementsAre(11, 12));
}

}  // namespace
}  // namespace opgate::testing
