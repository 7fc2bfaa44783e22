#include "backends/library/handle_access.hpp"
#include "backends/library/host.hpp"
#include "backends/vulkan/errors.hpp"
#include "support/error.hpp"

namespace opgate::runtime {
namespace {

/// It is not known yet whether shaders will declare an image as 2D or 3D, so allow both.
std::shared_ptr<vulkan::Resource> create_resource(const Context& context, const TensorDesc& desc) {
  const bool flat = desc.is_texture() && desc.extent()[2] <= 1;
  return vulkan::translated([&] { return device_of(context).create(desc, {.as_2d = flat, .as_3d = true}); });
}

void give_own_memory(const Context& context, vulkan::Resource& resource) {
  vulkan::translated([&] { device_of(context).give_memory(resource); });
}

void give_shared_memory(vulkan::Resource& resource, const vulkan::Memory& memory) {
  const vulkan::MemoryNeed& need = resource.need();
  if (need.bytes > memory->size) {
    fail("{} needs {} bytes, and its allocation has {}", to_string(resource.desc()), need.bytes,
         memory->size);
  }
  if (memory->offset % need.alignment != 0) {
    fail("{} needs an allocation with an alignment of {}", to_string(resource.desc()), need.alignment);
  }
  vulkan::translated([&] { resource.bind(memory, 0, true); });
}

TensorDesc with_shape(TensorDesc desc, const Shape& shape) {
  desc.shape = shape;
  check_desc(desc, true);
  return desc;
}

}  // namespace

vulkan::Resource& Tensor::State::bound() const {
  if (!resource->memory())
    fail("the tensor {} has no memory: bind an allocation to it first", to_string(resource->desc()));
  return *resource;
}

Tensor::Tensor(const Context& context, const TensorSpec& spec) : Tensor(unbound(context, spec)) {
  give_own_memory(context, *state_->resource);
}

Tensor Tensor::unbound(const Context& context, const TensorSpec& spec) {
  return HandleAccess::make<Tensor>(context, create_resource(context, desc_of(spec)));
}

Shape Tensor::shape() const { return state_->resource->desc().shape; }
MemoryNeed Tensor::memory_need() const {
  return {state_->resource->need().bytes, state_->resource->need().alignment};
}
bool Tensor::has_memory() const { return state_->resource->memory() != nullptr; }

void Tensor::bind(const Allocation& allocation) const {
  if (has_memory())
    fail("the tensor {} already has memory, and can't be bound twice", to_string(state_->resource->desc()));
  if (&device_of(HandleAccess::of(allocation).context) != &device_of(state_->context))
    fail("the allocation belongs to another context");
  give_shared_memory(*state_->resource, HandleAccess::of(allocation).memory);
}

void Tensor::write(HostData values) const {
  const vulkan::Resource& resource = state_->bound();
  vulkan::translated(
      [&] { device_of(state_->context).queue().upload(resource, storage_of(resource.desc(), values)); });
}

std::vector<std::byte> Tensor::read_bytes(size_t width) const {
  const vulkan::Resource& resource = state_->bound();
  Bytes storage(resource.host_bytes());
  vulkan::translated([&] { device_of(state_->context).queue().download(resource, storage); });
  return dense_values(resource.desc(), storage, width);
}

void Tensor::resize(const Shape& shape) const {
  vulkan::Resource& resource = *state_->resource;
  const TensorDesc desc = with_shape(resource.desc(), shape);
  if (!resource.fits(desc))
    fail("{} does not fit what the tensor was allocated for: use reallocate", to_string(desc));
  device_of(state_->context).queue().forget(resource);
  resource.reshape(desc);
}

void Tensor::reallocate(const Shape& shape) const {
  const vulkan::Resource& old = *state_->resource;
  auto resource = create_resource(state_->context, with_shape(old.desc(), shape));
  if (old.shared()) {
    give_shared_memory(*resource, old.memory());
  } else if (has_memory()) {
    give_own_memory(state_->context, *resource);
  }
  state_->resource = std::move(resource);
}

}  // namespace opgate::runtime
