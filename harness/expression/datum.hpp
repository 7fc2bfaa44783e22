#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace opgate::manifest {

using Number = std::variant<int64_t, double>;

struct List {
  std::vector<Number> items;
  int64_t before = 1;  ///< The value for a negative index that is before the first item.
};

/// The value of an expression. As in C, a truth value is an integer. `monostate` is `none`: an attribute that
/// is not set, or a property of an operand that the case does not have.
using Datum = std::variant<std::monostate, int64_t, double, std::string, List>;

// These throw Error for a value of the wrong type. A list of one number counts as that number.

bool as_truth(const Datum& datum);
Number as_number(const Datum& datum);
double as_real(const Datum& datum);
/// A float is accepted if it is a whole number.
int64_t as_integer(const Datum& datum);

Datum to_datum(Number number);
/// The value as GLSL text: a float always has a point or an exponent.
std::string to_text(const Datum& datum);

// The language's operators and functions. They throw Error for a wrong type, an overflow and a division by
// zero.

Datum apply_unary(std::string_view sign, const Datum& operand);
/// All binary operators except `&&` and `||`, which short-circuit.
Datum apply_binary(std::string_view sign, const Datum& left, const Datum& right);
Datum apply_index(const Datum& list, const Datum& index);

/// Throws Error unless there is such a function, and it takes that many arguments.
void check_function(const std::string& name, size_t arguments);
Datum apply_function(const std::string& name, const std::vector<Datum>& arguments);

}  // namespace opgate::manifest
