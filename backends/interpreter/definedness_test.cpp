#include "tests/helpers/interpret.hpp"

namespace opgate::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Interpreted on_words(const std::string& body, const std::string& declarations = "") {
  const TensorDesc words = desc_of({64}, "contiguous", DType::u32);
  return interpret({.source = kernel(body, declarations, "uint"), .input = words, .output = words});
}

TEST(Unset, AValueIsReportedWhereItIsReadAndWhereItArrives) {
  const Interpreted outcome =
      interpret({kernel("float sum; if (t != 9) sum = 0;\nsum += x[t];  // read\ny[t] = sum;  // store")});
  EXPECT_THAT(outcome.findings(), ElementsAre("uninitialised: read, store"));
  EXPECT_EQ(outcome.finding().variable, "sum");
  EXPECT_EQ(outcome.finding().invocation, "invocation (9, 0, 0) of workgroup (0, 0, 0)");
  EXPECT_THAT(outcome.seen.findings[0].reached.at(0).elements, ElementsAre(9));
}

TEST(Unset, BranchesAndAddressesCount) {
  const Interpreted branch = interpret({kernel("bool flag;\nif (flag) x[t] = 1;  // branch")});
  EXPECT_THAT(branch.finding().message, HasSubstr("reaches a branch"));
  EXPECT_THAT(branch.seen.findings[0].reached, IsEmpty());
  EXPECT_THAT(interpret({kernel("uint at; float unused = x[at & 7];")}).finding().message,
              HasSubstr("reaches an address"));
}

TEST(Unset, AnExpressionThatIsCompiledToABranchCountsAsASelect) {
  const std::string some = "float v; if (t < 5) v = x[t];\n";
  const std::string leaky = some + "float r = v > 0 ? x[t] : 0.1 * x[t];  // choose\n";
  EXPECT_THAT(findings_of(leaky + "y[t] = t < 5 ? r : 0;"), IsEmpty());
  EXPECT_THAT(findings_of(leaky + "y[t] = r;  // store"), ElementsAre("uninitialised: choose, store"));
  const std::string both = some + "bool b = v > 0 && x[t] > 2;  // choose\n";
  EXPECT_THAT(findings_of(both + "y[t] = t < 5 ? float(b) : 0;"), IsEmpty());
  EXPECT_THAT(findings_of(both + "if (b) y[t] = 1;  // branch"),
              ElementsAre("uninitialised: choose, branch"));
  for (const char* statement : {"if (v > 0) r.x = 2;", "if (v > 0) r = vec2(2);", "while (v > 0) v -= 1;"}) {
    EXPECT_THAT(
        findings_of(some + "vec2 r = vec2(1);\n" + statement + "  // branch\ny[t] = t < 5 ? r.x : 0;"),
        ElementsAre("uninitialised: branch, branch"));
  }
}

TEST(Unset, SharedMemoryOutputsAndScratchStartUnset) {
  EXPECT_THAT(
      findings_of("if (t < 63) s[t] = 1; barrier();\nfloat v = s[63 - t];  // read\ny[t] = v;  // store",
                  "shared float s[64];"),
      ElementsAre("uninitialised: read, store"));
  EXPECT_THAT(findings_of("y[t] += x[t];  // add"), ElementsAre("uninitialised: add, add"));
  EXPECT_THAT(findings_of("atomicAdd(y[0], x[t]);  // add"), ElementsAre("uninitialised: add, add"));
  // The second workgroup does not inherit the first one's values.
  EXPECT_THAT(findings_of("if (gl_WorkGroupID.x == 0) s[t] = 1; else y[t] = s[t];  // read",
                          "shared float s[64];", 2),
              ElementsAre("uninitialised: read, read"));
  EXPECT_THAT(
      findings_of("y[t] = s[t];", "#extension GL_EXT_null_initializer : require\nshared float s[64] = {};"),
      IsEmpty());
}

TEST(Unset, AValuePassesFromOneDispatchToTheNext) {
  const Interpreted outcome = interpret(
      {.source = kernel("float v; if (t > 0) v = 1;\ny[t] = 2 * v;  // first"), .adjust = [](Plan& plan) {
         plan.scratch = {desc_of({64})};
         plan.dispatches[0].recorded.bindings[1] = Binding::scratch(0, Access::write);
         plan.dispatches.push_back(glsl_dispatch(kernel("y[t] = x[63 - t];  // second"),
                                                 {Binding::scratch(0, Access::read), Binding::output()}));
       }});
  EXPECT_THAT(outcome.findings(), ElementsAre("uninitialised: first, second"));
  EXPECT_THAT(outcome.seen.findings[0].reached.at(0).elements, ElementsAre(63));
}

TEST(Unset, AVariableIsUnsetAgainInEachCall) {
  EXPECT_THAT(findings_of("for (int i = 0; i < 2; ++i) y[t] = get(i);  // store",
                          "float get(int i) { float v; if (i == 0) v = 1;\nreturn v * 2; }  // read"),
              ElementsAre(HasSubstr("uninitialised: read, store")));
}

