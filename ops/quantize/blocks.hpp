#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/rows/rows.hpp"
#include "ops/tensor/view.hpp"

// What the ops of this family share.
namespace opgate::quantize {

constexpr const char* kFamily = "quantization";
constexpr DTypeSet kRealDTypes{DType::f16, DType::bf16, DType::f32};
constexpr DTypeSet kCodeDTypes{DType::i8, DType::i16, DType::i32, DType::u8, DType::u16};

/// Which elements share a scale and a zero point.
enum class Sharing : uint8_t {
  tensor,
  channel,  ///< Those with the same coordinate in the dim `axis`.
  token,    ///< A row of the last dim.
  group,    ///< `group_size` consecutive elements of the last dim.
  block,    ///< A box of `block_size`.
};

/// Divides the first input of a call into blocks of elements that share their parameters.
class Blocks {
 public:
  /// Checks and normalises the attribute that the sharing reads. Throws Error.
  static Blocks resolve(Call& call, Sharing sharing);
  /// For a call that has been checked.
  Blocks(const Call& call, Sharing sharing);

  /// The number of blocks along each dim, and the size of one.
  const Shape& grid() const { return grid_; }
  const Shape& box() const { return box_; }
  int64_t count() const { return numel(grid_); }

  /// A view of the input's elements, in which an element's address is the number of its block.
  View numbers() const;

  /// The input with each dim split into its blocks and their elements, and without the sizes of 1.
  TensorDesc split(const TensorDesc& input) const;
  /// The dims of `split` that lie within a block.
  std::vector<int64_t> inner_dims() const;
  /// One row for each block.
  reduce::Rows rows() const;

 private:
  Shape grid_;
  Shape box_;
};

/// Adds the attribute that a sharing reads, with a random value. It may round the shape's sizes up.
void draw_sharing(Random& random, Sharing sharing, Shape& shape, Attrs& attrs);
std::vector<AttrSpec> sharing_attrs(Sharing sharing);

/// The least and the greatest code.
struct CodeRange {
  int64_t min = 0;
  int64_t max = 0;

  /// `quant_min` and `quant_max`, or else the dtype's limits.
  static CodeRange of(const Attrs& attrs, DType dtype);
  /// The same, but it checks the range and the dtype, and sets the attributes. Throws Error.
  static CodeRange resolve(Attrs& attrs, DType dtype);
};

/// Sometimes adds `quant_min` and `quant_max`.
void draw_code_range(Random& random, DType dtype, Attrs& attrs);

/// The codes that rounding a number to nearest may give, if ties may go either way, after clamping.
template <class R>
IntegerRange nearest_codes(Ball<R> number, CodeRange range) {
  const auto clamped = [&](R code) {
    return static_cast<int64_t>(std::clamp(code, static_cast<R>(range.min), static_cast<R>(range.max)));
  };
  return {clamped(std::ceil(number.lower() - R{0.5})), clamped(std::floor(number.upper() + R{0.5}))};
}

/// x / scale, by a division or by a product with the reciprocal.
template <class R>
Ball<R> in_steps_of(const Arithmetic<R>& math, Ball<R> x, Ball<R> scale) {
  int exponent = 0;
  const bool exact = scale.radius == 0 && std::abs(std::frexp(scale.value, &exponent)) == R{0.5} &&
                     math.divides_exactly(2) && std::abs(scale.value) >= math.tiny() &&
                     std::abs(scale.value) <= 1 / math.tiny();
  return math.mul(x, exact ? Ball<R>{1 / scale.value} : math.div({1}, scale));
}

std::vector<Op> converting_ops();
std::vector<Op> choosing_ops();

}  // namespace opgate::quantize
