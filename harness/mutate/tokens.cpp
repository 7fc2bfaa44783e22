#include "harness/mutate/tokens.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

namespace opgate::mutate {
namespace {

/// Longest first.
constexpr std::array<std::string_view, 24> kLongPunctuators{
    "<<=", ">>=", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
    "^^",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##", "[[", "::"};

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }
bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// The length of the token at the start of the text, and its kind.
std::pair<size_t, Token::Kind> measure_token(std::string_view text) {
  const bool is_number = is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1]));
  if (!is_number && !is_word_character(text[0])) {
    const auto* const found =
        std::ranges::find_if(kLongPunctuators, [&](std::string_view each) { return text.starts_with(each); });
    return {found == kLongPunctuators.end() ? 1 : found->size(), Token::Kind::punctuator};
  }
  const bool is_decimal = is_number && !text.starts_with("0x") && !text.starts_with("0X");
  size_t length = 1;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool signs_exponent =
        (c == '+' || c == '-') && (text[length - 1] == 'e' || text[length - 1] == 'E');
    if (!is_word_character(c) && !(is_decimal && (c == '.' || signs_exponent))) break;
  }
  return {length, is_number ? Token::Kind::number : Token::Kind::word};
}

/// The length of the comment, string or line continuation at the start of the text; zero if there is none.
size_t measure_skipped(std::string_view text) {
  const auto up_to = [&](size_t at, size_t more) {
    return at == std::string_view::npos ? text.size() : at + more;
  };
  if (text.starts_with("/*")) return up_to(text.find("*/", 2), 2);
  if (text.starts_with("//")) return up_to(text.find('\n'), 0);
  if (text.starts_with('"')) return text.find('"', 1) < text.find('\n') ? text.find('"', 1) + 1 : 1;
  if (text.starts_with("\\\n") || text.starts_with("\\\r\n")) return text.find('\n') + 1;
  return 0;
}

/// The tokens after a macro's name and parameters. Empty for any other directive.
std::vector<Token> macro_body(const std::vector<Token>& directive) {
  if (directive.size() < 4 || directive[1].text != "define") return {};
  auto body = directive.begin() + 3;
  if (body->text == "(" && body->offset == directive[2].end()) {
    body = std::ranges::find(directive, ")", &Token::text);
    if (body != directive.end()) ++body;
  }
  return {body, directive.end()};
}

}  // namespace

TokenizedSource tokenize(std::string_view source) {
  TokenizedSource tokens;
  std::vector<Token> directive;
  const auto end_directive = [&] {
    if (std::vector<Token> body = macro_body(std::exchange(directive, {})); !body.empty())
      tokens.macros.push_back(std::move(body));
  };
  int64_t line = 1;
  size_t line_start = 0;
  for (size_t at = 0; at < source.size();) {
    const std::string_view rest = source.substr(at);
    size_t length = measure_skipped(rest);
    if (length == 0 && std::isspace(static_cast<unsigned char>(rest[0])) != 0) {
      length = 1;
      if (rest[0] == '\n') end_directive();
    } else if (length == 0) {
      const auto [size, kind] = measure_token(rest);
      length = size;
      (rest[0] == '#' || !directive.empty() ? directive : tokens.code)
          .push_back({kind, rest.substr(0, length), at, line, static_cast<int64_t>(at - line_start) + 1});
    }
    for (const size_t end = at + length; at < end; ++at) {
      if (source[at] != '\n') continue;
      ++line;
      line_start = at + 1;
    }
  }
  end_directive();
  return tokens;
}

}  // namespace opgate::mutate
