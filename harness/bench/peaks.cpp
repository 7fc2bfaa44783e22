#include "harness/bench/peaks.hpp"

#include <algorithm>

#include "harness/bench/sampler.hpp"
#include "ops/graph/registry.hpp"
#include "reports/results/speed.hpp"
#include "support/error.hpp"

namespace opgate {
namespace {

constexpr int64_t kProbeLanes = 128;
constexpr int64_t kProbeSteps = 512;

// Scrambles the data in place, so that memory compression can't shrink it after the first run.
constexpr const char* kBandwidthShader = R"(#version 450
layout(local_size_x = LANES) in;
layout(binding = 0) buffer Data { uvec4 data[]; };
void main() {
  uint first = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * 2 * LANES + gl_LocalInvocationID.x;
  uvec4 a = data[first], b = data[first + LANES];
  data[first] = a * 1664525u + first;
  data[first + LANES] = b * 22695477u + first;
})";

constexpr const char* kArithmeticShader = R"(#version 450
layout(local_size_x = LANES) in;
layout(binding = 0) buffer Data { float data[]; };
#define STEP a = fma(a, x, x); b = fma(b, x, x); c = fma(c, x, x);
void main() {
  vec4 x = vec4(0.25 + float(gl_LocalInvocationID.x) / 1024.0);
  vec4 a = vec4(1, 2, 3, 4), b = a + 4.0, c = a + 8.0;
  for (int i = 0; i < STEPS; i += 16) {
    STEP STEP STEP STEP STEP STEP STEP STEP STEP STEP STEP STEP STEP STEP STEP STEP
  }
  data[gl_GlobalInvocationID.x] = dot(a, b + c);
})";

constexpr const char* kMatrixShader = R"(#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = LANES) in;
layout(binding = 0) buffer Data { float data[]; };
#define Left coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define Sum coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
void main() {
  Left x = Left(float16_t(0.3 + float(gl_WorkGroupID.x % 7)));
  Right y = Right(float16_t(0.7 - float(gl_WorkGroupID.x % 3)));
  Sum a = Sum(1.0), b = Sum(2.0), c = Sum(3.0), d = Sum(4.0);
  for (int i = 0; i < STEPS; ++i) {
    a = coopMatMulAdd(x, y, a);
    b = coopMatMulAdd(x, y, b);
    c = coopMatMulAdd(x, y, c);
    d = coopMatMulAdd(x, y, d);
  }
  uint tile = gl_WorkGroupID.x * gl_NumSubgroups + gl_SubgroupID;
  coopMatStore(a + b + c + d, data, tile * M * N, N, gl_CooperativeMatrixLayoutRowMajor);
})";

struct Probe {
  Plan plan;
  double work = 0;  ///< Bytes or operations, in one run.
};

Plan probe_plan(const char* name, const char* shader, int64_t words, Grid workgroups) {
  const ShaderSource source{
      .path = fmt::format("{}.comp", name),
      .code = std::make_shared<std::string>(shader),
      .defines = {{"LANES", std::to_string(kProbeLanes)}, {"STEPS", std::to_string(kProbeSteps)}}};
  return {.scratch = {{.dtype = DType::u32, .shape = {words}}},
          .dispatches = {{.recorded = {.kernel = name,
                                       .shader = source,
                                       .bindings = {Binding::scratch(0, Access::read_write)}},
                          .live = {.workgroups = workgroups}}}};
}

/// The buffer is larger than the cache of this kind of device.
Probe bandwidth_probe(const DeviceTraits& device, bool discrete) {
  const int64_t mebibytes = discrete ? 1024 : device.software ? 64 : 128;
  const int64_t bytes = mebibytes << 20;
  return {probe_plan("peak_bandwidth", kBandwidthShader, bytes / 4,
                     {(1 << 20) / (32 * kProbeLanes), mebibytes, 1}),
          2 * static_cast<double>(bytes)};
}

/// Many times more workgroups than this kind of device runs at once.
int64_t probe_workgroups(const DeviceTraits& device, bool discrete) {
  return discrete ? 32768 : device.software ? 64 : 2048;
}

Probe arithmetic_probe(const DeviceTraits& device, bool discrete) {
  const int64_t workgroups = probe_workgroups(device, discrete);
  return {probe_plan("peak_arithmetic", kArithmeticShader, workgroups * kProbeLanes, {workgroups, 1, 1}),
          static_cast<double>(workgroups * kProbeLanes * kProbeSteps * 12 * 2)};
}

Probe matrix_probe(const DeviceTraits& device, bool discrete) {
  const auto tile = std::ranges::find_if(device.matrix_tiles, [](const MatrixTile& each) {
    return each.operands == DType::f16 && each.accumulator == DType::f32;
  });
  // A software device emulates matrices with ordinary arithmetic, so they have no peak of their own.
  if (tile == device.matrix_tiles.end() || device.software) throw Unsupported("no matrix units");
  const int64_t workgroups = probe_workgroups(device, discrete) / 4;
  const int64_t sums = workgroups * kProbeLanes / device.subgroup_size * tile->m * tile->n;
  Probe probe{probe_plan("peak_matrix", kMatrixShader, sums, {workgroups, 1, 1}),
              static_cast<double>(sums * tile->k * kProbeSteps * 4 * 2)};
  Dispatch::Recorded& recorded = probe.plan.dispatches[0].recorded;
  recorded.shader.defines.insert(
      {{"M", std::to_string(tile->m)}, {"N", std::to_string(tile->n)}, {"K", std::to_string(tile->k)}});
  if (device.subgroup_size_control) recorded.subgroup_size = device.subgroup_size;
  return probe;
}

/// The probe's bytes or operations per nanosecond.
double probe_rate(Backend& backend, Probe (*make)(const DeviceTraits&, bool)) {
  const bool discrete = backend.device().kind == "discrete";
  double work = 0;
  Kernel kernel{.name = "peak"};
  kernel.plan = [&](const Request& request) {
    Probe probe = make(request.device, discrete);
    work = probe.work;
    return probe.plan;
  };
  Graph graph;
  graph.add_output(graph.add_node({.op = &find_op("custom.peak"),
                                   .outputs = {{.dtype = DType::u32, .shape = Shape{1}}},
                                   .kernel = {.user = std::make_shared<Kernel>(kernel)}})[0]);
  const auto executable = backend.prepare(graph, {});
  const Sampling sampling{.warmup_seconds = discrete ? 0.05 : 0.01, .budget_seconds = 0.04};
  return work / median(take_samples(*executable, sampling).samples_us[0]) / 1e3;
}

}  // namespace

Json measure_peaks(Backend& backend) {
  Json peaks = Json::Object{};
  for (const auto& [name, make] :
       {std::pair{"gb_per_s", &bandwidth_probe}, std::pair{"gflop_per_s", &arithmetic_probe},
        std::pair{"matrix_gflop_per_s", &matrix_probe}}) {
    try {
      peaks.set(name, probe_rate(backend, make));
    } catch (const Unsupported&) {
      continue;
    }
  }
  return peaks;
}

}  // namespace opgate
