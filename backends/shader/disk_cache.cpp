#include "backends/shader/disk_cache.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include "support/os/system.hpp"

namespace opgate::shader {
namespace {

constexpr size_t kDigestLength = 32;
constexpr uintmax_t kSectionBytes = uintmax_t{512} << 20;

std::filesystem::path variable_path(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// Empty if the user has no cache folder.
std::filesystem::path entry_path(std::string_view section, std::string_view key) {
  const std::filesystem::path entry = std::filesystem::path(section) / digest(key);
  if (const auto own = variable_path("OPGATE_CACHE_DIR"); !own.empty()) return own / entry;
  if (const auto caches = variable_path("XDG_CACHE_HOME"); !caches.empty()) return caches / "opgate" / entry;
  if (const auto home = variable_path("HOME"); !home.empty()) return home / ".cache/opgate" / entry;
  return {};
}

}  // namespace

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::optional<std::string> cache_load(std::string_view section, std::string_view key) {
  std::ostringstream stream;
  stream << std::ifstream(entry_path(section, key), std::ios::binary).rdbuf();
  const std::string entry = std::move(stream).str();
  if (entry.size() < kDigestLength) return std::nullopt;
  std::string bytes = entry.substr(kDigestLength);
  if (!entry.starts_with(digest(bytes))) return std::nullopt;
  return bytes;
}

void cache_store(std::string_view section, std::string_view key, std::string_view bytes) {
  const std::filesystem::path path = entry_path(section, key);
  if (path.empty()) return;
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  const std::string draft = fmt::format("{}.{}", path.string(), os::process_id());
  std::ofstream file(draft, std::ios::binary);
  file << digest(bytes) << bytes;
  file.close();
  if (file) std::filesystem::rename(draft, path, error);
  if (!file || error) std::filesystem::remove(draft, error);
  // Prune on one store in 256. Choosing by the name needs no state that processes would have to share.
  if (path.filename().native().starts_with("00")) prune_folder(path.parent_path(), kSectionBytes);
}

void prune_folder(const std::string& folder, uintmax_t limit) {
  namespace fs = std::filesystem;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    newest_first.emplace(entry->last_write_time(error), entry->path());
  }
  uintmax_t total = 0;
  for (const auto& [time, path] : newest_first) {
    const uintmax_t size = fs::file_size(path, error);
    if (error) continue;
    total += size;
    if (total > limit) fs::remove(path, error);
  }
}

}  // namespace opgate::shader
