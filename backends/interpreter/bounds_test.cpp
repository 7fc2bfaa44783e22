#include "tests/helpers/interpret.hpp"

namespace opgate::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::function<void(Plan&)> robust(Robustness level) {
  return [level](Plan& plan) { plan.contract.robust = level; };
}

TEST(Bounds, AReadPastATensorCountsEvenIfItsValueIsDropped) {
  const Interpreted outcome = interpret({kernel("float v = x[t + 1];  // read\ny[t] = t < 63 ? v : 0;")});
  EXPECT_THAT(outcome.findings(), ElementsAre("out_of_bounds: read"));
  EXPECT_THAT(outcome.finding().message, HasSubstr("`x` is read at index 64, which is bytes 256 to 259"));
  EXPECT_EQ(outcome.finding().invocation, "invocation (63, 0, 0) of workgroup (0, 0, 0)");
  EXPECT_THAT(findings_of("float unused = x[t - 1];  // read"), ElementsAre("out_of_bounds: read"));
  EXPECT_THAT(findings_of("y[t + 0x40000000] = 1;  // write"), ElementsAre("out_of_bounds: write"));
  EXPECT_THAT(findings_of("atomicAdd(x[64], 1.0);  // add"), ElementsAre("out_of_bounds: add"));
  EXPECT_THAT(findings_of("y[t] = t < 63 ? x[t + 1] : 0;"), IsEmpty());
  EXPECT_THAT(findings_of("y[t] = t < 63 && x[t + 1] > 0 ? 1 : 0;"), IsEmpty());
}

TEST(Bounds, EachIndexOfAnArrayIsChecked) {
  const Interpreted inner = interpret({kernel("tile[0][t / 7] = 1;  // write", "shared float tile[8][8];")});
  EXPECT_THAT(inner.findings(), ::testing::Contains("out_of_bounds: write"));
  const Interpreted local =
      interpret({kernel("float part[4] = {1, 2, 3, 4}; part[t % 4] = 5;\ny[t] = part[t % 5];  // read")});
  EXPECT_EQ(local.finding().message, "`part` is read at index 4, but its length is 4");
  EXPECT_THAT(findings_of("const float table[3] = {1, 2, 3};\ny[t] = table[t % 4];  // read"),
              ElementsAre("out_of_bounds: read"));
  EXPECT_THAT(findings_of("y[t] = vec3(x[t], 1, 2)[t % 4];  // read"), ElementsAre("out_of_bounds: read"));
}

TEST(Bounds, RobustAccessIsRespected) {
  const std::string dropped = kernel("float v = x[t + 1]; y[t] = t < 63 ? v : 0; y[t + 64] = 1;");
  const std::string used = kernel("y[t] = x[t + 1];  // read");
  EXPECT_THAT(interpret({.source = dropped, .adjust = robust(Robustness::bounded)}).findings(), IsEmpty());
  const Interpreted zero = interpret({.source = used, .adjust = robust(Robustness::zero)});
  EXPECT_THAT(zero.findings(), IsEmpty());
  EXPECT_EQ(zero.y[63], 0);
  EXPECT_THAT(interpret({.source = used, .adjust = robust(Robustness::bounded)}).findings(),
              ElementsAre("out_of_bounds: read, read"));
  // It does not cover shared memory.
  EXPECT_THAT(interpret({.source = kernel("s[t + 1] = 1;  // write", "shared float s[64];"),
                         .adjust = robust(Robustness::zero)})
                  .findings(),
              ElementsAre("out_of_bounds: write"));
}

TEST(Bounds, TheLastWordMayBeReadWholeButItsSpareBytesAreUndefined) {
  const auto bytes = [](const std::string& value) {
    return interpret({.source = kernel("y[t] = t < 7 ? " + value + " : 0;  // read", "", "uint"),
                      .input = desc_of({7}, "contiguous", DType::u8),
                      .output = desc_of({64}, "contiguous", DType::u32)});
  };
  const Interpreted masked = bytes("x[t / 4] >> 8 * (t % 4) & 255");
  EXPECT_THAT(masked.findings(), IsEmpty());
  EXPECT_EQ(masked.y[6], 6);
  EXPECT_THAT(bytes("x[t / 4] >> 8 * (t % 4)").findings(), ElementsAre("uninitialised: read, read"));
  const Interpreted vectors =
      interpret({.source = kernel("if (t < 2) y[t] = x[t];  // read", "", "vec4"), .input = desc_of({7})});
  EXPECT_THAT(vectors.findings(), ElementsAre("out_of_bounds: read"));
}

TEST(Bounds, ImagesAreChecked) {
  const auto shift = [](Robustness level) {
    const TensorDesc texture = desc_of({64}, "texture_width");
    return interpret({.source = R"(layout(local_size_x = 16) in;
      layout(binding = 0) uniform sampler3D x; layout(binding = 1, rgba32f) uniform image3D y;
      void main() { ivec3 at = ivec3(gl_LocalInvocationID);
        imageStore(y, at, texelFetch(x, at + ivec3(1, 0, 0), 0));  // fetch
      })",
                      .input = texture,
                      .output = texture,
                      .adjust = robust(level)});
  };
  EXPECT_EQ(shift(Robustness::none).finding().message,
            "`x` is read at texel (16, 0, 0), but the image has 16 x 1 x 1 texels");
  const Interpreted zero = shift(Robustness::zero);
  EXPECT_THAT(zero.findings(), IsEmpty());
  EXPECT_EQ(zero.y[1], 5);
  EXPECT_EQ(zero.y[63], 0);
}

TEST(Bounds, BufferAddressesAreChecked) {
  const auto through = [](const std::string& value) {
    const std::string declarations = R"(#extension GL_EXT_buffer_reference : require
      layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
      layout(push_constant) uniform P { uint64_t source; };)";
    return interpret(
        {.source = kernel("y[t] = " + value + ";  // read", declarations), .adjust = [](Plan& plan) {
           plan.dispatches[0].recorded.push_constants = {{.type = DType::u64, .address = BufferAddress{0}}};
         }});
  };
  const Interpreted reversed = through("Floats(source + 4 * (63 - t)).at[0]");
  EXPECT_THAT(reversed.findings(), IsEmpty());
  EXPECT_EQ(reversed.y, ramp(64, 63, -1));
  EXPECT_THAT(through("Floats(source).at[t + 1]").findings(), ElementsAre("out_of_bounds: read"));
  EXPECT_THAT(through("Floats(source - 4).at[t]").findings(), ElementsAre("out_of_bounds: read"));
  EXPECT_THAT(through("Floats(uint64_t(t)* 4).at[0]").findings(), ElementsAre("out_of_bounds: read"));
  EXPECT_THAT(through("Floats(source + 2).at[0]").finding().message, HasSubstr("alignment of 4"));
}

}  // namespace
}  // namespace opgate::testing
