#include "backends/interpreter/abilities.hpp"

#include <limits>

#include "backends/interpreter/code/operation.hpp"
#include "backends/shader/compile.hpp"

namespace opgate::interpreter {

shader::Abilities abilities_of(const Behaviour& device) {
  using shader::DescriptorKind;
  // The first of each pair is from the table "Required Limits" of Vulkan 1.2.
  const auto limit = [&](int64_t minimum, int64_t large) { return device.minimum_limits ? minimum : large; };
  shader::Abilities has;
  has.traits.subgroup_size = device.subgroup_size;
  has.traits.subgroup_arithmetic = true;
  has.traits.subgroup_size_control = device.other_subgroup_sizes;
  has.traits.shared_memory = limit(16384, 65536);
  has.traits.max_invocations = limit(128, kMaxLanes);
  if (shader::compiles_matrices() && !device.minimum_limits) {
    has.traits.matrix_tiles = {{16, 16, 16, DType::f16, DType::f32}, {16, 16, 16, DType::f16, DType::f16},
                               {16, 8, 16, DType::f16, DType::f32},  {16, 8, 16, DType::f16, DType::f16},
                               {16, 16, 32, DType::i8, DType::i32},  {16, 16, 32, DType::u8, DType::u32}};
  }
  has.max_workgroup = {limit(128, kMaxLanes), limit(128, kMaxLanes), limit(64, kMaxLanes)};
  has.min_subgroup_size = device.other_subgroup_sizes ? 4 : device.subgroup_size;
  has.max_subgroup_size = device.other_subgroup_sizes ? 128 : device.subgroup_size;
  has.max_subgroups = kMaxLanes;
  has.max_push_constants = limit(128, 256);
  has.max_uniform_range = limit(16384, 65536);
  has.max_storage_range = limit(int64_t{1} << 27, std::numeric_limits<int32_t>::max());
  has.max_descriptors = {
      {DescriptorKind::sampler, limit(16, 1024)},        {DescriptorKind::combined_sampler, limit(16, 1024)},
      {DescriptorKind::sampled_image, limit(16, 1024)},  {DescriptorKind::storage_image, limit(4, 1024)},
      {DescriptorKind::uniform_buffer, limit(12, 1024)}, {DescriptorKind::storage_buffer, limit(4, 1024)}};
  has.max_extent_2d = limit(4096, 32768);
  has.max_extent_3d = limit(256, 16384);
  has.views_3d_as_2d = true;
  for (const DType dtype : kAllDTypes.list()) {
    if (size_of(dtype) <= 4) has.texture_dtypes = has.texture_dtypes | DTypeSet{dtype};
  }
  has.robustness = Robustness::zero;
  return has;
}

}  // namespace opgate::interpreter
