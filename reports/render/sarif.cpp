// The SARIF 2.1.0 report, which editors and code-scanning services read.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>

#include "reports/render/bugs.hpp"
#include "reports/render/prose.hpp"
#include "reports/render/render.hpp"
#include "reports/render/summary.hpp"
#include "reports/render/text.hpp"

namespace opgate {
namespace {

const char* meaning_of(FindingKind kind) {
  switch (kind) {
    case FindingKind::race: return "Two invocations access the same memory with no ordering, and one writes.";
    case FindingKind::out_of_bounds: return "An access is outside a tensor, an array or an image.";
    case FindingKind::uninitialised: return "An unset value reaches a result, an address or a branch.";
    case FindingKind::divergent_barrier: return "Not all invocations reach a barrier.";
    case FindingKind::undefined: break;
  }
  return "A result depends on an operation whose value is undefined.";
}

/// In a SARIF message, "{0}" is a placeholder and "[text](target)" is a link. A user's text must be neither.
Json sarif_message(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    if (letter == '{' || letter == '}') escaped += letter;
    if (letter == '(' && escaped.ends_with(']')) escaped += ' ';
    escaped += letter;
  }
  return Json::Object{{"text", escaped}};
}

/// A file inside the current folder gets a relative URI, which is how services find it in a repository.
std::string sarif_uri(const std::string& file) {
  std::error_code no_folder;
  std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  const std::filesystem::path relative = path.lexically_relative(std::filesystem::current_path(no_folder));
  if (!relative.empty() && *relative.begin() != "..") path = relative;
  std::string uri = path.is_absolute() ? "file://" : "";
  for (const unsigned char letter : path.generic_string()) {
    const bool plain =
        std::isalnum(letter) != 0 || std::string_view("/-._~").find(letter) != std::string_view::npos;
    uri += plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return uri;
}

Json sarif_location(const SourcePlace& place) {
  Json location = Json::Object{};
  if (!place.file.empty()) {
    Json physical = Json::Object{{"artifactLocation", Json::Object{{"uri", sarif_uri(place.file)}}}};
    if (place.line > 0) {
      Json region = Json::Object{{"startLine", place.line}};
      if (place.column > 0) region.set("startColumn", place.column);
      physical.set("region", region);
      if (!place.source.empty()) {
        physical.set("contextRegion", Json::Object{{"startLine", place.line},
                                                   {"snippet", Json::Object{{"text", place.source}}}});
      }
    }
    location.set("physicalLocation", physical);
  }
  const std::string text =
      place.note + (place.note.empty() || place.instruction.empty() ? "" : ": ") + place.instruction;
  if (!text.empty()) location.set("message", sarif_message(text));
  return location;
}

class SarifRun {
 public:
  explicit SarifRun(const Context& context) : context_(context) {}

  void add_bug(const Bug& bug) {
    const Finding& finding = *bug.finding;
    Json& result =
        add(to_string(finding.kind), meaning_of(finding.kind), to_string(bug.severity), finding.message);
    Json related;
    for (size_t index = 0; index < finding.places.size(); ++index) {
      Json location = sarif_location(finding.places[index]);
      if (index == 0) result.set("locations", Json::Array{location});
      if (index > 0) related.push_back(location.set("id", index));
    }
    if (!related.is_null()) result.set("relatedLocations", related);
    if (finding.is_allowed()) {
      const Json suppression = Json::Object{{"kind", "external"}, {"justification", finding.allowed}};
      result.set("suppressions", Json::Array{suppression});
    }
    result.set("occurrenceCount", bug.cases.size());
    result.set("properties", Json::Object{{"variable", finding.variable},
                                          {"invocation", finding.invocation},
                                          {"device", finding.device},
                                          {"condition", finding.condition},
                                          {"case", bug.example->id},
                                          {"reproducer", bug.example->reproducer},
                                          {"rerun", bug.example->rerun}});
  }

  void add_failure(const std::vector<const Result*>& group) {
    const Result& first = *group[0];
    const std::string text =
        fmt::format("{} {}\n{}", failure_kind(first), first.id, fmt::join(failure_lines(first), "\n"));
    place_at_kernel(add("failed_case", "A case fails the run.", "error", text), first.kernel)
        .set("occurrenceCount", group.size());
  }

  void add_weak_cases(const Remark& remark) {
    place_at_kernel(
        add("weak_case", "A case passed, but a wrong kernel could pass it too.", "note", remark.line()),
        remark.cases[0]->kernel)
        .set("occurrenceCount", remark.cases.size());
  }

  void add_shortfall(const Shortfall& shortfall, bool failed) {
    place_at_kernel(add("not_enough_checked", "The run checked too little to pass.",
                        failed ? "error" : "warning", describe_shortfall(shortfall)),
                    shortfall.subject);
  }

  Json finish(const Results& results) {
    Json rules = Json::Array{};
    for (const auto& [id, meaning] : rules_)
      rules.push_back(Json::Object{{"id", id}, {"shortDescription", sarif_message(meaning)}});
    const Json driver =
        Json::Object{{"name", "opgate"}, {"version", context_.opgate_version}, {"rules", rules}};
    const Json invocation = Json::Object{{"executionSuccessful", context_.complete}};
    return Json::Object{{"properties", Json::Object{{"opgate_version", context_.opgate_version},
                                                    {"outcome", to_string(results.decision.outcome)},
                                                    {"device", context_.device},
                                                    {"totals", describe_totals(results)},
                                                    {"checked", describe_checked(results)},
                                                    {"notes", context_.notes}}},
                        {"tool", Json::Object{{"driver", driver}}},
                        {"invocations", Json::Array{invocation}},
                        {"columnKind", "unicodeCodePoints"},
                        {"results", std::move(results_)}};
  }

 private:
  Json& add(const std::string& rule, const char* meaning, const char* level, const std::string& text) {
    rules_.emplace(rule, meaning);
    return results_.emplace_back(
        Json::Object{{"ruleId", rule}, {"level", level}, {"message", sarif_message(text)}});
  }

  /// A result with no line of a shader is shown at the top of its kernel's manifest, if there is one.
  Json& place_at_kernel(Json& result, const std::string& name) const {
    const auto kernel = std::ranges::find(context_.kernels, name, &NamedKernel::name);
    if (kernel == context_.kernels.end() || kernel->manifest.empty()) return result;
    return result.set("locations", Json::Array{sarif_location({.file = kernel->manifest, .line = 1})});
  }

  const Context& context_;
  std::map<std::string, const char*> rules_;
  Json::Array results_;
};

}  // namespace

std::string render_sarif(const Results& results) {
  SarifRun run(results.context);
  for (const Bug& bug : bugs_of(results)) run.add_bug(bug);
  for (const auto& group : failure_groups(results)) run.add_failure(group);
  for (const Remark& remark : weak_cases_of(results)) run.add_weak_cases(remark);
  for (const Shortfall& shortfall : results.decision.shortfalls)
    run.add_shortfall(shortfall, results.decision.outcome == Decision::Outcome::failed);
  return pretty_json(Json::Object{
      {"$schema",
       "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
      {"version", "2.1.0"},
      {"runs", Json::Array{run.finish(results)}}});
}

}  // namespace opgate
