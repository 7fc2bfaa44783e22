#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "backends/interpreter/interpreter_backend.hpp"
#include "tests/helpers/rig.hpp"

namespace opgate::testing {

/// One shader to run on the interpreter, with the input at binding 0 and the output at binding 1.
struct Trial {
  std::string
      source;  ///< GLSL without its `#version` line, or SPIR-V assembly that starts with OpCapability.
  int64_t groups = 1;
  std::string device;
  TensorDesc input = desc_of({64});
  TensorDesc output = desc_of({64});
  std::vector<double> values;         ///< Of the input. If empty, 0, 1, 2...
  std::function<void(Plan&)> adjust;  ///< Changes the plan, which has one dispatch.
  int64_t budget = interpreter::kNoBudget;
};

struct Interpreted {
  std::vector<double> y;
  Inspection seen;
  interpreter::Usage usage;

  /// Each finding as its kind, and then the comment on the line of each place: "race: write, read".
  std::vector<std::string> findings() const;
  /// Of the only finding.
  const Finding& finding() const;
};

Interpreted interpret(const Trial& trial);

/// A shader for 64 invocations with common extensions, the float buffers x and y, and `t`, which is the local
/// index. `declarations` come before main().
std::string kernel(const std::string& body, const std::string& declarations = "",
                   const std::string& type = "float");

/// The findings of `kernel(body, declarations)`.
std::vector<std::string> findings_of(const std::string& body, const std::string& declarations = "",
                                     int64_t groups = 1);

}  // namespace opgate::testing
