#include "harness/import/gguf/import_gguf.hpp"

#include <filesystem>
#include <utility>

#include "support/error.hpp"

namespace opgate {
namespace {

gguf::Part read_part(const MappedFile& file, const ImportRequest& request) {
  gguf::Part part{path_from(request.out, file.path())};
  try {
    part.header = gguf::read_header(file.bytes());
  } catch (const Error& error) {
    fail("{}: {}", file.path(), error.what());
  }
  return part;
}

uint64_t split_number(const gguf::Header& header, const std::string& key, uint64_t fallback) {
  const auto found = header.numbers.find(key);
  return found == header.numbers.end() ? fallback : found->second;
}

/// How llama.cpp ends the name of a part.
std::string part_ending(uint64_t index, uint64_t count) {
  return fmt::format("-{:05}-of-{:05}.gguf", index + 1, count);
}

}  // namespace

Imported import_gguf(const MappedFile& file, const ImportRequest& request) {
  if (!request.inputs.empty() || !request.goldens.empty() || !request.data.empty() ||
      !request.method.empty() || request.require_delegated) {
    fail("{}: a GGUF file holds weights and no program, so the only option that applies is --out",
         request.model);
  }
  const gguf::Part given = read_part(file, request);
  const uint64_t count = std::max<uint64_t>(split_number(given.header, "split.count", 1), 1);
  const uint64_t own = split_number(given.header, "split.no", 0);
  if (own >= count || count > UINT16_MAX)
    fail("{}: the GGUF file is damaged: it says that it is part {} of {}", request.model, own + 1, count);
  const std::string ending = part_ending(own, count);
  if (count == 1 || !request.model.ends_with(ending)) {
    Imported imported = gguf::cases_of(model_name(request), {given});
    if (count > 1) {
      imported.unsupported.push_back(fmt::format(
          "the other parts of this split model: they can be found only if this file's name ends with {}",
          ending));
    }
    return imported;
  }

  const std::string stem = request.model.substr(0, request.model.size() - ending.size());
  std::vector<gguf::Part> parts;
  std::vector<std::string> missing;
  for (uint64_t index = 0; index < count; ++index) {
    const std::string path = stem + part_ending(index, count);
    if (std::error_code error; !std::filesystem::exists(path, error)) {
      missing.push_back(path);
      continue;
    }
    parts.push_back(index == own ? given : read_part(MappedFile(path), request));
    const gguf::Header& header = parts.back().header;
    if (split_number(header, "split.no", 0) != index || split_number(header, "split.count", 1) != count)
      fail("{}: its header does not say that it is part {} of {}", path, index + 1, count);
  }
  ImportRequest whole = request;
  whole.model = stem + ".gguf";
  Imported imported = gguf::cases_of(model_name(whole), parts);
  if (!missing.empty()) {
    imported.unsupported.push_back(
        fmt::format("{} of the {} parts of this split model, which are missing: the first is {}",
                    missing.size(), count, missing.front()));
  }
  return imported;
}

}  // namespace opgate
