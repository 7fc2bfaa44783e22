#include "harness/cases/generators.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "harness/cases/numbers.hpp"
#include "support/error.hpp"
#include "support/os/simd.hpp"

namespace opgate::cases {
namespace {

template <class ValueAt>
Tensor tensor_of_reals(const TensorDesc& desc, const ValueAt& value_at) {
  Tensor tensor(desc.dtype, desc.shape);
  parallel_for(tensor.numel(), 1, [&](int64_t begin, int64_t end) {
    std::array<double, 512> block{};
    for (int64_t first = begin; first < end; first += std::ssize(block)) {
      const std::span<double> values(block.data(), std::min(std::ssize(block), end - first));
      vectorised([=] {
        for (size_t at = 0; at < values.size(); ++at) values[at] = value_at(first + at);
      });
      tensor.set_reals(first, values);
    }
  });
  return tensor;
}

std::vector<uint64_t> held_values(const std::vector<WideFloat>& values, DType dtype) {
  std::vector<uint64_t> bits;
  for (const WideFloat value : values) {
    if (holds(dtype, value)) bits.push_back(encode_value(dtype, value));
  }
  return bits;
}

WideFloat within_dtype(WideFloat value, DType dtype) {
  return std::clamp(value, lowest_value(dtype), highest_value(dtype));
}

Tensor generate_uniform(const Fill& fill, const Target& target) {
  const DType dtype = target.desc.dtype;
  const Domain& domain = target.use.domain;
  WideFloat min = fill.min.value_or(domain.min);
  WideFloat max = fill.max.value_or(domain.max);
  // If only one end is given and it lies past the op's range, move the whole range to start or end there.
  if (fill.min && !fill.max && min >= max && !domain.required) max = min + (domain.max - domain.min);
  if (fill.max && !fill.min && min >= max && !domain.required) min = max - (domain.max - domain.min);
  min = within_dtype(min, dtype);
  max = within_dtype(max, dtype);
  const Random random = target.random;
  if (is_float(dtype)) {
    const auto low = static_cast<double>(min);
    const auto high = static_cast<double>(max);
    return tensor_of_reals(target.desc, [=](uint64_t index) {
      const double unit = unit_of(random.at(index));
      return std::max(low, std::min(high, low * (1 - unit) + high * unit));
    });
  }
  const uint64_t first = encode_value(dtype, std::ceil(min));
  const auto steps = static_cast<uint64_t>(std::max(0.0_wide, std::floor(max) - std::ceil(min)));
  return tensor_of_bits(target.desc, [=](uint64_t index) {
    return first + (steps == UINT64_MAX ? random.at(index) : random.at(index) % (steps + 1));
  });
}

/// A logarithm that is accurate to about 1e-11, from the series of 2 atanh((m - 1) / (m + 1)).
double portable_log(double x) {
  int exponent = 0;
  const double mantissa = std::frexp(x, &exponent);
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int term = 21; term > 0; term -= 2) series = series * (ratio * ratio) + 1.0 / term;
  return 2 * ratio * series + exponent * std::numbers::ln2;
}

/// Marsaglia's polar method.
double standard_normal(Random random) {
  while (true) {
    const double x = 2 * random.unit() - 1;
    const double y = 2 * random.unit() - 1;
    const double square = x * x + y * y;
    if (square > 0 && square < 1) return x * std::sqrt(std::abs(2 * portable_log(square) / square));
  }
}

Tensor generate_normal(const Fill& fill, const Target& target) {
  const DType dtype = target.desc.dtype;
  const auto mean = static_cast<double>(fill.mean.value_or(0));
  const auto deviation = static_cast<double>(fill.deviation.value_or(1));
  const auto value_at = [&](uint64_t index) {
    return mean + deviation * standard_normal(Random(target.random.at(index)));
  };
  if (is_float(dtype)) return tensor_of_reals(target.desc, value_at);
  return tensor_of_bits(target.desc, [&](uint64_t index) {
    return encode_value(dtype, within_dtype(std::round(value_at(index)), dtype));
  });
}

uint64_t wrapped(WideFloat whole) { return encode_value(whole < 0 ? DType::i64 : DType::u64, whole); }

Tensor generate_iota(const Fill& fill, const Target& target) {
  const Domain& domain = target.use.domain;
  if (domain.required && !fill.start && !fill.step) {
    const double period = std::max(1.0, std::floor(domain.max - domain.min) + 1);
    return tensor_of_reals(target.desc, [&](uint64_t index) {
      return domain.min + std::fmod(static_cast<double>(index), period);
    });
  }
  if (is_float(target.desc.dtype)) {
    const auto start = static_cast<double>(fill.start.value_or(0));
    const auto step = static_cast<double>(fill.step.value_or(1));
    return tensor_of_reals(target.desc,
                           [=](uint64_t index) { return start + step * static_cast<double>(index); });
  }
  const uint64_t start = wrapped(fill.start.value_or(0));
  const uint64_t step = wrapped(fill.step.value_or(1));
  const uint64_t mask = target.desc.dtype == DType::boolean ? 1 : UINT64_MAX;
  return tensor_of_bits(target.desc, [=](uint64_t index) { return (start + step * index) & mask; });
}

Tensor generate_listed(const Fill& fill, const Target& target) {
  check_fill(fill, target.desc.dtype);
  const std::vector<uint64_t> values = held_values(fill.values, target.desc.dtype);
  const bool at_random = fill.kind == Fill::Kind::choice;
  return tensor_of_bits(target.desc, [&](uint64_t index) {
    return values[(at_random ? target.random.at(index) : index) % values.size()];
  });
}

}  // namespace

