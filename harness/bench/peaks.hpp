#pragma once

#include "backends/backend.hpp"
#include "support/json/json.hpp"

namespace opgate {

/// Times plain shaders that do nothing but move memory, multiply-add in f32, and multiply f16 matrices. Gives
/// an object of "gb_per_s", "gflop_per_s" and "matrix_gflop_per_s", less any that the backend can't run.
Json measure_peaks(Backend& backend);

}  // namespace opgate
