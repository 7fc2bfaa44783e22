// Converts between an image's format and the four 32-bit components that a shader sees.
#include <array>
#include <cstring>

#include "backends/interpreter/execute/machine.hpp"

namespace opgate::interpreter {
namespace {

uint32_t extended(uint32_t value, uint32_t bytes, bool is_signed) {
  const uint32_t spare = 32 - 8 * bytes;
  return is_signed ? static_cast<uint32_t>(static_cast<int32_t>(value << spare) >> spare)
                   : value << spare >> spare;
}

}  // namespace

void Machine::load_texels(const Instruction& instruction, const Slot* results, const Target& target,
                          Lanes lanes) {
  const ImageShape& image = *target.memory->image();
  const auto bytes = static_cast<uint32_t>(size_of(image.dtype));
  const Format format = image.dtype == DType::f16 ? Format::f16 : Format::f32;
  const bool real = image.dtype == DType::f16 || image.dtype == DType::f32;
  for (uint32_t channel = 0; channel < 4; ++channel) {
    const Slot slot = results[channel];
    uint32_t* values = rows_[slot];
    if (channel >= image.channels) {
      for (const uint16_t lane : lanes)
        values[lane] = channel < 3 ? 0 : real ? static_cast<uint32_t>(real_to_bits(Format::f32, 1)) : 1;
      continue;
    }
    load_word(instruction.detail, target, lanes, {channel * bytes, bytes}, slot);
    if (bytes == 4 && !(real && rules_[format].flush)) continue;
    for (const uint16_t lane : lanes) {
      const bool is_signed = is_signed_integer(image.dtype);
      values[lane] = real ? static_cast<uint32_t>(real_to_bits(
                                Format::f32, real_from_bits(format, values[lane], rules_[format].flush)))
                          : extended(values[lane], bytes, is_signed);
      if (tainted_[slot] == 0) continue;
      uint32_t& undefined = undefined_row(slot)[lane];
      undefined = real && undefined != 0 ? ~0U : extended(undefined, bytes, is_signed);
    }
  }
}

void Machine::store_texels(const Instruction& instruction, const Slot* data, const Target& target,
                           Lanes lanes) {
  const Access& access = program_.accesses[instruction.detail];
  Memory& memory = *target.memory;
  const ImageShape& image = *memory.image();
  const auto bytes = static_cast<uint32_t>(size_of(image.dtype));
  const Format format = image.dtype == DType::f16 ? Format::f16 : Format::f32;
  const bool converts = image.dtype == DType::f16 || (image.dtype == DType::f32 && rules_[format].flush);
  for (const uint16_t lane : lanes) {
    const auto at = static_cast<size_t>(offsets_[lane]);
    std::array<std::byte, 16> texel{};
    for (uint32_t channel = 0; channel < image.channels; ++channel) {
      Tracked value = as_stored(tracked(data + channel, false, lane), lane, true);
      const auto word = static_cast<uint32_t>(value.bits.value);
      if (converts) {
        value.bits = {real_to_bits(format, real_from_bits(Format::f32, word), rules_[format]),
                      value.bits.undefined != 0 ? ~0U : 0};
      } else if (value.bits.undefined == 0 && extended(word, bytes, is_signed_integer(image.dtype)) != word) {
        value = {{word, ~0U}, inspector_.made(Cause::texel_range, "", spot(access.site, lane))};
      }
      std::memcpy(&texel[channel * bytes], &value.bits.value, bytes);
      set_memory_undefined(access, target, at + channel * bytes, bytes, value, lane);
    }
    const uint32_t size = bytes * image.channels;
    record_write(instruction.detail, target, at, size, lane,
                 std::memcmp(&memory.bytes()[at], texel.data(), size) == 0);
    std::memcpy(&memory.bytes()[at], texel.data(), size);
  }
}

}  // namespace opgate::interpreter
