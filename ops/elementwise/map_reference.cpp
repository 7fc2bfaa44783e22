#include "ops/elementwise/map_reference.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <mutex>
#include <type_traits>
#include <utility>

#include "ops/elementwise/carry.hpp"
#include "support/os/parallel.hpp"
#include "support/os/simd.hpp"

namespace opgate::elementwise {
namespace {

/// Finds the element of one input that each element of the output reads.
class Source {
 public:
  Source(const Call& call, size_t slot) : slot_(slot) {
    const Shape& shape = call.in(slot).shape;
    const Shape& target = call.out().shape;
    dense_ = numel(shape) == numel(target);
    const Strides strides = broadcast_strides(shape, dense_strides(shape), target);
    const Strides steps = dense_strides(target);
    for (size_t dim = 0; dim < target.size(); ++dim) {
      if (strides[dim] == 0 || target[dim] == 1) continue;
      dims_.push_back({static_cast<uint32_t>(steps[dim]), static_cast<uint32_t>(target[dim]), strides[dim]});
    }
  }

  size_t slot() const { return slot_; }

  int64_t at(int64_t index) const {
    if (dense_) return index;
    int64_t found = 0;
    for (const Dim& dim : dims_) found += static_cast<uint32_t>(index) / dim.step % dim.size * dim.stride;
    return found;
  }

  /// The elements of `input` for consecutive elements of the output, from `first` on.
  void read(std::span<const double> input, int64_t first, std::span<double> values) const {
    for (int64_t done = 0; done < std::ssize(values);) {
      const int64_t index = first + done;
      const int64_t left = std::ssize(values) - done;
      const auto from = input.begin() + at(index);
      const Dim inner = dims_.empty() ? Dim{UINT32_MAX, 1, 0} : dims_.back();
      if (dense_ || inner.step == 1) {
        const int64_t count = dense_ ? left : std::min(left, inner.size - index % inner.size);
        std::copy_n(from, count, &values[done]);
        done += count;
      } else {
        const int64_t count = std::min(left, inner.step - index % inner.step);
        std::fill_n(&values[done], count, *from);
        done += count;
      }
    }
  }

 private:
  struct Dim {
    uint32_t step;
    uint32_t size;
    int64_t stride;
  };

