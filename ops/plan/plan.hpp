#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ops/numerics/precision.hpp"
#include "ops/plan/allowed.hpp"
#include "ops/tensor/layout.hpp"

namespace opgate {

/// A change to one file of a GLSL shader, which is made when the shader is compiled.
struct SourceEdit {
  std::string file;   ///< The shader's `path`, or the path at which an included file is found.
  size_t offset = 0;  ///< In bytes, after any byte-order mark.
  size_t length = 0;
  std::string text;  ///< It replaces that range.

  bool operator==(const SourceEdit&) const = default;
};

/// A compute shader before it is compiled. Equal sources give equal SPIR-V, so this is a cache key.
struct ShaderSource {
  /// An embedded shader's path, such as "ops/plan/repack.comp", or the name of a user's file.
  std::string path;
  /// A user's GLSL or SPIR-V, read from `path`; null for an embedded shader. An `#include` is looked
  /// for beside the including file, in `include_dirs`, and last among the embedded shaders.
  std::shared_ptr<const std::string> code;
  std::map<std::string, std::string> defines;
  std::string entry = "main";
  std::vector<std::string> include_dirs;
  std::string target = "vulkan1.2";
  std::optional<SourceEdit> edit;  ///< The fault that `opgate mutate` has put in.

  bool operator==(const ShaderSource&) const = default;
};

/// The device address at which the storage of one of a dispatch's bindings starts.
struct BufferAddress {
  enum class Part : uint8_t { whole, low, high };

  size_t binding = 0;       ///< An index into `Dispatch::Recorded::bindings`. The shader need not declare it.
  Part part = Part::whole;  ///< `whole` fills a u64 field. `low` and `high` each fill a u32 field.

  bool operator==(const BufferAddress&) const = default;
};

/// One scalar of a uniform block, of the push constants or among the specialization constants. A list of
/// fields fills a block's scalars in order, at the shader's own offsets.
struct Field {
  DType type = DType::u32;  ///< f32, f64, i32, i64, u32, u64 or bool.
  uint64_t bits = 0;
  /// If set, the value is this address plus `bits`. Not for specialization constants.
  std::optional<BufferAddress> address;

  static Field u32(int64_t value);
  static Field i32(int64_t value);
  static Field f32(double value);
  static Field f64(double value);
  static Field boolean(bool value);

  bool operator==(const Field&) const = default;
};
using Fields = std::vector<Field>;

enum class Access : uint8_t { read, write, read_write };

/// What one binding of descriptor set 0 holds.
struct Binding {
  enum class Kind : uint8_t {
    input,    ///< The call's input `index`.
    output,   ///< The call's output `index`.
    scratch,  ///< The plan's scratch tensor `index`.
    uniform,  ///< The dispatch's uniform block `index`.
    dummy,    ///< A small resource of the type that the shader declares, if it declares one.
  };

  Kind kind = Kind::dummy;
  size_t index = 0;
  /// The backend derives barriers from this.
  Access access = Access::read;

  static Binding input(size_t index) { return {Kind::input, index, Access::read}; }
  static Binding output(size_t index = 0) { return {Kind::output, index, Access::write}; }
  static Binding scratch(size_t index, Access access) { return {Kind::scratch, index, access}; }
  static Binding uniform(size_t index = 0) { return {Kind::uniform, index, Access::read}; }

  bool operator==(const Binding&) const = default;
};

using Grid = std::array<int64_t, 3>;

struct Dispatch {
  /// What a command buffer holds. When it changes, the commands are recorded again.
  struct Recorded {
    std::string kernel;  ///< Its name in the results.
    ShaderSource shader;
    std::map<uint32_t, Field> specialization;
    uint32_t subgroup_size = 0;     ///< The required subgroup size, with full subgroups. 0 allows any.
    std::vector<Binding> bindings;  ///< In binding order.
    Fields push_constants;
    bool once = false;  ///< It prepacks data: it runs only when its inputs change, and is not timed.

    bool operator==(const Recorded&) const = default;
  };

  /// What a resize rewrites between submits.
  struct Live {
    std::vector<Fields> uniforms;
    Grid workgroups{1, 1, 1};  ///< If any count is zero, the dispatch is skipped.
  };

  Recorded recorded;
  Live live;
};

/// What a kernel relies on when it accesses a buffer or an image out of bounds.
enum class Robustness : uint8_t { none, bounded, zero };

/// What a kernel promises and requires. The harness needs this to judge it fairly.
struct Contract {
  Precision precision;
  std::map<size_t, size_t> alias;  ///< Maps an output to the input whose memory it reuses.
  Robustness robust = Robustness::none;
  bool zero_padding = false;            ///< Its inputs' gaps and unused lanes must hold zeros.
  bool writes_zero_padding = false;     ///< It leaves zeros in the unused lanes of its output textures.
  std::set<size_t> omitted;             ///< The outputs that the kernel does not compute.
  std::vector<AllowedFinding> allowed;  ///< The interpreter's findings that do not fail a case.

  bool operator==(const Contract&) const = default;
};

/// A call's Vulkan work, as data.
struct Plan {
  std::vector<TensorDesc> scratch;  ///< Buffers or textures that exist only during this call.
  std::vector<Dispatch> dispatches;
  Contract contract;
};

}  // namespace opgate
