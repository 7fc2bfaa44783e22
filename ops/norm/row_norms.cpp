#include <algorithm>

#include "ops/norm/affine.hpp"
#include "ops/norm/norm.hpp"
#include "ops/norm/normalize.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/rows/fills.hpp"
#include "ops/rows/mean.hpp"
#include "ops/rows/moments.hpp"
#include "ops/rows/reduction.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::norm {
namespace {

using reduce::Rows;

int64_t group_count(const Call& call) {
  return call.attrs.integer(call.attrs.has("group") ? "group" : "num_groups");
}

/// The differences between the norms that compute the statistics of rows.
struct RowNorm {
  Along along = Along::trailing_dims;
  bool rms = false;         ///< It has no mean and no bias.
  bool statistics = false;  ///< The mean and rstd are results too.

  Rows rows(const Call& call) const {
    const Shape& shape = call.in(0).shape;
    if (along == Along::channel_rows) {
      std::vector<int64_t> dims{0};
      for (int64_t dim = 2; dim < std::ssize(shape); ++dim) dims.push_back(dim);
      return {shape, dims};
    }
    if (along == Along::channels) {
      const int64_t groups = group_count(call);
      return Rows::runs(shape[0] * groups, shape[1] / groups * channel_size(call));
    }
    const Shape& inner = call.attrs.integers("normalized_shape");
    return Rows::runs(numel(std::span(shape).first(shape.size() - inner.size())), numel(inner));
  }
};

std::vector<TensorType> infer_layer_norm(Call& call, RowNorm norm) {
  const Shape& shape = call.in(0).shape;
  const Shape inner = call.attrs.integers("normalized_shape");
  if (inner.empty()) fail("normalized_shape is empty, but it needs at least one size");
  if (inner.size() > shape.size() || !std::equal(inner.rbegin(), inner.rend(), shape.rbegin())) {
    fail("normalized_shape is {}, but it must be the last sizes of the input's shape, {}", to_string(inner),
         to_string(shape));
  }
  check_parameter_shapes(call, inner, "normalized_shape");
  const DType dtype = call.data_dtype();
  // rms_norm's default is the epsilon of the dtype in which PyTorch computes.
  if (!call.attrs.has("eps")) call.attrs.set("eps", float_format(reduce::working_dtype(call)).epsilon);
  if (!norm.statistics) return {{dtype, shape}};

  Shape per_row = shape;
  std::fill_n(per_row.rbegin(), inner.size(), 1);
  return {{dtype, shape}, {dtype, per_row}, {dtype, per_row}};
}

std::vector<TensorType> infer_group_norm(Call& call) {
  check_channel_parameters(call);
  const int64_t groups = group_count(call);
  const int64_t channels = call.in(0).size(1);
  if (groups < 1 || groups > std::max<int64_t>(channels, 1) || channels % groups != 0) {
    fail("{} is {}, but it must be a positive divisor of the {} channels",
         call.attrs.has("group") ? "group" : "num_groups", groups, channels);
  }
  return {{call.data_dtype(), call.in(0).shape}};
}

std::vector<TensorType> infer_native_group_norm(Call& call) {
  const TensorType out = infer_group_norm(call)[0];
  for (const auto& [attr, size] :
       {std::pair("N", out.shape[0]), std::pair("C", out.shape[1]), std::pair("HxW", channel_size(call))}) {
    if (call.attrs.has(attr) && call.attrs.integer(attr) != size)
      fail("{} is {}, but the input {} gives {}", attr, call.attrs.integer(attr), to_string(out.shape), size);
    call.attrs.set(attr, size);
  }
  const TensorType statistic{out.dtype, {out.shape[0], group_count(call)}};
  return {out, statistic, statistic};
}

std::vector<TensorType> infer_native_batch_norm(Call& call) {
  if (!call.attrs.boolean("training"))
    fail(
        "training is false, but this op computes the statistics of its input; batch_norm takes running "
        "statistics");
  check_channel_parameters(call);
  const TensorType statistic{call.data_dtype(), {call.in(0).size(1)}};
  return {{statistic.dtype, call.in(0).shape}, statistic, statistic};
}

template <class R>
reduce::Moments<R> moments_about_zero(const Arithmetic<R>& math, std::span<const Ball<R>> row) {
  reduce::Mean<R> squares(math);
  for (const Ball<R>& x : row) squares.add_square(x);
  const Ball<R> mean_square = squares.result();
  return {{}, mean_square, std::max(mean_square.lower(), R{0})};
}

template <class R>
void expect_row_norm(Evaluation<R>& e, RowNorm norm) {
  const double eps = e.call.attrs.real("eps");
  const bool by_channel = norm.along != Along::trailing_dims;
  const int64_t run = by_channel ? channel_size(e.call) : 1;
  const int64_t channels = by_channel ? e.call.in(0).size(1) : 1;
  const Rows rows = norm.rows(e.call);
  const auto parameters = [&](size_t input, R absent, reduce::Indices indices) {
    std::vector<Ball<R>> values(rows.count() == 0 ? 0 : rows.length());
    for (int64_t k = 0; k < std::ssize(values); ++k)
      values[k] = element_or<R>(e, input, by_channel ? indices[k] / run % channels : k, absent);
    return values;
  };
  // Along the trailing dims, every row has the same parameters.
  const std::vector<Ball<R>> weights = by_channel ? std::vector<Ball<R>>() : parameters(kWeight, 1, {});
  const std::vector<Ball<R>> biases = by_channel ? std::vector<Ball<R>>() : parameters(kBias, 0, {});
  rows.for_each([&](int64_t row, reduce::Indices indices) {
    const std::vector<Ball<R>> x = reduce::read_row(e, indices);
    const auto moments = norm.rms ? moments_about_zero<R>(e.math, x) : reduce::bound_moments<R>(e.math, x);
    const Ball<R> rstd = inverse_deviation(e.math, moments.variance, moments.least_variance, eps);
    reduce::set_row(e.out[0], indices,
                    by_channel
                        ? normalize_row<R>(e.math, moments.mean, rstd, x, parameters(kWeight, 1, indices),
                                           parameters(kBias, 0, indices))
                        : normalize_row<R>(e.math, moments.mean, rstd, x, weights, biases));
    if (!norm.statistics) return;
    e.out[1].set(row, moments.mean);
    e.out[2].set(row, x.empty() ? Ball<R>::unconstrained() : rstd);
  });
}

Example draw_layer_norm(Random& random, DType dtype, RowNorm norm) {
  const Shape shape = draw_shape(random, 1, 5);
  const int64_t dims = random.chance(0.6) ? 1 : random.between(1, std::ssize(shape));
  const Shape inner(shape.end() - dims, shape.end());
  Example example{{{"normalized_shape", inner}}, {TensorType{dtype, shape}}};
  draw_parameters(random, example, inner, norm.rms ? 1 : 2);
  return example;
}

Example draw_channel_norm(Random& random, DType dtype, RowNorm norm) {
  const Shape shape = draw_shape(random, 2, 5);
  int64_t groups = random.between(1, std::max<int64_t>(shape[1], 1));
  while (shape[1] % groups != 0) --groups;
  Example example{{{norm.statistics ? "group" : "num_groups", groups}}, {TensorType{dtype, shape}}};
  if (norm.along == Along::channel_rows) example.attrs = {{"momentum", random.pick({0.1, 0.0})}};
  draw_parameters(random, example, {shape[1]}, 2);
  return example;
}

void add_norm_operands(DispatchBuilder& builder, const Call& call, RowNorm norm, bool dense) {
  if (norm.rms) builder.define("RMS");
  for (const auto& [parameter, input] : {std::pair{"weight", kWeight}, std::pair{"bias", kBias}}) {
    if (dense) {
      bind_parameter(builder, parameter, call, input);
      bind_parameter(builder, parameter, call, input);
      builder.u32(call.has(input) ? 1 : 0);
    } else {
      add_parameter(builder, parameter, call, input, norm.along);
    }
  }
  for (size_t output = 1; output < call.outputs.size(); ++output) {
    const TensorDesc& desc = call.out(output);
    builder.define("STATISTICS").bind(call.op->outputs[output].name, Binding::output(output), desc);
    if (!dense) builder.view(desc, View::of(desc));
  }
  builder.scalar(reduce::working_dtype(call), call.attrs.real("eps"));
}

Op row_norm_op(const std::string& op_name, RowNorm norm, std::vector<AttrSpec> attrs) {
  Op op{.name = op_name, .family = kFamily, .inputs = {{"input"}, {"weight", Role::data, true}}};
  if (!norm.rms) op.inputs.push_back({"bias", Role::data, true});
  if (norm.statistics) op.outputs = {{"out"}, {"mean"}, {"rstd"}};
  op.attrs = std::move(attrs);
  op.dtypes = kFloats;
  op.bound = norm.rms ? "half the relative error of the mean of the squares, plus a few ULP"
                      : "the errors of mean and var, propagated through (x - mean) * rstd * weight + bias";
  op.reference = [norm]<class R>(Evaluation<R>& e) { expect_row_norm(e, norm); };
  // The mean of the default fill is not zero, so that a kernel which forgets to subtract it fails.
  op.domain = [](const Call&, size_t input) { return input == 0 ? Domain{-1, 2} : Domain{-2, 2}; };
  op.flops = reduce::flops_per_input(norm.rms ? 4 : 8);

  const auto shader = [norm](const char* path, bool dense) {
    return reduce::RowShader{path, [=](DispatchBuilder& builder, const Call& call) {
                               add_norm_operands(builder, call, norm, dense);
                             }};
  };
  reduce::RowOp row_op{.rows = [norm](const Call& call) { return norm.rows(call); },
                       .maps = true,
                       .general = shader("ops/norm/row_norm.comp", false)};
  if (norm.along != Along::trailing_dims) {
    op.infer = norm.statistics ? infer_native_group_norm : infer_group_norm;
    if (norm.along == Along::channel_rows) op.infer = infer_native_batch_norm;
    op.generate = [norm](Random& random, DType dtype) { return draw_channel_norm(random, dtype, norm); };
  } else {
    op.infer = [norm](Call& call) { return infer_layer_norm(call, norm); };
    op.generate = [norm](Random& random, DType dtype) { return draw_layer_norm(random, dtype, norm); };
    row_op.dense = shader("ops/norm/row_norm_dense.comp", true);
  }
  op.exact_fill = reduce::moment_fill(row_op.rows);
  register_kernels(op, reduce::row_kernels(op_name, row_op));
  return op;
}

}  // namespace

