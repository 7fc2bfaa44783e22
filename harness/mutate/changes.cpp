#include "harness/mutate/changes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <map>
#include <span>
#include <utility>

#include "harness/mutate/replacements.hpp"
#include "harness/mutate/tokens.hpp"
#include "reports/render/text.hpp"
#include "support/text/strings.hpp"

namespace opgate::mutate {
namespace {

using Tokens = std::span<const Token>;
constexpr size_t kLongestQuote = 60;

bool is_one_of(const Token& token, std::initializer_list<std::string_view> texts) {
  return std::ranges::count(texts, token.text) > 0;
}

int nesting_of(const Token& token) {
  if (token.text == "[[") return 2;
  return is_one_of(token, {"(", "[", "{"}) ? 1 : is_one_of(token, {")", "]", "}"}) ? -1 : 0;
}

/// The index of the token that closes the bracket at `open`, or of the last token.
size_t closing(Tokens tokens, size_t open) {
  int depth = 0;
  for (size_t at = open; at < tokens.size(); ++at) {
    depth += nesting_of(tokens[at]);
    if (depth <= 0) return at;
  }
  return tokens.size() - 1;
}

/// The index of the first of these tokens that is not inside brackets, or the size.
size_t find_outside_brackets(Tokens tokens, std::initializer_list<std::string_view> texts) {
  size_t at = 0;
  while (at < tokens.size() && !is_one_of(tokens[at], texts)) at = closing(tokens, at) + 1;
  return at;
}

bool is_jump(const Token& token) { return is_one_of(token, {"return", "break", "continue"}); }

/// Whether an operator after this token is a binary one.
bool ends_operand(const Token& token) {
  return token.kind == Token::Kind::punctuator ? is_one_of(token, {")", "]", "++", "--"})
                                               : !is_one_of(token, {"return", "case"});
}

/// Finds the changes. It reads statements and declarations only as far as it needs to.
class ChangeFinder {
 public:
  ChangeFinder(const std::string& file, std::string_view text) : file_(file), text_(text) {}

  std::vector<Change> run() && {
    const TokenizedSource source = tokenize(text_);
    for (const std::vector<Token>& body : source.macros) change_tokens(body);
    for (Tokens rest = source.code; !rest.empty();)
      rest = rest.subspan(std::min(read_global(rest), rest.size()));
    std::ranges::stable_sort(changes_, {}, [](const Change& change) { return change.edit.offset; });
    return std::move(changes_);
  }

 private:
  /// The tokens on one line, with single spaces where the source has any.
  static std::string spelled(Tokens tokens) {
    std::string text;
    for (size_t at = 0; at < tokens.size(); ++at)
      text.append(at > 0 && tokens[at].offset > tokens[at - 1].end() ? " " : "").append(tokens[at].text);
    return text;
  }
  static std::string quoted(Tokens tokens) { return "`" + shortened(spelled(tokens), kLongestQuote) + "`"; }

  void add(Tokens tokens, std::string replacement, std::string description) {
    const Token& first = tokens.front();
    const std::string_view old = text_.substr(first.offset, tokens.back().end() - first.offset);
    // A range must not cut through an #if.
    if (old.find('#') != std::string_view::npos) return;
    if (!in_macro(old)) replacement.append(std::ranges::count(old, '\n'), '\n');
    changes_.push_back({{file_, first.offset, old.size(), std::move(replacement)},
                        first.line,
                        first.column,
                        std::move(description),
                        first_line_,
                        last_line_});
  }
  static bool in_macro(std::string_view text) { return text.find('\\') != std::string_view::npos; }

  void replace(Tokens token, const std::vector<std::string>& others) {
    for (const std::string& other : others) {
      // The spaces keep `a-+b` from becoming `a++b`.
      add(token, " " + other + " ",
          quoted(token) + (other.empty() ? " dropped" : " changed to `" + other + "`"));
    }
  }

  /// `min(a, b)` becomes `a` and `b`, and `clamp(a, b, c)` becomes `a`.
  void drop_limit(Tokens call) {
    const Tokens arguments = call.subspan(2, call.size() - 3);
    const size_t comma = find_outside_brackets(arguments, {","});
    if (comma == 0 || comma + 1 >= arguments.size()) return;
    const auto keep = [&](Tokens kept) {
      add(call, "(" + spelled(kept) + ")", quoted(call) + " changed to " + quoted(kept));
    };
    keep(arguments.first(comma));
    if (call[0].text != "clamp") keep(arguments.subspan(comma + 1));
  }

