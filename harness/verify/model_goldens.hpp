#pragma once

#include "harness/verify/result_builder.hpp"

namespace opgate {

/// Compares the device's outputs with the goldens of a case that has a `golden_tolerance`. Such goldens come
/// from the model before it was exported, so no bound that is derived from the graph holds for them. Call it
/// after the nodes have passed. A failure says whether the golden or the graph's rounding is the cause.
void judge_model_goldens(const Attempt& attempt, const Observation& seen, const Case& the_case,
                         ResultBuilder& builder);

}  // namespace opgate
