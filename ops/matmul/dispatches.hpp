#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "ops/matmul/product.hpp"
#include "ops/matmul/tilings.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::matmul {

/// The binding of the tensor that holds the matrices. `access` applies to scratch memory.
Binding binding_of(const Matrices& matrices, Access access);

// These functions build one dispatch of each shader. kernels.cpp chooses the shader and its tile sizes.

Dispatch simple_dispatch(const std::string& kernel, const Product& product, std::array<int64_t, 2> workgroup);
Dispatch matvec_dispatch(const std::string& kernel, const Product& product, const DeviceTraits& device);

/// Each invocation keeps a block of sums in registers.
Dispatch registers_dispatch(const std::string& kernel, const Product& product);

/// How tiled.comp reads the factors.
enum class Reading : uint8_t {
  singly,    ///< One term at a time, with any strides.
  in_runs,   ///< The rows of a and b consist of aligned runs.
  b_across,  ///< The rows of a and the columns of b do.
};

void append_tiled(Plan& plan, const std::string& kernel, const Product& product, Reading reading,
                  const Division& division, const DeviceTraits& device);

ProductSize size_of_product(const Product& product);

/// Whether the rows of 16- or 32-bit matrices do not overlap, and consist of aligned runs of 16 bytes.
bool is_packed(const Matrices& matrices, int64_t length);

/// Returns a batch of 16- or 32-bit matrices whose rows do not overlap and consist of aligned runs of 16
/// bytes. That is `matrices` itself if it already has such rows. Otherwise this adds a dispatch to the plan,
/// which copies the matrices to new scratch memory and pads their rows with zeros.
Matrices with_aligned_rows(Plan& plan, const Matrices& matrices, const Shape& batch, int64_t rows,
                           int64_t length);

/// Adds a matvec of a few rows to the plan. The matvec reads all of b, so it also writes the copy that
/// `with_aligned_rows` would make, if that is needed and b is one matrix with dense rows. Returns the copy,
/// or else b.
Matrices append_matvec_aligning_b(Plan& plan, const std::string& kernel, const Product& product,
                                  const DeviceTraits& device);

}  // namespace opgate::matmul
