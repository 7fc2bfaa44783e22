#include "ops/graph/op.hpp"

#include <fmt/ranges.h>

#include <utility>

#include "ops/graph/registry.hpp"
#include "ops/tensor/blocks.hpp"
#include "support/error.hpp"
#include "support/os/parallel.hpp"

namespace opgate {
namespace {

std::string operand_list(const Op& op) {
  std::vector<std::string> names;
  names.reserve(op.inputs.size());
  for (const Operand& input : op.inputs)
    names.push_back(input.optional ? "optional " + input.name : input.name);
  return fmt::format("{}{}", fmt::join(names, ", "), op.variadic ? "..." : "");
}

void check_presence(const Call& call) {
  const Op& op = *call.op;
  if (!op.variadic && call.inputs.size() > op.inputs.size()) {
    fail("it takes {} inputs at most ({}), but {} are given", op.inputs.size(), operand_list(op),
         call.inputs.size());
  }
  for (size_t index = 0; index < std::max(op.inputs.size(), call.inputs.size()); ++index) {
    if (!call.has(index) && !op.input(index).optional) {
      fail("input {} ({}) is missing: the inputs are {}", index, op.input(index).name, operand_list(op));
    }
  }
}

void check_dtypes(const Call& call) {
  const Op& op = *call.op;
  std::optional<DType> first;
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    if (!call.has(index)) continue;
    const DType dtype = call.in(index).dtype;
    const Operand& operand = op.input(index);
    if (operand.role == Role::index && dtype != DType::i32 && dtype != DType::i64) {
      fail("input {} ({}) holds indices, so it must be i32 or i64, not {}", index, operand.name, name(dtype));
    }
    if (operand.role != Role::data) continue;
    if (!op.dtypes.contains(dtype)) {
      std::vector<std::string_view> names;
      for (const DType known : op.dtypes.list()) names.push_back(name(known));
      fail("input {} ({}) is {}, but the op takes {}; use cast first", index, operand.name, name(dtype),
           fmt::join(names, ", "));
    }
    if (first && *first != dtype && !(is_float(*first) && is_float(dtype))) {
      fail("the inputs mix {} and {}, and only floats may differ; use cast first", name(*first), name(dtype));
    }
    first = dtype;
  }
}

/// A custom op has no inference, so the caller must state its outputs.
std::vector<TensorType> stated_types(const Call& call, std::span<const OutputRequest> requests) {
  if (requests.empty()) fail("its outputs can't be inferred: list them, each with a shape");
  std::vector<TensorType> types;
  for (const OutputRequest& request : requests) {
    if (!request.shape) fail("output {} needs a shape, since it can't be inferred", types.size());
    types.push_back({request.dtype.value_or(call.has(0) ? call.in(0).dtype : DType::f32), *request.shape});
  }
  return types;
}

TensorDesc output_desc(const Op& op, size_t index, const TensorType& type, const OutputRequest& request) {
  if (request.shape && *request.shape != type.shape) {
    fail("output {} has the shape {}, not {}", index, to_string(type.shape), to_string(*request.shape));
  }
  const DType dtype = request.dtype.value_or(type.dtype);
  const bool narrow_indices =
      index < op.outputs.size() && op.outputs[index].role == Role::index && dtype == DType::i32;
  if (dtype != type.dtype && !(is_float(dtype) && is_float(type.dtype)) && !narrow_indices) {
    fail("output {} is {}, not {}; use cast to change it", index, name(type.dtype), name(dtype));
  }
  TensorDesc desc{dtype, type.shape, request.layout, request.block_format};
  if (type.block_format != nullptr) {
    if (dtype != type.dtype || (request.block_format != nullptr && request.block_format != type.block_format))
      fail("output {} is {}, not {}; use cast to change it", index, type.block_format->name,
           desc.format().name);
    desc.block_format = type.block_format;
  }
  if (request.layout_is_default && desc.format().is_block()) desc.layout = {};
  if (request.layout_is_default && desc.is_texture() && size_of(dtype) == 8) desc.layout = {};
  check_desc(desc, true);
  return desc;
}

void complete(Call& call, std::span<const OutputRequest> requests) {
  const Op& op = *call.op;
  check_presence(call);
  // These ops are given as graphs, and their nodes check their own inputs.
  if (!op.definition && op.family != kUserFamily) check_dtypes(call);
  const Shape stated = requests.empty() ? Shape{} : requests[0].shape.value_or(Shape{});
  if (!op.rows_attr.empty() && !call.attrs.has(op.rows_attr) && !stated.empty())
    call.attrs.set(op.rows_attr, stated[0]);
  if (op.infer) call.attrs = resolve_attrs(op.attrs, call.attrs);
  const std::vector<TensorType> types = op.infer ? op.infer(call) : stated_types(call, requests);
  if (requests.size() > types.size())
    fail("it has {} outputs, but {} are given", types.size(), requests.size());
  for (size_t index = 0; index < types.size(); ++index) {
    call.outputs.push_back(
        output_desc(op, index, types[index], index < requests.size() ? requests[index] : OutputRequest{}));
  }
}

Domain default_domain(DType dtype) {
  if (is_float(dtype)) return {-1, 1};
  if (dtype == DType::boolean) return {0, 1};
  return {is_signed_integer(dtype) ? -100.0 : 0.0, 100};
}

Tensor small_integers(const Call& call, size_t input, Random random) {
  const TensorDesc& desc = call.in(input);
  const Domain domain = input_domain(call, input);
  const bool own_range = domain.required || desc.dtype == DType::boolean;
  const ElementFormat& format = desc.format();
  if (format.is_foreign() ||
      (format.scheme != nullptr && !own_range && (domain.min < 0 || !is_float(desc.dtype))))
    return exact_blocks(format, desc.shape, random, 256);
  const bool negatives = !own_range && domain.min < 0 && !is_unsigned_integer(desc.dtype);
  const int64_t least = own_range ? static_cast<int64_t>(std::ceil(domain.min)) : 1;
  const int64_t most = own_range ? static_cast<int64_t>(std::floor(domain.max)) : 3;
  Tensor tensor(desc.dtype, desc.shape);
  parallel_for(tensor.numel(), 2, [&](int64_t begin, int64_t end) {
    Random draws = random.after(begin * (negatives ? 2 : 1));
    for (int64_t index = begin; index < end; ++index) {
      const int64_t value = draws.between(least, most);
      tensor.set_real(index, static_cast<double>(negatives && draws.chance(0.5) ? -value : value));
    }
  });
  return tensor;
}

}  // namespace

