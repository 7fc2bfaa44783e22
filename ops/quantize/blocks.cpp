#include "ops/quantize/blocks.hpp"

#include "ops/graph/registry.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate {
namespace quantize {
namespace {

void resolve_group_size(Call& call) {
  const int64_t width = call.in(0).size(-1);
  // As in PyTorch, a group that is longer than a row is the row.
  const int64_t size = std::min(call.attrs.integer("group_size"), std::max<int64_t>(width, 1));
  if (size < 1 || width % size != 0)
    fail("group_size is {}, but it must divide the input's last size, {}", size, width);
  call.attrs.set("group_size", size);
}

void check_block_size(const Call& call) {
  const Shape& shape = call.in(0).shape;
  const auto divides = [](int64_t box, int64_t size) { return box == size || (box > 0 && size % box == 0); };
  if (!std::ranges::equal(call.attrs.integers("block_size"), shape, divides)) {
    fail("block_size is {}, but it needs a divisor of each size of the input, {}",
         to_string(call.attrs.integers("block_size")), to_string(shape));
  }
}

}  // namespace

Blocks Blocks::resolve(Call& call, Sharing sharing) {
  if (sharing != Sharing::tensor && sharing != Sharing::block && call.in(0).rank() == 0)
    fail("the input needs at least one dim");
  if (sharing == Sharing::channel)
    call.attrs.set("axis", normalize_dim(call.attrs.integer("axis"), call.in(0).rank()));
  if (sharing == Sharing::group) resolve_group_size(call);
  if (sharing == Sharing::block) check_block_size(call);
  const Blocks blocks(call, sharing);
  if (blocks.split(call.in(0)).rank() > kMaxRank)
    fail("its blocks divide the input {} into more than {} dims", to_string(call.in(0).shape), kMaxRank);
  return blocks;
}

Blocks::Blocks(const Call& call, Sharing sharing) : box_(call.in(0).shape) {
  const Shape& shape = call.in(0).shape;
  if (sharing == Sharing::channel) box_[static_cast<size_t>(call.attrs.integer("axis"))] = 1;
  if (sharing == Sharing::token || sharing == Sharing::group) std::fill(box_.begin(), box_.end() - 1, 1);
  if (sharing == Sharing::group) box_.back() = call.attrs.integer("group_size");
  if (sharing == Sharing::block) box_ = call.attrs.integers("block_size");
  for (size_t dim = 0; dim < shape.size(); ++dim)
    grid_.push_back(box_[dim] == 0 ? 1 : shape[dim] / box_[dim]);
}

View Blocks::numbers() const {
  const Strides strides = dense_strides(grid_);
  View view;
  for (size_t dim = 0; dim < grid_.size(); ++dim) {
    view.sizes.insert(view.sizes.end(), {grid_[dim], box_[dim]});
    view.strides.insert(view.strides.end(), {strides[dim], 0});
  }
  return view;
}

TensorDesc Blocks::split(const TensorDesc& input) const {
  const Strides strides = input.strides();
  TensorDesc desc{input.dtype, {}, {.kind = LayoutKind::strided, .offset = input.layout.offset}};
  const auto add = [&](int64_t size, int64_t stride) {
    if (size == 1) return;
    desc.shape.push_back(size);
    desc.layout.strides.push_back(stride);
  };
  for (size_t dim = 0; dim < grid_.size(); ++dim) {
    add(grid_[dim], strides[dim] * box_[dim]);
    add(box_[dim], strides[dim]);
  }
  return desc;
}

std::vector<int64_t> Blocks::inner_dims() const {
  std::vector<int64_t> dims;
  int64_t next = 0;
  for (size_t dim = 0; dim < grid_.size(); ++dim) {
    next += grid_[dim] != 1 ? 1 : 0;
    if (box_[dim] != 1) dims.push_back(next++);
  }
  return dims;
}

reduce::Rows Blocks::rows() const {
  Shape shape = numbers().sizes;
  std::erase(shape, 1);
  return {shape, inner_dims()};
}

void draw_sharing(Random& random, Sharing sharing, Shape& shape, Attrs& attrs) {
  if (sharing == Sharing::channel) attrs.set("axis", draw_dim(random, shape.size()));
  if (sharing == Sharing::group) {
    const auto size = random.pick<int64_t>({2, 3, 8, 32});
    shape.back() = round_up(std::max<int64_t>(shape.back(), 1), size);
    attrs.set("group_size", size);
  }
  if (sharing != Sharing::block) return;
  Shape box;
  for (int64_t& size : shape) {
    box.push_back(random.pick<int64_t>({1, 1, size, size, 2, 3}));
    if (box.back() != size) size = round_up(size, box.back());
  }
  attrs.set("block_size", box);
}

std::vector<AttrSpec> sharing_attrs(Sharing sharing) {
  switch (sharing) {
    case Sharing::channel: return {{"axis"}};
    case Sharing::group: return {{"group_size", AttrType::integer, int64_t{128}}};
    case Sharing::block: return {{"block_size", AttrType::integers}};
    default: return {};
  }
}

CodeRange CodeRange::of(const Attrs& attrs, DType dtype) {
  return {attrs.has("quant_min") ? attrs.integer("quant_min") : lowest_integer(dtype),
          attrs.has("quant_max") ? attrs.integer("quant_max") : static_cast<int64_t>(highest_integer(dtype))};
}

CodeRange CodeRange::resolve(Attrs& attrs, DType dtype) {
  if (!kCodeDTypes.contains(dtype))
    fail("the codes are {}, but they must be i8, i16, i32, u8 or u16", name(dtype));
  const CodeRange limits = of({}, dtype);
  const CodeRange range = of(attrs, dtype);
  if (range.min < limits.min || range.max > limits.max || range.min >= range.max) {
    fail("quant_min is {} and quant_max is {}, but they must ascend, and {} holds only {} to {}", range.min,
         range.max, name(dtype), limits.min, limits.max);
  }
  attrs.set("quant_min", range.min);
  attrs.set("quant_max", range.max);
  return range;
}

void draw_code_range(Random& random, DType dtype, Attrs& attrs) {
  if (random.chance(0.5)) return;
  const auto half = random.pick<int64_t>({8, 128});
  const bool has_sign = is_signed_integer(dtype);
  attrs.set("quant_min", has_sign ? random.between(-half, 1 - half) : 0);
  attrs.set("quant_max", has_sign ? half - 1 : 2 * half - 1);
}

}  // namespace quantize

std::vector<Op> quantize_ops() {
  std::vector<Op> ops = quantize::converting_ops();
  for (Op& op : quantize::choosing_ops()) ops.push_back(std::move(op));
  return ops;
}

}  // namespace opgate
