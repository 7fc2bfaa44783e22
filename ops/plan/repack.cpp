#include "ops/plan/repack.hpp"

#include <fmt/format.h>

#include "ops/plan/dispatch_builder.hpp"

namespace opgate {

constexpr const char* kRepackShader = "ops/plan/repack.comp";

bool is_repack(const Dispatch::Recorded& dispatch) {
  return !dispatch.shader.code && dispatch.shader.path == kRepackShader;
}

Dispatch repack(Binding source, const TensorDesc& from, Binding target, const TensorDesc& to) {
  const auto kind = [](const TensorDesc& desc) {
    if (desc.format().is_block()) return "blocks";
    return desc.is_texture() ? "image" : "buffer";
  };
  const bool raw = !from.is_texture() && !to.is_texture() && !from.format().is_block();
  return DispatchBuilder(fmt::format("{}_to_{}", kind(from), kind(to)), kRepackShader)
      .tensor("x", source, raw ? as_bits(from) : from)
      .tensor("y", target, raw ? as_bits(to) : to)
      .each_element(to);
}

}  // namespace opgate
