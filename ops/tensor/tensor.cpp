#include "ops/tensor/tensor.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "ops/tensor/float_format.hpp"

namespace opgate {
namespace {

template <class T>
T load_element(const Bytes& bytes, int64_t index) {
  T value;
  std::memcpy(&value, bytes.data() + static_cast<size_t>(index) * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void store_element(Bytes& bytes, int64_t index, T value) {
  std::memcpy(bytes.data() + static_cast<size_t>(index) * sizeof(T), &value, sizeof(T));
}

}  // namespace

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      bytes_(static_cast<size_t>(opgate::numel(shape_)) * size_of(dtype)) {}

uint64_t Tensor::bits(int64_t index) const {
  switch (size_of(dtype_)) {
    case 1: return load_element<uint8_t>(bytes_, index);
    case 2: return load_element<uint16_t>(bytes_, index);
    case 4: return load_element<uint32_t>(bytes_, index);
    default: return load_element<uint64_t>(bytes_, index);
  }
}

void Tensor::set_bits(int64_t index, uint64_t bits) {
  switch (size_of(dtype_)) {
    case 1: store_element(bytes_, index, static_cast<uint8_t>(bits)); break;
    case 2: store_element(bytes_, index, static_cast<uint16_t>(bits)); break;
    case 4: store_element(bytes_, index, static_cast<uint32_t>(bits)); break;
    default: store_element(bytes_, index, bits);
  }
}

double Tensor::real(int64_t index) const {
  double value = 0;
  get_reals(index, {&value, 1});
  return value;
}

void Tensor::set_real(int64_t index, double value) { set_reals(index, {&value, 1}); }

// A bool is read as its byte, so that a kernel which writes 255 for true is detected.
int64_t Tensor::integer(int64_t index) const {
  const auto raw = static_cast<int64_t>(bits(index));
  return is_signed_integer(dtype_) ? wrap_integer(dtype_, raw) : raw;
}

void Tensor::set_integer(int64_t index, int64_t value) {
  set_bits(index, static_cast<uint64_t>(wrap_integer(dtype_, value)));
}

void Tensor::get_reals(int64_t first, std::span<double> values) const {
  format_of(dtype_).decode(bytes_.data() + static_cast<size_t>(first) * size_of(dtype_), values);
}

void Tensor::set_reals(int64_t first, std::span<const double> values) {
  format_of(dtype_).encode(values, bytes_.data() + static_cast<size_t>(first) * size_of(dtype_));
}

std::string Tensor::text(int64_t index) const {
  return is_float(dtype_) ? float_text(dtype_, real(index)) : integer_text(dtype_, integer(index));
}

std::string float_text(DType dtype, double value) {
  if (std::isnan(value)) return "nan";
  const double rounded = round_to(dtype, value);
  for (int digits = 1; digits < 17; ++digits) {
    const double shorter = std::strtod(fmt::format("{:.{}g}", rounded, digits).c_str(), nullptr);
    // A whole number reads better in full: 65504, not 65500.
    const bool whole = std::abs(rounded) < 1e9 && rounded == std::trunc(rounded);
    if (!whole && round_to(dtype, shorter) == rounded) return fmt::format("{}", shorter);
  }
  return fmt::format("{}", rounded);
}

std::string integer_text(DType dtype, int64_t value) {
  if (dtype == DType::boolean && (value == 0 || value == 1)) return value != 0 ? "true" : "false";
  return dtype == DType::u64 ? std::to_string(static_cast<uint64_t>(value)) : std::to_string(value);
}

}  // namespace opgate
