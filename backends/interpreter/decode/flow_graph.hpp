#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "backends/inspection.hpp"
#include "backends/shader/module.hpp"
#include "backends/shader/source_map.hpp"

namespace opgate::interpreter {

/// A function's labels in structured order: each construct's body, then its continue target, then its merge
/// block. Every edge but a loop's back edge leads to a later label.
std::vector<uint32_t> structured_order(const shader::Module& module, uint32_t first_label);

/// The blocks of a function and of all that it calls.
std::shared_ptr<const std::vector<BasicBlock>> list_basic_blocks(const shader::Module& module,
                                                                 uint32_t function,
                                                                 const shader::SourceMap& map);

}  // namespace opgate::interpreter
