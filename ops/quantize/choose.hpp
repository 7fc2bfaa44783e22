#pragma once

#include <cstdint>
#include <functional>

#include "ops/quantize/blocks.hpp"

namespace opgate::quantize {

/// choose.comp has the same numbers.
enum class Mapping : uint8_t {
  asymmetric,
  symmetric,
  no_clipping,      ///< Symmetric, with the least scale at which neither end saturates.
  from_nearer_end,  ///< Asymmetric, but the zero point may be counted down from the greatest code.
};

/// How one call turns a block's range into its parameters.
struct Rule {
  Mapping mapping = Mapping::asymmetric;
  CodeRange codes;
  double least_scale = 0;
  int64_t middle = 0;  ///< The zero point of a symmetric mapping.

  bool is_symmetric() const { return mapping == Mapping::symmetric || mapping == Mapping::no_clipping; }
};

using RuleOf = std::function<Rule(const Call&)>;

Reference choice_reference(Sharing sharing, RuleOf rule);

}  // namespace opgate::quantize
