#include "reports/results/diagnosis.hpp"

namespace opgate {

const std::vector<std::string>& diagnosis_kind_names() {
  static const std::vector<std::string> names{
      "tail",          "addressing", "out_of_bounds", "padding",       "unwritten",
      "changed_input", "race",       "nan",           "range",         "precision",
      "meaning",       "golden",     "graph",         "uninitialised", "divergent_barrier",
      "undefined",     "subgroup",   "device",        "state",         "block",
      "other"};
  return names;
}

const std::string& to_string(DiagnosisKind kind) { return diagnosis_kind_names()[static_cast<size_t>(kind)]; }

std::string to_string(const Diagnosis& diagnosis) {
  if (diagnosis.kind == DiagnosisKind::other) return diagnosis.text;
  return to_string(diagnosis.kind) + ": " + diagnosis.text;
}

Diagnosis read_diagnosis(std::string_view stored) {
  for (size_t index = 0; index < static_cast<size_t>(DiagnosisKind::other); ++index) {
    const std::string prefix = diagnosis_kind_names()[index] + ": ";
    if (stored.starts_with(prefix))
      return {static_cast<DiagnosisKind>(index), std::string(stored.substr(prefix.size()))};
  }
  return {DiagnosisKind::other, std::string(stored)};
}

}  // namespace opgate
