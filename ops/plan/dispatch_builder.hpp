#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "ops/graph/attrs.hpp"
#include "ops/plan/plan.hpp"
#include "ops/tensor/view.hpp"

namespace opgate {

/// Builds a dispatch of an embedded shader that uses glsl/tensor.glsl. Binding 0 is the block `params`,
/// and the tensors follow from 1. Call the methods in the order of the block's members.
class DispatchBuilder {
 public:
  DispatchBuilder(std::string kernel, std::string shader_path);

  DispatchBuilder& define(const std::string& name, std::string value = "1");
  DispatchBuilder& specialize(uint32_t id, Field value);
  DispatchBuilder& subgroup_size(uint32_t size);

  /// Takes the next binding, and defines NAME_dtype, NAME_kind and the like for `INPUT(slot, NAME)` or
  /// `OUTPUT(slot, NAME)`. It adds no member to `params`.
  DispatchBuilder& bind(const std::string& name, Binding binding, const TensorDesc& desc);
  /// Takes the next binding for an operand that is absent.
  DispatchBuilder& bind_dummy();
  /// Calls `bind`, and then adds the member `Tensor NAME`, which an image needs.
  DispatchBuilder& tensor(const std::string& name, Binding binding, const TensorDesc& desc, const View& view);
  DispatchBuilder& tensor(const std::string& name, Binding binding, const TensorDesc& desc);

  /// Adds only a `Tensor` member. Dims that are contiguous with each other are merged.
  DispatchBuilder& view(const TensorDesc& desc, const View& view);
  DispatchBuilder& u32(int64_t value);
  DispatchBuilder& i32(int64_t value);
  DispatchBuilder& f32(double value);
  /// Adds an attribute as a member of type `VALUE(dtype)`, the type in which shaders hold `dtype`.
  DispatchBuilder& scalar(DType dtype, const AttrValue& value);

  /// Ends the dispatch with this grid.
  Dispatch grid(Grid workgroups);
  /// Ends the dispatch with at least `count` workgroups. More than 65,535 are spread over two dims. The
  /// shader numbers them with `workgroup_index()` and skips the extra ones.
  Dispatch workgroups(int64_t count);
  /// Ends it with the grid that glsl/each_element.glsl needs for this output.
  Dispatch each_element(const TensorDesc& output);

 private:
  DispatchBuilder& add(Field field);

  Dispatch dispatch_;
};

/// Replaces the dtype by the unsigned integer of the same width, for a kernel that only moves elements. One
/// pipeline then serves every dtype of that width. A texture keeps its dtype, because its format depends on
/// it.
TensorDesc as_bits(TensorDesc desc);

}  // namespace opgate