  size_t slot_;
  bool dense_;
  std::vector<Dim> dims_;
};

/// Whether some value is smaller than `limit`, and is not +0, which flushing leaves as it is.
bool has_flushable(std::span<const double> values, double limit) {
  return vectorised([=] {
    return std::ranges::count_if(values, [=](double value) {
             return std::abs(value) < limit && std::bit_cast<uint64_t>(value) != 0;
           }) > 0;
  });
}

std::vector<Source> sources_of(const Call& call) {
  std::vector<Source> sources;
  for (size_t slot = 0; slot < call.inputs.size(); ++slot) {
    if (call.has(slot)) sources.emplace_back(call, slot);
  }
  return sources;
}

/// Allows the result of every combination of the integers that the inputs may have at one element. `slot`
/// counts the arguments that `values` already holds.
void allow_combinations(const Formula& formula, const Arguments<IntegerRange>& ranges, Integers values,
                        size_t slot, Expected& out, int64_t index) {
  constexpr std::array kMembers{&Integers::x, &Integers::y, &Integers::z};
  if (slot == kMembers.size()) {
    const std::optional<WideInteger> result = formula.integers(values);
    if (!result) out.set_unconstrained(index);
    const int64_t wrapped = wrap_integer(out.dtype(), static_cast<int64_t>(result.value_or(0)));
    if (!out.admits_integer(index, wrapped)) out.allow_integer(index, wrapped);
    return;
  }
  for (WideInteger value = ranges[slot].lowest; value <= ranges[slot].highest; ++value) {
    values.*kMembers[slot] = widened(values.dtype, static_cast<int64_t>(value));
    allow_combinations(formula, ranges, values, slot + 1, out, index);
  }
}

template <class R>
void carry_integer_ranges(const Formula& formula, Evaluation<R>& evaluation,
                          const Arguments<WideInteger>& scalars) {
  constexpr double kMostCombinations = 64;
  const std::vector<Source> sources = sources_of(evaluation.call);
  Expected& out = evaluation.out[0];
  Arguments<IntegerRange> ranges;
  for (size_t slot = 0; slot < kMaxArity; ++slot)
    ranges[slot] = {static_cast<int64_t>(scalars[slot]), static_cast<int64_t>(scalars[slot])};
  const Integers blank{0, 0, 0, evaluation.call.data_dtype(), evaluation.math.strict()};
  for (int64_t index = 0; index < out.numel(); ++index) {
    double combinations = 1;
    for (const Source& source : sources) {
      const IntegerRange range = evaluation.in[source.slot()].integer_range(source.at(index));
      ranges[source.slot()] = range;
      combinations *= static_cast<double>(WideInteger{range.highest} - range.lowest + 1);
    }
    if (combinations > kMostCombinations) {
      out.set_unconstrained(index);
    } else if (combinations > 1) {
      allow_combinations(formula, ranges, blank, 0, out, index);
    }
  }
}

template <class R>
void map_integers(const Formula& formula, Evaluation<R>& evaluation) {
  const DType dtype = evaluation.call.data_dtype();
  const std::vector<Source> sources = sources_of(evaluation.call);
  Arguments<WideInteger> scalars{};
  for (size_t slot = 0; slot < formula.scalars.size(); ++slot) {
    if (evaluation.call.has(slot)) continue;
    scalars[slot] = widened(dtype, wrap_integer(dtype, scalar_integer(formula.scalars[slot])));
  }
  Expected& out = evaluation.out[0];
  parallel_for(out.numel(), 4, [&](int64_t begin, int64_t end) {
    Arguments<WideInteger> values = scalars;
    for (int64_t index = begin; index < end; ++index) {
      for (const Source& source : sources) {
        values[source.slot()] = widened(dtype, evaluation.in[source.slot()].integer(source.at(index)));
      }
      const std::optional<WideInteger> result =
          formula.integers({values[0], values[1], values[2], dtype, evaluation.math.strict()});
      out.set_integer(index, static_cast<int64_t>(result.value_or(0)));
      if (!result) out.set_unconstrained(index);
    }
  });
  if (std::ranges::any_of(evaluation.in, [](const Input<R>& input) { return !input.radii().empty(); }))
    carry_integer_ranges(formula, evaluation, scalars);
}

template <class R>
class FloatMap {
 public:
  FloatMap(const Formula& formula, Evaluation<R>& evaluation)
      : formula_(formula),
        promoted_(promoted_dtype(evaluation.call)),
        math_(evaluation.math.precision().working_dtype(promoted_ == DType::f64),
              evaluation.math.precision()),
        in_(evaluation.in),
        out_(evaluation.out[0]),
        sources_(sources_of(evaluation.call)),
        output_is_wider_(is_float(out_.dtype()) && float_format(out_.dtype()).max_exponent >
                                                       float_format(math_.working()).max_exponent) {
    for (size_t slot = 0; slot < formula.scalars.size(); ++slot) {
      if (evaluation.call.has(slot)) {
        narrowed_[slot] = is_narrowed(evaluation.call, slot);
        flush_limits_[slot] = flush_limit(math_, in_[slot].dtype());
        if (narrowed_[slot])
          flush_limits_[slot] = std::max(flush_limits_[slot], flush_limit(math_, promoted_));
      } else {
        scalars_[slot] = scalar_real(formula.scalars[slot]);
      }
    }
  }

  void run() {
    std::mutex mutex;
    Others all;
    parallel_for(out_.numel(), 8, [&](int64_t begin, int64_t end) {
      Others others;
      expect_range(begin, end, others);
      const std::scoped_lock lock(mutex);
      all.insert(all.end(), others.begin(), others.end());
    });
    for (const auto& [index, number] : all) {
      if (is_float(out_.dtype())) {
        out_.allow(index, number);
      } else {
        out_.allow_integer(index, number.value != 0 ? 1 : 0);
      }
    }
  }

