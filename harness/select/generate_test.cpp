#include "harness/select/generate.hpp"

#include <gmock/gmock.h>

#include <set>

#include "harness/manifest/draft.hpp"
#include "harness/manifest/manifest.hpp"
#include "harness/select/workload.hpp"
#include "ops/graph/registry.hpp"
#include "tests/helpers/cases.hpp"
#include "tests/helpers/program.hpp"

namespace opgate::testing {
namespace {

using ::testing::HasSubstr;

constexpr std::string_view kNegShader = R"(#version 450
  layout(local_size_x = 64) in;
  layout(binding = 0) buffer X { float x[]; };
  layout(binding = 1) buffer Y { float y[]; };
  void main() {
    const uint i = gl_GlobalInvocationID.x;
    y[i] = i < LIMIT ? -x[i] : x[i];
  })";

std::string write_neg_kernel(const TempFolder& folder, const std::string& when,
                             const std::string& op = R"("op": "neg")") {
  folder.write("k.comp", kNegShader);
  return folder.write("k.json",
                      fmt::format(R"({{{}, "source": "k.comp", "when": "{}", "defines": {{"LIMIT": 1e9}},
    "bindings": ["in0", "out0"], "workgroups": ["out0.numel / 64"]}})",
                                  op, when));
}

TEST(GeneratedCases, MeetConditionsThatRandomCasesDoNot) {
  const std::string f32 = "in0.dtype == 'f32' && out0.dtype == 'f32' && contiguous && ";
  const std::vector<std::pair<std::string, std::string>> kernels{
      {R"("op": "gelu")", f32 + "in0.numel % 4096 == 0 && attrs.approximate == 'tanh'"},
      {R"("op": "gelu")", f32 + "in0.numel == 12345"},
      {R"("op": "add")", f32 + "in0.shape == in1.shape && (in0.numel & 8191) == 0 && attrs.alpha == 1"},
      {R"("op": "linear")", f32 + "in1.dtype == 'q6_K' && in1.shape[-1] % 1024 == 0 && in0.rank == 1"},
      {R"("op": "cast")", "in0.dtype == 'f16' && out0.storage == 'iq4_nl' && in0.numel == 4096"},
      {R"("op": "cast")", f32 + "attrs.dtype == 'q5_K' && in0.rank == 2"},
      {R"("op": "gelu")", f32 + "in0.storage == 'f8_e5m2' && out0.storage == 'q8_0'"},
      {R"("op": "softmax")", f32 + "in0.shape[-1] == 32000 && attrs.dim == in0.rank - 1"},
      {R"("op": "sum")",
       f32 + "in0.rank == 2 && attrs.dim == 1 && in0.shape[1] > 10000 && !(in0.shape[1] % 7)"},
      {R"("op": "layer_norm")", f32 + "attrs.normalized_shape == 4096 && inputs == 3 && attrs.eps == 1e-6"},
      {R"("op": "mm")",
       f32 + "in0.shape[0] % 128 == 0 && in0.shape[1] % 4096 == 0 && in1.shape[1] % 128 == 0"},
      {R"("op": "linear")",
       "in0.dtype == 'half' && out0.dtype == 'f32' && in1.shape[0] == 11008 && in1.shape[1] == 96 && "
       "in2.present"},
      {R"("op": "conv2d")",
       f32 + "in1.shape[-1] == 1 && in1.shape[-2] == 1 && attrs.groups == 1 && attrs.stride[0] == 1 && "
             "attrs.stride[-1] == 1 && in0.shape[-1] == out0.shape[-1] && in0.shape[-2] == out0.shape[-2]"},
      {R"("op": "conv2d")",
       f32 +
           "in0.rank == 4 && in0.shape[1] == 64 && in0.shape[2] == 56 && in0.shape[3] == 56 && attrs.groups "
           "== 64 && in1.shape[2] == 3 && in1.shape[3] == 3 && attrs.stride[0] == 2 && attrs.stride[1] == 2"},
      {R"("op": "scaled_dot_product_attention")",
       "in0.dtype == 'f16' && in0.rank == 4 && in0.shape[-1] == 128 && in2.shape[-1] == 128 && in1.shape[-2] "
       "% 256 == 0 && attrs.is_causal && inputs == 3"},
      {R"("op": "topk")",
       f32 + "out1.dtype == 'i32' && attrs.k == 40 && attrs.dim == in0.rank - 1 && in0.shape[-1] >= 5000"},
      {R"("op": "relu")",
       "in0.layout == 'texture_channels' && out0.layout == in0.layout && in0.extent[2] % 16 == 0 && "
       "in0.shape[-1] == 224"},
      {R"("op": "pow")", f32 + "in1.numel == 1 && in1.value == 2.5 && in0.numel % device.subgroup_size == 0"},
      {R"("op": "mul", "alias": {"out0": "in1"}, "let": {"n": "in0.shape[-1]", "ok": "n > 300 && (n & (n - 1)) == 0"})",
       "ok"},
      {R"("nodes": [{"op": "rms_norm", "inputs": ["in0"], "outputs": ["t"]}, {"op": "mul", "inputs": ["t", "in1"]}])",
       f32 + "in0.shape[-1] % 4096 == 0 && in1.shape == in0.shape[-1] && "
             "len(nodes[0].attrs.normalized_shape) == 1"}};
  const TempFolder folder;
  for (const auto& [op, when] : kernels) {
    const Candidate kernel(write_neg_kernel(folder, when, op));
    const std::vector<Case> cases = generate_cases(kernel, *kernel.ops()[0], {.count = 4});
    EXPECT_GE(cases.size(), 3U) << op << when;
    for (const Case& generated : cases) {
      const Candidate::Fit fit = kernel.fit(generated_entry(generated, {}), 0);
      EXPECT_TRUE(fit.objections.empty() && fit.has_elements) << generated.id;
      for (const Value& value : generated.graph.values())
        EXPECT_LE(value.desc.numel(), 1 << 24) << generated.id;
    }
  }
}

