// The verifier, on a backend whose results are tampered with: no driver is needed to see each check fail.
#include "harness/verify/verify.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <utility>

#include "backends/cpu/cpu_backend.hpp"
#include "harness/verify/judge.hpp"
#include "harness/verify/poison.hpp"
#include "harness/verify/tolerance.hpp"
#include "ops/graph/evaluate_graph.hpp"
#include "ops/tensor/storage.hpp"
#include "tests/helpers/cases.hpp"

namespace opgate {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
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

TEST(Verify, AWideBoundIsWeakEvenIfOneElementRulesOutZeros) {
  const std::string neg = R"({"op": "neg", "inputs": [{"data": [1, 2, 1, 2, 500]}], "tolerance": )";
  EXPECT_EQ(verdict(neg + R"({"atol": 10}})").weakness, Weakness::wide_bound);
  EXPECT_FALSE(verdict(neg + R"({"atol": 0.1}})").weak);
}

TEST(Verify, ResultsThatUnderflowAreNotAWideBound) {
  EXPECT_FALSE(verdict(R"({"op": "exp", "dtype": "f16", "inputs": [{"data": [0, -30, -31, -32]}]})").weak);
}

TEST(Verify, AWideToleranceOnIntegersIsWeak) {
  const std::string neg = R"({"op": "neg", "dtype": "i32", "inputs": [{"data": [5, 6]}], "tolerance": )";
  EXPECT_EQ(verdict(neg + R"({"atol": 100}})").weakness, Weakness::zeros_pass);
  EXPECT_FALSE(verdict(neg + R"({"atol": 1}})").weak);
}

TEST(Verify, ALargeUnconstrainedShareIsWeak) {
  const auto divided_by = [](const std::string& values) {
    return verdict(R"({"op": "fmod", "dtype": "i32", "inputs": [{"shape": [20]},
        {"shape": [20], "fill": {"kind": "cycle", "values": )" +
                   values + "}}]}");
  };
  EXPECT_EQ(divided_by("[0, 0, 3, 5, 7]").weakness, Weakness::unconstrained);
  EXPECT_FALSE(divided_by("[0, 2, 3, 5, 7]").weak);
}

TEST(Verify, AResizeToAnEmptyShapeDoesNotHideAWeakCase) {
  EXPECT_TRUE(
      verdict(
          R"({"op": "neg", "inputs": [{"shape": [4]}], "tolerance": {"atol": 9}, "resize": [{"in0": [0]}]})")
          .weak);
}

TEST(Verify, AWeakRoundGetsExactFillsAtItsOwnShapes) {
  const std::string sum = R"({"op": "sum", "inputs": [{"shape": [3]}], "resize": [{"in0": [60000]}]})";
  const Result right = verdict(sum);
  EXPECT_FALSE(right.weak);
  EXPECT_THAT(right.notes, ElementsAre(HasSubstr("also ran on exact fills")));
  const Tamper off_by_one = [](const Graph& graph, const Value& value, std::span<float> floats) {
    if (value.name == "out0" && graph.value(0).desc.numel() > 3) floats[0] += 1;
  };
  EXPECT_THAT(verdict(sum, off_by_one).message, StartsWith("after resize 1, exact fill"));
}

TEST(Verify, AnExactFillThatCannotBeExactSaysSo) {
  const std::string operands =
      R"("inputs": [{"shape": [2, 2]}, {"shape": [2, 4000]}, {"shape": [4000, 2]}]})";
  EXPECT_THAT(verdict(R"({"op": "addmm", "fill": "exact", )" + operands).notes, ElementsAre());
  EXPECT_THAT(verdict(R"({"op": "addmm", "fill": "exact", "attrs": {"alpha": 0.3}, )" + operands).notes,
              Contains(HasSubstr("can't be exact")));
  EXPECT_THAT(
      verdict(R"({"op": "neg", "inputs": [{"shape": [2], "fill": {"kind": "exact", "variant": "cancel"}}]})")
          .notes,
      ElementsAre(HasSubstr("does not suit")));
}

TEST(Verify, AKernelThatAlwaysGivesFalseFailsOnTheDefaultFill) {
  const Tamper always_false = [](const Graph&, const Value& value, std::span<float> floats) {
    if (value.name == "out0") std::ranges::fill(floats.first(64 / sizeof(float)), 0.0F);
  };
  for (const char* json : {R"({"op": "eq", "inputs": [{"shape": [64]}, {"shape": [64]}]})",
                           R"({"op": "isnan", "inputs": [{"shape": [64]}]})"}) {
    EXPECT_EQ(verdict(json).status, Status::pass);
    EXPECT_EQ(verdict(json, always_false).status, Status::fail) << json;
  }
}

TEST(Verify, AToleranceDoesNotApplyToIndices) {
  const auto with_indices = [](const std::string& indices) {
    return verdict(R"({"op": "sort", "inputs": [{"data": [20, 10, 30]}], "tolerance": {"atol": 1},
        "outputs": [null, {"data": )" +
                   indices + "}]}")
        .status;
  };
  EXPECT_EQ(with_indices("[1, 0, 2]"), Status::pass);
  EXPECT_EQ(with_indices("[0, 1, 2]"), Status::fail);
}

TEST(Verify, NoPoisonOfAnOutputPassesAsItsResult) {
  for (const DType dtype : {DType::u8, DType::f16, DType::f32}) {
    for (const Poison poison : {Poison::nan, Poison::huge}) {
      const TensorDesc desc{dtype, {100}};
      Bytes storage(desc.storage_bytes());
      fill_poison(storage, dtype, poison, Random(1));
      const Expected expected = within_tolerance(gather(desc, storage), {}, 0);
      make_poison_wrong(storage, desc, expected);
      EXPECT_EQ(judge(expected, std::array{gather(desc, storage)}, 0).wrong.size(), 100) << name(dtype);
    }
  }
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

TEST(Verify, AGoldenAfterADiscontinuityHasADerivedBound) {
  const auto graph = [](int golden) {
    return fmt::format(
        R"({{"inputs": [{{"name": "a", "data": [1]}}], "outputs": [{{"name": "c", "data": [{}]}}], "nodes": [
      {{"op": "exp", "inputs": ["a"], "outputs": ["b"]}}, {{"op": "floor", "inputs": ["b"], "outputs": ["c"]}}]}})",
        golden);
  };
  const Result right = verdict(graph(2));
  EXPECT_EQ(right.status, Status::pass);
  EXPECT_THAT(right.notes, ElementsAre());
  EXPECT_EQ(verdict(graph(3)).status, Status::fail);
}

