#pragma once

#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "backends/capture/saved.hpp"
#include "backends/interpreter/dispatch.hpp"

namespace opgate {

/// A saved dispatch's memory, in the form that the interpreter runs on. All of it counts as initialised.
class RestoredMemory {
 public:
  /// Sets the descriptors, the addresses and the push constants of `launch`, which then points into this
  /// object.
  RestoredMemory(const capture::SavedDispatch& saved, interpreter::Launch& launch);
  RestoredMemory(const RestoredMemory&) = delete;
  RestoredMemory& operator=(const RestoredMemory&) = delete;

  /// Reports each undefined value that the dispatch has stored.
  void check_outputs(interpreter::Inspector& inspector) const;

 private:
  /// A block, an offset, a format and an extent. A buffer has only a block.
  using Key = std::tuple<uint32_t, uint64_t, uint32_t, std::array<uint32_t, 3>>;

  interpreter::Memory& add_memory(std::string name, std::string_view bytes, size_t size,
                                  std::optional<interpreter::ImageShape> image = std::nullopt);
  interpreter::Memory& add_image(const capture::SavedResource& image, std::string_view bytes);
  interpreter::Window window_for(const capture::SavedDispatch& saved, const capture::SavedResource& resource);

  std::deque<interpreter::Memory> memories_;
  std::map<Key, interpreter::Memory*> known_;
};

}  // namespace opgate
