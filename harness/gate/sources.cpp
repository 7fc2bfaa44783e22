#include "harness/gate/sources.hpp"

#include <optional>
#include <set>
#include <sstream>

#include "backends/shader/includes.hpp"

namespace opgate {
namespace {

constexpr size_t kLargestSource = size_t{1} << 20;

std::optional<std::string> stored_text(const std::string& file) {
  std::optional<std::string> text = shader::shader_text(file);
  return text && text->size() <= kLargestSource ? text : std::nullopt;
}

std::optional<std::string> source_of(const SourcePlace& place) {
  const std::optional<std::string> text = stored_text(place.file);
  if (!text) return std::nullopt;
  std::istringstream lines(*text);
  std::string line;
  for (int64_t number = 0; number < place.line; ++number) {
    if (!std::getline(lines, line)) return std::nullopt;
  }
  return line.find(place.source) != std::string::npos ? text : std::nullopt;
}

}  // namespace

void attach_sources(Results& results) {
  std::set<std::string_view> seen;
  for (const Result& result : results.results) {
    for (const Finding& finding : result.findings) {
      for (const SourcePlace& place : finding.places) {
        if (place.line <= 0 || place.source.empty() || !seen.insert(place.file).second) continue;
        if (auto text = source_of(place)) results.sources.push_back({place.file, *std::move(text)});
      }
    }
  }
  for (const FileCoverage& covered : results.coverage) {
    if (!seen.insert(covered.file).second) continue;
    if (auto text = stored_text(covered.file)) results.sources.push_back({covered.file, *std::move(text)});
  }
}

}  // namespace opgate
