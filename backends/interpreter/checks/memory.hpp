#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "ops/tensor/dtype.hpp"
#include "ops/tensor/zeroed.hpp"

namespace opgate::interpreter {

/// Says where an undefined value came from. The Inspector gives these out.
using OriginId = uint16_t;

/// An image's texels lie in a row, with x fastest, then y, then z.
struct ImageShape {
  std::array<uint32_t, 3> extent{1, 1, 1};
  DType dtype = DType::f32;  ///< f16, f32, or an integer of up to 32 bits.
  uint32_t channels = 4;
};

/// The bytes of a buffer, an image or a shared variable, and which of their bits are undefined.
class Memory {
 public:
  /// Defined zeros.
  Memory(std::string name, size_t size, std::optional<ImageShape> image = std::nullopt);

  const std::string& name() const { return name_; }
  size_t size() const { return size_; }
  /// A shader may touch the whole word that holds the last byte.
  size_t size_in_whole_words() const { return (size_ + 3) / 4 * 4; }
  const std::optional<ImageShape>& image() const { return image_; }

  std::span<std::byte> bytes() { return bytes_; }
  /// For each byte, its undefined bits.
  std::span<std::byte> undefined() { return undefined_; }
  std::span<const std::byte> undefined() const { return undefined_; }
  /// If true, no bit is undefined. If false, some may be.
  bool all_defined() const { return all_defined_; }
  /// False if no undefined value has been stored since `undefine_all`.
  bool has_stored_undefined() const { return !origins_.empty(); }
  OriginId origin(size_t byte) const {
    return origins_.empty() || origins_[byte] == 0 ? first_origin_ : origins_[byte];
  }

  void define_all();
  void undefine_all(OriginId origin);
  void define(size_t first, size_t count);
  /// Sets the undefined bits of up to 8 bytes.
  void set_undefined(size_t first, size_t count, uint64_t bits, OriginId origin);

  /// Nothing depends on what is written here, so writes to it are not checked for races.
  bool is_dummy = false;

 private:
  std::string name_;
  size_t size_;
  std::optional<ImageShape> image_;
  ZeroedVector<std::byte> bytes_;
  ZeroedVector<std::byte> undefined_;
  ZeroedVector<OriginId> origins_;  ///< Empty, or for each byte its origin, where zero means `first_origin_`.
  OriginId first_origin_ = 0;
  bool all_defined_ = true;
};

}  // namespace opgate::interpreter
