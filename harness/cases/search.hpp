#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/json/json.hpp"

namespace opgate::cases {

using FileVisitor = std::function<void(const std::string& path, Json root)>;

/// Calls `visit` with each case file that the paths name or hold, once each, in a fixed order. A folder's
/// hidden files, its JSON files of other kinds and `skipped_folder` are left out. Throws Error.
void for_each_case_file(const std::vector<std::string>& paths, const std::string& skipped_folder,
                        const FileVisitor& visit);

}  // namespace opgate::cases
