#include "harness/verify/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "backends/inspection.hpp"

namespace opgate {
namespace {

bool affects_a_checked_element(const Attempt& attempt, const ReachedElements& reached) {
  // A whole graph has no expected values. Each of its nodes has run alone, and has had its own findings.
  if (attempt.expected.empty() || attempt.omits(reached.output)) return false;
  const Expected& expected = attempt.expected[reached.output];
  return !std::ranges::all_of(reached.elements,
                              [&](int64_t index) { return expected.is_unconstrained(index); });
}

DiagnosisKind diagnosis_kind_for(FindingKind kind) {
  switch (kind) {
    case FindingKind::race: return DiagnosisKind::race;
    case FindingKind::out_of_bounds: return DiagnosisKind::out_of_bounds;
    case FindingKind::uninitialised: return DiagnosisKind::uninitialised;
    case FindingKind::divergent_barrier: return DiagnosisKind::divergent_barrier;
    default: return DiagnosisKind::undefined;
  }
}

Diagnosis diagnosis_from(const Finding& finding) {
  Diagnosis diagnosis{diagnosis_kind_for(finding.kind), finding.message};
  if (!finding.places.empty() && finding.places.front().line > 0) {
    const SourcePlace& place = finding.places.front();
    diagnosis.text +=
        fmt::format(" ({}:{})", std::filesystem::path(place.file).filename().string(), place.line);
  }
  return diagnosis;
}

bool is_same_bug(const Finding& a, const Finding& b) {
  const auto same_place = [](const SourcePlace& x, const SourcePlace& y) {
    return x.file == y.file && x.line == y.line && x.instruction == y.instruction;
  };
  return a.kind == b.kind && std::ranges::equal(a.places, b.places, same_place);
}

}  // namespace

std::vector<Finding> findings_of(const Attempt& attempt) {
  const Executable& executable = attempt.runner.executable();
  std::vector<Finding> findings;
  if (executable.inspection() == nullptr) return findings;
  for (const TracedFinding& traced : executable.inspection()->findings) {
    const auto counts = [&](const ReachedElements& reached) {
      return affects_a_checked_element(attempt, reached);
    };
    if (traced.reached.empty() || std::ranges::any_of(traced.reached, counts))
      findings.push_back(traced.finding);
  }
  for (const NodeInfo& node : executable.nodes()) mark_allowed(node.contract.allowed, findings);
  return findings;
}

bool may_change_results(const Finding& finding) { return !finding.is_allowed() && !finding.same_value; }

const Finding* explaining_finding(const Result& result) {
  if (result.wrong == 0) return first_unallowed(result.findings);
  const auto found = std::ranges::find_if(result.findings, may_change_results);
  return found == result.findings.end() ? nullptr : &*found;
}

bool add_findings(std::vector<Finding> findings, Result& result) {
  for (Finding& finding : findings) {
    const auto is_known = [&](const Finding& known) { return is_same_bug(known, finding); };
    const auto known = std::ranges::find_if(result.findings, is_known);
    if (known == result.findings.end()) {
      result.findings.push_back(std::move(finding));
    } else if (known->same_value && !finding.same_value) {
      *known = std::move(finding);
    }
  }
  if (const Finding* cause = explaining_finding(result)) result.diagnosis = diagnosis_from(*cause);
  return first_unallowed(result.findings) != nullptr;
}

}  // namespace opgate
