#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opgate {

enum class FindingKind : uint8_t { race, out_of_bounds, uninitialised, divergent_barrier, undefined };

/// In the enum's order.
const std::vector<std::string>& finding_kind_names();
const std::string& to_string(FindingKind kind);

/// A position in a shader.
struct SourcePlace {
  std::string file;
  int64_t line = 0;         ///< From 1; 0 if the shader has no line information.
  int64_t column = 0;       ///< From 1; 0 if it is unknown.
  std::string source;       ///< The text of the line.
  std::string instruction;  ///< The SPIR-V instruction, if there is no line.
  std::string note;         ///< What happened here, such as "the value was read here".

  bool operator==(const SourcePlace&) const = default;
};

/// Undefined behaviour that the interpreter observed in a shader.
struct Finding {
  FindingKind kind = FindingKind::undefined;
  std::string message;
  std::vector<SourcePlace> places;  ///< The place of the bug comes first, then any related places.
  std::string variable;
  std::string invocation;
  std::string device;   ///< The simulated device on which it was seen.
  std::string allowed;  ///< The manifest's reason for allowing it; empty if it is not allowed.
  /// If it depends on the device, how: "right with 8, 16 and 32 lanes; wrong with 64".
  std::string condition;
  bool same_value = false;  ///< For a race: both accesses wrote the same value.

  bool is_allowed() const { return !allowed.empty(); }
  bool operator==(const Finding&) const = default;
};

/// The first finding that is not allowed, or null.
const Finding* first_unallowed(const std::vector<Finding>& findings);

}  // namespace opgate