TEST(GeneratedCases, HaveSeveralTilesOnEachAxis) {
  const TempFolder folder;
  const Candidate kernel(write_neg_kernel(
      folder, "in0.shape[0] % 256 == 0 && in0.shape[1] % 256 == 0 && in1.shape[1] % 256 == 0",
      R"("op": "mm")"));
  Shape largest(3);
  for (const Case& generated : generate_cases(kernel, find_op("mm"))) {
    const Call& call = generated.graph.nodes()[0].call;
    largest = {std::max(largest[0], call.in(0).size(0)), std::max(largest[1], call.in(0).size(1)),
               std::max(largest[2], call.in(1).size(1))};
  }
  EXPECT_THAT(largest, ::testing::Each(::testing::Gt(256)));
}

TEST(GeneratedCases, AreNeverEmpty) {
  const TempFolder folder;
  EXPECT_TRUE(generate_cases(Candidate(write_neg_kernel(folder, "in0.numel < 1")), find_op("neg")).empty());
  const Outcome fuzzed = shell(folder, "opgate fuzz --kernel k.json --jobs 1");
  EXPECT_EQ(fuzzed.status, 2);
  EXPECT_THAT(fuzzed.err, HasSubstr("a search found no case"));
}

TEST(GeneratedCases, TestATunedKernelAndCanBeRunAgain) {
  const TempFolder folder;
  write_neg_kernel(folder,
                   "in0.dtype == 'f32' && out0.dtype == 'f32' && contiguous && in0.shape[-1] % 4160 == 0");
  const Results good = run_results(folder, "--kernel k.json");
  EXPECT_GE(std::ranges::count_if(good.results,
                                  [](const Result& result) {
                                    return result.id.starts_with("generated/neg/f32_") &&
                                           result.status == Status::pass && !result.weak;
                                  }),
            20);

  const Results bad = run_results(folder, "--kernel 'k.json#LIMIT=4160' --shrink 0 --fail-fast");
  ASSERT_EQ(bad.results.back().status, Status::fail);
  const Outcome again = shell(folder, bad.results.back().rerun + " --shrink 0");
  EXPECT_THAT(again.out, HasSubstr("1 case: 1 fail")) << again;

  EXPECT_EQ(shell(folder, "opgate fuzz --examples 6 --jobs 1 --kernel k.json").status, 0);
  EXPECT_EQ(shell(folder, "opgate fuzz --examples 6 --jobs 1 --shrink 0 --kernel 'k.json#LIMIT=4160'").status,
            1);
}

