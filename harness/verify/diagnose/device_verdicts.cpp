#include "harness/verify/diagnose/device_verdicts.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <vector>

namespace opgate {
namespace {

/// "a", "a and b", "a, b and c".
std::string in_words(const std::vector<std::string>& items) {
  std::string text;
  for (size_t index = 0; index < items.size(); ++index)
    text += (index == 0 ? "" : index + 1 == items.size() ? " and " : ", ") + items[index];
  return text;
}

}  // namespace

std::optional<Diagnosis> explain_by_property(std::span<const DeviceVerdict> verdicts,
                                             interpreter::Property property) {
  using interpreter::Property;
  const bool lanes = property == Property::subgroup_size;
  std::vector<DeviceVerdict> compared{verdicts.front()};
  for (const DeviceVerdict& verdict : verdicts.subspan(1)) {
    if (verdict.device.property == property) compared.push_back(verdict);
  }
  std::ranges::stable_sort(compared, {},
                           [](const DeviceVerdict& v) { return v.device.behaviour.subgroup_size; });

  std::vector<std::string> right;
  std::vector<std::string> wrong;
  for (const auto& [device, is_right] : compared) {
    const std::string_view value =
        device.property == property ? device.value : interpreter::base_value(property);
    (is_right ? right : wrong)
        .push_back(lanes ? std::to_string(device.behaviour.subgroup_size) : std::string(value));
  }
  if (right.empty() || wrong.empty()) return std::nullopt;
  if (lanes)
    return Diagnosis{DiagnosisKind::subgroup,
                     fmt::format("right with {} lanes; wrong with {}", in_words(right), in_words(wrong))};
  return Diagnosis{property == Property::mapping ? DiagnosisKind::subgroup : DiagnosisKind::device,
                   fmt::format("right with {}; wrong with {}", fmt::join(right, ", and with "),
                               fmt::join(wrong, ", and with "))};
}

}  // namespace opgate
