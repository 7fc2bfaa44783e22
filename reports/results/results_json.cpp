// The results document as JSON. Each struct's fields are listed once, and both the writer and the reader use
// that list. Unknown keys are ignored, so that a later opgate may add some without changing the version.
#include <cmath>
#include <type_traits>

#include "reports/results/results.hpp"

namespace opgate {
namespace {

constexpr std::string_view kResultsFormat = "opgate.results";
constexpr int64_t kResultsVersion = 1;
/// Written in place of an infinite `budget_used`, because JSON has no infinity.
constexpr double kLargestBudget = 1e30;

/// A `required` field must be in the file. An `always` field is written even if it has its default value.
enum class Presence { required, always, if_set };

template <class Visit>
void each_field(std::type_identity<Mismatch> /*type*/, Visit visit) {
  visit("tensor", &Mismatch::tensor, Presence::always);
  visit("index", &Mismatch::index, Presence::always);
  visit("got", &Mismatch::got, Presence::always);
  visit("wanted", &Mismatch::wanted, Presence::always);
  visit("allowed", &Mismatch::allowed, Presence::always);
}

template <class Visit>
void each_field(std::type_identity<NodePlace> /*type*/, Visit visit) {
  visit("index", &NodePlace::index, Presence::required);
  visit("op", &NodePlace::op, Presence::always);
  visit("module", &NodePlace::module, Presence::if_set);
}

template <class Visit>
void each_field(std::type_identity<NodeTime> /*type*/, Visit visit) {
  visit("index", &NodeTime::index, Presence::required);
  visit("op", &NodeTime::op, Presence::always);
  visit("module", &NodeTime::module, Presence::if_set);
  visit("kernels", &NodeTime::kernels, Presence::always);
  visit("output", &NodeTime::output, Presence::always);
  visit("us", &NodeTime::us, Presence::required);
  visit("share", &NodeTime::share, Presence::required);
}

template <class Visit>
void each_field(std::type_identity<Measurement> /*type*/, Visit visit) {
  visit("samples_us", &Measurement::samples_us, Presence::required);
  visit("cold", &Measurement::cold, Presence::always);
  visit("host_clock", &Measurement::host_clock, Presence::always);
  visit("bytes", &Measurement::bytes, Presence::always);
  visit("flops", &Measurement::flops, Presence::always);
  visit("contest", &Measurement::contest, Presence::if_set);
  visit("nodes", &Measurement::nodes, Presence::if_set);
}

template <class Visit>
void each_field(std::type_identity<Change> /*type*/, Visit visit) {
  visit("trend", &Change::trend, Presence::required);
  visit("old_us", &Change::old_us, Presence::if_set);
  visit("ratio", &Change::ratio, Presence::if_set);
  visit("low", &Change::low, Presence::if_set);
  visit("high", &Change::high, Presence::if_set);
}

template <class Visit>
void each_field(std::type_identity<SourcePlace> /*type*/, Visit visit) {
  visit("file", &SourcePlace::file, Presence::always);
  visit("line", &SourcePlace::line, Presence::always);
  visit("column", &SourcePlace::column, Presence::if_set);
  visit("source", &SourcePlace::source, Presence::if_set);
  visit("instruction", &SourcePlace::instruction, Presence::if_set);
  visit("note", &SourcePlace::note, Presence::if_set);
}

template <class Visit>
void each_field(std::type_identity<Finding> /*type*/, Visit visit) {
  visit("kind", &Finding::kind, Presence::required);
  visit("message", &Finding::message, Presence::always);
  visit("places", &Finding::places, Presence::always);
  visit("variable", &Finding::variable, Presence::if_set);
  visit("invocation", &Finding::invocation, Presence::if_set);
  visit("device", &Finding::device, Presence::if_set);
  visit("condition", &Finding::condition, Presence::if_set);
  visit("same_value", &Finding::same_value, Presence::if_set);
  visit("allowed", &Finding::allowed, Presence::if_set);
}

template <class Visit>
void each_field(std::type_identity<NamedKernel> /*type*/, Visit visit) {
  visit("name", &NamedKernel::name, Presence::required);
  visit("manifest", &NamedKernel::manifest, Presence::if_set);
  visit("digest", &NamedKernel::digest, Presence::if_set);
}

template <class Visit>
void each_field(std::type_identity<SourceFile> /*type*/, Visit visit) {
  visit("file", &SourceFile::file, Presence::required);
  visit("text", &SourceFile::text, Presence::required);
}

template <class Visit>
void each_field(std::type_identity<Result> /*type*/, Visit visit) {
  visit("id", &Result::id, Presence::required);
  visit("op", &Result::op, Presence::always);
  visit("status", &Result::status, Presence::required);
  visit("message", &Result::message, Presence::always);
  visit("kernels", &Result::kernels, Presence::always);
  visit("budget_used", &Result::budget_used, Presence::always);
  visit("weak", &Result::weak, Presence::always);
  visit("device_us", &Result::device_us, Presence::always);
  visit("reproducer", &Result::reproducer, Presence::always);
  visit("dtype", &Result::dtype, Presence::if_set);
  visit("layout", &Result::layout, Presence::if_set);
  visit("elements", &Result::elements, Presence::if_set);
  visit("wrong", &Result::wrong, Presence::if_set);
  visit("unconstrained", &Result::unconstrained, Presence::if_set);
  visit("worst", &Result::worst, Presence::if_set);
  visit("diagnosis", &Result::diagnosis, Presence::if_set);
  visit("error_map", &Result::error_map, Presence::if_set);
  visit("rerun", &Result::rerun, Presence::if_set);
  visit("flaky", &Result::flaky, Presence::if_set);
  visit("device", &Result::device, Presence::if_set);
  visit("seconds", &Result::seconds, Presence::if_set);
  visit("timing", &Result::timing, Presence::if_set);
  visit("change", &Result::change, Presence::if_set);
  visit("first_wrong_node", &Result::first_wrong_node, Presence::if_set);
  visit("kernel", &Result::kernel, Presence::if_set);
  visit("weakness", &Result::weakness, Presence::if_set);
  visit("notes", &Result::notes, Presence::if_set);
  visit("roundings", &Result::roundings, Presence::if_set);
  visit("generated_case", &Result::generated_case, Presence::if_set);
  visit("findings", &Result::findings, Presence::always);
}

template <class Visit>
void each_field(std::type_identity<DispatchTotals> /*type*/, Visit visit) {
  visit("checked", &DispatchTotals::checked, Presence::required);
  visit("sampled", &DispatchTotals::sampled, Presence::always);
  visit("skipped", &DispatchTotals::skipped, Presence::always);
  visit("unsupported", &DispatchTotals::unsupported, Presence::always);
}

template <class Visit>
void each_field(std::type_identity<Context> /*type*/, Visit visit) {
  visit("command", &Context::command, Presence::always);
  visit("backend", &Context::backend, Presence::always);
  visit("device", &Context::device, Presence::always);
  visit("driver", &Context::driver, Presence::always);
  visit("seed", &Context::seed, Presence::always);
  visit("opgate_version", &Context::opgate_version, Presence::always);
  visit("date", &Context::date, Presence::always);
  visit("seconds", &Context::seconds, Presence::always);
  visit("complete", &Context::complete, Presence::always);
  visit("shard", &Context::shard, Presence::always);
  visit("shards", &Context::shards, Presence::always);
  visit("selected", &Context::selected, Presence::always);
  visit("peak_gb_per_s", &Context::peak_gb_per_s, Presence::if_set);
  visit("peak_gflop_per_s", &Context::peak_gflop_per_s, Presence::if_set);
  visit("peak_matrix_gflop_per_s", &Context::peak_matrix_gflop_per_s, Presence::if_set);
  visit("threshold", &Context::threshold, Presence::if_set);
  visit("strict", &Context::strict, Presence::if_set);
  visit("compared", &Context::compared, Presence::if_set);
  visit("baseline_incomplete", &Context::baseline_incomplete, Presence::if_set);
  visit("kernels", &Context::kernels, Presence::if_set);
  visit("selection", &Context::selection, Presence::if_set);
  visit("allow_weak", &Context::allow_weak, Presence::if_set);
  visit("left_out", &Context::left_out, Presence::if_set);
  visit("complaints", &Context::complaints, Presence::if_set);
  visit("notes", &Context::notes, Presence::if_set);
  visit("dispatches", &Context::dispatches, Presence::if_set);
}

template <class Visit>
void each_field(std::type_identity<LineCoverage> /*type*/, Visit visit) {
  visit("line", &LineCoverage::line, Presence::required);
  visit("cases", &LineCoverage::cases, Presence::required);
  visit("branches", &LineCoverage::branches, Presence::if_set);
}

template <class Visit>
void each_field(std::type_identity<FileCoverage> /*type*/, Visit visit) {
  visit("file", &FileCoverage::file, Presence::required);
  visit("lines", &FileCoverage::lines, Presence::required);
}

template <class Visit>
void each_field(std::type_identity<Mutant> /*type*/, Visit visit) {
  visit("file", &Mutant::file, Presence::always);
  visit("line", &Mutant::line, Presence::required);
  visit("column", &Mutant::column, Presence::always);
  visit("change", &Mutant::change, Presence::required);
  visit("caught", &Mutant::caught, Presence::required);
  visit("by", &Mutant::by, Presence::if_set);
  visit("how", &Mutant::how, Presence::if_set);
}

template <class Visit>
void each_field(std::type_identity<MutationTotals> /*type*/, Visit visit) {
  visit("did_not_compile", &MutationTotals::did_not_compile, Presence::always);
  visit("same_code", &MutationTotals::same_code, Presence::always);
  visit("not_tried", &MutationTotals::not_tried, Presence::always);
  visit("required_percent", &MutationTotals::required_percent, Presence::if_set);
}

template <class T>
concept Optional = requires(T value) { value.has_value(); };
template <class T>
concept List = !std::is_same_v<T, std::string> && requires(T value) { value.emplace_back(); };

template <class T>
bool is_set(const T& value) {
  if constexpr (requires { value.empty(); }) {
    return !value.empty();
  } else {
    return static_cast<bool>(value);
  }
}

template <class T>
Json encode(const T& value) {
  if constexpr (std::is_enum_v<T> || std::is_same_v<T, Diagnosis>) {
    return to_string(value);
  } else if constexpr (Optional<T>) {
    return value ? encode(*value) : Json();
  } else if constexpr (List<T>) {
    Json list = Json::Array{};
    for (const auto& element : value) list.push_back(encode(element));
    return list;
  } else if constexpr (std::is_aggregate_v<T>) {
    Json object;
    each_field(std::type_identity<T>{}, [&](const char* key, auto member, Presence presence) {
      if (presence != Presence::if_set || is_set(value.*member)) object.set(key, encode(value.*member));
    });
    return object;
  } else {
    return value;
  }
}

void decode(const JsonReader& reader, bool& value) { value = reader.boolean(); }
void decode(const JsonReader& reader, int64_t& value) { value = reader.integer(); }
void decode(const JsonReader& reader, uint64_t& value) { value = reader.unsigned_integer(); }
void decode(const JsonReader& reader, double& value) { value = reader.any_number(); }
void decode(const JsonReader& reader, std::string& value) { value = reader.string(); }
void decode(const JsonReader& reader, Status& value) {
  value = static_cast<Status>(reader.choice("status", status_names()));
}
void decode(const JsonReader& reader, Trend& value) {
  value = static_cast<Trend>(reader.choice("trend", trend_names()));
}
void decode(const JsonReader& reader, Weakness& value) {
  value = static_cast<Weakness>(reader.choice("weakness", weakness_names()));
}
void decode(const JsonReader& reader, FindingKind& value) {
  value = static_cast<FindingKind>(reader.choice("kind of finding", finding_kind_names()));
}
void decode(const JsonReader& reader, Diagnosis& value) { value = read_diagnosis(reader.string()); }

template <class T>
void decode(const JsonReader& reader, T& value) {
  if constexpr (Optional<T>) {
    decode(reader, value.emplace());
  } else if constexpr (List<T>) {
    for (const JsonReader& element : reader.elements()) decode(element, value.emplace_back());
  } else {
    each_field(std::type_identity<T>{}, [&](const char* key, auto member, Presence presence) {
      const auto field = presence == Presence::required ? reader.at(key) : reader.find(key);
      if (field) decode(*field, value.*member);
    });
  }
}

}  // namespace

Json document_frame(const Results& results) {
  Json summary;
  for (size_t status = 0; status < status_names().size(); ++status) {
    summary.set(status_names()[status], count_status(results, static_cast<Status>(status)));
  }
  Checked checked;
  for (const Result& result : results.results) checked.add(result);
  Json frame = Json::Object{{"format", kResultsFormat},
                            {"version", kResultsVersion},
                            {"context", encode(results.context)},
                            {"outcome", to_string(results.decision.outcome)},
                            {"summary", summary},
                            {"checked", Json::Object{{"cases", checked.cases},
                                                     {"elements", checked.elements},
                                                     {"unconstrained", checked.unconstrained},
                                                     {"weak", checked.weak}}}};
  if (!results.sources.empty()) frame.set("sources", encode(results.sources));
  if (!results.coverage.empty()) frame.set("coverage", encode(results.coverage));
  if (results.mutation)
    frame.set("mutation", encode(results.mutation)).set("mutants", encode(results.mutants));
  return frame.set("results", Json::Array{});
}

Json to_json(const Result& result) {
  Json object = encode(result);
  if (!(result.budget_used < kLargestBudget)) object.set("budget_used", kLargestBudget);
  return object;
}

Json to_json(const Results& results) {
  Json list = Json::Array{};
  for (const Result& result : results.results) list.push_back(to_json(result));
  return document_frame(results).set("results", std::move(list));
}

Result read_result(const JsonReader& reader) {
  Result result;
  decode(reader, result);
  if (result.timing) {
    const JsonReader repetitions = reader.at("timing").at("samples_us");
    if (result.timing->samples_us.empty()) repetitions.fail("a timing needs at least one repetition");
    for (const JsonReader& samples : repetitions.elements()) {
      if (samples.elements().empty()) samples.fail("a repetition needs at least one sample");
      for (const JsonReader& sample : samples.elements()) {
        if (!(sample.number() > 0)) sample.expected("a time above zero");
      }
    }
  }
  return result;
}

Results read_results(const JsonReader& reader) {
  if (reader.value().find("opgate") != nullptr) return read_results(reader.at("opgate"));
  const Json* format = reader.value().find("format");
  if (format == nullptr || *format != Json(kResultsFormat)) {
    reader.fail(R"(not a results file of opgate: it has no "format": "{}")", kResultsFormat);
  }
  if (const int64_t version = reader.at("version").integer(1, INT64_MAX); version > kResultsVersion) {
    reader.fail("written by a newer opgate: its format has version {}, and this one reads up to {}", version,
                kResultsVersion);
  }
  Results results{.context = {.opgate_version = "", .date = ""}};
  decode(reader.at("context"), results.context);
  if (const auto sources = reader.find("sources")) decode(*sources, results.sources);
  if (const auto coverage = reader.find("coverage")) decode(*coverage, results.coverage);
  if (const auto mutation = reader.find("mutation")) decode(*mutation, results.mutation);
  if (const auto mutants = reader.find("mutants")) decode(*mutants, results.mutants);
  for (const JsonReader& result : reader.at("results").elements())
    results.results.push_back(read_result(result));
  return results;
}

}  // namespace opgate
