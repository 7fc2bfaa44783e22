#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/expression/expression.hpp"
#include "harness/manifest/taken_formats.hpp"
#include "ops/graph/op.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::manifest {

inline constexpr size_t kMaxShaderBytes = size_t{64} << 20;

struct FieldSpec {
  DType type;
  Expression value;
  /// Set for a buffer address, to which `value` is added. Its `binding` is an index into `Pass::addressed`.
  std::optional<BufferAddress> address;
};

struct BindingSpec {
  Binding binding;  ///< A uniform block gets its index when the dispatch is planned.
  std::vector<FieldSpec> uniform;
};

struct ScratchSpec {
  std::string name;
  std::optional<DType> image;  ///< The dtype of an image's channels. Empty for a buffer.
  /// The size from each binding that gives one: bytes, or x, y and z. The largest is used.
  std::vector<std::vector<Expression>> sizes;
};

/// One dispatch, before it is planned for a call.
struct Pass {
  std::string name;
  std::string place;
  ShaderSource shader;  ///< With no defines yet.
  std::map<std::string, Expression> defines;
  std::optional<Expression> when;
  std::vector<BindingSpec> bindings;
  std::vector<Binding> addressed;  ///< The tensors whose addresses its fields hold.
  std::vector<FieldSpec> push_constants;
  std::map<uint32_t, FieldSpec> specialization;
  std::vector<Expression> workgroups;
  std::optional<Expression> subgroup_size;
  bool once = false;
};

/// A user's kernel, with its shaders read and every name in its expressions checked.
struct Manifest {
  std::string path;
  std::string name;
  std::string description;
  std::string fault;  ///< The kind of bug, if the kernel is wrong on purpose.

  std::vector<const Op*> ops;  ///< It runs any one of these.
  bool has_nodes = false;      ///< Its op is the composite op that its `nodes` define.
  std::map<std::string, Expression> lets;
  std::optional<Expression> when;
  std::vector<Pass> passes;
  std::vector<ScratchSpec> scratch;
  Contract contract;
  std::shared_ptr<const PythonFunction> function;  ///< A Python kernel has this in place of passes.

  TakenFormats formats;
  std::set<size_t> read_values;  ///< The inputs whose `value` is read.

  /// Whether it is for an op whose operands and attributes opgate does not know.
  bool is_custom() const {
    return std::ranges::any_of(ops, [](const Op* op) { return !op->reference; });
  }
};

/// Throws Error, with the place and the rule.
Manifest read_manifest(const JsonReader& reader);

/// Reads only what a kernel computes and promises, without its passes. Throws Error.
Manifest read_declaration(const JsonReader& reader);

/// The keys that a manifest and each of its `dispatches` may have.
const std::vector<std::string>& manifest_keys();
const std::vector<std::string>& dispatch_keys();

}  // namespace opgate::manifest
