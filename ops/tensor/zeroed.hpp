#pragma once

#include <cstddef>
#include <cstdlib>
#include <new>
#include <type_traits>
#include <vector>

namespace opgate {

/// Does not write the elements of a new vector.
template <class T, class Zeroed>
struct LazyAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard library's name.

  LazyAllocator() = default;
  template <class Other>
  LazyAllocator(const LazyAllocator<Other, Zeroed>& /*other*/) {}
  bool operator==(const LazyAllocator&) const = default;

  T* allocate(size_t count) {
    void* memory = Zeroed::value ? std::calloc(count, sizeof(T)) : std::malloc(count * sizeof(T));
    if (memory == nullptr) throw std::bad_alloc();
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t /*count*/) { std::free(memory); }
  void construct(T* /*element*/) {}
};

/// A vector whose memory comes from calloc, so it is zero without being written. The threads that fill a
/// large one then share the cost of its page faults. It must not be resized.
template <class T>
using ZeroedVector = std::vector<T, LazyAllocator<T, std::true_type>>;

/// The same for a vector whose elements are all written before any is read.
template <class T>
using UnsetVector = std::vector<T, LazyAllocator<T, std::false_type>>;

}  // namespace opgate