 private:
  /// Additional results that pass. They are collected first, because only one thread may add them to the
  /// output.
  using Others = std::vector<std::pair<int64_t, Ball<R>>>;

  struct Element {
    Arguments<R> values;
    Arguments<R> radii{};
    bool carries = false;
    /// One bit for each argument that a kernel may flush to zero, or whose zero may lose its sign.
    unsigned flushable = 0;
  };

  /// An integer is converted to the nearest f32. Under `vulkan` math it may be rounded up or down.
  Ball<R> converted(Ball<R> integer) const {
    const R nearest = round_to(DType::f32, integer.value);
    const bool exact = math_.strict() || nearest == integer.value;
    const R spacing = static_cast<R>(ulp(DType::f32, static_cast<double>(integer.magnitude())));
    // Up to 2^24, every integer within the radius is exact.
    const bool rounds = integer.radius == 0 ? !exact : spacing > 1;
    return {nearest, integer.radius + (rounds ? spacing : R{0})};
  }

  /// An operand of rank 0 is rounded to the promoted dtype. For a float result a kernel may also use it
  /// unrounded, as PyTorch's mul and div do. Under `vulkan` math it may be rounded up or down.
  Ball<R> narrowed(Ball<R> x) const {
    if (!std::isfinite(x.value) || x.is_unconstrained()) return x;
    const R nearest = round_to(promoted_, x.value);
    if (!math_.strict() || x.radius != 0) {
      return Arithmetic<R>::hull(nearest, round_to(promoted_, x.lower(), Rounding::down),
                                 round_to(promoted_, x.upper(), Rounding::up));
    }
    return is_float(out_.dtype()) ? Arithmetic<R>::hull(nearest, nearest, x.value) : Ball<R>{nearest};
  }

  Element read(int64_t index) const {
    Element element{scalars_};
    for (const Source& source : sources_) {
      const size_t slot = source.slot();
      const bool not_selected = formula_.trend == Trend::selection && element.radii[0] == 0 &&
                                slot == (element.values[0] != 0 ? size_t{2} : size_t{1});
      if (not_selected) continue;
      Ball<R> number = in_[slot][source.at(index)];
      if (!is_float(in_[slot].dtype())) number = converted(number);
      if (narrowed_[slot]) number = narrowed(number);
      element.values[slot] = number.value;
      element.radii[slot] = number.radius;
      element.carries = element.carries || number.radius != 0;
      // Vulkan may also ignore the sign of a zero.
      const bool changes = number.value != 0 || (!math_.strict() && std::signbit(number.value));
      if (std::abs(number.value) < flush_limits_[slot] && changes) element.flushable |= 1U << slot;
    }
    return element;
  }

  /// The two results of a selection whose condition may have either value.
  Answer<R> both_branches(const Element& element) const {
    const auto branch = [&](bool first) {
      const size_t slot = first ? 1 : 2;
      return Ball<R>{element.values[slot], element.radii[slot]};
    };
    return {branch(element.values[0] != 0), branch(element.values[0] == 0)};
  }

  Answer<R> answer_for(const Element& element) const {
    if (formula_.trend == Trend::selection && element.radii[0] != 0) return both_branches(element);
    Answer<R> answer = element.carries ? carry_radii(formula_, math_, element.values, element.radii)
                                       : formula_.floats(math_, element.values);
    if (output_is_wider_) answer.number = math_.operand(answer.number);
    // A kernel may flush the argument when it compares it, and then select the argument that was not flushed.
    if (element.flushable != 0 && is_float(out_.dtype()) && std::abs(answer.number.value) < math_.tiny()) {
      answer.number.radius = std::max(answer.number.radius, math_.tiny());
    }
    return answer;
  }

