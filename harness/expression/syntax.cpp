#include "harness/expression/syntax.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <utility>

#include "support/error.hpp"

namespace opgate::manifest {
namespace {

using Kind = Syntax::Kind;

struct BinarySign {
  std::string_view sign;
  int precedence;
};

/// The operators and precedences of C. Longer operators come first, so that "<<" is not read as "<".
constexpr std::array<BinarySign, 18> kBinarySigns{{{"||", 1},
                                                   {"&&", 2},
                                                   {"==", 6},
                                                   {"!=", 6},
                                                   {"<=", 7},
                                                   {">=", 7},
                                                   {"<<", 8},
                                                   {">>", 8},
                                                   {"|", 3},
                                                   {"^", 4},
                                                   {"&", 5},
                                                   {"<", 7},
                                                   {">", 7},
                                                   {"+", 9},
                                                   {"-", 9},
                                                   {"*", 10},
                                                   {"/", 10},
                                                   {"%", 10}}};

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }
bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// A recursive descent parser. It skips spaces after each token.
class Parser {
 public:
  Parser(std::string_view text, std::string_view place) : text_(text), place_(place) { advance(0); }

  Syntax whole() {
    Syntax tree = conditional();
    if (peek() == '=') stop(at_, "unexpected \"=\"; equality is \"==\"");
    if (at_ < text_.size()) stop(at_, "expected an operator, or the end of the expression");
    return tree;
  }

 private:
  [[noreturn]] void stop(size_t at, std::string_view message) const {
    throw Error(point_at(place_, text_, at, message));
  }

  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }

  void advance(size_t count) {
    end_ = at_ + count;
    at_ = std::min(text_.find_first_not_of(" \t\r\n", end_), text_.size());
  }

  bool take(char sign) {
    if (peek() != sign) return false;
    advance(1);
    return true;
  }

  void expect(char sign) {
    if (!take(sign)) stop(at_, fmt::format("expected \"{}\"", sign));
  }

  void check_depth(size_t depth) const {
    if (depth > kMaxExpressionDepth)
      stop(at_, fmt::format("nested past the limit of {}", kMaxExpressionDepth));
  }

  /// Ends a node at the last token taken.
  Syntax finish(Syntax node) const {
    node.end = end_;
    for (const Syntax& operand : node.operands) node.depth = std::max(node.depth, operand.depth + 1);
    check_depth(node.depth);
    return node;
  }

  /// Starts a node for the operator at the cursor, with the operand before it.
  Syntax after(Syntax first, Kind kind, std::string_view sign) {
    Syntax node{.kind = kind, .word = std::string(sign), .at = at_, .begin = first.begin};
    node.operands.push_back(std::move(first));
    advance(sign.size());
    return node;
  }

  Syntax conditional() {
    check_depth(++nesting_);
    Syntax node = binary(1);
    if (peek() == '?') {
      node = after(std::move(node), Kind::conditional, "?");
      node.operands.push_back(conditional());
      expect(':');
      node.operands.push_back(conditional());
      node = finish(std::move(node));
    }
    --nesting_;
    return node;
  }

  Syntax binary(int lowest) {
    Syntax node = unary();
    while (true) {
      const auto is_next = [&](const BinarySign& row) { return text_.substr(at_).starts_with(row.sign); };
      const auto* next = std::ranges::find_if(kBinarySigns, is_next);
      if (next == kBinarySigns.end() || next->precedence < lowest) return node;
      node = after(std::move(node), Kind::binary, next->sign);
      node.operands.push_back(binary(next->precedence + 1));
      node = finish(std::move(node));
    }
  }

  Syntax unary() {
    if (std::string_view("!~+-").find(peek()) == std::string_view::npos) return indexed();
    check_depth(++nesting_);
    Syntax node{.kind = Kind::unary, .word = std::string(1, peek()), .at = at_, .begin = at_};
    advance(1);
    node.operands.push_back(unary());
    --nesting_;
    return finish(std::move(node));
  }

