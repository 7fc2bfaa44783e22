#include "harness/check/shader_outline.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>

#include "ops/tensor/random.hpp"

namespace opgate {
namespace {

CodeId block_id(const Random& shader, uint32_t label) { return static_cast<CodeId>(shader.at(label) >> 1); }
CodeId branch_id(const Random& shader, uint32_t from, uint32_t to) { return block_id(shader.fork(from), to); }

}  // namespace

CodeId shader_id(const std::string& key) { return block_id(Random(0).fork(key), 0); }

ShaderOutline outline_of(const std::string& key, const ShaderCoverage& coverage) {
  const Random shader = Random(0).fork(key);
  // A condition is often computed in an earlier block, as the left side of && is.
  std::map<uint32_t, std::vector<double>> constants;
  for (const BasicBlock& block : *coverage.blocks) {
    std::ranges::copy(block.constants, std::back_inserter(constants[block.label]));
    for (const uint32_t next : block.successors)
      std::ranges::copy(block.constants, std::back_inserter(constants[next]));
  }
  ShaderOutline outline{shader_id(key)};
  for (const BasicBlock& block : *coverage.blocks) {
    ShaderOutline::Block& own = outline.blocks.emplace_back();
    own = {block_id(shader, block.label), block.lines};
    if (block.successors.size() < 2) continue;
    for (const uint32_t next : block.successors) own.branches.push_back(branch_id(shader, block.label, next));
    std::ranges::copy_if(constants[block.label], std::back_inserter(own.constants),
                         [](double value) { return std::isfinite(value); });
  }
  return outline;
}

std::vector<CodeId> reached_code(const std::string& key, const ShaderCoverage& coverage) {
  const Random shader = Random(0).fork(key);
  std::vector<CodeId> ids;
  ids.reserve(coverage.ran.size() + coverage.branches.size());
  for (const uint32_t label : coverage.ran) ids.push_back(block_id(shader, label));
  for (const auto& [from, to] : coverage.branches) ids.push_back(branch_id(shader, from, to));
  return ids;
}

Json to_json(const ShaderOutline& outline) {
  Json::Array blocks;
  for (const ShaderOutline::Block& block : outline.blocks) {
    Json::Array lines;
    for (const auto& [file, line] : block.lines) lines.emplace_back(Json::Array{file, line});
    blocks.emplace_back(Json::Object{{"id", block.id},
                                     {"lines", std::move(lines)},
                                     {"branches", block.branches},
                                     {"constants", block.constants}});
  }
  return Json::Object{{"id", outline.id}, {"blocks", std::move(blocks)}};
}

ShaderOutline read_outline(const JsonReader& reader) {
  ShaderOutline outline{reader.at("id").integer()};
  for (const JsonReader& block : reader.at("blocks").elements()) {
    ShaderOutline::Block& own = outline.blocks.emplace_back();
    own = {.id = block.at("id").integer(), .branches = read_code_ids(block.at("branches"))};
    for (const JsonReader& line : block.at("lines").elements()) {
      const std::vector<JsonReader> pair = line.elements();
      own.lines.emplace_back(pair.at(0).string(), pair.at(1).integer());
    }
    for (const JsonReader& value : block.at("constants").elements()) own.constants.push_back(value.number());
  }
  return outline;
}

std::vector<CodeId> read_code_ids(const JsonReader& reader) {
  std::vector<CodeId> ids;
  for (const JsonReader& id : reader.elements()) ids.push_back(id.integer());
  return ids;
}

}  // namespace opgate
