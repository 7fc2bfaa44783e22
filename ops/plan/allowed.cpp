#include "ops/plan/allowed.hpp"

#include <algorithm>
#include <filesystem>

namespace opgate {
namespace {

bool is_allowed_place(const AllowedFinding& allowed, const SourcePlace& place) {
  const auto normal = [](const std::string& path) {
    return "/" + std::filesystem::path(path).lexically_normal().relative_path().generic_string();
  };
  return place.line == allowed.line && normal(place.file).ends_with(normal(allowed.file));
}

}  // namespace

void mark_allowed(std::span<const AllowedFinding> allowed, std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    for (const AllowedFinding& entry : allowed) {
      const auto matches = [&](const SourcePlace& place) { return is_allowed_place(entry, place); };
      if (entry.kind == finding.kind && std::ranges::any_of(finding.places, matches))
        finding.allowed = entry.reason;
    }
  }
}

}  // namespace opgate
