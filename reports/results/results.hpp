#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reports/results/boxed.hpp"
#include "support/json/reader.hpp"

namespace opgate {

enum class Status { pass, fail, unsupported, crash, timeout, error, xfail, xpass };

/// In the enum's order.
const std::vector<std::string>& status_names();
const std::string& to_string(Status status);
/// True for fail, crash, timeout, error and xpass.
bool fails_gate(Status status);

/// One wrong element. Values are stored as text, which keeps 64-bit integers and NaN exact.
struct Mismatch {
  std::string tensor;
  std::vector<int64_t> index;
  std::string got;
  std::string wanted;
  std::string allowed;
};

/// What `bench` measured for one case.
struct Measurement {
  /// Microseconds per run. Each repetition (one worker process) has its own list of samples.
  std::vector<std::vector<double>> samples_us;
  bool cold = false;        ///< The device's cache was emptied before each run.
  bool host_clock = false;  ///< The device has no timestamps.
  double bytes = 0;         ///< The minimum that one run must read and write.
  double flops = 0;
  /// The case's id, if several kernels were timed on that case.
  std::string contest;
};

/// How a case differs from its baseline. The first four compare times; the rest compare statuses.
enum class Trend { slower, faster, same, inconclusive, broken, missing, dropped, fixed, added };
const std::vector<std::string>& trend_names();
const std::string& to_string(Trend trend);

struct Change {
  Trend trend = Trend::same;
  std::optional<double> old_us;
  std::optional<double> ratio;  ///< New time over old.
  std::optional<double> low;    ///< The ratio's confidence interval, if there were enough repetitions.
  std::optional<double> high;
};

/// The outcome of one case.
struct Result {
  std::string id;
  std::string op;
  Status status = Status::pass;
  std::string message;
  std::vector<std::string> kernels;  ///< The kernels that were dispatched.
  double budget_used = 0;            ///< The largest ratio of an element's error to its allowed error.
  bool weak = false;                 ///< The case passed, but a wrong kernel might pass it too.
  std::optional<double> device_us;
  std::optional<std::string> reproducer;  ///< The path of a self-contained case file.

  std::string dtype;  ///< With `op` and `layout`, the case's cell in a coverage matrix.
  std::string layout;
  int64_t elements = 0;
  int64_t wrong = 0;
  int64_t unconstrained = 0;
  std::vector<Mismatch> worst;
  std::string diagnosis;
  std::vector<std::string> error_map;  ///< Rows of '.' for right and '#' for wrong.
  std::string rerun;                   ///< The command line that runs this case again.
  bool flaky = false;                  ///< It passed only when retried.
  std::string device;                  ///< The device that ran it, if the run used several.
  double seconds = 0;                  ///< Its worker's time, including compiling and the reference.

  Boxed<Measurement> timing;
  Boxed<Change> change;
};

/// opgate's own version.
std::string_view program_version();
/// The time now, in UTC, as ISO 8601.
std::string current_date();

/// The settings of a run, and the device that it used.
struct Context {
  std::string command = "run";  ///< The opgate command that made the document.
  std::string backend;
  std::string device;
  std::string driver;
  uint64_t seed = 0;
  std::string opgate_version{program_version()};
  std::string date = current_date();
  double seconds = 0;    ///< Wall time.
  bool complete = true;  ///< False if the run stopped early.
  int64_t shard = 1;     ///< This document holds shard number `shard` (from 1) of `shards`.
  int64_t shards = 1;
  int64_t selected = 0;  ///< Cases selected, over all shards.

  std::optional<double> peak_gb_per_s;  ///< The device's peak rates, as `bench` measured them.
  std::optional<double> peak_gflop_per_s;
  std::optional<double> peak_matrix_gflop_per_s;  ///< With f16 cooperative matrices.

  std::optional<double> threshold;  ///< In a comparison, the smallest relative change in time that matters.
  bool strict = false;              ///< An inconclusive change fails the gate.
};

/// The one document from which every report is rendered.
struct Results {
  Context context;
  std::vector<Result> results;
};

int64_t count_status(const Results& results, Status status);
/// By its status or by its change. `compare` judges changes alone: it passes what failed before too.
bool fails_gate(const Result& result, const Context& context);
/// Why the run fails whatever its cases did: it was cut short, or not one case ran. Empty if neither.
std::string shortfall(const Results& results);
/// True if no case fails the gate and there is no shortfall.
bool gate_passes(const Results& results);

Json to_json(const Result& result);
Json to_json(const Results& results);
Result read_result(const JsonReader& reader);
/// Reads a results document, or the one inside `bench`'s JSON. Throws Error if it is another kind of file, or
/// has a newer version.
Results read_results(const JsonReader& reader);

}  // namespace opgate
