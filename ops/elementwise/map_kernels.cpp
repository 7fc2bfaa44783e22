#include "ops/elementwise/map_kernels.hpp"

#include <algorithm>
#include <array>

#include "ops/elementwise/formula.hpp"
#include "ops/plan/dispatch_builder.hpp"

namespace opgate::elementwise {
namespace {

constexpr int64_t kQuad = 4;
constexpr int64_t kVectorWorkgroup = 128 * 4 * kQuad;  // Elements, as in map_vector.comp.
/// With fewer elements, the faster kernel saves less time than compiling its larger pipeline takes.
constexpr int64_t kVectorWorthwhile = 1 << 18;

template <class Predicate>
bool every_operand(const Call& call, Predicate holds) {
  return holds(call.out()) &&
         std::ranges::all_of(call.inputs, [&](const auto& input) { return !input || holds(*input); });
}

DispatchBuilder map_dispatch(const std::string& kernel, const Call& call, const MapFunction& function) {
  const DType work = held_as(function.dtype);
  DispatchBuilder builder(kernel, "ops/elementwise/" + kernel + ".comp");
  builder.define("FUNCTION", "op_" + function.name)
      .define("ARITY", std::to_string(function.scalars.size()))
      .define("WORK", std::string(name(work)))
      .define("WORK_FLOAT", is_float(work) ? "1" : "0")
      .define("WORK_BITS", std::to_string(8 * size_of(work)))
      .tensor("y", Binding::output(), call.out());
  if (!every_operand(call, [](const TensorDesc& desc) { return desc.dtype != DType::f64; })) {
    builder.define("MATH_F64");
  }
  if (function.name == "cast" && function.dtype == DType::f16) builder.define("KEEP_F16_SUBNORMALS");
  constexpr std::array kNames{"a", "b", "c"};
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    if (is_narrowed(call, input)) {
      builder.define(std::string(kNames[input]) + "_narrowed",
                     "narrowed_" + std::string(name(promoted_dtype(call))));
    }
    if (call.has(input)) {
      builder.tensor(kNames[input], Binding::input(input), call.in(input),
                     View::of(call.in(input), call.out().shape));
    } else {
      builder.bind_dummy();
    }
  }
  for (size_t slot = 1; slot < kMaxArity; ++slot) {
    const bool given = slot < function.scalars.size() && !call.has(slot);
    builder.scalar(work, given ? function.scalars[slot] : AttrValue{int64_t{0}});
  }
  return builder;
}

/// Whether each group of four output elements (a quad) reads either an aligned quad of this operand or a
/// single element.
bool reads_in_quads(const TensorDesc& desc, const TensorDesc& output) {
  if (desc.is_texture()) return false;
  if (desc.numel() <= 1 || (desc.is_contiguous() && desc.numel() == output.numel())) return true;
  if (output.size(-1) % kQuad != 0) return false;
  const View view = View::of(desc, output.shape);
  if (view.strides.back() != 1) return view.strides.back() == 0;
  for (size_t dim = 0; dim + 1 < view.sizes.size(); ++dim) {
    if (view.sizes[dim] > 1 && view.strides[dim] % kQuad != 0) return false;
  }
  return view.offset % kQuad == 0;
}

std::optional<std::string> vector_refusal(const Request& request) {
  const Call& call = request.call;
  if (every_operand(call, [&](const TensorDesc& desc) { return reads_in_quads(desc, call.out()); }))
    return {};
  return "it needs buffers that are dense, or whose rows are aligned runs of four elements";
}

std::optional<std::string> texel_refusal(const Request& request) {
  const TensorDesc& output = request.call.out();
  const auto alike = [&](const TensorDesc& desc) {
    return desc.is_texture() && desc.layout == output.layout;
  };
  if (every_operand(request.call, alike)) return {};
  return "it needs textures that are all packed along one axis";
}

}  // namespace

DType held_as(DType dtype) {
  if (size_of(dtype) >= 4) return dtype;
  if (is_float(dtype)) return DType::f32;
  return is_signed_integer(dtype) ? DType::i32 : DType::u32;
}

std::vector<Kernel> map_kernels(const std::function<MapFunction(const Call&)>& function_for) {
  const auto vector_plan = [function_for](const Request& request) {
    const Call& call = request.call;
    const int64_t workgroups = ceil_div(call.out().numel(), kVectorWorkgroup);
    return Plan{.dispatches = {map_dispatch("map_vector", call, function_for(call)).workgroups(workgroups)}};
  };
  const auto element_plan = [&](const char* kernel) {
    return [function_for, kernel](const Request& request) {
      const Call& call = request.call;
      return Plan{.dispatches = {map_dispatch(kernel, call, function_for(call)).each_element(call.out())}};
    };
  };
  return {
      {.name = "map_vector",
       .refusal = vector_refusal,
       .suits = [](const Request& request) { return request.call.out().numel() >= kVectorWorthwhile; },
       .plan = vector_plan,
       .images = true,  // Accept images here, so that `vector_refusal` sees and refuses them.
       .mixed_floats = true},
      {.name = "map_texel",
       .refusal = texel_refusal,
       .plan = element_plan("map_texel"),
       .images = true,
       .mixed_floats = true},
      {.name = "map_scalar", .plan = element_plan("map_scalar"), .images = true, .mixed_floats = true},
  };
}

}  // namespace opgate::elementwise
