// Decides where the `edges` fill puts its edge values. An op that combines many elements into one would
// return only NaN for a tensor full of edge values. So such an op gets ordinary values with some edge values
// among them.
#include <algorithm>
#include <array>
#include <limits>

#include "harness/cases/generators.hpp"
#include "harness/cases/numbers.hpp"
#include "ops/graph/registry.hpp"

namespace opgate::cases {
namespace {

using EdgeBits = std::vector<uint64_t>;

/// A tensor that is too small for all combinations draws from this many of the first edge values.
constexpr size_t kFirstEdges = 13;

uint64_t any_edge(const EdgeBits& edges, uint64_t draw, size_t first = SIZE_MAX) {
  return edges[draw % std::min(first, edges.size())];
}

uint64_t power(uint64_t base, size_t exponent) {
  return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

/// Operands of the same shape go through every combination of their first edge values, using as many values
/// as fit. The remaining elements are random edge values. A broadcast operand goes through its values on its
/// own, so a row and a column also meet in every combination.
Tensor crossed(const Target& target, const EdgeBits& edges) {
  constexpr size_t kMaxCrossed = 3;
  size_t operands = 0;
  size_t position = 0;
  for (size_t index = 0; target.use.call != nullptr && index < target.use.call->inputs.size(); ++index) {
    const Call& call = *target.use.call;
    if (!call.has(index) || call.in(index).shape != target.desc.shape) continue;
    if (index == target.use.operand) position = operands;
    if (index == target.use.operand ||
        (call.in(index).dtype == DType::boolean) == (target.desc.dtype == DType::boolean))
      ++operands;
  }
  operands = std::clamp<size_t>(operands, 1, kMaxCrossed);
  const auto count = static_cast<uint64_t>(target.desc.numel());
  uint64_t side = edges.size();
  while (power(side, operands) > count && side > 0) --side;
  if (operands == 1 && side < edges.size())
    side = std::min<uint64_t>(side, std::max<uint64_t>(side / 2, kFirstEdges));
  const bool too_small = side < std::min<size_t>(edges.size(), 7);
  const uint64_t combinations = too_small ? 0 : power(side, operands);
  const uint64_t period = power(side, position % operands);
  const uint64_t start = target.shared.at(count) >> 1;
  return tensor_of_bits(target.desc, [&](uint64_t index) {
    if (index < combinations) return edges[(start + index) / period % side];
    return any_edge(edges, target.random.at(index), too_small ? kFirstEdges : SIZE_MAX);
  });
}

/// For a tensor whose values an op combines along some dims: where each row starts, and where each element is
/// within a row.
struct Rows {
  Shape sizes;
  Strides strides;
  Shape inner_sizes;
  Strides inner_strides;
};

/// The rows that the call's attributes name, for its first input.
std::optional<Rows> rows_of(const Call& call) {
  if (call.op->family == kUserFamily) return std::nullopt;  // Its attributes may mean anything.
  const Shape& shape = call.in(0).shape;
  const auto* groups =
      std::get_if<int64_t>(&call.attrs.get(call.attrs.has("group") ? "group" : "num_groups"));
  if (groups != nullptr) {
    const int64_t length = numel(shape) / (shape[0] * *groups);
    return Rows{{shape[0] * *groups}, {length}, {length}, {1}};
  }
  std::vector<int64_t> dims;
  if (const auto* trailing = std::get_if<Shape>(&call.attrs.get("normalized_shape"))) {
    for (size_t dim = shape.size() - trailing->size(); dim < shape.size(); ++dim)
      dims.push_back(static_cast<int64_t>(dim));
  } else if (const auto* dim = std::get_if<int64_t>(&call.attrs.get("dim"))) {
    dims = {*dim};
  } else if (const auto* list = std::get_if<Shape>(&call.attrs.get("dim"))) {
    dims = *list;
  } else if (call.out().numel() > 1 || call.inputs.size() > 1) {
    return std::nullopt;
  }
  Rows rows;
  const Strides strides = dense_strides(shape);
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const bool inner = dims.empty() || std::ranges::count(dims, static_cast<int64_t>(dim)) > 0;
    (inner ? rows.inner_sizes : rows.sizes).push_back(shape[dim]);
    (inner ? rows.inner_strides : rows.strides).push_back(strides[dim]);
  }
  return rows;
}

/// Which elements of a row get an edge value.
enum class Spread : uint8_t { none, one, first, last, two, half, all_but_one, all };

/// Two placements of an edge value in one row. The second may overwrite the first.
struct RowPattern {
  Spread spread;
  WideFloat value;
  Spread then = Spread::none;
  WideFloat then_value = 0;
};

/// Row patterns that have exposed bugs in real kernels. A value that the dtype lacks is replaced by the
/// nearest one that it has.
std::array<RowPattern, 12> known_hard_rows(DType dtype) {
  constexpr WideFloat kNan = std::numeric_limits<WideFloat>::quiet_NaN();
  constexpr WideFloat kInf = std::numeric_limits<WideFloat>::infinity();
  const WideFloat lowest = lowest_value(dtype);
  return {{{Spread::one, kNan},
           {Spread::half, -kInf},
           {Spread::all, lowest},
           {Spread::one, kInf},
           {Spread::all, 0, Spread::half, -0.0_wide},
           {Spread::last, kNan},
           {Spread::all, -kInf},
           {Spread::two, highest_value(dtype)},
           {Spread::first, kNan, Spread::one, kNan},
           {Spread::one, kInf, Spread::one, -kInf},
           {Spread::all_but_one, -kInf},
           {Spread::all, 1, Spread::one, 0}}};
}

uint64_t nearest_bits(DType dtype, WideFloat value) {
  if (holds(dtype, value)) return encode_value(dtype, value);
  return encode_value(dtype, value < 0 ? lowest_value(dtype) : highest_value(dtype));
}

void spread_in_row(Spread spread, uint64_t bits, Random& random, const Rows& rows, int64_t start,
                   Tensor& tensor) {
  const int64_t length = numel(rows.inner_sizes);
  const int64_t place = random.between(0, length - 1);
  const int64_t other = random.between(0, length - 1);
  const auto takes = [&](int64_t column) {
    switch (spread) {
      case Spread::none: return false;
      case Spread::one: return column == place;
      case Spread::first: return column == 0;
      case Spread::last: return column == length - 1;
      case Spread::two: return column == place || column == other;
      case Spread::half: return column < length / 2;
      case Spread::all_but_one: return column != place;
      default: return true;
    }
  };
  Walker element(rows.inner_sizes, rows.inner_strides, start);
  for (int64_t column = 0; column < length; ++column, element.next()) {
    if (takes(column)) tensor.set_bits(element.address(), bits);
  }
}

void place_in_rows(const Rows& rows, const EdgeBits& edges, Random random, Tensor& tensor) {
  const auto patterns = known_hard_rows(tensor.dtype());
  const uint64_t first = random.next() >> 1;
  Walker row(rows.sizes, rows.strides);
  for (int64_t index = 0; index < numel(rows.sizes); ++index, row.next()) {
    const auto put = [&](Spread spread, uint64_t bits) {
      spread_in_row(spread, bits, random, rows, row.address(), tensor);
    };
    if (index < std::ssize(patterns)) {
      const RowPattern& pattern = patterns[(first + index) % patterns.size()];
      put(pattern.spread, nearest_bits(tensor.dtype(), pattern.value));
      put(pattern.then, nearest_bits(tensor.dtype(), pattern.then_value));
      continue;
    }
    for (const Spread widest : {Spread::all, Spread::two}) {
      const auto spread = static_cast<Spread>(random.between(0, static_cast<int64_t>(widest)));
      put(spread, any_edge(edges, random.next()));
    }
  }
}

/// Places at least one edge value, and so few that about a third of the output's elements depend on one.
void sprinkle(const Call& call, const EdgeBits& edges, Random random, Tensor& tensor) {
  const auto outputs = static_cast<double>(std::max<int64_t>(1, call.out().numel()));
  const double terms =
      std::max({4.0, flop_count(call) / outputs, static_cast<double>(tensor.numel()) / outputs});
  const auto count =
      std::max<int64_t>(1, static_cast<int64_t>(static_cast<double>(tensor.numel()) / (2 * terms)));
  const uint64_t first = count < 3 ? random.next() % 3 : 0;
  for (int64_t edge = 0; edge < count; ++edge) {
    const int64_t index = random.between(0, tensor.numel() - 1);
    tensor.set_bits(index, any_edge(edges, first + edge, kFirstEdges));
  }
}

bool mixes_elements(const Op& op) {
  constexpr std::array<std::string_view, 7> kPointwise{"unary", "activations", "binary", "creation",
                                                       "casts", "movement",    "custom"};
  return std::ranges::count(kPointwise, op.family) == 0;
}

/// Gives the NaNs a sign and a payload in turn. A conversion that rounds a NaN's bits carries a full payload
/// into the sign, and one that truncates them turns a small payload into infinity. The small payload makes a
/// signalling NaN, which only a conversion gets.
void vary_nans(const Target& target, Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (!is_float(dtype)) return;
  const uint64_t usual = encode_value(dtype, std::numeric_limits<WideFloat>::quiet_NaN());
  const uint64_t sign = uint64_t{1} << (8 * size_of(dtype) - 1);
  const bool converts = target.converted_to().has_value();
  const uint64_t small =
      converts ? encode_value(dtype, std::numeric_limits<WideFloat>::infinity()) + 1 : usual;
  const std::array nans{sign - 1, small, usual, sign | (sign - 1), sign | small, sign | usual};
  uint64_t turn = converts ? 0 : target.random.fork("nans").at(0) % nans.size();
  for (int64_t index = 0; index < tensor.numel(); ++index) {
    if (tensor.bits(index) == usual) tensor.set_bits(index, nans[turn++ % nans.size()]);
  }
}

Tensor placed_edges(const Target& target) {
  const Domain& domain = target.use.domain;
  const DType dtype = target.desc.dtype;
  if (domain.required || target.desc.numel() == 0) {
    Tensor tensor = generate({}, target);
    const Fill ends{.specials = {domain.min, domain.max}, .rate = domain.min <= domain.max ? 0.5 : 0};
    add_specials(ends, target.random.fork("ends"), tensor);
    return tensor;
  }
  const EdgeBits edges = edge_values(dtype, target.converted_to());
  const Call* call = target.use.call;
  if (call == nullptr || !mixes_elements(*call->op)) return crossed(target, edges);
  Tensor tensor = generate({}, target);
  if (const std::optional<Rows> rows = target.use.operand == 0 ? rows_of(*call) : std::nullopt) {
    place_in_rows(*rows, edges, target.random.fork("rows"), tensor);
  } else {
    sprinkle(*call, edges, target.random.fork("sprinkle"), tensor);
  }
  return tensor;
}

}  // namespace

Tensor generate_edges(const Target& target) {
  Tensor tensor = placed_edges(target);
  vary_nans(target, tensor);
  return tensor;
}

}  // namespace opgate::cases
