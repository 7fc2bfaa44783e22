#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace opgate::mutate {

/// A word, a number or a punctuator of GLSL. It points into the source.
struct Token {
  enum class Kind : uint8_t { word, number, punctuator };

  Kind kind = Kind::punctuator;
  std::string_view text;
  size_t offset = 0;
  int64_t line = 0;  ///< This and the column count from 1.
  int64_t column = 0;

  size_t end() const { return offset + text.size(); }
};

struct TokenizedSource {
  std::vector<Token> code;                 ///< Outside comments and preprocessor lines.
  std::vector<std::vector<Token>> macros;  ///< The body of each #define.
};

/// Splits GLSL as it is written, without expanding macros or choosing among #if branches. Any text is
/// accepted.
TokenizedSource tokenize(std::string_view source);

}  // namespace opgate::mutate
