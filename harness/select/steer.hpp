#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "harness/cases/case.hpp"
#include "harness/manifest/manifest.hpp"

namespace opgate {

struct SteerOptions {
  /// The aim for the number of elements in all operands. A case is larger only if `when` requires that.
  int64_t elements = 1 << 15;
  /// If `when` requires more elements than that, this many sizes of its smallest case are doubled or tripled.
  int growth_steps = 0;
  /// If not zero, one size of the case is then set to this, which multiplies its elements.
  int64_t one_size = 0;
  size_t first_dim = 0;  ///< Which size to try first, counted through all the inputs and round again.
  /// If there are any, the search starts from one of these nodes, and not from the op's examples.
  std::span<const Node> like;
  bool varies_layouts = false;  ///< Give operands random layouts, where `when` accepts them.
  Fill fill;                    ///< For the inputs that hold data.
  DeviceTraits device;          ///< For conditions that compare a size with a property of the device.
};

/// Searches for a case of the op that the manifest accepts, and whose operands are not empty. The result
/// depends only on the arguments. It has no id. Nothing if the search fails, which does not prove that there
/// is no such case. The op must have a generator.
std::optional<Case> steer_case(const manifest::Manifest& kernel, const Op& op, Random& random,
                               const SteerOptions& options);

/// The number of elements in all operands, plus a part for the arithmetic: a rough measure of a call's time.
double work_of(const Call& call);

}  // namespace opgate
