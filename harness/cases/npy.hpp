#pragma once

#include <cstddef>
#include <istream>
#include <optional>

#include "ops/tensor/dtype.hpp"
#include "ops/tensor/shape.hpp"

namespace opgate::cases {

/// How an array lies in a file.
struct StoredArray {
  DType dtype = DType::f32;
  Shape shape;
  bool big_endian = false;
  bool fortran_order = false;
  size_t offset = 0;  ///< Of its first byte.
};

/// Reads the header of a .npy file of version 1, 2 or 3. Nothing if the stream does not start as one does.
/// Throws Error if it is damaged, or its dtype is not one of ours.
std::optional<StoredArray> read_npy_header(std::istream& file);

}  // namespace opgate::cases
