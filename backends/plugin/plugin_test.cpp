#include <sys/wait.h>

#include <cfenv>
#include <filesystem>
#include <fstream>

#include "backends/plugin/exported_graph.hpp"
#include "support/error.hpp"
#include "tests/helpers/rig.hpp"

namespace opgate::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string sample_path(const std::string& kind = "good") {
  return std::filesystem::path(OPGATE_PROGRAM).parent_path() / ("libsample_" + kind + ".so");
}

Graph sum_of(const TensorDesc& desc, const std::string& op = "add") {
  Graph graph;
  const ValueId x = add_input(graph, desc);
  graph.add_output(add_op(graph, op, {x, x}));
  return graph;
}

TEST(Plugin, ABadOneIsRefusedByName) {
  const auto opening = [](const std::string& path, const std::string& device = "") {
    return [=] { open_backend({path, device}); };
  };
  EXPECT_THAT(opening(sample_path("newer")), throws<Error>("libsample_newer.so has interface version 3"));
  EXPECT_THAT(opening(sample_path("incomplete")),
              throws<Error>("libsample_incomplete.so lacks the function opgate_release"));
  EXPECT_THAT(opening("libnowhere.so"), throws<Error>("libnowhere.so does not load"));
  EXPECT_THAT(opening(OPGATE_SOURCE_DIR "/CMakeLists.txt"), throws<Error>("CMakeLists.txt does not load"));
  EXPECT_THAT(opening(sample_path(), "absent"), throws<NoDevice>("no card"));
}

TEST(Plugin, RunsAndResizesAGraphWithAConstant) {
  const auto backend = open_backend({sample_path()});
  Graph graph;
  const ValueId x = add_input(graph, desc_of({2, 2}, "transposed"));
  const ValueId bias = add_input(graph, desc_of({2}), Value::Kind::constant);
  const ValueId y = graph.add_node({.op = &find_op("add"),
                                    .attrs = {{"alpha", int64_t{10}}},
                                    .inputs = {add_op(graph, "add", {x, x}), bias}})[0];
  graph.add_output(y);
  const auto executable = backend->prepare(graph, {});
  put(*executable, graph, bias, {1, 2});
  graph = graph.resized({{x, {3, 2}}});
  executable->resize(graph);
  put(*executable, graph, x, ramp(6));
  executable->run();
  EXPECT_THAT(get(*executable, graph, y), ElementsAre(10, 22, 14, 26, 18, 30));
  EXPECT_EQ(backend->device().name, "sample");
  EXPECT_THAT(executable->nodes()[1].kernels, ElementsAre("sample_add"));
  EXPECT_EQ(executable->nodes()[1].contract.precision, Precision{.math = Math::strict});
  EXPECT_EQ(executable->time(7, true).microseconds, 1007);
}

TEST(Plugin, ItsRoundingModeAppliesToItAlone) {
  const auto backend = open_backend({sample_path(), "rounds_down"});
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
  Graph graph;
  const ValueId sum = add_op(graph, "add", {add_input(graph, desc_of({1})), add_input(graph, desc_of({1}))});
  graph.add_output(sum);
  const auto executable = backend->prepare(graph, {});
  put(*executable, graph, 0, {-1});
  put(*executable, graph, 1, {-0x1p-40});
  executable->run();
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
  EXPECT_LT(get(*executable, graph, sum).at(0), -1);
}

TEST(Plugin, WhatItDoesNotDeclareIsUnsupported) {
  const auto backend = open_backend({sample_path()});
  const auto preparing = [&](const Graph& graph) {
    return [&backend, graph] { backend->prepare(graph, {}); };
  };
  EXPECT_THAT(preparing(sum_of(desc_of({2}), "mul")), throws<Unsupported>("only add"));
  EXPECT_THAT(preparing(sum_of(desc_of({2}, "texture_width"))),
              throws<Unsupported>("do not support textures"));
  EXPECT_THAT(preparing(sum_of({DType::f32, {2, 2}, {.kind = LayoutKind::ordered, .pad = 1}})),
              throws<Unsupported>("layout"));
}

TEST(Plugin, OnlyAnEmptyTensorHasNullData) {
  const auto tensor_with = [](int64_t size) {
    const TensorDesc desc{DType::f32, {2, size}, {.kind = LayoutKind::ordered, .offset = 3}};
    const DLTensor tensor = plugin::ExportedGraph(sum_of(desc), {256, 256}, OPGATE_PLUGIN_VERSION, {})
                                .exported()
                                .values[0]
                                .tensor;
    return std::pair(tensor.data == nullptr, tensor.byte_offset);
  };
  EXPECT_EQ(tensor_with(0), std::pair(true, uint64_t{0}));
  EXPECT_EQ(tensor_with(1), std::pair(false, uint64_t{12}));
}

TEST(Plugin, ALayoutIsKnownByItsStrides) {
  const auto flags = [](Shape shape, Strides strides, int64_t offset = 0) {
    return plugin::layout_flags(
        {DType::f32,
         std::move(shape),
         {.kind = LayoutKind::strided, .strides = std::move(strides), .offset = offset}});
  };
  EXPECT_EQ(flags({2, 1, 3}, {3, 99, 1}), 0);
  EXPECT_EQ(flags({2, 3}, {1, 2}), OPGATE_LAYOUT_PERMUTED);
  EXPECT_EQ(flags({2, 3}, {4, 1}, 1), OPGATE_LAYOUT_GAPS | OPGATE_LAYOUT_OFFSET);
  EXPECT_EQ(flags({2, 3}, {1, 0}), OPGATE_LAYOUT_OVERLAP);
}

/// A fault of the sample plugin, and text that the report must contain.
class FaultyPlugin : public ::testing::TestWithParam<std::pair<const char*, const char*>> {};
INSTANTIATE_TEST_SUITE_P(Plugin, FaultyPlugin,
                         ::testing::Values(std::pair("crash", "1 crash"), std::pair("hang", "1 timeout"),
                                           std::pair("throw", "opgate_run threw: thirteen"),
                                           std::pair("error", "opgate_run failed: thirteen"),
                                           std::pair("overrun", "1 fail"), std::pair("clobber", "1 fail"),
                                           std::pair("wrong", "1 fail")));

TEST_P(FaultyPlugin, FailsOnlyOneCase) {
  std::string folder = std::filesystem::temp_directory_path() / "opgate-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  std::ofstream(folder + "/cases.json")
      << R"({"name": "add", "op": "add", "inputs": [{"shape": ["$n"]}, {"shape": ["$n"]}], "sweep": {"n": [12, 13, 14]}})";
  const std::string command =
      fmt::format("cd '{}' && '{}' run cases.json --jobs 1 --timeout 2 --backend '{}' --device {} >log 2>&1",
                  folder, OPGATE_PROGRAM, sample_path(), GetParam().first);
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  std::string log;
  std::getline(std::ifstream(folder + "/log"), log, '\0');
  std::filesystem::remove_all(folder);
  EXPECT_EQ(WEXITSTATUS(status), 1) << log;
  EXPECT_THAT(log, HasSubstr("2 pass"));
  EXPECT_THAT(log, HasSubstr(GetParam().second));
}

}  // namespace
}  // namespace opgate::testing
