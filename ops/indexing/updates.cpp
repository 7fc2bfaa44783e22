// The reference of the ops that write at indices. docs/bounds/indexing.md derives its bounds.
#include "ops/indexing/updates.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "ops/indexing/extreme.hpp"
#include "ops/movement/fill.hpp"
#include "ops/movement/walk.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/reduce/product.hpp"
#include "ops/rows/mean.hpp"

namespace opgate::indexing {
namespace {

/// One update, as row-major indices of the output and of the source.
struct Update {
  int64_t target = 0;
  int64_t value = 0;
};

/// All updates, sorted by target. Those of one target stay in the order in which PyTorch's CPU code applies
/// them.
std::vector<Update> sorted_updates(const Call& call, std::span<const Argument> arguments,
                                   const Updates& updates) {
  const std::vector<int64_t> offsets = updates.indices.offsets(call, arguments);
  const Shape source = updates.source ? call.in(*updates.source).shape : Shape{};
  const Updates::Views views =
      updates.views(call, movement::dense_view(call.in(0).shape), movement::dense_view(source));
  std::vector<Update> list(numel(views.target.sizes));
  movement::walk(views.target, [&](int64_t index, int64_t address) {
    list[index] = {address + offsets[movement::address_of(views.offsets, index)],
                   movement::address_of(views.values, index)};
  });
  std::ranges::stable_sort(list, {}, &Update::target);
  return list;
}

int64_t combined_integers(Combine combine, DType dtype, std::span<const int64_t> terms) {
  const auto value_of = [&](int64_t n) {
    return dtype == DType::u64 ? WideInteger{static_cast<uint64_t>(n)} : WideInteger{n};
  };
  if (combine == Combine::amax) return std::ranges::max(terms, {}, value_of);
  if (combine == Combine::amin) return std::ranges::min(terms, {}, value_of);
  uint64_t total = combine == Combine::prod ? 1 : 0;
  for (const int64_t term : terms)
    total =
        combine == Combine::prod ? total * static_cast<uint64_t>(term) : total + static_cast<uint64_t>(term);
  if (combine != Combine::mean) return static_cast<int64_t>(total);
  const WideInteger sum = value_of(wrap_integer(dtype, static_cast<int64_t>(total)));
  const WideInteger count = std::ssize(terms);
  return static_cast<int64_t>((sum < 0 ? sum - count + 1 : sum) / count);
}

template <class R>
Ball<R> combined_numbers(const Arithmetic<R>& math, Combine combine, std::span<const Ball<R>> terms) {
  if (combine == Combine::prod) return reduce::bound_product(math, terms);
  if (combine == Combine::amax || combine == Combine::amin)
    return bound_extreme(math, terms, combine == Combine::amin);
  Sum<R> sum(math);
  reduce::Mean<R> mean(math);
  for (const Ball<R>& term : terms) {
    sum.add(term);
    mean.add(term);
  }
  return combine == Combine::sum ? sum.result() : mean.result();
}

template <class R>
class Updater {
 public:
  Updater(Evaluation<R>& e, const Updates& updates) : e_(e), updates_(updates), y_(e.out[0]) {}

  void run() {
    movement::walk(movement::dense_view(y_.shape()),
                   [&](int64_t index, int64_t) { movement::copy_element(e_.in[0], index, y_, index); });
    const std::vector<Update> list = sorted_updates(e_.call, e_.arguments, updates_);
    for (auto first = list.begin(); first != list.end();) {
      const auto end = std::ranges::upper_bound(first, list.end(), first->target, {}, &Update::target);
      if (updates_.combine == Combine::replace) {
        expect_any_of({first, end});
      } else {
        expect_combined({first, end});
      }
      first = end;
    }
    if (updates_.combine != Combine::replace)
      y_.allow_flush_below(static_cast<double>(flush_limit(e_.math, y_.dtype())));
  }

 private:
  Ball<R> number(const Update& update) const {
    if (updates_.source) return e_.in[*updates_.source][update.value];
    return movement::fill_as_number(e_.math, e_.call.attrs.get("value"),
                                    wider_float(e_.in[0].dtype(), y_.dtype()));
  }

  int64_t integer(const Update& update) const {
    if (updates_.source) return e_.in[*updates_.source].integer(update.value);
    return movement::fill_as_integer(e_.call.attrs.get("value"), y_.dtype());
  }

  /// The last update is the usual winner, but PyTorch promises no order.
  void expect_any_of(std::span<const Update> group) {
    const int64_t target = group.back().target;
    if (is_float(y_.dtype())) {
      y_.set(target, number(group.back()));
      for (const Update& other : group.first(group.size() - 1)) y_.allow(target, number(other));
    } else {
      y_.set_integer(target, integer(group.back()));
      for (const Update& other : group.first(group.size() - 1)) y_.allow_integer(target, integer(other));
    }
  }

  /// These ops keep subnormals where they only copy. So the flush of an operand is allowed for here.
  Ball<R> as_operand(Ball<R> x, DType dtype) const {
    if (std::abs(x.value) < flush_limit(e_.math, dtype)) x.radius += std::abs(x.value);
    return x;
  }

  void expect_combined(std::span<const Update> group) {
    const int64_t target = group.back().target;
    if (!is_float(y_.dtype())) {
      std::vector<int64_t> terms;
      if (updates_.includes_self) terms.push_back(e_.in[0].integer(target));
      for (const Update& update : group) terms.push_back(integer(update));
      y_.set_integer(target, combined_integers(updates_.combine, y_.dtype(), terms));
      return;
    }
    const DType source = e_.in[updates_.source.value_or(0)].dtype();
    std::vector<Ball<R>> terms;
    if (updates_.includes_self) terms.push_back(as_operand(e_.in[0][target], e_.in[0].dtype()));
    for (const Update& update : group) {
      Ball<R> term = number(update);
      // A kernel may round the attribute to the dtype, or compute with it as it is.
      if (!updates_.source) term = rounded_attribute(term.value, source);
      terms.push_back(as_operand(term, source));
    }
    y_.set(target, combined_numbers<R>(e_.math, updates_.combine, terms));
  }

  Ball<R> rounded_attribute(R value, DType dtype) const {
    if (!std::isfinite(value)) return {value};
    const double given = e_.call.attrs.real("value");
    return Arithmetic<R>::hull(value, round_to(dtype, given, Rounding::down),
                               round_to(dtype, given, Rounding::up));
  }

  Evaluation<R>& e_;
  const Updates& updates_;
  Expected& y_;
};

}  // namespace

void Updates::Views::step_along(int64_t first, int64_t count) {
  for (View* view : {&target, &offsets, &values}) {
    for (Shape* list : {&view->sizes, &view->strides})
      std::rotate(list->begin(), list->begin() + first, list->begin() + first + count);
  }
  steps = numel(std::span(target.sizes).first(count));
}

void define_updates(Op& op, Updates (*updates)(const Call&)) {
  op.reference = [updates](auto& e) { Updater(e, updates(e.call)).run(); };
  op.domain = [updates](const Call& call, size_t input) { return updates(call).indices.domain(call, input); };
  const auto plan = [updates](const Request& request) {
    return plan_updates(request.call, updates(request.call));
  };
  register_kernels(op, {{.name = "scatter", .plan = plan}});
}

}  // namespace opgate::indexing