TEST(GeneratedCases, AreKeptByCoverageWhenTheConditionChanges) {
  const TempFolder folder;
  const auto run = [&](const std::string& when, const std::string& arguments) {
    write_neg_kernel(folder,
                     "in0.dtype == 'f32' && out0.dtype == 'f32' && contiguous && in0.rank == 1 && " + when);
    return shell(folder, "opgate run --kernel k.json --jobs 1 --shrink 0 " + arguments);
  };
  ASSERT_EQ(run("in0.numel % 192 == 0 && in0.numel > 5000", "--json old.json").status, 0);
  EXPECT_EQ(run("in0.numel % 64 == 0 && in0.numel > 5000", "--coverage old.json").status, 0);
  const Outcome narrower = run("in0.numel % 384 == 0 && in0.numel > 5000", "--coverage old.json");
  EXPECT_EQ(narrower.status, 1) << narrower;
}

TEST(GeneratedCases, ReachAPassThatNoShippedCaseDoes) {
  const TempFolder folder;
  write_neg_kernel(
      folder, "in0.dtype == 'f32' && out0.dtype == 'f32' && contiguous",
      R"("op": "neg", "dispatches": [{"when": "in0.numel != 4160"}, {"name": "tuned", "when": "in0.numel == 4160"}])");
  const Workload workload({.kernels = {folder.path("k.json")}});
  const Entry& last = workload.entry(workload.size() - 1);
  EXPECT_EQ(workload.kernel(0)->fit(last, 0).plan.value().dispatches.at(0).recorded.kernel, "k:tuned")
      << last.id;
}

TEST(GeneratedCases, PutEachEdgeSizeInEachDim) {
  const TempFolder folder;
  const Candidate kernel(write_neg_kernel(folder, "in0.dtype == 'f32' && in0.rank == 3 && contiguous"));
  std::set<std::pair<size_t, int64_t>> seen;
  for (const Case& generated : generate_cases(kernel, find_op("neg"), {.count = 0, .edge_sizes = true})) {
    const Shape& shape = generated.graph.nodes().at(0).call.in(0).shape;
    for (size_t dim = 0; dim < shape.size(); ++dim) seen.emplace(dim, shape[dim]);
  }
  for (const int64_t size : {96, 192, 513, 65541}) {
    for (size_t dim = 0; dim < 3; ++dim) EXPECT_TRUE(seen.contains({dim, size})) << size << " in dim " << dim;
  }
}

TEST(GeneratedCases, OfEdgeSizesBroadcastNothingThatTheirOriginalsDoNot) {
  const TempFolder folder;
  const Candidate kernel(write_neg_kernel(folder, "in0.dtype == 'f32'", R"("op": "add")"));
  const Case original = case_of(R"({"op": "add", "inputs": [{"shape": [1, 3, 5]}, {"shape": [1, 3, 5]}]})");
  const std::vector<Case> cases = generate_cases(
      kernel, find_op("add"), {.count = 0, .edge_sizes = true, .like = original.graph.nodes()});
  EXPECT_GE(cases.size(), 12);
  for (const Case& generated : cases) {
    const Call& call = generated.graph.nodes().at(0).call;
    EXPECT_EQ(call.in(0).shape, call.in(1).shape);
  }
}

TEST(GeneratedCases, NeverStoreAResultInAnotherDtypeThanTheyAskFor) {
  const TempFolder folder;
  const Candidate kernel(
      write_neg_kernel(folder, "in0.dtype == 'f32' && out0.dtype == 'f32'", R"("op": "sum")"));
  const std::vector<Case> cases = generate_cases(kernel, find_op("sum"), {.count = 200, .elements = 64});
  EXPECT_GT(cases.size(), 100);
  for (const Case& generated : cases)
    EXPECT_THAT(generated.graph.nodes().at(0).call.attrs.get("dtype"),
                ::testing::AnyOf(kNone, AttrValue("f32")));
}

