#include "ops/window/conv_gemm.hpp"

#include <algorithm>
#include <optional>
#include <string>

#include "ops/matmul/kernels.hpp"
#include "ops/matmul/tiles.hpp"
#include "ops/plan/divisor.hpp"
#include "ops/plan/tuning.hpp"
#include "ops/window/conv.hpp"

namespace opgate::window {
namespace {

using matmul::Bound;
using matmul::Multiplier;

/// The input or the weight of a convolution. A weight is a batch of filters, each with a plane of taps.
struct Image {
  Bound buffer;
  int64_t batch = 0;
  int64_t depth = 0;
  int64_t height = 0;
  Axis columns;  ///< A copy has `output` columns, and puts `kernel` taps into each.
  int64_t batch_step = 0;
  int64_t group_step = 0;
  int64_t channel_step = 0;
  int64_t row_step = 0;
  int64_t column_step = 0;

  int64_t offset() const { return buffer.desc.layout.offset; }
};

/// A convolution, rewritten for the product. In `geometry` a depth counts the terms of one tap.
class ImplicitProduct {
 public:
  ImplicitProduct(const Call& call, Multiplier multiplier)
      : call_(call),
        geometry_(convolution_geometry(call)),
        transposed_(geometry_.sliding == Sliding::transposed),
        multiplier_(multiplier),
        run_(matmul::run_length(multiplier)),
        dtype_(multiplier == Multiplier::matrices ? DType::f16 : DType::f32),
        y_steps_(plane_strides(call.out().strides(), call.in(1).rank() - 2)) {
    Geometry& g = geometry_;
    auto [batch, channel, row, column] = plane_strides(call.in(0).strides(), call.in(1).rank() - 2);
    if (!transposed_) {
      row *= skip_unread(g.rows);
      column *= skip_unread(g.columns);
    }
    x_ = {{Binding::input(0), call.in(0)},
          g.batch,
          g.depth,
          g.rows.input,
          {g.columns.input, g.columns.input},
          batch,
          g.depth * channel,
          channel,
          row,
          column};
    const WeightStrides w = WeightStrides::of(g, call.in(1).strides());
    weight_ = {{Binding::input(1), call.in(1)},
               g.filters,
               g.depth,
               g.rows.kernel,
               {g.columns.kernel, g.columns.kernel},
               w.filter,
               w.group,
               w.channel,
               w.row,
               w.column};
    if (folds_columns()) {
      x_.columns = g.columns;
      weight_.columns = {g.columns.kernel, 1, g.columns.kernel};
      g.depth *= g.columns.kernel;
      g.columns = {g.columns.output, g.columns.output};
    }
  }

  matmul::ProductSize size() const {
    const Geometry& g = geometry_;
    const int64_t pixels = g.batch * pixels_along(g.rows) * pixels_along(g.columns);
    return {g.groups * (transposed_ ? g.rows.stride * g.columns.stride : 1),
            pixels_across() ? g.filters : pixels, pixels_across() ? pixels : g.filters,
            taps_along(g.rows) * taps_along(g.columns) * round_up(g.depth, run_)};
  }

  /// Whether the copies and the numbers of the tiles fit the shaders' 32-bit addresses.
  bool is_addressable() const {
    const auto fits = [](std::initializer_list<int64_t> sizes) {
      double product = 1;
      for (const int64_t size : sizes) product *= static_cast<double>(size);
      return product <= kMaxElements;
    };
    const Geometry& g = geometry_;
    const int64_t terms = round_up(g.depth, 2 * run_);
    const int64_t phases = transposed_ ? g.rows.stride * g.columns.stride : 1;
    return fits({g.batch, g.groups, x_.height, x_.columns.output, terms}) &&
           fits({g.filters, g.groups, weight_.height, weight_.columns.output, terms}) &&
           fits({g.batch, g.groups, g.filters, phases, pixels_along(g.rows), pixels_along(g.columns)});
  }

  Plan plan(const std::string& kernel, const DeviceTraits& device) {
    Plan plan;
    if (!has_runs(x_)) x_ = packed(plan, x_);
    if (!has_runs(weight_) || !has_dense_taps(weight_)) weight_ = packed(plan, weight_);
    matmul::TiledProduct product{.kernel = kernel,
                                 .shader = "ops/window/conv_gemm.comp",
                                 .size = size(),
                                 .a = (pixels_across() ? weight_ : x_).buffer,
                                 .b = (pixels_across() ? x_ : weight_).buffer,
                                 .y = {Binding::output(), call_.out()},
                                 .in_quads = writes_quads(),
                                 .describe = [&](DispatchBuilder& builder) { describe(builder); }};
    if (call_.has(2))
      product.c = {
          {Binding::input(2), call_.in(2)}, pixels_across(), pixels_across() ? 0 : call_.in(2).strides()[0]};
    append_tiles(plan, product, divide_product(product.size, multiplier_, device), device);
    return plan;
  }

 private:
  /// With one tap and a stride, a copy need not hold the inputs between the windows. Returns the step between
  /// those that remain.
  static int64_t skip_unread(Axis& axis) {
    if (axis.kernel != 1 || axis.padding != 0) return 1;
    const int64_t step = axis.stride;
    axis = {ceil_div(axis.input, step), axis.output};
    return step;
  }

