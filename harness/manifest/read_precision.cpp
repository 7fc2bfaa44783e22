#include "harness/manifest/read_precision.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <vector>

#include "harness/cases/fields.hpp"
#include "ops/graph/composite.hpp"
#include "support/json/one_or_many.hpp"
#include "support/text/suggest.hpp"

namespace opgate::manifest {
namespace {

DType read_float_dtype(const JsonReader& reader, const std::string& alternative = "") {
  const ElementFormat& format = *cases::at_place(reader, [&] { return &parse_format(reader.string()); });
  if (format.kind != FormatKind::floating) reader.expected("a float dtype" + alternative);
  return format.dtype;
}

Assumptions read_assumptions(const JsonReader& reader) {
  reader.check_keys({"f64_precision", "exact_division", "exact_exp", "matrix_precision", "large_angles"});
  const auto holds = [&](const char* key) {
    const auto given = reader.find(key);
    return !given || given->boolean();
  };
  return {holds("f64_precision"), holds("exact_division"), holds("exact_exp"), holds("matrix_precision"),
          holds("large_angles")};
}

/// The ops, and the steps of those that are composite.
std::vector<const Op*> with_steps(std::span<const Op* const> ops) {
  std::vector<const Op*> all(ops.begin(), ops.end());
  for (size_t index = 0; index < all.size(); ++index) {
    if (!all[index]->definition) continue;
    const std::vector<const Op*> steps = op_sequence(*all[index]);
    all.insert(all.end(), steps.begin(), steps.end());
  }
  return all;
}

void require_known(const JsonReader& reader, std::string_view what, const std::string& name,
                   std::vector<std::string> known) {
  if (std::ranges::count(known, name) > 0) return;
  if (known.empty()) reader.fail("the op has no {}s", what);
  std::ranges::sort(known);
  known.erase(std::unique(known.begin(), known.end()), known.end());
  reader.fail("the op has no {} \"{}\": it has {}{}", what, name, fmt::join(known, ", "),
              did_you_mean(name, known));
}

std::vector<InputRounding> read_roundings(const JsonReader& reader, std::span<const Op* const> ops) {
  std::vector<std::string> known;
  for (const Op* op : ops) {
    for (size_t index = 0; index < op->inputs.size(); ++index) known.push_back(fmt::format("in{}", index));
  }
  for (const Op* op : with_steps(ops)) {
    for (const Operand& operand : op->inputs) known.push_back(operand.name);
  }
  std::vector<InputRounding> roundings;
  for (const auto& [input, formats] : reader.members()) {
    require_known(formats, "input", input, known);
    for (const JsonReader& format : one_or_many(formats))
      roundings.push_back({input, cases::at_place(format, [&] { return parse_narrowing(format.string()); })});
  }
  return roundings;
}

std::vector<StagePrecision> read_stages(const JsonReader& reader, std::span<const Op* const> ops) {
  std::vector<std::string> known;
  for (const Op* op : with_steps(ops)) known.insert(known.end(), op->stages.begin(), op->stages.end());
  std::vector<StagePrecision> stages;
  for (const auto& [stage, dtype] : reader.members()) {
    require_known(dtype, "stage", stage, known);
    stages.push_back({stage, read_float_dtype(dtype)});
  }
  return stages;
}

}  // namespace

Precision read_precision(const std::optional<JsonReader>& reader, std::span<const Op* const> ops) {
  Precision precision{.math = Math::vulkan};
  if (!reader) return precision;
  reader->check_keys({"math", "accumulate", "operands", "stages", "masked", "nonfinite", "ties",
                      "f16_subnormals", "assume"});
  if (const auto math = reader->find("math"))
    precision.math = static_cast<Math>(math->choice("math", {"strict", "vulkan"}));
  if (const auto dtype = reader->find("accumulate")) precision.accumulate = read_float_dtype(*dtype);
  if (const auto operands = reader->find("operands")) {
    if (operands->value().is_object()) {
      precision.inputs = read_roundings(*operands, ops);
    } else {
      precision.operands =
          read_float_dtype(*operands, R"(, or a format for each operand, as in {"in0": "q8_1"})");
    }
  }
  if (const auto stages = reader->find("stages")) precision.stages = read_stages(*stages, ops);
  if (const auto masked = reader->find("masked"))
    precision.ignores_masked = masked->choice("masked", {"read", "ignored"}) == 1;
  if (const auto nonfinite = reader->find("nonfinite")) precision.nonfinite = nonfinite->boolean();
  if (const auto ties = reader->find("ties")) precision.any_tie = ties->choice("ties", {"first", "any"}) == 1;
  if (const auto kept = reader->find("f16_subnormals"))
    precision.flushes_f16_inputs = precision.flushes_f16_results = !kept->boolean();
  if (const auto assume = reader->find("assume")) precision.assumes = read_assumptions(*assume);
  return precision;
}

}  // namespace opgate::manifest
