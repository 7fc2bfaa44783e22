#pragma once

#include <cctype>
#include <initializer_list>
#include <string>
#include <string_view>

namespace opgate {

inline std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

/// Removes the first of the prefixes that the text starts with.
inline std::string_view without_prefix(std::string_view text,
                                       std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (text.starts_with(prefix)) return text.substr(prefix.size());
  }
  return text;
}

}  // namespace opgate
