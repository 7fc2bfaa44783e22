#include "backends/include/opgate/opgate.hpp"
#include "tests/helpers/rig.hpp"

namespace opgate::runtime {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using Floats = std::vector<float>;

constexpr const char* kScale = R"(#version 460
    layout(binding = 0) uniform P { uint count; float factor; };
    layout(binding = 1) readonly buffer X { float x[]; };
    layout(binding = 2) writeonly buffer Y { float y[]; };
    #ifndef BIAS
    #define BIAS 0
    #endif
    void main() { uint i = gl_GlobalInvocationID.x; if (i < count) y[i] = factor * x[i] + BIAS; })";

auto refuses(const std::string& words) { return testing::throws<std::runtime_error>(words); }

class CommandsTest : public ::testing::Test {
 protected:
  Context context{{.validate = true}};
  Commands commands{context};
};

TEST_F(CommandsTest, ARegisteredShaderSeesNewParametersInTheSameRecording) {
  context.register_shader("scale", kScale);
  const Tensor x(context, {{3}});
  const Tensor y(context, {{3}});
  const Parameters parameters({3U, 2.0F});
  const size_t scale = commands.dispatch(context.shader("scale").with("BIAS", "1"),
                                         {parameters, Read{x}, Write{y}}, {3, 1, 1});
  x.write(Floats{1, 2, 3});
  commands.submit();
  EXPECT_THAT(y.read<float>(), ElementsAre(3, 5, 7));

  parameters.set({3U, 10.0F});
  commands.set_grid(scale, {2, 1, 1});
  commands.submit();
  EXPECT_THAT(y.read<float>(), ElementsAre(11, 21, 7));
  EXPECT_EQ(context.counters().recordings, 1);

  parameters.set({3U});
  EXPECT_THAT([&] { commands.submit(); }, refuses("command 0: scale: the shader has 2 scalars"));
  EXPECT_THAT([&] { context.register_shader("scale", kScale); }, refuses("already"));
  EXPECT_THAT([&] { context.shader("scael"); }, refuses("did you mean \"scale\""));
}

TEST_F(CommandsTest, DispatchesThatUpdateOneTensorRunInOrder) {
  context.register_shader("step", R"(#version 460
      layout(binding = 0) buffer X { float x; };
      void main() { x = 10 * x + DIGIT; })");
  const Tensor x(context, {{1}});
  for (const char* digit : {"1", "2", "3"})
    commands.dispatch(context.shader("step").with("DIGIT", digit), {ReadWrite{x}}, {1, 1, 1});
  x.write(Floats{0});
  commands.submit();
  EXPECT_THAT(x.read<float>(), ElementsAre(123));
  EXPECT_EQ(context.counters().barriers, 2);
}

TEST_F(CommandsTest, ABuiltInShaderIsFoundByName) {
  const Tensor row(context, {{3}});
  const Tensor rows(context, {{2, 3}, "f32", "texture_height"});
  commands.each_element(context.shader("repack"), {{"x", row}}, rows);
  row.write(Floats{1, 2, 3});
  commands.submit();
  EXPECT_THAT(rows.read<float>(), ElementsAre(1, 2, 3, 1, 2, 3));
}

TEST_F(CommandsTest, AUsersShaderMayBuildOnTheBuiltInSkeleton) {
  context.register_shader("square", R"(#version 460
      #include "ops/plan/glsl/tensor.glsl"
      layout(binding = 0) uniform Params { Tensor x; Tensor y; } params;
      INPUT(1, x) OUTPUT(2, y) LOCATOR(locate_x, params.x)
      VALUE(y_dtype) compute(uint index) { VALUE(x_dtype) v = load_x(locate_x(index)); return v * v; }
      #include "ops/plan/glsl/each_element.glsl"
  )");
  const Tensor x(context, {{2, 2}, "i16", "texture_channels"});
  const Tensor y(context, {{2, 2}, "i16", "transposed"});
  commands.each_element(context.shader("square"), {{"x", x}}, y);
  x.write(std::vector<int16_t>{1, -2, 3, 4});
  commands.submit();
  EXPECT_THAT(y.read<int16_t>(), ElementsAre(1, 4, 9, 16));
}

