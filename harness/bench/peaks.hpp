#pragma once

#include "backends/backend.hpp"
#include "support/json/json.hpp"

namespace opgate {

/// Times three simple shaders: one moves memory, one does f32 multiply-adds, and one multiplies f16 matrices.
/// Returns an object with the keys "gb_per_s", "gflop_per_s" and "matrix_gflop_per_s". A key is absent if the
/// backend can't run its shader.
Json measure_peaks(Backend& backend);

}  // namespace opgate
