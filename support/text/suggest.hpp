#pragma once

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace opgate {

/// The number of insertions, deletions, replacements and swaps of adjacent letters that turn `a` into `b`,
/// ignoring case.
inline size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i])) == std::tolower(static_cast<unsigned char>(b[j]));
  };
  const size_t width = b.size() + 1;
  std::vector<size_t> table((a.size() + 1) * width);
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      const size_t at = i * width + j;
      table[at] = i + j;
      if (i == 0 || j == 0) continue;
      const size_t replace = table[at - width - 1] + (same(i - 1, j - 1) ? 0 : 1);
      table[at] = std::min({table[at - width] + 1, table[at - 1] + 1, replace});
      if (i > 1 && j > 1 && same(i - 1, j - 2) && same(i - 2, j - 1)) {
        table[at] = std::min(table[at], table[at - 2 * width - 2] + 1);
      }
    }
  }
  return table.back();
}

/// `; did you mean "x"?` for the known word nearest to `word`, to end a message; empty if none is near.
inline std::string did_you_mean(std::string_view word, const std::vector<std::string>& known) {
  size_t best = std::max<size_t>(1, (word.size() + 1) / 3) + 1;
  std::string suggestion;
  for (const std::string& candidate : known) {
    if (word.size() >= candidate.size() + best) continue;
    const size_t distance = edit_distance(word, candidate);
    if (distance >= best) continue;
    best = distance;
    suggestion = "; did you mean \"" + candidate + "\"?";
  }
  return suggestion;
}

}  // namespace opgate
