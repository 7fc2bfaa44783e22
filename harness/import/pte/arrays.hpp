#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/import/importer.hpp"
#include "harness/import/pte/trace.hpp"

// The .npy files that --input and --golden name. Each function throws Error, naming the file, if one does not
// suit the method.
namespace opgate::pte {

struct GivenInputs {
  TraceInputs trace;
  std::map<size_t, std::string> files;  ///< For the tensors, by their positions among the method's inputs.
};

/// `files` is empty, or has a file for each input, or one for each input that is a tensor. Where a trace
/// needs integers that no file gives, they count up from the file's first value, or from 0.
GivenInputs read_inputs(const Method& method, const std::vector<std::string>& files);

/// Checks goldens against the first outputs of the method's graph, and returns those that are for tensors.
std::vector<std::string> check_goldens(const Method& method, const Graph& graph,
                                       std::vector<std::string> files);

}  // namespace opgate::pte
