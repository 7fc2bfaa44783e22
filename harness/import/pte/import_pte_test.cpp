// Tests of `opgate import` on the programs in tests/models.
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "harness/cases/catalog.hpp"
#include "harness/cases/npy.hpp"
#include "harness/import/importer.hpp"
#include "harness/import/pte/import_pte.hpp"
#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::string model_file(const std::string& name) { return testing::source_path("tests/models/" + name); }
std::string model_bytes(const std::string& name) { return read_file(model_file(name), SIZE_MAX); }

/// The arguments that import a program of tests/models with its inputs and goldens.
std::string with_arrays(const std::string& name) {
  std::string arguments = model_file(name + ".pte");
  for (const auto& [option, letter] : {std::pair{"--input", 'x'}, std::pair{"--golden", 'y'}}) {
    for (const std::string_view number : {"", "0", "1", "2", "3"}) {
      const std::string file = model_file(fmt::format("{}_{}{}.npy", name, letter, number));
      if (std::filesystem::exists(file)) arguments += fmt::format(" {} {}", option, file);
    }
  }
  return arguments;
}

testing::Outcome import_into(const testing::TempFolder& folder, const std::string& arguments) {
  return testing::shell(folder, "opgate import --out cases " + arguments);
}

Case imported_graph(const testing::TempFolder& folder, const std::string& id) {
  return find_cases({folder.path("cases")}, {.filters = {id}}, "").entries.at(0).load();
}

std::string with_replaced(std::string bytes, std::string_view from, std::string_view to) {
  EXPECT_EQ(from.size(), to.size());
  EXPECT_NE(bytes.find(from), std::string::npos) << from;
  for (size_t at = 0; (at = bytes.find(from, at)) != std::string::npos; at += to.size())
    bytes.replace(at, to.size(), to);
  return bytes;
}

/// An f32 .npy file in which one element, or each if `element` is negative, is off by 5% of the largest
/// value.
std::string off_by_five_percent(std::string bytes, int element, float sign) {
  std::istringstream stream(bytes);
  const cases::StoredArray array = cases::read_npy_header(stream).value();
  std::vector<float> values(numel(array.shape));
  std::memcpy(values.data(), &bytes[array.offset], values.size() * sizeof(float));
  const float largest = std::abs(std::ranges::max(values, {}, [](float value) { return std::abs(value); }));
  for (int index = 0; index < std::ssize(values); ++index)
    values[index] += element < 0 || index == element ? sign * 0.05F * largest : 0;
  std::memcpy(&bytes[array.offset], values.data(), values.size() * sizeof(float));
  return bytes;
}

