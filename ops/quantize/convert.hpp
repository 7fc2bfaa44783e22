#pragma once

#include <string_view>

#include "ops/quantize/blocks.hpp"

namespace opgate::quantize {

constexpr size_t kScale = 1;
constexpr size_t kZeroPoint = 2;

/// The differences between the ops that quantize and dequantize.
struct Conversion {
  Sharing sharing = Sharing::tensor;
  bool encodes = true;  ///< It gives codes, and does not read them.

  CodeRange codes(const Call& call) const { return CodeRange::of(call.attrs, code_dtype(call)); }
  /// The attribute that names the dtype of the codes, and the one that names the dtype of decoded values.
  std::string_view code_attr() const {
    if (sharing != Sharing::block) return "dtype";
    return encodes ? "output_dtype" : "input_dtype";
  }
  std::string_view real_attr() const { return sharing <= Sharing::channel ? "out_dtype" : "output_dtype"; }
  DType code_dtype(const Call& call) const {
    return encodes ? call.attrs.dtype(code_attr()) : call.in(0).dtype;
  }
};

/// The scale and the zero point of a call that has no such input.
inline double scale_attr(const Call& call) { return call.attrs.has("scale") ? call.attrs.real("scale") : 1; }
inline double zero_point_attr(const Call& call) {
  return call.attrs.has("zero_point") ? call.attrs.real("zero_point") : 0;
}

Reference conversion_reference(Conversion conversion);

}  // namespace opgate::quantize