  Syntax indexed() {
    Syntax node = primary();
    while (peek() == '[') {
      node = after(std::move(node), Kind::index, "[");
      node.operands.push_back(conditional());
      expect(']');
      node = finish(std::move(node));
    }
    return node;
  }

  Syntax primary() {
    Syntax node{.at = at_, .begin = at_};
    if (take('(')) {
      const size_t begin = node.begin;
      node = conditional();
      node.begin = begin;
      expect(')');
    } else if (peek() == '\'' || peek() == '"') {
      node.literal = quoted();
    } else if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
      node.literal = number();
    } else if (is_word(peek())) {
      node.word = dotted_name();
      node.kind = take('(') ? Kind::call : Kind::name;
      if (node.kind == Kind::call) node.operands = arguments();
    } else {
      stop(at_, "expected a number, a quoted text, a name or \"(\"");
    }
    return finish(std::move(node));
  }

  std::vector<Syntax> arguments() {
    std::vector<Syntax> list;
    if (take(')')) return list;
    do {
      list.push_back(conditional());
    } while (take(','));
    expect(')');
    return list;
  }

  std::string quoted() {
    const size_t close = text_.find(peek(), at_ + 1);
    if (close == std::string_view::npos) stop(at_, "this quote is never closed");
    std::string text(text_.substr(at_ + 1, close - at_ - 1));
    advance(text.size() + 2);
    return text;
  }

  std::string word() {
    size_t size = 0;
    while (is_word(peek(size))) ++size;
    if (size == 0) stop(at_, "expected a name");
    std::string text(text_.substr(at_, size));
    advance(size);
    return text;
  }

  std::string dotted_name() {
    std::string name = word();
    if (name == "nodes" && take('[')) {
      if (!is_digit(peek())) stop(at_, "expected a node's number");
      name += "[" + word() + "]";
      expect(']');
    }
    while (take('.')) name += "." + word();
    return name;
  }

  /// GLSL's suffixes, as in `1u` and `1.0f`, are accepted and ignored.
  Datum number() {
    const char* first = text_.data() + at_;
    const char* last = text_.data() + text_.size();
    const bool hex = peek() == '0' && (peek(1) == 'x' || peek(1) == 'X');
    uint64_t integer = 0;
    double real = 0;
    const auto integer_read = std::from_chars(first + (hex ? 2 : 0), last, integer, hex ? 16 : 10);
    const auto real_read = std::from_chars(first, last, real);
    const bool is_real = !hex && real_read.ptr > integer_read.ptr;
    const auto read = is_real ? real_read : integer_read;
    size_t size = read.ptr - first;
    if (peek(size) == (is_real ? 'f' : 'u')) ++size;
    if (read.ec == std::errc::invalid_argument || is_word(peek(size))) stop(at_, "this is not a number");
    if (read.ec != std::errc() || (!is_real && !hex && integer > INT64_MAX)) {
      stop(at_, "this number does not fit 64 bits");
    }
    advance(size);
    return is_real ? Datum(real) : Datum(static_cast<int64_t>(integer));
  }

  std::string_view text_;
  std::string_view place_;
  size_t at_ = 0;
  size_t end_ = 0;
  size_t nesting_ = 0;
};

}  // namespace

Syntax parse_expression(std::string_view text, std::string_view place) {
  if (text.size() > kMaxExpressionBytes) {
    fail("{}: the expression is longer than the limit of {} bytes", place, kMaxExpressionBytes);
  }
  return Parser(text, place).whole();
}

std::string point_at(std::string_view place, std::string_view text, size_t at, std::string_view message) {
  constexpr size_t kShownEachSide = 60;
  const size_t start = at - std::min(at, kShownEachSide);
  std::string shown(text.substr(start, 2 * kShownEachSide));
  std::ranges::replace_if(shown, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return fmt::format("{}: column {}: {}\n    {}\n    {:>{}}", place, at + 1, message, shown, "^",
                     at - start + 1);
}

}  // namespace opgate::manifest
