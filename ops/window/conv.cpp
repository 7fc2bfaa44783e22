#include "ops/window/conv.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <variant>

#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "ops/window/kernels.hpp"
#include "ops/window/records.hpp"
#include "support/error.hpp"

namespace opgate::window {
namespace {

bool is_transposed(const Call& call) { return call.attrs.has("output_padding"); }
int64_t spatial_dims(const Call& call) { return call.in(1).rank() - 2; }

/// The axis of a spatial dim, without its output size.
Axis convolution_axis(const Call& call, int64_t dim) {
  return {.input = call.in(0).size(dim - spatial_dims(call)),
          .kernel = call.in(1).shape[2 + dim],
          .stride = call.attrs.integers("stride")[dim],
          .padding = call.attrs.integers("padding")[dim],
          .dilation = call.attrs.integers("dilation")[dim]};
}

/// Checks the number of channels against the weight and the bias, and returns the number of output channels.
int64_t output_channels(const Call& call) {
  const Shape& weight = call.in(1).shape;
  const int64_t groups = call.attrs.integer("groups");
  if (groups < 1 || groups > weight[0] || weight[0] % groups != 0) {
    fail("the weight {} must have a first size that is a positive multiple of groups, which is {}",
         to_string(weight), groups);
  }
  const int64_t read = is_transposed(call) ? weight[0] : weight[1] * groups;
  const int64_t written = is_transposed(call) ? weight[1] * groups : weight[0];
  const int64_t channels = call.in(0).size(-spatial_dims(call) - 1);
  if (channels != read) {
    fail("the weight {} in {} groups reads {} channels, but the input {} has {}", to_string(weight), groups,
         read, to_string(call.in(0).shape), channels);
  }
  if (call.has(2) && call.in(2).shape != Shape{written}) {
    fail("the bias is {}, but must be [{}]", to_string(call.in(2).shape), written);
  }
  // PyTorch's rule for an input with no channels.
  return channels == 0 ? 0 : written;
}

/// Rewrites "valid" and "same" to numbers. If "same" needs an odd amount of padding, the extra element goes
/// after the input.
void resolve_padding_word(Call& call) {
  if (!std::holds_alternative<std::string>(call.attrs.get("padding"))) return;
  const bool same = call.attrs.text("padding") == "same";
  Shape padding(spatial_dims(call));
  Shape extra = resolve_spatial(call, "end_padding", padding.size(), 0);
  if (extra != padding) fail("end_padding can be used only if padding is given as numbers");
  for (size_t dim = 0; same && dim < padding.size(); ++dim) {
    if (call.attrs.integers("stride")[dim] != 1) fail("padding \"same\" needs a stride of 1");
    const int64_t total = (call.in(1).shape[2 + dim] - 1) * call.attrs.integers("dilation")[dim];
    padding[dim] = total / 2;
    extra[dim] = total % 2;
  }
  call.attrs.set("padding", padding);
  call.attrs.set("end_padding", extra);
}

int64_t forward_size(Axis axis, int64_t extra) {
  axis.input += extra;
  return window_count(axis, false);
}

int64_t transposed_size(const Axis& axis, int64_t extra) {
  if (extra >= std::max(axis.stride, axis.dilation)) {
    fail("output_padding {} must be less than the stride {} or the dilation {}", extra, axis.stride,
         axis.dilation);
  }
  const int64_t full = (axis.input - 1) * axis.stride + axis.reach() + extra;
  if (full > kMaxElements) fail("an output size of {} is past the limit of {}", full, kMaxElements);
  if (full <= 2 * axis.padding) fail("padding {} leaves nothing of an output size of {}", axis.padding, full);
  return full - 2 * axis.padding;
}

std::vector<TensorType> infer_convolution(Call& call, int64_t dims) {
  const TensorDesc& weight = call.in(1);
  check_spatial(call.in(0), dims);
  if (weight.rank() != dims + 2 || numel(std::span(weight.shape).last(dims)) == 0) {
    fail("the weight {} must have {} dims, and a kernel that is not empty", to_string(weight.shape),
         dims + 2);
  }
  resolve_spatial(call, "stride", dims, 1);
  resolve_spatial(call, "dilation", dims, 1);
  resolve_padding_word(call);
  resolve_spatial(call, "padding", dims, 0);
  const Shape extra = resolve_spatial(call, is_transposed(call) ? "output_padding" : "end_padding", dims, 0);

  Shape shape = call.in(0).shape;
  const auto spatial = shape.end() - dims;
  spatial[-1] = output_channels(call);
  for (int64_t dim = 0; dim < dims; ++dim) {
    const Axis axis = convolution_axis(call, dim);
    check_reach(axis);
    spatial[dim] = is_transposed(call) ? transposed_size(axis, extra[dim]) : forward_size(axis, extra[dim]);
  }
  return {{call.data_dtype(), shape}};
}

/// Draws an axis on which a convolution has some output. For a transposed convolution, `output` is the output
/// padding.
Axis draw_axis(Random& random, bool transposed, int64_t longest) {
  Axis axis{.kernel = random.pick<int64_t>({1, 1, 2, 3, 3, 4, 5}),
            .stride = random.pick<int64_t>({1, 1, 1, 2, 2, 3, 4}),
            .dilation = random.pick<int64_t>({1, 1, 1, 2, 3})};
  axis.input = draw_size(random, 1, transposed ? longest / 2 : longest);
  if (transposed) {
    axis.output = random.between(0, std::max(axis.stride, axis.dilation) - 1);
    axis.padding =
        random.between(0, std::min<int64_t>(((axis.input - 1) * axis.stride + axis.reach() - 1) / 2, 4));
  } else {
    axis.padding = random.between(0, random.chance(0.2) ? axis.reach() + 1 : axis.reach() / 2);
    axis.input += std::max<int64_t>(axis.reach() - 2 * axis.padding - 1, 0);
  }
  return axis;
}

Example draw_convolution(Random& random, DType dtype, int64_t dims, bool transposed) {
  const auto groups = random.pick<int64_t>({1, 1, 1, 2, 3, 5});
  const int64_t depth = draw_size(random, 1, groups == 1 && dims < 3 ? 33 : 5);
  const int64_t filters = draw_size(random, 1, groups == 1 && dims < 3 ? 17 : 4);
  Shape x{groups * depth};
  if (random.chance(0.8)) x.insert(x.begin(), draw_size(random, 0, 2));
  Shape weight = transposed ? Shape{groups * depth, filters} : Shape{groups * filters, depth};
  Shape stride;
  Shape padding;
  Shape dilation;
  Shape extra;
  for (int64_t dim = 0; dim < dims; ++dim) {
    const Axis axis = draw_axis(random, transposed, dims == 1 ? 130 : dims == 2 ? 12 : 4);
    x.push_back(axis.input);
    weight.push_back(axis.kernel);
    stride.push_back(axis.stride);
    padding.push_back(axis.padding);
    dilation.push_back(axis.dilation);
    extra.push_back(axis.output);
  }
  Example example{{{"stride", stride}, {"padding", padding}, {"dilation", dilation}, {"groups", groups}},
                  {TensorType{dtype, x}, TensorType{dtype, weight}}};
  if (transposed) {
    example.attrs.set("output_padding", extra);
  } else if (random.chance(0.15)) {
    example.attrs.set("stride", Shape{1});
    example.attrs.set("padding", std::string("same"));
  } else if (random.chance(0.1)) {
    example.attrs.set("end_padding", Shape{random.between(1, 3)});
  }
  if (random.chance(0.5)) example.inputs.emplace_back(TensorType{dtype, {groups * filters}});
  return example;
}

Op convolution_op(std::string name, int64_t dims, bool transposed) {
  Op op = window_op(std::move(name), kNumbers,
                    {{"stride", AttrType::integers, Shape{1}},
                     {"padding", AttrType::integers, Shape{0}},
                     {"dilation", AttrType::integers, Shape{1}},
                     {"groups", AttrType::integer, int64_t{1}}});
  if (transposed) {
    std::swap(op.attrs[2], op.attrs[3]);
    op.attrs.insert(op.attrs.begin() + 2, {"output_padding", AttrType::integers, Shape{0}});
  } else {
    op.attrs[1].choices = {"valid", "same"};
    op.attrs.push_back({"end_padding", AttrType::integers, Shape{0}});
  }
  if (!transposed && dims == 2) {
    op.overload = convolution_overload();
    op.aliases = {op.overload->alias};
  }
  op.inputs = {{"input"}, {"weight"}, {"bias", Role::data, true}};
  op.bound = "K·ε·Σ|term| over the window's products and the bias, none where no order rounds; integers wrap";
  op.infer = [dims](Call& call) { return infer_convolution(call, dims); };
  op.reference = convolution_reference();
  op.exact_fill = fill_convolution_exactly;
  op.generate = [=](Random& random, DType dtype) {
    return draw_convolution(random, dtype, dims, transposed);
  };
  op.flops = [](const Call& call) { return 2 * tap_count(convolution_geometry(call)); };
  register_kernels(op, dims == 3 ? volume_convolution_kernels() : convolution_kernels());
  return op;
}

}  // namespace

Geometry convolution_geometry(const Call& call) {
  const int64_t dims = spatial_dims(call);
  const int64_t groups = call.attrs.integer("groups");
  Geometry geometry{.sliding = is_transposed(call) ? Sliding::transposed : Sliding::forward,
                    .batch = call.in(0).size(-dims - 2),
                    .groups = groups,
                    .depth = call.in(0).size(-dims - 1) / groups,
                    .filters = call.out().size(-dims - 1) / groups};
  for (int64_t dim = 0; dim < dims; ++dim) {
    geometry.from_last(dim) = convolution_axis(call, dims - 1 - dim);
    geometry.from_last(dim).output = call.out().size(-1 - dim);
  }
  return geometry;
}

std::vector<Op> convolution_ops() {
  return {convolution_op("conv1d", 1, false),          convolution_op("conv2d", 2, false),
          convolution_op("conv3d", 3, false),          convolution_op("conv_transpose1d", 1, true),
          convolution_op("conv_transpose2d", 2, true), convolution_op("conv_transpose3d", 3, true)};
}

}  // namespace opgate::window
