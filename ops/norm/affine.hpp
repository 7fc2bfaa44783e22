#pragma once

#include <string>

#include "ops/graph/op.hpp"
#include "ops/plan/dispatch_builder.hpp"

namespace opgate::norm {

// The parameters of a norm: weight, bias and running statistics.

constexpr size_t kWeight = 1;
constexpr size_t kBias = 2;

/// The dims that a parameter is indexed by.
enum class Along : uint8_t {
  trailing_dims,  ///< One value for each element of `normalized_shape`.
  channels,       ///< One value for each index of dim 1.
  channel_rows,   ///< The same, where the elements of one channel, in all batches, form a row.
};

/// Throws Error unless every parameter that is present has this shape. `source` says in the message where the
/// shape comes from.
void check_parameter_shapes(const Call& call, const Shape& shape, std::string_view source);

/// Throws Error unless the first input is N, C, ... and each of the others has C elements.
void check_channel_parameters(const Call& call);

/// The number of elements of the first input in one channel of one batch.
int64_t channel_size(const Call& call);

/// Binds an optional input. An absent input is bound with the dtype of x, so that it needs no separate
/// pipeline.
void bind_parameter(DispatchBuilder& builder, const std::string& name, const Call& call, size_t input);

/// Binds the input, and adds its `Tensor` member, broadcast to the first input. An absent input has a count
/// of 0.
void add_parameter(DispatchBuilder& builder, const std::string& name, const Call& call, size_t input,
                   Along along);

/// Draws `count` optional inputs of this shape, and sometimes an `eps`.
void draw_parameters(Random& random, Example& example, const Shape& shape, size_t count);

}  // namespace opgate::norm
