#include "reports/render/bugs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "reports/render/prose.hpp"
#include "reports/render/text.hpp"

namespace opgate {
namespace {

constexpr size_t kWidestSourceLine = 200;

std::string place_key(const SourcePlace& place) {
  return fmt::format("{}:{}:{}", place.file, place.line, place.line > 0 ? "" : place.instruction);
}

std::string kind_key(const Finding& finding) {
  return to_string(finding.kind) + (finding.is_allowed() ? " allowed" : "");
}

/// The two accesses of a race may be found in either order, so this key ignores the order of the places.
std::string unordered_key(const Finding& finding) {
  if (finding.places.empty()) return bug_key(finding);
  std::set<std::string> places;
  for (const SourcePlace& place : finding.places) places.insert(place_key(place));
  return fmt::format("{}\n{}", kind_key(finding), fmt::join(places, "\n"));
}

using Sighting = std::pair<const Result*, const Finding*>;

/// The best example fails the run, and has this finding first, because shrinking keeps only the first.
/// A race in which both wrote the same value may look harmless, so it is the example only if all are like
/// that. For the same reason, a case with wrong elements is preferred. A case from the device that showed the
/// bug most often is preferred too, since the example's list of right devices holds only for that case.
Sighting best_example(const std::vector<Sighting>& sightings) {
  std::map<std::string, int64_t> seen_on;
  for (const auto& [result, finding] : sightings) ++seen_on[finding->device];
  return *std::ranges::max_element(sightings, {}, [&](const Sighting& sighting) {
    const auto& [result, finding] = sighting;
    return std::tuple(result->fails_run, first_unallowed(result->findings) == finding, !finding->same_value,
                      seen_on.at(finding->device), !finding->condition.empty(), result->wrong > 0);
  });
}

/// The source line with its number, and a caret under the column; or the instruction, if there is no line.
void add_excerpt(const SourcePlace& place, std::vector<std::string>& lines) {
  if (place.line <= 0 || place.source.empty()) {
    if (!place.instruction.empty())
      lines.push_back("      | " + shortened(printable_line(place.instruction), kWidestSourceLine));
    return;
  }
  std::string source = place.source.substr(0, place.source.find_last_not_of(" \t\r\n") + 1);
  std::ranges::replace(source, '\t', ' ');
  lines.push_back(
      fmt::format("{:>5} | {}", place.line, shortened(printable_line(source), kWidestSourceLine)));
  if (place.column <= 0 || place.column > std::ssize(source)) return;
  const size_t indent = text_width(printable_line(source.substr(0, place.column - 1)));
  if (indent < kWidestSourceLine) lines.push_back("      | " + std::string(indent, ' ') + "^");
}

/// The example's failure, without the sentences that only repeat a finding.
std::vector<std::string> example_lines(const Result& example) {
  Result trimmed = example;
  for (const Finding& finding : example.findings) {
    const auto repeats = [&](const std::string& text) {
      return text.find(finding.message) != std::string::npos;
    };
    if (repeats(trimmed.message)) trimmed.message.clear();
    if (trimmed.diagnosis && repeats(trimmed.diagnosis->text)) trimmed.diagnosis.reset();
  }
  return failure_lines(trimmed);
}

}  // namespace

const char* to_string(Severity severity) {
  return severity == Severity::error ? "error" : severity == Severity::warning ? "warning" : "note";
}

std::string bug_key(const Finding& finding) {
  return kind_key(finding) + "\n" + (finding.places.empty() ? finding.message : place_key(finding.places[0]));
}

bool fails_with_finding(const Result& result) {
  return result.fails_run && first_unallowed(result.findings) != nullptr;
}

std::vector<Bug> bugs_of(const Results& results) {
  std::vector<Bug> bugs;
  std::vector<std::vector<Sighting>> sightings;
  std::map<std::string, size_t> bug_with_key;
  for (const Result& result : results.results) {
    for (const Finding& finding : result.findings) {
      const std::string first = bug_key(finding);
      const std::string all = unordered_key(finding);
      const auto known = bug_with_key.find(bug_with_key.contains(first) ? first : all);
      const size_t index = known != bug_with_key.end() ? known->second : bugs.size();
      if (index == bugs.size()) {
        bugs.emplace_back();
        sightings.emplace_back();
      }
      bug_with_key.emplace(first, index);
      bug_with_key.emplace(all, index);

      Bug& bug = bugs[index];
      if (bug.cases.empty() || bug.cases.back() != &result) bug.cases.push_back(&result);
      sightings[index].emplace_back(&result, &finding);
    }
  }
  for (size_t index = 0; index < bugs.size(); ++index) {
    Bug& bug = bugs[index];
    std::tie(bug.example, bug.finding) = best_example(sightings[index]);
    if (bug.example->fails_run) bug.severity = Severity::error;
    if (bug.finding->is_allowed()) bug.severity = Severity::note;
  }
  std::ranges::stable_sort(bugs, {}, &Bug::severity);
  return bugs;
}

std::string describe_place(const SourcePlace& place) {
  std::string text = place.file.empty() ? "shader" : printable_line(place.file);
  if (place.line > 0) text += fmt::format(":{}", place.line);
  if (place.line > 0 && place.column > 0) text += fmt::format(":{}", place.column);
  return text;
}

std::vector<std::string> bug_lines(const Bug& bug, bool with_example) {
  const Finding& finding = *bug.finding;
  const SourcePlace first = finding.places.empty() ? SourcePlace() : finding.places[0];
  std::vector<std::string> lines{fmt::format("{}: {}: {} [{}]", describe_place(first),
                                             to_string(bug.severity), printable_line(finding.message),
                                             to_string(finding.kind))};
  const auto add = [&](std::string_view label, const std::string& text) {
    if (!text.empty()) lines.push_back(fmt::format("  {}: {}", label, printable_line(text)));
  };
  add_excerpt(first, lines);
  if (finding.is_allowed()) {
    add("allowed", finding.allowed);
    return lines;
  }
  add("note", first.note);
  for (size_t index = 1; index < finding.places.size(); ++index) {
    const SourcePlace& place = finding.places[index];
    lines.push_back(
        fmt::format("{}: note: {}", describe_place(place),
                    place.note.empty() ? "this line is involved too" : printable_line(place.note)));
    add_excerpt(place, lines);
  }
  add("variable", finding.variable);
  if (first.note.find(finding.invocation) == std::string::npos) add("invocation", finding.invocation);
  add("simulated device", finding.device);
  add("it depends on the device", finding.condition);
  const int64_t others = std::ssize(bug.cases) - 1;
  add("case", bug.example->id + (others > 0 ? ", and " + counted(others, "more case") : ""));
  if (!with_example) return lines;
  if (bug.severity != Severity::error) {
    add("run again", bug.example->rerun);
    return lines;
  }
  for (const std::string& line : example_lines(*bug.example)) lines.push_back("  " + line);
  return lines;
}

}  // namespace opgate