TEST(GeneratedCases, AWishNeverOutgrowsTheGrid) {
  const TempFolder folder;
  const Candidate kernel(write_neg_kernel(folder, "in0.dtype == 'f32' && contiguous"));
  EXPECT_TRUE(generate_wished_case(kernel, find_op("neg"), {"in0.numel == 64 * 65535"}, 0));
  EXPECT_FALSE(generate_wished_case(kernel, find_op("neg"), {"in0.numel == 64 * 65536"}, 0));
}

TEST(GeneratedCases, ExistForTheDraftOfEveryOp) {
  const TempFolder folder;
  for (const Op& op : all_ops()) {
    for (const bool with_optional : {false, true}) {
      // A list of optional inputs, such as the indices of `index`, needs at least one.
      const auto required = static_cast<size_t>(std::ranges::count(op.inputs, false, &Operand::optional) +
                                                (op.variadic && op.inputs.back().optional ? 1 : 0));
      if (with_optional && required == op.inputs.size()) continue;
      std::string declarations;
      std::string body;
      const size_t inputs = with_optional ? op.inputs.size() : required;
      for (size_t binding = 0; binding < inputs + op.outputs.size(); ++binding) {
        declarations += fmt::format("layout(binding = {0}) {1} buffer B{0} {{ float b{0}[]; }};\n", binding,
                                    binding < inputs ? "readonly" : "writeonly");
        body += fmt::format(fmt::runtime(binding < inputs ? "sum += b{}[n];" : "b{}[m] = sum;"), binding);
      }
      const std::string code = fmt::format(
          "#version 450\nlayout(local_size_x = 8, local_size_y = {}) in;\n{}"
          "layout(push_constant) uniform P {{ uint m, n; }};\nvoid main() {{ float sum = 0; {} }}",
          with_optional ? 8 : 1, declarations, body);
      const ShaderSource shader{folder.write("k.comp", code), std::make_shared<std::string>(code)};
      const Candidate kernel(
          folder.write("k.json", manifest::draft_manifest({op, shader, {}, folder.path("")})));
      const std::vector<Case> cases = generate_cases(kernel, op, {.count = 1});
      EXPECT_EQ(cases.size(), 1U) << folder.read("k.json");
      if (cases.empty()) continue;
      EXPECT_GT(numel(kernel.fit(cases[0], 0).plan.value().dispatches.at(0).live.workgroups), 0) << op.name;
    }
  }
}

TEST(Selection, DoesNotDropACaseWhoseOpIsMistyped) {
  const TempFolder folder;
  const std::string kernel = write_neg_kernel(folder, "in0.numel == 64");
  const std::string file = folder.write(
      "c.json", R"({"name": "c", "op": "neg", "inputs": [{"shape": ["$n"]}], "sweep": {"n": [64, 5]}})");
  const std::string typo = folder.write("typo.json", R"({"op": "nge", "inputs": [{"shape": [64]}]})");
  EXPECT_THAT([&] { Workload({.paths = {file, typo}, .kernels = {kernel}}); },
              ::testing::ThrowsMessage<Error>(HasSubstr("unknown op")));
}

TEST(Selection, WarnsOfEachFilterAndTagThatSelectsNothing) {
  const TempFolder folder;
  const std::string file =
      folder.write("c.json", R"({"name": "c", "tags": ["quick"], "op": "neg", "inputs": [{"shape": [2]}]})");
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(
      Workload({.paths = {file}, .selection = {.filters = {"c", "d*"}, .tags = {"quick", "qiuck"}}}).size(),
      1U);
  EXPECT_EQ(
      ::testing::internal::GetCapturedStderr(),
      "opgate: warning: --filter \"d*\" selects no case\nopgate: warning: --tag \"qiuck\" selects no case\n");
}

}  // namespace
}  // namespace opgate::testing
