// Json to and from text. The only file that sees nlohmann-json, which is slow to compile.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/error.hpp"
#include "support/json/json.hpp"

namespace opgate {
namespace {

/// Builds a Json from nlohmann's parse events.
class TreeBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  TreeBuilder(std::string_view text, std::string_view file, const LongLists& lists)
      : text_(text), file_(file), lists_(lists) {}
  Json take() { return std::move(root_); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(size_t /*size*/) override { return open(Json::Array{}); }
  bool end_array() override { return close(); }
  bool start_object(size_t /*size*/) override { return open(Json::Object{}); }

  bool key(std::string& name) override {
    open_.back().get_if<Json::Object>()->emplace_back(std::move(name), Json());
    return true;
  }

  bool end_object() override {
    std::vector<std::string_view> keys;
    for (const auto& member : *open_.back().get_if<Json::Object>()) keys.emplace_back(member.first);
    std::sort(keys.begin(), keys.end());
    if (const auto twice = std::adjacent_find(keys.begin(), keys.end()); twice != keys.end()) {
      fail("{}: {}: the key {} is repeated", file_, child_pointer(pointer(), *twice), dump_json(*twice));
    }
    return close();
  }

  bool parse_error(size_t position, const std::string& token,
                   const nlohmann::json::exception& error) override {
    const std::string_view before = text_.substr(0, position == 0 ? 0 : position - 1);
    const bool at_end = position > text_.size();
    const size_t line = 1 + std::count(before.begin(), before.end(), '\n');
    const size_t column = before.size() - (before.rfind('\n') + 1) + 1;
    fail("{}:{}:{}: not valid JSON: {}", file_, line, column,
         at_end ? "the text ends too early: it is empty or cut off"
                : bare_word_cause(text_.substr(before.size())).value_or(cause(error.what(), token)));
  }

 private:
  /// Explains the words that Python writes but JSON does not allow.
  static std::optional<std::string> bare_word_cause(std::string_view rest) {
    if (rest.starts_with("NaN") || rest.starts_with("Infinity")) {
      return R"(JSON has no NaN or Infinity; write "nan", "inf" or "-inf", in quotes)";
    }
    if (rest.starts_with("True") || rest.starts_with("False") || rest.starts_with("None")) {
      return "write true, false or null, in lower case";
    }
    return std::nullopt;
  }

  /// nlohmann's message, without its error number, the position and the last token.
  static std::string cause(std::string message, const std::string& token) {
    const size_t dash = message.find(" - ");
    message.erase(0, dash != std::string::npos ? dash + 3 : message.find("] ") + 2);
    const std::string read = "; last read: '" + token + "'";
    if (const size_t at = message.find(read); at != std::string::npos) message.erase(at, read.size());
    if (message == "unexpected '}'; expected string literal" ||
        message.starts_with("unexpected ']'; expected '['")) {
      return "a comma must be followed by another item";
    }
    return message;
  }

  /// The JSON pointer of the innermost open container.
  std::string pointer() const {
    std::string path;
    for (size_t level = 0; level + 1 < open_.size(); ++level) {
      const auto* array = open_[level].get_if<Json::Array>();
      path = child_pointer(
          path, array != nullptr
                    ? std::to_string(level + 1 == long_list_.depth ? long_list_.taken : array->size())
                    : open_[level].get_if<Json::Object>()->back().first);
    }
    return path;
  }

  bool open(Json container) {
    if (open_.size() == kMaxJsonDepth) fail("{}: nested more than {} levels deep", file_, kMaxJsonDepth);
    open_.push_back(std::move(container));
    constexpr size_t kDeepestLongList = 3;
    if (!lists_.pointers.empty() && open_.size() <= kDeepestLongList && open_.back().is_array() &&
        std::ranges::count(lists_.pointers, pointer()) > 0) {
      long_list_ = {open_.size(), pointer()};
    }
    return true;
  }

  bool close() {
    if (open_.size() == long_list_.depth) long_list_ = {};
    Json container = std::move(open_.back());
    open_.pop_back();
    return add(std::move(container));
  }

  bool add(Json value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (open_.size() == long_list_.depth) {
      lists_.take(std::move(value), child_pointer(long_list_.pointer, std::to_string(long_list_.taken++)));
    } else if (open_.back().is_array()) {
      open_.back().push_back(std::move(value));
    } else {
      open_.back().get_if<Json::Object>()->back().second = std::move(value);
    }
    return true;
  }

  std::string_view text_;
  std::string_view file_;
  const LongLists& lists_;
  struct {
    size_t depth = 0;  ///< 0 if no long list is open.
    std::string pointer;
    size_t taken = 0;
  } long_list_;
  std::vector<Json> open_;
  Json root_;
};

std::string quoted_text(const std::string& text) {
  // Most text needs no escape, and the library's writer takes long to set up.
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }))
    return '"' + text + '"';
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string scalar_text(const Json& value) {
  if (const auto* text = value.get_if<std::string>()) return quoted_text(*text);
  if (const auto* flag = value.get_if<bool>()) return *flag ? "true" : "false";
  if (const auto* integer = value.get_if<int64_t>()) return std::to_string(*integer);
  if (const auto* integer = value.get_if<uint64_t>()) return std::to_string(*integer);
  const auto* real = value.get_if<double>();
  if (real == nullptr) return "null";
  if (std::isnan(*real)) return "\"nan\"";
  if (std::isinf(*real)) return *real > 0 ? "\"inf\"" : "\"-inf\"";
  return nlohmann::json(*real).dump();
}

