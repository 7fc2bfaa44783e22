#include "backends/vulkan/shared_poison.hpp"

#include <algorithm>
#include <thread>

namespace opgate::vulkan {
namespace {

// As f32, f16 or bf16 the words are a NaN and huge numbers of both signs, because `max` and `min` can drop a
// NaN.
constexpr const char* kFillShader = R"(#version 450
layout(local_size_x = 128) in;
layout(binding = 0) uniform Setting { uint poisons; };
layout(binding = 1) writeonly buffer Sink { uint sink; };
shared uint words[WORDS];
void main() {
  for (uint i = gl_LocalInvocationIndex; i < WORDS; i += 128u)
    words[i] = poisons * (i % 3u == 0u ? 0xffffffffu : i % 3u == 1u ? 0x7a7a7a7au : 0xfa7afa7au);
  barrier();
  // Never true, but it stops the compiler from removing the stores.
  if (words[(gl_WorkGroupID.x + gl_LocalInvocationIndex) % WORDS] == 1u) sink = 1u;
})";

Dispatch fill_dispatch(const DeviceTraits& device) {
  // Enough to reach every thread of a software device, or every multiprocessor several times.
  const int64_t workgroups = device.software ? 32 : 2048;
  return {.recorded = {.kernel = "shared_poison",
                       .shader = {.path = "shared_poison.comp",
                                  .code = std::make_shared<std::string>(kFillShader),
                                  .defines = {{"WORDS", std::to_string(device.shared_memory / 4)}}},
                       .bindings = {Binding::uniform(), Binding{}}},
          .live = {.uniforms = {{Field::u32(0)}}, .workgroups = {workgroups, 1, 1}}};
}

/// On a busy machine, one thread of a software device may run a whole dispatch, and another thread the next.
size_t fill_count(const DeviceTraits& device) {
  return device.software ? std::clamp(std::thread::hardware_concurrency(), 2U, 4U) : 1;
}

}  // namespace

SharedPoison::SharedPoison(Device& device)
    : dispatch_(fill_dispatch(device.abilities().traits)),
      launches_(fill_count(device.abilities().traits),
                {&dispatch_, device.pipelines().get(dispatch_.recorded), {nullptr, nullptr}}),
      program_(device, launches_) {}

const Program& SharedPoison::next() {
  dispatch_.live.uniforms = {{Field::u32(poisons_ ? 1 : 0)}};
  poisons_ = !poisons_;
  for (size_t i = 0; i < launches_.size(); ++i) program_.update(i, dispatch_.live);
  return program_;
}

}  // namespace opgate::vulkan
