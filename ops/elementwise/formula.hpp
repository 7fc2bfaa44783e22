#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "ops/graph/op.hpp"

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
  /// A second result that passes, though what lies between does not: the far side of a jump, say.
  std::optional<Ball<R>> other;
};

template <class R>
bool same_value(R a, R b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

/// An op on floats: a generic lambda that takes an `Arithmetic<R>` and exact arguments of type R, and returns
/// anything that makes an Answer. Flushed inputs and carried radii are the caller's concern.
class FloatRule {
 public:
  FloatRule() = default;
  template <class Lambda>
    requires std::is_empty_v<Lambda>
  FloatRule(Lambda /*lambda*/) : narrow_(apply<Lambda, double>), wide_(apply<Lambda, long double>) {}

  Answer<double> operator()(const Arithmetic<double>& math, const Arguments<double>& values) const {
    return narrow_(math, values);
  }
  Answer<long double> operator()(const Arithmetic<long double>& math,
                                 const Arguments<long double>& values) const {
    return wide_(math, values);
  }

 private:
  template <class Lambda, class R>
  static Answer<R> apply(const Arithmetic<R>& math, const Arguments<R>& values) {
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

  template <class R>
  using Pointer = Answer<R> (*)(const Arithmetic<R>&, const Arguments<R>&);
  Pointer<double> narrow_ = nullptr;
  Pointer<long double> wide_ = nullptr;
};

/// Holds the true value of every integer dtype.
using Wide = __int128;

/// The value of an integer as the core carries it.
inline Wide widened(DType dtype, int64_t carried) {
  return dtype == DType::u64 ? Wide{static_cast<uint64_t>(carried)} : Wide{carried};
}

/// The arguments for one element of an op on integers or bools.
struct Integers {
  Wide x, y, z;
  DType dtype;
  bool strict;
};

/// Gives the result, which is then wrapped to the dtype, or nothing where the op is undefined.
using IntegerRule = std::function<std::optional<Wide>(const Integers&)>;

/// How a formula moves with its arguments, which says how a radius is carried through it.
enum class Trend : uint8_t {
  smooth,     ///< Monotonic, but for zero and `Formula::turn`.
  periodic,   ///< Monotonic between multiples of pi / 2.
  steps,      ///< Monotonic, with jumps.
  truth,      ///< It gives a bool, which changes at zero or where the arguments are equal.
  sawtooth,   ///< It can carry no radius.
  selection,  ///< It gives its second argument or its third, as the first says.
};

/// What an op does to each element.
struct Formula {
  FloatRule floats;
  /// With no rule, integers are rounded to f32, and the result is f32.
  IntegerRule integers;
  Trend trend = Trend::smooth;
  /// Where it has an extreme, if not at zero.
  long double turn = 0;
  /// The GLSL function is `op_` and this; by default, the op's name.
  std::string function;
  /// The arguments, with none in the place of each tensor. In a row, those that follow the attributes.
  std::vector<AttrValue> scalars;
};

/// One op.
struct Row {
  std::string name;
  DTypeSet dtypes;
  Formula formula;
  std::string bound;
  /// The default range of each input, as a float; the last also serves those after it.
  std::vector<Domain> domains{{-10, 10}};
  std::vector<std::string> aliases;
  std::vector<AttrSpec> attrs;
  /// Changes the formula where attributes or dtypes call for it. Throws Error for what the op forbids.
  void (*adapt)(const Call&, Formula&) = nullptr;
  /// The default range of an integer input, for an op with an integer rule.
  std::optional<Domain> (*integer_domain)(DType, size_t input) = nullptr;
  /// By default, those of its family.
  std::vector<Operand> inputs;
};

constexpr const char* kExact = "exact";
constexpr auto kSame = [](const Integers& n) { return n.x; };

/// The default range for integers that should often be zero, or equal.
std::optional<Domain> around_zero(DType dtype, size_t input);

std::vector<Row> joined(std::initializer_list<std::vector<Row>> tables);

std::vector<Row> unary_rows();
std::vector<Row> activation_rows();
std::vector<Row> arithmetic_rows();
std::vector<Row> logic_rows();
Op cast_op();

/// The record of a row.
Op make_op(Row row, std::string family, std::vector<Operand> inputs);

}  // namespace opgate::elementwise
