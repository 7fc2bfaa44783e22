#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "harness/import/pte/region.hpp"
#include "harness/import/pte/weight_files.hpp"
#include "ops/graph/attrs.hpp"
#include "ops/tensor/layout.hpp"

// An ExecuTorch program as plain data. Every position in it has been checked, and every text is printable.
namespace opgate::pte {

/// A tensor as the program declares it.
struct DeclaredTensor {
  TensorDesc desc;      ///< The sizes of a dynamic tensor are upper bounds.
  std::string name;     ///< May be empty.
  std::string problem;  ///< Why no case can hold this tensor; empty if one can.
  bool is_dynamic = false;
  std::optional<Region> data;  ///< The values of a constant, or the first values of a mutable buffer.
  Shape data_order;            ///< The dims of `data` from outermost to innermost; empty for row-major.
  /// Its arena and offset. A view has no instruction: it only shares the address of its source.
  std::optional<std::pair<uint32_t, uint64_t>> address;
};

/// An entry of the list of values of a method or a delegate.
struct Item {
  AttrValue plain;  ///< A number, a text or a list of numbers. Not set for None and for the two kinds below.
  std::optional<DeclaredTensor> tensor;
  /// For a list of other items, their positions. -1 stands for None. A list never holds a list.
  std::optional<std::vector<int32_t>> members;
};

struct OpName {
  std::string full;   ///< As the program spells it: "aten.add.Tensor" or "aten::add.out".
  std::string space;  ///< "aten". It is "executorch_prim" for arithmetic on sizes, and may be empty.
  std::string base;   ///< "add"
  std::string overload;
};

struct OpCall {
  OpName op;
  std::vector<int32_t> args;
  std::vector<int32_t> results;
  std::string source;  ///< The file and line of the model's code, if the program records them.
};

struct VulkanGraph {
  std::vector<Item> values;
  std::vector<OpCall> calls;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  bool has_symbols = false;  ///< Some sizes are computed when it runs.
};

struct Instruction {
  enum class Kind : uint8_t {
    kernel,
    delegate,  ///< `call.args` are its inputs, and then its outputs. `call.op.full` is the backend's name.
    move,      ///< From `call.args[0]` to `call.results[0]`.
    jump_if_false,  ///< The condition is `call.args[0]`.
    nothing,
  };

  Kind kind = Kind::nothing;
  OpCall call;
  std::shared_ptr<const VulkanGraph> graph;  ///< Null for the delegate of another backend.
  size_t target = 0;                         ///< Of a jump. It may be the number of instructions.
};

struct Method {
  std::string name;
  std::vector<Item> values;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  std::vector<Instruction> instructions;
};

/// Reads the methods of a program, without touching its weights. The result refers to the bytes of `file` and
/// of `weights`. Throws Error, without the file's name, if the file is cut, damaged or of another version.
std::vector<Method> read_program(const Region& file, WeightFiles& weights);

}  // namespace opgate::pte
