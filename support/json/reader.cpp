#include "support/json/reader.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "support/files/files.hpp"
#include "support/text/strings.hpp"
#include "support/text/suggest.hpp"

namespace opgate {
namespace {

/// Above this, a double may be the rounded value of a different integer.
constexpr double kLargestExactInteger = 0x1p53 - 1;

template <class T, class Getter>
std::vector<T> each_element(const JsonReader& list, Getter get) {
  std::vector<T> values;
  for (const JsonReader& element : list.elements()) values.push_back(get(element));
  return values;
}

}  // namespace

JsonReader::JsonReader(Json value, std::string file, std::string pointer)
    : document_(std::make_shared<Document>(Document{std::move(value), std::move(file)})),
      value_(&document_->root),
      pointer_(std::move(pointer)) {}

JsonReader JsonReader::parse(std::string_view text, std::string file) {
  Json value = parse_json(text, file);
  return {std::move(value), std::move(file)};
}

JsonReader JsonReader::open(const std::string& path) { return parse(read_file(path, kMaxJsonBytes), path); }

std::string JsonReader::place() const { return pointer_.empty() ? file() : file() + ": " + pointer_; }

void JsonReader::expected(std::string_view what) const {
  if (value_->is_array()) fail("expected {}, not a list", what);
  if (value_->is_object()) fail("expected {}, not an object", what);
  fail("expected {}, not {:.80}", what, dump_json(*value_));
}

bool JsonReader::boolean() const {
  if (!value_->is_bool()) expected("true or false");
  return *value_->get_if<bool>();
}

int64_t JsonReader::integer() const {
  if (const auto* exact = value_->get_if<int64_t>()) return *exact;
  if (value_->is_integer()) expected("an integer below 2^63");
  const auto* real = value_->get_if<double>();
  if (real == nullptr || *real != std::trunc(*real)) expected("an integer");
  if (std::abs(*real) > kLargestExactInteger)
    expected("an integer of at most 64 bits, with no point or exponent");
  return static_cast<int64_t>(*real);
}

int64_t JsonReader::integer(int64_t min, int64_t max) const {
  const int64_t value = integer();
  if (value >= min && value <= max) return value;
  expected(max == INT64_MAX ? fmt::format("an integer of at least {}", min)
                            : fmt::format("an integer from {} to {}", min, max));
}

uint64_t JsonReader::unsigned_integer() const {
  const auto* large = value_->get_if<uint64_t>();
  return large != nullptr ? *large : static_cast<uint64_t>(integer(0, INT64_MAX));
}

double JsonReader::number() const {
  if (const auto* real = value_->get_if<double>()) return *real;
  if (const auto* large = value_->get_if<uint64_t>()) return static_cast<double>(*large);
  if (!value_->is_integer()) expected("a number");
  return static_cast<double>(integer());
}

double JsonReader::any_number() const {
  if (value_->is_number()) return number();
  if (value_->is_string()) {
    std::string_view text = string();
    if (text.starts_with('+')) text.remove_prefix(1);
    double value = 0;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
    if (end == text.data() + text.size() && !std::isfinite(value)) return value;
  }
  expected(R"(a number, "nan", "inf" or "-inf")");
}

const std::string& JsonReader::string() const {
  if (!value_->is_string()) expected("a string");
  return *value_->get_if<std::string>();
}

size_t JsonReader::choice(std::string_view what, const std::vector<std::string>& names) const {
  const auto found = std::ranges::find_if(names, [&](const std::string& name) {
    return name.size() == string().size() && lowercase(name) == lowercase(string());
  });
  if (found == names.end()) fail_unknown(what, string(), names);
  return found - names.begin();
}

std::vector<JsonReader> JsonReader::elements() const {
  const auto* array = value_->get_if<Json::Array>();
  if (array == nullptr) expected("a list");
  std::vector<JsonReader> readers;
  readers.reserve(array->size());
  for (const Json& element : *array) readers.push_back(child(element, std::to_string(readers.size())));
  return readers;
}

std::vector<int64_t> JsonReader::integers() const {
  return each_element<int64_t>(*this, [](const JsonReader& element) { return element.integer(); });
}

std::vector<double> JsonReader::numbers() const {
  return each_element<double>(*this, [](const JsonReader& element) { return element.number(); });
}

std::vector<std::string> JsonReader::strings() const {
  return each_element<std::string>(*this, [](const JsonReader& element) { return element.string(); });
}

std::vector<std::pair<std::string, JsonReader>> JsonReader::members() const {
  std::vector<std::pair<std::string, JsonReader>> readers;
  for (const auto& [key, value] : object()) readers.emplace_back(key, child(value, key));
  return readers;
}

JsonReader JsonReader::at(std::string_view key) const {
  for (const auto& [name, value] : object()) {
    if (name == key) return child(value, key);
  }
  fail("the key \"{}\" is missing", key);
}

std::optional<JsonReader> JsonReader::find(std::string_view key) const {
  for (const auto& [name, value] : object()) {
    if (name == key && !value.is_null()) return child(value, key);
  }
  return std::nullopt;
}

void JsonReader::check_keys(const std::vector<std::string>& known) const {
  for (const auto& [key, value] : object()) {
    if (std::find(known.begin(), known.end(), key) == known.end())
      child(value, key).fail_unknown("key", key, known);
  }
}

JsonReader JsonReader::child(const Json& value, std::string_view key) const {
  JsonReader reader = *this;
  reader.value_ = &value;
  reader.pointer_ = child_pointer(pointer_, key);
  return reader;
}

const Json::Object& JsonReader::object() const {
  if (!value_->is_object()) expected("an object");
  return *value_->get_if<Json::Object>();
}

void JsonReader::fail_unknown(std::string_view what, const std::string& word,
                              const std::vector<std::string>& known) const {
  std::string hint = did_you_mean(word, known);
  if (hint.empty() && !known.empty()) hint = fmt::format("; expected one of: {}", fmt::join(known, ", "));
  fail("unknown {} {:.80}{}", what, dump_json(word), hint);
}

}  // namespace opgate
