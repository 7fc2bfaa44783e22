// The order of the fields in a saved dispatch, for both the writer and the reader. A change needs a new
// version.
#pragma once

#include <bit>
#include <concepts>
#include <type_traits>

#include "backends/capture/saved.hpp"

namespace opgate::capture {

static_assert(std::endian::native == std::endian::little, "saved dispatches are little-endian");

constexpr uint64_t padding_after(uint64_t size) { return (8 - size % 8) % 8; }

template <class Archive, class Record>
void each_field(Archive& archive, Record& r) {
  using Plain = std::remove_const_t<Record>;
  if constexpr (std::same_as<Plain, SavedConstant>) {
    archive(r.id, r.bits);
  } else if constexpr (std::same_as<Plain, SavedResource>) {
    archive(r.kind, r.name, r.set, r.binding, r.element, r.address, r.robust, r.format, r.extent, r.block,
            r.offset, r.size);
  } else {
    archive(r.device, r.names, r.spirv, r.entry, r.specialization, r.subgroup_size, r.other_samplers,
            r.number, r.base, r.grid, r.push_constants, r.resources);
  }
}

}  // namespace opgate::capture
