#pragma once

#include <string>
#include <string_view>
#include <vector>

// What a programmer may have written by mistake in place of one token.
namespace opgate::mutate {

/// For a binary operator, an assignment, an increment or a comparison.
std::vector<std::string> other_operators(std::string_view text);

/// For a built-in function, which must be followed by its arguments. An empty text drops the function.
std::vector<std::string> other_functions(std::string_view name);

/// For a built-in variable, `true` and `false`.
std::vector<std::string> other_names(std::string_view name);

/// An integer becomes one more and one less. A float becomes 1% larger, and zero becomes one.
std::vector<std::string> other_numbers(std::string_view literal);

}  // namespace opgate::mutate