std::string refusal_of(const std::string& bytes) {
  try {
    pte::import_program({"m.pte", std::as_bytes(std::span(bytes))}, {.out = "cases"});
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(ImportPte, ProgramsPassAgainstTheirGoldens) {
  const testing::TempFolder folder;
  const std::vector<std::string> names{"cnn",       "cnn16",       "block",    "dynamic",
                                       "stateful",  "external",    "branch",   "masked",
                                       "int8_conv", "int4_linear", "kv_cache", "resampling"};
  for (const std::string& name : names) {
    const testing::Outcome outcome = import_into(folder, with_arrays(name));
    EXPECT_EQ(outcome.status, 0) << outcome;
  }
  const Results results = testing::run_results(folder, "cases --filter '*/forward'");
  EXPECT_EQ(results.results.size(), names.size());
  for (const Result& result : results.results) {
    EXPECT_EQ(result.status, Status::pass) << result.id << ": " << result.message;
    EXPECT_FALSE(result.weak) << result.id;
    EXPECT_THAT(result.notes, Contains(HasSubstr("differ from the goldens"))) << result.id;
  }
  EXPECT_TRUE(gate_passes(testing::run_results(folder, "cases --tag op --backend cpu")));
}

TEST(ImportPte, AGoldenThatIsOffByFivePercentFails) {
  const testing::TempFolder folder;
  int count = 0;
  for (const std::string name : {"cnn", "cnn16", "block"}) {
    for (const auto& [element, sign] : {std::pair{-1, 1.0F}, std::pair{3, 1.0F}, std::pair{7, -1.0F}}) {
      folder.write("y.npy", off_by_five_percent(model_bytes(name + "_y.npy"), element, sign));
      const std::string copy = folder.write(fmt::format("m{}.pte", count++), model_bytes(name + ".pte"));
      ASSERT_EQ(
          import_into(folder, fmt::format("{} --input {} --golden y.npy", copy, model_file(name + "_x.npy")))
              .status,
          0);
    }
  }
  const Results results = testing::run_results(folder, "cases --tag model --backend cpu");
  EXPECT_EQ(count_status(results, Status::fail), count);
  for (const Result& result : results.results) {
    EXPECT_EQ(result.diagnosis.value().kind, DiagnosisKind::golden);
    EXPECT_THAT(result.notes, Contains(HasSubstr("the device is not the cause")));
  }
}

TEST(ImportPte, KeepsTheDelegatesStorageAndReadsWeightsInPlace) {
  const testing::TempFolder folder;
  ASSERT_EQ(import_into(folder, model_file("cnn16.pte")).status, 0);
  const Graph graph = imported_graph(folder, "cnn16/forward").graph;
  EXPECT_EQ(to_string(graph.value(graph.inputs().front()).desc), "f32[1, 8, 16, 16]");
  EXPECT_EQ(to_string(graph.value(graph.outputs().front()).desc), "f32[1, 10]");
  EXPECT_EQ(to_string(graph.nodes().front().call.out()), "f16[1, 8, 16, 16] texture_channels");
  EXPECT_THAT(graph.nodes()[1].spec.module, HasSubstr("et_vk.conv_with_clamp"));
  EXPECT_THAT(folder.read("cases/cnn16.json"),
              AllOf(HasSubstr("cnn16.pte\",\"byte_offset\""), Not(HasSubstr("\"data\""))));
}

TEST(ImportPte, WritesEachDistinctCallOnce) {
  const testing::TempFolder folder;
  ASSERT_EQ(import_into(folder, model_file("block.pte")).status, 0);
  std::vector<Call> calls;
  for (const Entry& entry : find_cases({folder.path("cases/block.ops.json")}, {}, "").entries)
    calls.push_back(entry.check().graph.nodes().at(0).call);
  const Graph graph = imported_graph(folder, "block/forward").graph;
  EXPECT_LT(calls.size(), graph.nodes().size());
  for (const Node& node : graph.nodes())
    EXPECT_GE(std::ranges::count(calls, node.call), 1) << node.spec.module;
}

TEST(ImportPte, SaysWhatIsDelegated) {
  const testing::TempFolder folder;
  EXPECT_EQ(import_into(folder, model_file("cnn.pte") + " --require-delegated").status, 0);
  const testing::Outcome outcome = import_into(folder, model_file("block.pte") + " --require-delegated");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("in 3 Vulkan delegates, 5 calls on the CPU"), HasSubstr("et_vk.rms_norm")));
  EXPECT_THAT(outcome.err, HasSubstr("aten::any.out"));
  EXPECT_TRUE(folder.has("cases/block.json"));
}

TEST(ImportPte, DynamicShapesBecomeResizeSteps) {
  const testing::TempFolder folder;
  ASSERT_EQ(import_into(folder, with_arrays("dynamic")).status, 0);
  const Case the_case = imported_graph(folder, "dynamic/forward");
  std::vector<int64_t> lengths;
  for (const Resize& step : the_case.resizes) {
    const Graph graph = the_case.graph.resized(step);
    lengths.push_back(graph.value(graph.outputs()[0]).desc.numel());
  }
  EXPECT_THAT(lengths, ElementsAre(7 * 8, 8, 12 * 8));
  EXPECT_EQ(load_job(case_job(the_case)).graph.resized(the_case.resizes[0]).nodes().back().call,
            the_case.graph.resized(the_case.resizes[0]).nodes().back().call);
  // With no given inputs, the indices must still be in range.
  ASSERT_EQ(import_into(folder, model_file("dynamic.pte")).status, 0);
  EXPECT_TRUE(gate_passes(testing::run_results(folder, "cases --tag model --backend cpu")));
}

