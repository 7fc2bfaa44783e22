// ATen ops whose arguments are in another order than ours, or that become several nodes.
#include <algorithm>
#include <utility>

#include "harness/import/pte/rules.hpp"
#include "support/error.hpp"

namespace opgate::pte {
namespace {

/// A copy into the dtype and layout of the result.
void lower_conversion(Site& site) {
  site.give({.value = site.draft.convert(site.tensor(0), site.output(), true)});
}

void lower_copy(Site& site) {
  const TensorDesc target = site.desc(0);
  ValueId source = site.tensor(1);
  if (site.draft.desc(source).shape != target.shape)
    source = site.step("expand", {source}, {{"size", target.shape}});
  const ValueId copy = site.draft.convert(source, site.output(), true);
  site.give({.value = copy});
  if (site.op.base.ends_with('_')) site.updates.emplace_back(0, copy);
}

void lower_dropout(Site& site) {
  if (site.real(1) != 0 && (!site.has(2) || site.real(2) != 0)) fail("opgate has no random ops");
  lower_conversion(site);
}

void lower_rsub(Site& site) {
  Operands operands = bind_arguments(site, "sub other self alpha");
  site.finish("sub", std::move(operands.inputs), std::move(operands.attrs));
}

void lower_logit(Site& site) {
  ValueId x = site.draft.cast(site.tensor(0), site.output().desc.dtype);
  if (site.has(1)) x = site.step("clamp", {x}, {{"min", site.real(1)}, {"max", 1 - site.real(1)}});
  const ValueId rest = site.step("sub", {site.tensor_or_number({.plain = 1.0}, DType::f32), x});
  site.finish("log", {site.step("div", {x, rest})});
}

void lower_fill_from_tensor(Site& site) {
  site.finish("expand", {site.tensor(1)}, {{"size", site.desc(0).shape}});
}

void lower_narrow(Site& site) {
  const TensorDesc desc = site.desc(0);
  const int64_t dim = normalize_dim(site.integer(1), desc.rank());
  const int64_t size = desc.size(dim);
  const int64_t start = site.integer(2) < 0 ? site.integer(2) + size : site.integer(2);
  if (start < 0 || site.integer(3) < 0 || site.integer(3) > size - start)
    fail("the part lies outside the tensor");
  site.finish("slice", {site.tensor(0)}, {{"dim", dim}, {"start", start}, {"end", start + site.integer(3)}});
}

void lower_split(Site& site) {
  const TensorDesc desc = site.desc(0);
  const int64_t dim = normalize_dim(site.integer(2), desc.rank());
  int64_t left = desc.size(dim);
  Shape sizes(site.declared.size());
  for (int64_t& size : sizes) {
    size = std::clamp<int64_t>(site.integer(1), 0, left);
    left -= size;
  }
  site.finish("split_with_sizes", {site.tensor(0)}, {{"split_sizes", sizes}, {"dim", dim}});
}

void lower_unbind(Site& site) {
  for (size_t index = 0; index < site.declared.size(); ++index)
    site.finish("select", {site.tensor(0)},
                {{"dim", site.integer(1)}, {"index", static_cast<int64_t>(index)}}, index);
}

void lower_stack(Site& site) {
  Inputs parts = site.tensors(0);
  for (std::optional<ValueId>& part : parts)
    part = site.step("unsqueeze", {part}, {{"dim", site.integer(1)}});
  site.finish("cat", std::move(parts), {{"dim", site.integer(1)}});
}

ValueId flattened(const Site& site, ValueId value) {
  return site.step("reshape", {value}, {{"shape", Shape{site.draft.desc(value).numel()}}});
}

void lower_roll(Site& site) {
  const Shape shifts = site.integers(1);
  const Shape dims = site.integers(2);
  if (shifts.size() != std::max<size_t>(dims.size(), 1)) fail("it needs one shift for each dim");
  ValueId x = dims.empty() ? flattened(site, site.tensor(0)) : site.tensor(0);
  for (size_t index = 0; index < shifts.size(); ++index) {
    const TensorDesc desc = site.draft.desc(x);
    const int64_t dim = dims.empty() ? 0 : normalize_dim(dims[index], desc.rank());
    const int64_t size = std::max<int64_t>(desc.size(dim), 1);
    const int64_t cut = (size - shifts[index] % size) % size;
    const ValueId end = site.step("slice", {x}, {{"dim", dim}, {"start", cut}});
    const ValueId start = site.step("slice", {x}, {{"dim", dim}, {"end", cut}});
    x = site.step("cat", {end, start}, {{"dim", dim}});
  }
  site.finish("reshape", {x}, {{"shape", site.desc(0).shape}});
}

void lower_var_mean(Site& site) {
  Operands variance = bind_arguments(site, "var self dim correction keepdim");
  site.finish("var", std::move(variance.inputs), std::move(variance.attrs));
  Operands mean = bind_arguments(site, "mean self dim _ keepdim");
  site.finish("mean", std::move(mean.inputs), std::move(mean.attrs), 1);
}

/// The attribute `size` of a `nonzero` of this tensor.
Attrs count_nonzero(const Site& site, ValueId value) {
  const Tensor values = site.draft.compute(value);
  int64_t count = 0;
  for (int64_t index = 0; index < values.numel(); ++index) count += values.real(index) != 0 ? 1 : 0;
  return {{"size", count}};
}

/// A mask among indices stands for the coordinates of its true elements.
Inputs integer_indices(const Site& site, const Inputs& indices) {
  Inputs integers;
  for (const std::optional<ValueId> index : indices) {
    const TensorDesc desc = index ? site.draft.desc(*index) : TensorDesc{};
    if (desc.dtype != DType::boolean && desc.dtype != DType::u8) {
      integers.push_back(index);
      continue;
    }
    const ValueId places = site.step("nonzero", {index}, count_nonzero(site, index.value()));
    for (int64_t dim = 0; dim < desc.rank(); ++dim)
      integers.emplace_back(site.step("select", {places}, {{"dim", int64_t{1}}, {"index", dim}}));
  }
  return integers;
}

void lower_index(Site& site) {
  Inputs inputs = integer_indices(site, site.tensors(1));
  inputs.insert(inputs.begin(), site.tensor(0));
  site.finish("index", std::move(inputs));
}

void lower_index_put(Site& site) {
  const ValueId self = site.tensor(0);
  const TensorDesc desc = site.desc(0);
  const Inputs indices = site.tensors(1);
  const ValueId values = site.draft.cast(site.tensor(2), desc.dtype);
  const bool accumulates = site.has(3) && site.real(3) != 0;
  const TensorDesc first = indices.size() == 1 && indices[0] ? site.draft.desc(*indices[0]) : TensorDesc{};
  if (first.dtype == DType::boolean && first.rank() <= desc.rank() && site.draft.desc(values).rank() == 0 &&
      !accumulates) {
    // `x[mask] = 1` needs no count of the mask, so it suits any input.
    Shape shape = first.shape;
    shape.resize(desc.shape.size(), 1);
    site.finish("where", {site.step("reshape", {indices[0]}, {{"shape", shape}}), values, self});
  } else {
    Inputs inputs = integer_indices(site, indices);
    inputs.insert(inputs.begin(), {self, values});
    site.finish("index_put", std::move(inputs), {{"accumulate", accumulates}});
  }
  if (site.op.base.ends_with('_')) site.updates.emplace_back(0, site.results.at(0).value().value.value());
}

void lower_masked_select(Site& site) {
  const Attrs size{{"size", broadcast_shapes(site.desc(0).shape, site.desc(1).shape)}};
  Inputs inputs = integer_indices(site, {flattened(site, site.step("expand", {site.tensor(1)}, size))});
  inputs.insert(inputs.begin(), flattened(site, site.step("expand", {site.tensor(0)}, size)));
  site.finish("index", std::move(inputs));
}

/// Element i of the result is the number of running totals of the repeats that are at most i.
void lower_repeat_indices(Site& site) {
  const ValueId totals = site.step("cumsum", {site.tensor(0)}, {{"dim", int64_t{0}}});
  const int64_t count =
      site.has(1) ? site.integer(1) : site.draft.compute(site.step("sum", {site.tensor(0)})).integer(0);
  const ValueId places = site.step("arange", {}, {{"end", count}, {"dtype", std::string("i64")}});
  const ValueId column = site.step("unsqueeze", {places}, {{"dim", int64_t{1}}});
  site.finish("sum", {site.step("le", {totals, column})}, {{"dim", Shape{1}}});
}

}  // namespace

std::vector<Rule> aten_rules() {
  return {
      {"alias clone contiguous detach lift_fresh _to _conj_physical dim_order_ops._to_dim_order "
       "dim_order_ops._clone_dim_order et_copy._h2d et_copy._d2h",
       "", lower_conversion},
      {"copy copy_", "", lower_copy},
      {"native_dropout", "", lower_dropout},
      {"view _unsafe_view reshape prim.et_view", "reshape self shape"},
      {"view.dtype", "", [](Site&) { fail("opgate has no op that reads bits as another dtype"); }},
      {"empty zeros dim_order_ops._empty_dim_order", "zeros size dtype=out"},
      {"ones", "ones size"},
      {"full", "full size fill_value"},
      {"full_like", "full_like self fill_value"},
      {"empty_like zeros_like", "zeros_like self"},
      {"ones_like", "ones_like self"},
      {"scalar_tensor", "scalar_tensor s"},
      {"fill.Tensor", "", lower_fill_from_tensor},
      {"arange", "arange end"},
      {"arange.start arange.start_step", "arange start end step"},
      {"rsub", "", lower_rsub},
      {"logit", "", lower_logit},
      {"clamp", "clamp self min max"},
      {"masked_fill", "masked_fill self mask value"},
      {"_softmax", "softmax self dim"},
      {"_log_softmax", "log_softmax self dim"},
      {"layer_norm", "layer_norm input normalized_shape weight bias eps"},
      {"native_layer_norm", "native_layer_norm input normalized_shape weight bias eps"},
      {"rms_norm", "rms_norm input normalized_shape weight eps"},
      {"group_norm", "group_norm input num_groups weight bias eps"},
      {"_native_batch_norm_legit_no_training",
       "batch_norm input weight bias running_mean running_var momentum eps"},
      {"_native_batch_norm_legit",
       "batch_norm input weight bias running_mean running_var training momentum eps"},
      {"_native_batch_norm_legit.no_stats",
       "_native_batch_norm_legit input weight bias training momentum eps"},
      {"convolution",
       "convolution input weight bias stride padding dilation transposed output_padding groups"},
      {"upsample_nearest2d.vec", "upsample_nearest2d self output_size scale_factors"},
      {"upsample_bilinear2d.vec", "upsample_bilinear2d self output_size align_corners scale_factors"},
      {"mean.dtype mean.default", "mean self"},
      {"sum.default", "sum self"},
      {"prod.out prod.default", "prod self"},
      {"max.unary max.default", "amax self"},
      {"min.unary min.default", "amin self"},
      {"var.out var.dim", "var self dim unbiased keepdim"},
      {"var.correction", "var self dim correction keepdim"},
      {"var_mean.correction", "", lower_var_mean},
      {"narrow", "", lower_narrow},
      {"split", "", lower_split},
      {"unbind", "", lower_unbind},
      {"stack", "", lower_stack},
      {"roll", "", lower_roll},
      {"index_select", "index_select self dim index"},
      {"gather", "gather self dim index"},
      {"scatter.src", "scatter self dim index src"},
      {"scatter.value", "scatter self dim index value"},
      {"scatter_add", "scatter_add self dim index src"},
      {"scatter_reduce", "scatter_reduce self dim index src reduce include_self"},
      {"index", "", lower_index},
      {"index_put index_put_", "", lower_index_put},
      {"nonzero", "",
       [](Site& site) { site.finish("nonzero", {site.tensor(0)}, count_nonzero(site, site.tensor(0))); }},
      {"masked_select", "", lower_masked_select},
      {"repeat_interleave.Tensor", "", lower_repeat_indices},
  };
}

}  // namespace opgate::pte
