#include "harness/import/write_imported.hpp"

#include <xxhash.h>

#include <deque>
#include <filesystem>
#include <map>

#include "support/error.hpp"
#include "support/files/files.hpp"
#include "support/json/reader.hpp"

namespace opgate {
namespace {

namespace fs = std::filesystem;

/// The hash of each file that an import wrote, by the file's name.
using Hashes = std::map<std::string, std::string>;

std::string_view text_of(const MappedFile& file) {
  return {reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()};
}

std::string hash_text(std::string_view text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

/// Empty for anything but a regular file. A link is not followed, because a write would change its target.
std::string hash_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(fs::symlink_status(path, ignored)) ? hash_text(text_of(MappedFile(path))) : "";
}

/// A list that holds objects gets one line for each element, so that a model's nodes read as a table.
void append_rows(const Json& value, size_t depth, std::string& text) {
  const auto* list = value.get_if<Json::Array>();
  if (list == nullptr || list->empty() || !list->front().is_object()) {
    text += dump_json(value);
    return;
  }
  for (const Json& element : *list)
    text += fmt::format("{}\n{:{}}{}", &element == &list->front() ? "[" : ",", "", depth, dump_json(element));
  text += "]";
}

std::string case_file_text(const Json::Array& cases) {
  std::string text = "{\"version\": 1, \"cases\": [";
  for (const Json& the_case : cases) {
    text += &the_case == &cases.front() ? "\n  {" : ",\n  {";
    const Json::Object& members = *the_case.get_if<Json::Object>();
    for (const auto& [key, value] : members) {
      text += fmt::format("{}\n    {}: ", &key == &members.front().first ? "" : ",", dump_json(key));
      append_rows(value, 6, text);
    }
    text += "\n  }";
  }
  return text + "\n]}\n";
}

/// What the last import of this model wrote. A record that is damaged, or is of another model, gives nothing.
Hashes read_record(const fs::path& path, const std::string& model) {
  Hashes hashes;
  try {
    const Json json = parse_json(text_of(MappedFile(path)), path.string());
    const JsonReader record(json, path);
    if (record.at("model").string() != model) return {};
    for (const auto& [name, hash] : record.at("files").members()) {
      if (name.find('/') == std::string::npos) hashes[name] = hash.string();
    }
  } catch (const Error&) {
    return {};
  }
  return hashes;
}

}  // namespace

void write_imported(const Imported& imported, const ImportRequest& request) {
  const fs::path folder = request.out;
  std::deque<std::string> texts;
  std::deque<MappedFile> sources;
  std::map<std::string, std::string_view> contents;
  for (const CaseFile& file : imported.files) {
    contents[file.name] = texts.emplace_back(case_file_text(file.cases));
    if (texts.back().size() > kMaxJsonBytes)
      fail("{}: its cases need more than the {} MiB that a case file may have", request.model,
           kMaxJsonBytes >> 20);
  }
  for (const CopiedFile& copy : imported.copies)
    contents[copy.name] = text_of(sources.emplace_back(copy.source));

  const std::string model = path_from(request.out, request.model);
  const fs::path record = folder / fmt::format(".{}.imported", model_name(request));
  const Hashes earlier = read_record(record, model);
  const auto is_ours = [&](const std::string& name, const std::string& hash) {
    return earlier.contains(name) && !hash.empty() && earlier.at(name) == hash;
  };
  std::error_code ignored;
  Json written = Json::Object{};
  for (const auto& [name, text] : contents) {
    const fs::path path = folder / name;
    const std::string found = hash_file(path);
    const std::string hash = hash_text(text);
    if (fs::exists(fs::symlink_status(path, ignored)) && found != hash && !is_ours(name, found)) {
      fail("{}: this file {}, so nothing was written. Remove it, or choose another --out", path.string(),
           earlier.contains(name) ? "was changed after the last import"
                                  : "is not from an import of this model");
    }
    // A file of the user's that already has the right content stays the user's.
    if (found != hash || earlier.contains(name)) written.set(name, hash);
  }
  if (fs::is_symlink(record, ignored))
    fail("{}: this file is a link, so nothing was written", record.string());

  check_writable_folder(request.out);
  for (const auto& [name, text] : contents) {
    if (written.find(name) != nullptr) write_file(fs::absolute(folder / name), text);
  }
  // An old case would read the new model's weights at the old positions. An old copy does no harm.
  for (const auto& [name, hash] : earlier) {
    if (contents.contains(name) || !is_ours(name, hash_file(folder / name))) continue;
    if (!name.ends_with(".json") || !fs::remove(folder / name, ignored)) written.set(name, hash);
  }
  if (!contents.empty()) write_file(record, pretty_json(Json::Object{{"model", model}, {"files", written}}));
}

}  // namespace opgate
