#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "ops/graph/composite.hpp"

// What the files that implement composite.hpp share.
namespace opgate::composite {

/// The name under which a composite op has an attribute of a step.
std::string attr_name(size_t step, std::string_view name);
/// The name of the attribute that holds the dtype of a step's output.
std::string dtype_attr_name(size_t step, size_t output);

/// Whether a node of the step's op has the attributes that the step fixes.
bool has_fixed_attrs(const Composite::Step& step, const Node& node);

/// The graph of a call's steps. Its inputs are the call's inputs that are present. Throws Error.
Graph graph_of(const Call& call);

/// `Op::generate` for a composite op. It uses another dtype if the steps do not accept this one. Throws Error
/// if it finds no valid example.
Example draw_example(const Op& op, Random& random, DType dtype);

}  // namespace opgate::composite
