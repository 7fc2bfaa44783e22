#include "harness/cases/search.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "support/error.hpp"
#include "support/files/files.hpp"
#include "support/text/strings.hpp"
#include "support/text/tell.hpp"

namespace opgate::cases {
namespace {

namespace fs = std::filesystem;

/// What a JSON file is, if it is known not to hold cases; otherwise null.
const char* other_kind(const Json& root) {
  const auto has = [&](std::string_view key) { return root.find(key) != nullptr; };
  // Only case files have these keys. Reading such a file reports any key that does not belong in it.
  if (has("cases") || has("inputs")) return nullptr;
  if (has("source") || has("dispatches")) return "a kernel manifest, which --kernel takes";
  if (has("format") || has("opgate")) return "a file of results, timings or expectations";
  const Json* schema = root.find("$schema");
  const auto* dialect = schema != nullptr ? schema->get_if<std::string>() : nullptr;
  const bool is_schema = dialect != nullptr && dialect->find("json-schema.org") != std::string::npos;
  return is_schema || has("$defs") || has("properties") ? "a JSON Schema" : nullptr;
}

bool is_json_file(const fs::path& path) {
  const std::string extension = lowercase(path.extension().string());
  return extension == ".json" || extension == ".jsonc";
}

class Search {
 public:
  Search(const std::string& skipped_folder, const FileVisitor& visit)
      : skipped_(skipped_folder), visit_(visit) {}

  void named(const fs::path& path) {
    if (fs::is_directory(path)) {
      const size_t before = case_files_;
      if (folder(path) && case_files_ == before)
        tell(fmt::format("warning: {}: this folder has no case file", path.string()));
      return;
    }
    if (!is_new(path)) return;
    Json root = parsed(path);
    if (const char* kind = other_kind(root))
      fail("{}: this is not a case file: it is {}", path.string(), kind);
    visit_(path, std::move(root));
  }

 private:
  static Json parsed(const std::string& path) { return parse_json(read_file(path, kMaxJsonBytes), path); }

  /// Symbolic links may lead to one file twice, or form a loop. A pipe has no canonical path.
  bool is_new(const fs::path& path) {
    std::error_code error;
    const fs::path place = fs::canonical(path, error);
    return error || seen_.insert(place).second;
  }

  /// Returns false if the folder has been searched before.
  bool folder(const fs::path& path) {
    if (!is_new(path)) return false;
    std::vector<fs::path> children(fs::directory_iterator(path), {});
    std::ranges::sort(children);
    for (const fs::path& child : children) {
      if (child.filename().native().starts_with('.')) continue;
      std::error_code absent;
      if (fs::is_directory(child, absent)) {
        if (!fs::equivalent(child, skipped_, absent) && !folder(child)) ++case_files_;
      } else if (is_json_file(child)) {
        found(child);
      }
    }
    return true;
  }

  void found(const fs::path& path) {
    Json root = parsed(path);
    if (other_kind(root) != nullptr) return;
    ++case_files_;
    if (is_new(path)) visit_(path, std::move(root));
  }

  fs::path skipped_;
  const FileVisitor& visit_;
  std::set<fs::path> seen_;
  size_t case_files_ = 0;  ///< Found in folders. A subfolder that was searched before counts as one.
};

}  // namespace

void for_each_case_file(const std::vector<std::string>& paths, const std::string& skipped_folder,
                        const FileVisitor& visit) {
  Search search(skipped_folder, visit);
  try {
    for (const std::string& path : paths) search.named(path);
  } catch (const fs::filesystem_error& error) {
    fail("{}: can't be read: {}", error.path1().string(), error.code().message());
  }
}

}  // namespace opgate::cases
