// Convolutions, pools and resizing.

#include <algorithm>
#include <array>

#include "node.hpp"

namespace {

/// An attribute's values for the width, the height and the depth, in that order, which is ggml's.
std::array<int, 3> by_axis(const Node& node, const char* attr, int64_t axes, int otherwise) {
  const Dims given = node.integers(attr);
  std::array<int, 3> values{otherwise, otherwise, otherwise};
  for (int64_t axis = 0; axis < axes && !given.empty(); ++axis)
    values.at(axis) = static_cast<int>(given.size() == 1 ? given[0] : given[axes - 1 - axis]);
  return values;
}

/// The number of spatial dims, from a name such as "conv2d".
int64_t axes_of(const Node& node) {
  const std::string_view name = node.given.op;
  return name[name.size() - 2] - '0';
}

/// Dense, as [batch, channels, height, width]. With one axis, the height is 1.
View as_images(const Builder& builder, const View& view, int64_t axes) {
  const View all = builder.dense(view).with_rank(axes + 2);
  return axes == 1 ? all.reshaped({all.size(0), all.size(1), 1, all.size(2)}) : all;
}

Results with_bias(Node& node, const View& result) {
  if (!node.has(2)) return {node.builder.reshape(result, node.out().shape)};
  const View bias = node.builder.reshape(node.in(2), {node.in(2).count(), 1, 1});
  return {combine(node, ggml_add, result, bias).reshaped(node.out().shape)};
}

Results translate_convolution(Node& node) {
  const Builder& builder = node.builder;
  const int64_t axes = axes_of(node);
  const auto stride = by_axis(node, "stride", axes, 1);
  const auto pad = by_axis(node, "padding", axes, 0);
  const auto dilation = by_axis(node, "dilation", axes, 1);
  const auto end = by_axis(node, "end_padding", axes, 0);
  require(end == std::array{0, 0, 0}, "convolution with uneven padding");
  const View input = as_images(builder, builder.as(GGML_TYPE_F32, node.in(0)), axes);
  const int64_t groups = node.integer("groups");
  // ggml 0.12's CPU back end reads a depthwise filter as f32, whatever its type is.
  const View weight =
      as_images(builder, builder.f32_or_f16(node.in(1), groups == 1 ? GGML_TYPE_F16 : GGML_TYPE_F32), axes);
  require(groups == 1 || (axes < 3 && groups == input.size(1) && groups == weight.size(0)),
          "grouped convolution");
  if (groups == 1) promise_convolution(node.promise, builder.device().traits, *weight.base);
  if (axes < 3) {
    const auto make = groups == 1 ? ggml_conv_2d_direct : ggml_conv_2d_dw_direct;
    return with_bias(node, View::of(make(node.context(), builder.tensor(weight), builder.tensor(input),
                                         stride[0], stride[1], pad[0], pad[1], dilation[0], dilation[1])));
  }

  const auto volumes = [&](const View& view) {
    return builder.tensor(
        view.reshaped({view.size(0) * view.size(1), view.size(2), view.size(3), view.size(4)}));
  };
  ggml_tensor* result = ggml_conv_3d_direct(
      node.context(), volumes(weight), volumes(input), stride[0], stride[1], stride[2], pad[0], pad[1],
      pad[2], dilation[0], dilation[1], dilation[2], static_cast<int>(input.size(1)),
      static_cast<int>(input.size(0)), static_cast<int>(weight.size(0)));
  return with_bias(node, View::of(result).reshaped(
                             {input.size(0), weight.size(0), result->ne[2], result->ne[1] * result->ne[0]}));
}

/// ggml has no padding here, so the plugin crops the result.
Results translate_transposed_convolution(Node& node) {
  const Builder& builder = node.builder;
  const int64_t axes = axes_of(node);
  const auto stride = by_axis(node, "stride", axes, 1);
  const auto pad = by_axis(node, "padding", axes, 0);
  const auto extra = by_axis(node, "output_padding", axes, 0);
  require(node.integer("groups") == 1 && by_axis(node, "dilation", axes, 1) == std::array{1, 1, 1} &&
              extra[0] <= pad[0] && extra[1] <= pad[1] && (axes == 1 || stride[0] == stride[1]),
          "transposed convolution with these attributes");
  const View input = builder.dense_f32(node.in(0)).with_rank(axes + 2);
  ggml_tensor* result = nullptr;
  if (axes == 1) {
    require(input.size(0) == 1, "CONV_TRANSPOSE_1D on a batch");
    result = ggml_conv_transpose_1d(node.context(), builder.tensor(builder.dense_f32(node.in(1))),
                                    builder.tensor(input), stride[0], 0, 1);
  } else {
    const View weight = builder.dense(builder.f32_or_f16(node.in(1), GGML_TYPE_F16));
    promise_convolution(node.promise, builder.device().traits, *weight.base);
    result =
        ggml_conv_transpose_2d_p0(node.context(), builder.tensor(weight), builder.tensor(input), stride[0]);
  }
  const View whole = as_images(builder, View::of(result), axes);
  return with_bias(
      node,
      whole.sliced(3, pad[0], node.out().size(-1)).sliced(2, pad[1], axes == 1 ? 1 : node.out().size(-2)));
}

Translator pool(ggml_op_pool op) {
  return [=](Node& node) -> Results {
    const int64_t axes = axes_of(node);
    const auto size = by_axis(node, "kernel_size", axes, 1);
    const auto stride = node.integers("stride").empty() ? size : by_axis(node, "stride", axes, 1);
    const auto pad = by_axis(node, "padding", axes, 0);
    require(by_axis(node, "dilation", axes, 1) == std::array{1, 1, 1}, "dilated pool");
    require(
        op == GGML_OP_POOL_MAX || (!node.is_set("divisor_override") &&
                                   (node.integer("count_include_pad") != 0 || pad == std::array{0, 0, 0})),
        "average with another divisor than the window's size");
    const View input = as_images(node.builder, node.builder.as(GGML_TYPE_F32, node.in(0)), axes);
    require(input.size(3) + 2 * pad[0] >= size[0] && input.size(2) + 2 * pad[1] >= size[1],
            "pool with ceil_mode");
    ggml_tensor* result =
        ggml_pool_2d(node.context(), node.builder.tensor(input), op, size[0], size[1], stride[0], stride[1],
                     static_cast<float>(pad[0]), static_cast<float>(pad[1]));
    require(ggml_nelements(result) == node.out().count(), "pool with ceil_mode");
    return {node.result(result)};
  };
}

Translator resize(ggml_scale_mode mode) {
  return [=](Node& node) -> Results {
    const View input = node.builder.as(GGML_TYPE_F32, node.in(0)).with_rank(GGML_MAX_DIMS);
    const View output = node.out().with_rank(GGML_MAX_DIMS);
    const bool aligns = node.is_set("align_corners") && node.integer("align_corners") != 0;
    const bool has_scales =
        node.is_set("scales_h") || node.is_set("scales_w") || node.is_set("scale_factors");
    require(!has_scales || aligns, "UPSCALE by a given factor");
    return {node.result(ggml_interpolate(
        node.context(), node.builder.tensor(input), output.size(3), output.size(2), output.size(1),
        output.size(0), mode | (aligns ? static_cast<uint32_t>(GGML_SCALE_FLAG_ALIGN_CORNERS) : 0U)))};
  };
}

Results translate_im2col(Node& node) {
  const Builder& builder = node.builder;
  node.promise = copy_promise(builder.device().traits);
  const auto size = by_axis(node, "kernel_size", 2, 1);
  const auto stride = by_axis(node, "stride", 2, 1);
  const auto pad = by_axis(node, "padding", 2, 0);
  const auto dilation = by_axis(node, "dilation", 2, 1);
  const View input = as_images(builder, builder.as(GGML_TYPE_F32, node.in(0)), 2);
  const ggml_type type = node.out().type() == GGML_TYPE_F16 ? GGML_TYPE_F16 : GGML_TYPE_F32;
  // ggml reads only the filter's shape.
  const View filter = builder.fresh(type, {1, input.size(1), size[1], size[0]});
  ggml_tensor* result = ggml_im2col(node.context(), filter.base, builder.tensor(input), stride[0], stride[1],
                                    pad[0], pad[1], dilation[0], dilation[1], true, type);
  const View columns = View::of(result).reshaped({input.size(0), node.out().size(-1), node.out().size(-2)});
  return {columns.swapped(-1, -2).with_rank(node.out().rank())};
}

}  // namespace

void add_window_ops(Translators& ops) {
  ops["conv1d"] = ops["conv2d"] = ops["conv3d"] = translate_convolution;
  ops["conv_transpose1d"] = ops["conv_transpose2d"] = translate_transposed_convolution;
  ops["max_pool1d"] = ops["max_pool2d"] = pool(GGML_OP_POOL_MAX);
  ops["avg_pool1d"] = ops["avg_pool2d"] = pool(GGML_OP_POOL_AVG);
  ops["upsample_nearest2d"] = resize(GGML_SCALE_MODE_NEAREST);
  ops["upsample_bilinear2d"] = resize(GGML_SCALE_MODE_BILINEAR);
  ops["upsample_bicubic2d"] = resize(GGML_SCALE_MODE_BICUBIC);
  ops["im2col"] = translate_im2col;
}
