#pragma once

#include <cstddef>
#include <cstdlib>
#include <new>
#include <vector>

namespace opgate {

template <class T>
struct ZeroedAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard library's name.

  ZeroedAllocator() = default;
  template <class Other>
  ZeroedAllocator(const ZeroedAllocator<Other>& /*other*/) {}
  bool operator==(const ZeroedAllocator&) const = default;

  T* allocate(size_t count) {
    void* memory = std::calloc(count, sizeof(T));
    if (memory == nullptr) throw std::bad_alloc();
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t /*count*/) { std::free(memory); }
  void construct(T* /*element*/) {}
};

/// A vector whose memory comes from calloc, so it is zero without being written. The threads that fill a
/// large one then share the cost of its page faults. It must not be resized.
template <class T>
using ZeroedVector = std::vector<T, ZeroedAllocator<T>>;

}  // namespace opgate
