#include "ops/movement/fill.hpp"

#include <cmath>
#include <limits>
#include <variant>

#include "ops/plan/dispatch_builder.hpp"
#include "ops/tensor/float_format.hpp"
#include "support/error.hpp"

namespace opgate::movement {
namespace {

bool holds_fill(const AttrValue& fill, DType dtype) {
  const double real = scalar_real(fill);
  if (dtype == DType::boolean) return true;
  if (is_float(dtype)) return !std::isfinite(real) || std::isfinite(round_to(dtype, real));
  if (std::holds_alternative<uint64_t>(fill)) return dtype == DType::u64;
  if (std::holds_alternative<double>(fill) && !(real >= -0x1p63 && real < 0x1p63)) return false;
  const int64_t whole = scalar_integer(fill);
  if (is_signed_integer(dtype)) return wrap_integer(dtype, whole) == whole;
  return (whole < 0 ? -static_cast<uint64_t>(whole) : static_cast<uint64_t>(whole)) <= highest_integer(dtype);
}

}  // namespace

void check_fill(const AttrValue& fill, DType dtype) {
  if (!holds_fill(fill, dtype)) fail("value {} is out of the range of {}", scalar_real(fill), name(dtype));
}

int64_t fill_as_integer(const AttrValue& fill, DType dtype) {
  if (dtype == DType::boolean) return scalar_real(fill) != 0 ? 1 : 0;
  return wrap_integer(dtype, scalar_integer(fill));
}

uint64_t fill_bits(const AttrValue& fill, DType dtype) {
  return is_float(dtype) ? encode_float(dtype, scalar_real(fill)) : fill_as_integer(fill, dtype);
}

Dispatch fill_dispatch(Binding binding, const TensorDesc& desc, const AttrValue& fill) {
  const TensorDesc y = as_bits(desc);
  const AttrValue value = is_float(y.dtype) ? AttrValue(round_to(y.dtype, scalar_real(fill)))
                                            : AttrValue(static_cast<int64_t>(fill_bits(fill, desc.dtype)));
  return DispatchBuilder("fill", "ops/movement/fill.comp")
      .tensor("y", binding, y)
      .scalar(y.dtype, value)
      .each_element(y);
}

AttrValue draw_fill_value(Random& random, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return is_float(dtype) ? AttrValue(random.pick({0.0, 0.1, -2.5, -kInfinity}))
                         : AttrValue(random.between(-100, 100));
}

}  // namespace opgate::movement
