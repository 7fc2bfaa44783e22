#include "ops/attention/kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numbers>

#include "ops/attention/dispatches.hpp"
#include "ops/matmul/dispatches.hpp"
#include "ops/plan/tuning.hpp"

namespace opgate::attention {
namespace {

using Refusal = std::optional<std::string>;

/// The longest key or value that decode.comp takes, and that coopmat.comp takes.
constexpr int64_t kLongestDecoded = 1024;
constexpr int64_t kLongestOnMatrices = 256;
/// Older versions of lavapipe silently end an invocation's loops after 65,535 iterations in total.
constexpr int64_t kSoftwareIterations = 50000;

int64_t power_of_two_above(int64_t size) { return std::bit_ceil(static_cast<uint64_t>(size)); }

void define(Dispatch::Recorded& dispatch, const char* name, int64_t number) {
  dispatch.shader.defines[name] = std::to_string(number);
}

bool is_f16(const Heads& heads) { return heads.matrices.desc.dtype == DType::f16; }

/// The rows of a unit: see glsl/work.glsl.
int64_t unit_rows(const Geometry& g) { return g.queries * group_of(g); }

/// Into how many parts to split the keys, so that each compute unit gets `per_unit` workgroups. A part has at
/// least `least` keys.
int64_t parts_to_fill(const Geometry& g, const Division& division, const DeviceTraits& device,
                      int64_t per_unit, int64_t least) {
  const int64_t wanted = device.compute_units * per_unit / std::max<int64_t>(workgroups_of(g, division), 1);
  return tuned("parts", std::max<int64_t>(std::min(wanted, g.end_for(g.queries - 1) / least), 1));
}

/// A kernel that reads runs gets a copy of a plain operand that has none.
void give_runs(Plan& plan, Heads& heads, int64_t rows, int64_t length) {
  if (has_runs(heads, length)) return;
  heads.matrices = matmul::with_aligned_rows(plan, heads.matrices, heads.batch, rows, length);
}

Refusal refuse_f64(const Request& request) {
  if (working_dtype_of(request.call) == DType::f32) return std::nullopt;
  return "it takes no f64";
}

Refusal refuse_runs(const Request& request, int64_t longest) {
  const Geometry g = geometry_of(request.call);
  if (Refusal refusal = refuse_f64(request)) return refusal;
  if (std::min({g.depth, g.width, g.keys}) == 0 || std::max(g.depth, g.width) > longest) {
    return fmt::format("it takes heads of 1 to {} elements, and at least one key", longest);
  }
  const auto is_readable = [](const Heads& heads, int64_t length) {
    return has_runs(heads, length) || size_of(heads.matrices.desc.dtype) == 2 ||
           (!heads.matrices.desc.format().is_block() && length % 8 == 0);
  };
  if (is_readable(g.k, g.depth) && is_readable(g.v, g.width)) return std::nullopt;
  return "unless they have 16 bits, keys and values must have whole runs of 8 elements";
}

// attention_decode

constexpr int64_t kDecodeInvocations = 128;
/// The most rows that a workgroup takes. Two workgroups of four were faster than one of eight.
constexpr int64_t kDecodeRows = 4;
/// Up to this many rows, no other kernel is faster.
constexpr int64_t kFewRows = 8;

Refusal refuse_decode(const Request& request) { return refuse_runs(request, kLongestDecoded); }

/// It reads the cache once for every four rows. That is still faster than tiles that are mostly empty, or too
/// few to occupy the device.
bool suits_decode(const Request& request) {
  const Geometry g = geometry_of(request.call);
  const bool few = unit_rows(g) <= 32 || 4 * workgroups_of(g, {.rows = 64}) < request.device.compute_units;
  return !request.device.software && few && has_runs(g.k, g.depth) && has_runs(g.v, g.width);
}

Plan plan_decode(const Request& request) {
  Geometry g = geometry_of(request.call);
  const int64_t depth = round_up(g.depth, 64);
  const int64_t width = std::max<int64_t>(power_of_two_above(g.width), 64);
  // An invocation holds up to 64 registers of keys and values.
  const int64_t row_bytes =
      depth * size_of(g.k.matrices.desc.dtype) + width * size_of(g.v.matrices.desc.dtype);
  Division division{.rows = std::min<int64_t>(power_of_two_above(unit_rows(g)), kDecodeRows),
                    .step = std::clamp<int64_t>(32768 / power_of_two_above(row_bytes), 16, 128)};
  const auto row_memory = (depth + 8 * kDecodeInvocations + division.step + 1) * 4;
  while (division.rows > 1 && division.rows * row_memory + 512 > request.device.shared_memory)
    division.rows /= 2;
  division.rows = tuned("rows", division.rows);
  division.step = tuned("step", division.step);
  // The more rows a workgroup has, the more shared memory it takes, and the fewer fit a compute unit.
  const int64_t resident = division.rows < kDecodeRows ? 4 : 2;
  division.parts = parts_to_fill(g, division, request.device, resident, division.step);

  Plan plan;
  give_runs(plan, g.k, g.keys, g.depth);
  give_runs(plan, g.v, g.keys, g.width);
  Dispatch::Recorded& dispatch =
      append_fused(plan, "attention_decode", "ops/attention/decode.comp", g, DType::f32, division);
  define(dispatch, "INVOCATIONS", tuned("invocations", kDecodeInvocations));
  define(dispatch, "DEPTH", depth);
  define(dispatch, "WIDTH", width);
  return plan;
}

// attention_coopmat

/// The size S of the device's S by S by S cooperative matrix product of f16 into f32, or zero if it has none.
int64_t matrix_side(const DeviceTraits& device) {
  int side = 0;
  for (const MatrixTile& tile : device.matrix_tiles) {
    const bool cubic = tile.m == tile.n && tile.n == tile.k && (tile.m == 8 || tile.m == 16);
    if (cubic && tile.operands == DType::f16 && tile.accumulator == DType::f32) side = std::max(side, tile.m);
  }
  return side;
}

/// How many invocations of coopmat.comp copy a row of this length.
int64_t copying_lanes(int64_t length) { return power_of_two_above(length / 8); }

/// The sizes that coopmat.comp is compiled with.
struct MatrixTiling {
  int64_t side = 0;
  int64_t depth = 0;
  int64_t width = 0;  ///< Of a workgroup's slice of the columns.
  int64_t subgroups = 4;
  int64_t keys = 32;
  bool matrix2 = false;

