#pragma once

#include <optional>

#include "harness/cases/case.hpp"
#include "harness/verify/shrink/shrink.hpp"

// A model's weights are too many to write into a reproducer, or to send to a worker at each step of
// shrinking.
namespace opgate {

/// Whether the case is a graph with that much given data, or with given data and many nodes.
bool is_model(const Case& the_case);

/// The failure's first wrong node as a case of its own, if that fails too. It tries random inputs, and then
/// those that the references compute for the node.
std::optional<Case> failing_node(const Case& the_case, const Result& failure, const Verdict& verdict);

/// The case of a job as its file has it, with absolute paths to its data.
Json with_data_in_place(const Json& job, uint64_t seed);

}  // namespace opgate
