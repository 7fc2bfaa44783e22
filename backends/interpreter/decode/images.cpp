// Images have one level. Every sampler takes the nearest texel and repeats, as the Vulkan backend's does.
#include <array>
#include <bit>

#include "backends/interpreter/decode/decoder.hpp"

namespace opgate::interpreter {
namespace {

using ImageOperands = spv::ImageOperandsMask;

constexpr uint32_t image_mask(ImageOperands operands) { return static_cast<uint32_t>(operands); }
constexpr uint32_t kOffsetOperands =
    image_mask(ImageOperands::ConstOffset) | image_mask(ImageOperands::Offset);

}  // namespace

/// The value of the first of the wanted image operands that is present, or nothing.
Numbers Decoder::image_operand(const SpirvInstruction& in, size_t mask_at, uint32_t wanted) {
  const uint32_t mask = in[mask_at];
  if ((mask & image_mask(ImageOperands::ConstOffsets)) != 0) refuse("the image operand ConstOffsets");
  if ((mask & wanted) == 0) return {};
  const uint32_t earlier = mask & ((1U << std::countr_zero(mask & wanted)) - 1);
  // Grad is the only one that has two values.
  return numbers(
      in[mask_at + 1 + std::popcount(earlier) + ((earlier & image_mask(ImageOperands::Grad)) != 0 ? 1 : 0)]);
}

Pointer Decoder::image(uint32_t id) {
  Pointer found = pointer(id);
  const SpirvInstruction* declared = &module_.definition(found.pointee->id);
  if (declared->opcode == spv::Op::OpTypeSampledImage) declared = &module_.definition((*declared)[1]);
  const auto dim = spv::Dim{(*declared)[2]};
  if (declared->opcode != spv::Op::OpTypeImage || found.base != Pointer::Base::region ||
      program_.regions.at(found.root).kind != Region::Kind::image ||
      (dim > spv::Dim::Dim3D && dim != spv::Dim::Buffer) || (*declared)[5] != 0 ||
      is_descriptor_array(found)) {
    refuse("a cube image, a multisampled image or an input attachment");
  }
  found.layered = (*declared)[4] != 0 && dim != spv::Dim::Dim3D;
  found.dimensions = (dim == spv::Dim::Dim3D ? 3 : dim == spv::Dim::Dim2D ? 2 : 1) + (found.layered ? 1 : 0);
  return found;
}

Numbers Decoder::image_size(const Pointer& of) {
  Numbers size{b_.fresh(kWord), b_.fresh(kWord), b_.fresh(kWord)};
  b_.emit({.op = Op::region_size, .detail = of.root}, slots_of(size), {});
  return size;
}

Pointer Decoder::texel_at(Pointer of, const Numbers& coordinates) {
  of.base = Pointer::Base::texel;
  for (size_t axis = 0; axis < 3; ++axis)
    of.operands.push_back(axis < of.dimensions ? b_.resize(coordinates.at(axis), kWord, true) : b_.word(0));
  return of;
}

/// The texel of a read, a fetch or a write.
Pointer Decoder::addressed_texel(const SpirvInstruction& in, size_t image_at, size_t mask_at) {
  Pointer texel = texel_at(image(in[image_at]), numbers(in[image_at + 1]));
  texel.coherent |=
      (in[mask_at] & image_mask(ImageOperands::NonPrivateTexel | ImageOperands::VolatileTexel)) != 0;
  const Numbers offset = image_operand(in, mask_at, kOffsetOperands);
  for (size_t axis = 0; axis < offset.size(); ++axis)
    texel.operands.at(axis) =
        b_.integer(Op::add, texel.operands.at(axis), b_.resize(offset[axis], kWord, true));
  // Any level but the first is outside the image.
  for (const Number& level : image_operand(in, mask_at, image_mask(ImageOperands::Lod)))
    texel.operands[0] = b_.select(b_.integer(Op::equal, level, 0), texel.operands[0], b_.word(kNone));
  return texel;
}

Numbers Decoder::read_texel(const Pointer& texel, NumberType component) {
  const bool real = is_real(component.format);
  Numbers result;
  for (int i = 0; i < 4; ++i) result.push_back(b_.fresh(real ? kSingle : kWord));
  emit_access(Op::load, describe_access(texel, Access::Action::load), texel, result, {});
  for (Number& each : result)
    each = real && component.bits != 32 ? b_.convert(each, component)
                                        : b_.resize(each, component, component.is_signed);
  return result;
}

void Decoder::lower_sample(const SpirvInstruction& in) {
  const bool gathers = in.opcode == spv::Op::OpImageGather;
  const Pointer from = image(in[2]);
  const Numbers size = image_size(from);
  const Numbers position = numbers(in[3]);
  const Numbers offset = image_operand(in, gathers ? 5 : 4, kOffsetOperands);
  depends_on({Property::rounding});
  const auto sample = [&](std::array<uint32_t, 3> step) {
    Numbers coordinates;
    for (size_t axis = 0; axis < from.dimensions; ++axis) {
      if (from.layered && axis + 1 == from.dimensions) {
        const Number layer =
            to_integer(b_.real(Op::round_even, {b_.convert(position.at(axis), kSingle)}), kWord, true);
        const Number last = b_.integer(Op::subtract, size[axis], 1);
        coordinates.push_back(b_.integer(Op::min, b_.integer(Op::max_signed, layer, 0), last));
        break;
      }
      Number scaled = b_.real(Op::real_multiply,
                              {b_.convert(position.at(axis), kSingle), b_.convert(size[axis], kSingle)});
      if (gathers) scaled = b_.real(Op::real_subtract, {scaled, b_.real_constant(kSingle, 0.5)});
      Number index =
          b_.integer(Op::add, to_integer(b_.real(Op::floor, {scaled}), kWord, true), step.at(axis));
      if (!offset.empty()) index = b_.integer(Op::add, index, b_.resize(offset.at(axis), kWord, true));
      index = b_.integer(Op::add, b_.integer(Op::remainder_signed, index, size[axis]), size[axis]);
      coordinates.push_back(b_.integer(Op::remainder, index, size[axis]));
    }
    return read_texel(texel_at(from, coordinates), type(in.type).number);
  };
  if (!gathers) {
    define(in, sample({}));
    return;
  }
  constexpr std::array<std::array<uint32_t, 3>, 4> kCorners{{{0, 1}, {1, 1}, {1, 0}, {0, 0}}};
  define_each(in, [&](size_t i) { return sample(kCorners.at(i)).at(literal(in[4])); });
}

bool Decoder::lower_image(const SpirvInstruction& in) {
  switch (in.opcode) {
    case spv::Op::OpImage:
    case spv::Op::OpSampledImage:
      operands_[in.result] = {.type = &type(in.type), .pointer = image(in[2])};
      break;
    case spv::Op::OpImageTexelPointer: {
      Pointer texel = texel_at(image(in[2]), numbers(in[3]));
      texel.pointee = &pointee_of(type(in.type));
      if (texel.pointee->number.bits != 32) refuse("an image atomic that is not 32 bits wide");
      operands_[in.result] = {.type = &type(in.type), .pointer = texel};
      break;
    }
    case spv::Op::OpImageRead:
    case spv::Op::OpImageFetch:
      define(in, read_texel(addressed_texel(in, 2, 4), type(in.type).number));
      break;
    case spv::Op::OpImageWrite: {
      const Pointer texel = addressed_texel(in, 0, 3);
      Numbers data = numbers(in[2]);
      for (Number& each : data) {
        const bool narrow_real = is_real(each.type.format) && each.type.bits != 32;
        each = narrow_real ? b_.convert(each, kSingle) : b_.resize(each, kWord, each.type.is_signed);
      }
      data.resize(4, b_.word(0));
      depends_on({Property::rounding, Property::subnormals});
      emit_access(Op::store, describe_access(texel, Access::Action::store), texel, {}, data);
      break;
    }
    case spv::Op::OpImageSampleExplicitLod:
    case spv::Op::OpImageGather: lower_sample(in); break;
    case spv::Op::OpImageQuerySize:
    case spv::Op::OpImageQuerySizeLod: {
      const Numbers size = image_size(image(in[2]));
      define_each(in, [&](size_t i) { return b_.resize(size.at(i), type(in.type).number, false); });
      break;
    }
    case spv::Op::OpImageQueryLevels: define(in, {b_.constant(type(in.type).number, 1)}); break;
    default: return false;
  }
  return true;
}

}  // namespace opgate::interpreter
