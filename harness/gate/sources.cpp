#include "harness/gate/sources.hpp"

#include <filesystem>
#include <optional>
#include <set>
#include <sstream>

#include "support/files/files.hpp"

namespace opgate {
namespace {

constexpr size_t kLargestSource = size_t{1} << 20;

std::optional<std::string> source_of(const SourcePlace& place) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(place.file, missing)) return std::nullopt;
  std::string text;
  try {
    text = read_file(place.file, kLargestSource);
  } catch (const Error&) {
    return std::nullopt;
  }
  std::istringstream lines(text);
  std::string line;
  for (int64_t number = 0; number < place.line; ++number) {
    if (!std::getline(lines, line)) return std::nullopt;
  }
  return line.find(place.source) != std::string::npos ? std::optional(text) : std::nullopt;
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
}

}  // namespace opgate
