#include "ops/tensor/blocks.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>
#include <utility>

#include "ops/tensor/float_format.hpp"
#include "ops/tensor/storage.hpp"
#include "support/error.hpp"
#include "support/os/parallel.hpp"

namespace opgate {
namespace {

/// `fill(random, bytes)` writes one block.
template <class FillBlock>
Tensor tensor_of_blocks(const ElementFormat& format, const Shape& shape, Random random,
                        const FillBlock& fill) {
  Bytes bytes(format.bytes_for(numel(shape)));
  parallel_for(numel(shape) / format.block_elements, format.block_elements, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      Random own(random.at(block));
      fill(own, &bytes[block * format.block_bytes]);
    }
  });
  return from_blocks(format, shape, std::move(bytes));
}

/// The codes whose levels `wanted` accepts.
template <class Wanted>
std::vector<uint8_t> codes_where(const CodeField& field, const Wanted& wanted) {
  std::vector<uint8_t> codes;
  for (int code = 0; code < field.codes; ++code) {
    if (wanted(field.level(code))) codes.push_back(code);
  }
  return codes;
}

double largest_level(const CodeField& field) {
  return field ? std::max(-field.lowest(), field.highest()) : 1;
}

/// The codes from which each field of a block is drawn.
struct CodeChoices {
  std::vector<uint8_t> codes;
  std::vector<uint8_t> sub_scales;
  std::vector<uint8_t> sub_minimums;

  Block draw(const BlockScheme& scheme, Random& random) const {
    Block block;
    draw_each(random, codes, std::span(block.codes).first(scheme.elements));
    draw_each(random, sub_scales, std::span(block.sub_scales).first(scheme.groups()));
    draw_each(random, sub_minimums, std::span(block.sub_minimums).first(scheme.groups()));
    return block;
  }

  static void draw_each(Random& random, const std::vector<uint8_t>& choices, std::span<uint8_t> into) {
    uint64_t bits = 0;
    for (size_t index = 0; index < into.size() && !choices.empty(); ++index, bits >>= 16) {
      if (index % 4 == 0) bits = random.next();
      into[index] = choices[(bits & 0xffff) * choices.size() >> 16];
    }
  }
};

double with_random_sign(Random& random, const FloatField& field, double size) {
  return field.type != FloatField::Type::half_e8m0 && random.chance(0.5) ? -size : size;
}

/// Draws the blocks of `random_blocks`, for a format whose layout is known.
class BlockDrawer {
 public:
  BlockDrawer(const BlockScheme& scheme, ScaleSpread spread, double size)
      : scheme_(scheme), spread_(spread), size_(size) {
    // Where the format has no float scale, the codes that act as one must bring the values near `size`.
    const bool limited = spread == ScaleSpread::even && !scheme.scale;
    const double most = size / largest_level(scheme.codes);
    all_.codes = codes_where(scheme.codes, [&](double level) {
      if (!scheme.is_float() || spread == ScaleSpread::edges) return true;
      return std::abs(level) <= (limited ? size : scheme.codes.highest());
    });
    all_.sub_scales = codes_where(scheme.sub_scales, [&](double level) {
      return !limited || (level <= std::max(most, 0x1p-8) && level >= std::min(most, 128.0) / 8);
    });
    all_.sub_minimums = codes_where(scheme.sub_minimums, [](double) { return true; });
    extremes_ = {ends_of(scheme.codes), ends_of(scheme.sub_scales), ends_of(scheme.sub_minimums)};
  }

  Block draw(Random& random) const {
    const bool extreme = spread_ == ScaleSpread::edges && scheme_.elements > 2 && random.chance(0.4);
    Block block = (extreme ? extremes_ : all_).draw(scheme_, random);
    // One code for the whole block makes its sum of codes as large as it can be.
    if (extreme && random.chance(0.5)) block.codes.fill(block.codes[0]);
    const double reach = largest_level(scheme_.codes) * largest_level(scheme_.sub_scales);
    if (scheme_.scale) block.scale = draw_scale(random, scheme_.scale, size_ / reach);
    if (scheme_.minimum) {
      block.minimum = draw_scale(random, scheme_.minimum, size_ / 2 / largest_level(scheme_.sub_minimums));
      // In real weights the minimum centres the values, so the two terms cancel.
      if (spread_ == ScaleSpread::even && random.chance(0.75))
        block.minimum = std::copysign(block.minimum, block.scale);
    }
    // The sums must be those of the scale as it is stored.
    if (scheme_.sums_byte != 0) block.scale = round_to(DType::f16, std::clamp(block.scale, -15.0, 15.0));
    if (scheme_.scale.type == FloatField::Type::f32) block.scale *= 1 + random.unit() / 1024;
    return block;
  }

