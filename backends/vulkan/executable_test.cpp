#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "support/error.hpp"
#include "tests/helpers/rig.hpp"

namespace opgate::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsNan;

constexpr const char* kXAndY = R"(
    layout(binding = 0) readonly buffer X { float x[]; };
    layout(binding = 1) buffer Y { float y[]; };
    #define I gl_GlobalInvocationID.x
)";

Dispatch x_to_y(const std::string& statement, int64_t count, Binding x = Binding::input(0),
                Binding y = Binding::output()) {
  return glsl_dispatch(kXAndY + ("void main() { " + statement + " }"), {x, y}, {count, 1, 1});
}

Graph doubling(int64_t count) {
  return graph_of({.dispatches = {x_to_y("y[I] = 2 * x[I];", count)}}, {desc_of({count})}, desc_of({count}));
}

/// Runs with guards of 64 floats. The input's floats count from 0 and the output's from 1000, guards
/// included.
std::vector<float> run_guarded(Backend& backend, const Plan& plan) {
  const auto executable = backend.prepare(graph_of(plan, {desc_of({3})}, desc_of({3})), {256, 256});
  std::vector<float> floats(64 + 3 + 64);
  for (const ValueId value : {0, 1}) {
    std::ranges::copy(ramp(131, value == 0 ? 0 : 1000), floats.begin());
    executable->write(value, std::as_bytes(std::span(floats)));
  }
  executable->run();
  executable->read(1, std::as_writable_bytes(std::span(floats)));
  return {floats.begin() + 63, floats.begin() + 69};
}

/// The parameter says whether buffers go through staging memory.
class OnBothPaths : public ::testing::TestWithParam<bool> {
 protected:
  static VulkanBackend& backend() { return GetParam() ? staged_backend() : direct_backend(); }
};
INSTANTIATE_TEST_SUITE_P(Vulkan, OnBothPaths, ::testing::Bool());

TEST_P(OnBothPaths, AStorePastTheEndLandsInTheGuard) {
  EXPECT_THAT(run_guarded(backend(), {.dispatches = {x_to_y("y[I] = x[I];", 4)}}),
              ElementsAre(1063, 64, 65, 66, 67, 1068));
}

TEST(Vulkan, SharedMemoryThatWasNeverWrittenHoldsPoisonAndZerosInAlternateRuns) {
  if (direct_backend().device().kind != "software") GTEST_SKIP() << "a GPU may clear its shared memory";
  const Dispatch reads = glsl_dispatch(kXAndY + std::string(R"(
      shared float slots[64];
      void main() {
        slots[int(x[0])] = 0;
        barrier();
        y[I] = slots[I % 3 + 3];
      })"),
                                       {Binding::input(0), Binding::output()}, {48, 1, 1});
  const auto executable =
      direct_backend().prepare(graph_of({.dispatches = {reads}}, {desc_of({48})}, desc_of({48})), {0, 256});
  std::vector<uint32_t> words(48 + 64);
  executable->write(0, std::as_bytes(std::span(words)));
  // Which of the driver's threads takes a workgroup is random, so this looks at many runs.
  std::array<std::multiset<uint32_t>, 2> seen;
  for (int turn = 0; turn < 40; ++turn) {
    executable->run();
    executable->read(1, std::as_writable_bytes(std::span(words)));
    seen[turn % 2].insert(words.begin(), words.begin() + 48);
  }
  for (const uint32_t poison : {0xffffffff, 0x7a7a7a7aU, 0xfa7afa7a}) EXPECT_GT(seen[0].count(poison), 0);
  EXPECT_GT(seen[1].count(0), 0);
}

