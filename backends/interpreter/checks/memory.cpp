#include "backends/interpreter/checks/memory.hpp"

#include <algorithm>
#include <utility>

namespace opgate::interpreter {

Memory::Memory(std::string name, size_t size, std::optional<ImageShape> image)
    : name_(std::move(name)),
      size_(size),
      image_(image),
      bytes_(size_in_whole_words()),
      undefined_(size_in_whole_words()) {}

void Memory::define_all() {
  if (!all_defined_) std::ranges::fill(undefined_, std::byte{0});
  all_defined_ = true;
}

void Memory::undefine_all(OriginId origin) {
  std::ranges::fill(undefined_, std::byte{0xff});
  origins_ = ZeroedVector<OriginId>();
  first_origin_ = origin;
  all_defined_ = false;
}

void Memory::define(size_t first, size_t count) {
  std::ranges::fill(undefined().subspan(first, count), std::byte{0});
}

void Memory::set_undefined(size_t first, size_t count, uint64_t bits, OriginId origin) {
  if (bits != 0 && origins_.empty()) origins_ = ZeroedVector<OriginId>(undefined_.size());
  all_defined_ &= bits == 0;
  for (size_t byte = first; byte < first + count; ++byte, bits >>= 8) {
    undefined_[byte] = static_cast<std::byte>(bits);
    if (undefined_[byte] != std::byte{0}) origins_[byte] = origin;
  }
}

}  // namespace opgate::interpreter