  /// Whether the operands are floats that the formula gets as they are.
  bool is_plain() const {
    const auto as_it_is = [&](const Source& source) {
      const Input<R>& input = in_[source.slot()];
      return is_float(input.dtype()) && input.radii().empty() && !narrowed_[source.slot()];
    };
    return is_float(out_.dtype()) && !output_is_wider_ && formula_.trend != Trend::selection &&
           std::ranges::all_of(sources_, as_it_is);
  }

  void expect_range(int64_t begin, int64_t end, Others& others) {
    if constexpr (std::is_same_v<R, double>) {
      if (is_plain()) return expect_in_runs(begin, end, others);
    }
    for (int64_t index = begin; index < end; ++index) expect(index, others);
  }

  /// Does what `expect` does, in a fraction of the time, and leaves it the runs that a kernel may flush.
  void expect_in_runs(int64_t begin, int64_t end, Others& others) {
    ElementRun run{};
    for (size_t slot = 0; slot < kMaxArity; ++slot) run.values[slot].fill(scalars_[slot]);
    for (int64_t first = begin; first < end; first += ElementRun::kMostElements) {
      run.count = std::min<size_t>(end - first, ElementRun::kMostElements);
      bool flushes = false;
      for (const Source& source : sources_) {
        const std::span<double> values(run.values[source.slot()].data(), run.count);
        source.read(in_[source.slot()].values(), first, values);
        flushes |= has_flushable(values, flush_limits_[source.slot()]);
      }
      if (flushes) {
        for (size_t k = 0; k < run.count; ++k) expect(first + static_cast<int64_t>(k), others);
        continue;
      }
      formula_.floats(math_, run);
      out_.set_run<double>(first, {run.numbers.data(), run.count});
      for (const auto& [k, number] : run.others) others.emplace_back(first + static_cast<int64_t>(k), number);
      run.others.clear();
    }
  }

  void expect(int64_t index, Others& others) {
    const Element element = read(index);
    const Answer<R> answer = answer_for(element);
    if (is_float(out_.dtype())) {
      out_.set(index, answer.number);
    } else {
      out_.set_integer(index, answer.number.value != 0 ? 1 : 0);
      if (answer.number.radius != 0) out_.set_unconstrained(index);
    }
    if (answer.other) others.emplace_back(index, *answer.other);
    for (unsigned subset = element.flushable; subset != 0; subset = (subset - 1) & element.flushable) {
      const Answer<R> with_signs = answer_for(flushed(element, subset, true));
      list(index, answer.number, with_signs, others);
      if (!math_.strict())
        list(index, with_signs.number, answer_for(flushed(element, subset, false)), others);
    }
  }

  static Element flushed(Element element, unsigned subset, bool keep_signs) {
    for (size_t slot = 0; slot < kMaxArity; ++slot) {
      R& value = element.values[slot];
      if ((subset >> slot & 1U) != 0) value = keep_signs ? std::copysign(R{0}, value) : R{0};
    }
    return element;
  }

  static void list(int64_t index, Ball<R> first, const Answer<R>& answer, Others& others) {
    const bool known = same_value(answer.number.value, first.value) && answer.number.radius <= first.radius;
    if (!known) others.emplace_back(index, answer.number);
    if (answer.other) others.emplace_back(index, *answer.other);
  }

  const Formula& formula_;
  DType promoted_;
  Arithmetic<R> math_;
  const std::vector<Input<R>>& in_;
  Expected& out_;
  std::vector<Source> sources_;
  /// The output dtype has a larger range than the dtype in which the kernel computes.
  bool output_is_wider_;
  Arguments<R> scalars_{};
  Arguments<R> flush_limits_{};
  Arguments<bool> narrowed_{};
};

}  // namespace

template <class R>
void evaluate_map(const Formula& formula, Evaluation<R>& evaluation) {
  if (!is_float(evaluation.call.data_dtype()) && formula.integers) {
    map_integers(formula, evaluation);
  } else {
    FloatMap<R>(formula, evaluation).run();
  }
}

template void evaluate_map(const Formula&, Evaluation<double>&);
template void evaluate_map(const Formula&, Evaluation<WideFloat>&);

}  // namespace opgate::elementwise