 private:
  static std::vector<uint8_t> ends_of(const CodeField& field) {
    return codes_where(field, [&](double level) {
      return level == 0 || level == field.lowest() || level == field.highest();
    });
  }

  double draw_scale(Random& random, const FloatField& field, double even_size) const {
    double size = std::clamp(even_size, 0x1p-22, 65504.0) * (0.25 + 0.75 * random.unit());
    if (spread_ == ScaleSpread::wide) {
      const double significand = 1 + random.unit() * 0.999;
      size = std::ldexp(significand, static_cast<int>(random.between(-14, 15)));
    }
    if (spread_ == ScaleSpread::edges && random.chance(0.7)) {
      size = field.type == FloatField::Type::half_e8m0
                 ? random.pick({0x1p-128, 0x1p-127, 0x1p-126, 0x1p-125, 0x1p-25, 0.5, 1.0, 0x1p17, 0x1p100})
                 : random.pick({0.0, 0x1p-24, 0x1.ff8p-15, 0x1p-14, 0x1.ffcp-1, 1.0, 0x1.004p0, 65504.0});
    }
    return with_random_sign(random, field, size);
  }

  const BlockScheme& scheme_;
  ScaleSpread spread_;
  double size_;
  CodeChoices all_;
  CodeChoices extremes_;
};

/// Draws random bytes until they decode to values of a fitting size.
void draw_foreign_block(const ElementFormat& format, Random& random, double least, double most,
                        std::byte* bytes) {
  std::vector<double> values(static_cast<size_t>(format.block_elements));
  for (int attempt = 0; attempt < 100000; ++attempt) {
    for (size_t at = 0; at < format.block_bytes; at += 8) {
      const uint64_t bits = random.next();
      std::memcpy(bytes + at, &bits, std::min<size_t>(8, format.block_bytes - at));
    }
    format.decode(bytes, values);
    const auto fits = [&](double value) { return std::abs(value) <= most; };
    const auto is_large = [&](double value) { return std::abs(value) >= least; };
    // A format may have no scale, so after many attempts any finite block will do.
    if (attempt == 1000) std::tie(least, most) = std::pair(0.0, 0x1p60);
    if (std::ranges::all_of(values, fits) && std::ranges::any_of(values, is_large)) return;
  }
  fail("no random block of {} decodes to finite values", format.name);
}

/// A power of two, of at most `most` and at most 4.
double small_power_of_two(Random& random, double most) {
  return std::ldexp(1.0, static_cast<int>(random.between(0, std::clamp(std::ilogb(most), 0, 2))));
}

double largest_chosen(const CodeField& field, const std::vector<uint8_t>& codes) {
  double most = 1;
  for (const uint8_t code : codes) most = std::max(most, std::abs(field.level(code)));
  return most;
}

}  // namespace

std::optional<BlockFields> fields_of(const ElementFormat& format, const Tensor& tensor) {
  if (format.scheme == nullptr || format.scheme->is_float()) return std::nullopt;
  if (tensor.blocks().size() != format.bytes_for(tensor.numel())) return std::nullopt;
  const BlockScheme& scheme = *format.scheme;
  const auto groups = static_cast<size_t>(tensor.numel() / scheme.group);
  BlockFields fields{scheme.group, scheme.codes.offset, std::vector<int16_t>(tensor.numel()),
                     std::vector<double>(groups), std::vector<double>(scheme.minimum ? groups : 0)};
  std::array<int16_t, 256> levels{};
  for (int code = 0; code < scheme.codes.codes; ++code)
    levels[code] = static_cast<int16_t>(scheme.codes.level(code));
  parallel_for(tensor.numel() / scheme.elements, scheme.elements, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      const Block block = unpack_block(scheme, &tensor.blocks()[at * scheme.bytes]);
      for (int index = 0; index < scheme.elements; ++index)
        fields.codes[at * scheme.elements + index] = levels[block.codes[index]];
      for (int group = 0; group < scheme.groups(); ++group) {
        fields.scales[at * scheme.groups() + group] = group_scale(scheme, block, group);
        if (scheme.minimum)
          fields.minimums[at * scheme.groups() + group] = group_minimum(scheme, block, group);
      }
    }
  });
  return fields;
}

