#pragma once

#include <string_view>
#include <vector>

#include "harness/import/pte/site.hpp"

namespace opgate::pte {

/// How some of ExecuTorch's ops become nodes. An ATen op needs no rule if opgate has an op of its name, whose
/// inputs and then attributes are in the order of ATen's arguments.
struct Rule {
  /// Words of the form "space.base" or "space.base.overload". The space "aten" is left out, and so are the
  /// ending "_copy" of a base and the ending "_out" of an overload. "prim" stands for "executorch_prim".
  std::string_view names;
  /// Our op, and then its name for each argument, in ExecuTorch's order. "_" skips an argument, and so does
  /// the end of the list. "NAME=out" sets the attribute to the dtype of the first result, "NAME=out1" to that
  /// of the second, and "NAME=in" to that of the first argument.
  std::string_view signature;
  /// Used in place of a signature.
  void (*lower)(Site&) = nullptr;
};

std::vector<Rule> aten_rules();
/// For adaptive max pooling and antialiased resizing.
std::vector<Rule> resampling_rules();
/// For arithmetic on sizes, which the import does itself.
std::vector<Rule> size_rules();
/// For the Vulkan delegate's own ops and the ops of language models.
std::vector<Rule> delegate_rules();
std::vector<Rule> quantised_rules();

/// Adds the call's nodes to the draft, and sets its results. Throws Error with the reason if it can't.
void translate(Site& site);

struct Operands {
  Inputs inputs;
  Attrs attrs;
};

/// Gives the call's arguments to the op that `signature` starts with. Numbers become tensors where the op
/// needs tensors, and the inputs of an ATen op are promoted to one dtype, as in PyTorch.
Operands bind_arguments(Site& site, std::string_view signature);

}  // namespace opgate::pte