TEST(Unset, ValuesThatAreDroppedDoNotCount) {
  EXPECT_THAT(findings_of("float v; if (t < 5) v = x[t]; y[t] = t < 5 ? v * 2 : 0;"), IsEmpty());
  EXPECT_THAT(findings_of("float v; y[t] = mix(v, x[t], true);"), IsEmpty());
  EXPECT_THAT(findings_of("vec4 v; v.y = x[t]; y[t] = (v * 2).y;"), IsEmpty());
  EXPECT_THAT(findings_of("float v[4]; v[t % 4] = 1; float w[4] = v; y[t] = w[t % 4];"), IsEmpty());
  EXPECT_THAT(findings_of("bool b; bool no = t > 64; y[t] = 0; if (b && no) y[t] = 1;"), IsEmpty());
  EXPECT_THAT(findings_of("float v; y[t] = v; y[t] = 1;"), IsEmpty());
  EXPECT_THAT(findings_of("f16vec2 v; v.y = float16_t(x[t]); y[t] = unpackHalf2x16(packFloat2x16(v)).y;"),
              IsEmpty());
  // Zero times NaN is NaN.
  EXPECT_THAT(findings_of("float v; y[t] = v * x[0];  // product"),
              ElementsAre("uninitialised: product, product"));
}

TEST(Unset, BitsAreTrackedSingly) {
  for (const char* clean :
       {"v & x[0]", "v * x[0]", "(v & 0xff00 | t) & 0xff", "(v << 8 | t) & 0xff", "((v << 16) + t) & 0xffff",
        "bitfieldInsert(bitfieldInsert(v, t, 0, 16), t, 16, 16)", "uint((v & 15) < 16)", "min(v | 256, t)",
        "(v & 3) / 4", "uint((v | 1) == 0)", "uint(uint64_t(v) >> 32)", "v > 3 ? t : t"}) {
    EXPECT_THAT(on_words(std::string("uint v; y[t] = ") + clean + ";").findings(), IsEmpty()) << clean;
  }
  for (const char* tainted : {"v & x[1]", "(v << 7 | t) & 0xff", "((v & 1) + 0xff) >> 8",
                              "uint((v & 15) < 15)", "uint(int(v) >> 31) & 1", "1u << (v & 1)"})
    EXPECT_THAT(on_words(std::string("uint v; y[t] = ") + tainted + ";  // here").findings(),
                ElementsAre("uninitialised: here, here"))
        << tainted;
}

TEST(Unset, AtomicsDefineSingleBits) {
  const std::string shift = "uint shift = 8 * (t % 4);";
  const std::string set = "atomicOr(y[t / 4], t << shift);  // set";
  const Interpreted packed = on_words(shift + "atomicAnd(y[t / 4], ~(255u << shift));" + set);
  EXPECT_THAT(packed.findings(), IsEmpty());
  EXPECT_EQ(packed.y[0], 0x03020100);
  EXPECT_THAT(on_words(shift + set).findings(), ElementsAre("uninitialised: set, set"));
  const Interpreted swapped = on_words(shift + R"(uint old = y[t / 4], guess;
    do { guess = old; old = atomicCompSwap(y[t / 4], guess, guess & ~(255u << shift) | t << shift); } while (old != guess);)");
  EXPECT_THAT(swapped.findings(), IsEmpty());
  EXPECT_EQ(swapped.y[0], 0x03020100);
  EXPECT_THAT(on_words("y[t] = 0; atomicCompSwap(lock, 0u, 1u);", "shared uint lock;").finding().message,
              HasSubstr("compare-and-swap"));
}

