// ATen ops that resize an image in a way that none of our ops does. Each works along one dim at a time.
#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/import/pte/rules.hpp"
#include "support/error.hpp"

namespace opgate::pte {
namespace {

/// The tables are part of the case file. This also keeps the products of sizes from overflowing.
constexpr int64_t kMostTableElements = int64_t{1} << 22;

struct ResizedAxis {
  int64_t dim;
  int64_t size;
  int64_t resized;
};

/// The last `count` dims of the first argument. The second argument has their new sizes.
std::vector<ResizedAxis> resized_axes(const Site& site, int64_t count) {
  const TensorDesc desc = site.desc(0);
  const Shape sizes = site.integers(1);
  if (std::ssize(sizes) != count || desc.rank() <= count) fail("it must resize the last {} dims", count);
  std::vector<ResizedAxis> axes;
  for (int64_t index = 0; index < count; ++index) {
    const int64_t dim = desc.rank() - count + index;
    if (desc.size(dim) < 1 || sizes[index] < 1) fail("its sizes must be positive");
    axes.push_back({dim, desc.size(dim), sizes[index]});
  }
  return axes;
}

void require_small_table(const ResizedAxis& axis) {
  if (axis.resized > kMostTableElements / axis.size)
    fail("resizing from {} to {} needs too large a table", axis.size, axis.resized);
}

/// The elements of each window of an adaptive pool in turn. A short window repeats its last element.
Tensor window_elements(const ResizedAxis& axis) {
  require_small_table(axis);
  const auto first = [&](int64_t window) { return window * axis.size / axis.resized; };
  const auto last = [&](int64_t window) { return ((window + 1) * axis.size - 1) / axis.resized; };
  int64_t width = 0;
  for (int64_t window = 0; window < axis.resized; ++window)
    width = std::max(width, last(window) - first(window) + 1);
  Tensor elements(DType::i64, {axis.resized * width});
  for (int64_t index = 0; index < elements.numel(); ++index)
    elements.set_integer(index, std::min(first(index / width) + index % width, last(index / width)));
  return elements;
}

/// Windows that overlap or differ in size are first laid side by side, so that a plain pool can take them.
void lower_adaptive_max_pool(Site& site, int64_t count) {
  const std::vector<ResizedAxis> axes = resized_axes(site, count);
  ValueId x = site.tensor(0);
  std::optional<ValueId> positions;
  Shape kernel;
  for (const ResizedAxis& axis : axes) {
    if (axis.size % axis.resized != 0) {
      if (!positions) {
        const Shape shape = site.desc(0).shape;
        const Shape plane(shape.end() - count, shape.end());
        positions = site.draft.add("arange", {}, {{"end", numel(plane)}, {"dtype", std::string("i64")}});
        positions = site.draft.add("reshape", {positions}, {{"shape", plane}});
      }
      const ValueId elements = site.draft.add_constant(window_elements(axis));
      x = site.step("index_select", {x, elements}, {{"dim", axis.dim}});
      positions = site.draft.add("index_select", {positions, elements}, {{"dim", axis.dim - axes[0].dim}});
    }
    kernel.push_back(site.draft.desc(x).size(axis.dim) / axis.resized);
  }
  const std::vector<ValueId> pooled = site.finish(fmt::format("max_pool{}d_with_indices", count), {x},
                                                  {{"kernel_size", kernel}, {"stride", kernel}});
  if (!positions) return;
  const ValueId flat = site.draft.add("reshape", {positions}, {{"shape", Shape{-1}}});
  site.finish("index", {flat, pooled.at(1)}, {}, 1);
}

/// The weight of an input element at some distance from the centre of an output element.
using Filter = double (*)(double distance);

double linear_filter(double distance) { return std::max(1 - distance, 0.0); }

/// Keys' filter. PyTorch takes a = -0.5 when it antialiases, as Pillow does.
double cubic_filter(double distance) {
  if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
  return distance < 2 ? -0.5 * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

/// A row for each output element, with the share of each input element in it. `step` is the distance
/// between output elements, in input elements.
Tensor filter_weights(const ResizedAxis& axis, double step, Filter filter, DType dtype) {
  require_small_table(axis);
  Tensor weights(dtype, {axis.resized, axis.size});
  for (int64_t row = 0; row < axis.resized; ++row) {
    const double centre = (static_cast<double>(row) + 0.5) * step - 0.5;
    const auto weight = [&](int64_t at) {
      return filter(std::abs(static_cast<double>(at) - centre) / std::max(step, 1.0));
    };
    double total = 0;
    for (int64_t at = 0; at < axis.size; ++at) total += weight(at);
    for (int64_t at = 0; at < axis.size; ++at)
      weights.set_real(row * axis.size + at, total == 0 ? 0 : weight(at) / total);
  }
  return weights;
}

double output_step(const ResizedAxis& axis, bool aligns_corners, double scale) {
  if (aligns_corners)
    return axis.resized > 1 ? static_cast<double>(axis.size - 1) / static_cast<double>(axis.resized - 1) : 0;
  return scale > 0 ? 1 / scale : static_cast<double>(axis.size) / static_cast<double>(axis.resized);
}

void lower_antialiased(Site& site, Filter filter) {
  const DType dtype = site.desc(0).dtype;
  if (!is_float(dtype)) fail("opgate antialiases only floats");
  const std::vector<ResizedAxis> axes = resized_axes(site, 2);
  ValueId x = site.tensor(0);
  for (size_t index = 0; index < axes.size(); ++index) {
    // PyTorch leaves a dim alone if its size stays, whatever the scale is.
    if (axes[index].resized == axes[index].size) continue;
    const double scale = site.has(3 + index) ? site.real(3 + index) : 0;
    const double step = output_step(axes[index], site.real(2) != 0, scale);
    const ValueId weights = site.draft.add_constant(filter_weights(axes[index], step, filter, dtype));
    x = index == 0 ? site.step("matmul", {weights, x}) : site.step("linear", {x, weights});
  }
  site.give({.value = site.draft.convert(x, site.output())});
}

}  // namespace

std::vector<Rule> resampling_rules() {
  return {
      {"adaptive_max_pool2d", "", [](Site& site) { lower_adaptive_max_pool(site, 2); }},
      {"adaptive_max_pool3d", "", [](Site& site) { lower_adaptive_max_pool(site, 3); }},
      {"_upsample_bilinear2d_aa", "", [](Site& site) { lower_antialiased(site, linear_filter); }},
      {"_upsample_bicubic2d_aa", "", [](Site& site) { lower_antialiased(site, cubic_filter); }},
  };
}

}  // namespace opgate::pte