TEST_F(CommandsTest, ALateUploadLetsFiveTensorsRunInTheMemoryOfThree) {
  for (const char* layout : {"contiguous", "texture_channels"}) {
    const auto unbound = [&] { return Tensor::unbound(context, {{4, 4, 1}, "f32", layout}); };
    const Tensor a = unbound(), b = unbound(), c = unbound(), d = unbound(), e = unbound();
    EXPECT_EQ(context.counters().live_bytes, 0);
    const Allocation a_and_d = context.allocate(a.memory_need() | d.memory_need());
    const Allocation b_and_e = context.allocate(b.memory_need() | e.memory_need());
    a.bind(a_and_d), d.bind(a_and_d), b.bind(b_and_e), e.bind(b_and_e);
    c.bind(context.allocate(c.memory_need()));

    const Commands list(context);
    list.upload(a, Floats(16, 2));
    list.upload(b, Floats(16, 3));
    list.op("add", {a, b}, {c});
    list.upload(d, Floats(16, 7));
    list.op("mul", {c, d}, {e});
    for (int turn = 0; turn < 2; ++turn) {
      list.submit();
      EXPECT_THAT(e.read<float>(), Each(35)) << layout;
    }
    EXPECT_EQ(context.counters().live_allocations, 3);
    EXPECT_EQ(context.counters().live_bytes, 3 * a_and_d.bytes());
  }
}

TEST_F(CommandsTest, MisusedMemoryIsAnErrorThatSaysSo) {
  const Tensor own(context, {{100}});
  const Tensor late = Tensor::unbound(context, {{100}});
  EXPECT_THAT([&] { late.write(Floats(100)); }, refuses("has no memory"));
  EXPECT_THAT([&] { late.read<float>(); }, refuses("has no memory"));
  commands.op("add", {own, own}, {late});
  EXPECT_THAT([&] { commands.submit(); }, refuses("has no memory"));
  EXPECT_THAT([&] { late.bind(context.allocate({8})); }, refuses("needs 400 bytes"));

  const Allocation memory = context.allocate(late.memory_need());
  late.bind(memory);
  EXPECT_THAT([&] { late.bind(memory); }, refuses("can't be bound twice"));
  EXPECT_THAT([&] { own.bind(memory); }, refuses("can't be bound twice"));
  EXPECT_THAT([&] { own.write(Floats(99)); }, refuses("400 bytes of values, not 396"));
  EXPECT_THAT([&] { own.read<double>(); }, refuses("numbers of 8 bytes"));
  EXPECT_NO_THROW(commands.submit());
}

TEST_F(CommandsTest, ADestroyedTensorLeavesMemoryThatItDoesNotOwn) {
  std::optional<Allocation> memory = context.allocate({8});
  std::optional<Tensor> tensor = Tensor::unbound(context, {{2}});
  tensor->bind(*memory);
  tensor->write(Floats{4, 5});
  tensor.reset();
  EXPECT_EQ(context.counters().live_allocations, 1);

  tensor = Tensor::unbound(context, {{2}});
  tensor->bind(*memory);
  EXPECT_THAT(tensor->read<float>(), ElementsAre(4, 5));
  memory.reset(), tensor.reset();
  EXPECT_EQ(context.counters().live_allocations, 0);
  EXPECT_EQ(context.counters().live_bytes, 0);
}

TEST_F(CommandsTest, ATensorIsReallocatedInItsOwnMemoryOrInItsAllocation) {
  const Tensor own(context, {{2, 2}, "f32", "texture_width"});
  const Tensor bound = Tensor::unbound(context, {{2, 2}, "f32", "texture_width"});
  bound.bind(context.allocate(Tensor::unbound(context, {{9, 40}, "f32", "texture_width"}).memory_need()));
  commands.op("add", {own, own}, {bound}, {{"alpha", 2}});
  for (const Shape& shape : {Shape{2, 2}, Shape{9, 40}, Shape{5, 3}}) {
    const int64_t allocations = context.counters().allocations;
    own.reallocate(shape);
    bound.reallocate(shape);
    EXPECT_EQ(context.counters().allocations, allocations + 1);
    own.write(Floats(shape[0] * shape[1], 5));
    commands.submit();
    EXPECT_EQ(bound.read<float>(), Floats(shape[0] * shape[1], 15));
  }
  EXPECT_EQ(context.counters().live_allocations, 2);
  EXPECT_THAT([&] { bound.reallocate({400, 400}); }, refuses("its allocation has"));
  EXPECT_EQ(bound.shape(), (Shape{5, 3}));
}

TEST_F(CommandsTest, ATensorIsResizedInPlaceWithNoNewRecording) {
  const Tensor x(context, {{8, 6, 5}, "f32", "texture_channels"});
  const Tensor y(context, {{8, 6, 5}, "f32", "texture_channels"});
  commands.op("mul", {x, x}, {y});
  for (const Shape& shape : {Shape{8, 6, 5}, Shape{3, 2, 5}, Shape{7, 6, 1}}) {
    x.resize(shape), y.resize(shape);
    x.write(Floats(numel(shape), shape[0]));
    commands.submit();
    EXPECT_EQ(y.read<float>(), Floats(numel(shape), shape[0] * shape[0]));
  }
  EXPECT_EQ(context.counters().recordings, 1);
  EXPECT_EQ(context.counters().allocations, 2);
  EXPECT_THAT([&] { x.resize({8, 7, 1}); }, refuses("use reallocate"));
}

}  // namespace
}  // namespace opgate::runtime
