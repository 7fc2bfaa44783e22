#include "backends/shader/fields.hpp"

#include <cstring>

#include "ops/tensor/float_format.hpp"
#include "support/error.hpp"

namespace opgate::shader {
namespace {

uint64_t bits_for(const Field& field, const Scalar& scalar, std::span<const uint64_t> addresses) {
  if (field.address) {
    const uint64_t address = addresses[field.address->binding] + field.bits;
    return field.address->part == BufferAddress::Part::high ? address >> 32 : address;
  }
  if (field.type == DType::i32) return static_cast<uint64_t>(int64_t{static_cast<int32_t>(field.bits)});
  if (!is_float(field.type) || size_of(field.type) == scalar.bytes) return field.bits;
  const DType wanted = scalar.bytes == 8 ? DType::f64 : scalar.bytes == 4 ? DType::f32 : DType::f16;
  return encode_float(wanted, decode_float(field.type, field.bits));
}

std::string quoted_name(const Scalar& scalar) {
  return scalar.name.empty() ? fmt::format("the member at byte {}", scalar.offset) : "`" + scalar.name + "`";
}

}  // namespace

void check_field(const Field& field, const Scalar& scalar, std::string_view what) {
  if (field.address && scalar.bytes != (field.address->part == BufferAddress::Part::whole ? 8 : 4)) {
    fail("in {}, {} has {} bits, but its field is {}", what, quoted_name(scalar), 8 * scalar.bytes,
         field.type == DType::u64 ? "a 64-bit address" : "half of an address, for a uvec2");
  }
  if (scalar.pointer && !field.address && field.bits != 0)
    fail("in {}, {} is a buffer reference, so its field must be a tensor's address or 0", what,
         quoted_name(scalar));
  const bool floating = scalar.kind == ScalarKind::floating;
  if (is_float(field.type) == floating) return;
  fail("in {}, {} is {}, but its field is {}", what, quoted_name(scalar),
       floating                             ? "a float"
       : scalar.kind == ScalarKind::boolean ? "a bool"
                                            : "an integer",
       name(field.type));
}

void check_fields(const Fields& fields, const Block& block, std::string_view what) {
  const size_t wanted = block.scalars.size();
  if (fields.size() != wanted) {
    fail("the shader has {} scalars ({} bytes) in {}, but {} {} given{}", wanted, block.bytes, what,
         fields.size(), fields.size() == 1 ? "field is" : "fields are",
         fields.size() < wanted ? "; the first without one is " + quoted_name(block.scalars[fields.size()])
                                : "");
  }
  for (size_t i = 0; i < wanted; ++i) check_field(fields[i], block.scalars[i], what);
}

void pack_field(const Field& field, const Scalar& scalar, std::span<std::byte> bytes,
                std::span<const uint64_t> addresses) {
  const uint64_t bits = bits_for(field, scalar, addresses);
  std::memcpy(&bytes[scalar.offset], &bits, scalar.bytes);
}

void pack_fields(const Fields& fields, const Block& block, std::span<std::byte> bytes,
                 std::span<const uint64_t> addresses) {
  for (size_t i = 0; i < fields.size(); ++i) pack_field(fields[i], block.scalars[i], bytes, addresses);
}

std::set<size_t> addressed_bindings(const Dispatch& dispatch) {
  std::set<size_t> bindings;
  const auto add = [&](const Fields& fields) {
    for (const Field& field : fields) {
      if (field.address) bindings.insert(field.address->binding);
    }
  };
  add(dispatch.recorded.push_constants);
  for (const Fields& fields : dispatch.live.uniforms) add(fields);
  return bindings;
}

}  // namespace opgate::shader
