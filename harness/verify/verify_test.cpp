// The verifier, on a backend whose results are tampered with: no driver is needed to see each check fail.
#include "harness/verify/verify.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <utility>

#include "backends/cpu/cpu_backend.hpp"
#include "tests/helpers/cases.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

/// Changes a value's floats as they are read back. The span starts at its storage and includes the guard
/// after it.
using Tamper = std::function<void(const Graph&, const Value&, std::span<float>)>;

class TamperedExecutable : public Executable {
 public:
  TamperedExecutable(std::unique_ptr<Executable> inner, Graph graph, Guards guards, Tamper tamper)
      : inner_(std::move(inner)), graph_(std::move(graph)), guards_(guards), tamper_(std::move(tamper)) {}

  void write(ValueId value, std::span<const std::byte> bytes) override { inner_->write(value, bytes); }
  Timing run() override { return inner_->run(); }
  void read(ValueId value, std::span<std::byte> bytes) override {
    inner_->read(value, bytes);
    bytes = bytes.subspan(guards_.of(graph_.value(value)).before);
    std::vector<float> floats(bytes.size() / sizeof(float));
    std::memcpy(floats.data(), bytes.data(), floats.size() * sizeof(float));
    tamper_(graph_, graph_.value(value), floats);
    std::memcpy(bytes.data(), floats.data(), floats.size() * sizeof(float));
  }
  void resize(const Graph& graph) override { inner_->resize(graph_ = graph); }
  Timing time(int runs, bool cold) override { return inner_->time(runs, cold); }
  const std::vector<NodeInfo>& nodes() const override { return inner_->nodes(); }

 private:
  std::unique_ptr<Executable> inner_;
  Graph graph_;
  Guards guards_;
  Tamper tamper_;
};

class TamperedBackend : public Backend {
 public:
  explicit TamperedBackend(Tamper tamper) : tamper_(std::move(tamper)) {}

  const DeviceInfo& device() const override { return cpu_->device(); }
  std::unique_ptr<Executable> prepare(const Graph& graph, const Guards& guards) override {
    return std::make_unique<TamperedExecutable>(cpu_->prepare(graph, guards), graph, guards, tamper_);
  }

 private:
  std::unique_ptr<Backend> cpu_ = make_cpu_backend();
  Tamper tamper_;
};

Result verdict(const std::string& json, Tamper tamper = [](auto&&...) {}, const VerifyOptions& options = {}) {
  TamperedBackend backend(std::move(tamper));
  return verify(testing::case_of(json), backend, options);
}

Tamper sets(std::string name, size_t address, float value) {
  return [name = std::move(name), address, value](const Graph&, const Value& read, std::span<float> floats) {
    if (read.name == name) floats[address] = value;
  };
}

std::string add_case(const std::string& more = "") {
  return R"({"op": "add", "inputs": [{"shape": [2, 2], "data": [1, 2, 3, 4]}, {"shape": [], "data": [10]}])" +
         more + "}";
}

constexpr const char* kChain = R"({"inputs": [{"name": "a", "shape": [8]}], "outputs": [{"name": "c"}],
  "nodes": [{"op": "add", "inputs": ["a", "a"], "outputs": ["b"]}, {"op": "mul", "inputs": ["b", "a"], "outputs": ["c"]}],
  "resize": [{"a": [5]}]})";

TEST(Verify, AWrongElementIsShownWithWhatWasAllowed) {
  EXPECT_EQ(verdict(add_case()).status, Status::pass);
  const Result result = verdict(add_case(), sets("out0", 2, std::nextafter(13.0F, 14.0F)));
  EXPECT_EQ(result.status, Status::fail);
  EXPECT_EQ(result.message, "1 of 4 elements of out0 are wrong");
  ASSERT_EQ(result.worst.size(), 1U);
  EXPECT_EQ(result.worst[0].index, (Shape{1, 0}));
  EXPECT_EQ(result.worst[0].allowed, "13");
  EXPECT_EQ(result.error_map, (std::vector<std::string>{"..", "#."}));
}

TEST(Verify, GuardsGapsAndInputsMustStayAsTheyWere) {
  EXPECT_THAT(verdict(add_case(), sets("out0", 4, 0)).message, HasSubstr("1 element past the end of out0"));
  EXPECT_THAT(verdict(add_case(), sets("in0", 1, 0)).message,
              HasSubstr("changed 1 element of the input in0"));
  EXPECT_THAT(verdict(add_case(R"(, "layout": {"pad": 1})"), sets("out0", 2, 0)).message,
              HasSubstr("padding of out0"));
}

TEST(Verify, CopyingOnePoisonedElementOntoAnotherIsDetected) {
  for (const char* poison : {R"(, "poison": "nan")", R"(, "poison": "huge")"}) {
    const Tamper copies = [](const Graph&, const Value&, std::span<float> floats) { floats[5] = floats[6]; };
    EXPECT_EQ(verdict(add_case(poison), copies).status, Status::fail);
  }
}

TEST(Verify, AnOutputsUnusedLanesMayHoldAnything) {
  EXPECT_EQ(verdict(add_case(R"(, "layout": "texture_width")"), sets("out0", 3, 7)).status, Status::pass);
  EXPECT_EQ(verdict(add_case(R"(, "layout": "texture_width")"), sets("out0", 4, 7)).status, Status::fail);
}

TEST(Verify, AGoldenMustLieWithinTheBound) {
  EXPECT_EQ(verdict(add_case(R"(, "outputs": [{"data": [11, 12, 13, 14]}])")).status, Status::pass);
  EXPECT_THAT(verdict(add_case(R"(, "outputs": [{"data": [11, 12, 13, 15]}])")).message,
              HasSubstr("the golden for out0"));
}

