#include "ops/norm/affine.hpp"
#include "ops/norm/norm.hpp"
#include "ops/norm/normalize.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/rows/reduction.hpp"
#include "ops/rows/row_kernels.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::norm {
namespace {

constexpr size_t kRunningMean = 3;
constexpr size_t kRunningVar = 4;

std::vector<TensorType> infer_batch_norm(Call& call) {
  if (call.attrs.boolean("training")) fail("training is true, but only inference is supported");
  check_channel_parameters(call);
  return {{call.data_dtype(), call.in(0).shape}};
}

template <class R>
void expect_batch_norm(Evaluation<R>& e) {
  const TensorDesc& x = e.call.in(0);
  const double eps = e.call.attrs.real("eps");
  reduce::Rows::runs(x.size(0) * x.size(1), channel_size(e.call))
      .for_each([&](int64_t row, reduce::Indices indices) {
        const int64_t channel = row % x.size(1);
        const Ball<R> variance = e.in[kRunningVar][channel];
        const Normalization<R> step{
            e.in[kRunningMean][channel], inverse_deviation(e.math, variance, variance.lower(), eps),
            element_or<R>(e, kWeight, channel, 1), element_or<R>(e, kBias, channel, 0)};
        for (const int64_t index : indices) e.out[0].set(index, step.apply(e.math, e.in[0][index]));
      });
}

Example draw_batch_norm(Random& random, DType dtype) {
  const Shape shape = draw_shape(random, 2, 5);
  const TensorType statistic{dtype, {shape[1]}};
  Example example{{}, {TensorType{dtype, shape}}};
  draw_parameters(random, example, statistic.shape, 2);
  example.inputs.insert(example.inputs.end(), {statistic, statistic});
  if (random.chance(0.3)) example.attrs.set("momentum", 0.9);
  return example;
}

Plan plan_batch_norm(const Request& request) {
  const Call& call = request.call;
  DispatchBuilder builder = reduce::real_dispatch("batch_norm", "ops/norm/batch_norm.comp", call);
  builder.tensor("x", Binding::input(0), call.in(0)).tensor("y", Binding::output(), call.out());
  size_t input = kWeight;
  for (const char* parameter : {"weight", "bias", "mean", "variance"}) {
    add_parameter(builder, parameter, call, input++, Along::channels);
  }
  builder.scalar(reduce::working_dtype(call), call.attrs.real("eps"));
  return {{}, {builder.each_element(call.out())}};
}

}  // namespace

Op batch_norm_op() {
  Op op{.name = "batch_norm", .aliases = {"_native_batch_norm_legit_no_training"}, .family = kFamily};
  op.inputs = {
      {"input"}, {"weight", Role::data, true}, {"bias", Role::data, true}, {"running_mean"}, {"running_var"}};
  op.attrs = {{"training", AttrType::boolean, false},
              {"momentum", AttrType::real, 0.1},
              {"eps", AttrType::real, 1e-5},
              {"cudnn_enabled", AttrType::boolean, true}};
  op.dtypes = kFloats;
  op.bound =
      "a few ULP of (|x| + |mean|) * |gain| + |bias|, because a kernel may fold the mean into the bias";
  op.infer = infer_batch_norm;
  op.reference = []<class R>(Evaluation<R>& e) { expect_batch_norm(e); };
  op.domain = [](const Call&, size_t input) {
    return input == kRunningVar ? Domain{0.01, 2} : Domain{-2, 2};
  };
  op.generate = draw_batch_norm;
  op.flops = reduce::flops_per_input(4);
  register_kernels(op, {{.name = "batch_norm", .plan = plan_batch_norm, .mixed_floats = true}});
  return op;
}

}  // namespace opgate::norm
