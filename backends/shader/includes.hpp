#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ops/plan/plan.hpp"

namespace opgate::vulkan {

struct SourceFile {
  std::string path;
  std::string text;
};

std::optional<std::string_view> embedded_text(std::string_view path);

/// The file that `#include "name"` means in the file `includer`, by ShaderSource's rule.
std::optional<SourceFile> find_include(const ShaderSource& source, const std::string& name,
                                       const std::string& includer);

/// GLSL has no byte-order mark, though editors write one.
std::string_view without_mark(std::string_view text);

}  // namespace opgate::vulkan