TEST(ImportPte, ListsEveryUnsupportedOpAndWritesTheRest) {
  const testing::TempFolder folder;
  folder.write("m.pte", with_replaced(with_replaced(model_bytes("block.pte"), "aten.bmm.", "aten.zzz."),
                                      "aten::any", "mine::any"));
  const testing::Outcome outcome = import_into(folder, "m.pte");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("aten.zzz.default: opgate has no such op (method forward, instruction"),
                    HasSubstr("mine::any.out: opgate has no such op")));
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 3) << "what follows an unsupported op is no error";
  EXPECT_FALSE(folder.has("cases/m.json"));
  EXPECT_THAT(folder.read("cases/m.ops.json"),
              AllOf(HasSubstr("m/ops/softmax/"), HasSubstr("m/ops/linear/")));
}

TEST(ImportPte, NamesTheCauseForABadFile) {
  const std::string good = model_bytes("cnn.pte");
  EXPECT_EQ(refusal_of(good), "");
  for (size_t size = 0; size < good.size(); size += size < 64 ? 1 : 37)
    EXPECT_THAT(refusal_of(good.substr(0, size)), HasSubstr("cut or damaged")) << size;
  EXPECT_THAT(refusal_of(with_replaced(good, "ET12", "ET13")), HasSubstr("schema version ET13"));
  EXPECT_THAT(refusal_of(with_replaced(good, "VK00", "VK01")), HasSubstr("schema version VK01"));
  EXPECT_THAT(refusal_of(with_replaced(good, "VulkanBackend", "CoreMLBackend")),
              HasSubstr("another delegate, CoreMLBackend"));
  EXPECT_THAT(refusal_of(model_bytes("external.pte")), HasSubstr("Give its .ptd file with --data"));
}

TEST(ImportPte, RefusesArraysThatDoNotSuitTheMethod) {
  const testing::TempFolder folder;
  folder.write("cut.npy", model_bytes("cnn_x.npy").substr(0, 1000));
  const std::string x = " --input " + model_file("cnn_x.npy");
  const std::string y = " --golden " + model_file("cnn_y.npy");
  const std::vector<std::pair<std::string, std::string>> refusals{
      {y, "give those with --input"},
      {x + x, "takes 1 tensors, but 2"},
      {x + y + y, "returns 1 tensors, but 2"},
      {" --input " + model_file("block_x.npy"), "but input 0 is f32[1, 8, 16, 16]"},
      {x + " --golden " + model_file("block_y.npy"), "but output 0 is f32[1, 10]"},
      {" --input cut.npy", "the file is cut"},
      {" --method other", "no method \"other\""}};
  for (const auto& [arguments, message] : refusals) {
    const testing::Outcome outcome = import_into(folder, model_file("cnn.pte") + arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_FALSE(folder.has("cases"));
}

TEST(ImportPte, NamesFromTheModelStayText) {
  const testing::TempFolder folder;
  folder.write("m.bin", with_replaced(model_bytes("cnn.pte"), "forward", "../$\x1b/x"));
  const testing::Outcome outcome = import_into(folder, "m.bin");
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, Not(HasSubstr("\x1b")));
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path()))
    files.insert(entry.path().filename());
  EXPECT_THAT(files, ElementsAre(".m.imported", "cases", "m.bin", "m.json", "m.ops.json"));
  EXPECT_EQ(testing::shell(folder, "opgate list cases").status, 0);
}

TEST(ImportPte, AHugeProgramTakesLittleMemory) {
  const testing::TempFolder folder;
  constexpr size_t kBaseAt = 24;
  constexpr uint64_t kFarBase = uint64_t{5} << 30;
  std::string bytes = model_bytes("cnn.pte");
  uint64_t base = 0;
  std::memcpy(&base, &bytes[kBaseAt], sizeof base);
  std::memcpy(&bytes[kBaseAt], &kFarBase, sizeof base);
  // The file is sparse, so it takes no space on the disk.
  std::ofstream(folder.write("m.pte", bytes.substr(0, base)), std::ios::in | std::ios::binary).seekp(kFarBase)
      << bytes.substr(base);
  const testing::Outcome outcome = import_into(
      folder, fmt::format("m.pte --input {} --golden {}", model_file("cnn_x.npy"), model_file("cnn_y.npy")));
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_TRUE(gate_passes(testing::run_results(folder, "cases --tag model --backend cpu")));
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  EXPECT_LT(children.ru_maxrss, 2 << 20) << "in KiB, for the largest process that any test has run";
}