size_t Op::output_count(const Attrs& given) const {
  const auto* list = std::get_if<std::vector<int64_t>>(&given.get(output_list_attr));
  return list != nullptr && !output_list_attr.empty() ? list->size() : outputs.size();
}

Call make_call(const Op& op, const Attrs& attrs, std::vector<std::optional<TensorDesc>> inputs,
               std::span<const OutputRequest> outputs) {
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  Call call{&op, attrs, std::move(inputs)};
  try {
    complete(call, outputs);
  } catch (const Error& error) {
    fail("{}: {}", op.name, error.what());
  }
  return call;
}

Domain input_domain(const Call& call, size_t input) {
  const Domain fallback = default_domain(call.in(input).dtype);
  return call.op->domain ? call.op->domain(call, input).value_or(fallback) : fallback;
}

std::optional<std::vector<Tensor>> exact_inputs(const Call& call, ExactKind kind, Random random) {
  if (!call.op->exact_fill && kind != ExactKind::small) return std::nullopt;
  std::vector<Tensor> inputs(call.inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (call.has(index)) inputs[index] = small_integers(call, index, random.fork(index));
  }
  const bool filled = call.op->exact_fill && call.op->exact_fill(call, kind, random.fork("op"), inputs);
  if (!filled && kind != ExactKind::small) return std::nullopt;
  return inputs;
}

double flop_count(const Call& call) {
  return call.op->flops ? call.op->flops(call) : static_cast<double>(call.out().numel());
}

}  // namespace opgate