TEST(Verify, AToleranceReplacesTheBound) {
  const auto status = [](const std::string& tolerance, float got) {
    return verdict(add_case(R"(, "tolerance": )" + tolerance), sets("out0", 0, got)).status;
  };
  EXPECT_EQ(status(R"({"atol": 0.25, "rtol": 0.25})", 14), Status::pass);
  EXPECT_EQ(status(R"({"atol": 0.25, "rtol": 0.25})", std::nextafter(14.0F, 15.0F)), Status::fail);
  EXPECT_EQ(status(R"({"ulp": 2})", 11 - 0x2p-20F), Status::pass);
  EXPECT_EQ(status(R"({"ulp": 2})", 11 - 0x3p-20F), Status::fail);
  EXPECT_EQ(status(R"({"atol": 1e39})", INFINITY), Status::fail);
  EXPECT_EQ(status(R"({"atol": 1e39})", NAN), Status::fail);
}

TEST(Verify, RepeatsMustAgreeInTheirBits) {
  int reads = 0;
  const Tamper drifts = [&](const Graph&, const Value& value, std::span<float> floats) {
    if (value.name == "out0" && ++reads == 3) floats[0] = std::nextafter(floats[0], 0.0F);
  };
  const Result result =
      verdict(R"({"op": "div", "inputs": [{"shape": [4]}, {"shape": [4]}], "repeat": 3})", drifts);
  EXPECT_THAT(result.message, HasSubstr("differ between runs 1 and 3"));
}

TEST(Verify, ACaseThatZerosWouldPassIsWeak) {
  EXPECT_FALSE(verdict(add_case()).weak);
  EXPECT_TRUE(verdict(add_case(R"(, "tolerance": {"atol": 20})")).weak);
  EXPECT_TRUE(
      verdict(R"({"op": "fmod", "dtype": "i32", "inputs": [{"shape": [2]}, {"shape": [], "data": [0]}]})")
          .weak);
}

TEST(Verify, AFailureInAGraphNamesItsNode) {
  EXPECT_EQ(verdict(kChain).status, Status::pass);
  EXPECT_THAT(verdict(kChain, sets("b", 0, 9)).message, StartsWith("node 0 (add): 1 of 8"));
}

TEST(Verify, TheWholeGraphMustMatchItsNodesAtEverySize) {
  const Tamper stale = [](const Graph& graph, const Value& value, std::span<float> floats) {
    if (graph.nodes().size() == 2 && value.name == "c" && value.desc.numel() == 5) floats[4] = 9;
  };
  EXPECT_THAT(verdict(kChain, stale).message, StartsWith("after resize 1: 1 of 5 elements of c differ"));
}

TEST(Verify, AGoldenAfterADiscontinuityNeedsATolerance) {
  const std::string graph =
      R"({"inputs": [{"name": "a", "shape": [1], "data": [1]}], "outputs": [{"name": "c", "data": [2]}],
    "nodes": [{"op": "exp", "inputs": ["a"], "outputs": ["b"]}, {"op": "floor", "inputs": ["b"], "outputs": ["c"]}])";
  EXPECT_THAT(verdict(graph + "}").message, HasSubstr("give the case a tolerance"));
  EXPECT_EQ(verdict(graph + R"(, "tolerance": "exact"})").status, Status::pass);
}

TEST(Verify, TheOutputsOfTimedRunsAreCheckedToo) {
  const VerifyOptions idle{.measure = [](Executable&) {}};
  EXPECT_THAT(verdict(add_case(), sets("", 0, 0), idle).message, StartsWith("after the timed runs: 4 of 4"));
  const VerifyOptions timed{.measure = [](Executable& executable) { executable.time(2, false); }};
  EXPECT_EQ(verdict(add_case(), sets("", 0, 0), timed).status, Status::pass);
}

TEST(Verify, ALaterMeasurementIsJudgedOnlyIfItsOutputsDiffer) {
  std::optional<uint64_t> hash;
  const VerifyOptions timed{.measure = [](Executable& executable) { executable.run(); },
                            .passed_hash = &hash};
  EXPECT_EQ(verdict(add_case(), sets("", 0, 0), timed).elements, 4);
  EXPECT_EQ(verdict(add_case(), sets("", 0, 0), timed).elements, 0);
  EXPECT_THAT(verdict(add_case(), sets("out0", 1, 7), timed).message,
              StartsWith("after the timed runs: 1 of 4"));
}

TEST(Verify, TwoLiveTensorsInOneMemoryAreCaughtOnVulkan) {
  Case diamond =
      testing::case_of(R"({"inputs": [{"name": "a", "shape": [300]}], "outputs": [{"name": "d"}], "nodes": [
    {"op": "add", "inputs": ["a", "a"], "outputs": ["b"]}, {"op": "mul", "inputs": ["a", "a"], "outputs": ["c"]},
    {"op": "sub", "inputs": ["b", "c"], "outputs": ["d"]}]})");
  const std::unique_ptr<Backend> vulkan = open_backend({});
  EXPECT_EQ(verify(diamond, *vulkan, {}).status, Status::pass);
  for (const size_t node : {0, 1}) diamond.graph.set_slot(diamond.graph.nodes()[node].outputs[0], 0);
  const Result result = verify(diamond, *vulkan, {});
  EXPECT_EQ(result.status, Status::fail);
  EXPECT_EQ(result.diagnosis.value().kind, DiagnosisKind::graph);
}

}  // namespace
}  // namespace opgate
