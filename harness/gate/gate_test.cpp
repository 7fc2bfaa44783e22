// Runs the real program on shaders and files that have each kind of bug, and checks that the run fails.

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;
using testing::run_results;

constexpr std::string_view kTiledProduct = R"(#version 450
#extension GL_EXT_buffer_reference_uvec2 : enable
#extension GL_EXT_buffer_reference : enable
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Sizes { uint m, n, k, lda; };
#ifdef WILD_STORE
layout(buffer_reference) buffer Pointer { float target; };
#endif

void main() {
  const uint at = gl_GlobalInvocationID.x;
#if defined(WILD_STORE)
  if (m == 1) Pointer(uvec2(64 * n, 0)).target = 1;
#endif
#if defined(PAST_THE_END)
  if (at > m * n) return;
#elif defined(UNWRITTEN_TAIL)
  if (at >= m * n / 4 * 4) return;
#else
  if (at >= m * n) return;
#endif
  const uint row = min(at / n, m - 1);
#ifdef DROPPED_TILE
  const uint tiles = k / 16;
#else
  const uint tiles = (k + 15) / 16;
#endif
  float sum = 0;
  for (uint i = 0; i < tiles * 16; ++i) {
#ifdef READ_PADDING
    sum += a[row * lda + min(i, lda - 1)] * (i < k ? b[i * n + at % n] : 0.0);
#else
    if (i < k) sum += a[row * lda + i] * b[i * n + at % n];
#endif
#ifdef HALF_SUM
    sum = unpackHalf2x16(packHalf2x16(vec2(sum))).x;
#endif
  }
  c[at] = sum;
})";

class GateTest : public ::testing::Test {
 protected:
  GateTest() {
    folder.write("product.comp", kTiledProduct);
    folder.write("cases.json", R"([
      {"name": "one_row", "op": "mm", "inputs": [{"shape": [1, 16]}, {"shape": [16, 4]}]},
      {"name": "partial_tile", "op": "mm", "fill": "exact", "poison": "nan",
       "inputs": [{"shape": [5, 40], "layout": {"pad": 3}}, {"shape": [40, 7]}]}])");
  }

  /// The arguments that run the cases on the shader, with one macro defined.
  std::string with(const std::string& bug, const std::string& grid = "ceil_div(out0.numel + 1, 64)") const {
    folder.write("kernel.json", fmt::format(R"({{
      "op": "mm", "source": "product.comp", "defines": {{"{}": 1}}, "bindings": ["in0", "in1", "out0"],
      "push_constants": [{{"u32": ["out0.shape[0]", "out0.shape[1]", "in0.shape[1]", "in0.strides[0]"]}}],
      "let": {{"size": "{}"}}, "workgroups": ["size", "size > 9 ? size : 1", "size > 9 ? 9999 : 1"]}})",
                                            bug, grid));
    return "cases.json --kernel kernel.json";
  }

  /// On a software device, so that no test hangs or faults a real GPU.
  std::string hanging() const {
    return with("CORRECT", "out0.shape[0] == 1 ? 600 : 1") + " --device llvmpipe";
  }

  Result partial_tile(const std::string& bug) const { return run_results(folder, with(bug)).results.at(1); }

  static std::string explanation(const Result& result) {
    return result.message + "\n" + to_string(result.diagnosis.value_or(Diagnosis()));
  }

  static pid_t first_child(pid_t parent) {
    pid_t child = 0;
    std::ifstream(fmt::format("/proc/{0}/task/{0}/children", parent)) >> child;
    return child;
  }

  static bool catches_sigterm(pid_t pid) {
    std::ifstream status(fmt::format("/proc/{}/status", pid));
    std::string word;
    while (status >> word && word != "SigCgt:") continue;
    uint64_t mask = 0;
    status >> std::hex >> mask;
    return (mask >> (SIGTERM - 1) & 1) != 0;
  }

  static bool is_gone(pid_t pid) { return access(fmt::format("/proc/{}/cwd", pid).c_str(), F_OK) != 0; }

  testing::TempFolder folder;
};

TEST_F(GateTest, PassesTheCorrectShader) {
  const Results results = run_results(folder, with("CORRECT") + " --validate");
  EXPECT_EQ(count_status(results, Status::pass), 2) << dump_json(to_json(results));
  EXPECT_EQ(results.results[1].kernels, std::vector<std::string>{"kernel"});
}

