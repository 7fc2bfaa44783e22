#include <bit>
#include <cmath>
#include <map>

#include "harness/expression/datum.hpp"
#include "ops/tensor/float_format.hpp"
#include "support/error.hpp"
#include "support/text/suggest.hpp"

namespace opgate::manifest {
namespace {

using Arguments = const std::vector<Datum>&;

struct Function {
  size_t arity;  ///< 0 for one argument or more.
  Datum (*apply)(Arguments);
};

Datum ceiling_quotient(Arguments x) {
  const int64_t a = as_integer(x[0]);
  const int64_t b = as_integer(x[1]);
  const int64_t quotient = as_integer(apply_binary("/", a, b));
  return quotient + (a % b != 0 && (a < 0) == (b < 0) ? 1 : 0);
}

Datum ceiling_log2(Arguments x) {
  const int64_t n = as_integer(x[0]);
  if (n < 0) fail("ceil_log2 of {}, which is negative", n);
  return static_cast<int64_t>(n == 0 ? 0 : std::bit_width(static_cast<uint64_t>(n - 1)));
}

/// Exact for integers, unless the power is a fraction or past 64 bits.
Datum power(Arguments x) {
  const double real = std::pow(as_real(x[0]), as_real(x[1]));
  const bool integers = std::holds_alternative<int64_t>(x[0]) && std::holds_alternative<int64_t>(x[1]);
  if (!integers || as_integer(x[1]) < 0 || std::abs(real) >= 0x1p63) return real;
  if (std::abs(real) <= 1) return as_integer(real);
  Datum product = int64_t{1};
  for (int64_t i = as_integer(x[1]); i > 0; --i) product = apply_binary("*", product, x[0]);
  return product;
}

/// As in C, a float among the arguments makes the result a float.
Datum extreme(std::string_view sign, Arguments x) {
  Datum best = to_datum(as_number(x[0]));
  bool real = false;
  for (const Datum& argument : x) {
    real = real || std::holds_alternative<double>(as_number(argument));
    if (as_truth(apply_binary(sign, argument, best))) best = to_datum(as_number(argument));
  }
  return real ? as_real(best) : best;
}

Datum length(Arguments x) {
  if (const auto* list = std::get_if<List>(x.data())) return int64_t{std::ssize(list->items)};
  if (const auto* text = std::get_if<std::string>(x.data())) return int64_t{std::ssize(*text)};
  return int64_t{x[0].index() != 0};
}

/// The number is rounded to the dtype first.
template <DType kDType>
Datum float_bits(Arguments x) {
  return static_cast<int64_t>(encode_float(kDType, as_real(x[0])));
}

Datum f32_from_bits(Arguments x) {
  const int64_t bits = as_integer(x[0]);
  if (bits < INT32_MIN || bits > UINT32_MAX) fail("{} does not fit 32 bits", bits);
  return decode_float(DType::f32, static_cast<uint32_t>(bits));
}

const std::map<std::string, Function>& functions() {
  static const std::map<std::string, Function> table{
      {"ceil_div", {2, ceiling_quotient}},
      {"ceil_log2", {1, ceiling_log2}},
      {"pow", {2, power}},
      {"min", {0, [](Arguments x) { return extreme("<", x); }}},
      {"max", {0, [](Arguments x) { return extreme(">", x); }}},
      {"f16_bits", {1, float_bits<DType::f16>}},
      {"bf16_bits", {1, float_bits<DType::bf16>}},
      {"f32_bits", {1, float_bits<DType::f32>}},
      {"f64_bits", {1, float_bits<DType::f64>}},
      {"f32_from_bits", {1, f32_from_bits}},
      {"len", {1, length}},
      {"sqrt", {1, [](Arguments x) { return Datum(std::sqrt(as_real(x[0]))); }}},
      {"log", {1, [](Arguments x) { return Datum(std::log(as_real(x[0]))); }}},
      {"ceil", {1, [](Arguments x) { return Datum(as_integer(std::ceil(as_real(x[0])))); }}},
      {"float", {1, [](Arguments x) { return Datum(as_real(x[0])); }}},
      {"floor", {1, [](Arguments x) { return Datum(as_integer(std::floor(as_real(x[0])))); }}},
  };
  return table;
}

}  // namespace

void check_function(const std::string& name, size_t arguments) {
  if (!functions().contains(name)) {
    std::vector<std::string> known;
    for (const auto& row : functions()) known.push_back(row.first);
    fail("unknown function \"{}\"{}", name, did_you_mean(name, known));
  }
  const size_t arity = functions().at(name).arity;
  if (arity == 0 && arguments == 0) fail("{} takes at least one argument", name);
  if (arity != 0 && arguments != arity) {
    fail("{} takes {} argument{}, not {}", name, arity, arity == 1 ? "" : "s", arguments);
  }
}

Datum apply_function(const std::string& name, const std::vector<Datum>& arguments) {
  return functions().at(name).apply(arguments);
}

}  // namespace opgate::manifest
