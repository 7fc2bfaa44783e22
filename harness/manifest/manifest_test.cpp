#include "harness/manifest/manifest.hpp"

#include <gmock/gmock.h>

#include "backends/shader/compile.hpp"
#include "harness/select/workload.hpp"
#include "tests/helpers/folder.hpp"

namespace opgate::manifest {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Manifests are read and planned here as the supervisor does it, with no driver.
class ManifestTest : public ::testing::Test {
 protected:
  ManifestTest() {
    folder.write("k.comp", R"(#version 450
      layout(binding = 0) buffer Y { float y[]; };
      layout(constant_id = 1) const float kScale = 1;
      void main() { y[0] = kScale; })");
    use_cases(R"({"name": "c", "op": "linear", "dtype": "f16",
                  "inputs": [{"shape": [2, 5], "layout": {"pad": 3, "offset": 1}}, {"shape": [6, 5], "layout": "texture_width"}]})");
  }

  void use_cases(std::string_view text) const { folder.write("cases.json", text); }

  /// A small manifest with these members put in.
  std::string manifest_with(const std::string& members) const {
    Json json =
        parse_json(R"({"op": "linear", "source": "k.comp", "bindings": ["out0"], "workgroups": [1]})", "");
    for (const auto& [key, value] : JsonReader::parse("{" + members + "}", "").members())
      json.set(key, value.value());
    return folder.write("k.json", dump_json(json));
  }

  Candidate::Fit fit(const std::string& members, const std::string& settings = "") const {
    return Candidate(manifest_with(members) + settings)
        .fit(find_cases({folder.path("cases.json")}).entries.at(0), 0);
  }

  std::string value_of(const std::string& expression, const std::string& members = R"("version": 1)") const {
    const Plan plan =
        fit(fmt::format(R"({}, "defines": {{"X": {{"expr": "{}"}}}})", members, expression)).plan.value();
    return plan.dispatches[0].recorded.shader.defines.at("X");
  }

  Workload workload(const std::string& members) const {
    return Workload({.paths = {folder.path("cases.json")}, .kernels = {manifest_with(members)}});
  }

  std::vector<std::string> selected(const std::string& members) const {
    const Workload tasks = workload(members);
    std::vector<std::string> ids(tasks.size());
    for (size_t task = 0; task < ids.size(); ++task) ids[task] = tasks.id(task);
    return ids;
  }

  testing::TempFolder folder;
};

TEST_F(ManifestTest, NamesDescribeTheCall) {
  const std::vector<std::pair<std::string, std::string>> names{
      {"in0.dtype", "f16"},
      {"in0.layout", "strided"},
      {"in0.strides", "8, 1"},
      {"in0.offset", "1"},
      {"in0.strides[-3]", "10"},
      {"in0.shape[-3]", "1"},
      {"in0.contiguous", "0"},
      {"in1.texture", "1"},
      {"in1.extent", "2, 6, 1"},
      {"in1.storage", ""},
      {"out0.numel", "12"},
      {"out0.rank", "2"},
      {"out0.bytes", "24"},
      {"out0.contiguous", "1"},
      {"contiguous", "0"},
      {"inputs", "2"},
      {"in2.present || in9.present || out1.present", "0"},
      {"in2.dtype", "none"},
      {"op", "linear"},
      {"-inf < -1e308", "1"}};
  for (const auto& [expression, value] : names) EXPECT_EQ(value_of(expression), value) << expression;
}

TEST_F(ManifestTest, AttributesAreResolvedAndLetsAreLazy) {
  use_cases(R"({"op": "softmax", "attrs": {"dim": -1}, "inputs": [{"shape": [2, 3, 4]}]})");
  EXPECT_EQ(
      value_of(
          "a",
          R"("op": ["mm", "aten._softmax.default"], "let": {"a": "b * 2", "b": "attrs.dim", "unused": "1 / 0"})"),
      "4");
}

TEST_F(ManifestTest, ReadsTheValueOfAScalarInput) {
  use_cases(
      R"({"name": "p", "op": "mul", "inputs": [{"shape": [4]}, {"shape": [], "data": ["$y"]}], "sweep": {"y": [2.5, 3]}})");
  EXPECT_EQ(value_of("in1.value", R"("op": "mul")"), "2.5");
  EXPECT_THAT(selected(R"("op": "mul", "when": "in1.value == 3")"), ElementsAre("p/y=3"));
}

