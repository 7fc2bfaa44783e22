#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opgate::capture {

/// The little that the layer must know of an entry point.
struct ShaderFacts {
  struct Binding {
    uint32_t set = 0;
    uint32_t binding = 0;

    auto operator<=>(const Binding&) const = default;
  };

  /// Those that it uses, in order. A program may leave the others unset, or pointing to destroyed objects.
  std::vector<Binding> bindings;
  bool uses_addresses = false;
  bool samples = false;
  std::string source_file;  ///< Without its folder. Empty if the module does not say.
};

/// Any words are safe to pass.
ShaderFacts read_shader_facts(std::span<const uint32_t> words, std::string_view entry);

}  // namespace opgate::capture
