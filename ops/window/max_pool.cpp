#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/window/kernels.hpp"
#include "ops/window/records.hpp"
#include "ops/window/unrolled.hpp"
#include "support/os/parallel.hpp"

namespace opgate::window {
namespace {

/// The result for a window that is entirely in the padding, as a dilated window can be.
AttrValue lowest_of(DType dtype) {
  if (is_float(dtype)) return -std::numeric_limits<double>::infinity();
  return lowest_integer(dtype);
}

/// The reference of both max pools. R holds every integer exactly, so one comparison serves all dtypes.
template <class R>
class MaxPool {
 public:
  explicit MaxPool(Evaluation<R>& e)
      : x_(e.in[0]),
        values_(e.out[0]),
        indices_(e.out.size() > 1 ? &e.out[1] : nullptr),
        geometry_(pool_geometry(e.call)),
        windows_(geometry_),
        flushed_below_(flush_limit(e.math, x_.dtype())),
        any_tie_(indices_ != nullptr && e.math.precision().any_tie) {}

  void run() {
    std::vector<uint8_t> open(values_.numel());
    parallel_for(values_.numel(), geometry_.most_taps(), [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) open[index] = expect_winner(index) ? 1 : 0;
    });
    for (int64_t index = 0; index < values_.numel(); ++index) {
      if (open[index] != 0) allow_rivals(index);
    }
  }

 private:
  bool may_flush(R value) const { return value != 0 && std::abs(value) < flushed_below_; }
  int64_t in_plane(int64_t at) const { return at % geometry_.plane(); }

  /// Sets PyTorch's answer: the first of equal elements, or the last NaN. Returns whether other answers may
  /// be right too.
  bool expect_winner(int64_t index) {
    int64_t winner = -1;
    bool open = false;
    windows_.each_tap(Place::of(geometry_, index), [&](int64_t at, int64_t) {
      const Ball<R> x = x_[at];
      open = open || (any_tie_ && winner >= 0 && x.value == x_[winner].value);
      if (winner < 0 || x.value > x_[winner].value || std::isnan(x.value)) winner = at;
      open = open || x.radius != 0 || may_flush(x.value) || std::isnan(x.value);
    });
    const AttrValue lowest = lowest_of(x_.dtype());
    if (is_float(x_.dtype())) {
      values_.set(index, winner < 0 ? Ball<R>{scalar_real(lowest)} : x_[winner]);
    } else {
      values_.set_integer(index, winner < 0 ? scalar_integer(lowest) : x_.integer(winner));
    }
    if (indices_ != nullptr) indices_->set_integer(index, in_plane(winner));
    if (indices_ != nullptr && winner < 0) indices_->set_unconstrained(index);
    return open;
  }

  /// The lowest and the highest value that a kernel may see for an element.
  std::pair<R, R> seen_range(int64_t at) const {
    const Ball<R> x = x_[at];
    return {may_flush(x.lower()) ? std::min<R>(x.lower(), 0) : x.lower(),
            may_flush(x.upper()) ? std::max<R>(x.upper(), 0) : x.upper()};
  }

  /// Allows each element that can be the largest, given the radii and any choice of flushed subnormals. Also
  /// allows any NaN.
  void allow_rivals(int64_t index) {
    const Place place = Place::of(geometry_, index);
    R floor = -std::numeric_limits<R>::infinity();
    bool unconstrained = false;
    windows_.each_tap(place, [&](int64_t at, int64_t) {
      floor = std::max(floor, seen_range(at).first);
      unconstrained =
          unconstrained || x_[at].is_unconstrained() || (!is_float(x_.dtype()) && x_[at].radius != 0);
    });
    if (unconstrained) {
      values_.set_unconstrained(index);
      if (indices_ != nullptr) indices_->set_unconstrained(index);
      return;
    }
    const bool floats = is_float(x_.dtype());
    const bool has_nan = floats && std::isnan(values_.interval(index).want);
    bool floor_taken = false;  // An earlier element has this value, and wins a tie.
    windows_.each_tap(place, [&](int64_t at, int64_t) {
      const auto [least, most] = seen_range(at);
      const bool can_win =
          has_nan ? std::isnan(x_[at].value) : most > floor || (most == floor && !floor_taken);
      floor_taken = floor_taken || (least == floor && !any_tie_);
      if (!can_win) return;
      if (floats) values_.allow(index, x_[at]);
      if (may_flush(x_[at].value) && floor <= 0) values_.allow(index, Ball<R>{});
      if (indices_ != nullptr) indices_->allow_integer(index, in_plane(at));
    });
  }

  const Input<R>& x_;
  Expected& values_;
  Expected* indices_;
  Geometry geometry_;
  Windows windows_;
  R flushed_below_;
  bool any_tie_;
};

void describe_max_pool(DispatchBuilder& builder, const Call& call, size_t output) {
  const TensorDesc& x = call.in(0);
  add_frame(builder, pool_geometry(call), x, call.out(output), pool_dims(call), output);
  builder.scalar(x.dtype, lowest_of(x.dtype));
  if (output == 1) {
    builder.define("ONLY_INDICES");
  } else if (call.outputs.size() > 1 && !call.out(1).is_texture()) {
    builder.define("ALSO_INDICES").tensor("indices", Binding::output(1), call.out(1));
  }
}

Op max_pool_op(int64_t dims, bool with_indices) {
  Op op = window_op(fmt::format("max_pool{}d{}", dims, with_indices ? "_with_indices" : ""), kNumbers,
                    pool_attrs());
  op.attrs.insert(op.attrs.end() - 1, {"dilation", AttrType::integers, Shape{1}});
  op.bound = "exact, NaN included; subnormals may be flushed";
  if (with_indices) {
    op.outputs.push_back({"indices", Role::index});
    op.bound += "; the index is that of the first of equals, or of any NaN";
  }
  op.jumps = with_indices;
  op.takes_ranges = true;
  op.subnormals = Subnormals::listed;
  op.infer = [dims, with_indices](Call& call) {
    std::vector<TensorType> outputs{{call.in(0).dtype, pooled_shape(call, dims)}};
    if (with_indices) outputs.push_back({DType::i64, outputs[0].shape});
    return outputs;
  };
  op.reference = [](auto& e) { MaxPool(e).run(); };
  op.generate = [dims](Random& random, DType dtype) { return draw_pool(random, dtype, dims, true); };
  op.flops = [](const Call& call) { return tap_count(pool_geometry(call)); };
  std::vector<Kernel> kernels =
      fold_kernels({"max_pool", "ops/window/max_pool.comp", pool_geometry, describe_max_pool, true});
  if (dims == 2 && !with_indices) kernels.insert(kernels.begin(), unrolled_max_pool_kernel());
  register_kernels(op, std::move(kernels));
  return op;
}

}  // namespace

std::vector<Op> max_pool_ops() {
  std::vector<Op> ops;
  for (const int64_t dims : {1, 2, 3})
    ops.insert(ops.end(), {max_pool_op(dims, false), max_pool_op(dims, true)});
  return ops;
}

}  // namespace opgate::window
