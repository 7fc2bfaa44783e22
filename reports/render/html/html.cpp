// The HTML report: the results as JSON, and the scripts that draw them. A user's text never becomes markup.
#include <algorithm>
#include <iterator>
#include <map>

#include "reports/render/bugs.hpp"
#include "reports/render/html/assets.hpp"
#include "reports/render/prose.hpp"
#include "reports/render/render.hpp"
#include "reports/render/summary.hpp"
#include "reports/results/speed.hpp"
#include "support/json/long_list.hpp"

namespace opgate {
namespace {

std::string joined_assets(std::string_view extension) {
  std::string text;
  for (const PageAsset& asset : page_assets()) {
    if (asset.path.ends_with(extension)) text += asset.text;
  }
  return text;
}

/// For each id, a list of [run, status, time], where the time is null if the case was not timed.
std::map<std::string, Json> case_histories(std::span<const Results> history, const Results& latest) {
  std::map<std::string, Json> histories;
  for (size_t run = 0; !history.empty() && run <= history.size(); ++run) {
    for (const Result& result : (run < history.size() ? history[run] : latest).results) {
      histories[result.id].push_back(Json::Array{run, to_string(result.status), result.device_us});
    }
  }
  return histories;
}

/// The stored result, plus the figures that the other reports compute from it.
Json page_case(const Result& result, const Context& context) {
  Json entry = to_json(result);
  if (result.fails_run) entry.set("failure", failure_headline(result));
  if (result.weak) entry.set("weakness", describe_weakness(result));
  if (result.timing) {
    const Speed speed = speed_of(result, context);
    entry.set("speed", Json::Object{{"median_us", speed.median_us},
                                    {"spread", speed.spread},
                                    {"gb_per_s", speed.gb_per_s},
                                    {"gflop_per_s", speed.gflop_per_s},
                                    {"share_of_peak", speed.share_of_peak},
                                    {"memory_bound", speed.memory_bound}});
  }
  return entry;
}

/// Each bug refers to its example and its cases by their indices in the results.
Json page_bugs(const Results& results) {
  Json bugs = Json::Array{};
  const auto index_of = [&](const Result* result) { return result - results.results.data(); };
  for (const Bug& bug : bugs_of(results)) {
    Json cases;
    for (const Result* result : bug.cases) cases.push_back(index_of(result));
    bugs.push_back(Json::Object{{"severity", to_string(bug.severity)},
                                {"example", index_of(bug.example)},
                                {"finding", bug.finding - bug.example->findings.data()},
                                {"cases", cases}});
  }
  return bugs;
}

/// The lines below the totals.
std::vector<std::string> page_summary(const Results& results) {
  std::vector<std::string> lines;
  std::ranges::transform(results.decision.shortfalls, std::back_inserter(lines), describe_shortfall);
  for (const Remark& remark : remarks_of(results)) lines.push_back(remark.line());
  std::ranges::move(describe_checked(results), std::back_inserter(lines));
  return lines;
}

std::string page_data(const Results& results, std::span<const Results> history) {
  Json dates = Json::Array{};
  for (const Results& run : history) dates.push_back(run.context.date);
  dates.push_back(results.context.date);
  Json sources = Json::Array{};
  for (const auto& [file, text] : results.sources) sources.push_back(Json::Array{file, text});
  const Json stored = to_json(Results{.context = results.context,
                                      .coverage = results.coverage,
                                      .mutation = results.mutation,
                                      .mutants = results.mutants});
  const auto list = [&](const char* key) {
    return stored.find(key) != nullptr ? *stored.find(key) : Json(Json::Array{});
  };
  const Json frame = Json::Object{{"context", *stored.find("context")},
                                  {"coverage", list("coverage")},
                                  {"mutants", list("mutants")},
                                  {"outcome", to_string(results.decision.outcome)},
                                  {"summary", page_summary(results)},
                                  {"bugs", page_bugs(results)},
                                  {"sources", sources},
                                  {"totals", describe_totals(results)},
                                  {"about", describe_run(results)},
                                  {"dates", dates},
                                  {"cases", Json::Array{}}};
  const auto histories = case_histories(history, results);
  return json_with_long_list(frame, results.results.size(), [&](size_t i) {
    Json entry = page_case(results.results[i], results.context);
    if (!history.empty()) entry.set("history", histories.at(results.results[i].id));
    return entry;
  });
}

/// Escapes JSON, in place, so that it can't end the script element that holds it.
void make_script_safe(std::string& json) {
  constexpr std::string_view kEscape = "\\u003c";
  size_t from = json.size();
  json.resize(from + std::ranges::count(json, '<') * (kEscape.size() - 1));
  for (size_t to = json.size(); to > from;) {
    if (json[--from] == '<') {
      kEscape.copy(&json[to -= kEscape.size()], kEscape.size());
    } else {
      json[--to] = json[from];
    }
  }
}

}  // namespace

std::string render_html(const Results& results, std::span<const Results> history) {
  std::string page = joined_assets(".html");
  const auto fill = [&](std::string_view marker, const std::string& text) {
    page.replace(page.find(marker), marker.size(), text);
  };
  fill("/*STYLES*/", joined_assets(".css"));
  fill("/*SCRIPTS*/", joined_assets(".js"));
  // The data may be too large to copy, so the rest of the page is inserted before and after it.
  constexpr std::string_view kDataMarker = "/*DATA*/";
  const size_t marker = page.find(kDataMarker);
  std::string text = page_data(results, history);
  make_script_safe(text);
  text.insert(0, page, 0, marker).append(page, marker + kDataMarker.size());
  return text;
}

}  // namespace opgate
