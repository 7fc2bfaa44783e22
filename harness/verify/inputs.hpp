#pragma once

#include <array>
#include <optional>
#include <vector>

#include "harness/cases/case.hpp"

namespace opgate {

inline constexpr std::array kExactKinds{ExactKind::small, ExactKind::cancel, ExactKind::mantissa};

/// Like `draw_inputs`, but elements that the strides put at one address get the same value, as they will in
/// memory. Throws Error if the case's own data gives such elements different values.
std::optional<std::vector<Tensor>> draw_stored_inputs(const Case& the_case, const Graph& graph,
                                                      const Draw& draw);

}  // namespace opgate
