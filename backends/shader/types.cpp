#include "backends/shader/types.hpp"

#include <algorithm>

namespace opgate::vulkan {
namespace {

constexpr size_t kMaxBlockScalars = 16384;
constexpr int64_t kMaxPackedCount = int64_t{1} << 30;

/// Where a part of a block lies. A matrix's steps come from the struct member that holds it.
struct Place {
  std::string name;
  uint32_t offset = 0;
  uint32_t matrix_stride = 0;
  bool row_major = false;

  Place at(const std::string& suffix, uint32_t step) const {
    return {name + suffix, offset + step, matrix_stride, row_major};
  }
};

std::string subscript(int64_t index) { return "[" + std::to_string(index) + "]"; }

void flatten(const Module& module, uint32_t id, const Place& place, Block& block);

void flatten_struct(const Module& module, const Instruction& type, const Place& place, Block& block) {
  for (uint32_t member = 0; member + 1 < type.operands.size(); ++member) {
    const auto decoration = [&](Decoration which) { return module.decoration(type[0], which, member); };
    Place inner = place.at((place.name.empty() ? "" : ".") + module.name(type[0], member),
                           decoration(Decoration::offset).value_or(0));
    inner.matrix_stride = decoration(Decoration::matrix_stride).value_or(0);
    inner.row_major = decoration(Decoration::row_major).has_value();
    flatten(module, type[member + 1], inner, block);
  }
}

void flatten(const Module& module, uint32_t id, const Place& place, Block& block) {
  const Instruction type = module.definition(id);
  const auto repeat = [&](int64_t count, uint32_t stride, const auto& suffix) {
    for (int64_t i = 0; i < std::min<int64_t>(count, kMaxBlockScalars); ++i) {
      if (block.scalars.size() >= kMaxBlockScalars) return;
      flatten(module, type[1], place.at(suffix(i), static_cast<uint32_t>(i) * stride), block);
    }
  };
  switch (type.opcode) {
    case Opcode::type_struct: return flatten_struct(module, type, place, block);
    case Opcode::type_runtime_array: return;
    case Opcode::type_array:
      return repeat(module.integer(type[2]), module.decoration(id, Decoration::array_stride).value_or(0),
                    subscript);
    case Opcode::type_matrix: {
      const uint32_t element = scalar_of(module, module.definition(type[1])[1]).bytes;
      return repeat(type[2], place.row_major ? element : place.matrix_stride, subscript);
    }
    case Opcode::type_vector:
      return repeat(type[2], place.row_major ? place.matrix_stride : scalar_of(module, type[1]).bytes,
                    [](int64_t lane) { return std::string{'.', "xyzw"[lane % 4]}; });
    default: break;
  }
  Scalar& scalar = block.scalars.emplace_back(scalar_of(module, id));
  scalar.name = place.name;
  scalar.offset = place.offset;
  block.bytes = std::max(block.bytes, scalar.offset + scalar.bytes);
}

}  // namespace

Scalar scalar_of(const Module& module, uint32_t type) {
  const Instruction definition = module.definition(type);
  switch (definition.opcode) {
    case Opcode::type_float: return {.kind = ScalarKind::floating, .bytes = definition[1] / 8};
    case Opcode::type_int:
      return {.kind = definition[2] != 0 ? ScalarKind::signed_integer : ScalarKind::unsigned_integer,
              .bytes = definition[1] / 8};
    case Opcode::type_pointer: return {.kind = ScalarKind::unsigned_integer, .bytes = 8};
    default: return {.kind = ScalarKind::boolean, .bytes = 4};
  }
}

Block block_of(const Module& module, uint32_t type) {
  Block block;
  flatten(module, type, {}, block);
  return block;
}

int64_t packed_bytes(const Module& module, uint32_t type) {
  const Instruction definition = module.definition(type);
  const auto times = [&](int64_t count) {
    return std::clamp<int64_t>(count, 0, kMaxPackedCount) *
           std::min(packed_bytes(module, definition[1]), kMaxPackedCount);
  };
  switch (definition.opcode) {
    case Opcode::type_array: return times(module.integer(definition[2]));
    case Opcode::type_vector:
    case Opcode::type_matrix: return times(definition[2]);
    case Opcode::type_struct: {
      int64_t sum = 0;
      for (const uint32_t member : definition.operands.subspan(1)) {
        sum += std::min(packed_bytes(module, member), kMaxPackedCount);
      }
      return sum;
    }
    default: return scalar_of(module, type).bytes;
  }
}

}  // namespace opgate::vulkan
