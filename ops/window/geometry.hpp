#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ops/tensor/layout.hpp"

namespace opgate::window {

/// How an output coordinate picks its input coordinates.
enum class Sliding : uint8_t {
  forward,     ///< input = output * stride - padding + tap * dilation
  transposed,  ///< output = input * stride - padding + tap * dilation
  adaptive,    ///< The output's part of the input, rounded outward. `kernel` is at least the largest part.
};

/// One spatial dim. An op with fewer than three has axes of size 1 for the others.
struct Axis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  /// The padding before the input. The padding after it follows from the output's size.
  int64_t padding = 0;
  int64_t dilation = 1;

  /// The number of coordinates from a window's first tap to its last.
  int64_t reach() const { return (kernel - 1) * dilation + 1; }
};

/// The general form of every op of this family. Each output channel (filter) reads a window of every input
/// channel of its group. In a pool or an upsampling, each channel is a group.
struct Geometry {
  Sliding sliding = Sliding::forward;
  int64_t batch = 1;
  int64_t groups = 1;
  int64_t depth = 1;    ///< The input channels of a group.
  int64_t filters = 1;  ///< The output channels of a group.
  Axis rows;
  Axis columns;
  Axis layers;  ///< The dim before the rows.

  int64_t kernel_taps() const { return layers.kernel * rows.kernel * columns.kernel; }
  /// The elements of one channel of the input.
  int64_t plane() const { return layers.input * rows.input * columns.input; }
  /// The axis of a spatial dim, counted from the last.
  Axis& from_last(int64_t dim) { return dim == 0 ? columns : dim == 1 ? rows : layers; }
  /// No window reads more input elements than this.
  int64_t most_taps() const;
  int64_t outputs() const { return batch * groups * filters * layers.output * rows.output * columns.output; }
};

/// The total number of taps in all windows. It is used to count operations.
double tap_count(const Geometry& geometry);

/// The geometry of an op that works on each plane of (C, H, W) or (N, C, H, W), with the axes' input sizes.
Geometry planes_of(const TensorDesc& x, int64_t spatial_dims = 2);

/// A tensor's strides for batch, channel, row and column. A dim that it does not have gets zero.
std::array<int64_t, 4> plane_strides(const Strides& strides, int64_t spatial_dims);

/// The strides of a convolution's weight.
struct WeightStrides {
  int64_t group = 0;
  int64_t filter = 0;
  int64_t channel = 0;
  int64_t row = 0;
  int64_t column = 0;
  int64_t layer = 0;

  /// From the strides of a weight of rank 3 to 5.
  static WeightStrides of(const Geometry& geometry, const Strides& strides);
};

/// The step from one tap of a window to the next, counting only taps inside the input.
struct Step {
  int64_t input = 1;
  int64_t tap = 1;

  static Step of(Sliding sliding, const Axis& axis);
};

/// The taps of one window along one axis that fall inside the input.
struct Span {
  int64_t input = 0;  ///< The input coordinate of the first tap.
  int64_t tap = 0;    ///< The position of the first tap in the kernel.
  int64_t count = 0;
};

/// An output element's coordinates.
struct Place {
  int64_t plane = 0;  ///< The first input plane that it reads, counted over batches too.
  int64_t group = 0;
  int64_t filter = 0;  ///< The filter's number within its group.
  int64_t row = 0;
  int64_t column = 0;
  int64_t layer = 0;

  static Place of(const Geometry& geometry, int64_t index);
};

/// Walks the windows of a geometry over row-major tensors, as references do.
class Windows {
 public:
  /// An op with no weight leaves its strides out.
  explicit Windows(const Geometry& geometry, const WeightStrides& weight = {});

  /// The input elements that a window reads.
  int64_t count(const Place& place) const {
    return geometry_.depth * layers_[place.layer].count * rows_[place.row].count *
           columns_[place.column].count;
  }

  /// Calls `visit(input index, weight index)` for each, in row-major order of the kernel.
  template <class Visit>
  void each_tap(const Place& place, const Visit& visit) const {
    const Span& layers = layers_[place.layer];
    const int64_t filter = place.group * weight_.group + place.filter * weight_.filter;
    for (int64_t channel = 0; channel < geometry_.depth; ++channel) {
      for (int64_t k = 0; k < layers.count; ++k) {
        each_tap_of_layer(
            place, (place.plane + channel) * geometry_.layers.input + layers.input + k * through_.input,
            filter + channel * weight_.channel + (layers.tap + k * through_.tap) * weight_.layer, visit);
      }
    }
  }

 private:
  template <class Visit>
  void each_tap_of_layer(const Place& place, int64_t layer, int64_t weight, const Visit& visit) const {
    const Span& rows = rows_[place.row];
    const Span& columns = columns_[place.column];
    for (int64_t i = 0; i < rows.count; ++i) {
      const int64_t row = layer * geometry_.rows.input + rows.input + i * down_.input;
      const int64_t x = row * geometry_.columns.input + columns.input;
      const int64_t w = weight + (rows.tap + i * down_.tap) * weight_.row;
      for (int64_t j = 0; j < columns.count; ++j) {
        visit(x + j * across_.input, w + (columns.tap + j * across_.tap) * weight_.column);
      }
    }
  }

  Geometry geometry_;
  WeightStrides weight_;
  Step down_;
  Step across_;
  Step through_;
  std::vector<Span> rows_;
  std::vector<Span> columns_;
  std::vector<Span> layers_;
};

}  // namespace opgate::window
