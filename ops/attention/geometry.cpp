#include "ops/attention/geometry.hpp"

#include <cmath>

namespace opgate::attention {
namespace {

using matmul::Holder;
using matmul::Matrices;

Shared shared_of(const Call& call, Slot slot, const Geometry& geometry) {
  const TensorDesc& desc = call.in(slot);
  const int64_t heads = geometry.batch.back();
  const int64_t group = heads == 0 ? 1 : heads / desc.size(-3);
  Shared shared{Matrices::of(Holder::input(slot), desc, geometry.shape(desc.size(-2), desc.size(-1))),
                geometry.batch, group};
  shared.batch.back() /= group;
  shared.batch.push_back(group);
  shared.matrices.batch.push_back(0);
  return shared;
}

}  // namespace

Matrices Shared::split(Matrices other) const {
  const int64_t head = other.batch.back();
  other.batch.back() = head * group;
  other.batch.push_back(head);
  return other;
}

Shape Geometry::shape(int64_t rows, int64_t columns) const {
  Shape whole = batch;
  whole.insert(whole.end(), {rows, columns});
  return whole;
}

Geometry geometry_of(const Call& call) {
  const TensorDesc& y = call.out();
  Geometry g{y.rank() > 2 ? Shape(y.shape.begin(), y.shape.end() - 2) : Shape{1}};
  g.queries = y.size(-2);
  g.keys = call.in(key).size(-2);
  g.depth = call.in(key).size(-1);
  g.width = y.size(-1);
  if (g.depth > 0) {
    g.scale =
        call.attrs.has("scale") ? call.attrs.real("scale") : 1 / std::sqrt(static_cast<double>(g.depth));
  }
  g.causal = call.attrs.boolean("is_causal");
  g.q = Matrices::of(Holder::input(query), call.in(query), g.shape(g.queries, g.depth));
  g.k = shared_of(call, key, g);
  g.v = shared_of(call, value, g);
  if (call.has(mask)) g.mask = Matrices::of(Holder::input(mask), call.in(mask), g.shape(g.queries, g.keys));
  g.y = Matrices::of(Holder::output(), y, g.shape(g.queries, g.width));
  return g;
}

}  // namespace opgate::attention
