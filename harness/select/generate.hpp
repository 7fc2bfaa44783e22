#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/manifest/candidate.hpp"
#include "harness/manifest/manifest.hpp"

namespace opgate {

/// The tag of a generated case. Its id starts with the same word.
inline constexpr std::string_view kGeneratedTag = "generated";

/// Whether the case's size takes the kernel's grid past what every device allows.
bool outgrows_grid(const Entry& entry, const Plan& plan);

struct GenerateOptions {
  size_t count = 24;
  /// The aim for the number of elements in a case's operands. A case is larger only if `when` requires that.
  /// The first case is then the smallest that was found, and some later ones are up to 9 times as large.
  int64_t elements = 1 << 17;
  /// After those, add cases that each have one size at which kernels often go wrong, such as 513.
  bool edge_sizes = false;
  /// Accepted nodes for those cases to resemble. They then differ from known cases only in their sizes.
  std::vector<Node> like;
  bool slow = false;                     ///< Include the edge size that takes seconds.
  const manifest::Pass* pass = nullptr;  ///< If set, this pass of the manifest must run in every case.
  DeviceTraits device;  ///< For conditions that compare a size with a property of the device.
};

/// Generates different cases of one of a manifest's ops that its `when` accepts. None is empty. There are
/// fewer than `count` if they are very large or hard to find, and none for a built-in kernel or a custom op.
/// They depend only on the arguments. An id, such as `generated/softmax/f32_3x4096_1a2b3c4d`, ends in a hash
/// of the case, so it always names the same case.
std::vector<Case> generate_cases(const Candidate& kernel, const Op& op, const GenerateOptions& options = {});

/// What a single generated case should be like.
struct CaseWish {
  std::string condition;  ///< In the language of `when`. It may be empty.
  std::optional<Fill> fill;
};

/// A case that the manifest accepts and that meets the wish within the usual limit of a grid, if the search
/// finds one. Each `number` gives another search. The id is as for `generate_cases`.
std::optional<Case> generate_wished_case(const Candidate& kernel, const Op& op, const CaseWish& wish,
                                         size_t number);

}  // namespace opgate
