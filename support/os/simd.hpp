#pragma once

#include <cstdint>

namespace opgate {

#ifdef __x86_64__

enum class VectorUnit : uint8_t { sse2, avx2, avx512 };

VectorUnit find_vector_unit();

/// The widest one that this processor has.
inline VectorUnit vector_unit() {
  static const VectorUnit kUnit = find_vector_unit();
  return kUnit;
}

template <class Body>
[[gnu::target("avx2,bmi,bmi2"), gnu::flatten]] auto with_avx2(Body body) {
  return body();
}

template <class Body>
[[gnu::target("avx512f,avx512cd,avx512dq,avx512bw,avx512vl,bmi,bmi2"), gnu::flatten]] auto with_avx512(
    Body body) {
  return body();
}

#endif

/// Calls `body`, compiled for the widest vector instructions that this processor has. The result is the same
/// on every processor, because the compiler may neither fuse nor reorder float operations. A loop in `body`
/// is vectorised only if it makes no call, so let it note the unusual elements, and handle those afterwards.
/// Capture by value: a store could otherwise change what the loop reads.
template <class Body>
auto vectorised(Body body) {
#ifdef __x86_64__
  if (vector_unit() == VectorUnit::avx512) return with_avx512(body);
  if (vector_unit() == VectorUnit::avx2) return with_avx2(body);
#endif
  return body();
}

}  // namespace opgate
