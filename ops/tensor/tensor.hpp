#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ops/tensor/dtype.hpp"
#include "ops/tensor/shape.hpp"

namespace opgate {

using Bytes = std::vector<std::byte>;

/// Values on the host: dense, row-major and little-endian, whatever layout the device gets.
class Tensor {
 public:
  Tensor() = default;
  /// All zeros.
  Tensor(DType dtype, Shape shape);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t numel() const { return static_cast<int64_t>(bytes_.size() / size_of(dtype_)); }
  std::span<std::byte> bytes() { return bytes_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  /// An element's bits, zero-extended.
  uint64_t bits(int64_t index) const;
  void set_bits(int64_t index, uint64_t bits);

  /// An element of any dtype as a double. Only a 64-bit integer may be rounded.
  double real(int64_t index) const;
  /// Rounds to nearest even for a float dtype. For other dtypes the value must be an integer in range.
  void set_real(int64_t index, double value);

  /// An element of an integer or bool dtype. A u64 is passed by its bits. Setting wraps the value.
  int64_t integer(int64_t index) const;
  void set_integer(int64_t index, int64_t value);

  /// `real` and `set_real` for consecutive elements from `first` on. These are many times faster.
  void get_reals(int64_t first, std::span<double> values) const;
  void set_reals(int64_t first, std::span<const double> values);

  /// The shortest text that reads back as this element.
  std::string text(int64_t index) const;

  /// The bytes that the device gets in place of the values, if the tensor is stored in a block format.
  /// Changing a value does not update them: see `stored_as`.
  std::span<const std::byte> blocks() const { return blocks_; }
  void set_blocks(Bytes blocks) { blocks_ = std::move(blocks); }

  bool operator==(const Tensor&) const = default;

 private:
  DType dtype_ = DType::f32;
  Shape shape_{0};
  Bytes bytes_;
  Bytes blocks_;
};

/// The shortest text that reads back as this number of a float dtype.
std::string float_text(DType dtype, double value);
/// The text of an integer that is passed as an int64_t. A bool is "true" or "false".
std::string integer_text(DType dtype, int64_t value);

}  // namespace opgate
