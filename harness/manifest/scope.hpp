#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "harness/manifest/manifest.hpp"

namespace opgate::manifest {

/// The values of those inputs that a manifest reads as `inN.value`, by N.
using Scalars = std::map<size_t, Number>;

/// The name by which an expression reads an attribute: "attrs.dim", or "nodes[0].attrs.dim".
std::string attr_variable(const std::string& attr);

/// Reads "in2" as a binding of input 2, and "out0" as a binding of output 0. Empty for any other word.
std::optional<Binding> parse_operand(std::string_view word);

/// Throws Error, with a suggestion, unless the name means something in this manifest.
void check_name(const Manifest& manifest, const std::string& name);

/// Thrown when an expression reads the device, and there is none yet.
struct DeviceNeeded {};

/// What a manifest's names mean for one call.
class Scope {
 public:
  /// `device` may be null. All arguments must outlive the scope.
  Scope(const Manifest& manifest, const Call& call, const Scalars& scalars, const DeviceTraits* device)
      : manifest_(manifest), call_(call), scalars_(scalars), device_(device) {}

  const Call& call() const { return call_; }
  /// Null if the call lacks it.
  const TensorDesc* operand(const Binding& binding) const;

  /// The result must not outlive the scope.
  Lookup lookup() {
    return [this](const std::string& name) { return value(name); };
  }

 private:
  Datum value(const std::string& name);
  Datum operand_value(const Binding& binding, const std::string& property) const;
  bool all_contiguous() const;

  const Manifest& manifest_;
  const Call& call_;
  const Scalars& scalars_;
  const DeviceTraits* device_;
  std::map<std::string, Datum> known_lets_;
};

}  // namespace opgate::manifest
