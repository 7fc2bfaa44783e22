#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "harness/import/importer.hpp"
#include "harness/import/pte/program.hpp"
#include "harness/import/pte/schema_generated.h"
#include "support/error.hpp"

// What the readers of the three formats share.
namespace opgate::pte {

template <class T>
using List = flatbuffers::Vector<T>;
template <class T>
using Tables = flatbuffers::Vector<flatbuffers::Offset<T>>;

/// Limits the memory that reading takes. Tables may share their contents, so a small file can describe an
/// enormous program.
class Budget {
 public:
  void spend(uint64_t bytes) {
    if (bytes > left_) fail("the file is damaged, or describes more than opgate can hold");
    left_ -= bytes;
  }

  std::string text(const flatbuffers::String* text) {
    spend(text != nullptr ? text->size() : 0);
    return text != nullptr ? text->str() : "";
  }

  template <class To, class From>
  std::vector<To> copy(const List<From>* list) {
    std::vector<To> items(list != nullptr ? list->size() : 0);
    spend(items.size() * sizeof(To));
    for (size_t index = 0; index < items.size(); ++index) items[index] = static_cast<To>(read(*list, index));
    return items;
  }

  /// A list of 8-byte numbers may be aligned to only 4 bytes.
  template <class T>
  static T read(const List<T>& list, size_t index) {
    T value{};
    std::copy_n(list.Data() + index * sizeof(T), sizeof(T), reinterpret_cast<uint8_t*>(&value));
    return value;
  }

 private:
  uint64_t left_ = uint64_t{512} << 20;
};

/// The root table of a FlatBuffer, after every offset in it has been checked.
template <class T>
const T& verified(const Region& region, std::string_view what) {
  constexpr uint32_t kMostDepth = 16;
  constexpr uint32_t kMostTables = 8'000'000;
  const auto* start = reinterpret_cast<const uint8_t*>(region.bytes.data());
  flatbuffers::Verifier verifier(start, std::min<size_t>(region.bytes.size(), INT32_MAX - 1), kMostDepth,
                                 kMostTables);
  if (region.offset % 8 != 0 || region.bytes.size() < 8 || !verifier.VerifyBuffer<T>(nullptr))
    fail("the file is cut or damaged: {} has an offset or a size that is not valid", what);
  return *flatbuffers::GetRoot<T>(start);
}

template <class T>
size_t size_of_list(const List<T>* list) {
  return list != nullptr ? list->size() : 0;
}

/// Throws Error unless `index` is below `count`.
inline size_t checked_index(int64_t index, size_t count, std::string_view what) {
  if (index < 0 || static_cast<uint64_t>(index) >= count)
    fail("the file is damaged: it refers to {} {}, but has only {}", what, index, count);
  return static_cast<size_t>(index);
}

template <class T>
const T& entry(const Tables<T>* list, int64_t index, std::string_view what) {
  return *list->Get(static_cast<uint32_t>(checked_index(index, size_of_list(list), what)));
}

template <class T>
std::vector<const T*> entries(const Tables<T>* list) {
  std::vector<const T*> all(size_of_list(list));
  for (size_t index = 0; index < all.size(); ++index) all[index] = list->Get(static_cast<uint32_t>(index));
  return all;
}

std::vector<Region> segment_regions(const Tables<wire::Segment>* segments, const Region& data);
std::map<std::string, Region> named_regions(const Tables<wire::NamedSegment>* names,
                                            const std::vector<Region>& segments, Budget& budget);

/// Positions in a list of `count` values.
std::vector<int32_t> positions(const List<int32_t>* list, size_t count, Budget& budget);

/// Throws Error if a list of the values holds a position that is not there, or another list.
void check_lists(const std::vector<Item>& values);

/// Sets `problem` if no case can hold the tensor. Otherwise, if there is `data`, gives the tensor its bytes.
void complete_tensor(DeclaredTensor& tensor, const std::optional<Region>& data);

/// Reads the data of a Vulkan delegate. `find_weight` gives the bytes of a named constant, or throws Error.
VulkanGraph read_delegate(const Region& data, const std::function<Region(const std::string&)>& find_weight,
                          Budget& budget);

}  // namespace opgate::pte
