#include "harness/expression/attr_datum.hpp"

#include <algorithm>
#include <type_traits>

namespace opgate::manifest {
namespace {

template <class Item>
std::vector<Item> items_as(const List& list) {
  std::vector<Item> items;
  items.reserve(list.items.size());
  for (const Number& number : list.items)
    items.push_back(std::visit([](auto value) { return static_cast<Item>(value); }, number));
  return items;
}

}  // namespace

Datum attr_datum(const AttrValue& value) {
  const auto convert = []<class T>(const T& held) -> Datum {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<int64_t>(held);
    } else if constexpr (std::is_same_v<T, std::vector<int64_t>> || std::is_same_v<T, std::vector<double>>) {
      return List{{held.begin(), held.end()}};
    } else {
      return held;
    }
  };
  return std::visit(convert, value);
}

AttrValue datum_attr(const Datum& datum) {
  const auto convert = []<class T>(const T& held) -> AttrValue {
    if constexpr (std::is_same_v<T, List>) {
      const auto is_whole = [](const Number& number) { return std::holds_alternative<int64_t>(number); };
      if (std::ranges::all_of(held.items, is_whole)) return items_as<int64_t>(held);
      return items_as<double>(held);
    } else {
      return held;
    }
  };
  return std::visit(convert, datum);
}

}  // namespace opgate::manifest
