#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reports/results/boxed.hpp"
#include "reports/results/decision.hpp"
#include "reports/results/diagnosis.hpp"
#include "reports/results/finding.hpp"
#include "reports/results/thoroughness.hpp"
#include "support/json/reader.hpp"

namespace opgate {

enum class Status { pass, fail, unsupported, crash, timeout, error, xfail, xpass };

/// In the enum's order.
const std::vector<std::string>& status_names();
const std::string& to_string(Status status);
/// True for fail, crash, timeout, error and xpass.
bool is_failure(Status status);

/// Why a case that passed is weak.
enum class Weakness : uint8_t {
  none,           ///< It is not weak, or the results file does not say why.
  zeros_pass,     ///< An output of all zeros would pass too.
  wide_bound,     ///< The error bound is much larger than the values.
  unconstrained,  ///< Many output elements may hold any value.
  inexact_fill,   ///< The case asked for the exact fill, but its results can't be exact.
};
const std::vector<std::string>& weakness_names();
const std::string& to_string(Weakness weakness);

/// One wrong element. Values are stored as text, which keeps 64-bit integers and NaN exact.
struct Mismatch {
  std::string tensor;
  std::vector<int64_t> index;
  std::string got;
  std::string wanted;
  std::string allowed;
};

/// One node of a graph.
struct NodePlace {
  int64_t index = 0;
  std::string op;
  std::string module;  ///< Its place in the model that it came from, if that is known.
};

/// The time of one node of a graph, when it runs alone.
struct NodeTime {
  int64_t index = 0;
  std::string op;
  std::string module;
  std::vector<std::string> kernels;
  std::string output;  ///< Such as "f32[1, 8, 4, 4] texture_channels".
  double us = 0;
  double share = 0;  ///< Of the sum of all the nodes' times.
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
  std::vector<NodeTime> nodes;  ///< In the graph's order. Empty for a single op.
};

/// How a case differs from its baseline. The first four compare times; the rest compare statuses.
enum class Trend { slower, faster, same, inconclusive, broken, missing, dropped, fixed, added };
const std::vector<std::string>& trend_names();
const std::string& to_string(Trend trend);

struct Change {
  Trend trend = Trend::same;
  std::optional<double> old_us;
  std::optional<double> ratio;  ///< The new time divided by the old.
  std::optional<double> low;    ///< The ratio's confidence interval, if there were enough repetitions.
  std::optional<double> high;
};

/// The outcome of one case.
struct Result {
  std::string id;
  std::string op;
  Status status = Status::error;  ///< A case passes only when whoever judges it says so.
  std::string message;
  std::vector<std::string> kernels;  ///< The kernels that were dispatched.
  double budget_used = 0;            ///< The largest ratio of an element's error to its allowed error.
  bool weak = false;                 ///< The case passed, but a wrong kernel might pass it too.
  std::optional<double> device_us;
  std::optional<std::string> reproducer;  ///< The path of a self-contained case file.

  std::string dtype;  ///< This, `op` and `layout` place the case in the HTML report's matrix.
  std::string layout;
  int64_t elements = 0;
  int64_t wrong = 0;
  int64_t unconstrained = 0;
  std::vector<Mismatch> worst;
  std::optional<Diagnosis> diagnosis;
  std::vector<std::string> error_map;  ///< Rows of '.' for right and '#' for wrong.
  std::string rerun;                   ///< The command line that runs this case again.
  bool flaky = false;                  ///< It passed only when retried.
  std::string device;                  ///< The device that ran it, if the run used several.
  double seconds = 0;                  ///< Its worker's time, including compiling and the reference.

  Boxed<Measurement> timing;
  Boxed<Change> change;
  Boxed<NodePlace> first_wrong_node;  ///< In a graph of several nodes.

  std::string kernel;  ///< Which of Context::kernels it tested; empty if no kernel was named.
  Weakness weakness = Weakness::none;
  std::vector<std::string> notes;  ///< Sentences about how it was judged. They are shown even if it passed.
  std::vector<Finding> findings;
  std::string
      generated_case;  ///< For a case that no file holds: its JSON, so that --coverage can run it again.
  /// What its kernels declare that they round, such as "input: q8_1". The bounds allow for it.
  std::vector<std::string> roundings;

