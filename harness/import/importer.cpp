#include "harness/import/importer.hpp"

#include <algorithm>
#include <filesystem>
#include <span>

#include "harness/import/gguf/import_gguf.hpp"
#include "harness/import/pte/import_pte.hpp"
#include "reports/render/text.hpp"
#include "support/error.hpp"

namespace opgate {
namespace {

struct ModelFormat {
  std::string_view name;
  size_t magic_at;  ///< The position of `magic` in a file of this format.
  std::string_view magic;
  /// Null for a format that is only recognised. `name` then also says what to do.
  Imported (*read)(const MappedFile&, const ImportRequest&);
};

Imported import_pte(const MappedFile& file, const ImportRequest& request) {
  return pte::import_program({file.path(), file.bytes()}, request);
}

constexpr ModelFormat kModelFormats[] = {
    {"an ExecuTorch program (.pte)", 4, "ET", import_pte},
    {"a GGUF file", 0, "GGUF", import_gguf},
    {"a file of weights (.ptd): import its program, and give this file with --data", 4, "FT01", nullptr},
    {"a zip archive, as torch.save and torch.export.save write: use write_case of the Python package "
     "opgate_goldens",
     0, "PK\3\4", nullptr},
    {"a NumPy array: give it with --input or --golden", 1, "NUMPY", nullptr},
    {"a Git LFS pointer: fetch the model with git lfs pull", 0, "version https://git-lfs", nullptr},
};

bool is_safe_in_name(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '-' || letter == '_' || letter == '.';
}

}  // namespace

Imported import_model(const ImportRequest& request) {
  const MappedFile file(request.model);
  const std::string_view text(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  if (text.empty()) fail("{}: the file is empty", request.model);
  std::string known;
  for (const ModelFormat& format : kModelFormats) {
    if (format.read != nullptr) known += fmt::format("{}{}", known.empty() ? "" : " or ", format.name);
    if (!text.substr(std::min(format.magic_at, text.size())).starts_with(format.magic)) continue;
    if (format.read == nullptr) fail("{}: this is {}", request.model, format.name);
    return format.read(file, request);
  }
  fail(
      "{}: this is not {}, or its start is cut or damaged. For ONNX and PyTorch models, use the Python "
      "package opgate_goldens",
      request.model, known);
}

std::string safe_name(std::string_view text) {
  constexpr size_t kLongestName = 100;
  std::string name(text.substr(0, kLongestName));
  std::ranges::replace_if(name, [](char letter) { return !is_safe_in_name(letter); }, '_');
  return name;
}

std::string model_name(const ImportRequest& request) {
  const std::string name = safe_name(std::filesystem::path(request.model).stem().string());
  // A search for cases skips hidden files.
  return name.empty() || name.starts_with('.') ? "model" + name : name;
}

std::string path_from(const std::string& out, const std::string& file) {
  namespace fs = std::filesystem;
  // The file's own name stays, because a link's target may be a nameless blob in a cache.
  const fs::path absolute = fs::absolute(file);
  const fs::path target = fs::weakly_canonical(absolute.parent_path()) / absolute.filename();
  const std::string relative = target.lexically_relative(fs::weakly_canonical(fs::absolute(out)));
  const std::string path = relative.empty() || relative.starts_with("../../") ? target.string() : relative;
  if (path.find('\\') != std::string::npos || valid_utf8(path) != path)
    fail("{}: a case file can't name this path, because it holds a backslash or is not UTF-8", file);
  return path;
}

std::string printable_name(std::string_view text) {
  constexpr size_t kLongestText = 200;
  return shortened(printable_line(text.substr(0, 4 * kLongestText)), kLongestText);
}

}  // namespace opgate