TEST_P(OnBothPaths, ASmallCaseCostsOneSubmitAndNoAllocation) {
  const auto one_case = [](int64_t count) {
    const Graph graph = doubling(count);
    const auto executable = backend().prepare(graph, {});
    put(*executable, graph, 0, ramp(count));
    executable->run();
    EXPECT_EQ(get(*executable, graph, 0), ramp(count));
    EXPECT_EQ(get(*executable, graph, 1), ramp(count, 0, 2));
  };
  one_case(1);
  const Counters before = backend().counters();
  for (int64_t count = 1; count <= 50; ++count) one_case(count * 7);
  const Counters after = backend().counters();
  EXPECT_EQ(after.submits - before.submits, 50);
  EXPECT_EQ(after.driver_allocations, before.driver_allocations);
  EXPECT_EQ(after.pipelines, before.pipelines);
  EXPECT_EQ(after.live_allocations, 0);
  EXPECT_EQ(after.live_bytes, 0);
}

TEST_P(OnBothPaths, TensorsLargerThanTheStagingMemoryGoInPieces) {
  // Slices that fit, a slice that does not, and a buffer.
  for (const TensorDesc& desc : {desc_of({5, 1000, 1000}, "texture_width"),
                                 desc_of({4, 1100, 1000}, "texture_channels"), desc_of({5000001})}) {
    Graph graph;
    graph.add_output(add_input(graph, desc));
    const auto executable = backend().prepare(graph, {});
    std::vector<uint32_t> sent(desc.storage_bytes() / 4);
    for (uint32_t i = 0; uint32_t& word : sent) word = 0x3f000000 + i++;
    std::vector<uint32_t> back(sent.size());
    executable->write(0, std::as_bytes(std::span(sent)));
    executable->run();
    executable->read(0, std::as_writable_bytes(std::span(back)));
    EXPECT_TRUE(sent == back) << to_string(desc);
  }
}

TEST_P(OnBothPaths, AReadSeesAWriteThatCameAfterTheRun) {
  const Graph graph = doubling(2);
  const auto executable = backend().prepare(graph, {});
  put(*executable, graph, 0, {1, 2});
  executable->run();
  put(*executable, graph, 0, {5, 6});
  put(*executable, graph, 0, {7, 8});
  EXPECT_THAT(get(*executable, graph, 0), ElementsAre(7, 8));
  EXPECT_THAT(get(*executable, graph, 1), ElementsAre(2, 4));
}

TEST_P(OnBothPaths, ScratchAndDummiesStartAsNaN) {
  for (const Binding& source : {Binding::scratch(0, Access::read), Binding{}}) {
    const Graph graph = graph_of(
        {.scratch = {desc_of({3})}, .dispatches = {x_to_y("y[I] = x[I];", 3, source)}}, {}, desc_of({3}));
    const auto executable = backend().prepare(graph, {});
    put(*executable, graph, 0, {1, 2, 3});
    executable->run();
    EXPECT_THAT(get(*executable, graph, 0), Each(IsNan()));
  }
}

TEST_P(OnBothPaths, AWriteToADummyDoesNotHideAReadOfOne) {
  const auto result = [](const std::string& statement) {
    const Dispatch dispatch = glsl_dispatch(
        kXAndY + ("layout(binding = 2) coherent buffer Z { float z[]; }; void main() { " + statement + " }"),
        {Binding{}, Binding::output(), Binding{}});
    return run_guarded(backend(), {.dispatches = {dispatch}})[1];
  };
  EXPECT_THAT(result("z[0] = 0; memoryBarrier(); y[0] = x[0];"), IsNan());
  EXPECT_THAT(result("y[0] = z[0];"), IsNan());
}

TEST_P(OnBothPaths, EmptyTensorsRun) {
  const Graph graph = doubling(0);
  const auto executable = backend().prepare(graph, {});
  put(*executable, graph, 0, {});
  executable->run();
  EXPECT_TRUE(get(*executable, graph, 1).empty());
}

TEST(Executable, AShaderThatQueriesALengthGetsTheTensorsLength) {
  EXPECT_EQ(run_guarded(direct_backend(), {.dispatches = {x_to_y("y[0] = x.length();", 1)}})[1], 3);
}