  bool fails_run = false;  ///< Part of the gate's decision. It is not stored.
};

/// opgate's own version.
std::string_view program_version();
/// The time now, in UTC, as ISO 8601.
std::string current_date();

/// A kernel that the user named with `--kernel`.
struct NamedKernel {
  std::string name;      ///< Unique within a run.
  std::string manifest;  ///< Its path; empty for a built-in kernel.
  std::string digest;    ///< A hash of the manifest, its settings, its shaders and their includes.
};

/// What became of the dispatches of a program that `check` ran.
struct DispatchTotals {
  int64_t checked = 0;
  int64_t sampled = 0;  ///< Those of the checked of which only some workgroups ran.
  int64_t skipped = 0;  ///< They have no result. Context::notes say why.
  int64_t unsupported = 0;
};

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
  int64_t selected = 0;  ///< The number of selected cases in all shards.

  std::optional<double> peak_gb_per_s;  ///< The device's peak rates, as `bench` measured them.
  std::optional<double> peak_gflop_per_s;
  std::optional<double> peak_matrix_gflop_per_s;  ///< The peak with f16 cooperative matrices.

  std::optional<double> threshold;   ///< In a comparison, the smallest relative change in time that matters.
  bool strict = false;               ///< An inconclusive change fails the gate.
  std::string compared;              ///< In a comparison, the command that ran both sides.
  bool baseline_incomplete = false;  ///< In a comparison, the baseline's run stopped early.

  std::vector<NamedKernel> kernels;
  std::string selection;    ///< A hash of the ids of the cases selected, over all shards.
  bool allow_weak = false;  ///< The run may pass even if all its cases are weak.
  /// Selected cases that were not run because the budget of steps was used up. They have no result.
  int64_t left_out = 0;
  std::vector<std::string> complaints;       ///< Why no case was selected, for the run or for a kernel.
  std::vector<std::string> notes;            ///< Sentences that every report shows above its summary.
  std::optional<DispatchTotals> dispatches;  ///< Set if the results are those of dispatches, not of cases.
};

/// The text of a shader that a finding, the coverage or a mutant refers to.
struct SourceFile {
  std::string file;
  std::string text;
};

/// The one document from which every report is rendered.
struct Results {
  Context context;
  std::vector<Result> results;
  std::vector<SourceFile> sources;
  std::vector<FileCoverage> coverage;      ///< Of the shaders of the kernels under test.
  std::optional<MutationTotals> mutation;  ///< Set if mutants were made.
  std::vector<Mutant> mutants;             ///< Those that have a verdict, in the order of the source.
  Decision decision;                       ///< It is not read from a results file: the gate decides again.
};

int64_t count_status(const Results& results, Status status);

/// How much some results checked.
struct Checked {
  int64_t cases = 0;     ///< Those in which at least one output element was compared with a bound.
  int64_t elements = 0;  ///< Output elements that were compared with a bound.
  int64_t unconstrained = 0;
  int64_t weak = 0;  ///< Cases.

  void add(const Result& result);
};

/// The document with an empty list of results, which is its last member.
Json document_frame(const Results& results);
Json to_json(const Result& result);
Json to_json(const Results& results);
Result read_result(const JsonReader& reader);
/// Reads a results document, or the one inside `bench`'s JSON. Throws Error if it is another kind of file, or
/// has a newer version.
Results read_results(const JsonReader& reader);

struct StoredResults {
  std::string file;
  Results results;
};

/// Reads a results file. A run that has fewer results than it selected is marked incomplete. Throws Error,
/// naming the file and the cause, if it is truncated, of another kind or version, or has one id twice.
StoredResults open_results(const std::string& file);

/// Whether the file starts like a report that opgate wrote, in any format.
bool is_report_file(const std::string& path);

}  // namespace opgate
