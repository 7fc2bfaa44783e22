#include "backends/shader/missing_macros.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <sstream>
#include <vector>

namespace opgate::shader {
namespace {

using Tokens = std::vector<std::string>;

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// Words and single other characters. A `//` comment ends the line.
Tokens tokens_of_line(std::string_view line) {
  Tokens tokens;
  line = line.substr(0, line.find("//"));
  for (size_t at = 0; at < line.size();) {
    size_t end = at + 1;
    while (is_word_character(line[at]) && end < line.size() && is_word_character(line[end])) ++end;
    if (std::isspace(static_cast<unsigned char>(line[at])) == 0)
      tokens.emplace_back(line.substr(at, end - at));
    at = end;
  }
  return tokens;
}

std::vector<Tokens> tokens_by_line(std::string_view text) {
  std::vector<Tokens> lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; getline(stream, line);) {
    if (Tokens tokens = tokens_of_line(line); !tokens.empty()) lines.push_back(std::move(tokens));
  }
  return lines;
}

bool looks_like_a_macro(const std::string& word) {
  return std::isupper(static_cast<unsigned char>(word[0])) != 0 &&
         std::ranges::none_of(word, [](unsigned char c) { return std::islower(c) != 0; });
}

/// Whether a name that follows this word is being declared.
bool precedes_a_declared_name(const std::string& word) {
  static const std::set<std::string> kOthers{"return",   "else",     "case",      "do",       "const",
                                             "shared",   "in",       "out",       "inout",    "uniform",
                                             "buffer",   "readonly", "writeonly", "restrict", "coherent",
                                             "volatile", "precise",  "highp",     "mediump",  "lowp"};
  return is_word_character(word[0]) && !kOthers.contains(word);
}

/// In the order of their first use.
Tokens undeclared_names(const Tokens& tokens) {
  Tokens used;
  std::set<std::string> declared;
  int depth = 0;               // Of parentheses and square brackets.
  int declaration_depth = -1;  // The depth of a declaration that a comma may continue.
  for (size_t at = 1; at + 1 < tokens.size(); ++at) {
    const std::string& word = tokens[at];
    const std::string& before = tokens[at - 1];
    const std::string& after = tokens[at + 1];
    depth += word == "(" || word == "[" ? 1 : word == ")" || word == "]" ? -1 : 0;
    if (word == ";" || word == "{" || depth < declaration_depth) declaration_depth = -1;
    if (!is_word_character(word[0]) || before == ".") continue;
    // A word that another word follows is a type. After `}` or `]` comes a block's or an array's name.
    const bool declares =
        after == "{" || (!is_word_character(after[0]) &&
                         (precedes_a_declared_name(before) || before == "]" ||
                          (before == "}" && after != "(") || (before == "," && depth == declaration_depth)));
    if (declares) {
      declared.insert(word);
      if (after != "(" && after != "{") declaration_depth = depth;
    } else if (looks_like_a_macro(word) && std::ranges::count(used, word) == 0) {
      used.push_back(word);
    }
  }
  std::erase_if(used, [&](const std::string& word) { return declared.contains(word); });
  return used;
}

/// The macros in the conditions under which some source defines `name`.
Tokens switches_for(const std::string& name, std::span<const std::vector<Tokens>> sources) {
  Tokens switches;
  for (const std::vector<Tokens>& lines : sources) {
    std::vector<const Tokens*> conditions;
    for (const Tokens& line : lines) {
      if (line.size() < 2 || line[0] != "#") continue;
      if ((line[1] == "elif" || line[1] == "endif") && !conditions.empty()) conditions.pop_back();
      if (line[1].starts_with("if") || line[1] == "elif") conditions.push_back(&line);
      if (line[1] != "define" || line.size() < 3 || line[2] != name || conditions.empty()) continue;
      for (const std::string& word : *conditions.back()) {
        if (looks_like_a_macro(word) && word != name && std::ranges::count(switches, word) == 0)
          switches.push_back(word);
      }
    }
  }
  return switches;
}

}  // namespace

std::string missing_macros_note(std::string_view preprocessed, std::span<const std::string_view> sources) {
  constexpr size_t kMostSwitches = 4;
  Tokens tokens{";"};
  for (const Tokens& line : tokens_by_line(preprocessed)) {
    if (line[0] != "#") tokens.insert(tokens.end(), line.begin(), line.end());
  }
  Tokens names = undeclared_names(tokens);
  if (names.empty()) return "";
  std::vector<std::vector<Tokens>> source_lines(sources.size());
  std::ranges::transform(sources, source_lines.begin(), tokens_by_line);
  for (std::string& name : names) {
    Tokens switches = switches_for(name, source_lines);
    if (switches.size() > kMostSwitches) {
      switches.resize(kMostSwitches);
      switches.emplace_back("others");
    }
    if (!switches.empty()) name += fmt::format(" (its #define depends on {})", fmt::join(switches, ", "));
  }
  return fmt::format(
      "\nnote: the shader uses these names without defining them: {}. If they are macros, set them in the "
      "manifest's \"defines\", or give -D NAME=VALUE to `opgate init`.",
      fmt::join(names, ", "));
}

}  // namespace opgate::shader
