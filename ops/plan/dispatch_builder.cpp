#include "ops/plan/dispatch_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "ops/plan/block_macros.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate {
namespace {

/// The macro values that glsl/tensor.glsl needs for an image of one dtype.
struct ImageTokens {
  std::string format;
  std::string prefix;  ///< The prefix of `image3D` and `vec4`.
  std::string from_lane;
  std::string to_lane;
};

ImageTokens image_tokens(DType dtype, const std::string& token) {
  if (dtype == DType::f32) return {"rgba32f", "", "float", "float"};
  if (dtype == DType::f16) return {"rgba16f", "", "float", "f16_lane"};
  if (dtype == DType::bf16) return {"rgba16ui", "u", "bf16_from_bits", "bf16_to_bits"};
  const bool has_sign = is_signed_integer(dtype);
  const std::string value = has_sign ? "int" : "uint";
  return {fmt::format("rgba{}{}", 8 * size_of(dtype), has_sign ? "i" : "ui"), has_sign ? "i" : "u", value,
          size_of(dtype) == 4 ? value : token + "_lane"};
}

/// A view's sizes and strides, innermost first. Dims that are contiguous with each other are merged.
std::vector<std::pair<int64_t, int64_t>> merged_dims(const View& view) {
  std::vector<std::pair<int64_t, int64_t>> dims;
  for (size_t dim = view.sizes.size(); dim-- > 0;) {
    if (view.sizes[dim] <= 1) continue;
    if (!dims.empty() && dims.back().first * dims.back().second == view.strides[dim]) {
      dims.back().first *= view.sizes[dim];
    } else {
      dims.emplace_back(view.sizes[dim], view.strides[dim]);
    }
  }
  if (dims.empty()) dims.emplace_back(1, 0);
  return dims;
}

}  // namespace

DispatchBuilder::DispatchBuilder(std::string kernel, std::string shader_path) {
  dispatch_.recorded.kernel = std::move(kernel);
  dispatch_.recorded.shader.path = std::move(shader_path);
  dispatch_.recorded.bindings.push_back(Binding::uniform());
  dispatch_.live.uniforms.emplace_back();
}

DispatchBuilder& DispatchBuilder::define(const std::string& name, std::string value) {
  dispatch_.recorded.shader.defines[name] = std::move(value);
  return *this;
}

DispatchBuilder& DispatchBuilder::specialize(uint32_t id, Field value) {
  dispatch_.recorded.specialization[id] = value;
  return *this;
}

DispatchBuilder& DispatchBuilder::subgroup_size(uint32_t size) {
  dispatch_.recorded.subgroup_size = size;
  return *this;
}

DispatchBuilder& DispatchBuilder::bind(const std::string& name, Binding binding, const TensorDesc& desc) {
  dispatch_.recorded.bindings.push_back(binding);
  const auto flag = [&](const char* suffix, bool set) { define(name + suffix, set ? "1" : "0"); };
  const std::string token(desc.dtype == DType::boolean ? "b8" : opgate::name(desc.dtype));
  define(name + "_dtype", token);
  define(name + "_bits", std::to_string(8 * size_of(desc.dtype)));
  define(name + "_kind", desc.is_texture() ? "image" : "buffer");
  flag("_float", is_float(desc.dtype));
  flag("_signed", is_signed_integer(desc.dtype));
  flag("_bool", desc.dtype == DType::boolean);
  flag("_image", desc.is_texture());
  flag("_blocks", desc.format().is_block());
  if (desc.format().is_block()) {
    dispatch_.recorded.shader.defines.merge(block_reading_macros(name, desc.format()));
    return define(name + "_kind", "blocks").define("ANY_BLOCKS");
  }
  if (!desc.is_texture()) return *this;

  const ImageTokens image = image_tokens(desc.dtype, token);
  return define(name + "_format", image.format)
      .define(name + "_sampler", image.prefix + "image3D")
      .define(name + "_texel", image.prefix + "vec4")
      .define(name + "_from_lane", image.from_lane)
      .define(name + "_to_lane", image.to_lane);
}

DispatchBuilder& DispatchBuilder::bind_dummy() {
  dispatch_.recorded.bindings.emplace_back();
  return *this;
}

DispatchBuilder& DispatchBuilder::tensor(const std::string& name, Binding binding, const TensorDesc& desc,
                                         const View& view) {
  return bind(name, binding, desc).view(desc, view);
}

DispatchBuilder& DispatchBuilder::tensor(const std::string& name, Binding binding, const TensorDesc& desc) {
  return tensor(name, binding, desc, View::of(desc));
}

DispatchBuilder& DispatchBuilder::view(const TensorDesc& desc, const View& view) {
  std::vector<std::pair<int64_t, int64_t>> dims = merged_dims(view);
  const auto rank = static_cast<int64_t>(dims.size());
  if (rank > kMaxRank) throw std::logic_error("a view has more dims than a shader can walk");
  dims.resize(kMaxRank, {1, 0});
  for (const auto& [size, stride] : dims) u32(size).u32(stride);
  u32(desc.size(-1)).u32(desc.size(-2)).u32(desc.size(-3)).u32(desc.size(-4));
  return u32(rank).u32(view.offset).u32(numel(view.sizes)).u32(desc.is_texture() ? desc.packed_axis() : 0);
}

DispatchBuilder& DispatchBuilder::u32(int64_t value) { return add(Field::u32(value)); }
DispatchBuilder& DispatchBuilder::i32(int64_t value) { return add(Field::i32(value)); }
DispatchBuilder& DispatchBuilder::f32(double value) { return add(Field::f32(value)); }

DispatchBuilder& DispatchBuilder::scalar(DType dtype, const AttrValue& value) {
  if (is_float(dtype)) return add((dtype == DType::f64 ? Field::f64 : Field::f32)(scalar_real(value)));
  const int64_t integer = wrap_integer(dtype, scalar_integer(value));
  if (size_of(dtype) == 8) return add({dtype, static_cast<uint64_t>(integer)});
  return is_signed_integer(dtype) ? i32(integer) : u32(integer);
}

Dispatch DispatchBuilder::grid(Grid workgroups) {
  dispatch_.live.workgroups = workgroups;
  return std::move(dispatch_);
}

Dispatch DispatchBuilder::workgroups(int64_t count) {
  const int64_t rows = std::max<int64_t>(ceil_div(count, kGuaranteedWorkgroups), 1);
  return grid({ceil_div(count, rows), rows, 1});
}

Dispatch DispatchBuilder::each_element(const TensorDesc& output) {
  constexpr int64_t kInvocations = 128;  // As in glsl/each_element.glsl.
  return workgroups(ceil_div(output.is_texture() ? numel(output.extent()) : output.numel(), kInvocations));
}

DispatchBuilder& DispatchBuilder::add(Field field) {
  dispatch_.live.uniforms.front().push_back(field);
  return *this;
}

TensorDesc as_bits(TensorDesc desc) {
  if (!desc.is_texture()) desc.dtype = bits_of(desc.dtype);
  return desc;
}

}  // namespace opgate
