#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ops/matmul/tilings.hpp"
#include "ops/plan/dispatch_builder.hpp"

namespace opgate::matmul {

/// A buffer that a dispatch binds.
struct Bound {
  Binding binding;
  TensorDesc desc;
};

/// The addend c of a tiled product.
struct Addend {
  Bound buffer;
  bool by_row = false;      ///< Whether its address depends on the row.
  int64_t column_step = 0;  ///< Its stride along a row.
};

/// A product for a shader that is built on tiles/frame.glsl.
struct TiledProduct {
  std::string kernel;
  std::string shader;
  ProductSize size;
  DType accumulator = DType::f32;
  Bound a;
  Bound b;
  std::optional<Addend> c;
  Bound y;
  AttrValue alpha = int64_t{1};
  AttrValue beta = int64_t{1};
  bool aligned = true;    ///< The factors consist of aligned runs.
  bool in_quads = false;  ///< Each four columns of y are neighbours in memory, at a multiple of four.
  /// Adds the shader's own macros, and its members after TILE_MEMBERS.
  std::function<void(DispatchBuilder&)> describe;
};

/// Adds the product's dispatch to the plan, and one that adds up the parts of its sums if there are several.
void append_tiles(Plan& plan, const TiledProduct& product, Division division, const DeviceTraits& device);

}  // namespace opgate::matmul
