#include "ops/plan/plan.hpp"

#include "ops/tensor/float_format.hpp"

namespace opgate {

Field Field::u32(int64_t value) { return {DType::u32, static_cast<uint32_t>(value)}; }
Field Field::i32(int64_t value) { return {DType::i32, static_cast<uint32_t>(value)}; }
Field Field::f32(double value) { return {DType::f32, encode_float(DType::f32, value)}; }
Field Field::f64(double value) { return {DType::f64, encode_float(DType::f64, value)}; }
Field Field::boolean(bool value) { return {DType::boolean, value ? 1U : 0U}; }

}  // namespace opgate
