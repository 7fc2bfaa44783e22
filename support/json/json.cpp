#include "support/json/json.hpp"

#include <cstdint>

namespace opgate {

Json::Json() = default;
Json::Json(std::nullptr_t) {}
Json::Json(bool value) : value_(value) {}
Json::Json(int64_t value) : value_(value) {}
Json::Json(uint64_t value) : value_(value) {
  if (value <= INT64_MAX) value_ = static_cast<int64_t>(value);
}
Json::Json(double value) : value_(value) {}
Json::Json(const char* value) : value_(std::string(value)) {}
Json::Json(std::string_view value) : value_(std::string(value)) {}
Json::Json(std::string value) : value_(std::move(value)) {}
Json::Json(Array value) : value_(std::move(value)) {}
Json::Json(Object value) : value_(std::move(value)) {}

Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

// `other` may be a part of this value, so move it out before anything is destroyed.
Json& Json::operator=(Json&& other) noexcept {
  auto taken = std::move(other.value_);
  value_ = std::move(taken);
  return *this;
}

Json& Json::operator=(const Json& other) {
  *this = Json(other);
  return *this;
}

const Json* Json::find(std::string_view key) const {
  if (!is_object()) return nullptr;
  for (const auto& [name, value] : *get_if<Object>()) {
    if (name == key) return &value;
  }
  return nullptr;
}

Json& Json::set(std::string_view key, Json value) {
  if (is_null()) value_ = Object{};
  auto& members = std::get<Object>(value_);
  for (auto& [name, member] : members) {
    if (name != key) continue;
    member = std::move(value);
    return *this;
  }
  members.emplace_back(std::string(key), std::move(value));
  return *this;
}

void Json::erase(std::string_view key) {
  if (is_object()) std::erase_if(*get_if<Object>(), [&](const auto& member) { return member.first == key; });
}

void Json::push_back(Json value) {
  if (is_null()) value_ = Array{};
  std::get<Array>(value_).push_back(std::move(value));
}

bool Json::operator==(const Json& other) const { return value_ == other.value_; }

std::string child_pointer(std::string_view pointer, std::string_view key) {
  std::string child = std::string(pointer) + '/';
  for (const char c : key) {
    if (c == '~' || c == '/') {
      child += c == '~' ? "~0" : "~1";
    } else {
      child += c;
    }
  }
  return child;
}

}  // namespace opgate
