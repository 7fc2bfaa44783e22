#pragma once

#include <vector>

#include "ops/matmul/product.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::matmul {

/// The built-in variants for every op that `product_of` knows, in order of preference.
std::vector<Kernel> product_kernels();

/// Adds a product of buffers to another op's plan, on the variant that suits it best.
void append_product(Plan& plan, const Product& product, const DeviceTraits& device);

}  // namespace opgate::matmul
