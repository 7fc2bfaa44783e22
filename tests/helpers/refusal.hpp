#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/error.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate::testing {

/// The message with which an op's inference or reference refuses these inputs, or "accepted".
inline std::string refusal_of(std::string_view op, const Attrs& attrs, const std::vector<Tensor>& inputs) {
  try {
    expect_of(op, attrs, inputs);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace opgate::testing