  int64_t rows() const { return subgroups * side; }
  int64_t shared_bytes() const {
    const int64_t operands = keys * (depth + width + 16) * 2;
    const int64_t panels = rows() * 9 * 16;
    return (matrix2 ? std::max(operands, panels) : operands + panels + side * side * 4) + rows() * 16;
  }
  bool fits(const DeviceTraits& device) const {
    const int64_t invocations = subgroups * device.subgroup_size;
    return shared_bytes() <= device.shared_memory && invocations <= device.max_invocations &&
           invocations >= copying_lanes(std::max(depth, width));
  }
};

MatrixTiling matrix_tiling(const Geometry& g, const DeviceTraits& device) {
  // A subgroup's registers hold the sums of up to 128 columns. Each slice computes the scores again.
  const int64_t slices = ceil_div(g.width, tuned("columns", 128));
  MatrixTiling t{matrix_side(device), round_up(g.depth, 16), round_up(ceil_div(g.width, slices), 16)};
  t.matrix2 = tuned("matrix2", device.matrix2) != 0;
  // Large tiles need fewer copies and barriers, but only one such workgroup fits a compute unit.
  const int64_t large_tiles = workgroups_of(g, {.rows = 8 * t.side, .slices = slices});
  if ((g.keys >= 512 || t.depth > 128) && 4 * large_tiles >= 3 * device.compute_units &&
      unit_rows(g) > 4 * t.side) {
    t.subgroups = 8;
    t.keys = t.depth > 128 ? 32 : 64;
  }
  while (!t.fits(device) && t.keys > 16) t.keys /= 2;
  while (!t.fits(device) && t.subgroups > 1) t.subgroups /= 2;
  t.subgroups = tuned("subgroups", t.subgroups);
  t.keys = tuned("step", t.keys);
  return t;
}

Refusal refuse_coopmat(const Request& request) {
  const DeviceTraits& device = request.device;
  if (matrix_side(device) == 0 || !device.subgroup_size_control) {
    return "the device or the compiler lacks VK_KHR_cooperative_matrix for f16 in 8x8x8 or 16x16x16";
  }
  if (device.software) return "a software driver needs minutes to compile it";
  if (Refusal refusal = refuse_runs(request, kLongestOnMatrices)) return refusal;
  const Geometry g = geometry_of(request.call);
  for (const Heads* heads : {&g.q, &g.k, &g.v}) {
    if (heads->matrices.desc.dtype == DType::bf16) return "it takes no bf16";
  }
  if (g.q.matrices.desc.dtype != DType::f16 && g.depth % 8 != 0)
    return "an f32 query must have whole runs of 8";
  if (!matrix_tiling(g, device).fits(device)) return "its tiles do not fit the device's shared memory";
  return std::nullopt;
}

/// It rounds other operands than f16, so a case must name it for those.
bool suits_coopmat(const Request& request) {
  const Geometry g = geometry_of(request.call);
  return is_f16(g.q) && is_f16(g.k) && is_f16(g.v) && unit_rows(g) > kFewRows;
}

Plan plan_coopmat(const Request& request) {
  Geometry g = geometry_of(request.call);
  const DeviceTraits& device = request.device;
  const MatrixTiling t = matrix_tiling(g, device);
  Division division{.rows = t.rows(),
                    .step = t.keys,
                    .slices = ceil_div(g.width, t.width),
                    .logit_unit = std::numbers::ln2};
  division.parts = parts_to_fill(g, division, device, t.subgroups > 4 ? 1 : 2, 4 * t.keys);

  Plan plan;
  for (const Heads* heads : {&g.q, &g.k, &g.v}) {
    if (is_f16(*heads)) continue;
    plan.contract.precision.inputs.push_back({request.call.op->input(heads->input()).name, Narrowing::f16});
  }
  give_runs(plan, g.q, g.queries, g.depth);
  give_runs(plan, g.k, g.keys, g.depth);
  give_runs(plan, g.v, g.keys, g.width);
  Dispatch::Recorded& dispatch =
      append_fused(plan, "attention_coopmat", "ops/attention/coopmat.comp", g, DType::f32, division);
  define(dispatch, "SIDE", t.side);
  define(dispatch, "SUBGROUP_SIZE", device.subgroup_size);
  define(dispatch, "DEPTH", t.depth);
  define(dispatch, "WIDTH", t.width);
  define(dispatch, "K_LANES", copying_lanes(t.depth));
  define(dispatch, "V_LANES", copying_lanes(t.width));
  define(dispatch, "MATRIX2", t.matrix2);
  dispatch.subgroup_size = device.subgroup_size;
  if (t.matrix2) dispatch.shader.target = "vulkan1.3";
  return plan;
}

// attention_tiled

/// The bytes of shared memory that tiled.comp declares with `rows` rows and as many keys in a step.
int64_t tiled_memory(int64_t rows) {
  const int64_t quads = std::max<int64_t>(2 * rows * (rows / 8 + 1), rows * 16) + rows * (rows / 4 + 4);
  return 16 * quads;
}

bool suits_tiled(const Request& request) {
  return !request.device.software && unit_rows(geometry_of(request.call)) > kFewRows;
}

Plan plan_tiled(const Request& request) {
  const Geometry g = geometry_of(request.call);
  const DeviceTraits& device = request.device;
  const int64_t rows = unit_rows(g) > 32 && tiled_memory(64) <= device.shared_memory ? 64 : 32;
  const int64_t columns = tuned("columns", g.width > 64 ? 128 : 64);
  Division division{.rows = tuned("rows", rows),
                    .step = tuned("step", rows),
                    .slices = std::max<int64_t>(ceil_div(g.width, columns), 1)};
  division.parts = parts_to_fill(g, division, device, 2, 2 * division.step);
  Plan plan;
  Dispatch::Recorded& dispatch =
      append_fused(plan, "attention_tiled", "ops/attention/tiled.comp", g, DType::f32, division);
  define(dispatch, "COLUMNS", columns);
  define(dispatch, "CHUNK", tuned("chunk", rows / 2));
  return plan;
}

// attention_simple

constexpr int64_t kSimpleKeys = 64;

/// How many steps simple.comp may take on a software driver.
int64_t software_steps(const Geometry& g) { return kSoftwareIterations / (g.depth + 2 * kSimpleKeys + 32); }

Refusal refuse_simple(const Request& request) {
  const Geometry g = geometry_of(request.call);
  if (!request.device.software || software_steps(g) > 0) return std::nullopt;
  return fmt::format("a head of {} elements is too long for its loop on a software driver", g.depth);
}

Plan plan_simple(const Request& request) {
  const Geometry g = geometry_of(request.call);
  const DeviceTraits& device = request.device;
  Division division{
      .rows = 4, .step = kSimpleKeys, .slices = std::max<int64_t>(ceil_div(g.width, kSimpleKeys), 1)};
  division.parts = device.software ? ceil_div(g.keys + 1, software_steps(g) * kSimpleKeys)
                                   : parts_to_fill(g, division, device, 16, 2 * kSimpleKeys);
  Plan plan;
  append_fused(plan, "attention_simple", "ops/attention/simple.comp", g, working_dtype_of(request.call),
               division);
  return plan;
}

Plan plan_masked_softmax(const Request& request) {
  const SoftmaxGeometry g = softmax_geometry_of(request.call);
  DispatchBuilder builder =
      logits_dispatch("masked_softmax_rows", "ops/attention/softmax.comp", g, working_dtype_of(request.call));
  add_heads(builder, "y", g.y, Access::write);
  add_heads(builder, "x", g.x, Access::read);
  const int64_t most =
      std::bit_floor(static_cast<uint64_t>(std::min<int64_t>(request.device.max_invocations, 1024)));
  builder.define("LANES", std::to_string(g.keys > 16384 ? most : 64));
  Plan plan{.dispatches = {builder.workgroups(g.keys == 0 ? 0 : numel(g.batch) * g.queries)}};
  plan.contract.precision.ignores_masked = true;
  return plan;
}

}  // namespace

std::vector<Kernel> attention_kernels() {
  std::vector<Kernel> kernels{{"attention_coopmat", refuse_coopmat, suits_coopmat, plan_coopmat},
                              {"attention_decode", refuse_decode, suits_decode, plan_decode},
                              {"attention_tiled", refuse_f64, suits_tiled, plan_tiled},
                              {"attention_simple", refuse_simple, nullptr, plan_simple}};
  for (Kernel& kernel : kernels) {
    kernel.mixed_floats = true;
    kernel.block_inputs = {key, value};
  }
  return kernels;
}

std::vector<Kernel> masked_softmax_kernels() {
  return {{.name = "masked_softmax_rows", .plan = plan_masked_softmax, .mixed_floats = true}};
}

}  // namespace opgate::attention
