#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/graph/op.hpp"

namespace opgate::manifest {

/// How shaders for an op are usually written. Every string is an expression of a manifest.
struct Conventions {
  /// A parameter of a shader, and the names that it usually has: lower case, without `_`, between spaces.
  struct Parameter {
    std::string_view names;
    std::string value;
  };

  std::vector<Parameter> parameters;  ///< The first that has a name applies.
  /// What a simple shader assumes about the shapes. A term about an input that it does not bind is left out.
  std::vector<std::string> terms;
  /// The independent pieces of work. A shader gives each to an invocation or to a workgroup.
  std::string items = "out0.numel";
  bool items_are_rows = false;
  /// The columns and rows of the output, for a shader whose workgroup has two dims.
  std::string columns = "out0.shape[-1]";
  std::string rows = "out0.shape[-2]";
  /// The number of such planes, or empty if there is one.
  std::string planes = "out0.numel / (out0.shape[-1] * out0.shape[-2])";

  /// The value of the parameter with this name, if it is a usual one.
  std::optional<std::string> parameter(const std::string& name) const;
};

Conventions conventions_of(const Op& op);

/// The terms of a `when` for an attribute that a shader does not receive: they require the value that the
/// shader presumably assumes. Empty if the attribute does not matter, or if it has no usual value.
std::vector<std::string> assumed_attr_terms(const Op& op, const AttrSpec& attr, DType dtype);

/// The dtype of an output when the data inputs have `dtype`.
DType usual_output_dtype(const Op& op, size_t output, DType dtype);
/// The same for an input.
DType usual_input_dtype(const Op& op, size_t input, DType dtype);

}  // namespace opgate::manifest
