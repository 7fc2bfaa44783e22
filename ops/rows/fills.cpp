#include "ops/rows/fills.hpp"

#include <algorithm>
#include <utility>

#include "ops/graph/exact.hpp"

namespace opgate::reduce {
namespace {

/// A logit whose exponential is zero even in f64. Every float dtype holds it exactly.
constexpr double kVanishingLogit = -1024;

template <class ValueAt>
void fill_rows(const Rows& rows, Tensor& x, ValueAt value_at) {
  rows.for_each([&](int64_t row, Indices indices) {
    for (int64_t k = 0; k < rows.length(); ++k) x.set_real(indices[k], value_at(row, k));
  });
}

/// Sets the two ends of each row, and about `expected` more elements, to `spike(random)`. The other elements
/// are `background`.
template <class Spike>
void fill_spikes(const Rows& rows, Tensor& x, Random random, int64_t expected, double background,
                 Spike spike) {
  const int64_t length = rows.length();
  const auto spacing = static_cast<uint64_t>(ceil_div(length, expected));
  fill_rows(rows, x, [&](int64_t row, int64_t k) {
    Random draw = random.fork(static_cast<uint64_t>(row * length + k));
    return k == 0 || k == length - 1 || draw.next() % spacing == 0 ? spike(draw) : background;
  });
}

bool fill_terms(const Rows& rows, ExactKind kind, Random random, Tensor& x) {
  const ExactFactors terms = ExactFactors::terms(kind, rows.length(), x.dtype(), random);
  if (!terms.suits()) return false;
  fill_rows(rows, x, [&](int64_t row, int64_t k) { return terms.left(row, k); });
  return true;
}

}  // namespace

int64_t probe_column(int64_t row, int64_t rows, int64_t length, Random random) {
  if (rows >= length || row == 0) return length - 1 - row % length;
  if (row == 1 || row >= rows) return 0;
  const auto part_start = [&](int64_t part) { return part * length / (rows - 2); };
  return random.fork(static_cast<uint64_t>(row)).between(part_start(row - 2), part_start(row - 1) - 1);
}

ExactFill sum_fill(RowsOf rows) {
  return [rows = std::move(rows)](const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
    return fill_terms(rows(call), kind, random, inputs[0]);
  };
}

ExactFill moment_fill(RowsOf rows) {
  return [rows = std::move(rows)](const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
    if (kind != ExactKind::mantissa || !is_float(inputs[0].dtype()))
      return fill_terms(rows(call), kind, random, inputs[0]);
    // The error bound grows with the row's length and with the number of spikes. A longer row gets fewer
    // spikes, so that each one still exceeds the bound.
    const Rows moments = rows(call);
    const int64_t spikes = std::clamp<int64_t>((1 << 20) / (moments.length() + 1), 16, 256);
    fill_spikes(moments, inputs[0], random, spikes, 0,
                [](Random& draw) { return (8 + 8 * draw.unit()) * (draw.chance(0.25) ? -1 : 1); });
    return true;
  };
}

ExactFill logit_fill(RowsOf rows) {
  return [rows = std::move(rows)](const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
    if (!is_float(inputs[0].dtype())) return kind == ExactKind::small;
    const Rows logits = rows(call);
    const int64_t length = logits.length();
    if (kind == ExactKind::mantissa) {
      fill_spikes(logits, inputs[0], random, 8, kVanishingLogit, [](Random& draw) { return -draw.unit(); });
      return true;
    }
    fill_rows(logits, inputs[0], [&](int64_t row, int64_t k) {
      if (kind == ExactKind::cancel)
        return k == probe_column(row, logits.count(), length, random) ? 1 : kVanishingLogit;
      return k != length - 1 && random.at(static_cast<uint64_t>(row * length + k)) % 8 == 0 ? kVanishingLogit
                                                                                            : 0;
    });
    return true;
  };
}

ExactFill product_fill(RowsOf rows) {
  return [rows = std::move(rows)](const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
    Tensor& x = inputs[0];
    if (kind != ExactKind::small || x.dtype() == DType::boolean) return kind == ExactKind::small;
    // A lost integer factor changes the result, because a product of odd numbers never wraps to zero. A lost
    // float factor changes the sign.
    const double unit = is_unsigned_integer(x.dtype()) ? 3 : -1;
    const double spike = is_float(x.dtype()) ? 1.5 : 5;
    fill_spikes(rows(call), x, random, 4, unit, [&](Random&) { return spike; });
    return true;
  };
}

}  // namespace opgate::reduce
