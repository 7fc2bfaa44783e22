#include "backends/shader/types.hpp"

#include <algorithm>

namespace opgate::shader {
namespace {

constexpr size_t kMaxBlockScalars = 16384;
/// Offsets stop growing here, so that they can't wrap. Such a block is past every device's limit.
constexpr uint64_t kMaxOffset = uint64_t{1} << 31;
constexpr int64_t kMaxPackedCount = int64_t{1} << 30;

/// The name and offset of a part of a block. A matrix's layout comes from the struct member that holds it.
struct Place {
  std::string name;
  uint32_t offset = 0;
  uint32_t matrix_stride = 0;
  bool row_major = false;

  Place at(const std::string& suffix, uint64_t step) const {
    return {name + suffix, static_cast<uint32_t>(std::min(offset + step, kMaxOffset)), matrix_stride,
            row_major};
  }
};

std::string subscript(int64_t index) { return "[" + std::to_string(index) + "]"; }

void flatten(const Module& module, uint32_t id, const Place& place, Block& block);

void flatten_struct(const Module& module, const Instruction& type, const Place& place, Block& block) {
  for (uint32_t member = 0; member + 1 < type.operands.size(); ++member) {
    const auto decoration = [&](spv::Decoration which) { return module.decoration(type[0], which, member); };
    Place inner = place.at((place.name.empty() ? "" : ".") + module.name(type[0], member),
                           decoration(spv::Decoration::Offset).value_or(0));
    inner.matrix_stride = decoration(spv::Decoration::MatrixStride).value_or(0);
    inner.row_major = decoration(spv::Decoration::RowMajor).has_value();
    flatten(module, type[member + 1], inner, block);
  }
}

void flatten(const Module& module, uint32_t id, const Place& place, Block& block) {
  const Instruction& type = module.definition(id);
  const auto repeat = [&](int64_t count, uint32_t stride, const auto& suffix) {
    for (int64_t i = 0; i < std::min<int64_t>(count, kMaxBlockScalars); ++i) {
      if (block.scalars.size() >= kMaxBlockScalars) return;
      flatten(module, type[1], place.at(suffix(i), static_cast<uint64_t>(i) * stride), block);
    }
  };
  switch (type.opcode) {
    case spv::Op::OpTypeStruct: return flatten_struct(module, type, place, block);
    case spv::Op::OpTypeRuntimeArray: return;
    case spv::Op::OpTypeArray:
      return repeat(module.integer(type[2]), module.decoration(id, spv::Decoration::ArrayStride).value_or(0),
                    subscript);
    case spv::Op::OpTypeMatrix: {
      const uint32_t element = scalar_of(module, module.definition(type[1])[1]).bytes;
      return repeat(type[2], place.row_major ? element : place.matrix_stride, subscript);
    }
    case spv::Op::OpTypeVector:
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
  const Instruction& definition = module.definition(type);
  switch (definition.opcode) {
    case spv::Op::OpTypeFloat: return {.kind = ScalarKind::floating, .bytes = definition[1] / 8};
    case spv::Op::OpTypeInt:
      return {.kind = definition[2] != 0 ? ScalarKind::signed_integer : ScalarKind::unsigned_integer,
              .bytes = definition[1] / 8};
    case spv::Op::OpTypePointer:
    case spv::Op::OpTypeUntypedPointerKHR:
      return {.kind = ScalarKind::unsigned_integer, .bytes = 8, .pointer = true};
    default: return {.kind = ScalarKind::boolean, .bytes = 4};
  }
}

Block block_of(const Module& module, uint32_t type) {
  Block block;
  flatten(module, type, {}, block);
  return block;
}

int64_t packed_bytes(const Module& module, uint32_t type) {
  const Instruction& definition = module.definition(type);
  const auto times = [&](int64_t count) {
    return std::clamp<int64_t>(count, 0, kMaxPackedCount) *
           std::min(packed_bytes(module, definition[1]), kMaxPackedCount);
  };
  switch (definition.opcode) {
    case spv::Op::OpTypeArray: return times(module.integer(definition[2]));
    case spv::Op::OpTypeVector:
    case spv::Op::OpTypeMatrix: return times(definition[2]);
    case spv::Op::OpTypeStruct: {
      int64_t sum = 0;
      for (const uint32_t member : definition.operands.subspan(1)) {
        sum += std::min(packed_bytes(module, member), kMaxPackedCount);
      }
      return sum;
    }
    default: return scalar_of(module, type).bytes;
  }
}

}  // namespace opgate::shader
