#include "backends/shader/checks.hpp"
#include "support/error.hpp"
#include "tests/helpers/rig.hpp"

namespace opgate::testing {
namespace {

// A round trip would hide a mapping that is wrong in both directions. So each direction is tested against a
// shader that computes the documented layout itself.

/// No size is a multiple of 4, and every index fits an i8.
const Shape kBatches{2, 3, 2, 7};

/// `index_of(texel, lane)` is the element's row-major index, or -1 for an unused lane.
std::string mapping(const TensorDesc& desc) {
  const std::string prefix = std::array{"", "i", "u"}.at(static_cast<size_t>(shader::texel_kind(desc.dtype)));
  return fmt::format(R"(
      layout(binding = 0, {}) uniform {}image3D image;
      #define TEXEL {}vec4
      const ivec3 SIZE = ivec3(7, 2, 3);
      const int AXIS = {};
      int index_of(ivec3 texel, int lane) {{
        int depth = AXIS == 2 ? (SIZE.z + 3) / 4 : SIZE.z;
        ivec3 at = ivec3(texel.xy, texel.z % depth);
        at[AXIS] = 4 * at[AXIS] + lane;
        if (at[AXIS] >= SIZE[AXIS]) return -1;
        return ((texel.z / depth * SIZE.z + at.z) * SIZE.y + at.y) * SIZE.x + at.x;
      }}
  )",
                     shader::texel_format(desc.dtype), prefix, prefix, desc.packed_axis());
}

/// Fills value 0 with 0, 1, 2... if it is an input, runs the graph, and expects the same numbers in the
/// output.
void expect_indices(const Graph& graph) {
  const auto executable = direct_backend().prepare(graph, {});
  const int64_t count = graph.value(0).desc.numel();
  if (!graph.inputs().empty()) put(*executable, graph, 0, ramp(count));
  executable->run();
  EXPECT_EQ(get(*executable, graph, graph.outputs()[0]), ramp(count));
}

ValueId add_index_writer(Graph& graph, const TensorDesc& desc) {
  const std::string body = mapping(desc) + R"(void main() {
      ivec3 t = ivec3(gl_GlobalInvocationID);
      imageStore(image, t, TEXEL(abs(ivec4(index_of(t, 0), index_of(t, 1), index_of(t, 2), index_of(t, 3))))); })";
  return add_planned(graph, {}, desc, [=](const Call&) {
    return Plan{.dispatches = {glsl_dispatch(body, {Binding::output()}, desc.extent())}};
  });
}

ValueId add_index_reader(Graph& graph, ValueId image) {
  const TensorDesc desc = graph.value(image).desc;
  const std::string body = mapping(desc) + R"(layout(binding = 1) buffer Y { float y[]; }; void main() {
      ivec3 t = ivec3(gl_GlobalInvocationID);
      for (int lane = 0; lane < 4; ++lane) {
        if (index_of(t, lane) >= 0) y[index_of(t, lane)] = imageLoad(image, t)[lane];
      } })";
  return add_planned(graph, {image}, desc_of(desc.shape), [=](const Call&) {
    return Plan{.dispatches = {glsl_dispatch(body, {Binding::input(0), Binding::output()}, desc.extent())}};
  });
}

class OneDirection : public ::testing::TestWithParam<std::pair<const char*, DType>> {
 protected:
  static TensorDesc texture() { return desc_of(kBatches, GetParam().first, GetParam().second); }

  Graph graph;
};
INSTANTIATE_TEST_SUITE_P(Textures, OneDirection,
                         ::testing::Values(std::pair("texture_width", DType::f32),
                                           std::pair("texture_height", DType::f16),
                                           std::pair("texture_channels", DType::i8),
                                           std::pair("texture_channels", DType::u16)));

TEST_P(OneDirection, TheHostReadsTheIndicesThatAShaderWrote) {
  graph.add_output(add_index_writer(graph, texture()));
  expect_indices(graph);
}

TEST_P(OneDirection, AShaderReadsTheIndicesThatTheHostWrote) {
  graph.add_output(add_index_reader(graph, add_input(graph, texture())));
  expect_indices(graph);
}

TEST_P(OneDirection, TheDownloadShaderUnpacksThem) {
  graph.add_output(add_op(graph, "clone", {add_index_writer(graph, texture())}));
  expect_indices(graph);
}

TEST_P(OneDirection, TheUploadShaderPacksThem) {
  const ValueId dense = add_input(graph, desc_of(kBatches, "contiguous", texture().dtype));
  graph.add_output(add_index_reader(graph, add_op(graph, "clone", {dense}, GetParam().first)));
  expect_indices(graph);
}

TEST(Textures, OneOfDepthOneMayBeSampledAs2D) {
  const std::string body = R"(
      layout(binding = 0) uniform sampler2D x;
      layout(binding = 1) buffer Y { vec4 y[]; };
      void main() {
        uvec2 at = gl_GlobalInvocationID.xy;
        y[at.y * 2 + at.x] = textureLod(x, (vec2(at) + 0.3) / textureSize(x, 0), 0);
      })";
  Plan plan{.dispatches = {glsl_dispatch(body, {Binding::input(0), Binding::output()}, {2, 3, 1})}};
  // Alone, and then after a built-in shader that sees it as 3D.
  for (const bool cloned : {false, true}) {
    Graph graph;
    ValueId x = add_input(graph, desc_of({3, 8}, "texture_width"));
    if (cloned) x = add_op(graph, "clone", {x}, "texture_width");
    graph.add_output(add_planned(graph, {x}, desc_of({3, 8}), [&](const Call&) { return plan; }));
    expect_indices(graph);
  }
}

}  // namespace
}  // namespace opgate::testing
