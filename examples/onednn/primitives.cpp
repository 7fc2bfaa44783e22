// Maps opgate's ops to oneDNN's primitives, for versions 2.6 and 3.

#include "primitives.hpp"

#include <algorithm>
#include <map>
#include <span>

namespace {

using dnnl::algorithm;
using dnnl::memory;
constexpr auto kInference = dnnl::prop_kind::forward_inference;

const OpgateAttr& attr(const OpgateNode& node, const std::string& name) {
  for (const OpgateAttr& each : std::span(node.attrs, node.attr_count)) {
    if (each.name == name) return each;
  }
  throw Refusal("there is no attribute " + name);
}

memory::data_type data_type(DLDataType type) {
  if (type.code == kDLFloat && type.bits == 32) return memory::data_type::f32;
  throw Refusal("this example takes f32 alone");
}

memory wrap(const DLTensor& tensor, const memory::dims& sizes, const memory::dims& strides) {
  if (std::ranges::count(sizes, 0) > 0) throw Refusal("this example takes no empty tensors");
  return {{sizes, data_type(tensor.dtype), strides},
          cpu_engine(),
          static_cast<char*>(tensor.data) + tensor.byte_offset};
}

/// oneDNN has no rank 0, and broadcasts only between equal ranks, so shapes are padded with leading ones.
memory wrap(const OpgateValue* value, int rank = 1) {
  const DLTensor& tensor = value->tensor;
  memory::dims sizes(tensor.shape, tensor.shape + tensor.ndim);
  memory::dims strides(tensor.strides, tensor.strides + tensor.ndim);
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  const auto missing = static_cast<size_t>(std::max(rank - tensor.ndim, 0));
  sizes.insert(sizes.begin(), missing, 1);
  strides.insert(strides.begin(), missing, count);
  return wrap(tensor, sizes, strides);
}

/// Version 3 dropped the op descriptors, and gave their arguments to the primitive descriptors.
template <class Primitive, class... Arguments>
Step step(std::unordered_map<int, memory> tensors, const Arguments&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
  const typename Primitive::primitive_desc description(cpu_engine(), arguments...);
#else
  const typename Primitive::primitive_desc description(typename Primitive::desc(arguments...), cpu_engine());
#endif
  return {Primitive(description), std::move(tensors), description.impl_info_str()};
}

Step eltwise(const OpgateNode& node, algorithm kind) {
  const memory x = wrap(node.inputs[0]);
  const memory y = wrap(node.outputs[0]);
  if (x.get_desc() != y.get_desc()) throw Refusal("eltwise needs one layout for its input and its output");
#if DNNL_VERSION_MAJOR >= 3
  return step<dnnl::eltwise_forward>({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}, kInference, kind, x.get_desc(),
                                     y.get_desc(), 0.0F, 0.0F);
#else
  return step<dnnl::eltwise_forward>({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}, kInference, kind, x.get_desc(),
                                     0.0F, 0.0F);
#endif
}

Step gelu(const OpgateNode& node, algorithm exact) {
  return eltwise(
      node, attr(node, "approximate").text == std::string("tanh") ? algorithm::eltwise_gelu_tanh : exact);
}

Step binary(const OpgateNode& node, algorithm kind) {
  for (const OpgateAttr& each : std::span(node.attrs, node.attr_count)) {
    const bool plain = each.kind == OPGATE_ATTR_NONE || (each.count == 1 && each.reals[0] == 1);
    if (!plain) throw Refusal(std::string("binary has no ") + each.name);
  }
  const int rank = std::max(node.outputs[0]->tensor.ndim, 1);
  const memory a = wrap(node.inputs[0], rank);
  const memory b = wrap(node.inputs[1], rank);
  const memory y = wrap(node.outputs[0]);
  return step<dnnl::binary>({{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, y}}, kind, a.get_desc(),
                            b.get_desc(), y.get_desc());
}

Step matmul(const OpgateNode& node, algorithm /*kind*/) {
  if (node.inputs[0]->tensor.ndim < 2 || node.inputs[1]->tensor.ndim < 2)
    throw Refusal("matmul takes no vectors");
  const int rank = node.outputs[0]->tensor.ndim;
  const memory a = wrap(node.inputs[0], rank);
  const memory b = wrap(node.inputs[1], rank);
  const memory y = wrap(node.outputs[0]);
  return step<dnnl::matmul>({{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, y}}, a.get_desc(),
                            b.get_desc(), y.get_desc());
}

Step softmax(const OpgateNode& node, algorithm kind) {
#if DNNL_VERSION_MAJOR >= 3
  using Softmax = dnnl::softmax_forward;
#else
  using Softmax = dnnl::softmax_v2_forward;
#endif
  const memory x = wrap(node.inputs[0]);
  const memory y = wrap(node.outputs[0]);
  const auto axis = static_cast<int>(attr(node, "dim").integers[0]);
  return step<Softmax>({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}, kInference, kind, x.get_desc(), y.get_desc(),
                       axis);
}

Step reduction(const OpgateNode& node, algorithm kind) {
  // oneDNN reduces the dims that are 1 in the output, so it gets the output as if keepdim were set.
  const DLTensor& input = node.inputs[0]->tensor;
  const DLTensor& output = node.outputs[0]->tensor;
  const std::span dims(attr(node, "dim").integers, attr(node, "dim").count);
  memory::dims sizes(input.ndim, 1);
  memory::dims strides(input.ndim, 1);
  for (int dim = 0, kept = 0; dim < input.ndim; ++dim) {
    if (output.ndim < input.ndim && (dims.empty() || std::ranges::count(dims, dim) > 0)) continue;
    sizes[dim] = output.shape[kept];
    strides[dim] = output.strides[kept++];
  }
  if (std::equal(sizes.begin(), sizes.end(), input.shape))
    throw Refusal("reduction needs something to reduce");
  const memory x = wrap(node.inputs[0]);
  const memory y = wrap(output, sizes, strides);
  return step<dnnl::reduction>({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}, kind, x.get_desc(), y.get_desc(), 0.0F,
                               0.0F);
}

Step reorder(const OpgateNode& node, algorithm /*kind*/) {
  const memory x = wrap(node.inputs[0]);
  const memory y = wrap(node.outputs[0]);
  return {dnnl::reorder(x, y), {{DNNL_ARG_FROM, x}, {DNNL_ARG_TO, y}}, "reorder"};
}

}  // namespace

