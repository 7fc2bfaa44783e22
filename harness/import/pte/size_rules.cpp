// Arithmetic on sizes. A case holds only its results, as attributes.
#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "harness/import/pte/rules.hpp"
#include "ops/tensor/wide_float.hpp"
#include "support/error.hpp"

namespace opgate::pte {
namespace {

void give_number(Site& site, AttrValue number) {
  site.give({.plain = std::move(number), .is_computed = true});
}

/// A WideFloat holds every 64-bit integer.
WideFloat operand_value(const Site& site, size_t index) {
  const auto* integer = std::get_if<int64_t>(&site.arg(index).plain);
  return integer != nullptr ? static_cast<WideFloat>(*integer) : site.real(index);
}

void give_whole(Site& site, WideFloat number) {
  if (!(std::abs(number) < 0x1p63_wide)) fail("its result is not a 64-bit integer");
  give_number(site, static_cast<int64_t>(number));
}

/// As in Python, the result is an integer if the operands are.
void give_like_operands(Site& site, WideFloat result) {
  const auto is_real = [](const Held& held) { return std::holds_alternative<double>(held.plain); };
  if (std::ranges::any_of(site.args, is_real)) return give_number(site, static_cast<double>(result));
  give_whole(site, result);
}

void lower_arithmetic(Site& site) {
  const std::string& op = site.op.base;
  const WideFloat a = operand_value(site, 0);
  if (op == "sym_not") return give_number(site, a == 0);
  if (op == "sym_float") return give_number(site, static_cast<double>(a));
  if (op == "sym_int" || op == "trunc") return give_whole(site, std::trunc(a));
  if (op == "ceil") return give_whole(site, std::ceil(a));
  if (op == "round") return give_whole(site, std::nearbyint(a));
  if (op == "neg") return give_like_operands(site, -a);
  const WideFloat b = operand_value(site, 1);
  if (op == "truediv") return give_number(site, static_cast<double>(a / b));
  const std::map<std::string, bool> truths{
      {"eq", a == b}, {"gt", a > b}, {"ge", a >= b}, {"lt", a < b}, {"le", a <= b}};
  if (truths.contains(op)) return give_number(site, truths.at(op));
  const std::map<std::string, WideFloat> numbers{{"add", a + b},
                                                 {"sub", a - b},
                                                 {"mul", a * b},
                                                 {"floordiv", std::floor(a / b)},
                                                 {"mod", a - b * std::floor(a / b)},
                                                 {"sym_max", std::max(a, b)},
                                                 {"sym_min", std::min(a, b)}};
  give_like_operands(site, numbers.at(op));
}

void give_element(Site& site, const Tensor& tensor, int64_t index) {
  if (index < 0 || index >= tensor.numel()) fail("it reads element {} of {}", index, tensor.numel());
  give_number(site,
              is_float(tensor.dtype()) ? AttrValue{tensor.real(index)} : AttrValue{tensor.integer(index)});
}

void lower_item(Site& site) {
  if (!site.arg(0).is_tensor()) return site.give(site.arg(0));
  give_element(site, site.draft.compute(site.tensor(0)), 0);
}

void lower_select_as_symint(Site& site) {
  const Tensor tensor = site.draft.compute(site.tensor(0));
  if (tensor.shape().empty()) return give_element(site, tensor, 0);
  const int64_t dim = normalize_dim(site.integer(1), std::ssize(tensor.shape()));
  const int64_t size = tensor.shape()[dim];
  const int64_t index = site.integer(2);
  if (index < -size || index >= size) fail("it reads element {} of {}", index, size);
  give_element(site, tensor, (index < 0 ? index + size : index) * dense_strides(tensor.shape())[dim]);
}

void lower_size(Site& site) {
  const TensorDesc desc = site.desc(0);
  give_number(site, desc.size(normalize_dim(site.integer(1), desc.rank())));
}

void lower_assertion(Site& site) {
  if (site.real(0) == 0) fail("the program's own check of its sizes fails");
}

}  // namespace

std::vector<Rule> size_rules() {
  return {
      {"sym_size", "", lower_size},
      {"sym_numel", "", [](Site& site) { give_number(site, site.desc(0).numel()); }},
      {"_local_scalar_dense item", "", lower_item},
      {"et_vk.select_as_symint", "", lower_select_as_symint},
      {"_assert_scalar", "", lower_assertion},
      {"sym_constrain_range sym_constrain_range_for_size _assert_tensor_metadata _assert_async", "",
       [](Site&) {}},
      {"prim.add prim.sub prim.mul prim.neg prim.floordiv prim.truediv prim.mod prim.sym_max prim.sym_min "
       "prim.sym_float prim.sym_int prim.trunc prim.ceil prim.round prim.eq prim.gt prim.ge prim.lt prim.le "
       "prim.sym_not",
       "", lower_arithmetic},
      {"prim.sym_ite", "", [](Site& site) { give_number(site, site.arg(site.real(0) != 0 ? 1 : 2).plain); }},
  };
}

}  // namespace opgate::pte
