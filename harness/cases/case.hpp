#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/cases/fill.hpp"
#include "ops/graph/graph.hpp"
#include "ops/tensor/tensor.hpp"
#include "support/json/json.hpp"

namespace opgate {

/// A pass rule that a case sets, in place of the derived bound.
struct Tolerance {
  enum class Kind : uint8_t { exact, ulp, close };

  Kind kind = Kind::exact;
  uint64_t ulp = 0;
  double atol = 0;
  double rtol = 0;
};

enum class Poison : uint8_t { nan, huge };

/// Where one input's values come from.
struct Source {
  std::optional<Tensor> data;  ///< Inline or from a file. Without it, or at another shape, the fill is used.
  Fill fill;
  /// The input has a `storage` whose size is known to be right.
  bool storage_size_confirmed = false;
};

/// One case, checked and ready to run. A single op is a graph of one node, whose values are named
/// in0, in1... and out0, out1...
struct Case {
  std::string id;
  Graph graph;
  std::vector<Source> sources;                 ///< One for each of the graph's inputs.
  std::vector<std::optional<Tensor>> goldens;  ///< One for each of the graph's outputs, before any resize.
  std::optional<Tolerance> tolerance;
  /// If it is set, the goldens come from a model that the graph only approximates. An output may then differ
  /// from its golden by this share of its largest value.
  std::optional<double> golden_tolerance;
  std::optional<uint64_t> seed;
  std::optional<Poison> poison;
  int repeat = 1;
  int runs = 1;
  /// One map for each resize. It holds every input whose shape then differs from its first shape.
  std::vector<Resize> resizes;
};

/// A fill that replaces the case's own, for every input that has no given data.
enum class Substitute : uint8_t {
  none,
  exact,
  sparse,  ///< Like `exact`, but only a few terms of each sum are not zero, so even an f16 accumulator is
           ///< exact.
  edges,
};

/// One set of inputs to draw for a case.
struct Draw {
  uint64_t seed = 0;  ///< The run's seed. A case's own seed overrides it.
  int round = 0;      ///< Each round gives fresh values, except to constants and given data.
  /// The kind for `exact` fills that name none.
  ExactKind exact = ExactKind::small;
  Substitute substitute = Substitute::none;
};

/// Whether some input has an `exact` fill that names no variant, so that each kind is to be drawn.
bool draws_each_exact_kind(const Case& the_case);

/// Draws the inputs of `graph`, which is the case's graph or a resized copy of it. The values depend only on
/// the case's id and on `draw`. Returns nothing if the draw's kind of exact fill does not suit the op;
/// `small` always suits.
std::optional<std::vector<Tensor>> draw_inputs(const Case& the_case, const Graph& graph, const Draw& draw);

/// Whether some input names a variant of the `exact` fill that does not suit its op, and so gets `small`.
bool names_unsuitable_variant(const Case& the_case);

/// Writes the case as JSON that needs no other file and reads back as the same case. Its name is the case's
/// id, so its fills give the same values. `inputs`, if any, are written in place of the case's own sources.
Json to_json(const Case& the_case, std::span<const Tensor> inputs = {});

}  // namespace opgate
