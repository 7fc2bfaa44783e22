#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace opgate::interpreter {

/// Which invocations of a workgroup share a subgroup. In each, only the last subgroup may be partly filled.
enum class Mapping : uint8_t {
  linear,    ///< Consecutive values of gl_LocalInvocationIndex.
  strided,   ///< Consecutive invocations are dealt to the subgroups in turn.
  reversed,  ///< As `linear`, from the last invocation to the first.
};

/// Where a built-in function's result lies in the range that Vulkan's precision table allows.
enum class FunctionError : int8_t { low = -1, none = 0, high = 1 };

/// The choices that Vulkan leaves to a device. The defaults are those of the base device.
struct Behaviour {
  uint32_t subgroup_size = 32;
  bool other_subgroup_sizes = true;  ///< A pipeline may require any size from 4 to 128.
  Mapping mapping = Mapping::linear;
  bool minimum_limits = false;
  bool reverse_order = false;  ///< Of workgroups, of atomics, and of the terms of a subgroup's sum.

  bool round_toward_zero = false;
  bool flush_subnormals = false;  ///< Of f32, f64 and bf16.
  bool flush_half_subnormals = false;
  bool contract = false;  ///< It fuses a * b + c where the shader allows that.
  bool fused_fma = true;
  bool relaxed_is_half = false;  ///< Results that are marked RelaxedPrecision are rounded to f16.

  FunctionError function_error = FunctionError::none;
  bool divide_by_reciprocal = false;
  bool tanh_overflows = false;   ///< It computes sinh / cosh.
  bool round_ties_away = false;  ///< For round(), and never for roundEven().
  bool min_max_keep_nan = false;

  bool matrix_products_low = false;  ///< Each multiply-add of cooperative matrices is 1 ULP nearer to zero.
  bool matrix_by_columns = false;    ///< Which lane holds which element of a cooperative matrix.
};

/// What a simulated device changes from the base device.
enum class Property : uint8_t {
  none,  ///< The base device itself.
  subgroup_size,
  mapping,
  limits,
  order,
  rounding,
  subnormals,
  fusion,
  relaxed_precision,
  functions,
  division,
  tanh,
  round,
  min_max,
  matrix_products,
  matrix_layout,
};

struct SimulatedDevice {
  std::string name;  ///< For --device, such as "subgroup-64".
  Property property = Property::none;
  /// Completes "right with ..." and "wrong with ...", such as "64 lanes".
  std::string_view value;
  Behaviour behaviour;
};

/// The base device first, and then the others, grouped by property.
std::span<const SimulatedDevice> simulated_devices();

/// The base device for an empty name. A subgroup size may be joined to another name, as in
/// "subgroup-16+flush-f32". Throws Error, with the list of names.
SimulatedDevice find_device(std::string_view name);

/// The same device with this subgroup size and no other, which is a power of two from 4 to 128.
SimulatedDevice with_subgroup_size(SimulatedDevice device, uint32_t lanes);

/// The base device's value of a property, in the words of SimulatedDevice::value.
std::string_view base_value(Property property);

}  // namespace opgate::interpreter
