#pragma once

#include <string>
#include <vector>

#include "ops/matmul/product.hpp"
#include "ops/matmul/tilings.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::matmul {

/// The built-in variants for every op that `product_of` knows, in order of preference.
std::vector<Kernel> product_kernels();

/// Adds a product of buffers to another op's plan, on the variant that suits it best.
void append_product(Plan& plan, const Product& product, const DeviceTraits& device);

/// The same for f16, bf16 or f32 factors, in tiles on a multiplier that the device has for them.
void append_product_in_tiles(Plan& plan, const std::string& kernel, const Product& product,
                             Multiplier multiplier, const DeviceTraits& device);

}  // namespace opgate::matmul
