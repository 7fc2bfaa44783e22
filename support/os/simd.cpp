#include "support/os/simd.hpp"

namespace opgate {

#ifdef __x86_64__

VectorUnit find_vector_unit() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2"))
    return VectorUnit::sse2;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512vl");
  return has_avx512 ? VectorUnit::avx512 : VectorUnit::avx2;
}

#endif

}  // namespace opgate
