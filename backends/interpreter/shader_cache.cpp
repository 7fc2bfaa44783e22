#include "backends/interpreter/shader_cache.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <mutex>
#include <utility>

#include "backends/interpreter/decode/decode.hpp"
#include "backends/shader/checks.hpp"
#include "backends/shader/compile.hpp"
#include "backends/shader/fields.hpp"
#include "backends/shader/lru.hpp"
#include "backends/shader/module.hpp"

namespace opgate::interpreter {
namespace {

struct ShaderCaches {
  static constexpr size_t kEntries = 128;

  std::mutex mutex;
  shader::Lru<std::shared_ptr<const Listing>> listings{kEntries};
  shader::Lru<std::shared_ptr<const shader::ShaderInterface>> interfaces{kEntries};
  shader::Lru<std::shared_ptr<const Program>> programs{kEntries};
};

std::map<uint32_t, uint64_t> specialization_bits(const shader::ShaderInterface& interface,
                                                 const Dispatch::Recorded& dispatch) {
  std::map<uint32_t, uint64_t> bits;
  for (const auto& [id, field] : dispatch.specialization) {
    if (!interface.specialization.contains(id)) continue;
    shader::pack_field(field, interface.specialization.at(id),
                       std::as_writable_bytes(std::span(&bits[id], 1)));
  }
  return bits;
}

std::shared_ptr<const Listing> compiled_listing(ShaderSource source) {
  shader::Spirv spirv = shader::compile(source, shader::LineInfo::keep);
  source.edit.reset();
  std::string key = shader::source_key(source) + shader::code_digest(spirv.words);
  return std::make_shared<const Listing>(std::move(spirv), source.path, std::move(key),
                                         std::filesystem::path(source.path).parent_path().string());
}

}  // namespace

PreparedShader prepare_shader(const Dispatch::Recorded& dispatch, Behaviour device,
                              const shader::Abilities& abilities) {
  static ShaderCaches caches;
  const std::scoped_lock lock(caches.mutex);
  const ShaderSource& source = dispatch.shader;
  std::string key = shader::source_key(source);
  const auto listing = caches.listings.get(key, [&] { return compiled_listing(source); });
  for (const auto& [id, field] : dispatch.specialization)
    key += fmt::format("\2{}:{}={}", id, name(field.type), field.bits);
  const auto interface = caches.interfaces.get(key, [&] {
    return std::make_shared<const shader::ShaderInterface>(
        shader::reflect(listing->spirv, dispatch.specialization));
  });
  shader::check_shader(*interface, dispatch, abilities);

  if (dispatch.subgroup_size != 0) device.subgroup_size = dispatch.subgroup_size;
  if (!interface->matrices.empty())
    key += fmt::format("\3{} {}", device.subgroup_size, device.matrix_by_columns);
  const auto program = caches.programs.get(key, [&] {
    return decode(
        listing, {specialization_bits(*interface, dispatch), device.subgroup_size, device.matrix_by_columns});
  });
  return {interface, program, device};
}

}  // namespace opgate::interpreter
