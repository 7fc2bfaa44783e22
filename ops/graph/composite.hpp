#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "ops/graph/graph.hpp"

namespace opgate {

/// The definition of an op as a graph of other ops.
struct Composite {
  /// An input of the composite op, or an output of one of its steps.
  struct Source {
    std::optional<size_t> step;  ///< Empty for an input.
    size_t index = 0;

    bool operator==(const Source&) const = default;
  };

  struct Step {
    const Op* op = nullptr;
    Attrs attrs;  ///< The attributes that the definition fixes. A call may choose all others.
    std::vector<std::optional<Source>> inputs;

    bool operator==(const Step&) const = default;
  };

  std::vector<Step> steps;  ///< At least one. A step reads only inputs and earlier steps.
  std::vector<Source> outputs;

  bool operator==(const Composite&) const = default;
};

/// The op that a graph defines. Its inference, reference, domains, examples and cost are derived from its
/// steps, and its name joins theirs, as in "rms_norm+mul". It has two kinds of attributes:
/// - "nodes[I].attrs.NAME" is the attribute NAME of step I;
/// - "nodes[I].outputs[J].dtype" is the dtype of an intermediate value, which is inferred by default.
/// If a step has no reference, then the op has none either, and is used like `custom.NAME`.
/// Equal definitions give the same op, which lasts as long as the program.
const Op& define_composite(const Composite& definition);

/// The ops of the nodes that a case of this op consists of: its steps, or else only the op itself.
std::vector<const Op*> op_sequence(const Op& op);

// The two functions below keep a graph's inputs and outputs, and their order.

/// The graph as one node of this op, or nothing if the graph computes something else. It must be such a node
/// already, or have the op's steps in the same order, with the same wiring, attributes and outputs.
std::optional<Graph> as_one_node(const Op& op, const Graph& graph);

/// The graph with each composite node replaced by its steps.
Graph inline_composites(const Graph& graph);
/// Whether `inline_composites` would change the graph.
bool has_composites(const Graph& graph);

}  // namespace opgate
