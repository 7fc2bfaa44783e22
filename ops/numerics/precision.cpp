#include "ops/numerics/precision.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "support/error.hpp"
#include "support/text/suggest.hpp"

namespace opgate {
namespace {

constexpr std::array<std::string_view, 6> kNarrowingNames{"f16", "bf16", "f32", "q8_0", "q8_1", "q8_K"};

}  // namespace

std::string_view name(Narrowing narrowing) { return kNarrowingNames[static_cast<size_t>(narrowing)]; }

Narrowing parse_narrowing(std::string_view text) {
  for (size_t index = 0; index < kNarrowingNames.size(); ++index) {
    if (edit_distance(text, kNarrowingNames[index]) == 0) return static_cast<Narrowing>(index);
  }
  fail("an operand can't be rounded to \"{}\": the formats are {}{}", text, fmt::join(kNarrowingNames, ", "),
       did_you_mean(text, {kNarrowingNames.begin(), kNarrowingNames.end()}));
}

std::optional<DType> float_dtype(Narrowing narrowing) {
  switch (narrowing) {
    case Narrowing::f16: return DType::f16;
    case Narrowing::bf16: return DType::bf16;
    case Narrowing::f32: return DType::f32;
    default: return std::nullopt;
  }
}

bool InputRounding::names(size_t index, std::string_view operand) const {
  return input == operand || input == fmt::format("in{}", index);
}

std::vector<Narrowing> Precision::roundings_of(size_t index, std::string_view operand) const {
  std::vector<Narrowing> formats;
  for (const Narrowing format : {Narrowing::f16, Narrowing::bf16, Narrowing::f32}) {
    if (operands == float_dtype(format)) formats.push_back(format);
  }
  for (const InputRounding& rounding : inputs) {
    if (rounding.names(index, operand) && std::ranges::count(formats, rounding.to) == 0)
      formats.push_back(rounding.to);
  }
  return formats;
}

std::optional<DType> Precision::stage_dtype(std::string_view stage) const {
  const auto found = std::ranges::find(stages, stage, &StagePrecision::stage);
  return found == stages.end() ? std::nullopt : std::optional(found->dtype);
}

std::vector<std::string> Precision::describe_roundings() const {
  std::vector<std::string> lines;
  if (operands) lines.push_back(fmt::format("operands: {}", name(*operands)));
  std::map<std::string, std::vector<std::string_view>> formats;
  for (const InputRounding& rounding : inputs) formats[rounding.input].push_back(name(rounding.to));
  for (const auto& [input, names] : formats)
    lines.push_back(fmt::format("{}: {}", input, fmt::join(names, " or ")));
  if (size_of(accumulate) < 4) lines.push_back(fmt::format("accumulate: {}", name(accumulate)));
  for (const StagePrecision& stage : stages)
    lines.push_back(fmt::format("{}: {}", stage.stage, name(stage.dtype)));
  return lines;
}

}  // namespace opgate
