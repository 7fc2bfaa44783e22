#include "ops/tensor/dtype.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "ops/tensor/float_format.hpp"
#include "ops/tensor/storage.hpp"
#include "support/error.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TensorDesc q8_desc(const Shape& shape, const Layout& layout = {}) {
  return {DType::f32, shape, layout, &parse_format("q8_0")};
}

/// Values that differ from block to block, and that q8_0 has to round.
Tensor wave_tensor(const Shape& shape) {
  Tensor tensor(DType::f32, shape);
  for (int64_t index = 0; index < tensor.numel(); ++index) {
    const int64_t block = index / 32;
    tensor.set_real(index, std::sin(static_cast<double>(index)) * static_cast<double>(1 + block));
  }
  return tensor;
}

TEST(ElementFormats, EveryRowIsFoundByItsNameAndEachDTypeDecodesWhatItEncoded) {
  for (const ElementFormat& format : element_formats()) {
    SCOPED_TRACE(format.name);
    EXPECT_EQ(&parse_format(format.name), &format);
    EXPECT_EQ(&format_of(format.dtype) == &format, !format.is_block());
    if (format.is_block()) continue;
    std::vector<double> values(2 * format.block_elements);
    std::iota(values.begin(), values.end(), 0);
    Bytes blocks(2 * format.block_bytes);
    format.encode(values, blocks.data());
    std::vector<double> decoded(values.size());
    format.decode(blocks.data(), decoded);
    EXPECT_THAT(decoded, ::testing::ElementsAreArray(values));
  }
}

TEST(ElementFormats, RelatedDTypesComeFromTheTable) {
  EXPECT_EQ(bits_of(DType::bf16), DType::u16);
  EXPECT_EQ(bits_of(DType::boolean), DType::u8);
  EXPECT_EQ(bits_of(DType::f64), DType::u64);
  EXPECT_EQ(wider_float(DType::bf16, DType::f16), DType::f32);
  EXPECT_EQ(wider_float(DType::f16, DType::f64), DType::f64);
  EXPECT_EQ(kAllDTypes.list().size(), 13);
  EXPECT_THAT([] { parse_dtype("Q8_0"); }, ThrowsMessage<Error>(HasSubstr("is a block format")));
}

TEST(BlockFormats, Q8IsAHalfScaleFollowedBySignedBytes) {
  const TensorDesc desc = q8_desc({32});
  ASSERT_EQ(desc.storage_bytes(), 34);
  Bytes storage(34);
  storage[1] = std::byte{0xb8};  // The scale is -0.5.
  storage[2] = std::byte{3};
  storage[33] = std::byte{0x80};
  const Tensor tensor = gather(desc, storage);
  EXPECT_EQ(tensor.real(0), -1.5);
  EXPECT_EQ(tensor.real(31), 64);

  // The encoder would not choose this scale, so the blocks must be kept and not encoded again.
  Bytes written(34);
  scatter(stored_as(desc.format(), tensor), desc, written);
  EXPECT_EQ(written, storage);
}

TEST(BlockFormats, StoredValuesAreThoseThatTheBlocksDecodeTo) {
  const TensorDesc desc = q8_desc({3, 64});
  const Tensor given = wave_tensor(desc.shape);
  Tensor stored = stored_as(desc.format(), given);
  EXPECT_NE(stored.real(1), given.real(1));
  EXPECT_NEAR(stored.real(1), given.real(1), 0.6 / 127);
  Bytes storage(desc.storage_bytes());
  scatter(stored, desc, storage);
  EXPECT_EQ(gather(desc, storage), stored);

  stored.set_real(1, 0);
  scatter(stored_as(desc.format(), stored), desc, storage);
  EXPECT_EQ(gather(desc, storage).real(1), 0);
}

TEST(BlockFormats, RowsMayBePaddedByWholeBlocks) {
  const TensorDesc desc = q8_desc({2, 32}, {.kind = LayoutKind::ordered, .pad = 32, .offset = 64});
  check_desc(desc, false);
  const Tensor stored = stored_as(desc.format(), wave_tensor(desc.shape));
  Bytes storage(desc.storage_bytes());
  ASSERT_EQ(storage.size(), 6 * 34);
  scatter(stored, desc, storage);
  EXPECT_TRUE(
      std::ranges::equal(std::span(storage).subspan(size_t{4} * 34, 34), stored.blocks().subspan(34)));
  EXPECT_EQ(gather(desc, storage), stored);
}

TEST(BlockFormats, RefuseShapesAndLayoutsThatSplitABlock) {
  const auto refuses = [](const TensorDesc& desc, const char* words) {
    EXPECT_THAT([&] { check_desc(desc, false); }, ThrowsMessage<Error>(HasSubstr(words)));
  };
  refuses(q8_desc({32, 48}), "must be a multiple of 32");
  refuses(q8_desc({}), "must be a multiple of 32");
  refuses(q8_desc({32, 32}, parse_layout("transposed")), "splits the blocks");
  refuses(q8_desc({2, 32}, {.kind = LayoutKind::ordered, .pad = 1}), "splits the blocks");
  refuses(q8_desc({32}, parse_layout("texture_width")), "needs a buffer");
}

TEST(BlockFormats, StorageIsOneBlockThatIsCopiedAsItIs) {
  const TensorDesc desc{DType::f16, {5, 7}, {}, &storage_format("mine", DType::f16, 3)};
  EXPECT_EQ(desc.block_format, &storage_format("mine", DType::f16, 3));
  EXPECT_NE(desc.block_format, &storage_format("mine", DType::f16, 4));
  const Bytes bytes{std::byte{1}, std::byte{2}, std::byte{3}};
  Tensor tensor(desc.dtype, desc.shape);
  tensor.set_blocks(bytes);
  Bytes storage(desc.storage_bytes());
  scatter(stored_as(desc.format(), tensor), desc, storage);
  EXPECT_EQ(storage, bytes);
  EXPECT_THROW(gather(desc, storage), Error);
}

TEST(DType, ReadsOtherLibrariesSpellings) {
  EXPECT_EQ(parse_dtype("torch.Float16"), DType::f16);
  EXPECT_EQ(parse_dtype("np.uint8"), DType::u8);
  EXPECT_THROW(parse_dtype("f8"), Error);
}

TEST(DType, IntegersWrap) {
  EXPECT_EQ(wrap_integer(DType::i8, 128), -128);
  EXPECT_EQ(wrap_integer(DType::u16, -1), 65535);
  EXPECT_EQ(wrap_integer(DType::boolean, 256), 1);
  EXPECT_EQ(lowest_integer(DType::i64), INT64_MIN);
}

}  // namespace
}  // namespace opgate
