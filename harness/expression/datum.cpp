#include "harness/expression/datum.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/error.hpp"

namespace opgate::manifest {
namespace {

bool is_number(const Datum& datum) {
  const auto* list = std::get_if<List>(&datum);
  if (list != nullptr) return list->items.size() == 1;
  return std::holds_alternative<int64_t>(datum) || std::holds_alternative<double>(datum);
}

bool same_number(const Number& a, const Number& b) {
  return a.index() == b.index() ? a == b : as_real(to_datum(a)) == as_real(to_datum(b));
}

bool equal(const Datum& a, const Datum& b) {
  if (b.index() < a.index()) return equal(b, a);
  const auto* text = std::get_if<std::string>(&b);
  if (a.index() == 0) return b.index() == 0 || (text != nullptr && text->empty());
  if (std::holds_alternative<std::string>(a) != (text != nullptr)) {
    fail("cannot compare a text with a number: {} and {}", to_text(a), to_text(b));
  }
  if (text != nullptr) return std::get<std::string>(a) == *text;
  if (const auto* list = std::get_if<List>(&a)) {
    return std::ranges::equal(list->items, std::get<List>(b).items, same_number);
  }
  return is_number(b) && same_number(as_number(a), as_number(b));
}

template <class T>
int64_t order(std::string_view sign, T a, T b) {
  if (sign == "<") return a < b;
  if (sign == ">") return a > b;
  return sign == "<=" ? a <= b : a >= b;
}

int64_t bit_operation(std::string_view sign, int64_t a, int64_t b) {
  if (sign == "&") return a & b;
  if (sign == "|") return a | b;
  if (sign == "^") return a ^ b;
  if (b < 0 || b > 63) fail("cannot shift by {}: the count must be from 0 to 63", b);
  return sign == "<<" ? static_cast<int64_t>(static_cast<uint64_t>(a) << b) : a >> b;
}

int64_t integer_arithmetic(char sign, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflow = false;
  if (sign == '+') {
    overflow = __builtin_add_overflow(a, b, &result);
  } else if (sign == '-') {
    overflow = __builtin_sub_overflow(a, b, &result);
  } else if (sign == '*') {
    overflow = __builtin_mul_overflow(a, b, &result);
  } else {
    if (b == 0) fail("division by zero");
    overflow = a == std::numeric_limits<int64_t>::min() && b == -1;
    if (!overflow) result = sign == '/' ? a / b : a % b;
  }
  if (overflow) fail("{} {} {} overflows 64 bits", a, sign, b);
  return result;
}

double real_arithmetic(char sign, double a, double b) {
  switch (sign) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return a / b;
    default: return std::fmod(a, b);
  }
}

}  // namespace

bool as_truth(const Datum& datum) { return datum.index() != 0 && as_real(datum) != 0; }

Number as_number(const Datum& datum) {
  if (datum.index() == 0) {
    fail("expected a number, not none: test an optional operand by `inN.present`, an attribute by `!= none`");
  }
  if (!is_number(datum)) fail("expected a number, not '{}'", to_text(datum));
  if (const auto* list = std::get_if<List>(&datum)) return list->items[0];
  if (const auto* integer = std::get_if<int64_t>(&datum)) return *integer;
  return std::get<double>(datum);
}

double as_real(const Datum& datum) {
  return std::visit([](auto number) { return static_cast<double>(number); }, as_number(datum));
}

int64_t as_integer(const Datum& datum) {
  const Number number = as_number(datum);
  if (const auto* integer = std::get_if<int64_t>(&number)) return *integer;
  const double real = std::get<double>(number);
  if (real != std::trunc(real) || std::abs(real) >= 0x1p63) fail("expected an integer, not {}", real);
  return static_cast<int64_t>(real);
}

Datum to_datum(Number number) {
  return std::visit([](auto value) { return Datum(value); }, number);
}

std::string to_text(const Datum& datum) {
  if (const auto* integer = std::get_if<int64_t>(&datum)) return std::to_string(*integer);
  if (const auto* text = std::get_if<std::string>(&datum)) return *text;
  if (const auto* real = std::get_if<double>(&datum)) {
    if (std::isnan(*real)) return "(0.0 / 0.0)";
    if (std::isinf(*real)) return *real > 0 ? "(1.0 / 0.0)" : "(-1.0 / 0.0)";
    const std::string digits = fmt::format("{}", *real);
    return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
  }
  if (datum.index() == 0) return "none";
  std::string items;
  for (const Number& item : std::get<List>(datum).items) {
    items += (items.empty() ? "" : ", ") + to_text(to_datum(item));
  }
  return items;
}

Datum apply_unary(std::string_view sign, const Datum& operand) {
  if (sign == "!") return int64_t{!as_truth(operand)};
  if (sign == "~") return ~as_integer(operand);
  return apply_binary("*", int64_t{sign == "-" ? -1 : 1}, operand);
}

Datum apply_binary(std::string_view sign, const Datum& left, const Datum& right) {
  if (sign == "==" || sign == "!=") return int64_t{equal(left, right) == (sign == "==")};
  if (sign == "&" || sign == "|" || sign == "^" || sign == "<<" || sign == ">>") {
    return bit_operation(sign, as_integer(left), as_integer(right));
  }
  const bool compares = sign[0] == '<' || sign[0] == '>';
  if (std::holds_alternative<int64_t>(as_number(left)) && std::holds_alternative<int64_t>(as_number(right))) {
    const int64_t a = as_integer(left);
    const int64_t b = as_integer(right);
    return compares ? order(sign, a, b) : integer_arithmetic(sign[0], a, b);
  }
  if (compares) return order(sign, as_real(left), as_real(right));
  return real_arithmetic(sign[0], as_real(left), as_real(right));
}

Datum apply_index(const Datum& list, const Datum& index) {
  if (list.index() == 0) return list;
  if (!std::holds_alternative<List>(list)) return apply_index(List{{as_number(list)}}, index);
  const auto& [items, before] = std::get<List>(list);
  const int64_t at = as_integer(index);
  const int64_t size = std::ssize(items);
  if (at >= size) fail("index {} is past the end of [{}]", at, to_text(list));
  if (at < -size) return before;
  return to_datum(items[at < 0 ? at + size : at]);
}

}  // namespace opgate::manifest