TEST_F(ManifestTest, ReadsEveryPartOfAPrecisionPromise) {
  const Plan plan = fit(R"("precision": {"math": "strict", "ties": "any", "f16_subnormals": false,
                           "assume": {"f64_precision": false, "exact_exp": false, "exact_division": true}})")
                        .plan.value();
  EXPECT_EQ(plan.contract.precision, (Precision{.any_tie = true,
                                                .flushes_f16_inputs = true,
                                                .flushes_f16_results = true,
                                                .assumes = {.f64_precision = false, .exact_exp = false}}));
}

TEST_F(ManifestTest, ReadsPrecisionByOperand) {
  const Precision precision =
      fit(R"("precision": {"operands": {"in0": ["q8_1", "f16"]}, "masked": "ignored"})")
          .plan.value()
          .contract.precision;
  EXPECT_THAT(precision.describe_roundings(), ElementsAre("in0: q8_1 or f16"));
  EXPECT_TRUE(precision.ignores_masked);
}

TEST_F(ManifestTest, BecomesAPlan) {
  const Plan plan =
      fit(R"("name": "mine", "robust": "zero", "padding": "zero", "defines": {"A": 1.0, "B": "vec4"},
    "precision": {"operands": "f16", "nonfinite": false}, "subgroup_size": 8,
    "dispatches": [
      {"name": "pack", "once": true, "bindings": [{"scratch": 10, "name": "t"}, {"scratch": [2, 3, 4], "dtype": "f16"}]},
      {"when": "in2.present"},
      {"defines": {"A": 2}, "workgroups": ["out0.numel", 2], "specialization": {"7": {"bool": true}},
       "push_constants": [{"i32": -1}, {"f32": [0.5, "in0.rank"]}],
       "bindings": ["in0", "in2", null, {"name": "t"}, {"uniform": [{"u32": "0xffffffff"}]}]}])")
          .plan.value();
  EXPECT_EQ(plan.contract,
            (Contract{{Math::vulkan, DType::f32, DType::f16, false}, {}, Robustness::zero, true}));
  ASSERT_EQ(plan.scratch.size(), 2);
  EXPECT_EQ(plan.scratch[0].storage_bytes(), 12);
  EXPECT_THAT(plan.scratch[1].extent(), ElementsAre(2, 3, 4));
  ASSERT_EQ(plan.dispatches.size(), 2);
  EXPECT_TRUE(plan.dispatches[0].recorded.once);
  EXPECT_EQ(plan.dispatches[0].recorded.kernel, "mine:pack");
  EXPECT_EQ(plan.dispatches[0].recorded.shader.defines.at("A"), "1.0");

  const auto& [recorded, live] = plan.dispatches[1];
  EXPECT_EQ(recorded.shader.defines, (std::map<std::string, std::string>{{"A", "2"}, {"B", "vec4"}}));
  EXPECT_EQ(recorded.subgroup_size, 8);
  EXPECT_EQ(recorded.specialization.at(7), Field::boolean(true));
  EXPECT_EQ(recorded.push_constants, (Fields{Field::i32(-1), Field::f32(0.5), Field::f32(2)}));
  EXPECT_EQ(recorded.bindings,
            (std::vector<Binding>{
                Binding::input(0), {}, {}, Binding::scratch(0, Access::read_write), Binding::uniform(0)}));
  EXPECT_EQ(live.uniforms, std::vector<Fields>{{Field::u32(UINT32_MAX)}});
  EXPECT_THAT(live.workgroups, ElementsAre(12, 2, 1));
}

TEST_F(ManifestTest, SettingsReplaceDefinesLetsAndConstants) {
  const std::string members =
      R"("defines": {"T": 1}, "let": {"n": 1}, "workgroups": ["n"], "specialization": {"0": {"u32": 1}})";
  const Dispatch dispatch = fit(members, "#T=vec4,n=5,0=n*2").plan.value().dispatches.at(0);
  EXPECT_EQ(dispatch.recorded.kernel, "k#T=vec4,n=5,0=n*2");
  EXPECT_EQ(dispatch.recorded.shader.defines.at("T"), "vec4");
  EXPECT_EQ(dispatch.recorded.specialization.at(0), Field::u32(10));
  EXPECT_THAT([&] { fit(members, "#m=1"); }, ::testing::ThrowsMessage<Error>(HasSubstr("is named \"m\"")));
}

TEST_F(ManifestTest, SaysWhichTermRejectedTheMost) {
  use_cases(
      R"({"op": "linear", "inputs": [{"shape": ["$m", 2]}, {"shape": [2, 2]}], "sweep": {"m": [1, 2, 3]}})");
  EXPECT_THAT(workload(R"("when": "in0.shape[0] > 2 && 1 / (in0.shape[0] - 1) < 9 && in0.dtype == 'f16'")")
                  .complaints(),
              ElementsAre(HasSubstr(
                  "none of the 3 cases of its op; the most, 3, are rejected by `in0.dtype == 'f16'`")));
  EXPECT_EQ(selected(R"("when": "device.subgroup_size == 4 && in0.shape[0] > 1")").size(), 2)
      << "only a worker can tell";
}

