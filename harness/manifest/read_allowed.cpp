#include "harness/manifest/read_allowed.hpp"

#include <algorithm>
#include <filesystem>

#include "backends/shader/includes.hpp"

namespace opgate::manifest {
namespace {

bool has_spirv_source(const Manifest& manifest) {
  return std::ranges::any_of(
      manifest.passes, [](const Pass& pass) { return pass.shader.code->starts_with("\x03\x02\x23\x07"); });
}

/// Searches beside the manifest, and then as an `#include` in one of its shaders would.
std::optional<shader::SourceFile> find_shader_file(const std::string& name, const Manifest& manifest) {
  auto file = shader::file_on_disk(std::filesystem::path(manifest.path).parent_path() / name);
  for (const Pass& pass : manifest.passes) {
    if (!file) file = shader::find_include(pass.shader, name, pass.shader.path);
  }
  return file;
}

AllowedFinding read_allowed_finding(const JsonReader& item, const Manifest& manifest) {
  item.check_keys({"kind", "file", "line", "reason"});
  AllowedFinding allowed{static_cast<FindingKind>(item.at("kind").choice("kind", finding_kind_names())),
                         item.at("file").string(), item.at("line").integer(), item.at("reason").string()};
  if (allowed.reason.find_first_not_of(" \t\r\n") == std::string::npos)
    item.at("reason").fail("the reason is empty: say why this finding is harmless");
  if (std::filesystem::path(allowed.file).filename().empty()) item.at("file").expected("the name of a file");

  // SPIR-V names the files that it was compiled from, and they need not be on this machine.
  const bool has_spirv = has_spirv_source(manifest);
  if (allowed.line < (has_spirv ? 0 : 1)) item.at("line").fail("lines are counted from 1");
  const std::optional<shader::SourceFile> file = find_shader_file(allowed.file, manifest);
  if (has_spirv) return allowed;
  if (!file)
    item.at("file").fail("there is no such file beside the manifest, beside a shader or in include_dirs");
  const int64_t lines = std::ranges::count(file->text, '\n') + (file->text.ends_with('\n') ? 0 : 1);
  if (allowed.line > lines) item.at("line").fail("{} has only {} lines", allowed.file, lines);
  allowed.file = file->path;
  return allowed;
}

}  // namespace

std::vector<AllowedFinding> read_allowed(const JsonReader& reader, const Manifest& manifest) {
  std::vector<AllowedFinding> all;
  for (const JsonReader& item : reader.elements()) all.push_back(read_allowed_finding(item, manifest));
  return all;
}

}  // namespace opgate::manifest
