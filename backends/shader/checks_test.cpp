#include "backends/shader/checks.hpp"

#include "support/error.hpp"
#include "tests/helpers/rig.hpp"

namespace opgate::testing {
namespace {

constexpr const char* kWriter = "layout(binding = 0) buffer Y { float y[]; };\n";

/// Prepares one dispatch whose bindings are the output and then an input.
auto preparing(const std::string& body, const std::function<void(Dispatch&)>& edit = {},
               const TensorDesc& input = desc_of({4})) {
  return [=] {
    Dispatch dispatch = glsl_dispatch(kWriter + body, {Binding::output(), Binding::input(0)});
    if (edit) edit(dispatch);
    direct_backend().prepare(graph_of({.dispatches = {dispatch}}, {input}, desc_of({3})), {});
  };
}

TEST(Checks, ABindingMustBeGivenAndBeOfItsKind) {
  EXPECT_THAT(preparing("layout(binding = 2) buffer B { float b; }; void main() { y[0] = b; }"),
              throws<Error>("mine: the shader uses binding 2 (`B`)"));
  EXPECT_THAT(preparing("layout(set = 1, binding = 0) buffer B { float b; }; void main() { y[0] = b; }"),
              throws<Error>("set 1"));
  EXPECT_THAT(preparing("layout(binding = 1) buffer B { float b; } all[2]; void main() { y[0] = all[1].b; }"),
              throws<Error>("can't be bound"));
  EXPECT_THAT(
      preparing(
          "layout(binding = 1) uniform sampler3D x; void main() { y[0] = texelFetch(x, ivec3(0), 0).x; }"),
      throws<Error>("in0 is f32[4], which is a buffer"));
  EXPECT_NO_THROW(preparing("layout(binding = 7) buffer Unused { float b; }; void main() { y[0] = 1; }")());
}

TEST(Checks, AnImageMustHaveTheTensorsFormatAndDepth) {
  const TensorDesc deep = desc_of({2, 3, 4}, "texture_width");
  EXPECT_THAT(
      preparing(
          "layout(binding = 1, rgba16f) uniform image3D x; void main() { y[0] = imageLoad(x, ivec3(0)).x; }",
          {}, deep),
      throws<Error>("whose format is rgba32f"));
  EXPECT_THAT(
      preparing(
          "layout(binding = 1) uniform isampler3D x; void main() { y[0] = texelFetch(x, ivec3(0), 0).x; }",
          {}, deep),
      throws<Error>("image of signed integers"));
  EXPECT_THAT(
      preparing(
          "layout(binding = 1) uniform sampler2D x; void main() { y[0] = texelFetch(x, ivec2(0), 0).x; }", {},
          deep),
      throws<Error>("2 texels deep"));
}

TEST(Checks, FieldsMustFillTheirBlock) {
  const std::string body =
      "layout(push_constant) uniform P { uint n; float alpha; }; void main() { y[n] = alpha; }";
  const auto push = [](const Fields& fields) {
    return [=](Dispatch& dispatch) { dispatch.recorded.push_constants = fields; };
  };
  EXPECT_THAT(preparing(body, push({Field::u32(0)})), throws<Error>("the first without one is `alpha`"));
  EXPECT_THAT(preparing(body, push({Field::u32(0), Field::u32(1)})),
              throws<Error>("`alpha` is a float, but its field is u32"));
  EXPECT_THAT(preparing("void main() { y[0] = 1; }", push({Field::u32(0)})), throws<Error>("has 0 scalars"));
  EXPECT_THAT(preparing("layout(constant_id = 3) const int N = 1; void main() { y[0] = N; }",
                        [](Dispatch& dispatch) { dispatch.recorded.specialization[3] = Field::f32(1); }),
              throws<Error>("specialization constant 3"));
}

TEST(Checks, ALimitIsNamed) {
  EXPECT_THAT(preparing("layout(local_size_x = 64, local_size_y = 64) in; void main() { y[0] = 1; }"),
              throws<Unsupported>("maxComputeWorkGroupInvocations"));
  EXPECT_THAT(preparing("shared float s[1 << 20]; void main() { y[0] = s[0]; }"),
              throws<Unsupported>("maxComputeSharedMemorySize"));
  EXPECT_THAT(preparing("void main() { y[0] = 1; }",
                        [](Dispatch& dispatch) { dispatch.recorded.subgroup_size = 256; }),
              throws<Unsupported>("subgroup size of 256"));
  EXPECT_THAT(preparing("void main() { y[0] = 1; }", {}, desc_of({1 << 20, 1}, "texture_width")),
              throws<Unsupported>("maxImageDimension3D"));
  EXPECT_THAT(preparing("layout(binding = 1) buffer X { float x[]; }; void main() { y[0] = x[0]; }", {},
                        desc_of({(1 << 30) + 1})),
              throws<Unsupported>("maxStorageBufferRange"));
}

TEST(Checks, AGridOverTheLimitIsTheKernelsFault) {
  const int64_t limit = direct_backend().traits().max_workgroups[1];
  const auto grid = [](int64_t y) {
    return [=](Dispatch& dispatch) { dispatch.live.workgroups = {1, y, 1}; };
  };
  EXPECT_NO_THROW(preparing("void main() { y[0] = 1; }", grid(limit))());
  EXPECT_THAT(preparing("void main() { y[0] = 1; }", grid(limit + 1)),
              throws<KernelFault>("maxComputeWorkGroupCount"));
  EXPECT_THAT(preparing("void main() { y[0] = 1; }", grid(-1)), throws<KernelFault>("negative"));
}

TEST(Checks, AMissingFeatureIsNamed) {
  shader::Abilities device;
  device.capabilities[spv::Capability::Float64] = {false, {"the feature shaderFloat64"}};
  device.capabilities[spv::Capability::CooperativeMatrixKHR] = {true};
  const auto checking = [&](const shader::ShaderInterface& shader) {
    return [&, shader] { check_features(shader, device); };
  };
  EXPECT_THAT(checking({.capabilities = {spv::Capability::Float64}}), throws<Unsupported>("shaderFloat64"));
  EXPECT_THAT(
      checking({.capabilities = {spv::Capability::RayTracingKHR}, .extensions = {"SPV_KHR_ray_tracing"}}),
      throws<Unsupported>("SPV_KHR_ray_tracing"));
  EXPECT_THAT(checking({.features = {"shaderDenormPreserveFloat32"}}),
              throws<Unsupported>("shaderDenormPreserveFloat32"));
  EXPECT_THAT(checking({.matrices = {{0, 16, 16, true, 2}}}),
              throws<Unsupported>("no 16x16 cooperative matrix"));
}

TEST(Checks, AnUnknownDeviceOrBackendIsRefusedWithTheChoices) {
  EXPECT_THAT([] { open_backend({.device = "no such card"}); },
              throws<Error>("0: " + list_devices().front().name));
  EXPECT_THAT([] { open_backend({.backend = "vulcan"}); }, throws<Error>("did you mean \"vulkan\""));
}

}  // namespace
}  // namespace opgate::testing
