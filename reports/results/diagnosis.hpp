#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opgate {

/// The likely cause of a failure. docs/failures.md describes each kind.
enum class DiagnosisKind : uint8_t {
  tail,
  addressing,
  out_of_bounds,
  padding,
  unwritten,
  changed_input,
  race,
  nan,
  range,
  precision,
  meaning,
  golden,
  graph,
  uninitialised,
  divergent_barrier,
  undefined,
  subgroup,
  device,
  state,
  block,
  other,  ///< A stored diagnosis whose kind this version does not know.
};

/// In the enum's order.
const std::vector<std::string>& diagnosis_kind_names();
const std::string& to_string(DiagnosisKind kind);

struct Diagnosis {
  DiagnosisKind kind = DiagnosisKind::other;
  std::string text;  ///< What was observed. It does not repeat the kind.

  bool operator==(const Diagnosis&) const = default;
};

/// "KIND: text", which is how reports show a diagnosis and how results files store it.
std::string to_string(const Diagnosis& diagnosis);
/// The inverse of to_string, for reading results files.
Diagnosis read_diagnosis(std::string_view stored);

}  // namespace opgate
