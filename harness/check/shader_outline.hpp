#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "backends/inspection.hpp"
#include "support/json/reader.hpp"

namespace opgate {

/// A hash that stands for a compiled shader, or for one of its blocks or branches. It fits in an int64_t.
using CodeId = int64_t;

/// The blocks of one compiled shader, as a worker describes them to the main process.
struct ShaderOutline {
  struct Block {
    CodeId id = 0;
    std::vector<std::pair<std::string, int64_t>> lines;  ///< As in BasicBlock.
    std::vector<CodeId> branches;                        ///< Empty if it has only one way out.
    std::vector<double> constants;                       ///< Those that its condition may depend on.
  };

  CodeId id = 0;
  std::vector<Block> blocks;
};

/// `key` is the shader's key in Inspection::coverage.
CodeId shader_id(const std::string& key);
ShaderOutline outline_of(const std::string& key, const ShaderCoverage& coverage);
/// The blocks that ran, and the branches that were taken.
std::vector<CodeId> reached_code(const std::string& key, const ShaderCoverage& coverage);

Json to_json(const ShaderOutline& outline);
ShaderOutline read_outline(const JsonReader& reader);
std::vector<CodeId> read_code_ids(const JsonReader& reader);

}  // namespace opgate
