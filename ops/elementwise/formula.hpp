#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/tensor/wide_float.hpp"
#include "support/os/simd.hpp"

namespace opgate::elementwise {

/// A formula has up to this many arguments: an op's inputs, and then its scalar attributes.
constexpr size_t kMaxArity = 4;
template <class T>
using Arguments = std::array<T, kMaxArity>;

/// What a correct kernel may give for one element. A truth value is 0 or 1.
template <class R>
struct Answer {
  Answer(R exact) : number{exact} {}
  Answer(Ball<R> bounded, std::optional<Ball<R>> second = {}) : number(bounded), other(second) {}

  Ball<R> number;
  /// A second result that passes, such as the value on the other side of a discontinuity. Values between the
  /// two results do not pass.
  std::optional<Ball<R>> other;
};

template <class R>
bool same_value(R a, R b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

/// The arguments and the answers of consecutive elements.
struct ElementRun {
  static constexpr size_t kMostElements = 256;

  size_t count = 0;
  Arguments<std::array<double, kMostElements>> values;
  std::array<Ball<double>, kMostElements> numbers;
  /// The second results, each with its position in the run.
  std::vector<std::pair<size_t, Ball<double>>> others;
};

/// The float form of an op: a generic lambda that takes an `Arithmetic<R>` and exact arguments of type R, and
/// returns anything that converts to an Answer. The caller handles flushed inputs and the inputs' error
/// bounds.
class FloatRule {
 public:
  FloatRule() = default;
  template <class Lambda>
    requires std::is_empty_v<Lambda>
  FloatRule(Lambda /*lambda*/)
      : narrow_(apply<Lambda, double>), wide_(apply<Lambda, WideFloat>), run_(apply_to_run<Lambda>) {}

  Answer<double> operator()(const Arithmetic<double>& math, const Arguments<double>& values) const {
    return narrow_(math, values);
  }
  Answer<WideFloat> operator()(const Arithmetic<WideFloat>& math, const Arguments<WideFloat>& values) const {
    return wide_(math, values);
  }
  /// Appends to `run.others`.
  void operator()(const Arithmetic<double>& math, ElementRun& run) const { run_(math, run); }

 private:
  template <class Lambda, class R>
  [[gnu::always_inline, gnu::flatten]] static Answer<R> apply(const Arithmetic<R>& math,
                                                              const Arguments<R>& values) {
    const auto [x, y, z, w] = values;
    if constexpr (std::invocable<Lambda, const Arithmetic<R>&, R>) {
      return Lambda{}(math, x);
    } else if constexpr (std::invocable<Lambda, const Arithmetic<R>&, R, R>) {
      return Lambda{}(math, x, y);
    } else if constexpr (std::invocable<Lambda, const Arithmetic<R>&, R, R, R>) {
      return Lambda{}(math, x, y, z);
    } else {
      return Lambda{}(math, x, y, z, w);
    }
  }

  template <class Lambda>
  static void apply_to_run(const Arithmetic<double>& math, ElementRun& run) {
    vectorised([&math, &run] {
      const auto& [x, y, z, w] = run.values;
      // With local variables, the compiler sees that the loop's stores change nothing that it reads.
      const Arithmetic<double> own = math;  // NOLINT(performance-unnecessary-copy-initialization)
      std::array<double, ElementRun::kMostElements> values;
      std::array<double, ElementRun::kMostElements> radii;
      for (size_t k = 0; k < run.count; ++k) {
        const Answer<double> answer = apply<Lambda, double>(own, {x[k], y[k], z[k], w[k]});
        values[k] = answer.number.value;
        radii[k] = answer.number.radius;
        if (answer.other) run.others.emplace_back(k, *answer.other);
      }
      for (size_t k = 0, count = run.count; k < count; ++k) run.numbers[k] = {values[k], radii[k]};
    });
  }

  template <class R>
  using Pointer = Answer<R> (*)(const Arithmetic<R>&, const Arguments<R>&);
  Pointer<double> narrow_ = nullptr;
  Pointer<WideFloat> wide_ = nullptr;
  void (*run_)(const Arithmetic<double>&, ElementRun&) = nullptr;
};

/// The value of an integer that is stored in an int64_t. A u64 is stored by its bits.
inline WideInteger widened(DType dtype, int64_t carried) {
  return dtype == DType::u64 ? WideInteger{static_cast<uint64_t>(carried)} : WideInteger{carried};
}

/// The arguments for one element of an op on integers or bools.
struct Integers {
  WideInteger x, y, z;
  DType dtype;
  bool strict;
};

/// Gives the result, which is then wrapped to the dtype, or nothing where the op is undefined.
using IntegerRule = std::function<std::optional<WideInteger>(const Integers&)>;

/// How a formula changes with its arguments. This decides how an input's error bound is propagated.
enum class Trend : uint8_t {
  smooth,     ///< Monotonic, except that it may turn at zero and at `Formula::turn`.
  periodic,   ///< Monotonic between multiples of pi / 2.
  steps,      ///< Monotonic, with discontinuities.
  truth,      ///< It gives a bool, which changes at zero or where the arguments are equal.
  sawtooth,   ///< A remainder of the first argument, which is never larger than the second.
  selection,  ///< The first argument selects the second or the third.
};

/// What an op does to each element.
struct Formula {
  FloatRule floats;
  /// If this is empty, integer inputs are rounded to f32, and the result is f32.
  IntegerRule integers;
  Trend trend = Trend::smooth;
  /// The position of the formula's minimum or maximum, if it has one that is not at zero.
  WideFloat turn = 0;
  /// The name of the GLSL function, without its prefix `op_`. The default is the op's name.
  std::string function;
  /// The formula's arguments, with `none` in the place of each tensor. In a Row, list only the constants that
  /// follow the attributes.
  std::vector<AttrValue> scalars;
};

/// One elementwise op, as a row of a table.
struct Row {
  std::string name;
  DTypeSet dtypes;
  Formula formula;
  std::string bound;
  /// The default range of each float input. The last range is also used for any further inputs.
  std::vector<Domain> domains{{-10, 10}};
  std::vector<std::string> aliases;
  std::vector<AttrSpec> attrs;
  /// Adapts the formula to a call's attributes and dtypes. Throws Error if the op does not allow the call.
  void (*adapt)(const Call&, Formula&) = nullptr;
  /// Rewrites the attributes to their plain form, before anything else reads them.
  void (*normalize)(Call&) = nullptr;
  /// The default range of an integer input, for an op with an integer rule.
  std::optional<Domain> (*integer_domain)(DType, size_t input) = nullptr;
  /// If this is empty, the op has the usual inputs of its family.
  std::vector<Operand> inputs;
};

constexpr const char* kExact = "exact";
constexpr auto kSame = [](const Integers& n) { return n.x; };

/// The dtype that a call's data inputs are converted to. As in PyTorch, inputs of rank 0 count only if all
/// the data inputs have rank 0.
DType promoted_dtype(const Call& call);

/// Whether an input is a float of rank 0 that is rounded to `promoted_dtype` before the op.
bool is_narrowed(const Call& call, size_t input);

/// The default range for integers that should often be zero, or equal.
std::optional<Domain> around_zero(DType dtype, size_t input);

std::vector<Row> joined(std::initializer_list<std::vector<Row>> tables);

std::vector<Row> unary_rows();
std::vector<Row> activation_rows();
std::vector<Row> arithmetic_rows();
std::vector<Row> logic_rows();
Op cast_op();

/// Builds the op record for a row.
Op make_op(Row row, std::string family, std::vector<Operand> inputs);

}  // namespace opgate::elementwise
