#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/error.hpp"
#include "support/json/json.hpp"

namespace opgate {

/// A value and its place in a document. Every getter throws an Error of the form
/// `cases.json: /cases/0/op: expected a string, not 3` if the value is not what was asked for.
/// Readers share their document, so they are cheap to copy and may outlive one another.
class JsonReader {
 public:
  /// `file` and `pointer` say where `value` came from; they are used only in messages.
  JsonReader(Json value, std::string file, std::string pointer = "");
  static JsonReader parse(std::string_view text, std::string file);
  static JsonReader open(const std::string& path);

  const Json& value() const { return *value_; }
  const std::string& file() const { return document_->file; }
  const std::string& pointer() const { return pointer_; }
  /// `FILE: POINTER`, or the file alone at its root.
  std::string place() const;
  /// Another value at this same place, such as a case with its sweep's values put in.
  JsonReader with_value(Json value) const { return {std::move(value), file(), pointer_}; }

  /// Throws an Error that starts with place().
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    throw Error(place() + ": " + fmt::format(format, std::forward<Args>(args)...));
  }
  /// Fails with `expected WHAT, not VALUE`.
  [[noreturn]] void expected(std::string_view what) const;

  bool boolean() const;
  /// 2.0 and 2e0 read as 2.
  int64_t integer() const;
  int64_t integer(int64_t min, int64_t max) const;
  uint64_t unsigned_integer() const;
  /// A JSON number, hence finite.
  double number() const;
  /// A number, or one of the strings "nan", "inf" and "-inf" in any of their usual spellings.
  double any_number() const;
  const std::string& string() const;
  /// The index of this string in `names`, in any letter case. `what` is for the message: `unknown WHAT "x";
  /// did you mean...`.
  size_t choice(std::string_view what, const std::vector<std::string>& names) const;

  std::vector<JsonReader> elements() const;
  std::vector<int64_t> integers() const;
  std::vector<double> numbers() const;
  std::vector<std::string> strings() const;

  /// In the file's order.
  std::vector<std::pair<std::string, JsonReader>> members() const;
  /// A member that must be there.
  JsonReader at(std::string_view key) const;
  /// A member that may be left out; one that is null counts as left out.
  std::optional<JsonReader> find(std::string_view key) const;
  /// Fails at the first key that is not in `known`, and suggests the nearest that is.
  void check_keys(const std::vector<std::string>& known) const;

 private:
  struct Document {
    Json root;
    std::string file;
  };

  JsonReader child(const Json& value, std::string_view key) const;
  const Json::Object& object() const;
  [[noreturn]] void fail_unknown(std::string_view what, const std::string& word,
                                 const std::vector<std::string>& known) const;

  std::shared_ptr<const Document> document_;
  const Json* value_;
  std::string pointer_;
};

}  // namespace opgate
