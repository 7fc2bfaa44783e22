#include "backends/shader/includes.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "ops/plan/embedded_shaders.hpp"

namespace opgate::shader {
namespace {

std::optional<SourceFile> file_embedded(const std::filesystem::path& path) {
  // Users' shaders may name the built-in headers by either folder.
  constexpr std::string_view kOtherName = "ops/core/glsl/";
  std::string name = path.lexically_normal().string();
  if (name.starts_with(kOtherName)) name.replace(0, kOtherName.size(), "ops/plan/glsl/");
  const auto text = embedded_text(name);
  if (!text) return std::nullopt;
  return SourceFile{name, std::string(*text)};
}

std::optional<SourceFile> search_include(const ShaderSource& source, const std::string& name,
                                         const std::string& includer) {
  const std::filesystem::path beside = std::filesystem::path(includer).parent_path() / name;
  if (source.code) {
    if (auto file = file_on_disk(beside)) return file;
    for (const std::filesystem::path folder : source.include_dirs) {
      if (auto file = file_on_disk(folder / name)) return file;
    }
  }
  if (auto file = file_embedded(beside)) return file;
  return file_embedded(name);
}

}  // namespace

std::optional<SourceFile> file_on_disk(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return std::nullopt;
  const std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;
  std::ostringstream text;
  text << file.rdbuf();
  return SourceFile{path.string(), std::string(without_bom(text.view()))};
}

std::optional<std::string_view> embedded_text(std::string_view path) {
  const auto shaders = embedded_shaders();
  const auto found = std::ranges::find(shaders, path, &EmbeddedShader::path);
  if (found == shaders.end()) return std::nullopt;
  return found->text;
}

std::optional<std::string> shader_text(const std::string& path) {
  if (const auto text = embedded_text(path)) return std::string(*text);
  if (auto file = file_on_disk(path)) return std::move(file->text);
  return std::nullopt;
}

std::optional<SourceFile> find_include(const ShaderSource& source, const std::string& name,
                                       const std::string& includer) {
  std::optional<SourceFile> file = search_include(source, name, includer);
  if (file) file->text = with_edit(source, file->path, std::move(file->text));
  return file;
}

std::string with_edit(const ShaderSource& source, const std::string& file, std::string text) {
  if (source.edit && source.edit->file == file)
    text.replace(source.edit->offset, source.edit->length, source.edit->text);
  return text;
}

std::string_view without_bom(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

}  // namespace opgate::shader
