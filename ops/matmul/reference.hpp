#pragma once

#include <functional>

#include "ops/graph/reference.hpp"
#include "ops/matmul/operands.hpp"
#include "ops/matmul/product.hpp"

namespace opgate::matmul {

/// The reference of every op that `product_of` knows.
Reference product_reference();

/// One block of one batch's output, and where its operands are stored.
struct Block {
  Slab a;
  Slab b;
  Slab c;
  Slab y;
};

/// Divides a product among threads.
void for_each_block(const Product& product, const std::function<void(const Block&)>& body);

/// Sets the expected values of one block of a float product.
template <class R>
void expect_dots(Evaluation<R>& e, const Operands<R>& operands, const Block& block);

}  // namespace opgate::matmul
