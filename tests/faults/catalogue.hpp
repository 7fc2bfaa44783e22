// The fault catalogue: correct kernels, and copies of them with one bug each.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/json/reader.hpp"

namespace opgate::testing {

/// One manifest of the catalogue. `NAME.json` is a correct kernel, and `NAME.BUG.json` is the same with one
/// bug.
struct CatalogueKernel {
  std::string name;  ///< Such as "norm/softmax_online.no_rescaling".
  std::filesystem::path manifest;
  std::string fault;  ///< The kind of its bug; empty for a correct kernel.
  /// For a faulty kernel, the id of a shipped case that it fails.
  std::string failing_case;
  /// A device may compute the right outputs in spite of the bug, so only `opgate check` is sure to find it.
  bool needs_check = false;
  /// What `opgate check` must say: the start of a diagnosis, or "KIND at line N." for a finding.
  std::string check_says;

  bool is_correct() const { return fault.empty(); }
  /// The manifest of the same kernel without the bug.
  std::filesystem::path correct_manifest() const {
    return manifest.parent_path() / (manifest.stem().stem() += ".json");
  }
};

/// The kernels that the folder's index.json lists, in its order. Throws Error if a manifest is missing.
inline std::vector<CatalogueKernel> read_catalogue(const std::filesystem::path& folder) {
  std::vector<CatalogueKernel> kernels;
  for (const auto& [name, entry] : JsonReader::open(folder / "index.json").members()) {
    entry.check_keys({"fails", "needs_check", "check_says"});
    CatalogueKernel& kernel = kernels.emplace_back(CatalogueKernel{name, folder / (name + ".json")});
    if (const auto fault = JsonReader::open(kernel.manifest).find("fault")) kernel.fault = fault->string();
    if (const auto fails = entry.find("fails")) kernel.failing_case = fails->string();
    if (const auto needs_check = entry.find("needs_check")) kernel.needs_check = needs_check->boolean();
    if (const auto says = entry.find("check_says")) kernel.check_says = says->string();
  }
  return kernels;
}

}  // namespace opgate::testing
