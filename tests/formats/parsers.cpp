#include "tests/formats/parsers.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "harness/bench/comparison.hpp"
#include "harness/bench/google_json.hpp"
#include "harness/cases/catalog.hpp"
#include "harness/cases/read_case.hpp"
#include "harness/check/program/allow_list.hpp"
#include "harness/check/program/recording.hpp"
#include "harness/check/program/replay.hpp"
#include "harness/gate/decide.hpp"
#include "harness/gate/expectations.hpp"
#include "harness/gate/merge.hpp"
#include "harness/import/gguf/import_gguf.hpp"
#include "harness/import/pte/import_pte.hpp"
#include "harness/import/pte/weight_files.hpp"
#include "harness/manifest/planning.hpp"
#include "reports/render/render.hpp"
#include "reports/results/results.hpp"
#include "support/files/files.hpp"
#include "tests/helpers/folder.hpp"
#include "tests/helpers/gguf.hpp"

namespace opgate::testing {
namespace {

constexpr size_t kCasesTried = 24;
constexpr int64_t kMostElementsDrawn = 4096;

std::string stored_path(const std::string& name) { return source_path("tests/formats/version1/" + name); }
std::string stored_file(const std::string& name) { return read_file(stored_path(name), SIZE_MAX); }

/// Writes the file into a folder with copies of the stored files, which it may refer to, and returns its
/// path.
std::string beside_stored(const std::string& name, const std::string& bytes) {
  static const TempFolder folder;
  if (!folder.has("cases.json")) std::filesystem::copy(stored_path(""), folder.path());
  std::ofstream(folder.path(name), std::ios::binary) << bytes;
  return folder.path(name);
}

/// Checks that opgate reads back unchanged what it has written.
void demand_round_trip(const Json& written, const std::function<Json(const Json&)>& rewrite) {
  const std::string text = dump_json(written);
  std::string again;
  try {
    again = dump_json(rewrite(parse_json(text, "the written text")));
  } catch (const Error& error) {
    again = error.what();
  }
  if (again != text) throw std::logic_error(text + "\nwas read back as\n" + again);
}

void read_case_text(const std::string& text) {
  const Catalog catalog = find_cases({beside_stored("input.json", text)});
  for (size_t i = 0; i < std::min(catalog.entries.size(), kCasesTried); ++i) {
    const auto is_small = [](const Value& value) { return value.desc.numel() <= kMostElementsDrawn; };
    const Case checked = catalog.entries[i].check();
    if (!std::ranges::all_of(checked.graph.values(), is_small)) continue;
    const Case the_case = load_job(catalog.entries[i].to_job());
    demand_round_trip(case_job(the_case), [](const Json& job) { return case_job(load_job(job)); });
    draw_inputs(the_case, the_case.graph, {});
  }
}

void read_npy_bytes(const std::string& bytes) {
  beside_stored("input.npy", bytes);
  read_case_text(R"({"op": "clone", "inputs": [{"file": "input.npy"}]})");
}

void read_manifest_text(const std::string& text) {
  static const Catalog cases = find_cases({stored_path("cases.json")});
  const manifest::Manifest kernel =
      manifest::read_manifest(JsonReader::parse(text, stored_path("input.json")));
  const manifest::Scalars scalars;
  const DeviceTraits device;
  for (const Entry& entry : cases.entries) {
    const Case the_case = entry.check();
    const Call& call = the_case.graph.nodes()[0].call;
    if (std::ranges::count(kernel.ops, call.op) == 0) continue;
    manifest::Scope scope(kernel, call, scalars, &device);
    if (manifest::objections(kernel, scope).empty()) manifest::make_plan(kernel, scope);
  }
}

void read_expression_text(const std::string& text) {
  const manifest::Lookup names = [](const std::string& name) -> manifest::Datum {
    if (name == "shape") return manifest::List{{int64_t{2}, INT64_MAX, 0.5}};
    if (name == "least") return INT64_MIN;
    if (name == "dtype") return "f32";
    return {};
  };
  const manifest::Expression expression(JsonReader(text, "input"));
  for (const manifest::Expression& term : expression.terms()) term.text();
  manifest::to_text(expression.evaluate(names));
}

void read_results_text(const std::string& text) {
  Results results = merge_results({{"input", read_results(JsonReader::parse(text, "input"))}}, true).back();
  demand_round_trip(to_json(results),
                    [](const Json& json) { return to_json(read_results({json, "input"})); });
  decide(results);
  render_console(results);
  render_sarif(results);
  render_junit(results);
  render_markdown(results);
  render_html(results, {&results, 1});
  if (results.context.command == "bench") google_benchmark_json(results);
  render_console(compare_runs(results, results, {}, false));
}

void read_expectations_text(const std::string& text) {
  Result result{.id = "sum/long/n=3", .status = Status::fail};
  apply_expectations(
      expectations_for(read_expectations(JsonReader::parse(text, "input")), {.name = "llvmpipe"}), result);
}

/// A mutation nearly always breaks the checksum, so the bytes get a checksum that fits.
void read_dispatch_bytes(const std::string& bytes) {
  std::string sealed = bytes;
  capture::reseal(sealed);
  const capture::SavedDispatch saved = capture::read_saved(sealed, "input");
  static Replayer replayer({.steps = 100'000, .workgroups = 2});
  replayer.replay(saved);
}

void read_tally_text(const std::string& text) {
  Recording recording;
  add_tally(recording, text, "input");
}

void read_allow_text(const std::string& text) {
  AllowList allowed;
  allowed.add(JsonReader::parse(text, "input"));
  std::vector<Finding> findings{
      {.kind = FindingKind::out_of_bounds, .places = {{.file = "gather.comp", .line = 50}}}};
  allowed.apply({"gather rows"}, findings);
}

void read_gguf_bytes(const std::string& bytes) {
  const Imported imported =
      gguf::cases_of("model", {{"model.gguf", gguf::read_header(std::as_bytes(std::span(bytes)))}});
  for (const CaseFile& file : imported.files) dump_json(file.cases);
}

std::string small_gguf() {
  GgufWriter model;
  model.text("general.architecture", "a").number("a.expert_used_count", 2).texts("tokens", {"x", "y"});
  return model.tensor("token_embd.weight", {2, 2}, 0, 16).tensor("up_exps", {3, 1, 32}, 2, 54).file();
}

std::string model_sample(const std::string& name) {
  return read_file(source_path("tests/models/" + name), SIZE_MAX);
}

/// The cases that an import writes must be valid.
void read_pte_bytes(const std::string& bytes) {
  const std::string path = beside_stored("input.pte", bytes);
  const std::string folder = std::filesystem::path(path).parent_path();
  for (const CaseFile& file :
       pte::import_program({path, std::as_bytes(std::span(bytes))}, {.out = folder}).files) {
    for (const Json& the_case : file.cases) {
      try {
        cases::read_case(JsonReader(parse_json(dump_json(the_case), file.name), file.name), "id",
                         {folder, cases::Depth::check});
      } catch (const Error& error) {
        throw std::logic_error(fmt::format("{}\nwas written, but {}", dump_json(the_case), error.what()));
      }
    }
  }
}

void read_ptd_bytes(const std::string& bytes) {
  pte::read_weights({"input", std::as_bytes(std::span(bytes))});
}

std::vector<std::string> each_stored_case() {
  std::vector<std::string> texts;
  for (const JsonReader& one : JsonReader::open(stored_path("cases.json")).at("cases").elements())
    texts.push_back(dump_json(one.value()));
  texts.push_back(stored_file("reproducer.json"));
  return texts;
}

}  // namespace

bool Parser::accepts(const std::string& bytes) const {
  try {
    read(bytes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

const std::vector<Parser>& all_parsers() {
  static const std::vector<Parser> parsers{
      {"cases", each_stored_case(), read_case_text},
      {"manifests", {stored_file("manifest.json"), stored_file("fused_manifest.json")}, read_manifest_text},
      {"expressions",
       {"dtype == 'f32' && !(shape[-3] % 2) || none",
        "ceil_div(shape[0] * 0x10 - 1, 3) << ceil_log2(len(shape)) >> 1",
        "least < 0 ? max(~least & 5 | 2 ^ 1, pow(2, 3)) : min(sqrt(1e3), floor(float(7) / .5f))"},
       read_expression_text},
      {"npy", {stored_file("input_values.npy"), stored_file("golden.npy")}, read_npy_bytes},
      {"results",
       {stored_file("results.json"),
        dump_json(JsonReader::open(stored_path("baseline.json")).at("opgate").value())},
       read_results_text},
      {"expectations", {stored_file("expectations.json")}, read_expectations_text},
      {"dispatches", {stored_file("addresses.dispatch"), stored_file("image.dispatch")}, read_dispatch_bytes},
      {"gguf", {small_gguf()}, read_gguf_bytes},
      {"pte",
       {model_sample("cnn16.pte"), model_sample("dynamic.pte"), model_sample("stateful.pte"),
        model_sample("int8_conv.pte"), model_sample("int4_linear.pte")},
       read_pte_bytes},
      {"ptd", {model_sample("external.ptd")}, read_ptd_bytes},
      {"tallies", {stored_file("device.tally")}, read_tally_text},
      {"allow_lists", {stored_file("allow.json")}, read_allow_text}};
  return parsers;
}

}  // namespace opgate::testing
