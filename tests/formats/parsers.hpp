#pragma once

#include <functional>
#include <string>
#include <vector>

namespace opgate::testing {

/// One reader of what users write or store, for tests that feed it damaged input.
struct Parser {
  std::string name;
  std::vector<std::string> samples;  ///< Sound inputs.
  /// Reads the bytes and uses what they hold. It may throw Error; anything else is a fault.
  std::function<void(const std::string&)> read;

  /// False if it refuses them.
  bool accepts(const std::string& bytes) const;
};

const std::vector<Parser>& all_parsers();

}  // namespace opgate::testing