TEST(Padding, UnusedLanesMayHoldAnythingUnlessTheyReachAnElement) {
  const auto map = [](const std::string& value, bool zero_padding = false) {
    const TensorDesc texture = desc_of({6}, "texture_width", DType::f16);
    return interpret({.source = R"(layout(local_size_x = 2) in;
      layout(binding = 0, rgba16f) uniform image3D x; layout(binding = 1, rgba16f) uniform image3D y;
      float relu(float v) { if (v < 0) return 0; return v; }
      void main() { ivec3 at = ivec3(gl_LocalInvocationID);
        vec4 v = imageLoad(x, at);  // load
        for (int i = 0; i < 4; ++i) v[i] = relu(v[i]);
        imageStore(y, at, )" + value +
                                ");  // store\n}",
                      .input = texture,
                      .output = texture,
                      .adjust = [=](Plan& plan) { plan.contract.zero_padding = zero_padding; }});
  };
  EXPECT_THAT(map("v").findings(), IsEmpty());
  EXPECT_EQ(map("v").y, ramp(6));
  const Interpreted leak = map("v + v.w");
  EXPECT_THAT(leak.findings(), ElementsAre("uninitialised: load, store"));
  EXPECT_THAT(leak.seen.findings[0].reached.at(0).elements, ElementsAre(4, 5));
  EXPECT_THAT(map("v + v.w", true).findings(), IsEmpty());
}

TEST(Padding, GapsBetweenStridesAreUndefined) {
  const TensorDesc spaced{.shape = {32}, .layout = {.kind = LayoutKind::strided, .strides = {2}}};
  const auto gather = [&](const std::string& index) {
    return interpret({.source = kernel("if (t < 32) y[t] = x[" + index + "];  // read"), .input = spaced})
        .findings();
  };
  EXPECT_THAT(gather("2 * t"), IsEmpty());
  EXPECT_THAT(gather("t"), ElementsAre("uninitialised: read, read"));
}

TEST(Undefined, EachOperationIsReportedOnlyForTheElementsThatItReaches) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"1u << (t == 3 ? 32 : t % 32)", "shift"},
      {"uint(uint16_t(t) >> (t == 3 ? 16 : 1))", "shift"},
      {"100 / (t ^ 3)", "division by zero"},
      {"100 % (t ^ 3)", "division by zero"},
      {"int(0x80000000) / (t == 3 ? -1 : 2)", "lowest integer"},
      {"(t == 3 ? -7 : 7) % 3", "negative operand"},
      {"bitfieldExtract(t, t == 3 ? 30 : 28, 4)", "bit field"},
      {"int(t == 3 ? 2147483648.0 : -2147483648.0)", "converting"},
      {"uint(t == 3 ? -1.0 : -0.9)", "converting"},
      {"pow(t == 3 ? -2.0 : 2.0, 2.0)", "pow()"},
      {"pow(0.0, t == 3 ? 0.0 : 1.0)", "pow()"},
      {"atan(0.0, t == 3 ? 0.0 : 1.0)", "atan"},
      {"clamp(x[t], 1.0, t == 3 ? 0.0 : 1.0)", "clamp()"},
      {"subgroupShuffle(x[t], t == 3 ? 32 : 0)", "outside the subgroup"},
  };
  for (const auto& [value, words] : cases) {
    const Interpreted outcome =
        interpret({kernel("float v = " + value + ";  // made\ny[t] = v;  // stored")});
    ASSERT_THAT(outcome.findings(), ElementsAre("undefined: made, stored")) << value;
    EXPECT_THAT(outcome.finding().message, HasSubstr(words));
    EXPECT_THAT(outcome.seen.findings[0].reached.at(0).elements, ElementsAre(3)) << value;
    EXPECT_THAT(findings_of("float v = " + value + "; y[t] = t == 3 ? 0 : v;"), IsEmpty()) << value;
  }
}

TEST(Undefined, AnInactiveLaneHasNoValue) {
  EXPECT_THAT(findings_of("y[t] = 0; if (t % 2 == 0) y[t] = subgroupShuffleXor(x[t], 1);  // shuffle"),
              ElementsAre("undefined: shuffle, shuffle"));
  EXPECT_THAT(findings_of("y[t] = subgroupBroadcast(x[t], t % 2);  // broadcast"),
              ElementsAre("undefined: broadcast, broadcast"));
}

TEST(Undefined, ABranchCountsOnlyIfItsOutcomeReachesAnOutput) {
  const auto largest = [](const std::string& store) {
    return interpret({kernel(R"(float best = x[t]; uint at = t;
      for (uint step = gl_SubgroupSize / 2; step > 0; step /= 2) {
        float other = subgroupShuffleDown(best, step);  // shuffle
        uint other_at = subgroupShuffleDown(at, step);
        if (other > best) { best = other; at = other_at; }
      }
      )" + store + "  // store")});
  };
  const Interpreted first_lane = largest("if (subgroupElect()) y[gl_SubgroupID] = at;");
  EXPECT_THAT(first_lane.findings(), IsEmpty());
  EXPECT_EQ(first_lane.y[1], 63);
  EXPECT_THAT(largest("y[t] = at;").findings(), ElementsAre("undefined: shuffle, store"));
  // Whichever way the branch goes here, the other way would have mattered.
  EXPECT_THAT(findings_of("uint q = 5 / t;  // divide\ny[t] = 0;\nif (q > 9) y[t] = 1;  // branch"),
              ElementsAre("undefined: divide, branch"));
  const Interpreted both =
      interpret({kernel("for (uint i = 0; i < 2; ++i) { if (5 / (t + i) > 1) y[2 * t + i] = "
                        "1; else y[2 * t + i] = 2; if (t >= 32) break; }"),
                 1, "", desc_of({64}), desc_of({128})});
  EXPECT_THAT(both.seen.findings.at(0).reached.at(0).elements, ElementsAre(0));
}

TEST(Undefined, AMaskedIndexOnlyMakesTheLoadedValueUndefined) {
  EXPECT_THAT(findings_of("float v = x[(5 / t) & 7]; y[t] = t == 0 ? 0 : v;"), IsEmpty());
  EXPECT_THAT(findings_of("y[t] = x[(5 / t) & 7];  // load"), ElementsAre("undefined: load, load"));
  EXPECT_THAT(interpret({kernel("float v = x[5 / t]; y[t] = t == 0 ? 0 : v;")}).finding().message,
              HasSubstr("reaches an address"));
}

}  // namespace
}  // namespace opgate::testing
