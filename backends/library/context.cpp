#include <filesystem>

#include "backends/library/handle_access.hpp"
#include "backends/library/host.hpp"
#include "backends/vulkan/errors.hpp"
#include "ops/plan/embedded_shaders.hpp"
#include "support/error.hpp"
#include "support/text/suggest.hpp"

namespace opgate::runtime {

Shader Shader::with(const std::string& macro, const std::string& value) const {
  ShaderSource source = state_->source;
  source.defines[macro] = value;
  return HandleAccess::make<Shader>(std::move(source));
}

MemoryNeed MemoryNeed::operator|(const MemoryNeed& other) const {
  return {std::max(bytes, other.bytes), std::max(alignment, other.alignment)};
}

size_t Allocation::bytes() const { return state_->memory->size; }

Context::Context(const ContextOptions& options)
    : state_(vulkan::translated([&] {
        return std::make_shared<State>(VulkanOptions{.device = options.device, .validate = options.validate});
      })) {
  for (const EmbeddedShader& shader : embedded_shaders()) {
    if (!shader.path.ends_with(".comp")) continue;
    const Shader handle = HandleAccess::make<Shader>(ShaderSource{.path = std::string(shader.path)});
    state_->shaders.emplace(std::filesystem::path(shader.path).stem(), handle);
  }
}

std::string Context::device_name() const { return state_->backend.device().name; }
Counters Context::counters() const { return state_->backend.counters(); }

Allocation Context::allocate(const MemoryNeed& need) const {
  vulkan::Device& device = state_->device;
  return HandleAccess::make<Allocation>(*this, vulkan::translated([&] {
    return device.allocate({need.bytes, need.alignment, device.mixes_buffers_and_images()});
  }));
}

void Context::register_shader(const std::string& name, std::string code) const {
  const ShaderSource source{.path = name, .code = std::make_shared<std::string>(std::move(code))};
  if (!state_->shaders.emplace(name, HandleAccess::make<Shader>(source)).second)
    fail("there is already a shader \"{}\"", name);
}

Shader Context::shader(const std::string& name) const {
  if (state_->shaders.contains(name)) return state_->shaders.at(name);
  std::vector<std::string> known;
  known.reserve(state_->shaders.size());
  for (const auto& [other, shader] : state_->shaders) known.push_back(other);
  fail("there is no shader \"{}\"{}", name, did_you_mean(name, known));
}

Backend& backend_of(const Context& context) { return HandleAccess::of(context).backend; }

}  // namespace opgate::runtime
