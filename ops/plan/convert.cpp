#include "ops/plan/convert.hpp"

#include <fmt/format.h>

#include "ops/graph/registry.hpp"
#include "ops/plan/block_macros.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/join_plans.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/plan/repack.hpp"

namespace opgate {
namespace {

Dispatch quantise_dispatch(const TensorDesc& from, const TensorDesc& to) {
  constexpr int64_t kInvocations = 64;  // As in quantise.comp.
  DispatchBuilder builder("quantise", "ops/plan/quantise.comp");
  for (const auto& [macro, value] : block_writing_macros(to.format())) builder.define(macro, value);
  return builder.tensor("x", Binding::input(0), from)
      .tensor("y", Binding::output(), to)
      .workgroups(ceil_div(to.numel() / to.format().block_elements, kInvocations));
}

Plan conversion_through(const TensorDesc& from, const TensorDesc& middle, const TensorDesc& to,
                        const DeviceTraits& device) {
  Plan whole{.scratch = {middle}};
  const std::array ends{Binding::input(0), Binding::scratch(0, Access::read_write), Binding::output()};
  append_plan(whole, conversion(from, middle, device), {&ends[0], 1}, {&ends[1], 1});
  append_plan(whole, conversion(middle, to, device), {&ends[1], 1}, {&ends[2], 1});
  return whole;
}

}  // namespace

TensorDesc as_words(const TensorDesc& desc) {
  const ElementFormat& format = desc.format();
  const DType word = word_dtype(format);
  const auto words = static_cast<int64_t>(format.block_bytes / size_of(word));
  const auto in_words = [&](int64_t elements) { return elements / format.block_elements * words; };
  TensorDesc result{word, desc.shape, {.kind = LayoutKind::strided, .offset = in_words(desc.layout.offset)}};
  for (const int64_t stride : desc.strides()) result.layout.strides.push_back(in_words(stride));
  if (format.block_elements > 1) {
    result.shape.back() /= format.block_elements;
    result.layout.strides.back() = words;
  }
  result.shape.push_back(words);
  result.layout.strides.push_back(1);
  return result;
}

Plan conversion(const TensorDesc& from, const TensorDesc& to, const DeviceTraits& device) {
  const ElementFormat& source = from.format();
  const ElementFormat& target = to.format();
  if (&source == &target && !source.is_opaque()) {
    const auto raw = [](const TensorDesc& desc) { return desc.format().is_block() ? as_words(desc) : desc; };
    return {.dispatches = {repack(Binding::input(0), raw(from), Binding::output(), raw(to))}};
  }
  for (const ElementFormat* format : {&source, &target}) {
    if (format->is_block() && format->scheme == nullptr)
      throw Unsupported(
          fmt::format("no built-in kernel reads {} storage: give one with --kernel", format->name));
  }
  if (target.is_block()) {
    const bool direct =
        !source.is_block() &&
        (from.dtype == to.dtype || (is_float(to.dtype) && is_float(from.dtype) && from.dtype != DType::f64));
    if (direct) return {.dispatches = {quantise_dispatch(from, to)}};
    return conversion_through(from, {to.dtype, to.shape}, to, device);
  }
  if (source.is_block()) {
    const bool direct =
        from.dtype == to.dtype || (is_float(from.dtype) && is_float(to.dtype) && to.dtype != DType::f64);
    if (direct) return {.dispatches = {repack(Binding::input(0), from, Binding::output(), to)}};
    return conversion_through(from, {from.dtype, from.shape}, to, device);
  }
  const Op& cast = find_op("cast");
  const Call call{&cast, {{"dtype", std::string(name(to.dtype))}}, {from}, {to}};
  return lower(call, {.name = builtin_kernels(cast).back().name}, device).plan;
}

}  // namespace opgate
