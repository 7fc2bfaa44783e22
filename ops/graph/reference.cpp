#include "ops/graph/reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "ops/graph/block_operands.hpp"
#include "ops/graph/op.hpp"
#include "ops/numerics/narrowing.hpp"
#include "support/error.hpp"
#include "support/os/parallel.hpp"

namespace opgate {
namespace {

template <class R>
UnsetVector<R> decoded(const Tensor& tensor) {
  UnsetVector<R> values(static_cast<size_t>(tensor.numel()));
  parallel_for(tensor.numel(), 1, [&](int64_t begin, int64_t end) {
    if constexpr (std::is_same_v<R, double>) {
      tensor.get_reals(begin, {values.begin() + begin, values.begin() + end});
    } else {
      for (int64_t index = begin; index < end; ++index) {
        R& value = values[static_cast<size_t>(index)];
        switch (tensor.dtype()) {
          case DType::i64: value = static_cast<R>(tensor.integer(index)); break;
          case DType::u64: value = static_cast<R>(tensor.bits(index)); break;
          default: value = tensor.real(index);
        }
      }
    }
  });
  return values;
}

void leave_nonfinite_unconstrained(Expected& expected) {
  for (int64_t index = 0; index < expected.numel(); ++index) {
    const Interval& interval = expected.interval(index);
    if (!std::isfinite(interval.lower) || !std::isfinite(interval.upper)) expected.set_unconstrained(index);
  }
}

bool asks_for_f64(const Call& call) {
  return std::ranges::any_of(call.op->attrs, [&](const AttrSpec& spec) {
    return spec.type == AttrType::dtype && call.attrs.has(spec.name) &&
           call.attrs.text(spec.name) == name(DType::f64);
  });
}

/// bf16 images have an integer format, which keeps every bit.
bool is_float_image(const TensorDesc& desc) {
  return desc.is_texture() && (desc.dtype == DType::f16 || desc.dtype == DType::f32);
}

/// The promise, together with what the call's f16 images may flush.
Precision with_image_flushes(Precision precision, const Call& call) {
  const auto is_f16_image = [](const std::optional<TensorDesc>& desc) {
    return desc && desc->dtype == DType::f16 && desc->is_texture();
  };
  precision.flushes_f16_inputs |=
      std::ranges::any_of(call.inputs, is_f16_image) || std::ranges::any_of(call.outputs, is_f16_image);
  return precision;
}

/// The magnitude below which a kernel may write zero in place of an element of a float output.
double output_flush_limit(const Call& call, const TensorDesc& output, const Precision& precision,
                          bool converted) {
  const Subnormals rule = call.op->subnormals;
  const bool computed = rule != Subnormals::kept;
  const bool flushes =
      is_float_image(output) || (output.dtype == DType::f16 && precision.flushes_f16_results) ||
      (computed && precision.math == Math::vulkan) || (computed && rule != Subnormals::exact && converted);
  double limit = flushes ? float_format(output.dtype).min_normal : 0;
  if (computed) return limit;
  // A copy flushes only where it reads an image, or converts to another dtype.
  for (const std::optional<TensorDesc>& input : call.inputs) {
    if (!input || !is_float(input->dtype)) continue;
    const bool changes_dtype = input->dtype != output.dtype;
    if (is_float_image(*input) || changes_dtype)
      limit = std::max(limit, input_flush_limit(*input, precision));
    if (changes_dtype && precision.math == Math::vulkan)
      limit = std::max(limit, float_format(output.dtype).min_normal);
  }
  return limit;
}

template <class R>
std::vector<Expected> evaluate_in(const Call& call, std::span<const Argument> arguments,
                                  const Precision& precision) {
  const bool has_f64 =
      std::ranges::any_of(call.inputs, [](const auto& input) { return input && input->dtype == DType::f64; });
  const bool blended = call.op->subnormals == Subnormals::blended;
  // A conversion between f32 and f64 is arithmetic, so it may flush subnormals. This does not affect f16,
  // whose subnormals are normal numbers in f32.
  const auto converts = [](DType dtype) {
    return std::is_same_v<R, WideFloat> && (dtype == DType::f32 || dtype == DType::bf16);
  };
  Evaluation<R> evaluation{
      call, Arithmetic<R>(precision.working_dtype(has_f64), with_image_flushes(precision, call))};
  evaluation.operands = precision.operands;
  evaluation.arguments = arguments;
  evaluation.precision = precision;
  evaluation.in.resize(call.inputs.size());
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    if (!call.has(index)) continue;
    const bool may_flush =
        blended && (input_flush_limit(call.in(index), precision) > 0 || converts(call.in(index).dtype));
    evaluation.in[index] =
        Input<R>(arguments[index], precision, may_flush,
                 precision.roundings_of(index, call.op->inputs.empty() ? "" : call.op->input(index).name),
                 call.in(index).block_format);
  }
  for (const TensorDesc& output : call.outputs) evaluation.out.emplace_back(output.dtype, output.shape);

  call.op->reference(evaluation);

  for (size_t index = 0; index < evaluation.out.size(); ++index) {
    Expected& expected = evaluation.out[index];
    if (is_float(expected.dtype()) && call.op->subnormals != Subnormals::of_steps) {
      expected.allow_flush_below(
          output_flush_limit(call, call.out(index), precision, converts(expected.dtype())));
      if (!precision.nonfinite) leave_nonfinite_unconstrained(expected);
    }
    const ElementFormat* format = call.out(index).block_format;
    if (format != nullptr && expected.blocks().empty())
      expect_blocks(expected, *format, index, precision, evaluation.copied_blocks);
  }
  return std::move(evaluation.out);
}

}  // namespace