std::optional<DType> Target::converted_to() const {
  if (use.call == nullptr || use.call->inputs.size() != 1 || use.call->out().shape != desc.shape)
    return std::nullopt;
  const DType result = use.call->out().dtype;
  return result != desc.dtype && result != DType::boolean ? std::optional(result) : std::nullopt;
}

Tensor generate(const Fill& fill, const Target& target) {
  if (std::optional<Tensor> tensor = generate_for_blocks(fill, target)) return *std::move(tensor);
  switch (fill.kind) {
    case Fill::Kind::normal: return generate_normal(fill, target);
    case Fill::Kind::iota: return generate_iota(fill, target);
    case Fill::Kind::wide: return generate_wide(target);
    case Fill::Kind::edges: return generate_edges(target);
    case Fill::Kind::constant:
    case Fill::Kind::choice:
    case Fill::Kind::cycle: return generate_listed(fill, target);
    default: return generate_uniform(fill, target);
  }
}

void add_specials(const Fill& fill, Random random, Tensor& tensor) {
  const std::vector<uint64_t> values = held_values(fill.specials, tensor.dtype());
  if (values.empty() || fill.rate == 0 || tensor.numel() == 0) return;
  const auto place = [&](int64_t index, uint64_t draw) {
    tensor.set_bits(index, values[draw % values.size()]);
  };
  bool placed = false;
  for (int64_t index = 0; index < tensor.numel(); ++index) {
    if (unit_of(random.at(2 * index)) >= fill.rate) continue;
    place(index, random.at(2 * index + 1));
    placed = true;
  }
  // Even a small tensor gets at least one special value.
  if (!placed) place(static_cast<int64_t>(random.at(1) % tensor.numel()), random.fork(0).at(0));
}

}  // namespace opgate::cases

namespace opgate {

void check_fill(const Fill& fill, DType dtype) {
  if (is_float(dtype)) return;
  const auto refuse = [&](std::string_view what) {
    fail("{} {}, which holds the integers from {} to {}", what, name(dtype), lowest_integer(dtype),
         highest_integer(dtype));
  };
  if (!fill.values.empty() && cases::held_values(fill.values, dtype).empty())
    refuse("no value of this fill fits");
  const WideFloat lowest = cases::lowest_value(dtype);
  const WideFloat highest = cases::highest_value(dtype);
  if (std::ceil(std::max(lowest, fill.min.value_or(lowest))) >
      std::min(highest, fill.max.value_or(highest))) {
    refuse("no value of this range fits");
  }
  for (const WideFloat number : {fill.start.value_or(0), fill.step.value_or(1)}) {
    if (!cases::holds(DType::i64, number) && !cases::holds(DType::u64, number))
      refuse("\"start\" and \"step\" must be whole for");
  }
}

}  // namespace opgate