/// `margin` is the line break and indentation of the line on which `value` starts, or empty for compact text.
void append_text(const Json& value, const std::string& margin, std::string& out) {
  const std::string inner = margin.empty() ? "" : margin + "  ";
  const char* space = margin.empty() ? "" : " ";
  if (const auto* array = value.get_if<Json::Array>()) {
    const bool nested = std::any_of(array->begin(), array->end(),
                                    [](const Json& item) { return item.is_array() || item.is_object(); });
    out += '[';
    for (const Json& item : *array) {
      if (&item != array->data()) out.append(",").append(nested ? "" : space);
      if (nested) out += inner;
      append_text(item, inner, out);
    }
    out.append(nested ? margin : "").append("]");
  } else if (const auto* object = value.get_if<Json::Object>()) {
    out += '{';
    for (const auto& member : *object) {
      if (&member != object->data()) out += ',';
      out.append(inner).append(quoted_text(member.first)).append(":").append(space);
      append_text(member.second, inner, out);
    }
    out.append(object->empty() ? "" : margin).append("}");
  } else {
    out += scalar_text(value);
  }
}

}  // namespace

Json parse_json(std::string_view text, std::string_view file) {
  if (text.size() > kMaxJsonBytes) fail("{}: larger than the limit of {} MiB", file, kMaxJsonBytes >> 20);
  return parse_long_json(text, file, {});
}

Json parse_long_json(std::string_view text, std::string_view file, const LongLists& lists) {
  // nlohmann treats a null byte as the end of the text, and would drop what follows.
  if (text.find('\0') != std::string_view::npos) {
    fail("{}: holds null bytes, as binary and UTF-16 files do; JSON must be saved as UTF-8", file);
  }
  TreeBuilder builder(text, file, lists);
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder,
                            nlohmann::json::input_format_t::json,
                            /*strict=*/true, /*ignore_comments=*/true);
  return builder.take();
}

std::string dump_json(const Json& value) {
  std::string text;
  append_text(value, "", text);
  return text;
}

std::string valid_utf8(std::string_view text) {
  return nlohmann::json::parse(quoted_text(std::string(text))).get<std::string>();
}

std::string pretty_json(const Json& value) {
  std::string text;
  append_text(value, "\n", text);
  return text + '\n';
}

}  // namespace opgate
