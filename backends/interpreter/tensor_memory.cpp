#include "backends/interpreter/tensor_memory.hpp"

#include <algorithm>
#include <utility>

#include "ops/tensor/storage.hpp"
#include "support/error.hpp"

namespace opgate::interpreter {
namespace {

std::optional<ImageShape> image_shape(const TensorDesc& desc) {
  if (!desc.is_texture()) return std::nullopt;
  ImageShape shape{.dtype = desc.dtype == DType::bf16 ? DType::u16 : desc.dtype};
  std::ranges::copy(desc.extent(), shape.extent.begin());
  return shape;
}

}  // namespace

TensorMemory::TensorMemory(const std::string& name, TensorDesc desc, Guards guards, Inspector& inspector)
    : desc_(std::move(desc)),
      memory_(name, desc_.storage_bytes(), image_shape(desc_)),
      before_(guards.before, std::byte{0xff}),
      after_(guards.after, std::byte{0xff}) {
  std::ranges::fill(memory_.bytes(), std::byte{0xff});
  unset(inspector);
}

void TensorMemory::check_size(size_t bytes) const {
  const size_t expected = before_.size() + memory_.size() + after_.size();
  if (bytes != expected) fail("{} has {} bytes with its guards, and not {}", memory_.name(), expected, bytes);
}

void TensorMemory::write(std::span<const std::byte> bytes) {
  check_size(bytes.size());
  std::ranges::copy(bytes.first(before_.size()), before_.begin());
  std::ranges::copy(bytes.last(after_.size()), after_.begin());
  // The rest of the last word belongs to the guard, so that the harness sees a change there.
  const std::span<const std::byte> storage = bytes.subspan(before_.size());
  std::ranges::copy(storage.first(std::min(storage.size(), memory_.size_in_whole_words())),
                    memory_.bytes().begin());
}

void TensorMemory::read(std::span<std::byte> bytes) {
  check_size(bytes.size());
  std::ranges::copy(before_, bytes.begin());
  std::ranges::copy(after_, bytes.last(after_.size()).begin());
  const std::span<std::byte> storage = bytes.subspan(before_.size());
  std::ranges::copy(memory_.bytes().first(std::min(storage.size(), memory_.size_in_whole_words())),
                    storage.begin());
}

void TensorMemory::unset(Inspector& inspector) {
  memory_.undefine_all(inspector.unset(Cause::unset_tensor, memory_.name()));
}

std::vector<int64_t> TensorMemory::element_addresses() const {
  if (desc_.is_contiguous() || desc_.format().is_opaque() || desc_.numel() == 0) return {};
  const TensorDesc places{.dtype = DType::i64, .shape = desc_.shape, .layout = desc_.layout};
  std::vector<int64_t> all(places.storage_elements());
  for (size_t index = 0; index < all.size(); ++index) all[index] = static_cast<int64_t>(index);
  const Tensor gathered = gather(places, std::as_bytes(std::span(all)));
  all.resize(gathered.numel());
  std::ranges::copy(gathered.bytes(), std::as_writable_bytes(std::span(all)).begin());
  // A block format is addressed by blocks.
  const auto block = static_cast<size_t>(desc_.format().block_elements);
  for (size_t index = 0; index < all.size() / block; ++index)
    all[index] = all[index * block] / desc_.format().block_elements;
  all.resize(all.size() / block);
  return all;
}

void TensorMemory::define(bool with_padding, Inspector& inspector) {
  const bool dense = desc_.storage_elements() == desc_.numel() && desc_.layout.kind != LayoutKind::strided;
  const std::vector<int64_t> addresses = with_padding || dense ? std::vector<int64_t>() : element_addresses();
  if (addresses.empty()) {
    memory_.define_all();
    return;
  }
  memory_.undefine_all(inspector.unset(Cause::padding, memory_.name()));
  const size_t element = desc_.format().block_bytes;
  for (const int64_t address : addresses) memory_.define(address * element, element);
}

void TensorMemory::check_output(size_t output, Inspector& inspector) const {
  if (desc_.numel() == 0 || !memory_.has_stored_undefined()) return;
  const ElementFormat& format = desc_.format();
  inspector.check_output(output, memory_, format.block_bytes, format.block_elements, element_addresses());
}

}  // namespace opgate::interpreter
