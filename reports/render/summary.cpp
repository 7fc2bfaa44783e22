#include "reports/render/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "reports/render/text.hpp"
#include "reports/render/thoroughness.hpp"

namespace opgate {
namespace {

constexpr size_t kIdsInARemark = 3;
constexpr size_t kMostCaseNotes = 8;

const char* reason_for(Shortfall::Kind kind) {
  using enum Shortfall::Kind;
  switch (kind) {
    case incomplete: return "the run is incomplete";
    case bad_selection: return "no case was selected";
    case no_case_ran: return "not one case ran";
    case no_dispatch_checked: return "not one dispatch was checked";
    case only_empty: return "no element was checked, because every case that ran has empty outputs";
    case only_weak:
      return "every case that ran is weak, so a wrong kernel could pass (--allow-weak accepts this)";
    case nothing_passed: return "not one case passed";
    case nothing_compared: return "not one case could be compared";
    case nothing_timed: return "not one case was timed on both sides";
    case undecided_changes: return "some changes could not be judged (--strict fails on those)";
    case baseline_incomplete: return "the baseline's run is incomplete";
    case no_mutant_tried: return "not one mutant was tried";
    case too_few_caught: return "fewer mutants were caught than --min-caught asks for";
    case needs_other_shards: return "merge all the shards with `opgate report` to get the verdict";
  }
  return "";
}

std::string checked_line(const Checked& checked, const std::string& kernel) {
  std::string line = fmt::format("checked {} in {}", counted(checked.elements, "output element"),
                                 counted(checked.cases, "case"));
  if (!kernel.empty()) line += " of " + printable_line(kernel);
  if (checked.unconstrained > 0) line += fmt::format("; {} more may hold any value", checked.unconstrained);
  if (checked.weak > 0) line += "; " + counted(checked.weak, "weak case");
  return line;
}

/// Groups the cases by the sentences that `texts_of` gives for each. The largest group comes first.
std::vector<Remark> grouped_remarks(const Results& results,
                                    const std::function<std::vector<std::string>(const Result&)>& texts_of) {
  std::vector<Remark> remarks;
  std::map<std::string, size_t> remark_with_key;
  std::set<size_t> numbers_differ;
  for (const Result& result : results.results) {
    for (const std::string& text : texts_of(result)) {
      const auto [entry, is_new] = remark_with_key.try_emplace(without_numbers(text), remarks.size());
      if (is_new) remarks.push_back({printable_line(text)});
      if (remarks[entry->second].text != printable_line(text)) numbers_differ.insert(entry->second);
      std::vector<const Result*>& cases = remarks[entry->second].cases;
      if (cases.empty() || cases.back() != &result) cases.push_back(&result);
    }
  }
  for (const size_t index : numbers_differ) remarks[index].text += "; these figures are the first case's";
  std::ranges::stable_sort(remarks, std::greater(), [](const Remark& remark) { return remark.cases.size(); });
  return remarks;
}

}  // namespace

std::string describe_totals(const Results& results) {
  std::map<Status, int64_t> statuses;
  std::map<Trend, int64_t> trends;
  std::map<std::string, int64_t> flags;
  for (const Result& result : results.results) {
    ++statuses[result.status];
    if (result.change) ++trends[result.change->trend];
    if (result.weak) ++flags["weak"];
    if (result.flaky) ++flags["flaky"];
  }
  std::string line = counted(std::ssize(results.results), "case");
  const auto append = [&](const char* separator, const auto& counts, const auto& name) {
    for (const auto& [key, count] : counts) {
      line += fmt::format("{} {} {}", std::exchange(separator, ","), count, name(key));
    }
  };
  append(":", statuses, [](Status status) { return to_string(status); });
  append(";", flags, [](const std::string& flag) { return flag; });
  append("; against the baseline:", trends, [](Trend trend) { return to_string(trend); });
  if (results.context.left_out > 0)
    line += fmt::format("; {} more left out by the budget of steps", results.context.left_out);
  return line;
}

std::vector<std::string> describe_checked(const Results& results) {
  if (const auto& dispatches = results.context.dispatches) {
    const std::string sampled = fmt::format(" ({} on a sample of their workgroups)", dispatches->sampled);
    return {fmt::format("dispatches: {} checked{}, {} skipped, {} unsupported", dispatches->checked,
                        dispatches->sampled > 0 ? sampled : "", dispatches->skipped,
                        dispatches->unsupported)};
  }
  const bool by_kernel = results.context.kernels.size() > 1;
  std::map<std::string, Checked> checked;
  if (!by_kernel) checked[""];
  for (const NamedKernel& kernel : results.context.kernels) checked[by_kernel ? kernel.name : ""];
  for (const Result& result : results.results) checked[by_kernel ? result.kernel : ""].add(result);
  std::vector<std::string> lines;
  lines.reserve(checked.size());
  for (const auto& [kernel, counts] : checked) lines.push_back(checked_line(counts, kernel));
  std::ranges::move(describe_thoroughness(results), std::back_inserter(lines));
  return lines;
}

std::string describe_shortfall(const Shortfall& shortfall) {
  if (shortfall.subject.empty()) return reason_for(shortfall.kind);
  if (shortfall.kind == Shortfall::Kind::bad_selection) return printable_line(shortfall.subject);
  return fmt::format("kernel {}: {}", printable_line(shortfall.subject), reason_for(shortfall.kind));
}

std::string describe_weakness(const Result& result) {
  switch (result.weakness) {
    case Weakness::zeros_pass: return "weak: an output of all zeros would pass too";
    case Weakness::wide_bound: return "weak: the error bound is much larger than the values";
    case Weakness::unconstrained: return "weak: many output elements are unconstrained, so any value passes";
    case Weakness::inexact_fill: return "weak: the exact fill can't give exact results here";
    case Weakness::none: break;
  }
  return "weak: a wrong kernel could pass too";
}

std::string Remark::line() const {
  std::string line = text;
  for (size_t i = 0; i < std::min(cases.size(), kIdsInARemark); ++i)
    line += (i == 0 ? " (" : ", ") + printable_line(cases[i]->id);
  if (cases.size() > kIdsInARemark) line += fmt::format(" and {} more", cases.size() - kIdsInARemark);
  return cases.empty() ? line : line + ")";
}

std::vector<Remark> weak_cases_of(const Results& results) {
  return grouped_remarks(results, [](const Result& result) {
    return result.weak ? std::vector{describe_weakness(result)} : std::vector<std::string>();
  });
}

std::vector<Remark> remarks_of(const Results& results) {
  std::vector<Remark> remarks = weak_cases_of(results);
  std::vector<Remark> notes = grouped_remarks(results, [](const Result& result) {
    return result.fails_run ? std::vector<std::string>() : result.notes;
  });
  for (size_t i = 0; i < std::min(notes.size(), kMostCaseNotes); ++i)
    remarks.push_back({"note: " + notes[i].text, std::move(notes[i].cases)});
  if (notes.size() > kMostCaseNotes)
    remarks.push_back(
        {fmt::format("note: {} more are in the JSON and HTML reports", notes.size() - kMostCaseNotes)});
  for (const std::string& note : results.context.notes) remarks.push_back({printable_line(note)});
  return remarks;
}

}  // namespace opgate
