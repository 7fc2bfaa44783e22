#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>

#include "backends/interpreter/code/program.hpp"

namespace opgate::interpreter {

struct DecodeOptions {
  std::map<uint32_t, uint64_t> specialization;  ///< The bits of each constant, in its own type, by SpecId.
  /// These two decide which lane holds which element of a cooperative matrix, and nothing else.
  uint32_t subgroup_size = 32;
  bool matrix_by_columns = false;
};

/// Decodes the entry point of a valid module. Throws Unsupported, with the instruction's name, for anything
/// that the interpreter can't run.
std::shared_ptr<const Program> decode(std::shared_ptr<const Listing> listing, const DecodeOptions& options);

}  // namespace opgate::interpreter