/// Eight layers, through which the carried bound grows far wider than the values.
Case deep_graph(const std::string& dtype) {
  std::string nodes;
  for (int layer = 0; layer < 8; ++layer) {
    nodes += R"({"op": "linear", "inputs": ["x", "w"], "outputs": ["h"]},
                {"op": "rms_norm", "inputs": ["h"], "outputs": ["x"], "attrs": {"normalized_shape": [64]}},)";
  }
  nodes.pop_back();
  return testing::case_of(
      R"({"dtype": ")" + dtype + R"(", "nodes": [)" + nodes +
      R"(], "inputs": [{"name": "x", "shape": [1, 64]}, {"name": "w", "shape": [64, 64]}]})");
}

/// Gives the case the true output as its golden, with one element changed by a share of the largest value.
Case with_golden_off_by(Case the_case, double share) {
  const std::vector<Tensor> inputs = draw_inputs(the_case, the_case.graph, {}).value();
  Tensor golden = expect_rounded(the_case.graph, inputs, {}).at(0).rounded();
  double largest = 0;
  for (int64_t index = 0; index < golden.numel(); ++index)
    largest = std::max(largest, std::abs(golden.real(index)));
  golden.set_real(3, golden.real(3) + share * largest);
  the_case.goldens = {golden};
  return the_case;
}

TEST(Verify, ADeepGraphsGoldenMayNotBeOffByFivePercentInAnyDtype) {
  for (const char* dtype : {"f32", "f16", "bf16"}) {
    const Result close = verify(with_golden_off_by(deep_graph(dtype), 5e-4), *make_cpu_backend(), {});
    EXPECT_EQ(close.status, Status::pass) << close.message;
    EXPECT_FALSE(close.weak);
    const Result far = verify(with_golden_off_by(deep_graph(dtype), 0.05), *make_cpu_backend(), {});
    EXPECT_THAT(far.message, HasSubstr(fmt::format("outside the default tolerance for {}", dtype)));
  }
}

TEST(Verify, AToleranceForAGoldenKeepsTheVerdictOnEachNode) {
  Case the_case = with_golden_off_by(deep_graph("f32"), 0.05);
  the_case.tolerance = {.kind = Tolerance::Kind::close, .atol = 100};
  const Result right = verify(the_case, *make_cpu_backend(), {});
  EXPECT_EQ(right.status, Status::pass);
  EXPECT_FALSE(right.weak);
  TamperedBackend wrong_node(sets("h", 0, 9));
  EXPECT_THAT(verify(the_case, wrong_node, {}).message, StartsWith("node 0 (linear)"));
  the_case.tolerance->atol = 0.01;
  EXPECT_EQ(verify(the_case, *make_cpu_backend(), {}).diagnosis.value().kind, DiagnosisKind::golden);
}

TEST(Verify, ExtraFillsDoNotHideAGoldenThatTheBoundCannotCheck) {
  const Case sum =
      testing::case_of(R"({"op": "sum", "attrs": {"dim": [1]}, "inputs": [{"shape": [4, 30000]}]})");
  EXPECT_EQ(verify(with_golden_off_by(sum, 0), *make_cpu_backend(), {}).status, Status::pass);
  EXPECT_THAT(verify(with_golden_off_by(sum, 0.05), *make_cpu_backend(), {}).message,
              HasSubstr("default tolerance"));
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
