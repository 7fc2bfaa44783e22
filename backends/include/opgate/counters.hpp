#pragma once

#include <cstdint>

namespace opgate {

/// What a Vulkan device has been asked to do. The `live` counts rise and fall; the others only rise.
struct Counters {
  int64_t live_allocations = 0;  ///< Pieces of tensor memory. Tensors that share one count once.
  int64_t live_bytes = 0;
  int64_t allocations = 0;         ///< Pieces of tensor memory ever taken from the arenas.
  int64_t driver_allocations = 0;  ///< Calls of vkAllocateMemory, for any purpose.
  int64_t live_driver_bytes = 0;   ///< What the arenas hold, in use or kept for reuse.
  int64_t recordings = 0;          ///< Command buffers of dispatches. Transfers are not counted.
  int64_t barriers = 0;            ///< Recorded between dispatches.
  int64_t submits = 0;
  int64_t prepacks = 0;  ///< How often the prepacking dispatches have run.
  int64_t pipelines = 0;

  bool operator==(const Counters&) const = default;
};

}  // namespace opgate
