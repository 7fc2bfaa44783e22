// The operations in which the lanes of a subgroup exchange values.
#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/interpreter/execute/machine.hpp"

namespace opgate::interpreter {
namespace {

/// One factor or the accumulator of a matrix product, in row-major order.
struct Matrix {
  std::vector<double> values;  ///< Integers of 32 bits are exact in a double.
  std::vector<std::optional<OriginId>> undefined;
  bool any_undefined = false;
};

/// The origin of an undefined term of one sum. An integer zero cancels any factor; a float zero does not,
/// since the other factor may be NaN.
std::optional<OriginId> undefined_term(const MatrixProduct& shape, const Matrix& a, const Matrix& b,
                                       uint32_t row, uint32_t column) {
  for (uint32_t k = 0; k < shape.k && (a.any_undefined || b.any_undefined); ++k) {
    const size_t left = row * shape.k + k;
    const size_t right = k * shape.n + column;
    const bool cancels = !is_real(shape.formats[0]) && ((!a.undefined[left] && a.values[left] == 0) ||
                                                        (!b.undefined[right] && b.values[right] == 0));
    if (!cancels && (a.undefined[left] || b.undefined[right]))
      return a.undefined[left] ? a.undefined[left] : b.undefined[right];
  }
  return std::nullopt;
}

uint64_t integer_sum(const MatrixProduct& shape, const std::array<Matrix, 3>& in, uint32_t row,
                     uint32_t column) {
  const auto integer = [](double value) { return static_cast<uint64_t>(static_cast<int64_t>(value)); };
  uint64_t sum = integer(in[2].values[row * shape.n + column]);
  for (uint32_t k = 0; k < shape.k; ++k)
    sum += integer(in[0].values[row * shape.k + k]) * integer(in[1].values[k * shape.n + column]);
  if (!shape.saturates) return sum;
  const int64_t lowest = shape.is_signed[3] ? std::numeric_limits<int32_t>::min() : 0;
  return static_cast<uint64_t>(
      std::clamp(static_cast<int64_t>(sum), lowest, lowest + std::numeric_limits<uint32_t>::max()));
}

}  // namespace

Lanes Machine::take_cluster(Lanes& rest, uint32_t width) {
  const uint32_t end = (rest[0] / width + 1) * width;
  const Lanes taken(rest.begin(),
                    std::ranges::lower_bound(rest.first(std::min<size_t>(width, rest.size())), end));
  rest = rest.subspan(taken.size());
  return taken;
}

void Machine::run_subgroups(const Instruction& instruction, const Slot* slots) {
  for (uint32_t i = 0; i < instruction.results; ++i) tainted_[slots[i]] = 0;
  if (instruction.op != Op::elect && !histories_.empty()) races_.meet(rows_.active);
  const uint32_t cluster = instruction.op == Op::reduce ? program_.reductions[instruction.detail].cluster : 0;
  for (Lanes rest = rows_.active; !rest.empty();) {
    const Lanes lanes = take_cluster(rest, cluster == 0 ? subgroup_size_ : std::min(cluster, subgroup_size_));
    switch (instruction.op) {
      case Op::elect:
        for (const uint16_t lane : lanes) rows_[slots[0]][lane] = lane == lanes[0];
        break;
      case Op::ballot: ballot(slots, lanes); break;
      case Op::reduce: reduce(instruction, slots, lanes); break;
      case Op::matrix_product: multiply_matrices(instruction, slots, lanes); break;
      default: shuffle(instruction, slots, lanes);
    }
  }
}

void Machine::shuffle(const Instruction& instruction, const Slot* slots, Lanes lanes) {
  const bool indexed = instruction.op == Op::shuffle;
  const Slot* words = slots + instruction.results + (indexed ? 1 : 0);
  const uint32_t first = lanes[0] / subgroup_size_ * subgroup_size_;
  std::optional<OriginId> inactive;
  for (const uint16_t lane : lanes) {
    const Tracked index = indexed ? tracked(words - 1, false, lane) : Tracked{{lanes[0] - first}};
    const auto source = static_cast<uint32_t>(first + index.bits.value);
    Tracked failure{{0, ~0U}, index.origin};
    const bool missing = index.bits.value >= subgroup_size_ || !active_.mask().has(source);
    if (missing && index.bits.undefined == 0) {
      if (!inactive) inactive = inspector_.made(Cause::inactive_lane, "", spot(instruction.site, lane));
      failure.origin = *inactive;
    }
    for (uint32_t i = 0; i < instruction.results; ++i)
      set_tracked(slots + i, false, lane,
                  missing || index.bits.undefined != 0 ? failure : tracked(words + i, false, source));
  }
}

void Machine::ballot(const Slot* slots, Lanes lanes) {
  std::array<Tracked, 4> words{};
  for (const uint16_t lane : lanes) {
    const Tracked vote = tracked(slots + 4, false, lane);
    const uint32_t bit = lane & (subgroup_size_ - 1);
    Tracked& word = words[bit / 32];
    word.bits.value |= (vote.bits.value & 1) << bit % 32;
    word.bits.undefined |= (vote.bits.undefined & 1) << bit % 32;
    if ((vote.bits.undefined & 1) != 0) word.origin = vote.origin;
  }
  for (size_t i = 0; i < words.size(); ++i) {
    for (const uint16_t lane : lanes) set_tracked(slots + i, false, lane, words[i]);
  }
}

void Machine::reduce(const Instruction& instruction, const Slot* slots, Lanes lanes) {
  const Reduction& reduction = program_.reductions[instruction.detail];
  const bool wide = is_wide(instruction.format);
  const Slot* value = slots + instruction.results;
  const bool backwards = launch_.device.reverse_order && reduction.kind == Reduction::Kind::total;
  Tracked total = tracked(value + instruction.results, wide, lanes[0]);
  for (size_t turn = 0; turn < lanes.size(); ++turn) {
    const uint16_t lane = lanes[backwards ? lanes.size() - 1 - turn : turn];
    if (reduction.kind == Reduction::Kind::exclusive) set_tracked(slots, wide, lane, total);
    Tracked term = tracked(value, wide, lane);
    if (term.bits.undefined != 0) term.origin = read_at(term.origin, instruction.site, lane);
    total = turn == 0 ? term : combine(reduction.combine, instruction.format, total, term);
    if (reduction.kind == Reduction::Kind::inclusive) set_tracked(slots, wide, lane, total);
  }
  if (reduction.kind != Reduction::Kind::total) return;
  for (const uint16_t lane : lanes) set_tracked(slots, wide, lane, total);
}

void Machine::multiply_matrices(const Instruction& instruction, const Slot* slots, Lanes lanes) {
  const MatrixProduct& shape = program_.products[instruction.detail];
  const std::array<std::pair<uint32_t, uint32_t>, 3> sizes{
      {{shape.m, shape.k}, {shape.k, shape.n}, {shape.m, shape.n}}};
  const auto element = [&](size_t matrix, uint32_t lane, uint32_t index) {
    return matrix_element(launch_.device.matrix_by_columns, sizes[matrix].first, sizes[matrix].second,
                          subgroup_size_, lane & (subgroup_size_ - 1), index);
  };
  std::optional<OriginId> inactive;
  if (lanes.size() < subgroup_size_)
    inactive = inspector_.made(Cause::inactive_lane, "", spot(instruction.site, lanes[0]));
  std::array<Matrix, 3> in;
  const Slot* slot = slots + instruction.results;
  for (size_t matrix = 0; matrix < 3; ++matrix) {
    const uint32_t count = sizes[matrix].first * sizes[matrix].second;
    const Format format = shape.formats[matrix];
    in[matrix] = {std::vector<double>(count), std::vector(count, inactive), inactive.has_value()};
    for (uint32_t index = 0; index < count / subgroup_size_; ++index, ++slot) {
      for (const uint16_t lane : lanes) {
        const Tracked value = tracked(slot, false, lane);
        const uint32_t at = element(matrix, lane, index);
        in[matrix].values[at] =
            is_real(format)           ? real_from_bits(format, value.bits.value, rules_[format].flush)
            : shape.is_signed[matrix] ? static_cast<double>(static_cast<int32_t>(value.bits.value))
                                      : static_cast<double>(value.bits.value);
        in[matrix].undefined[at] = value.bits.undefined != 0
                                       ? std::optional(read_at(value.origin, instruction.site, lane))
                                       : std::nullopt;
        in[matrix].any_undefined |= value.bits.undefined != 0;
      }
    }
  }
  const Format format = instruction.result;
  for (uint32_t index = 0; index < instruction.results; ++index) {
    for (const uint16_t lane : lanes) {
      const uint32_t at = element(2, lane, index);
      const uint32_t row = at / shape.n;
      const uint32_t column = at % shape.n;
      uint64_t bits = 0;
      if (is_real(format)) {
        double sum = in[2].values[at];
        for (uint32_t k = 0; k < shape.k; ++k)
          sum += in[0].values[row * shape.k + k] * in[1].values[k * shape.n + column];
        // The number just before the sum, seen from zero.
        const bool low = launch_.device.matrix_products_low &&
                         std::isfinite(real_from_bits(format, real_to_bits(format, sum)));
        bits = low ? real_to_bits(format, std::nextafter(sum, std::copysign(0.0, sum)),
                                  {true, rules_[format].flush})
                   : real_to_bits(format, sum, rules_[format]);
      } else {
        bits = integer_sum(shape, in, row, column);
      }
      const std::optional<OriginId> origin =
          in[2].undefined[at] ? in[2].undefined[at] : undefined_term(shape, in[0], in[1], row, column);
      set_tracked(slots + index, false, lane, {{bits, origin ? ~0U : 0}, origin.value_or(0)});
    }
  }
}

}  // namespace opgate::interpreter
