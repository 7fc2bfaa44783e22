#include "ops/tensor/layout.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "ops/tensor/storage.hpp"
#include "support/error.hpp"

namespace opgate {
namespace {

/// The storage of a u8 tensor that holds 1, 2, 3..., with zeros elsewhere.
std::vector<int> laid_out(const Shape& shape, const Layout& layout) {
  const TensorDesc desc{DType::u8, shape, layout};
  Tensor tensor(DType::u8, shape);
  for (int64_t index = 0; index < tensor.numel(); ++index) tensor.set_integer(index, index + 1);
  Bytes storage(desc.storage_bytes());
  scatter(tensor, desc, storage);
  EXPECT_EQ(gather(desc, storage), tensor);
  std::vector<int> values(storage.size());
  std::ranges::transform(storage, values.begin(), std::to_integer<int>);
  return values;
}

TEST(Layout, ALargeTensorCopiedByThreadsHasTheSameLayout) {
  const int64_t rows = 1001;
  const int64_t columns = 777;
  Tensor tensor(DType::i32, {rows, columns});
  for (int64_t index = 0; index < tensor.numel(); ++index) tensor.set_integer(index, index);
  const TensorDesc transposed{DType::i32, {rows, columns}, parse_layout("transposed")};
  Tensor stored(DType::i32, {columns, rows});
  scatter(tensor, transposed, stored.bytes());
  for (int64_t index = 0; index < tensor.numel(); ++index) {
    ASSERT_EQ(stored.integer(index), index % rows * columns + index / rows);
  }
  EXPECT_EQ(gather(transposed, stored.bytes()), tensor);

  // Row r starts at address r, so the last element written there is the first of that row.
  scatter(tensor, {DType::i32, {rows, columns}, {.kind = LayoutKind::strided, .strides = {1, 1}}},
          stored.bytes());
  for (int64_t row = 0; row < rows; ++row) ASSERT_EQ(stored.integer(row), row * columns);
}

TEST(Layout, BuffersFollowTheirLayout) {
  EXPECT_EQ(laid_out({2, 3}, parse_layout("transposed")), (std::vector{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(laid_out({1, 2, 1, 3}, parse_layout("channels_last")), (std::vector{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(laid_out({2, 2}, {.kind = LayoutKind::ordered, .order = {1, 0}, .pad = 1, .offset = 2}),
            (std::vector{0, 0, 1, 3, 0, 2, 4, 0}));
  EXPECT_EQ(laid_out({2, 2}, {.kind = LayoutKind::strided, .strides = {5, 2}}),
            (std::vector{1, 0, 2, 0, 0, 3, 0, 4}));
}

TEST(Layout, TexturesPackTheNamedDim) {
  EXPECT_EQ(laid_out({2, 3}, parse_layout("texture_width")), (std::vector{1, 2, 3, 0, 4, 5, 6, 0}));
  EXPECT_EQ(laid_out({3, 2}, parse_layout("texture_height")), (std::vector{1, 3, 5, 0, 2, 4, 6, 0}));
  // Each batch starts in a new texel.
  EXPECT_EQ(laid_out({2, 2, 1, 1}, parse_layout("texture_channels")), (std::vector{1, 2, 0, 0, 3, 4, 0, 0}));
  const TensorDesc desc{DType::f32, {2, 5, 3, 7}, parse_layout("texture_channels")};
  EXPECT_EQ(desc.extent(), (std::array<int64_t, 3>{7, 3, 4}));
}

TEST(Layout, ContiguityDependsOnAddressesAndNotOnTheLayoutName) {
  EXPECT_TRUE((TensorDesc{DType::f32, {1, 5}, parse_layout("transposed")}.is_contiguous()));
  EXPECT_FALSE((TensorDesc{DType::f32, {2, 5}, parse_layout("transposed")}.is_contiguous()));
  EXPECT_FALSE((TensorDesc{DType::f32, {5}, {.kind = LayoutKind::ordered, .offset = 1}}.is_contiguous()));
}

TEST(Layout, OnlyAnInputMayShareAddresses) {
  const TensorDesc shared{DType::f32, {2, 3}, {.kind = LayoutKind::strided, .strides = {2, 1}}};
  EXPECT_NO_THROW(check_desc(shared, false));
  EXPECT_THROW(check_desc(shared, true), Error);
  EXPECT_NO_THROW(check_desc({DType::f32, {2, 3}, {.kind = LayoutKind::strided, .strides = {3, 2}}}, true));
}

TEST(Layout, RefusesInvalidShapesAndLayouts) {
  EXPECT_THROW(check_desc({DType::f32, {int64_t{1} << 40, int64_t{1} << 40}}, false), Error);
  EXPECT_THROW(check_desc({DType::f32, {2, -1}}, false), Error);
  EXPECT_THROW(check_desc({DType::f64, {2}, parse_layout("texture_width")}, false), Error);
  EXPECT_THROW(check_desc({DType::f32, {2, 2}, {.kind = LayoutKind::ordered, .order = {0, 0}}}, false),
               Error);
  EXPECT_THROW(check_desc({DType::f32, {9, 2}, {.kind = LayoutKind::ordered, .pad = 1 << 30}}, false), Error);
}

TEST(Shape, BroadcastsAsPyTorchDoes) {
  EXPECT_EQ(broadcast_shapes({3, 1, 0}, {4, 1}), (Shape{3, 4, 0}));
  EXPECT_THROW(broadcast_shapes({3}, {0}), Error);
}

}  // namespace
}  // namespace opgate