TEST_F(ManifestTest, NamesMeanWhatTheyDoInACaseFile) {
  for (const char* truth : {"in0.dtype == 'float16'", "'torch.HALF' == in0.dtype", "in0.dtype != 'float'",
                            "in1.layout == 'Texture_Width'", "in0.layout == 'strided'", "in2.dtype == ''",
                            "op == 'aten.linear.default'", "(true ? in0.dtype : 'int') == 'half'"}) {
    EXPECT_EQ(value_of(truth), "1") << truth;
  }
  const std::string lets = R"("let": {"T": "'float16'", "own": "in0.dtype"})";
  EXPECT_EQ(value_of("own == T", lets), "1");
  EXPECT_EQ(value_of("T", lets), "float16");

  use_cases(
      R"({"name": "q", "op": "linear", "inputs": [{"shape": [1, 32]}, {"shape": [2, 32], "dtype": "$t"}],
                "sweep": {"t": ["f32", "q8_0"]}})");
  EXPECT_THAT(selected(R"("when": "in1.dtype == 'Q8_0'")"), ElementsAre("q/t=q8_0"));
}

TEST_F(ManifestTest, PassesBufferAddresses) {
  const auto [recorded, live] = fit(R"("bindings": [{"uniform": [{"address_words": "out0"}]}],
    "push_constants": [{"address": ["in0", "in2", {"scratch": 8}]}])")
                                    .plan.value()
                                    .dispatches.at(0);
  using Part = BufferAddress::Part;
  EXPECT_EQ(recorded.bindings, (std::vector<Binding>{Binding::uniform(0),
                                                     {Binding::Kind::output, 0, Access::read_write},
                                                     Binding::input(0),
                                                     Binding::scratch(0, Access::read_write)}));
  EXPECT_EQ(live.uniforms.at(0),
            (Fields{{DType::u32, 0, {{1, Part::low}}}, {DType::u32, 0, {{1, Part::high}}}}));
  EXPECT_EQ(recorded.push_constants,
            (Fields{{DType::u64, 0, {{2, Part::whole}}}, {DType::u64}, {DType::u64, 0, {{3, Part::whole}}}}));
}

TEST_F(ManifestTest, AllowsOneKindOfFindingAtOneLine) {
  const Plan plan =
      fit(R"("allow": [{"kind": "race", "file": "./k.comp", "line": 4, "reason": "why"}])").plan.value();
  const auto reason = [&](FindingKind kind, const std::string& file, int64_t line) {
    std::vector<Finding> findings{
        {.kind = kind, .places = {{folder.path("k.comp"), 1}, {folder.path(file), line}}}};
    mark_allowed(plan.contract.allowed, findings);
    return findings[0].allowed;
  };
  EXPECT_EQ(reason(FindingKind::race, "k.comp", 4), "why");
  EXPECT_EQ(reason(FindingKind::race, "k.comp", 3), "");
  EXPECT_EQ(reason(FindingKind::race, "lib/k.comp", 4), "");
  EXPECT_EQ(reason(FindingKind::undefined, "k.comp", 4), "");
}

TEST_F(ManifestTest, TheOnlyEntryPointIsTheDefault) {
  const shader::Spirv spirv =
      shader::compile({"k.comp", std::make_shared<std::string>(folder.read("k.comp"))});
  std::string bytes(reinterpret_cast<const char*>(spirv.words.data()), 4 * spirv.words.size());
  bytes.replace(bytes.find("main"), 4, "mine");
  folder.write("k.spv", bytes);
  EXPECT_EQ(fit(R"("source": "k.spv")").plan.value().dispatches.at(0).recorded.shader.entry, "mine");
  EXPECT_EQ(selected(R"("source": "k.spv")").size(), 1);
  EXPECT_THROW(selected(R"("source": "k.spv", "entry": "main")"), Error);
}

