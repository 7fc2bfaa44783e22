#include "harness/manifest/planning.hpp"

#include <algorithm>
#include <bit>

#include "backends/python/function.hpp"

namespace opgate::manifest {
namespace {

/// As in C, -1 is accepted as a u32, and 0xffffffff as an i32. A value that fits neither type would lose
/// bits.
int64_t as_word(const Datum& datum) {
  const int64_t value = as_integer(datum);
  if (value < INT32_MIN || value > UINT32_MAX) fail("{} does not fit 32 bits", value);
  return value;
}

int64_t as_size(const Datum& datum) {
  const int64_t value = as_integer(datum);
  if (value < 0) fail("expected a size, not {}", value);
  return value;
}

int64_t as_scratch_size(const Datum& datum) {
  const int64_t value = as_size(datum);
  if (value > kMaxElements) fail("{} is past the limit of {} for scratch", value, kMaxElements);
  return value;
}

uint32_t as_subgroup_size(const Datum& datum) {
  const auto size = static_cast<uint64_t>(as_size(datum));
  if (size > 128 || !std::has_single_bit(size))
    fail("a subgroup size is a power of two up to 128, not {}", size);
  return size;
}

Field plan_field(const FieldSpec& spec, const Lookup& names) {
  switch (spec.type) {
    case DType::f32: return Field::f32(spec.value.evaluate(names, as_real));
    case DType::f64: return Field::f64(spec.value.evaluate(names, as_real));
    case DType::boolean: return Field::boolean(spec.value.evaluate(names, as_truth));
    case DType::i32:
    case DType::u32: return {spec.type, static_cast<uint32_t>(spec.value.evaluate(names, as_word))};
    default: return {spec.type, static_cast<uint64_t>(spec.value.evaluate(names, as_integer))};
  }
}

/// `addressed` has, for each of `Pass::addressed`, its index among the bindings. An absent operand has none,
/// and its address is zero.
Fields plan_fields(const std::vector<FieldSpec>& specs, const Lookup& names,
                   std::span<const std::optional<size_t>> addressed) {
  Fields fields;
  for (const FieldSpec& spec : specs) {
    Field& field = fields.emplace_back(plan_field(spec, names));
    if (!spec.address) continue;
    if (const std::optional<size_t> binding = addressed[spec.address->binding])
      field.address = {*binding, spec.address->part};
  }
  return fields;
}

TensorDesc plan_scratch(const ScratchSpec& spec, const Lookup& names) {
  std::array<int64_t, 3> size{1, 1, 1};
  for (const std::vector<Expression>& given : spec.sizes) {
    for (size_t axis = 0; axis < given.size(); ++axis) {
      size[axis] = std::max(size[axis], given[axis].evaluate(names, as_scratch_size));
    }
  }
  if (!spec.image) return {DType::u32, {ceil_div(size[0], 4)}};
  TensorDesc image{*spec.image, {size[2], size[1], 4 * size[0]}, {LayoutKind::texture_width}};
  check_desc(image, true);
  return image;
}

/// A user's kernel may read back what it wrote. With an alias, it may also write through its input's binding.
Binding plan_operand(Binding binding, const Contract& contract, const Scope& scope) {
  if (binding.kind != Binding::Kind::input && binding.kind != Binding::Kind::output) return binding;
  if (scope.operand(binding) == nullptr) return {};
  const auto takes_it = [&](const auto& alias) { return alias.second == binding.index; };
  if (binding.kind == Binding::Kind::output || std::ranges::any_of(contract.alias, takes_it)) {
    binding.access = Access::read_write;
  }
  return binding;
}

/// Appends a binding for each tensor whose address is passed, so that the backend allocates it and puts
/// barriers around it. Returns their indices.
std::vector<std::optional<size_t>> bind_addressed(const Pass& pass, const Contract& contract,
                                                  const Scope& scope, std::vector<Binding>& bindings) {
  std::vector<std::optional<size_t>> indices(pass.addressed.size());
  for (size_t index = 0; index < indices.size(); ++index) {
    const Binding binding = plan_operand(pass.addressed[index], contract, scope);
    if (binding.kind == Binding::Kind::dummy) continue;
    const TensorDesc* operand = binding.kind == Binding::Kind::scratch ? nullptr : scope.operand(binding);
    if (operand != nullptr && operand->is_texture())
      fail("{}: only a buffer has an address, and {} is an image", pass.place, to_string(*operand));
    indices[index] = bindings.size();
    bindings.push_back(binding);
  }
  return indices;
}

Dispatch plan_pass(const Pass& pass, const Contract& contract, Scope& scope) {
  const Lookup names = scope.lookup();
  Dispatch dispatch{{.kernel = pass.name, .shader = pass.shader, .once = pass.once}};
  auto& [recorded, live] = dispatch;
  for (const auto& [name, value] : pass.defines)
    recorded.shader.defines[name] = to_text(value.evaluate(names));
  for (const auto& [id, field] : pass.specialization) recorded.specialization[id] = plan_field(field, names);
  if (pass.subgroup_size) recorded.subgroup_size = pass.subgroup_size->evaluate(names, as_subgroup_size);
  for (const BindingSpec& spec : pass.bindings)
    recorded.bindings.push_back(plan_operand(spec.binding, contract, scope));
  const std::vector<std::optional<size_t>> addressed =
      bind_addressed(pass, contract, scope, recorded.bindings);
  recorded.push_constants = plan_fields(pass.push_constants, names, addressed);
  for (size_t index = 0; index < pass.bindings.size(); ++index) {
    if (recorded.bindings[index].kind != Binding::Kind::uniform) continue;
    recorded.bindings[index].index = live.uniforms.size();
    live.uniforms.push_back(plan_fields(pass.bindings[index].uniform, names, addressed));
  }
  for (size_t axis = 0; axis < 3; ++axis)
    live.workgroups[axis] = pass.workgroups[axis].evaluate(names, as_size);
  return dispatch;
}

void add_false_terms(const Expression& when, Scope& scope, std::vector<std::string>& found) {
  // `&&` does not evaluate the terms after a false one, so errors in those terms are ignored.
  bool reached = found.empty();
  for (const Expression& term : when.terms()) {
    try {
      if (term.evaluate(scope.lookup(), as_truth)) continue;
      found.push_back(fmt::format("`{}` in \"when\"", term.text()));
    } catch (const DeviceNeeded&) {
      reached = false;
    } catch (const Error&) {
      if (reached) throw;
    }
    reached = false;
  }
}

}  // namespace

bool can_alias(const Scope& scope, size_t output, size_t input) {
  const TensorDesc* to = scope.operand(Binding::output(output));
  const TensorDesc* from = scope.operand(Binding::input(input));
  if (to == nullptr || from == nullptr) return false;
  if (&to->format() != &from->format()) return false;
  if (to->is_contiguous() && from->is_contiguous()) return to->numel() == from->numel();
  return to->shape == from->shape && to->layout == from->layout;
}

std::vector<std::string> objections(const Manifest& manifest, Scope& scope) {
  std::vector<std::string> found;
  if (const auto refused = manifest.formats.refused_operand(scope.call())) {
    found.push_back(fmt::format(
        "the rule that a case with storage needs a \"when\" that reads it, as {}.storage == '{}' does",
        refused->name, refused->format->name));
  }
  if (manifest.function) {
    for (std::string& objection : manifest.function->objections(scope.call()))
      found.push_back(std::move(objection));
  }
  if (manifest.when) add_false_terms(*manifest.when, scope, found);
  for (const auto& [output, input] : manifest.contract.alias) {
    if (can_alias(scope, output, input)) continue;
    found.push_back(fmt::format("the alias, which needs out{} and in{} to have the same dtype and layout",
                                output, input));
  }
  return found;
}

Plan make_plan(const Manifest& manifest, Scope& scope) {
  Plan plan{.contract = manifest.contract};
  for (const ScratchSpec& scratch : manifest.scratch)
    plan.scratch.push_back(plan_scratch(scratch, scope.lookup()));
  for (const Pass& pass : manifest.passes) {
    if (pass.when && !pass.when->evaluate(scope.lookup(), as_truth)) continue;
    plan.dispatches.push_back(plan_pass(pass, manifest.contract, scope));
  }
  return plan;
}

std::shared_ptr<const Kernel> make_kernel(const std::shared_ptr<const Manifest>& manifest,
                                          const Scalars& scalars) {
  Kernel kernel{.name = manifest->name,
                .images = true,
                .mixed_floats = true,
                .function = manifest->function,
                .block_inputs = {Kernel::kEveryInput},
                .block_outputs = true};
  kernel.refusal = [=](const Request& request) -> std::optional<std::string> {
    Scope scope(*manifest, request.call, scalars, &request.device);
    const std::vector<std::string> found = objections(*manifest, scope);
    if (found.empty()) return std::nullopt;
    return "the case is rejected by " + found.front();
  };
  kernel.plan = [=](const Request& request) {
    Scope scope(*manifest, request.call, scalars, &request.device);
    return make_plan(*manifest, scope);
  };
  return std::make_shared<const Kernel>(std::move(kernel));
}

}  // namespace opgate::manifest
