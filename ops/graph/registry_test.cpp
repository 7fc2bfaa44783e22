// What every op's record must hold to, checked on examples from its own generator.
#include "ops/graph/registry.hpp"

#include <gmock/gmock.h>

#include <set>

#include "ops/plan/kernel_table.hpp"
#include "support/error.hpp"

namespace opgate {
namespace {

Call call_of(const Op& op, const Example& example, const Layout& layout = {}) {
  std::vector<std::optional<TensorDesc>> inputs;
  inputs.reserve(example.inputs.size());
  for (const std::optional<TensorType>& input : example.inputs) {
    inputs.push_back(input ? std::optional(TensorDesc{input->dtype, input->shape, layout}) : std::nullopt);
  }
  return make_call(op, example.attrs, inputs);
}

TEST(Registry, FindsOpsByTheirATenNames) {
  for (const char* spelling : {"sub", "Sub", "aten.sub.Tensor", "aten::sub", "torch.ops.aten.sub.out"}) {
    EXPECT_EQ(find_op(spelling).name, "sub");
  }
  EXPECT_THAT([] { find_op("sofmax"); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("\"softmax\"")));
  EXPECT_EQ(&find_op("custom.mine"), &find_op("custom.mine"));
}

TEST(Registry, FindsOpsByTheNamesThatPythonCodeUses) {
  for (const char* spelling : {"torch.relu", "F.relu", "torch.nn.functional.relu", "nn.functional.relu",
                               "torch.nn.ReLU", "torch.Tensor.relu", "exir_ops.edge.aten.relu.default"}) {
    EXPECT_EQ(find_op(spelling).name, "relu") << spelling;
  }
  EXPECT_EQ(find_op("torch.add").name, "add");
  EXPECT_EQ(find_op("torch.special.expit").name, "sigmoid");
  EXPECT_EQ(find_op("torch.special.erf").name, "erf");
}

TEST(Registry, RefusesAnOverloadThatTheOpDoesNotHave) {
  EXPECT_EQ(find_op("aten.sum.dim_IntList").name, "sum");
  for (const char* spelling :
       {"aten.add.Nonsense", "aten.add.dim_IntList", "aten.add.Tensor.x", "add.Tens"}) {
    EXPECT_THAT(
        [&] { find_op(spelling); },
        ::testing::ThrowsMessage<Error>(::testing::HasSubstr("default out Scalar Scalar_out Tensor")));
  }
  EXPECT_THROW(find_op("aten.relu.Tensor"), Error);
}

TEST(Registry, EveryRecordIsWhole) {
  std::set<std::string> names;
  for (const Op& op : all_ops()) {
    EXPECT_TRUE(names.insert(op.name).second) << op.name;
    EXPECT_TRUE(op.infer && op.reference && op.generate) << op.name;
    EXPECT_FALSE(op.family.empty() || op.bound.empty() || builtin_kernels(op).empty()) << op.name;
  }
  EXPECT_GE(names.size(), 127U);
}

TEST(Registry, EveryExampleHasAPlanWhoseBindingsExist) {
  for (const Op& op : all_ops()) {
    Random random = Random(4).fork(op.name);
    for (const DType dtype : op.dtypes.list()) {
      const Call call = call_of(op, op.generate(random, dtype), {.kind = LayoutKind::ordered, .pad = 1});
      const Plan plan = lower(call, {}, {}).plan;
      const Precision strict{.flushes_f16_inputs = plan.contract.precision.flushes_f16_inputs,
                             .ignores_masked = plan.contract.precision.ignores_masked};
      EXPECT_EQ(plan.contract, Contract{strict}) << op.name;
      for (const Dispatch& dispatch : plan.dispatches) {
        for (const Binding& binding : dispatch.recorded.bindings) {
          EXPECT_TRUE(binding.kind != Binding::Kind::input || call.has(binding.index)) << op.name;
          EXPECT_TRUE(binding.kind != Binding::Kind::scratch || binding.index < plan.scratch.size())
              << op.name;
        }
      }
    }
  }
}

TEST(Registry, ErrorsNameTheOpAndTheRule) {
  const auto refused = [](const Example& example, const char* message) {
    EXPECT_THAT([&] { call_of(find_op("add"), example); },
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr(message)));
  };
  refused({{}, {TensorType{DType::f32, {2}}}}, "add: input 1");
  refused({{}, {TensorType{DType::f32, {2}}, TensorType{DType::i32, {2}}}}, "cast");
  refused({{}, {TensorType{DType::f32, {2}}, TensorType{DType::f32, {3}}}}, "do not broadcast");
}

TEST(Lower, ConvertsWhatAKernelCannotTake) {
  const TensorDesc texture{DType::f32, {3, 5}, parse_layout("texture_width")};
  const OutputRequest output{.layout = texture.layout};
  const Call call = make_call(find_op("softmax"), {{"dim", int64_t{-1}}}, {texture}, {&output, 1});
  const Plan plan = lower(call, {}, {}).plan;
  EXPECT_EQ(plan.dispatches.front().recorded.kernel, "image_to_buffer");
  EXPECT_EQ(plan.dispatches.back().recorded.kernel, "buffer_to_image");
  EXPECT_THROW(lower(call, {.name = "matmul_tiled"}, {}), Unsupported);
}

}  // namespace
}  // namespace opgate
