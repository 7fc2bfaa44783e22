#pragma once

#include <functional>
#include <string>
#include <vector>

namespace opgate::testing {

/// A parser of one kind of file that users write or store, for tests that feed it damaged input.
struct Parser {
  std::string name;
  std::vector<std::string> samples;  ///< Valid inputs.
  /// Reads the bytes and uses what they hold. It may throw Error; any other exception is a bug.
  std::function<void(const std::string&)> read;

  /// False if the parser refuses the bytes with an Error.
  bool accepts(const std::string& bytes) const;
};

const std::vector<Parser>& all_parsers();

}  // namespace opgate::testing
