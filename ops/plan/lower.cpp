#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "ops/graph/registry.hpp"
#include "ops/plan/convert.hpp"
#include "ops/plan/join_plans.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/plan/repack.hpp"
#include "support/text/suggest.hpp"

namespace opgate {
namespace {

/// The call that the kernel gets. Operands that the kernel can't take are replaced by dense buffers.
Call adapted(Call call, const Kernel& kernel) {
  std::vector<TensorDesc*> operands;
  const auto add = [&](TensorDesc& operand, bool takes_blocks) {
    if (operand.format().is_block() && takes_blocks) return;
    if (operand.format().is_block()) operand = {operand.dtype, operand.shape};
    operands.push_back(&operand);
  };
  const auto lists = [&](size_t input) { return std::ranges::count(kernel.block_inputs, input) > 0; };
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    if (call.has(input)) add(*call.inputs[input], lists(input) || lists(Kernel::kEveryInput));
  }
  for (TensorDesc& output : call.outputs) add(output, kernel.block_outputs);

  std::optional<DType> widest;
  for (const TensorDesc* operand : operands) {
    if (is_float(operand->dtype)) widest = wider_float(widest.value_or(operand->dtype), operand->dtype);
  }
  for (TensorDesc* operand : operands) {
    const bool keeps_dtype = kernel.mixed_floats || !is_float(operand->dtype);
    const DType dtype = keeps_dtype ? operand->dtype : widest.value_or(operand->dtype);
    if (dtype != operand->dtype || (operand->is_texture() && !kernel.images))
      *operand = {dtype, operand->shape};
  }
  return call;
}

/// Wraps the plan for `inner` in the conversions from and to the operands of `outer`.
Plan with_conversions(Plan plan, const Call& inner, const Call& outer, const DeviceTraits& device) {
  Plan whole{.contract = plan.contract};
  const auto temporary = [&](const TensorDesc& desc) {
    whole.scratch.push_back(desc);
    return Binding::scratch(whole.scratch.size() - 1, Access::read_write);
  };
  std::vector<Binding> inputs;
  for (size_t index = 0; index < outer.inputs.size(); ++index) {
    const Binding own = Binding::input(index);
    const bool converted = inner.inputs[index] != outer.inputs[index];
    inputs.push_back(converted ? temporary(inner.in(index)) : own);
    if (converted) {
      append_plan(whole, conversion(outer.in(index), inner.in(index), device), {&own, 1},
                  {&inputs.back(), 1});
    }
  }
  std::vector<Binding> outputs(outer.outputs.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index] =
        inner.out(index) != outer.out(index) ? temporary(inner.out(index)) : Binding::output(index);
  }
  append_plan(whole, std::move(plan), inputs, outputs);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Binding own = Binding::output(index);
    if (outputs[index] == own) continue;
    append_plan(whole, conversion(inner.out(index), outer.out(index), device), {&outputs[index], 1},
                {&own, 1});
  }
  return whole;
}

const Kernel& named_kernel(const Op& op, const std::string& name) {
  if (const Kernel* kernel = find_kernel(op, name)) return *kernel;
  const std::vector<std::string> known = kernel_names(op);
  throw Unsupported(fmt::format("{} has no kernel \"{}\" (it has {}){}", op.name, name,
                                fmt::join(known, ", "), did_you_mean(name, known)));
}

/// Built-in kernels that compute decode f16 with unpackHalf2x16, which may flush a subnormal. An exact decode
/// would slow their loops. Copies and casts are exact.
bool computes_on_f16(const Call& call) {
  const bool exact = call.op->subnormals == Subnormals::kept || call.op->subnormals == Subnormals::exact;
  return !exact && std::ranges::any_of(call.inputs,
                                       [](const auto& input) { return input && input->dtype == DType::f16; });
}

/// Tries kernels on one call, and remembers why the last one refused it.
class Chooser {
 public:
  Chooser(const Call& call, const KernelChoice& choice, const DeviceTraits& device)
      : call_(call), choice_(choice), device_(device) {}

  std::optional<Lowered> attempt(const Kernel& kernel, bool must_suit) {
    const Call inner = adapted(call_, kernel);
    const Request request{inner, device_, choice_.workgroup};
    std::optional<std::string> refusal = kernel.refusal ? kernel.refusal(request) : std::nullopt;
    if (!choice_.workgroup.empty() && !kernel.any_workgroup) refusal = "its workgroup size can't be chosen";
    if (refusal) reason_ = fmt::format("{}: {}", kernel.name, *refusal);
    if (refusal || (must_suit && kernel.suits && !kernel.suits(request))) return std::nullopt;
    Plan plan = kernel.plan(request);
    // The kernels of a composite op's steps have made their own promises.
    if (!choice_.user && kernel.name != kernel_of_steps().name)
      plan.contract.precision.flushes_f16_inputs |= computes_on_f16(inner);
    if (inner.inputs != call_.inputs || inner.outputs != call_.outputs) {
      plan = with_conversions(std::move(plan), inner, call_, device_);
    }
    return Lowered{kernel.name, std::move(plan)};
  }

  Lowered force(const Kernel& kernel) {
    std::optional<Lowered> lowered = attempt(kernel, false);
    if (!lowered) throw Unsupported(reason_);
    return std::move(*lowered);
  }

 private:
  const Call& call_;
  const KernelChoice& choice_;
  const DeviceTraits& device_;
  std::string reason_;
};

}  // namespace

Lowered lower(const Call& call, const KernelChoice& choice, const DeviceTraits& device,
              const std::string& keep) {
  const Op& op = *call.op;
  Chooser chooser(call, choice, device);
  if (choice.user) return chooser.force(*choice.user);
  const std::span<const Kernel> kernels = builtin_kernels(op);
  if (kernels.empty()) throw Unsupported(op.name + " has no built-in kernel: give one with --kernel");
  for (const std::optional<TensorDesc>& input : call.inputs) {
    if (!input || !input->format().is_block() || input->format().scheme != nullptr) continue;
    throw Unsupported(
        fmt::format("no built-in kernel reads {} storage: give one with --kernel", input->format().name));
  }
  if (!choice.name.empty()) return chooser.force(named_kernel(op, choice.name));
  if (!keep.empty()) {
    if (std::optional<Lowered> lowered = chooser.attempt(named_kernel(op, keep), false))
      return std::move(*lowered);
  }
  for (size_t index = 0; index + 1 < kernels.size(); ++index) {
    if (std::optional<Lowered> lowered = chooser.attempt(kernels[index], true)) return std::move(*lowered);
  }
  return chooser.force(kernels.back());
}

}  // namespace opgate
