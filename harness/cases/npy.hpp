#pragma once

#include <cstddef>
#include <istream>
#include <optional>

#include "ops/tensor/dtype.hpp"
#include "ops/tensor/shape.hpp"

namespace opgate::cases {

/// How an array is stored in a file.
struct StoredArray {
  DType dtype = DType::f32;
  Shape shape;
  bool big_endian = false;
  bool fortran_order = false;
  size_t offset = 0;  ///< The position of its first byte.
};

/// Reads the header of a .npy file of version 1, 2 or 3. Returns nothing if the stream does not start like a
/// .npy file. Throws Error if the header is damaged, or opgate does not support its dtype.
std::optional<StoredArray> read_npy_header(std::istream& file);

}  // namespace opgate::cases
