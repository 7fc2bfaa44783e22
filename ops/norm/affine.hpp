#pragma once

#include <string>

#include "ops/graph/op.hpp"
#include "ops/plan/dispatch_builder.hpp"

namespace opgate::norm {

// The norms' further inputs: weight, bias and running statistics.

constexpr size_t kWeight = 1;
constexpr size_t kBias = 2;

/// What such an input has an element for.
enum class Along : uint8_t {
  trailing_dims,  ///< Each element of `normalized_shape`.
  channels,       ///< Each index of dim 1.
};

/// Throws Error unless each of them that is present has this shape, which `source` names.
void check_parameter_shapes(const Call& call, const Shape& shape, std::string_view source);

/// Throws Error unless the first input is N, C, ... and each of the others has C elements.
void check_channel_parameters(const Call& call);

/// The elements of the first input that one channel has in one batch.
int64_t channel_size(const Call& call);

/// Binds an optional input. An absent one keeps the pipeline that a present one of x's dtype has.
void bind_parameter(DispatchBuilder& builder, const std::string& name, const Call& call, size_t input);

/// Also adds its `Tensor` member, as broadcast to the first input; an absent one has a count of 0.
void add_parameter(DispatchBuilder& builder, const std::string& name, const Call& call, size_t input,
                   Along along);

/// Draws `count` optional inputs of this shape, and now and then an `eps`.
void draw_parameters(Random& random, Example& example, const Shape& shape, size_t count);

}  // namespace opgate::norm
