// Translates a BlockScheme into GLSL expressions. They use the variables `block`, `index`, `code` and `level`
// of the functions in which they stand.
#include "ops/plan/block_macros.hpp"

#include <fmt/ranges.h>

#include <bit>
#include <vector>

#include "ops/tensor/block_scheme.hpp"

namespace opgate {
namespace {

constexpr std::array kScaleRuleNames{"none",     "extreme",         "magnitude", "range", "mean",
                                     "exponent", "group_magnitude", "refit",     "search"};

/// Joins `text(run, arguments)` of each run. A run that holds only some of the numbers is tested for first.
template <class Text>
std::string joined_runs(const CodeField& field, int numbers, std::string_view separator, const Text& text) {
  std::vector<std::string> parts;
  for (const BitRun& run : field.runs) {
    if (run.count == 0) continue;
    const std::string arguments = fmt::format("index - {}u, {}u, {}u, {}u, {}u, {}", run.first, run.byte,
                                              run.bits, run.lanes, run.shift, run.shift_step());
    const std::string test =
        run.count == numbers ? "true" : fmt::format("index - {}u < {}u", run.first, run.count);
    parts.push_back(text(run, test, arguments));
  }
  return parts.empty() ? "0u" : fmt::format("{}", fmt::join(parts, separator));
}

std::string reading_runs(const CodeField& field, int numbers, const std::string& function) {
  return joined_runs(
      field, numbers, " | ", [&](const BitRun& run, const std::string& test, const std::string& arguments) {
        const std::string bits = fmt::format("{}(block, {}) << {}", function, arguments, run.position);
        return test == "true" ? bits : fmt::format("({} ? {} : 0u)", test, bits);
      });
}

std::string writing_runs(const CodeField& field, int numbers) {
  return joined_runs(field, numbers, "; ",
                     [](const BitRun& run, const std::string& test, const std::string& arguments) {
                       return fmt::format("if ({}) put_run(code >> {}, {})", test, run.position, arguments);
                     });
}

std::string packed_table(const CodeField& field) {
  std::array<uint32_t, 4> words{};
  for (size_t code = 0; code < field.table.size(); ++code)
    words[code / 4] |= uint32_t{static_cast<uint8_t>(field.table[code])} << (code % 4 * 8);
  return fmt::format("uvec4({}u)", fmt::join(words, "u, "));
}

/// Calls the GLSL function for the field's coding that converts `code` to a level, or `level` to a code.
std::string coding_call(const CodeField& field, bool to_code) {
  if (!field) return to_code ? "0u" : "1.0";
  const auto call = [&](std::string_view coding, const std::string& reading = "",
                        const std::string& writing = "") {
    return to_code ? fmt::format("nearest_{}(level{})", coding, writing)
                   : fmt::format("level_{}(code{})", coding, reading);
  };
  const std::string codes = fmt::format(", {}", field.codes);
  switch (field.coding) {
    case Coding::offset:
      return call("offset", fmt::format(", {}", field.offset), fmt::format(", {}{}", field.offset, codes));
    case Coding::twos_complement:
      return call("twos_complement",
                  fmt::format(", {}", std::countr_zero(static_cast<unsigned>(field.codes))), codes);
    case Coding::table:
      return call("table", ", " + packed_table(field), ", " + packed_table(field) + codes + "u");
    case Coding::half_ue4m3: return call("half_ue4m3");
    case Coding::e4m3: return call("e4m3");
    default: return call("e5m2");
  }
}

std::string float_field_value(const FloatField& field, const std::string& name) {
  switch (field.type) {
    case FloatField::Type::f16: return fmt::format("block_f16(half_{}(block + {}u))", name, field.byte);
    case FloatField::Type::f32: return fmt::format("uintBitsToFloat(word_{}(block + {}u))", name, field.byte);
    case FloatField::Type::half_e8m0:
      return fmt::format("block_half_e8m0(byte_{}(block + {}u))", name, field.byte);
    default: return "1.0";
  }
}

std::string minimum_value(const BlockScheme& scheme, const std::string& name) {
  if (!scheme.minimum) return "0.0";
  if (!scheme.sub_minimums) return "-" + float_field_value(scheme.minimum, name);
  return fmt::format("{} * float({})", float_field_value(scheme.minimum, name),
                     reading_runs(scheme.sub_minimums, scheme.groups(), "run_" + name));
}

}  // namespace

DType word_dtype(const ElementFormat& format) {
  if (format.block_bytes % 4 == 0) return DType::u32;
  return format.block_bytes % 2 == 0 ? DType::u16 : DType::u8;
}

Macros block_reading_macros(const std::string& name, const ElementFormat& format) {
  const BlockScheme& scheme = *format.scheme;
  const Macros own{{"block_elements", std::to_string(scheme.elements)},
                   {"block_bytes", std::to_string(scheme.bytes)},
                   {"group", std::to_string(scheme.group)},
                   {"code_offset", std::to_string(scheme.codes.offset)},
                   {"table", scheme.codes.coding == Coding::offset ? "0" : "1"},
                   {"has_min", scheme.minimum ? "1" : "0"},
                   {"is_" + std::string(format.name), "1"},
                   {"word", std::string(opgate::name(word_dtype(format)))},
                   {"word_bytes", std::to_string(size_of(word_dtype(format)))},
                   {"code_runs", reading_runs(scheme.codes, scheme.elements, "run_" + name)},
                   {"code4_runs", reading_runs(scheme.codes, scheme.elements, "run4_" + name)},
                   {"code_level", coding_call(scheme.codes, false)},
                   {"sub_scale_runs", reading_runs(scheme.sub_scales, scheme.groups(), "run_" + name)},
                   {"sub_scale_level", coding_call(scheme.sub_scales, false)},
                   {"scale_value", float_field_value(scheme.scale, name)},
                   {"minimum_value", minimum_value(scheme, name)}};
  Macros macros;
  for (const auto& [key, value] : own) macros[fmt::format("{}_{}", name, key)] = value;
  return macros;
}

Macros block_writing_macros(const ElementFormat& format) {
  const BlockScheme& scheme = *format.scheme;
  const auto real = [](double value) { return fmt::format("({:.1f})", value); };
  const FloatField::Type type = scheme.scale.type;
  Macros macros{{std::string("RULE_") + kScaleRuleNames.at(static_cast<size_t>(scheme.rule)), "1"},
                {"DIVISOR", real(scheme.divisor)},
                {"LOWEST_LEVEL", real(scheme.codes.lowest())},
                {"HIGHEST_LEVEL", real(scheme.codes.highest())},
                {"HIGHEST_SUB_SCALE", real(scheme.sub_scales.highest())},
                {"SCALE_BITS", type == FloatField::Type::f16   ? "16"
                               : type == FloatField::Type::f32 ? "32"
                                                               : "8"},
                {"SCALE_BYTE", fmt::format("{}u", scheme.scale.byte)},
                {"MINIMUM_BYTE", fmt::format("{}u", scheme.minimum.byte)},
                {"DIGIT_BYTES", fmt::format("{}u", scheme.codes.runs[0].bits == 0 ? scheme.scale.byte : 0)},
                {"y_nearest_code", coding_call(scheme.codes, true)},
                {"y_nearest_sub_scale", coding_call(scheme.sub_scales, true)},
                {"y_put_code_runs", writing_runs(scheme.codes, scheme.elements)},
                {"y_put_sub_scale_runs", writing_runs(scheme.sub_scales, scheme.groups())},
                {"y_put_sub_minimum_runs", writing_runs(scheme.sub_minimums, scheme.groups())}};
  if (scheme.sums_byte != 0) macros["SUMS_BYTE"] = fmt::format("{}u", scheme.sums_byte);
  return macros;
}

}  // namespace opgate
