#include "backends/interpreter/devices.hpp"

#include <fmt/ranges.h>

#include <utility>
#include <vector>

#include "support/error.hpp"

namespace opgate::interpreter {
namespace {

constexpr Behaviour only_size(uint32_t lanes) {
  return {.subgroup_size = lanes, .other_subgroup_sizes = false};
}

std::vector<SimulatedDevice> device_table() {
  return {
      {"base", Property::none, "the base device", {}},
      {"subgroup-4", Property::subgroup_size, "4 lanes", only_size(4)},
      {"subgroup-8", Property::subgroup_size, "8 lanes", only_size(8)},
      {"subgroup-16", Property::subgroup_size, "16 lanes", only_size(16)},
      {"subgroup-64", Property::subgroup_size, "64 lanes", only_size(64)},
      {"subgroup-128", Property::subgroup_size, "128 lanes", only_size(128)},
      {"strided-subgroups",
       Property::mapping,
       "invocations dealt to the subgroups in turn",
       {.mapping = Mapping::strided}},
      {"reversed-subgroups",
       Property::mapping,
       "subgroups filled from the last invocation",
       {.mapping = Mapping::reversed}},
      {"minimum-limits", Property::limits, "Vulkan's minimum limits", {.minimum_limits = true}},
      {"reverse-order",
       Property::order,
       "workgroups, atomics and subgroup sums in reverse order",
       {.reverse_order = true}},
      {"round-toward-zero", Property::rounding, "rounding toward zero", {.round_toward_zero = true}},
      {"flush-f32",
       Property::subnormals,
       "f32 and f64 subnormals flushed to zero",
       {.flush_subnormals = true}},
      {"flush-f16", Property::subnormals, "f16 subnormals flushed to zero", {.flush_half_subnormals = true}},
      {"contraction", Property::fusion, "a * b + c fused", {.contract = true}},
      {"unfused-fma", Property::fusion, "an fma() that rounds twice", {.fused_fma = false}},
      {"mediump-f16", Property::relaxed_precision, "mediump as f16", {.relaxed_is_half = true}},
      {"functions-high",
       Property::functions,
       "built-in functions as high as Vulkan allows",
       {.function_error = FunctionError::high}},
      {"functions-low",
       Property::functions,
       "built-in functions as low as Vulkan allows",
       {.function_error = FunctionError::low}},
      {"reciprocal-division", Property::division, "a / b as a * (1 / b)", {.divide_by_reciprocal = true}},
      {"tanh-overflows", Property::tanh, "tanh() as sinh / cosh, which overflows", {.tanh_overflows = true}},
      {"round-ties-away",
       Property::round,
       "round() that breaks ties away from zero",
       {.round_ties_away = true}},
      {"min-max-nan",
       Property::min_max,
       "min() and max() that return a NaN operand",
       {.min_max_keep_nan = true}},
      {"matrix-low",
       Property::matrix_products,
       "cooperative matrix products 1 ULP low",
       {.matrix_products_low = true}},
      {"matrix-by-columns",
       Property::matrix_layout,
       "cooperative matrices held by columns",
       {.matrix_by_columns = true}},
  };
}

}  // namespace

std::span<const SimulatedDevice> simulated_devices() {
  static const std::vector<SimulatedDevice> devices = device_table();
  return devices;
}

SimulatedDevice with_subgroup_size(SimulatedDevice device, uint32_t lanes) {
  const bool size_alone = device.property == Property::none || device.property == Property::subgroup_size;
  const std::string other = device.name.substr(device.name.find('+') + 1);
  device.name = fmt::format("subgroup-{}{}", lanes, size_alone ? "" : "+" + other);
  for (const SimulatedDevice& row : simulated_devices()) {
    if (row.name == device.name) return row;
  }
  if (size_alone) device = {device.name, Property::subgroup_size, base_value(Property::subgroup_size)};
  device.behaviour.subgroup_size = lanes;
  device.behaviour.other_subgroup_sizes = false;
  return device;
}

SimulatedDevice find_device(std::string_view name) {
  std::vector<std::string_view> names;
  for (const SimulatedDevice& device : simulated_devices()) {
    if (name.empty() || device.name == name) return device;
    names.push_back(device.name);
    for (uint32_t lanes = 4; lanes <= 128 && name.starts_with("subgroup-"); lanes *= 2) {
      if (SimulatedDevice sized = with_subgroup_size(device, lanes); sized.name == name) return sized;
    }
  }
  fail("there is no simulated device \"{}\"; the devices are: {}", name, fmt::join(names, ", "));
}

std::string_view base_value(Property property) {
  switch (property) {
    case Property::none: break;
    case Property::subgroup_size: return "32 lanes";
    case Property::mapping: return "subgroups of consecutive invocations";
    case Property::limits: return "large limits";
    case Property::order: return "workgroups, atomics and subgroup sums in ascending order";
    case Property::rounding: return "rounding to nearest even";
    case Property::subnormals: return "subnormals kept";
    case Property::fusion: return "fma() fused and a * b + c not fused";
    case Property::relaxed_precision: return "mediump as f32";
    case Property::functions: return "correctly rounded built-in functions";
    case Property::division: return "correctly rounded division";
    case Property::tanh: return "a correctly rounded tanh()";
    case Property::round: return "round() that breaks ties to even";
    case Property::min_max: return "min() and max() that ignore a NaN operand";
    case Property::matrix_products: return "cooperative matrix products rounded to nearest";
    case Property::matrix_layout: return "cooperative matrices held by rows";
  }
  return simulated_devices().front().value;
}

}  // namespace opgate::interpreter