  void change_word(Tokens tokens, size_t at) {
    const Token& word = tokens[at];
    const bool is_member = at > 0 && tokens[at - 1].text == ".";
    const bool is_call = at + 1 < tokens.size() && tokens[at + 1].text == "(";
    if (is_member) {
      if (is_one_of(word, {"x", "y", "z", "w"}))
        replace(tokens.subspan(at, 1), {word.text == "x" ? "y" : "x"});
      return;
    }
    replace(tokens.subspan(at, 1), is_call ? other_functions(word.text) : other_names(word.text));
    if (!is_call || !is_one_of(word, {"min", "max", "clamp"})) return;
    if (const size_t end = closing(tokens, at + 1); end > at + 2)
      drop_limit(tokens.subspan(at, end + 1 - at));
  }

  /// The changes within an expression or a declaration.
  void change_tokens(Tokens tokens) {
    for (size_t at = 0; at < tokens.size(); ++at) {
      const Token& token = tokens[at];
      const Tokens one = tokens.subspan(at, 1);
      if (token.text == "[[" || token.text == "layout") {
        at = closing(tokens, token.text == "layout" ? at + 1 : at);
      } else if (token.text.starts_with("coopmat") || token.text.starts_with("tensorLayout") ||
                 token.text.starts_with("tensorView")) {
        // Type parameters are not comparisons.
        if (at + 1 < tokens.size() && tokens[at + 1].text == "<")
          at += find_outside_brackets(tokens.subspan(at), {">"});
      } else if (token.kind == Token::Kind::number) {
        replace(one, other_numbers(token.text));
      } else if (token.kind == Token::Kind::word) {
        change_word(tokens, at);
      } else if (is_one_of(token, {"++", "--"}) || (at > 0 && ends_operand(tokens[at - 1]))) {
        replace(one, other_operators(token.text));
      } else if (is_one_of(token, {"-", "!", "~"})) {
        replace(one, {""});
      }
    }
  }

  /// The expression as a 16-bit variable would hold it. Empty if the type has no such change.
  static std::string narrowed(std::string_view type, const std::string& value) {
    if (type == "uint" || type == "int") return fmt::format("bitfieldExtract({}({}), 0, 16)", type, value);
    const auto pair = [&](const char* part) {
      return fmt::format("unpackHalf2x16(packHalf2x16(({}){}))", value, part);
    };
    if (type == "vec2") return pair("");
    if (type == "vec4") return fmt::format("vec4({}, {})", pair(".xy"), pair(".zw"));
    if (type == "double") return fmt::format("double(float({}))", value);
    // A macro may name the type.
    const std::string name = lowercase(type);
    const bool is_float =
        type == "float" || type == "fp" || (name != type && name.find("float") != std::string::npos);
    return is_float ? fmt::format("{}(unpackHalf2x16(packHalf2x16(vec2({}, 0))).x)", type, value) : "";
  }

  /// For `TYPE name = value` and `name += value`.
  void narrow(Tokens statement) {
    const size_t assignment = find_outside_brackets(statement, {"=", "+=", "*="});
    if (assignment == 0 || assignment + 1 >= statement.size()) return;
    const Token& name = statement[assignment - 1];
    if (name.kind != Token::Kind::word ||
        (assignment > 1 && statement[assignment - 2].kind != Token::Kind::word))
      return;
    if (assignment > 1) types_[name.text] = statement[assignment - 2].text;
    Tokens value = statement.subspan(assignment + 1);
    value = value.first(find_outside_brackets(value, {","}));
    const std::string_view type = types_[name.text];
    // Of the integers, only offsets outgrow 16 bits.
    const bool is_integer = type == "uint" || type == "int";
    const auto is_offset = [](const Token& token) {
      return is_one_of(token, {"*", "gl_GlobalInvocationID"});
    };
    const bool has_names = std::ranges::count(value, Token::Kind::word, &Token::kind) > 0;
    if (!has_names || (is_integer && std::ranges::none_of(value, is_offset))) return;
    const std::string_view operation = statement[assignment].text;
    const std::string held =
        narrowed(type, operation == "=" ? spelled(value)
                                        : fmt::format("{} {} ({})", name.text, operation[0], spelled(value)));
    if (held.empty()) return;
    add(statement.subspan(assignment, value.size() + 1), "= " + held,
        fmt::format("`{}` narrowed to {}", name.text,
                    is_integer         ? "16 bits"
                    : type == "double" ? "f32"
                                       : "f16"));
  }

  void set_lines(Tokens statement) {
    first_line_ = statement.front().line;
    last_line_ = statement.back().line;
  }

