#include "ops/tensor/blocks.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "ops/tensor/float_format.hpp"
#include "ops/tensor/quantise_rule.hpp"
#include "ops/tensor/storage.hpp"
#include "support/error.hpp"

namespace opgate {
namespace {

std::vector<const ElementFormat*> formats_with_scales() {
  std::vector<const ElementFormat*> formats = weight_formats();
  formats.insert(formats.end(), {&parse_format("q8_1"), &parse_format("q8_K")});
  return formats;
}

/// Judges blocks for one block of values.
struct Quantised {
  Quantised(std::string_view name, std::vector<double> given)
      : scheme(*parse_format(name).scheme), values(std::move(given)) {
    values.resize(scheme.elements);
    for (const double value : values) bounds.push_back({value, value});
    block = quantise_block(scheme, values.data());
  }

  size_t wrong(const Block& other, QuantiseSlack slack = {}) const {
    Bytes bytes(scheme.bytes);
    pack_block(scheme, other, bytes.data());
    return QuantiseRule(scheme, bounds, slack).wrong_elements(bytes.data()).count();
  }
  size_t wrong_with_level(int index, double level) const {
    Block other = block;
    other.codes[index] = scheme.codes.nearest(level);
    return wrong(other);
  }

  const BlockScheme& scheme;
  std::vector<double> values;
  std::vector<Bounds> bounds;
  Block block;
};

TEST(Blocks, FieldsGiveTheDecodedValuesAndPackToTheSameBytes) {
  for (const ElementFormat* format : formats_with_scales()) {
    SCOPED_TRACE(format->name);
    const Tensor tensor = random_blocks(*format, {8, 256}, Random(1), ScaleSpread::even);
    const BlockFields fields = fields_of(*format, tensor).value();
    for (int64_t index = 0; index < tensor.numel(); ++index) {
      const int64_t group = index / fields.group;
      const double minimum = fields.minimums.empty() ? 0 : fields.minimums[group];
      ASSERT_EQ(static_cast<float>(fields.scales[group] * fields.codes[index] - minimum), tensor.real(index));
      ASSERT_LT(std::abs(tensor.real(index)), 2);
    }
    Bytes packed(format->block_bytes);
    pack_block(*format->scheme, unpack_block(*format->scheme, tensor.blocks().data()), packed.data());
    EXPECT_TRUE(std::ranges::equal(packed, tensor.blocks().first(packed.size())));
  }
}

TEST(Blocks, ExactBlocksHoldEveryCodeAndStayWithinTheirLimit) {
  for (const ElementFormat* format : formats_with_scales()) {
    for (const int64_t limit : {1, 300, 16384}) {
      SCOPED_TRACE(fmt::format("{} {}", format->name, limit));
      const Tensor tensor = exact_blocks(*format, {16, 256}, Random(2), limit, 0.25);
      const BlockFields fields = fields_of(*format, tensor).value();
      for (int64_t index = 0; index < tensor.numel(); ++index) {
        const double scale = std::abs(fields.scales[index / fields.group]);
        const double minimum = fields.minimums.empty() ? 0 : std::abs(fields.minimums[index / fields.group]);
        ASSERT_TRUE(scale > 0 && std::fmod(scale, 0.25) == 0 && std::fmod(minimum, 0.25) == 0);
        ASSERT_LE(4 * (scale * (std::abs(fields.codes[index]) + fields.code_offset) + minimum),
                  std::max(limit, least_exact_limit(*format)));
      }
      // fp4 has two codes for zero.
      EXPECT_GE(std::ssize(std::set(fields.codes.begin(), fields.codes.end())),
                format->scheme->codes.codes - (format->name.ends_with("fp4") ? 1 : 0));
    }
  }
}

TEST(QuantiseRule, BothCodesPassAtATieAndOnlyTheNearestElsewhere) {
  const Quantised q4("q4_0", {-8, 2.5, 2.501, -3.2, 7.9});
  EXPECT_EQ(q4.block.scale, 1);
  EXPECT_EQ(q4.wrong_with_level(1, 2) + q4.wrong_with_level(1, 3), 0);
  EXPECT_EQ(q4.wrong_with_level(1, 1), 1);
  EXPECT_EQ(q4.wrong_with_level(2, 2), 1);
  EXPECT_EQ(q4.wrong_with_level(3, -4), 1);
  EXPECT_EQ(q4.wrong_with_level(4, 7), 0);
  EXPECT_EQ(q4.wrong_with_level(4, -8), 1);
}

TEST(QuantiseRule, EitherSignOfTheScalePassesOnlyForOppositeExtremes) {
  EXPECT_EQ(Quantised("q4_0", {8, -8, 3}).wrong(Quantised("q4_0", {7.9, -8, 3}).block), 0);
  EXPECT_EQ(Quantised("q4_0", {8, -7.999, 3}).wrong(Quantised("q4_0", {7.9, -8, 3}).block), 32);
}

TEST(QuantiseRule, AScaleMayBeRoundedTheOtherWayOnlyUnderVulkanMath) {
  const Quantised q8("q8_0", {1, 0.3});
  Block up = q8.block;
  up.scale = round_to(DType::f16, q8.block.scale, Rounding::up);
  ASSERT_NE(up.scale, round_to(DType::f16, q8.block.scale));
  EXPECT_EQ(q8.wrong(up), 32);
  EXPECT_EQ(q8.wrong(up, {.rounds_either_way = true}), 0);
  up.scale += ulp(DType::f16, up.scale);
  EXPECT_EQ(q8.wrong(up, {.rounds_either_way = true}), 32);
}

TEST(QuantiseRule, OurOwnBlocksPassAndFailWithAnyOtherCodeOrNoScale) {
  for (const ElementFormat* format : formats_with_scales()) {
    SCOPED_TRACE(format->name);
    Random random(3);
    std::vector<double> values(256);
    for (double& value : values) value = static_cast<float>(2 * random.unit() - 0.9);
    const Quantised own(format->name, values);
    EXPECT_EQ(own.wrong(own.block), 0);
    const CodeField& codes = own.scheme.codes;
    for (int code = 0; code < codes.codes; ++code) {
      const double level = codes.level(code);
      EXPECT_EQ(own.wrong_with_level(5, level) == 0, level == codes.level(own.block.codes[5])) << code;
    }
    Block empty = own.block;
    empty.scale = 0;
    empty.sub_scales = {};
    EXPECT_EQ(own.wrong(empty), own.scheme.elements);
  }
}

TEST(ForeignFormats, AreDecodedOnlyWhileAPluginProvidesTheDecoder) {
  const ElementFormat& format = parse_format("Mine:4:3");
  EXPECT_FALSE(format.decodes());
  EXPECT_THROW(from_blocks(format, {4}, Bytes(3)), Error);
  const auto decode = [](const std::byte* blocks, std::span<float> values) {
    for (size_t at = 0; at < values.size(); ++at)
      values[at] = std::ldexp(1.0F, std::to_integer<int>(blocks[at / 4 * 3]) - 128);
  };
  EXPECT_EQ(&provide_decoder("mine", 4, 3, decode), &format);
  const Tensor tensor = random_blocks(format, {40}, Random(4), ScaleSpread::even);
  for (int64_t index = 0; index < 40; ++index) EXPECT_NEAR(tensor.real(index), 1.03, 0.97);
  provide_decoder("mine", 4, 3, {});
  EXPECT_FALSE(format.decodes());
  EXPECT_THROW(provide_decoder("iq2_xxs", 256, 60, decode), Error);
  for (const char* text : {"mine:4", "mine:0:3", ":4:3", "mine:4:x"})
    EXPECT_THROW(parse_format(text), Error) << text;
}

}  // namespace
}  // namespace opgate
