#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "ops/graph/graph.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate {

// A backend moves raw bytes and runs graphs. It never judges its own results, and never falls back to another
// device. Besides Unsupported (ops/plan/kernel.hpp) it throws the three errors below, and Error for anything
// else that affects only one case, such as a lack of device memory.

/// There is nothing to run on. `what()` says what to install.
class NoDevice : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The backend can no longer be used, and the process may be damaged too.
class DeviceLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A DeviceLost for a backend that runs kernels in a process of their own. `what()` says how that ended.
class ProcessLost : public DeviceLost {
 public:
  using DeviceLost::DeviceLost;
};

/// The kernel under test broke a rule: for example, its grid exceeds the device's limit, or it caused a
/// validation error.
class KernelFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Bytes on each side of a buffer that is a graph's input or output. Images have none. With guards, the
/// Vulkan backend also poisons shared memory before it runs a user's shader.
struct Guards {
  size_t before = 0;  ///< A multiple of 256, so that a binding can start after it.
  size_t after = 0;

  /// The guards that this value gets.
  Guards of(const Value& value) const { return value.desc.is_texture() ? Guards{} : *this; }
};

/// Whether NaN, infinity and the sign of zero are promised. Vulkan promises them only to a shader that has
/// the execution mode SignedZeroInfNanPreserve.
enum class NonfinitePromise : uint8_t {
  promised,
  not_requested,  ///< The device offers the mode, but a shader does not ask for it.
  not_offered,    ///< The device lacks the mode, for a float type that a shader uses.
};

/// How a backend runs one node.
struct NodeInfo {
  std::string variant;               ///< As a KernelChoice's name, it selects the same built-in kernel again.
  std::vector<std::string> kernels;  ///< What is dispatched, in order, conversions included.
  Contract contract;
  NonfinitePromise nonfinite = NonfinitePromise::promised;  ///< The weakest among its shaders.
  bool prepacks = false;  ///< It has a dispatch that runs only when its inputs change.
  bool fused = false;     ///< In a graph it may give other bits than when it runs alone.
};

struct Inspection;

struct Timing {
  double microseconds = 0;    ///< For one run, with transfers and prepacking left out.
  bool device_clock = false;  ///< From the device's timestamps, and not the host's clock.
};

/// A graph that is ready to run. It must not outlive its backend.
///
/// `write` and `read` take a graph's inputs and outputs, and transfer three parts in one block: the guard
/// before, the storage (ops/tensor/storage.hpp) at the present shape, and the guard after. The verifier
/// writes an output to poison it, and reads an input to check that it is unchanged. Intermediate and scratch
/// tensors start as 0xff bytes, so that reading one before it is written gives a wrong result.
class Executable {
 public:
  virtual ~Executable() = default;

  virtual void write(ValueId value, std::span<const std::byte> bytes) = 0;
  /// Runs the graph once and waits for it.
  virtual Timing run() = 0;
  virtual void read(ValueId value, std::span<std::byte> bytes) = 0;

  /// Switches to the same graph with other shapes, from `Graph::resized`. Constants keep their contents;
  /// other values must be written again. Within the prepared sizes it allocates nothing.
  virtual void resize(const Graph& graph) = 0;

  /// Runs the graph `runs` times in a row, with barriers between the runs, and returns the mean time. When
  /// `cold`, the device's cache is emptied before each run, outside the time.
  virtual Timing time(int runs, bool cold) = 0;

  /// One for each node, at the present shapes.
  virtual const std::vector<NodeInfo>& nodes() const = 0;

  /// What the last run showed of the shaders (backends/inspection.hpp). Null unless the backend watches them.
  virtual const Inspection* inspection() const { return nullptr; }
};

struct DeviceInfo {
  std::string name;
  std::string driver;                 ///< Its name and version.
  std::string kind;                   ///< "discrete", "integrated", "virtual", "software" or "host".
  std::string api;                    ///< Such as "Vulkan 1.4.318".
  std::vector<std::string> features;  ///< The optional features that matter to kernels.
  std::string unusable;               ///< Why opgate can't run on it; empty if it can.
  std::vector<std::string>
      notes;  ///< Sentences for the report, such as why this may not be the device that was meant.
};

inline bool runs_on_host(const DeviceInfo& device) {
  return device.kind == "software" || device.kind == "host";
}

class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceInfo& device() const = 0;
  /// The default subgroup size, if the backend runs plans on a real device. The interpreter can then run the
  /// same shaders on a similar device.
  virtual std::optional<uint32_t> subgroup_size() const { return std::nullopt; }

  /// False if it computes ops in its own way, and ignores which built-in kernel a node asks for.
  virtual bool runs_builtin_kernels() const { return true; }

  /// Throws Unsupported, with the reason. The executable keeps its own copy of the graph.
  virtual std::unique_ptr<Executable> prepare(const Graph& graph, const Guards& guards) = 0;
};

struct BackendOptions {
  std::string backend = "vulkan";    ///< "vulkan", "interpreter", "cpu", "python" or a plugin's path.
  std::string device;                ///< An index, or part of a name; empty for the best.
  bool validate = false;             ///< Under the Khronos validation layer, synchronization included.
  std::vector<std::string> kernels;  ///< For "python": the kernels to load, such as "kernels.py:softmax".
};

/// Throws NoDevice, or Error if no backend or device has the given name.
std::unique_ptr<Backend> open_backend(const BackendOptions& options);

/// The Vulkan devices, in the order of their indices. Throws NoDevice if there are none.
std::vector<DeviceInfo> list_devices();

}  // namespace opgate