std::vector<Op> row_norm_ops() {
  const AttrSpec shape{"normalized_shape", AttrType::integers};
  const AttrSpec eps{"eps", AttrType::real, 1e-5};
  Op batch = row_norm_op("native_batch_norm", {.along = Along::channel_rows, .statistics = true},
                         {{"training", AttrType::boolean, true}, {"momentum", AttrType::real, 0.1}, eps});
  batch.aliases = {"_native_batch_norm_legit"};
  const auto size = [](const char* attr) { return AttrSpec{attr, AttrType::integer, kNone}; };
  return {row_norm_op("layer_norm", {}, {shape, eps, {"cudnn_enable", AttrType::boolean, true}}),
          row_norm_op("native_layer_norm", {.statistics = true}, {shape, eps}),
          row_norm_op("rms_norm", {.rms = true}, {shape, {"eps", AttrType::real, kNone}}),
          row_norm_op("group_norm", {.along = Along::channels},
                      {{"num_groups", AttrType::integer}, eps, {"cudnn_enabled", AttrType::boolean, true}}),
          row_norm_op("native_group_norm", {.along = Along::channels, .statistics = true},
                      {size("N"), size("C"), size("HxW"), {"group", AttrType::integer}, eps}),
          batch};
}

}  // namespace opgate::norm