const dnnl::engine& cpu_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

Step make_step(const OpgateNode& node) {
  using Maker = Step (*)(const OpgateNode&, algorithm);
  static const std::map<std::string, std::pair<Maker, algorithm>> ops{
      {"abs", {eltwise, algorithm::eltwise_abs}},
      {"exp", {eltwise, algorithm::eltwise_exp}},
      {"log", {eltwise, algorithm::eltwise_log}},
      {"relu", {eltwise, algorithm::eltwise_relu}},
      {"sigmoid", {eltwise, algorithm::eltwise_logistic}},
      {"sqrt", {eltwise, algorithm::eltwise_sqrt}},
      {"tanh", {eltwise, algorithm::eltwise_tanh}},
      {"gelu", {gelu, algorithm::eltwise_gelu_erf}},
      {"add", {binary, algorithm::binary_add}},
      {"sub", {binary, algorithm::binary_sub}},
      {"mul", {binary, algorithm::binary_mul}},
      {"div", {binary, algorithm::binary_div}},
      {"maximum", {binary, algorithm::binary_max}},
      {"minimum", {binary, algorithm::binary_min}},
      {"mm", {matmul, algorithm::undef}},
      {"bmm", {matmul, algorithm::undef}},
      {"matmul", {matmul, algorithm::undef}},
      {"softmax", {softmax, algorithm::softmax_accurate}},
      {"sum", {reduction, algorithm::reduction_sum}},
      {"mean", {reduction, algorithm::reduction_mean}},
      {"amax", {reduction, algorithm::reduction_max}},
      {"clone", {reorder, algorithm::undef}},
  };
  const auto found = ops.find(node.op);
  if (found == ops.end()) throw Refusal(std::string("this example has no ") + node.op);
  return found->second.first(node, found->second.second);
}