TEST(Executable, ARobustKernelReadsZeroAndWritesNothingPastTheEnd) {
  const Plan plan{.dispatches = {x_to_y("y[I] = x[I + 2];", 5)}, .contract = {.robust = Robustness::zero}};
  EXPECT_THAT(run_guarded(direct_backend(), plan), ElementsAre(1063, 66, 0, 0, 1067, 1068));
}

TEST(Executable, ATensorThatOneDispatchWritesMayBeTheUniformBlockOfTheNext) {
  const Dispatch reads = glsl_dispatch(R"(
      layout(binding = 0) uniform X { vec4 x; };
      layout(binding = 1) buffer Y { vec4 y; };
      void main() { y = x.wzyx; })",
                                       {Binding::scratch(0, Access::read), Binding::output()});
  const Dispatch writes =
      x_to_y("y[I] = 2 * x[I];", 4, Binding::input(0), Binding::scratch(0, Access::write));
  const Graph graph = graph_of({{desc_of({4})}, {writes, reads}}, {desc_of({4})}, desc_of({4}));
  const auto executable = direct_backend().prepare(graph, {});
  put(*executable, graph, 0, ramp(4));
  executable->time(2, false);
  EXPECT_THAT(get(*executable, graph, 1), ElementsAre(6, 4, 2, 0));
}

TEST(Executable, FieldsTakeTheShadersOffsetsAndWidths) {
  Dispatch dispatch = glsl_dispatch(R"(
      #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
      layout(binding = 0) uniform U { int a; vec2 b; int64_t wide; };
      layout(binding = 1) buffer Y { float y[]; };
      layout(push_constant) uniform P { layout(offset = 8) double c; };
      layout(constant_id = 4) const bool FLAG = false;
      void main() { y[0] = a; y[1] = b.y; y[2] = float(wide); y[3] = float(c); y[4] = FLAG ? 1 : 0; })",
                                    {Binding::uniform(), Binding::output()});
  dispatch.live.uniforms = {{Field::i32(-3), Field::f32(0), Field::f32(2.5), Field::i32(-7)}};
  dispatch.recorded.push_constants = {Field::f32(0.25)};
  dispatch.recorded.specialization[4] = Field::boolean(true);
  dispatch.recorded.subgroup_size = direct_backend().traits().subgroup_size;
  const Graph graph = graph_of({.dispatches = {dispatch}}, {}, desc_of({5}));
  const auto executable = direct_backend().prepare(graph, {});
  executable->run();
  EXPECT_THAT(get(*executable, graph, 0), ElementsAre(-3, 2.5, -7, 0.25, 1));
}

/// y = 2 x, through a buffer reference in the push constants and a uvec2 in a uniform block.
Dispatch doubling_by_address(Binding x, Binding y) {
  Dispatch dispatch = glsl_dispatch(R"(
      #extension GL_EXT_buffer_reference : require
      #extension GL_EXT_buffer_reference_uvec2 : require
      layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
      layout(binding = 0) uniform U { uvec2 y; };
      layout(push_constant) uniform P { Floats x; };
      void main() { Floats(y).at[gl_WorkGroupID.x] = 2 * x.at[gl_WorkGroupID.x]; })",
                                    {Binding::uniform(), x, y}, {4, 1, 1});
  using Part = BufferAddress::Part;
  dispatch.recorded.push_constants = {{DType::u64, 0, BufferAddress{1, Part::whole}}};
  dispatch.live.uniforms = {
      {{DType::u32, 0, BufferAddress{2, Part::low}}, {DType::u32, 0, BufferAddress{2, Part::high}}}};
  return dispatch;
}

TEST_P(OnBothPaths, AddressesReachTheTensorsAndGetBarriersAndGuards) {
  const Plan plan{.scratch = {desc_of({4})},
                  .dispatches = {doubling_by_address(Binding::input(0), Binding::scratch(0, Access::write)),
                                 doubling_by_address(Binding::scratch(0, Access::read), Binding::output())}};
  const int64_t barriers = backend().counters().barriers;
  EXPECT_THAT(run_guarded(backend(), plan), ElementsAre(1063, 256, 260, 264, 268, 1068));
  EXPECT_EQ(backend().counters().barriers - barriers, 1);
}

