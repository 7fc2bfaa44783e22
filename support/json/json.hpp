#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace opgate {

/// A JSON value. Objects keep their keys in order, and integers are exact to 64 bits, signed or not.
///
///     Json tensor = Json::Object{{"shape", std::vector<int64_t>{2, 3}}, {"dtype", "f32"}};
///
/// To read what a user wrote, use JsonReader, whose errors say where the fault is.
class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;

  Json();  ///< null
  Json(std::nullptr_t);
  Json(bool value);
  Json(int64_t value);
  Json(uint64_t value);
  Json(double value);
  Json(const char* value);
  Json(std::string_view value);
  Json(std::string value);
  Json(Array value);
  Json(Object value);
  template <std::signed_integral T>
  Json(T value) : Json(int64_t{value}) {}
  template <std::unsigned_integral T>
  Json(T value) : Json(uint64_t{value}) {}
  template <class T>
  Json(const std::vector<T>& values) : Json(Array(values.begin(), values.end())) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  // Out of line, so that the variant's code is compiled once.
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  /// The value if it is a T, else null. T is bool, int64_t, uint64_t, double, std::string, Array or Object.
  /// An integer is held as a uint64_t only when it is too large for an int64_t.
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&value_);
  }
  template <class T>
  T* get_if() {
    return std::get_if<T>(&value_);
  }

  bool is_null() const { return value_.index() == 0; }
  bool is_bool() const { return get_if<bool>() != nullptr; }
  /// Written with no fraction or exponent.
  bool is_integer() const { return get_if<int64_t>() != nullptr || get_if<uint64_t>() != nullptr; }
  bool is_number() const { return is_integer() || get_if<double>() != nullptr; }
  bool is_string() const { return get_if<std::string>() != nullptr; }
  bool is_array() const { return get_if<Array>() != nullptr; }
  bool is_object() const { return get_if<Object>() != nullptr; }

  /// The member of that name; null if there is none, or this is no object.
  const Json* find(std::string_view key) const;
  /// Replaces or appends a member. This must be an object, or null, which becomes one.
  Json& set(std::string_view key, Json value);
  /// Removes the member, if there is one.
  void erase(std::string_view key);
  /// Appends an element. This must be an array, or null, which becomes one.
  void push_back(Json value);

  bool operator==(const Json& other) const;

 private:
  std::variant<std::monostate, bool, int64_t, uint64_t, double, std::string, Array, Object> value_;
};

inline constexpr size_t kMaxJsonBytes = size_t{256} << 20;
inline constexpr size_t kMaxJsonDepth = 64;

/// Accepts comments and a byte-order mark. Throws Error, naming `file` and the place, for bad syntax, a
/// repeated key, or text past the limits above.
Json parse_json(std::string_view text, std::string_view file);

/// Lists that are too long to keep in memory as Json.
struct LongLists {
  std::vector<std::string> pointers;  ///< Where they are, at most two levels below the root.
  std::function<void(Json element, const std::string& pointer)> take;
};

/// Like parse_json, with no limit on the text's size. The elements of the long lists are passed to `take` in
/// order, and those lists are empty in the result.
Json parse_long_json(std::string_view text, std::string_view file, const LongLists& lists);

/// One line, with no spaces. Doubles read back exactly. Non-finite ones become "nan", "inf" and "-inf".
/// Bytes that are not UTF-8 become U+FFFD.
std::string dump_json(const Json& value);

/// As dump_json, for people: indented, with each list of plain values on one line, and a final newline.
std::string pretty_json(const Json& value);

/// The text with U+FFFD in place of any bytes that are not UTF-8.
std::string valid_utf8(std::string_view text);

/// `pointer` extended by one key, escaped as RFC 6901 asks.
std::string child_pointer(std::string_view pointer, std::string_view key);

}  // namespace opgate
