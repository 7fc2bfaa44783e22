#include "ops/graph/attrs.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "support/error.hpp"
#include "support/text/strings.hpp"
#include "support/text/suggest.hpp"

namespace opgate {
namespace {

using Integers = std::vector<int64_t>;
using Reals = std::vector<double>;

std::optional<double> as_real(const AttrValue& value) {
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<double>(*integer);
  if (const auto* large = std::get_if<uint64_t>(&value)) return static_cast<double>(*large);
  if (const auto* text = std::get_if<std::string>(&value)) {
    std::string word = lowercase(*text);
    if (word == "nan") return std::numeric_limits<double>::quiet_NaN();
    if (word == "inf" || word == "infinity") return std::numeric_limits<double>::infinity();
    if (word == "-inf" || word == "-infinity") return -std::numeric_limits<double>::infinity();
  }
  return std::nullopt;
}

std::optional<int64_t> as_integer(const AttrValue& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  const std::optional<double> real = as_real(value);
  if (!real || *real != std::trunc(*real) || std::abs(*real) >= 0x1p63) return std::nullopt;
  return static_cast<int64_t>(*real);
}

std::optional<AttrValue> as_boolean(const AttrValue& value) {
  if (std::holds_alternative<bool>(value)) return value;
  const int64_t integer = as_integer(value).value_or(-1);
  if (integer != 0 && integer != 1) return std::nullopt;
  return integer == 1;
}

std::optional<AttrValue> as_scalar(const AttrValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return int64_t{*flag ? 1 : 0};
  if (std::holds_alternative<int64_t>(value) || std::holds_alternative<uint64_t>(value)) return value;
  return as_real(value);
}

std::optional<AttrValue> as_integers(const AttrValue& value) {
  if (std::holds_alternative<Integers>(value)) return value;
  Integers integers;
  const auto append = [&](const AttrValue& item) {
    const std::optional<int64_t> integer = as_integer(item);
    if (integer) integers.push_back(*integer);
    return integer.has_value();
  };
  const auto* reals = std::get_if<Reals>(&value);
  if (reals != nullptr ? !std::ranges::all_of(*reals, append) : !append(value)) return std::nullopt;
  return integers;
}

std::optional<AttrValue> as_reals(const AttrValue& value) {
  if (std::holds_alternative<Reals>(value)) return value;
  if (const auto* integers = std::get_if<Integers>(&value)) return Reals(integers->begin(), integers->end());
  const std::optional<double> real = as_real(value);
  if (!real) return std::nullopt;
  return Reals{*real};
}

std::optional<AttrValue> as_word(const AttrSpec& spec, const AttrValue& value) {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return std::nullopt;
  if (spec.type == AttrType::dtype) return std::string(parse_format(*text).name);
  if (spec.choices.empty()) return value;
  std::string word = lowercase(*text);
  if (std::ranges::find(spec.choices, word) == spec.choices.end()) {
    fail(R"(the attribute "{}" is "{}", and must be one of: {}{})", spec.name, *text,
         fmt::join(spec.choices, ", "), did_you_mean(word, spec.choices));
  }
  return word;
}

std::optional<AttrValue> converted(const AttrSpec& spec, const AttrValue& value) {
  if (!spec.choices.empty() && std::holds_alternative<std::string>(value)) return as_word(spec, value);
  switch (spec.type) {
    case AttrType::boolean: return as_boolean(value);
    case AttrType::integer: return as_integer(value);
    case AttrType::real: return as_real(value);
    case AttrType::scalar: return as_scalar(value);
    case AttrType::integers: return as_integers(value);
    case AttrType::reals: return as_reals(value);
    default: return as_word(spec, value);
  }
}

AttrValue resolved(const AttrSpec& spec, const AttrValue& given) {
  if (given == kNone) {
    if (!spec.fallback) fail("the attribute \"{}\" is required", spec.name);
    return converted(spec, *spec.fallback).value_or(*spec.fallback);
  }
  constexpr std::array<std::string_view, 8> kWanted{
      "true or false",      "an integer",        "a number", "a number",
      "a list of integers", "a list of numbers", "a text",   "a dtype's name"};
  std::optional<AttrValue> value = converted(spec, given);
  if (!value) fail("the attribute \"{}\" must be {}", spec.name, kWanted[static_cast<size_t>(spec.type)]);
  return std::move(*value);
}

}  // namespace

void Attrs::set(std::string_view name, AttrValue value) {
  const auto entry = std::ranges::find(entries_, name, &Entry::first);
  if (entry == entries_.end()) {
    entries_.emplace_back(name, std::move(value));
  } else {
    entry->second = std::move(value);
  }
}

const AttrValue& Attrs::get(std::string_view name) const {
  const auto entry = std::ranges::find(entries_, name, &Entry::first);
  return entry == entries_.end() ? kNone : entry->second;
}

bool Attrs::boolean(std::string_view name) const { return std::get<bool>(get(name)); }

int64_t Attrs::integer(std::string_view name) const { return scalar_integer(get(name)); }

double Attrs::real(std::string_view name) const { return scalar_real(get(name)); }

bool Attrs::is_whole(std::string_view name) const {
  const double value = real(name);
  return std::isfinite(value) && value == std::trunc(value);
}

const std::vector<int64_t>& Attrs::integers(std::string_view name) const {
  return std::get<Integers>(get(name));
}

const std::vector<double>& Attrs::reals(std::string_view name) const { return std::get<Reals>(get(name)); }

const std::string& Attrs::text(std::string_view name) const { return std::get<std::string>(get(name)); }

DType Attrs::dtype(std::string_view name) const { return parse_dtype(text(name)); }

double scalar_real(const AttrValue& value) {
  const std::optional<double> real = as_real(value);
  if (!real) throw std::bad_variant_access();
  return *real;
}

int64_t scalar_integer(const AttrValue& value) {
  if (const auto* large = std::get_if<uint64_t>(&value)) return static_cast<int64_t>(*large);
  const auto* real = std::get_if<double>(&value);
  if (real == nullptr) return std::get<int64_t>(value);
  if (std::isnan(*real)) return 0;
  if (std::abs(*real) >= 0x1p63) return *real < 0 ? INT64_MIN : INT64_MAX;
  return static_cast<int64_t>(*real);
}

Attrs resolve_attrs(const std::vector<AttrSpec>& specs, const Attrs& given) {
  for (const auto& [key, value] : given.entries()) {
    if (std::ranges::find(specs, key, &AttrSpec::name) != specs.end()) continue;
    if (specs.empty()) fail("unknown attribute \"{}\": the op takes none", key);
    std::vector<std::string> known(specs.size());
    std::ranges::transform(specs, known.begin(), &AttrSpec::name);
    fail("unknown attribute \"{}\" (the op takes {}){}", key, fmt::join(known, ", "),
         did_you_mean(key, known));
  }
  Attrs attrs;
  for (const AttrSpec& spec : specs) attrs.set(spec.name, resolved(spec, given.get(spec.name)));
  return attrs;
}

}  // namespace opgate
