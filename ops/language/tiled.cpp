// Arithmetic that repeats its second operand to the shape of the first, as ggml does.
#include <algorithm>
#include <string>

#include "ops/graph/steps.hpp"
#include "ops/language/records.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::language {
namespace {

/// How often `other` must repeat along each of its dims. A size of 1 is left to broadcasting.
Shape repeats_of(const Shape& self, const Shape& other) {
  Shape repeats(other.size(), 1);
  bool fits = other.size() <= self.size();
  for (size_t dim = 0; fits && dim < other.size(); ++dim) {
    const int64_t size = self[self.size() - other.size() + dim];
    if (other[dim] == 1 || other[dim] == size) continue;
    fits = other[dim] != 0 && size % other[dim] == 0;
    if (fits) repeats[dim] = size / other[dim];
  }
  if (!fits)
    fail("other is {}, but each of its sizes must divide that of self, {}", to_string(other),
         to_string(self));
  return repeats;
}

Op tiled_op(const std::string& plain) {
  Op op{.name = "tiled_" + plain,
        .family = kFamily,
        .inputs = {{"self"}, {"other"}},
        .dtypes = kFloats,
        .bound = "that of " + plain,
        .domain = [](const Call&, size_t) { return Domain{-10, 10}; }};
  op.generate = [](Random& random, DType dtype) {
    const Shape tile = draw_shape(random, 1, 4);
    Shape shape = tile;
    for (int64_t& size : shape) size *= numel(shape) < 4000 ? random.between(1, 3) : 1;
    if (random.chance(0.2)) shape.insert(shape.begin(), 2);
    return Example{{}, {TensorType{dtype, shape}, TensorType{dtype, tile}}};
  };
  define_by_steps(op, [plain](Steps& s) -> std::vector<ValueId> {
    const Shape repeats = repeats_of(s.shape(s.in(0)), s.shape(s.in(1)));
    const bool broadcasts = std::ranges::count(repeats, 1) == std::ssize(repeats);
    return {
        s.add(plain, {s.in(0), broadcasts ? s.in(1) : s.add("repeat", {s.in(1)}, {{"repeats", repeats}})})};
  });
  return op;
}

}  // namespace

std::vector<Op> tiled_ops() { return {tiled_op("add"), tiled_op("sub"), tiled_op("mul"), tiled_op("div")}; }

}  // namespace opgate::language