double input_flush_limit(const TensorDesc& input, const Precision& precision) {
  const bool flushes = precision.math == Math::vulkan || is_float_image(input) ||
                       (input.dtype == DType::f16 && precision.flushes_f16_inputs);
  return flushes && is_float(input.dtype) ? float_format(input.dtype).min_normal : 0;
}

template <class R>
Input<R>::Input(const Argument& argument, const Precision& precision, bool may_flush,
                std::vector<Narrowing> roundings, const ElementFormat* block_format)
    : tensor_(argument.tensor), values_(decoded<R>(*argument.tensor)), roundings_(std::move(roundings)) {
  if (!is_float(dtype()) && argument.carried != nullptr) carry_integers(*argument.carried);
  if (!is_float(dtype())) return;
  if (block_format != nullptr) {
    const std::vector<double> radii = decoding_radii(*block_format, tensor(), precision);
    radii_.assign(radii.begin(), radii.end());
  }
  if (argument.carried != nullptr) carry(*argument.carried);
  if (!roundings_.empty()) allow_roundings();
  const bool has_scales = std::ranges::any_of(roundings_, [](Narrowing to) { return !float_dtype(to); });
  if (has_scales && !precision.assumes.exact_division) {
    // Even a block's scale that is a power of two may then be off by one step of f16.
    for (size_t index = 0; index < values_.size(); ++index) {
      if (std::isfinite(values_[index]))
        widen(index, float_format(DType::f16).epsilon * std::abs(values_[index]));
    }
  }
  if (!may_flush && precision.nonfinite) return;
  const R tiny = may_flush ? float_format(dtype()).min_normal : 0;
  for (size_t index = 0; index < values_.size(); ++index) {
    const R size = std::abs(values_[index]);
    if (size < tiny) widen(index, size);
    if (!precision.nonfinite && !std::isfinite(size)) widen(index, std::numeric_limits<R>::infinity());
  }
}

template <class R>
void Input<R>::widen(size_t index, R radius) {
  if (radius == 0) return;
  radii_.resize(values_.size());
  radii_[index] += radius;
}

template <class R>
void Input<R>::carry_integers(const Expected& expected) {
  carried_ = &expected;
  for (size_t at = 0; at < values_.size(); ++at) {
    const auto [lowest, highest] = expected.integer_range(static_cast<int64_t>(at));
    if (lowest != highest)
      widen(at, Arithmetic<R>::hull(values_[at], static_cast<R>(lowest), static_cast<R>(highest)).radius);
  }
}

template <class R>
void Input<R>::carry(const Expected& expected) {
  for (size_t at = 0; at < values_.size(); ++at) {
    const auto index = static_cast<int64_t>(at);
    const R value = values_[at];
    std::vector<Interval> intervals = expected.other_intervals(index);
    intervals.push_back(expected.interval(index));
    R radius = expected.is_unconstrained(index) ? std::numeric_limits<R>::infinity() : 0;
    for (const Interval& interval : intervals) {
      const bool same =
          std::isnan(interval.want) ? std::isnan(value) : interval.lower == value && interval.upper == value;
      if (!same) radius = std::max(radius, Arithmetic<R>::hull(value, interval.lower, interval.upper).radius);
    }
    if (std::isfinite(value) && expected.admits(index, 0)) radius = std::max(radius, std::abs(value));
    widen(at, radius);
  }
}

template <class R>
void Input<R>::allow_roundings() {
  if (values_.empty()) return;
  const int64_t length = shape().empty() ? 1 : shape().back();
  std::vector<R> radii(values_.size());
  parallel_for(std::ssize(values_) / length, 8 * length, [&](int64_t begin, int64_t end) {
    std::vector<Ball<R>> row(length);
    for (int64_t first = begin * length; first < end * length; first += length) {
      for (int64_t k = 0; k < length; ++k) row[k] = (*this)[first + k];
      for (const Narrowing to : roundings_) {
        const int64_t block = float_dtype(to) ? length : block_length(to);
        for (int64_t k = 0; k < length; k += block) {
          const auto count = static_cast<size_t>(std::min(block, length - k));
          allow_narrowing<R>(to, {&row[k], count}, {&radii[first + k], count});
        }
      }
    }
  });
  if (!radii_.empty() || std::ranges::any_of(radii, [](R radius) { return radius != 0; }))
    radii_ = std::move(radii);
}

std::vector<Expected> evaluate(const Call& call, std::span<const Argument> arguments,
                               const Precision& precision) {
  if (!call.op->reference) fail("{} has no reference: give the case goldens and a tolerance", call.op->name);
  // A double holds every index exactly. Only 64-bit data needs the wide float.
  bool wide = asks_for_f64(call) || std::ranges::any_of(call.outputs, [](const TensorDesc& out) {
                return out.dtype == DType::f64;
              });
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    wide = wide || (call.has(index) && call.op->input(index).role != Role::index &&
                    size_of(call.in(index).dtype) == 8);
  }
  return wide || precision.accumulate == DType::f64 ? evaluate_in<WideFloat>(call, arguments, precision)
                                                    : evaluate_in<double>(call, arguments, precision);
}

template class Input<double>;
template class Input<WideFloat>;

}  // namespace opgate
