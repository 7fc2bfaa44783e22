#include "reports/render/tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "reports/render/summary.hpp"
#include "reports/render/text.hpp"
#include "reports/results/speed.hpp"

namespace opgate {
namespace {

using enum Column::Holds;

constexpr size_t kNoteWidth = 100;

Tone status_tone(Status status) {
  if (is_failure(status)) return Tone::bad;
  return status == Status::pass ? Tone::good : Tone::doubtful;
}

Table without_empty_columns(Table table) {
  for (size_t column = table.columns.size(); column-- > 0;) {
    const auto is_blank = [&](const std::vector<Cell>& row) { return row[column].text.empty(); };
    if (!std::all_of(table.rows.begin(), table.rows.end(), is_blank)) continue;
    table.columns.erase(table.columns.begin() + static_cast<ptrdiff_t>(column));
    for (auto& row : table.rows) row.erase(row.begin() + static_cast<ptrdiff_t>(column));
  }
  return table;
}

/// The best time for each case on which several kernels were timed.
std::map<std::string, double> best_times(const std::vector<const Result*>& cases) {
  std::map<std::string, double> best;
  for (const Result* result : cases) {
    if (!result->timing || result->timing->contest.empty()) continue;
    const double time = median(repetition_times(*result->timing));
    double& least = best.try_emplace(result->timing->contest, time).first->second;
    least = std::min(least, time);
  }
  return best;
}

/// Time, spread, GB/s, GFLOP/s, fraction of the peak, and time relative to the fastest kernel.
std::vector<Cell> speed_cells(const Result& result, const Context& context,
                              const std::map<std::string, double>& best) {
  std::vector<Cell> cells(6);
  if (!result.timing) {
    if (result.device_us) cells[0] = {format_time(*result.device_us)};
    return cells;
  }
  const Speed speed = speed_of(result, context);
  cells[0] = {format_time(speed.median_us)};
  if (speed.spread) cells[1] = {fmt::format("±{:.1f}%", *speed.spread * 100)};
  if (result.change) return cells;
  cells[2] = {format_figure(speed.gb_per_s)};
  cells[3] = {format_figure(speed.gflop_per_s)};
  if (speed.share_of_peak) {
    cells[4] = {
        fmt::format("{:.0f}% {}", *speed.share_of_peak * 100, speed.memory_bound ? "memory" : "arith.")};
  }
  if (const auto fastest = best.find(result.timing->contest); fastest != best.end()) {
    cells[5] = speed.median_us == fastest->second
                   ? Cell{"fastest", Tone::good}
                   : Cell{fmt::format("{:.2f}x", speed.median_us / fastest->second)};
  }
  return cells;
}

/// Old time, change, interval and verdict.
std::vector<Cell> change_cells(const Result& result) {
  std::vector<Cell> cells(4);
  if (!result.change) return cells;
  const Change& change = *result.change;
  if (change.old_us) cells[0] = {format_time(*change.old_us)};
  if (change.ratio) cells[1] = {format_change(*change.ratio)};
  if (change.low && change.high)
    cells[2] = {format_change(*change.low) + " to " + format_change(*change.high)};
  cells[3] = {to_string(change.trend)};
  if (change.trend == Trend::faster || change.trend == Trend::fixed) cells[3].tone = Tone::good;
  if (change.trend == Trend::inconclusive) cells[3].tone = Tone::doubtful;
  if (result.fails_run) cells[3].tone = Tone::bad;
  return cells;
}

Cell note_cell(const Result& result) {
  if (result.flaky) return {"flaky: it passed only when retried", Tone::doubtful};
  if (result.weak) return {describe_weakness(result), Tone::doubtful};
  if (is_failure(result.status)) return {};  // The failure is shown in full below the table.
  if (result.message.empty() && result.unconstrained > 0)
    return {fmt::format("{} of {} elements are unconstrained", result.unconstrained, result.elements)};
  return {shortened(printable_line(result.message.substr(0, result.message.find('\n'))), kNoteWidth)};
}

}  // namespace

Table case_table(const std::vector<const Result*>& cases, const Context& context) {
  Table table{.columns = {{"status"},
                          {"case", users_text},
                          {"time", figures},
                          {"spread", figures},
                          {"GB/s", figures},
                          {"GFLOP/s", figures},
                          {"of peak", figures},
                          {"vs best", figures},
                          {"before", figures},
                          {"change", figures},
                          {"interval", figures},
                          {"verdict"},
                          {"note", users_text}}};
  const auto best = best_times(cases);
  for (const Result* result : cases) {
    std::vector<Cell> row{{to_string(result->status), status_tone(result->status)},
                          {printable_line(result->id)}};
    for (const Cell& cell : speed_cells(*result, context, best)) row.push_back(cell);
    for (const Cell& cell : change_cells(*result)) row.push_back(cell);
    row.push_back(note_cell(*result));
    table.rows.push_back(std::move(row));
  }
  return without_empty_columns(std::move(table));
}

Table op_table(const Results& results) {
  Table table{.columns = {{"op", users_text}}};
  for (const std::string& status : status_names()) table.columns.push_back({status, figures});
  table.columns.push_back({"weak", figures});
  table.columns.push_back({"time", figures});

  struct Tally {
    std::map<Status, int64_t> statuses;
    int64_t weak = 0;
    double device_us = 0;
  };
  std::map<std::string, Tally> tallies;
  for (const Result& result : results.results) {
    Tally& tally = tallies[result.op];
    ++tally.statuses[result.status];
    tally.weak += result.weak ? 1 : 0;
    tally.device_us += result.device_us.value_or(0);
  }
  for (const auto& [op, tally] : tallies) {
    std::vector<Cell> row(1 + status_names().size());
    row[0] = {printable_line(op)};
    for (const auto& [status, count] : tally.statuses) {
      row[1 + static_cast<size_t>(status)] = {std::to_string(count), status_tone(status)};
    }
    row.push_back({tally.weak > 0 ? std::to_string(tally.weak) : "", Tone::doubtful});
    row.push_back({tally.device_us > 0 ? format_time(tally.device_us) : ""});
    table.rows.push_back(std::move(row));
  }
  return without_empty_columns(std::move(table));
}

std::vector<const Result*> notable_cases(const Results& results) {
  std::vector<const Result*> cases;
  for (const Result& result : results.results) {
    const bool changed = result.change && result.change->trend != Trend::same;
    if (result.timing || changed || result.flaky) cases.push_back(&result);
  }
  std::stable_partition(cases.begin(), cases.end(), [](const Result* result) { return result->fails_run; });
  return cases;
}

}  // namespace opgate