TEST_F(ManifestTest, NamesTheMacrosThatAShaderLacks) {
  folder.write(
      "types.glsl",
      "#ifdef DATA_F32\n#define A_TYPE float\n#elif defined(DATA_F16)\n#define A_TYPE float16_t\n#endif");
  folder.write("k.comp", R"(#version 450
    #include "types.glsl"
    #define OWN 2
    layout(local_size_x = LANES) in;
    layout(binding = 0) buffer Y { A_TYPE y[]; } B;
    layout(push_constant) uniform P { uint M, N; };
    shared FLOAT_TYPE S[LANES];
    const uint K = OWN;
    void main() { B.y[M] = D_TYPE(S[N * K]); })");
  EXPECT_THAT([&] { workload(R"("version": 1)"); },
              ::testing::ThrowsMessage<Error>(HasSubstr(
                  ": LANES, A_TYPE (its #define depends on DATA_F32, DATA_F16), FLOAT_TYPE, D_TYPE. If")));
}

TEST_F(ManifestTest, WarnsOfAnOpOrAPassThatNoCaseTests) {
  ::testing::internal::CaptureStderr();
  workload(R"("op": ["linear", "mm"], "dispatches": [{}, {"name": "rare", "when": "in0.rank == 7"}])");
  EXPECT_THAT(
      ::testing::internal::GetCapturedStderr(),
      ::testing::AllOf(HasSubstr("k is not tested as mm"), HasSubstr("the pass k:rare is not tested")));
}

TEST_F(ManifestTest, StorageAndAliasesNarrowTheCases) {
  folder.write("w.bin", "1234");
  use_cases(R"([{"name": "plain", "op": "linear", "inputs": [{"shape": [1, 2]}, {"shape": [2, 2]}]},
                {"name": "packed", "op": "linear", "inputs": [{"shape": [1, 2]},
                  {"shape": [1, 2], "data": [1, 2], "storage": {"file": "w.bin", "format": "q"}}]}])");
  EXPECT_THAT(selected(R"("when": "true")"), ElementsAre("plain"));
  EXPECT_THAT(selected(R"("let": {"format": "in1.storage"}, "when": "format == 'q'")"),
              ElementsAre("packed"));
  EXPECT_THAT(selected(R"("alias": {"out0": "in1"})"), IsEmpty());
  EXPECT_THAT(selected(R"("alias": {"out0": "in0"})"), ElementsAre("plain"));
}

TEST_F(ManifestTest, AFusedKernelTakesOnlyItsOwnGraph) {
  use_cases(R"({"name": "g", "inputs": [{"name": "w", "shape": [3, 3]}, {"name": "x", "shape": [2, 3]}],
    "nodes": [{"op": "softmax", "attrs": {"dim": "$v.dim"}, "inputs": ["x"], "outputs": ["p"]},
              {"op": "mm", "inputs": ["$v.left", "w"], "outputs": ["y"]}], "outputs": "$v.outputs",
    "sweep": {"v": {"last": {"dim": 1, "left": "p", "outputs": [{"name": "y"}]},
                    "first": {"dim": 0, "left": "p", "outputs": [{"name": "y"}]},
                    "bypass": {"dim": 1, "left": "x", "outputs": [{"name": "y"}]},
                    "both": {"dim": 1, "left": "p", "outputs": [{"name": "y"}, {"name": "p"}]}}}})");
  const auto chain = [](const std::string& attrs) {
    return fmt::format(
        R"("op": null, "nodes": [{{"op": "softmax", "attrs": {}, "inputs": ["in0"], "outputs": ["t"]}},
                                                {{"op": "mm", "inputs": ["t", "in1"], "outputs": ["out0"]}}])",
        attrs);
  };
  EXPECT_THAT(selected(chain(R"({"dim": -1})")), ElementsAre("g/v=last"));
  EXPECT_THAT(selected(chain("{}")), ElementsAre("g/v=last", "g/v=first"));
  EXPECT_EQ(value_of("nodes[0].attrs.dim * 100 + in0.shape[0] * 10 + in1.shape[0]", chain("{}")), "123");
}