  /// With few channels, most of a run would be padding. A run then holds the channels of several taps.
  bool folds_columns() const {
    const Geometry& g = geometry_;
    const int64_t apart = g.columns.kernel * round_up(g.depth, run_);
    const int64_t folded = round_up(g.columns.kernel * g.depth, run_);
    return !transposed_ && tuned("fold", 4 * apart > 5 * folded) != 0;
  }

  /// Tiles store a row of the product at a time, so its columns should be neighbours in the output.
  bool pixels_across() const { return y_steps_[1] != 1; }

  int64_t pixels_along(const Axis& axis) const {
    return transposed_ ? ceil_div(axis.output, axis.stride) : axis.output;
  }
  int64_t taps_along(const Axis& axis) const {
    return ceil_div(axis.kernel, Step::of(geometry_.sliding, axis).tap);
  }

  bool has_runs(const Image& image) const {
    const auto aligned = [&](int64_t size, int64_t step) { return size <= 1 || step % run_ == 0; };
    return image.buffer.desc.dtype == dtype_ && image.depth == geometry_.depth && image.depth % run_ == 0 &&
           image.channel_step == 1 && image.offset() % run_ == 0 && aligned(image.batch, image.batch_step) &&
           aligned(geometry_.groups, image.group_step) && aligned(image.height, image.row_step) &&
           aligned(image.columns.input, image.column_step);
  }

  static bool has_dense_taps(const Image& weight) {
    return (weight.columns.input == 1 || weight.column_step == weight.depth) &&
           (weight.height == 1 || weight.row_step == weight.columns.input * weight.depth);
  }

  Image packed(Plan& plan, const Image& image) const {
    const Axis& columns = image.columns;
    const int64_t runs = ceil_div(geometry_.depth, run_);
    const int64_t pixels = image.batch * geometry_.groups * image.height * columns.output;
    plan.scratch.push_back({dtype_, {pixels * runs * run_}});
    Image copy = image;
    copy.buffer = {Binding::scratch(plan.scratch.size() - 1, Access::read), plan.scratch.back()};
    copy.column_step = runs * run_;
    copy.row_step = columns.output * copy.column_step;
    copy.group_step = image.height * copy.row_step;
    copy.batch_step = geometry_.groups * copy.group_step;

    // Neighbouring invocations read neighbouring addresses, and write at least one whole memory sector.
    const bool along_pixels = image.channel_step > image.column_step && columns.kernel == 1;
    const int64_t together = std::max<int64_t>(along_pixels ? std::min<int64_t>(runs, 4) : runs, 1);
    const int64_t count = pixels * round_up(runs, together);
    DispatchBuilder builder("conv_pack", "ops/window/conv_pack.comp");
    if (dtype_ == DType::f16) builder.define("HALVES");
    builder.bind("x", image.buffer.binding, image.buffer.desc)
        .bind("copy", Binding::scratch(plan.scratch.size() - 1, Access::write), copy.buffer.desc);
    for (const auto& [divisor, next] : {std::pair(together, count),
                                        {columns.output, image.offset()},
                                        {image.height, image.channel_step},
                                        {ceil_div(runs, together), runs},
                                        {geometry_.groups, geometry_.depth},
                                        {image.depth, columns.input}}) {
      add_divisor(builder, divisor);
      builder.u32(next);
    }
    builder.u32(image.column_step).u32(image.row_step).u32(image.group_step).u32(image.batch_step);
    builder.u32(columns.stride).u32(columns.padding).u32(columns.dilation);
    plan.dispatches.push_back(builder.workgroups(ceil_div(count, 128)));
    return copy;
  }

  bool writes_quads() const {
    const Geometry& g = geometry_;
    const auto [batch, channel, row, column] = y_steps_;
    const auto aligned = [](int64_t size, int64_t step) { return size <= 1 || step % 4 == 0; };
    if (call_.out().layout.offset % 4 != 0 || !aligned(g.batch, batch)) return false;
    if (!pixels_across())
      return g.filters % 4 == 0 && aligned(g.rows.output, row) && aligned(g.columns.output, column);
    const bool whole_rows = g.columns.output % 4 == 0 && aligned(g.rows.output, row);
    const bool whole_planes = row == g.columns.output && g.rows.output * g.columns.output % 4 == 0;
    const bool strided = transposed_ && g.rows.stride * g.columns.stride > 1;
    return !strided && column == 1 && channel % 4 == 0 && (whole_rows || whole_planes);
  }

