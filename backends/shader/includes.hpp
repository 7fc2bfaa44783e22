#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "ops/plan/plan.hpp"

namespace opgate::shader {

struct SourceFile {
  std::string path;
  std::string text;
};

/// Nothing unless the path is a regular file that can be read.
std::optional<SourceFile> file_on_disk(const std::filesystem::path& path);

std::optional<std::string_view> embedded_text(std::string_view path);

/// The text of a file that line information names: a built-in shader, or else a file on disk.
std::optional<std::string> shader_text(const std::string& path);

/// Finds the file that `#include "name"` refers to in the file `includer`. ShaderSource gives the search
/// order. The text has the shader's edit.
std::optional<SourceFile> find_include(const ShaderSource& source, const std::string& name,
                                       const std::string& includer);

/// The text of one of the shader's files, with the shader's edit if that is for this file.
std::string with_edit(const ShaderSource& source, const std::string& file, std::string text);

/// Removes a byte-order mark. Some editors write one, but GLSL does not allow it.
std::string_view without_bom(std::string_view text);

}  // namespace opgate::shader