TEST(Executable, AnAddressMustFitItsScalarAndBeABuffers) {
  const auto with = [](const Field& x, const TensorDesc& input) {
    Dispatch dispatch = doubling_by_address(Binding::input(0), Binding::output());
    dispatch.recorded.push_constants = {x};
    return [=] { direct_backend().prepare(graph_of({.dispatches = {dispatch}}, {input}, desc_of({3})), {}); };
  };
  EXPECT_THAT(with({DType::u64, 0, BufferAddress{1}}, desc_of({4}, "texture_width")),
              throws<Error>("an image has no address"));
  EXPECT_THAT(with({DType::u32, 0, BufferAddress{1, BufferAddress::Part::low}}, desc_of({4})),
              throws<Error>("`x` has 64 bits"));
  EXPECT_THAT(with(Field::u32(4), desc_of({4})), throws<Error>("`x` is a buffer reference"));
}

TEST(Executable, BuiltInKernelsAskForNanAndInfinityAndAUsersShaderIsLeftAlone) {
  Graph built_in;
  built_in.add_output(add_op(built_in, "neg", {add_input(built_in, desc_of({3}))}));
  EXPECT_EQ(direct_backend().prepare(built_in, {})->nodes()[0].nonfinite, NonfinitePromise::promised);
  EXPECT_EQ(direct_backend().prepare(doubling(3), {})->nodes()[0].nonfinite, NonfinitePromise::not_requested);
}

TEST(Executable, TimeRunsTheGraphThatManyTimesInOrder) {
  const Plan plan{.dispatches = {x_to_y("y[I] += 1;", 2)}, .contract = {.alias = {{0, 0}}}};
  const Graph graph = graph_of(plan, {desc_of({2})}, desc_of({2}));
  const auto executable = direct_backend().prepare(graph, {});
  put(*executable, graph, 0, {0, 10});
  const int64_t submits = direct_backend().counters().submits;
  const Timing warm = executable->time(100, false);
  EXPECT_LE(direct_backend().counters().submits - submits, 2);
  EXPECT_TRUE(warm.device_clock && warm.microseconds > 0);
  EXPECT_GT(executable->time(2, true).microseconds, 0);
  EXPECT_THAT(get(*executable, graph, 1), ElementsAre(102, 112));
}

TEST(Executable, AMissingBarrierIsAValidationErrorEveryTime) {
  // The first dispatch writes a tensor that it declares as only read.
  const Binding scratch = Binding::scratch(0, Access::read);
  const Plan plan{.scratch = {desc_of({3})},
                  .dispatches = {x_to_y("y[I] = x[I];", 3, Binding::input(0), scratch),
                                 x_to_y("y[I] = x[I];", 3, scratch)}};
  // By default the layer reports only the first ten.
  for (int turn = 0; turn < 12; ++turn) {
    EXPECT_THAT([&] { run_guarded(direct_backend(), plan); }, throws<KernelFault>("READ_AFTER_WRITE"))
        << turn;
  }
  EXPECT_EQ(run_guarded(direct_backend(), {.dispatches = {x_to_y("y[I] = x[I];", 3)}})[1], 64);
}

TEST(Executable, RunningOutOfMemoryFailsOnlyOneCase) {
  const auto backend = make_vulkan_backend({.memory_limit = 400000});
  EXPECT_THAT([&] { backend->prepare(doubling(60000), {}); }, throws<Error>("out of device memory"));
  EXPECT_EQ(backend->counters().live_bytes, 0);
  const Graph graph = doubling(40000);
  const auto executable = backend->prepare(graph, {});
  put(*executable, graph, 0, ramp(40000));
  executable->run();
  EXPECT_EQ(get(*executable, graph, 1).back(), 79998);
}

}  // namespace
}  // namespace opgate::testing
