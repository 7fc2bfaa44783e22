#include <algorithm>
#include <memory>
#include <utility>

#include "ops/elementwise/formula.hpp"
#include "ops/elementwise/map_kernels.hpp"
#include "ops/elementwise/map_reference.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"

namespace opgate::elementwise {
namespace {

bool is_scalar(const AttrSpec& spec) { return spec.type == AttrType::scalar; }

/// A row's formula for one call. An attribute that has the name of an optional input replaces that input.
Formula formula_for(const Row& row, const Call& call) {
  Formula formula = row.formula;
  if (formula.function.empty()) formula.function = row.name;
  std::vector<AttrValue> scalars;
  scalars.reserve(kMaxArity);
  for (const Operand& input : row.inputs) scalars.push_back(call.attrs.get(input.name));
  for (const AttrSpec& spec : row.attrs) {
    const bool placed = std::ranges::find(row.inputs, spec.name, &Operand::name) != row.inputs.end();
    if (is_scalar(spec) && !placed) scalars.push_back(call.attrs.get(spec.name));
  }
  formula.scalars.insert(formula.scalars.begin(), scalars.begin(), scalars.end());
  if (row.adapt != nullptr) row.adapt(call, formula);
  return formula;
}

/// The dtype to which the formula's arguments are converted.
DType argument_dtype(const Formula& formula, const Call& call) {
  return is_float(call.data_dtype()) || formula.integers ? call.data_dtype() : DType::f32;
}

TensorType result_type(const Row& row, Call& call) {
  if (row.normalize != nullptr) row.normalize(call);
  const Formula formula = formula_for(row, call);
  const DType dtype = is_float(call.data_dtype()) ? promoted_dtype(call) : argument_dtype(formula, call);
  TensorType type{formula.trend == Trend::truth ? DType::boolean : dtype, {}};
  for (const std::optional<TensorDesc>& input : call.inputs) {
    if (input) type.shape = broadcast_shapes(type.shape, input->shape);
  }
  return type;
}

std::optional<Domain> default_range(const Row& row, const Call& call, size_t input) {
  const DType dtype = call.in(input).dtype;
  if (dtype == DType::boolean || row.inputs[input].role == Role::flag) return Domain{0, 1};
  if (!is_float(dtype) && row.formula.integers) {
    return row.integer_domain != nullptr ? row.integer_domain(dtype, input) : std::nullopt;
  }
  Domain domain = row.domains[std::min(input, row.domains.size() - 1)];
  if (is_unsigned_integer(dtype)) domain.min = std::max(domain.min, 0.0);
  return domain;
}

AttrValue draw_attribute(Random& random, const AttrSpec& spec, DType dtype) {
  if (!is_scalar(spec)) return dtype == DType::boolean ? kNone : AttrValue{random.pick(spec.choices)};
  if (is_float(dtype)) return random.pick({0.01, 0.1, 0.5, 1.0, 1.7, 2.0, 6.0, -0.3, -2.5, 0.0});
  return random.between(is_signed_integer(dtype) ? -7 : 0, 7);
}

Example draw_example(const Row& row, Random& random, DType dtype) {
  Example example;
  for (const AttrSpec& spec : row.attrs) {
    if (random.chance(0.6)) example.attrs.set(spec.name, draw_attribute(random, spec, dtype));
  }
  const Shape shape = draw_shape(random, 0, random.chance(0.1) ? kMaxRank : 5);
  for (const Operand& input : row.inputs) {
    // The only optional inputs are the bounds of clamp. At least one must be given, as an input or as an
    // attribute.
    const bool needed = !input.optional || (example.attrs.entries().empty() && &input == &row.inputs.back());
    example.inputs.emplace_back();
    if (example.attrs.has(input.name) || !(needed || random.chance(0.5))) continue;
    example.inputs.back() = {input.role == Role::flag ? DType::boolean : dtype,
                             row.inputs.size() > 1 ? draw_broadcastable(random, shape) : shape};
  }
  return example;
}

}  // namespace

DType promoted_dtype(const Call& call) {
  std::optional<DType> widest;
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    if (!call.has(input) || call.op->input(input).role != Role::data) continue;
    const TensorDesc& desc = call.in(input);
    if (desc.rank() > 0 && is_float(desc.dtype))
      widest = wider_float(widest.value_or(desc.dtype), desc.dtype);
  }
  return widest.value_or(call.data_dtype());
}

bool is_narrowed(const Call& call, size_t input) {
  if (!call.has(input) || !is_float(call.in(input).dtype)) return false;
  const DType promoted = promoted_dtype(call);
  return wider_float(promoted, call.in(input).dtype) != promoted;
}

std::optional<Domain> around_zero(DType dtype, size_t /*input*/) {
  return Domain{is_signed_integer(dtype) ? -2.0 : 0.0, 2};
}

std::vector<Row> joined(std::initializer_list<std::vector<Row>> tables) {
  std::vector<Row> rows;
  for (const std::vector<Row>& table : tables) rows.insert(rows.end(), table.begin(), table.end());
  return rows;
}

Op make_op(Row row, std::string family, std::vector<Operand> inputs) {
  if (row.inputs.empty()) row.inputs = std::move(inputs);
  const auto shared = std::make_shared<const Row>(std::move(row));
  const Trend trend = shared->formula.trend;
  Op op{
      .name = shared->name,
      .aliases = shared->aliases,
      .family = std::move(family),
      .inputs = shared->inputs,
      .attrs = shared->attrs,
      .dtypes = shared->dtypes,
      .bound = shared->bound,
      .jumps = trend == Trend::steps || trend == Trend::truth || trend == Trend::sawtooth,
      .takes_ranges = true,
      .subnormals = Subnormals::listed,
      .infer = [shared](Call& call) { return std::vector{result_type(*shared, call)}; },
      .reference =
          [shared](auto& evaluation) { evaluate_map(formula_for(*shared, evaluation.call), evaluation); },
      .domain = [shared](const Call& call, size_t input) { return default_range(*shared, call, input); },
      .generate = [shared](Random& random, DType dtype) { return draw_example(*shared, random, dtype); },
  };
  register_kernels(op, map_kernels([shared](const Call& call) {
                     Formula formula = formula_for(*shared, call);
                     return MapFunction{formula.function, argument_dtype(formula, call),
                                        std::move(formula.scalars)};
                   }));
  return op;
}

}  // namespace opgate::elementwise
