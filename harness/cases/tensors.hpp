#pragma once

#include <optional>

#include "harness/cases/case.hpp"
#include "harness/cases/given.hpp"

namespace opgate::cases {

/// The case-wide settings, which apply to each tensor that does not set its own.
struct Defaults {
  DataFiles files;
  std::optional<DType> dtype;
  Layout layout;
  bool resizes = false;  ///< The case has resize steps, so given values may have a fill for the other shapes.
};

/// An entry of `inputs`.
struct InputSpec {
  JsonReader json;
  Value value;
  Source source;
  bool is_given = false;  ///< It has `data` or a `file`, even if that has not been read.
};

InputSpec read_input(const JsonReader& json, const Defaults& defaults, std::string default_name);

/// An entry of the case's `outputs`, or of a node's `outputs`.
struct OutputSpec {
  JsonReader json;
  std::optional<Given> golden;

  OutputSpec(JsonReader entry, const DataFiles& files);
  /// Copies the entry's dtype, shape and layout into a request. If the op can't infer its outputs, the golden
  /// supplies the dtype and shape that the entry lacks.
  void ask(const Op& op, OutputRequest& request) const;
};

}  // namespace opgate::cases