TEST(ImportPte, LosesNoFileOfTheOutputFolder) {
  const testing::TempFolder folder;
  folder.write("a/m.pte", model_bytes("cnn.pte"));
  folder.write("b/m.pte", model_bytes("cnn16.pte"));
  folder.write("cases/notes.txt", "mine");
  ASSERT_EQ(import_into(folder, "a/m.pte").status, 0);
  EXPECT_EQ(import_into(folder, "a/m.pte --input " + model_file("cnn_x.npy")).status, 0)
      << "the same model again";
  const std::string first = folder.read("cases/m.json");
  EXPECT_THAT(import_into(folder, "b/m.pte").err, HasSubstr("is not from an import of this model"));
  EXPECT_EQ(folder.read("cases/m.json"), first);
  folder.write("cases/m.ops.json", "edited");
  EXPECT_THAT(import_into(folder, "a/m.pte").err, HasSubstr("was changed after the last import"));
  EXPECT_EQ(folder.read("cases/m.json"), first);
  EXPECT_EQ(folder.read("cases/m.ops.json"), "edited");
  EXPECT_EQ(folder.read("cases/notes.txt"), "mine");
}

TEST(ModelReport, NamesTheFirstNodeOfAFaultyKernelWithNoGolden) {
  const testing::TempFolder folder;
  ASSERT_EQ(import_into(folder, model_file("cnn.pte")).status, 0);
  const std::string example = testing::source_path("examples/kernels/texture/");
  folder.write("kernel.json", read_file(example + "kernel.json", SIZE_MAX));
  const std::string shader = read_file(example + "add.comp", SIZE_MAX);
  folder.write("add.comp", shader);
  const Results correct = testing::run_results(folder, "cases/cnn.json --kernel kernel.json");
  EXPECT_TRUE(gate_passes(correct));
  EXPECT_THAT(correct.results.at(0).kernels, Contains("add_texture"));

  folder.write("add.comp", with_replaced(shader, "+ alpha *", "+1.00001*"));
  const testing::Outcome outcome = testing::shell(
      folder, "opgate run cases/cnn.json --kernel kernel.json --jobs 1 --shrink 1 --json r.json");
  const Result wrong = open_results(folder.path("r.json")).results.results.at(0);
  const Graph graph = imported_graph(folder, "cnn/forward").graph;
  const auto add =
      std::ranges::find(graph.nodes(), "add", [](const Node& node) { return node.call.op->name; });
  EXPECT_EQ(wrong.first_wrong_node.value().index, add - graph.nodes().begin());
  EXPECT_THAT(outcome.out, HasSubstr(fmt::format("(add, {})", add->spec.module)));
  EXPECT_EQ(
      testing::run_results(folder, wrong.reproducer.value() + " --kernel kernel.json").results.at(0).status,
      Status::fail);
}

TEST(ModelReport, BenchGivesTheTimeAndShareOfEachNode) {
  const testing::TempFolder folder;
  ASSERT_EQ(import_into(folder, model_file("cnn.pte")).status, 0);
  const testing::Outcome outcome =
      testing::shell(folder, "opgate bench cases/cnn.json --backend cpu --repetitions 2 --json r.json");
  ASSERT_EQ(outcome.status, 0) << outcome;
  const std::vector<NodeTime> nodes =
      open_results(folder.path("r.json")).results.results.at(0).timing.value().nodes;
  EXPECT_EQ(nodes.size(), imported_graph(folder, "cnn/forward").graph.nodes().size());
  double total = 0;
  for (const NodeTime& node : nodes) {
    total += node.share;
    EXPECT_THAT(outcome.out, HasSubstr(node.module));
  }
  EXPECT_NEAR(total, 1, 1e-9);
}

}  // namespace
}  // namespace opgate
