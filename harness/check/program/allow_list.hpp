#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reports/results/finding.hpp"
#include "support/json/reader.hpp"

namespace opgate {

/// The findings in a program that its author accepts, from the files of `--allow`.
class AllowList {
 public:
  /// Throws Error.
  void add(const JsonReader& document);

  /// Sets `Finding::allowed` where an entry matches. `names` are those of the findings' shader.
  void apply(const std::vector<std::string>& names, std::vector<Finding>& findings);

  /// Where each entry is that has matched nothing so far.
  std::vector<std::string> unused() const;

 private:
  /// Of `file`, `line` and `instruction`, those that are given must all match one place of the finding.
  struct Entry {
    FindingKind kind = FindingKind::undefined;
    std::string shader;
    std::string file;
    std::optional<int64_t> line;
    std::string instruction;
    std::string reason;
    std::string place;
    bool used = false;

    bool matches(const SourcePlace& at) const;
  };

  std::vector<Entry> entries_;
};

}  // namespace opgate
