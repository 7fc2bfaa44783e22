// The precision of each of ggml's paths. ggml states none, so these rules follow its host code and kernels.
// Where the path depends on something that the plugin can't see, the promise covers each path that is
// possible.
#pragma once

#include <ggml.h>
#include <opgate/plugin.h>

#include <vector>

#include "device.hpp"

/// By default: f32 arithmetic, as accurate as Vulkan's table. ggml's shaders do not ask the driver to keep
/// NaN and infinity, and its CPU back end asserts in debug builds that there are none.
struct Promise {
  bool strict_math = false;
  bool computes_in_f16 = false;
  bool nonfinite = false;
  uint32_t flags = 0;
  std::vector<OpgateRounding> operands;
  std::vector<OpgateRounding> stages;

  /// The lists in `info` point into this promise.
  void write_to(OpgateNodeInfo& info) const;
};

/// For an op that only moves elements.
Promise copy_promise(const Traits& traits);

/// For MUL_MAT and MUL_MAT_ID. The two names are those of the operands that became the first and second
/// source.
void promise_product(Promise& promise, const Traits& traits, const ggml_tensor& product, const char* weight,
                     const char* input);

/// For FLASH_ATTN_EXT. The query, key and value are the op's first three operands.
void promise_attention(Promise& promise, const Traits& traits, const ggml_tensor& attention);

/// For a convolution that ggml computes as a matrix product. The input and the weight are the first two
/// operands.
void promise_convolution(Promise& promise, const Traits& traits, const ggml_tensor& weight);

/// For GELU and GELU_QUICK, and their gated forms.
void promise_gelu_table(Promise& promise, const Traits& traits);