TEST_F(GateTest, FailsAWrongGolden) {
  folder.write(
      "golden.json",
      R"({"op": "mm", "inputs": [{"shape": [1, 2], "data": [1, 2]}, {"shape": [2, 1], "data": [3, 4]}],
                                  "outputs": [{"data": [12]}]})");
  const Result result = run_results(folder, "golden.json").results.at(0);
  EXPECT_EQ(result.status, Status::fail);
  EXPECT_THAT(explanation(result), HasSubstr("golden"));
}

TEST_F(GateTest, FailsADroppedLastTileAndSaysHowToRerunIt) {
  const Results results = run_results(folder, with("DROPPED_TILE"));
  EXPECT_EQ(results.results.at(0).status, Status::pass);
  const Result& result = results.results.at(1);
  EXPECT_EQ(result.status, Status::fail);
  EXPECT_GT(result.wrong, 25);
  EXPECT_THAT(result.message, HasSubstr("of 35"));
  EXPECT_FALSE(result.worst.empty());
  const testing::Outcome again = testing::shell(folder, result.rerun + " --shrink 0");
  EXPECT_EQ(again.status, 1) << again;
  EXPECT_THAT(again.out, HasSubstr("1 case: 1 fail"));
}

TEST_F(GateTest, FailsAHalfAccumulator) {
  const Result result = partial_tile("HALF_SUM");
  EXPECT_EQ(result.status, Status::fail);
  EXPECT_THAT(result.message, HasSubstr("cancel"));
}

TEST_F(GateTest, FailsAnUnwrittenTail) {
  const Result result = partial_tile("UNWRITTEN_TAIL");
  EXPECT_EQ(result.status, Status::fail);
  EXPECT_EQ(result.wrong, 3);
  EXPECT_THAT(explanation(result), ::testing::ContainsRegex("unwritten|never written"));
}

TEST_F(GateTest, FailsAWritePastTheEnd) {
  const Result result = partial_tile("PAST_THE_END");
  EXPECT_EQ(result.status, Status::fail);
  EXPECT_EQ(result.wrong, 0);
  EXPECT_THAT(explanation(result), HasSubstr("past the end"));
}

TEST_F(GateTest, FailsAReadOfThePaddingBetweenRows) {
  const Result result = partial_tile("READ_PADDING");
  EXPECT_EQ(result.status, Status::fail);
  EXPECT_THAT(explanation(result), HasSubstr("padding"));
}

TEST_F(GateTest, FailsAGridPastTheLimit) {
  const Result result = run_results(folder, with("CORRECT", "1 << 31")).results.at(0);
  EXPECT_EQ(result.status, Status::fail);
  EXPECT_THAT(result.message, HasSubstr("maxComputeWorkGroupCount"));
}

TEST_F(GateTest, AShaderThatKillsItsWorkerFailsOnlyOneCase) {
  const Results results = run_results(folder, with("WILD_STORE") + " --device llvmpipe");
  EXPECT_EQ(results.results.at(0).status, Status::crash);
  EXPECT_THAT(results.results[0].message, HasSubstr("SIGSEGV"));
  EXPECT_EQ(results.results[0].op, "mm");
  EXPECT_EQ(results.results.at(1).status, Status::pass);
}

TEST_F(GateTest, AShaderThatHangsTimesOut) {
  const Results results = run_results(folder, hanging() + " --timeout 0.5 --filter one_row");
  EXPECT_EQ(results.results.at(0).status, Status::timeout);
}

TEST_F(GateTest, SigtermLeavesAnIncompleteReportAndNoWorker) {
  testing::Shell run(folder, "exec opgate run --jobs 1 --json results.json " + hanging());
  ASSERT_TRUE(testing::eventually([&] { return catches_sigterm(run.pid()); }));
  const pid_t worker = first_child(run.pid());
  kill(run.pid(), SIGTERM);
  EXPECT_EQ(run.wait().status, 128 + SIGTERM);
  EXPECT_FALSE(read_results(JsonReader::open(folder.path("results.json"))).context.complete);
  EXPECT_TRUE(worker != 0 && is_gone(worker));
}

TEST_F(GateTest, NoWorkerOutlivesAKilledSupervisor) {
  testing::Shell run(folder, "exec opgate run --jobs 1 " + hanging());
  ASSERT_TRUE(testing::eventually([&] { return catches_sigterm(run.pid()); }));
  const pid_t worker = first_child(run.pid());
  ASSERT_NE(worker, 0);
  kill(run.pid(), SIGKILL);
  EXPECT_TRUE(testing::eventually([&] { return is_gone(worker); }));
}

}  // namespace
}  // namespace opgate
