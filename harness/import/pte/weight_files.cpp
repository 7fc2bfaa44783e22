#include "harness/import/pte/weight_files.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "harness/import/pte/wire.hpp"

namespace opgate::pte {
namespace {

std::vector<std::string> weight_files_beside(const std::filesystem::path& program) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (const fs::path own = fs::path(program).replace_extension(".ptd"); fs::exists(own, ignored))
    return {own};
  std::vector<std::string> paths;
  for (const auto& entry : fs::directory_iterator(fs::absolute(program).parent_path(), ignored)) {
    if (entry.path().extension() == ".ptd") paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

std::map<std::string, Region> read_weights(const Region& file) {
  file.expect_tag(4, "FT01", "the file of weights");
  file.expect_tag(8, "FH01", "the header");
  const Region table =
      file.part(file.number(16, 8, "the header"), file.number(24, 8, "the header"), "the table");
  const auto& weights = verified<wire::Weights>(file.part(0, table.offset + table.bytes.size(), "the table"),
                                                "the table of weights");
  if (weights.version() != 0)
    fail("the file of weights has the schema version {}, and opgate reads only 0", weights.version());
  Budget budget;
  const Region data = file.rest(file.number(32, 8, "the header"), "the data");
  return named_regions(weights.named_data(), segment_regions(weights.segments(), data), budget);
}

WeightFiles::WeightFiles(std::string program, std::vector<std::string> named)
    : program_(std::move(program)), paths_(std::move(named)) {
  if (!paths_.empty()) open_all();
}

void WeightFiles::open_all() {
  is_open_ = true;
  if (paths_.empty() && !program_.empty()) paths_ = weight_files_beside(program_);
  for (const std::string& path : paths_) {
    const MappedFile& file = files_.emplace_back(path);
    try {
      weights_.merge(read_weights({file.path(), file.bytes()}));
    } catch (const Error& error) {
      fail("{}: {}", path, error.what());
    }
  }
}

Region WeightFiles::find(const std::string& name) {
  if (!is_open_) open_all();
  const auto [first, end] = weights_.equal_range(name);
  if (first == end) {
    fail("the weight \"{}\" is not in the program{}{}. Give its .ptd file with --data", printable_name(name),
         paths_.empty() ? "" : ", nor in ", fmt::join(paths_, ", "));
  }
  if (const auto second = std::next(first); second != end) {
    fail("both {} and {} have the weight \"{}\". Choose one with --data", first->second.path,
         second->second.path, printable_name(name));
  }
  return first->second;
}

}  // namespace opgate::pte
