#pragma once

#include <cstddef>
#include <string>

#include "support/json/json.hpp"

namespace opgate {

/// The text of `frame`, whose last value is an empty list, with `element(0)` to `element(count - 1)` in that
/// list, a line each. Only one element is held at a time: as Json they take many times the memory of their
/// text.
template <class Element>
std::string json_with_long_list(const Json& frame, size_t count, Element element) {
  std::string text = pretty_json(frame);
  const size_t list_end = text.rfind("[]") + 1;
  const std::string ending = text.substr(list_end);
  text.resize(list_end);
  // Room that is never written costs no memory, whereas growing holds two copies.
  constexpr size_t kRoomForAnElement = 512;
  text.reserve(list_end + count * kRoomForAnElement);
  for (size_t i = 0; i < count; ++i) text.append(i == 0 ? "\n    " : ",\n    ").append(dump_json(element(i)));
  text.append(count == 0 ? "" : "\n  ").append(ending);
  return text;
}

}  // namespace opgate