  /// A declaration, a jump or an expression, with its semicolon.
  void change_simple_statement(Tokens statement) {
    set_lines(statement);
    const Tokens body = statement.first(statement.size() - 1);
    if (body.empty()) return;
    const bool declares = body.size() > 1 && body[0].kind == Token::Kind::word && !is_jump(body[0]) &&
                          (body[1].kind == Token::Kind::word || body[1].text == "<");
    // A constant may be folded into its uses, and then has no code of its own.
    const auto is_name = [](const Token& token) { return token.kind == Token::Kind::word; };
    const Tokens value = body.subspan(std::min(find_outside_brackets(body, {"="}) + 1, body.size()));
    const auto is_variable = [&](const Token& token) {
      return is_name(token) && lowercase(token.text) == token.text;
    };
    if (declares && (value.empty() || (body[0].text == "const" && std::ranges::none_of(value, is_variable))))
      first_line_ = last_line_ = 0;
    change_tokens(body);
    narrow(body);
    if (declares && body.size() == 2) types_[body[1].text] = body[0].text;
    if (!declares && (body[0].text != "return" || body.size() == 1))
      add(statement, ";", quoted(body) + " dropped");
  }

  /// `tokens` starts at `if`, and `close` ends its condition.
  void drop_test(Tokens tokens, size_t close) {
    Tokens body = tokens.subspan(close + 1);
    if (body.empty() || close < 3) return;
    const bool is_block = body[0].text == "{";
    const size_t end = is_block ? closing(body, 0) : find_outside_brackets(body, {";"});
    // A test that guards a jump is dropped by never jumping. Without the jump the two changes are the same.
    const bool jumps = is_jump(body[is_block && body.size() > 1 ? 1 : 0]);
    const bool has_else = end + 1 < body.size() && body[end + 1].text == "else";
    const Tokens condition = tokens.subspan(2, close - 2);
    if (!jumps || has_else) add(condition, "true", "the test " + quoted(condition) + " is always true");
    const bool jumps_with_value = jumps && body.size() > 2 && body[is_block ? 2 : 1].text != ";";
    if (jumps_with_value || has_else)
      add(condition, "false", "the test " + quoted(condition) + " is always false");
  }

  /// Reads from the start of a statement to the start of the next, or of the first one inside it.
  size_t read_in_function(Tokens tokens) {
    const Token& first = tokens[0];
    if (is_one_of(first, {"{", "}", "else", "do"})) return 1;
    if (first.text == "[[") return closing(tokens, 0) + 1;
    if (is_one_of(first, {"case", "default"})) return find_outside_brackets(tokens, {":"}) + 1;
    if (is_one_of(first, {"if", "for", "while", "switch"}) && tokens.size() > 1) {
      const size_t close = closing(tokens, 1);
      set_lines(tokens.first(close + 1));
      change_tokens(tokens.first(close + 1));
      if (first.text == "if") drop_test(tokens, close);
      return close + 1;
    }
    // A macro may stand for the head of a loop.
    const size_t end = find_outside_brackets(tokens, {";", "{", "if", "for"});
    if (end == tokens.size() || tokens[end].text != ";") return std::max<size_t>(end, 1);
    change_simple_statement(tokens.first(end + 1));
    return end + 1;
  }

  /// Reads a declaration or a function, and returns its length.
  size_t read_global(Tokens tokens) {
    first_line_ = last_line_ = 0;
    const size_t end = find_outside_brackets(tokens, {";", "{"});
    if (end == tokens.size() || tokens[end].text == ";") {
      change_tokens(tokens.first(end));
      return end + 1;
    }
    const size_t close = closing(tokens, end);
    if (end > 0 && tokens[end - 1].text == "=") {
      change_tokens(tokens.first(close));
    } else if (end > 0 && tokens[end - 1].text == ")") {
      for (Tokens rest = tokens.subspan(end, close - end); !rest.empty();)
        rest = rest.subspan(std::min(read_in_function(rest), rest.size()));
    }
    return close + 1;
  }

  const std::string& file_;
  std::string_view text_;
  std::vector<Change> changes_;
  std::map<std::string_view, std::string_view> types_;  ///< Of the latest variable with each name.
  int64_t first_line_ = 0;                              ///< Of the statement that is being read.
  int64_t last_line_ = 0;
};

}  // namespace

std::vector<Change> changes_of(const std::string& file, std::string_view text) {
  return ChangeFinder(file, text).run();
}

}  // namespace opgate::mutate