std::vector<const ElementFormat*> weight_formats() {
  std::vector<const ElementFormat*> formats;
  for (const ElementFormat& format : element_formats()) {
    const BlockScheme* scheme = format.scheme;
    if (scheme != nullptr && scheme->rule != ScaleRule::none && scheme->sums_byte == 0)
      formats.push_back(&format);
  }
  return formats;
}

Tensor random_blocks(const ElementFormat& format, const Shape& shape, Random random, ScaleSpread spread,
                     double size) {
  if (format.scheme == nullptr) {
    const bool even = spread == ScaleSpread::even;
    return tensor_of_blocks(format, shape, random, [&](Random& own, std::byte* bytes) {
      draw_foreign_block(format, own, even ? size / 16 : 0, even ? 2 * size : 0x1p30, bytes);
    });
  }
  const BlockDrawer drawer(*format.scheme, spread, size);
  return tensor_of_blocks(format, shape, random, [&](Random& own, std::byte* bytes) {
    pack_block(*format.scheme, drawer.draw(own), bytes);
  });
}

int64_t least_exact_limit(const ElementFormat& format) {
  if (format.scheme == nullptr || format.scheme->is_float()) return 1;
  const BlockScheme& scheme = *format.scheme;
  return static_cast<int64_t>(largest_level(scheme.codes)) + scheme.codes.offset + (scheme.minimum ? 1 : 0);
}

Tensor exact_blocks(const ElementFormat& format, const Shape& shape, Random random, int64_t limit,
                    double unit) {
  if (format.scheme == nullptr) return random_blocks(format, shape, random, ScaleSpread::even);
  const BlockScheme& scheme = *format.scheme;
  const auto budget = static_cast<double>(std::max(limit, least_exact_limit(format)));
  const double reach = largest_level(scheme.codes) + scheme.codes.offset;
  const double most_scale = std::max(1.0, std::floor(budget * (scheme.minimum ? 0.75 : 1) / reach));
  const double most_minimum = std::min(budget - most_scale * reach, 2047.0);
  const auto multiple_within = [](double step, double most) {
    return [=](double level) {
      return level != 0 && std::fmod(level, step) == 0 && std::abs(level) <= most * step;
    };
  };
  CodeChoices choices{codes_where(scheme.codes, [](double) { return true; }),
                      codes_where(scheme.sub_scales, multiple_within(scheme.scale ? 1 : unit, most_scale)),
                      codes_where(scheme.sub_minimums, [&](double level) { return level <= most_minimum; })};
  if (scheme.is_float()) choices.codes = codes_where(scheme.codes, multiple_within(unit, budget));
  const double scale_room = most_scale / largest_chosen(scheme.sub_scales, choices.sub_scales);
  const double minimum_room = most_minimum / largest_chosen(scheme.sub_minimums, choices.sub_minimums);
  return tensor_of_blocks(format, shape, random, [&](Random& own, std::byte* bytes) {
    Block block = choices.draw(scheme, own);
    if (scheme.scale)
      block.scale = with_random_sign(own, scheme.scale, small_power_of_two(own, scale_room) * unit);
    if (scheme.minimum) {
      const double size = scheme.sub_minimums
                              ? small_power_of_two(own, minimum_room)
                              : static_cast<double>(own.between(1, static_cast<int64_t>(most_minimum)));
      block.minimum = with_random_sign(own, scheme.minimum, size * unit);
    }
    pack_block(scheme, block, bytes);
  });
}

}  // namespace opgate
