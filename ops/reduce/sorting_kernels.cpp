#include <fmt/format.h>

#include <algorithm>

#include "ops/reduce/sorting.hpp"
#include "ops/reduce/sorting_kernels.hpp"
#include "ops/rows/reduction.hpp"
#include "ops/rows/row_kernels.hpp"

namespace opgate::reduce {
namespace {

constexpr int64_t kSortWorkgroup = 128;
constexpr int64_t kLongestShortRow = 64;

/// Each pass merges `fan` runs. A plan always has all its passes, so that it is recorded once for any size;
/// those that a row does not need get no workgroups.
Plan plan_passes(const std::string& kernel, const Call& call, int64_t fan, size_t passes) {
  const Rows rows = rows_along_dim(call);
  const Sorting sorting = sorting_of(call);
  const TensorDesc& x = call.in(0);
  // An entry is a key and a column, padded to twice the key's size.
  const int64_t entries = passes == 1 ? 1 : std::max<int64_t>(x.numel(), 1);
  const TensorDesc scratch{size_of(x.dtype) == 8 ? DType::u64 : DType::u32, {entries, 2}};

  Plan plan{{scratch, scratch}};
  int64_t run = 1;
  for (size_t pass = 0; pass < passes; ++pass, run *= fan) {
    const bool needed = pass == 0 || run < rows.length();
    plan.dispatches.push_back(real_dispatch(kernel, "ops/reduce/sort.comp", call)
                                  .tensor("x", Binding::input(0), x, rows.view(x))
                                  .tensor("y", Binding::output(0), call.out(0), rows.view(call.out(0)))
                                  .tensor("indices", Binding::output(1), call.out(1), rows.view(call.out(1)))
                                  .bind("source", Binding::scratch(pass % 2, Access::read), scratch)
                                  .bind("target", Binding::scratch(1 - pass % 2, Access::write), scratch)
                                  .u32(rows.length())
                                  .u32(sorting.keep)
                                  .u32(run)
                                  .u32(std::min(run * fan, rows.length()))
                                  .u32(sorting.descending ? 1 : 0)
                                  .workgroups(needed ? ceil_div(x.numel(), kSortWorkgroup) : 0));
  }
  return plan;
}

Kernel passes_kernel(const std::string& name, int64_t fan, size_t passes) {
  return {.name = name,
          .plan = [=](const Request& request) { return plan_passes(name, request.call, fan, passes); },
          .mixed_floats = true};
}

}  // namespace

std::vector<Kernel> sorting_kernels(const std::string& name) {
  Kernel one_pass = passes_kernel(name + "_short", kLongestShortRow, 1);
  one_pass.refusal = [](const Request& request) -> std::optional<std::string> {
    if (rows_along_dim(request.call).length() <= kLongestShortRow) return std::nullopt;
    return fmt::format("it takes rows of up to {} elements", kLongestShortRow);
  };
  // 4^16 is more elements than a tensor can have.
  return {one_pass, passes_kernel(name + "_merge", 4, 16)};
}

}  // namespace opgate::reduce
