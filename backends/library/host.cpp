#include "backends/library/host.hpp"

#include "ops/tensor/storage.hpp"
#include "support/error.hpp"

namespace opgate::runtime {

TensorDesc desc_of(const TensorSpec& spec) {
  TensorDesc desc{parse_dtype(spec.dtype), spec.shape, parse_layout(spec.layout)};
  check_desc(desc, true);
  return desc;
}

Attrs attrs_of(const Attributes& attributes) {
  Attrs attrs;
  for (const auto& [name, attribute] : attributes) {
    attrs.set(name, std::visit([](const auto& value) { return AttrValue(value); }, attribute));
  }
  return attrs;
}

Bytes storage_of(const TensorDesc& desc, const HostData& values) {
  opgate::Tensor dense(desc.dtype, desc.shape);
  if (values.bytes.size() != dense.bytes().size()) {
    fail("{} takes {} bytes of values, not {}", to_string(desc), dense.bytes().size(), values.bytes.size());
  }
  std::ranges::copy(values.bytes, dense.bytes().begin());
  Bytes storage(desc.storage_bytes());
  scatter(dense, desc, storage);
  return storage;
}

Bytes dense_values(const TensorDesc& desc, const Bytes& storage, size_t width) {
  if (width != size_of(desc.dtype)) fail("{} can't be read as numbers of {} bytes", to_string(desc), width);
  const opgate::Tensor dense = gather(desc, storage);
  return {dense.bytes().begin(), dense.bytes().end()};
}

}  // namespace opgate::runtime
