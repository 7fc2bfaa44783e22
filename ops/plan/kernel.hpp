#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "ops/graph/graph.hpp"
#include "ops/plan/plan.hpp"

namespace opgate {

/// One size of subgroup-wide cooperative matrix product.
struct MatrixTile {
  int m = 0;
  int n = 0;
  int k = 0;
  DType operands = DType::f16;
  DType accumulator = DType::f32;
};

/// Every Vulkan device allows this many workgroups along each axis of a grid.
constexpr int64_t kGuaranteedWorkgroups = 65535;

/// What a plan may know about the device. A plan need not check features, because the backend reads the
/// features that a shader needs from its SPIR-V.
struct DeviceTraits {
  bool software = false;  ///< It runs on the host's CPU.
  uint32_t subgroup_size = 32;
  bool subgroup_arithmetic = false;  ///< With ballots and shuffles, in compute shaders.
  bool subgroup_size_control = false;
  int64_t shared_memory = 16384;
  int64_t max_invocations = 128;  ///< In one workgroup.
  std::array<int64_t, 3> max_workgroups{kGuaranteedWorkgroups, kGuaranteedWorkgroups, kGuaranteedWorkgroups};
  /// Empty unless both the device and the compiler have KHR cooperative matrices.
  std::vector<MatrixTile> matrix_tiles;
  /// Both the device and the compiler have NV cooperative matrix 2, with workgroup scope, flexible sizes and
  /// tensor addressing.
  bool matrix2 = false;
  /// Its multiprocessors or compute units. Only some drivers tell; the default is that of a middling GPU.
  int64_t compute_units = 32;
};

struct Request {
  const Call& call;
  const DeviceTraits& device;
  /// The workgroup size that a case asks for, if any.
  std::vector<int64_t> workgroup;
};

class PythonFunction;  // Only the python backend looks inside it.

/// One way to run an op: a built-in variant, or a user's manifest.
struct Kernel {
  std::string name;
  /// Returns why the kernel can't run this call, or nothing if it can. Without a function it runs every call.
  std::function<std::optional<std::string>(const Request&)> refusal;
  /// Whether to choose this kernel when the case names none. Without a function the answer is always yes.
  std::function<bool(const Request&)> suits;
  /// For a built-in kernel, `Dispatch::Recorded` depends only on the op, the dtypes, and which operands are
  /// images.
  std::function<Plan(const Request&)> plan;

  /// It reads and writes textures itself. Otherwise it is given dense buffers, and conversions are added.
  bool images = false;
  /// It takes float operands of differing dtypes. Otherwise it is given the widest, and casts are added.
  bool mixed_floats = false;
  /// It honours `Request::workgroup`.
  bool any_workgroup = false;
  /// Set for a kernel that is a Python function. Its plan has a contract, but no dispatches.
  std::shared_ptr<const PythonFunction> function;

  static constexpr size_t kEveryInput = SIZE_MAX;
  /// The positions of the inputs that it reads in a block format. Any other is decoded for it first.
  std::vector<size_t> block_inputs;
  /// It writes block formats. Otherwise its results are quantised afterwards.
  bool block_outputs = false;
};

/// A device or a kernel can't run a graph, and this is not a bug. `what()` names the missing feature or the
/// limit.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Lowered {
  std::string variant;  ///< The kernel that was chosen.
  Plan plan;
};

/// Chooses a kernel for a call and plans it, with the conversions that it needs. `keep` names a variant to
/// prefer if it can run the call, such as the one used before a resize. Throws Unsupported.
Lowered lower(const Call& call, const KernelChoice& choice, const DeviceTraits& device,
              const std::string& keep = {});

}  // namespace opgate