TEST_F(ManifestTest, RefusesWhatIsWrongWithThePlaceAndTheRule) {
  folder.write("bad.comp", "#version 450\nvoid main() { oops; }");
  const std::vector<std::pair<std::string, std::string>> refusals{
      {R"("binding": [])", R"(did you mean "bindings")"},
      {R"("version": 2)", "version 1, not 2"},
      {R"("op": "liner")", R"(/op: unknown op "liner"; did you mean "linear")"},
      {R"("source": "gone.comp")", "/source: "},
      {R"("source": "bad.comp")", "bad.comp:2"},
      {R"("target": "vulkan9")", "unknown target"},
      {R"("when": "true || in0.dtyp == 'f32'")",
       R"(/when: column 9: unknown name "in0.dtyp"; did you mean "in0.dtype")"},
      {R"("when": "true || in0.dtype == 'flaot16'")", R"(column 19: unknown dtype "flaot16")"},
      {R"("let": {"T": "'f23'"}, "when": "in0.dtype != T")", "unknown dtype"},
      {R"("when": "in0.layout != 'texture'")", "unknown layout"},
      {R"("when": "op == 'liner'")", "unknown op"},
      {R"("op": "gelu", "when": "attrs.approximate == 'tan'")", "is never 'tan'"},
      {R"("omit": "out0")", "nothing would be checked"},
      {R"("op": "sort", "omit": ["out0", "out1"])", "nothing would be checked"},
      {R"("op": "sort", "omit": "out2")", "sort has no out2"},
      {R"("push_constants": [{"address": "in1"}])", "only a buffer has an address"},
      {R"("bindings": [], "push_constants": [{"address": "out0"}])", "the shader uses binding 0"},
      {R"("allow": [{"kind": "race", "file": "k.comp", "line": 1}])", "reason"},
      {R"("allow": [{"kind": "race", "file": "k.comp", "line": 1, "reason": " "}])", "the reason is empty"},
      {R"("allow": [{"kind": "rac", "file": "k.comp", "line": 1, "reason": "r"}])", R"(did you mean "race")"},
      {R"("allow": [{"kind": "race", "file": "x.comp", "line": 1, "reason": "r"}])", "no such file"},
      {R"("allow": [{"kind": "race", "file": "k.comp", "line": 5, "reason": "r"}])", "has only 4 lines"},
      {R"("when": "attrs.alpha")", "unknown name"},
      {R"("let": {"a": "b", "b": "1 + a"})", "in terms of itself"},
      {R"("let": {"in0.rank": 1})", "can't be named"},
      {R"("let": {"n": "4 / (in0.rank - 2) + 1"}, "workgroups": ["n"])",
       "/let/n: column 3: division by zero"},
      {R"("workgroups": ["0 - 1"])", "expected a size, not -1"},
      {R"("workgroups": [1, 1, 1, 1])", "[x, y, z]"},
      {R"("bindings": ["in3"])", "linear has no in3"},
      {R"("bindings": ["x"])", "/bindings/0: expected an operand"},
      {R"("bindings": [])", "the shader uses binding 0"},
      {R"("bindings": [{"scratch": [1, 1, 1]}])", "dtype"},
      {R"("push_constants": [{"u32": "1 << 32"}])", "does not fit 32 bits"},
      {R"("push_constants": [{"u32": 1}])", "0 scalars"},
      {R"("push_constants": [{"uint": 1}])", "unknown key"},
      {R"("specialization": {"x": {"u32": 1}})", "constant_id"},
      {R"("specialization": {"1": {"u32": 1}})", "is a float"},
      {R"("subgroup_size": 12)", "power of two"},
      {R"("alias": {"in0": "out0"})", "an alias gives an output"},
      {R"("robust": "yes")", R"(true, false or "zero")"},
      {R"("precision": {"math": "fast"})", "unknown math"},
      {R"("precision": {"accumulate": "i32"})", "a float dtype"},
      {R"("precision": {"operands": {"in7": "f16"}})", "has no input"},
      {R"("precision": {"operands": {"in0": "q4_0"}})", "can't be rounded to"},
      {R"("precision": {"stages": {"scores": "f16"}})", "has no stage"},
      {R"("dispatches": [])", "at least one dispatch"},
      {R"("nodes": [])", "not both"},
      {R"("op": null, "nodes": [{"op": "mm", "inputs": ["in0", "t"]}])", "nor an earlier node's output"}};
  for (const auto& refusal : refusals) {
    EXPECT_THAT([&] { workload(refusal.first); }, ::testing::ThrowsMessage<Error>(HasSubstr(refusal.second)))
        << refusal.first;
  }
}

TEST_F(ManifestTest, WarnsOfAConstantThatTheShaderLacks) {
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(selected(R"("specialization": {"5": {"u32": "device.subgroup_size"}})").size(), 1);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("has no specialization constant 5"));
}

TEST(ManifestSchema, HasTheReadersKeys) {
  const JsonReader schema = JsonReader::open(testing::source_path("cases/schemas/manifest.schema.json"));
  const auto keys_of = [](const JsonReader& object) {
    std::vector<std::string> keys;
    for (const auto& member : object.at("properties").members()) keys.push_back(member.first);
    return keys;
  };
  EXPECT_THAT(keys_of(schema), ::testing::UnorderedElementsAreArray(manifest_keys()));
  EXPECT_THAT(keys_of(schema.at("$defs").at("dispatch")),
              ::testing::UnorderedElementsAreArray(dispatch_keys()));
}

}  // namespace
}  // namespace opgate::manifest
