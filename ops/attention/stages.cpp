#include "ops/attention/stages.hpp"

#include <algorithm>
#include <cmath>

#include "ops/graph/op.hpp"
#include "ops/numerics/narrowing.hpp"
#include "ops/tensor/blocks.hpp"

namespace opgate::attention {
namespace {

/// A kernel with narrow weights or sums may subtract up to ln(16) more than the maximum, against overflow.
constexpr int kHeadroom = 16;
/// The rescalings that merge the sums of lanes, subgroups and parts of the keys, add the sink and normalise.
constexpr int64_t kMerges = 8;
/// The roundings of a quantised query besides that of its code: the scale's product, the block's scale, its
/// inverse, and the product with that.
constexpr int kQuantisingSteps = 4;

/// The least precise float format to which the kernel may round an input, if there is one.
template <class R>
std::optional<FloatFormat> rounded_format(const Input<R>& input) {
  std::optional<FloatFormat> least;
  for (const Narrowing to : input.roundings()) {
    const std::optional<DType> dtype = float_dtype(to);
    if (dtype && (!least || float_format(*dtype).digits < least->digits)) least = float_format(*dtype);
  }
  return least;
}

template <class R>
std::vector<double> offsets_of(const Evaluation<R>& e, Slot slot) {
  const std::optional<BlockFields> fields = fields_of(e.call.in(slot).format(), e.in[slot].tensor());
  if (!fields) return {};
  std::vector<double> offsets(fields->codes.size());
  for (size_t index = 0; index < offsets.size(); ++index) {
    const size_t group = index / fields->group;
    const double offset = std::abs(fields->scales[group]) * fields->code_offset +
                          (fields->minimums.empty() ? 0 : std::abs(fields->minimums[group]));
    offsets[index] = std::isfinite(offset) ? offset : 0;
  }
  return offsets;
}

/// Calls `visit(position in the rows, index in the tensor)` for each element, after giving the rows radii.
template <class R, class Visit>
void widen_each(matmul::Rows<R>& rows, const Visit& visit) {
  rows.radii.resize(rows.values.size());
  for (int64_t row = 0, at = 0; row < rows.slab.rows; ++row) {
    for (int64_t k = 0; k < rows.slab.length; ++k, ++at) visit(at, rows.slab.index(row, k));
  }
}

/// A kernel that rounds a block operand to a float format may also decode it in that format.
template <class R>
R decoding_epsilon(const Input<R>& input) {
  const std::optional<FloatFormat> format = rounded_format(input);
  return format ? 2 * format->epsilon : 0;
}

/// Widens the bounds of queries that are scaled and then quantised in blocks, in f16 at worst.
template <class R>
void allow_scaled_codes(matmul::Rows<R>& rows, int64_t block, R prescale) {
  const FloatFormat& half = float_format(DType::f16);
  const int64_t length = rows.slab.length;
  for (int64_t first = 0, end = 0; first < std::ssize(rows.sizes); first = end) {
    end = std::min(first + block, first - first % length + length);
    const R largest = *std::max_element(&rows.sizes[first], rows.sizes.data() + end);
    const R step = largest / 127;
    for (int64_t at = first; at < end; ++at) {
      const R size = rows.sizes[at];
      // The largest element's code is 127, and that of a zero is 0.
      const R code_error = size == largest || size == 0 ? 0 : step / 2;
      const R error =
          step * prescale < half.min_normal ? size : code_error + kQuantisingSteps * half.epsilon * size;
      rows.radii[at] = std::max(rows.radii[at], error);
    }
  }
}

/// The most times that the maximum rises, over the logits from any start to the end.
template <class Range>
int64_t longest_ascent(const Range& backward) {
  std::vector<double> peaks;
  size_t longest = 0;
  for (const auto& logit : backward) {
    if (!std::isfinite(logit.value)) continue;
    while (!peaks.empty() && peaks.back() <= logit.value) peaks.pop_back();
    peaks.push_back(static_cast<double>(logit.value));
    longest = std::max(longest, peaks.size());
  }
  return static_cast<int64_t>(longest);
}

}  // namespace

std::vector<std::string> attention_stages() { return {"scores", "weights", "total", "output"}; }

template <class R>
Stages<R>::Stages(const Evaluation<R>& e, const Geometry& geometry)
    : scores(e.stage("scores")),
      total(e.stage("total")),
      output(e.stage("output")),
      weights(float_format(e.operands.value_or(DType::f64))),
      prescale(std::abs(geometry.scale) / (geometry.softcap != 0 ? geometry.softcap : 1)),
      e_(&e),
      key_count_(geometry.keys),
      key_offsets_(offsets_of(e, key)),
      value_offsets_(offsets_of(e, value)) {
  const auto may_round_to = [this](const FloatFormat& format) {
    if (format.digits < weights.digits) weights = format;
  };
  for (const Slot slot : {query, key, value}) {
    may_round_to(float_format(e.in[slot].dtype()));
    may_round_to(rounded_format(e.in[slot]).value_or(weights));
  }
  for (const std::string& stage : attention_stages()) {
    if (!is_narrow(e.stage(stage))) continue;
    may_round_to(float_format(e.stage(stage).working()));
    headroom = kHeadroom;
  }
}

template <class R>
matmul::Rows<R> Stages<R>::queries(const matmul::Slab& slab) const {
  const Input<R>& input = e_->in[query];
  matmul::Rows<R> rows(e_->math, input, slab);
  const auto names_query = [this](const InputRounding& rounding) {
    return rounding.names(query, e_->call.op->input(query).name);
  };
  if (std::ranges::none_of(e_->precision.inputs, names_query) || prescale == 0) return rows;

  // A query that is scaled first is inexact even if the format holds the query itself.
  rows.radii.resize(rows.values.size());
  for (const Narrowing to : input.roundings()) {
    const std::optional<DType> dtype = float_dtype(to);
    if (!dtype) {
      allow_scaled_codes(rows, block_length(to), prescale);
      continue;
    }
    const FloatFormat& format = float_format(*dtype);
    for (size_t at = 0; at < rows.sizes.size(); ++at) {
      const R size = rows.sizes[at] + rows.radii[at];
      rows.radii[at] += size * prescale < 2 * format.min_normal ? size : format.epsilon * size;
      if (2 * size * prescale > format.max) rows.radii[at] = e_->math.max();
    }
  }
  return rows;
}

template <class R>
matmul::Rows<R> Stages<R>::keys(const matmul::Slab& slab) const {
  matmul::Rows<R> rows(e_->math, e_->in[key], slab);
  if (key_offsets_.empty()) return rows;
  const R decoding = decoding_epsilon(e_->in[key]);
  // A q8_1 query holds the sum of each block as an f16, and the offset is multiplied by that.
  const bool rounded_sums = std::ranges::count(e_->in[query].roundings(), Narrowing::q8_1) > 0;
  const R summing = rounded_sums ? 2 * float_format(DType::f16).epsilon : 0;
  widen_each(rows, [&](int64_t at, int64_t index) {
    const R offset = key_offsets_[index];
    rows.radii[at] += decoding * (rows.sizes[at] + offset) + summing * offset;
    // The stored codes and the offsets may be summed separately.
    rows.sizes[at] += 2 * offset;
  });
  return rows;
}

template <class R>
matmul::Rows<R> Stages<R>::values(const matmul::Slab& slab) const {
  matmul::Rows<R> rows(e_->math, e_->in[value], slab);
  if (value_offsets_.empty()) return rows;
  const R decoding = decoding_epsilon(e_->in[value]);
  const R summing = std::expm1(static_cast<R>(2 * key_count_ + 4) * e_->math.epsilon());
  widen_each(rows, [&](int64_t at, int64_t index) {
    const R offset = value_offsets_[index];
    // A value of zero decodes exactly: its two terms are equal, so they round alike.
    if (rows.sizes[at] != 0) rows.radii[at] += decoding * (rows.sizes[at] + offset);
    rows.radii[at] += 2 * summing * offset;
  });
  return rows;
}

template <class R>
int64_t count_rescalings(std::span<const Ball<R>> logits) {
  const std::vector<Ball<R>> reversed(logits.rbegin(), logits.rend());
  return std::min<int64_t>(std::max(longest_ascent(logits), longest_ascent(reversed)) + kMerges,
                           std::ssize(logits) + 1);
}

template struct Stages<double>;
template struct Stages<WideFloat>;
template int64_t count_rescalings(std::span<const Ball<double>>);
template int64_t count_rescalings(std::span<const Ball<WideFloat>>);

}  // namespace opgate::attention
