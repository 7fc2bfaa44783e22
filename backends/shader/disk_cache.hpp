#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace opgate::shader {

/// A 128-bit hash of the bytes, as 32 hex digits.
std::string digest(std::string_view bytes);

// The cache is in OPGATE_CACHE_DIR, or else in the user's cache folder. Processes may share it. It only
// saves time, so a missing, damaged or unwritable entry is a miss and never an error.

std::optional<std::string> cache_load(std::string_view section, std::string_view key);
/// Some calls also prune the section to 512 MiB.
void cache_store(std::string_view section, std::string_view key, std::string_view bytes);

/// Removes the oldest files, until the rest hold at most `limit` bytes.
void prune_folder(const std::string& folder, uintmax_t limit);

}  // namespace opgate::shader
