#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "harness/expression/datum.hpp"

namespace opgate::manifest {

inline constexpr size_t kMaxExpressionBytes = 65536;
inline constexpr size_t kMaxExpressionDepth = 200;

/// A node of an expression's tree.
struct Syntax {
  enum class Kind : uint8_t { literal, name, index, unary, binary, conditional, call };

  Kind kind = Kind::literal;
  std::string word;  ///< An operator, a function, or a whole dotted name such as "nodes[0].attrs.eps".
  Datum literal;
  std::vector<Syntax> operands;
  size_t at = 0;  ///< Where in the text an error points.
  size_t begin = 0;
  size_t end = 0;
  size_t depth = 1;
  /// For `==` and `!=`: strings that are compared under another spelling, such as 'float16' as 'f16'.
  std::map<std::string, std::string> spellings;
};

/// Throws Error, with a message from `point_at`.
Syntax parse_expression(std::string_view text, std::string_view place);

/// The message with its place and column, and under it the text, with that column marked.
std::string point_at(std::string_view place, std::string_view text, size_t at, std::string_view message);

}  // namespace opgate::manifest