  void describe(DispatchBuilder& builder) const {
    const Geometry& g = geometry_;
    const Step across = Step::of(g.sliding, g.columns);
    const Step down = Step::of(g.sliding, g.rows);
    const auto add_both = [&](int64_t Axis::* member) { builder.u32(g.columns.*member).u32(g.rows.*member); };
    if (pixels_across()) builder.define("PIXELS_ACROSS");
    for (const auto member : {&Axis::input, &Axis::stride, &Axis::padding}) add_both(member);
    builder.u32(across.input).u32(down.input);
    add_both(&Axis::kernel);
    const TensorDesc bias = call_.has(2) ? call_.in(2) : TensorDesc{.shape = {1}};
    for (const auto& [divisor, next] : {std::pair(g.groups, g.filters),
                                        {pixels_along(g.columns), x_.offset() / run_},
                                        {pixels_along(g.rows), call_.out().layout.offset},
                                        {ceil_div(g.depth, run_), weight_.offset() / run_},
                                        {taps_along(g.columns), bias.layout.offset}}) {
      add_divisor(builder, divisor);
      builder.u32(next);
    }
    for (const int64_t step : {x_.column_step, x_.row_step, x_.group_step, x_.batch_step})
      builder.u32(step / run_);
    builder.u32(y_steps_[3]).u32(y_steps_[2]).u32(y_steps_[1]).u32(y_steps_[0]);
    builder.u32(weight_.batch_step / run_).u32(weight_.group_step / run_).u32(bias.strides()[0]);
    if (!transposed_) return;
    builder.define("TRANSPOSED");
    add_divisor(builder, taps_along(g.columns) - 1);
    add_both(&Axis::output);
    add_both(&Axis::dilation);
    builder.u32(across.tap).u32(down.tap);
  }

  const Call& call_;
  Geometry geometry_;
  bool transposed_;
  Multiplier multiplier_;
  int64_t run_;
  DType dtype_;  ///< Of the factors, as the product reads them.
  std::array<int64_t, 4> y_steps_;
  Image x_;
  Image weight_;
};

/// A convolution with one tap, whose planes are dense, is a plain batch of products. Where the planes consist
/// of aligned runs and fill their tiles, that saves the copy of the input.
std::optional<matmul::Product> pointwise_product(const Call& call) {
  const Geometry g = convolution_geometry(call);
  const auto is_plain = [](const Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0 && axis.input == axis.output;
  };
  const int64_t plane = g.rows.output * g.columns.output;
  const auto run = static_cast<int64_t>(16 / size_of(call.out().dtype));
  if (!is_plain(g.rows) || !is_plain(g.columns) || !call.in(0).is_contiguous() ||
      !call.out().is_contiguous() || plane % run != 0 ||
      tuned("pointwise", 4 * round_up(plane, 64) <= 5 * plane) == 0) {
    return std::nullopt;
  }
  using matmul::Holder;
  const WeightStrides w = WeightStrides::of(g, call.in(1).strides());
  matmul::Product product{
      .batch = {g.batch, g.groups},
      .m = g.filters,
      .n = plane,
      .k = g.depth,
      .a = {Holder::input(1), call.in(1), {0, w.group}, w.filter, w.channel},
      .b = {Holder::input(0), call.in(0), {g.groups * g.depth * plane, g.depth * plane}, 1, plane},
      .y = {Holder::output(), call.out(), {g.groups * g.filters * plane, g.filters * plane}, plane, 1}};
  if (call.has(2)) {
    const int64_t step = call.in(2).strides()[0];
    product.c = {Holder::input(2), call.in(2), {0, g.filters * step}, step, 0};
  }
  return product;
}

std::optional<std::string> refuse_gemm(const Request& request, Multiplier multiplier) {
  const DType dtype = request.call.out().dtype;
  if (multiplier == Multiplier::matrices) {
    if (!matmul::multiplies_matrices(request.device))
      return "the device or the compiler lacks VK_KHR_cooperative_matrix for f16 in 8x8x8 or 16x16x16";
    if (dtype != DType::f16) return "it takes f16";
  }
  if (dtype != DType::f16 && dtype != DType::bf16 && dtype != DType::f32) return "it takes f16, bf16 and f32";
  const ImplicitProduct product(request.call, multiplier);
  if (!product.is_addressable()) return "its copy of an operand would be too large";
  // Some software drivers allow an invocation only 65,535 loop steps.
  if (request.device.software && product.size().k > 56000) return "the sum is too long for a software driver";
  return std::nullopt;
}

/// The product needs groups that fill a part of its tiles, and enough work to pay for the copies.
bool suits_gemm(const Request& request) {
  const Geometry geometry = convolution_geometry(request.call);
  const double least_taps = request.device.software ? 1 << 22 : 1 << 20;
  return geometry.filters * geometry.depth >= 16 && geometry.most_taps() >= 8 &&
         tap_count(geometry) >= least_taps;
}

}  // namespace

Kernel gemm_convolution_kernel(Multiplier multiplier) {
  Kernel kernel{.name = multiplier == Multiplier::matrices ? "conv_coopmat" : "conv_gemm",
                .suits = suits_gemm};
  kernel.refusal = [multiplier](const Request& request) { return refuse_gemm(request, multiplier); };
  kernel.plan = [multiplier, name = kernel.name](const Request& request) {
    Plan plan;
    if (request.call.out().numel() == 0) return plan;
    if (const auto product = pointwise_product(request.call)) {
      matmul::append_product_in_tiles(plan, name, *product, multiplier, request.device);
      return plan;
    }
    return ImplicitProduct(request.call, multiplier).plan(name, request.device);
  };
  return kernel;
}

}  // namespace opgate::window
