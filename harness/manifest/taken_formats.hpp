#pragma once

#include <optional>
#include <set>
#include <string>

#include "ops/graph/call.hpp"

namespace opgate::manifest {

struct Manifest;

/// What a manifest's `when` says about block formats. An operand in such a format has the dtype of its
/// values, so a kernel that was written for f32 would be given blocks unless it had to ask for them.
class TakenFormats {
 public:
  TakenFormats() = default;
  /// The manifest's `when` and `let` must have been read.
  explicit TakenFormats(const Manifest& manifest);

  struct Refused {
    std::string name;  ///< Such as "in1".
    const ElementFormat* format = nullptr;
  };

  /// The first operand that is in a block format for which `when` does not ask.
  std::optional<Refused> refused_operand(const Call& call) const;

 private:
  bool takes(const std::string& operand, const ElementFormat& format) const;

  std::set<std::string> operands_;  ///< Those whose `storage` is read.
  std::set<const ElementFormat*>
      named_;  ///< The block formats that it asks for. Null: a `storage` of any name.
  bool reads_dtype_attribute_ = false;
};

}  // namespace opgate::manifest
