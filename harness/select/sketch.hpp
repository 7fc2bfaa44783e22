#pragma once

#include <optional>
#include <vector>

#include "harness/manifest/conditions.hpp"
#include "ops/graph/graph.hpp"

// A search for a call that a manifest's `when` accepts. It knows no op: it changes an example from the op's
// generator step by step, assumes that equal sizes may belong together, and lets inference reject the rest.
namespace opgate::steering {

/// A use of an op, in a form that can be edited. It may be invalid.
struct Sketch {
  const Op* op = nullptr;
  Attrs attrs;
  std::vector<std::optional<TensorDesc>> inputs;
  std::vector<OutputRequest> outputs;
  manifest::Scalars values;  ///< For the inputs whose `.value` the condition reads.
};

/// Draws a valid sketch with contiguous operands.
Sketch draw_sketch(const Op& op, DType dtype, Random& random);

/// The node, with its outputs' shapes left to inference.
Sketch sketch_of(const Node& node);

/// Nothing if the op does not accept the sketch.
std::optional<Call> call_of(const Sketch& sketch);

/// Makes one random change that may fulfil the wish. `call` is the sketch's call before the change.
void apply_wish(const manifest::Wish& wish, const Call& call, Random& random, Sketch& sketch);

/// Makes one size smaller, with the sizes that may belong to it. The aim is to divide it by `factor`.
void reduce_a_size(double factor, Random& random, Sketch& sketch);

/// Doubles or triples one size, with the sizes that may belong to it.
void multiply_a_size(Random& random, Sketch& sketch);

/// Sets one size, with the sizes that may belong to it. `which` counts through all the sizes, and round
/// again.
void set_a_size(size_t which, int64_t size, Random& random, Sketch& sketch);

}  // namespace opgate::steering
