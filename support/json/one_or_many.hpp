#pragma once

#include <vector>

#include "support/json/reader.hpp"

namespace opgate {

/// The elements of a list, which must have some, or else the value itself.
inline std::vector<JsonReader> one_or_many(const JsonReader& reader) {
  if (!reader.value().is_array()) return {reader};
  if (reader.elements().empty()) reader.expected("a value, or a list of at least one");
  return reader.elements();
}

}  // namespace opgate
