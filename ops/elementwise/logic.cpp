#include <functional>
#include <utility>

#include "ops/elementwise/formula.hpp"
#include "support/error.hpp"

namespace opgate::elementwise {
namespace {

/// An op that gives a bool. Several such ops share one GLSL function, and the truth table `table` selects the
/// op.
template <class Test>
Row test_row(const char* name, const char* function, int64_t table,
             const std::vector<std::string>& aliases = {}) {
  return {.name = name,
          .dtypes = kAllDTypes,
          .formula = {.floats = [](auto&, auto a, auto b) { return Test{}(a, b); },
                      .integers = [](const Integers& n) { return Test{}(n.x, n.y); },
                      .trend = Trend::truth,
                      .function = function,
                      .scalars = {table}},
          .bound = kExact,
          .aliases = aliases,
          .integer_domain = around_zero};
}

struct LogicalXor {
  template <class T>
  bool operator()(T a, T b) const {
    return (a != 0) != (b != 0);
  }
};

template <class Bitwise>
Row bitwise_row(const char* name, const char* alias) {
  return {.name = name,
          .dtypes = kIntegers | kBool,
          .formula = {.integers = [](const Integers& n) { return Bitwise{}(n.x, n.y); }},
          .bound = kExact,
          .aliases = {alias}};
}

/// As in PyTorch, a count that is negative or not below the width shifts every bit out.
int shift_count(const Integers& n) {
  const auto width = static_cast<int>(8 * size_of(n.dtype));
  return n.y < 0 || n.y > width ? width : static_cast<int>(n.y);
}

std::optional<Domain> counts_within_width(DType dtype, size_t input) {
  return input == 0 ? std::nullopt : std::optional(Domain{0, 8.0 * static_cast<double>(size_of(dtype)) - 1});
}

Row shift_row(std::string name, IntegerRule rule, std::string alias) {
  return {.name = std::move(name),
          .dtypes = kIntegers,
          .formula = {.integers = std::move(rule)},
          .bound = "exact; a count that is negative or at least the dtype's width shifts every bit out",
          .aliases = {std::move(alias)},
          .integer_domain = counts_within_width};
}

void check_flag(const Call& call, size_t input) {
  const DType dtype = call.in(input).dtype;
  if (dtype != DType::boolean && dtype != DType::u8) {
    fail("input {} ({}) is {}, but must be bool; use cast first", input, call.op->input(input).name,
         name(dtype));
  }
}

void check_condition(const Call& call, Formula& /*formula*/) { check_flag(call, 0); }

void check_masked_fill(const Call& call, Formula& formula) {
  check_flag(call, 1);
  if (call.has(2) == call.attrs.has("value")) fail("it needs value, either as an attribute or as an input");
  if (!call.has(2) && call.data_dtype() == DType::boolean)
    formula.scalars[2] = int64_t{call.attrs.real("value") != 0 ? 1 : 0};
}

}  // namespace

std::vector<Row> logic_rows() {
  constexpr int64_t kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8;
  return {
      test_row<std::equal_to<>>("eq", "compare", kEqual),
      test_row<std::not_equal_to<>>("ne", "compare", kLess | kGreater | kUnordered, {"not_equal"}),
      test_row<std::less<>>("lt", "compare", kLess, {"less"}),
      test_row<std::less_equal<>>("le", "compare", kLess | kEqual, {"less_equal"}),
      test_row<std::greater<>>("gt", "compare", kGreater, {"greater"}),
      test_row<std::greater_equal<>>("ge", "compare", kGreater | kEqual, {"greater_equal"}),
      test_row<std::logical_and<>>("logical_and", "logic", 0b1000),
      test_row<std::logical_or<>>("logical_or", "logic", 0b1110),
      test_row<LogicalXor>("logical_xor", "logic", 0b0110),
      bitwise_row<std::bit_and<>>("bitwise_and", "__and__"),
      bitwise_row<std::bit_or<>>("bitwise_or", "__or__"),
      bitwise_row<std::bit_xor<>>("bitwise_xor", "__xor__"),
      shift_row(
          "bitwise_left_shift", [](const Integers& n) { return n.x << shift_count(n); }, "__lshift__"),
      shift_row(
          "bitwise_right_shift", [](const Integers& n) { return n.x >> shift_count(n); }, "__rshift__"),
      {.name = "where",
       .dtypes = kAllDTypes,
       .formula = {[](auto&, auto condition, auto a, auto b) { return condition != 0 ? a : b; },
                   [](const Integers& n) { return n.x != 0 ? n.y : n.z; }, Trend::selection},
       .bound = kExact,
       .adapt = check_condition,
       .inputs = {{"condition", Role::flag}, {"self"}, {"other"}}},
      {.name = "masked_fill",
       .dtypes = kAllDTypes,
       .formula = {[]<class R>(const Arithmetic<R>& math, R x, R mask, R value) {
                     return mask != 0 ? math.constant(value) : Ball<R>{x};
                   },
                   [](const Integers& n) { return n.y != 0 ? n.z : n.x; }},
       .bound = "exact, except that `value` may be rounded",
       .attrs = {{"value", AttrType::scalar, kNone}},
       .adapt = check_masked_fill,
       .inputs = {{"self"}, {"mask", Role::flag}, {"value", Role::data, true}}},
  };
}

}  // namespace opgate::elementwise
