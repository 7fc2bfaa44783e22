#include <algorithm>
#include <cmath>

#include "ops/elementwise/formula.hpp"
#include "ops/elementwise/map_kernels.hpp"
#include "ops/elementwise/map_reference.hpp"
#include "ops/plan/convert.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"
#include "support/os/parallel.hpp"

namespace opgate::elementwise {
namespace {

/// Converts a float to an integer, with saturation, or to a bool.
template <class R>
int64_t saturated(DType dtype, R x) {
  if (dtype == DType::boolean) return x != 0 ? 1 : 0;
  if (std::isnan(x)) return 0;
  const auto whole = static_cast<WideInteger>(std::clamp<R>(x, -0x1p65, 0x1p65));
  return static_cast<int64_t>(std::clamp<WideInteger>(whole, lowest_integer(dtype), highest_integer(dtype)));
}

template <class R>
void cast_element(const Input<R>& in, bool strict, Expected& out, int64_t index) {
  const Ball<R> x = in[index];
  const DType dtype = out.dtype();
  if (is_float(dtype)) {
    // For an exact input, rounding outward allows the two neighbouring floats.
    out.set(index, strict && x.radius == 0 ? Ball<R>{round_to(dtype, x.value)} : x);
  } else if (!is_float(in.dtype())) {
    out.set_integer(index, in.integer(index));
  } else {
    out.set_integer(index, saturated(dtype, x.value));
  }
}

/// Allows the integers that an inexact element may become.
template <class R>
void allow_cast_range(const Input<R>& in, Expected& out, int64_t index) {
  const Ball<R> x = in[index];
  const DType dtype = out.dtype();
  if (x.is_unconstrained()) {
    out.set_unconstrained(index);
  } else if (is_float(in.dtype()) && dtype == DType::boolean) {
    if (std::abs(x.value) <= x.radius) out.set_unconstrained(index);
  } else if (is_float(in.dtype())) {
    const IntegerRange range{saturated(dtype, x.lower()), saturated(dtype, x.upper())};
    if (range.lowest <= range.highest) out.allow_integers(index, range);
    if (range.lowest > range.highest) out.set_unconstrained(index);  // It spans the top bit of a u64.
  } else {
    const auto [lowest, highest] = in.integer_range(index);
    const bool fits = wrap_integer(dtype, lowest) == lowest && wrap_integer(dtype, highest) == highest;
    if (fits) out.allow_integers(index, {lowest, highest});
    if (!fits) out.set_unconstrained(index);
  }
}

template <class R>
void cast_reference(Evaluation<R>& evaluation) {
  const Input<R>& in = evaluation.in[0];
  Expected& out = evaluation.out[0];
  const bool strict = evaluation.math.strict();
  const ElementFormat* format = evaluation.call.out().block_format;
  if (format != nullptr && format == evaluation.call.in(0).block_format &&
      evaluation.arguments[0].carried == nullptr) {
    for (size_t byte = 0; byte < in.tensor().blocks().size(); byte += format->block_bytes)
      evaluation.copied_blocks.push_back(&in.tensor().blocks()[byte]);
  }
  parallel_for(out.numel(), 4, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) cast_element(in, strict, out, index);
  });
  for (int64_t index = 0; !is_float(out.dtype()) && index < std::ssize(in.radii()); ++index) {
    if (in[index].radius != 0) allow_cast_range(in, out, index);
  }
  const R limit = strict ? input_flush_limit(evaluation.call.in(0), evaluation.precision)
                         : flush_limit(evaluation.math, in.dtype());
  if (limit == 0 || is_integer(out.dtype())) return;
  for (int64_t index = 0; index < out.numel(); ++index) {
    if (in[index].value == 0 || !(std::abs(in[index].value) < limit)) continue;
    if (is_float(out.dtype())) {
      out.allow(index, Ball<R>{});
    } else {
      out.allow_integer(index, 0);
    }
  }
}

std::vector<TensorType> infer_cast(Call& call) {
  const ElementFormat& format = parse_format(call.attrs.text("dtype"));
  if (!format.encodes() && &format != call.in(0).block_format)
    fail(
        "opgate does not know how values are quantised to {}, so only a tensor of that format can be cast to "
        "it",
        format.name);
  return {TensorType::in_format(format, call.in(0).shape)};
}

/// Half of the casts from f32 have a block format on one side.
Example draw_cast(Random& random, DType dtype) {
  const ElementFormat* from = &format_of(dtype);
  const ElementFormat* to = &format_of(random.pick(kAllDTypes.list()));
  Shape shape = draw_shape(random);
  if (dtype == DType::f32 && random.chance(0.5)) {
    std::vector<const ElementFormat*> formats;
    for (const ElementFormat& format : element_formats()) {
      if (format.scheme != nullptr && format.dtype == dtype) formats.push_back(&format);
    }
    const ElementFormat* format = random.pick(formats);
    to = from;
    (random.chance(0.5) ? from : to) = format;
    shape.resize(std::min<size_t>(shape.size(), 2));
    for (int64_t& size : shape) size = std::min<int64_t>(size, 5);
    shape.push_back(format->block_elements * random.between(1, format->block_elements > 64 ? 2 : 9));
  }
  return {{{"dtype", std::string(to->name)}}, {TensorType::in_format(*from, shape)}};
}

Kernel block_cast_kernel() {
  const auto refusal = [](const Request& request) -> std::optional<std::string> {
    if (request.call.in(0).format().is_block() || request.call.out().format().is_block()) return {};
    return "it needs a block format on one side";
  };
  return {.name = "blocks",
          .refusal = refusal,
          .plan =
              [](const Request& request) {
                return conversion(request.call.in(0), request.call.out(), request.device);
              },
          .images = true,
          .mixed_floats = true,
          .block_inputs = {0},
          .block_outputs = true};
}

}  // namespace

Op cast_op() {
  Op op{
      .name = "cast",
      .aliases = {"_to_copy", "to"},
      .family = "casts",
      .inputs = {{"x"}},
      .attrs = {{"dtype", AttrType::dtype}},
      .dtypes = kAllDTypes,
      .bound =
          "exact, or by a block format's own rule; vulkan: a float result may be rounded up or down, and "
          "subnormals may be flushed",
      .takes_ranges = true,
      .subnormals = Subnormals::exact,
      .infer = infer_cast,
      .reference = [](auto& evaluation) { cast_reference(evaluation); },
      .domain = [](const Call& call, size_t) -> std::optional<Domain> {
        if (!is_float(call.in(0).dtype)) return std::nullopt;
        return Domain{is_unsigned_integer(call.out().dtype) ? -10.0 : -100.0, 100};
      },
      .generate = draw_cast,
  };
  std::vector<Kernel> kernels =
      map_kernels([](const Call& call) { return MapFunction{"cast", call.in(0).dtype, {kNone}}; });
  kernels.insert(kernels.begin(), block_cast_kernel());
  register_kernels(op, std::move(kernels));
  return op;
}

}  // namespace opgate::elementwise
