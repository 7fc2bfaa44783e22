// KHR cooperative matrices. Each lane holds an equal share of a matrix as ordinary numbers, so arithmetic,
// conversions and indexing need nothing here.
#include "backends/interpreter/decode/decoder.hpp"

namespace opgate::interpreter {

/// Where each of a lane's elements lies. This computes in the shader what `matrix_element` computes.
std::vector<Pointer> Decoder::matrix_pointers(const Type& matrix, const Pointer& start, uint32_t layout,
                                              uint32_t stride) {
  const auto order = spv::CooperativeMatrixLayout{literal(layout)};
  const bool row_major = order == spv::CooperativeMatrixLayout::RowMajorKHR;
  if (matrix.kind != Type::Kind::cooperative_matrix || start.base == Pointer::Base::local || stride == 0 ||
      (!row_major && order != spv::CooperativeMatrixLayout::ColumnMajorKHR)) {
    refuse("a cooperative matrix that is not in memory by rows or by columns");
  }
  const Number lane = b_.built_in(BuiltIn::lane);
  const Number pitch = b_.resize(number(stride), kWord, false);
  const bool by_columns = options_.matrix_by_columns;
  const uint32_t run = by_columns ? matrix.rows : matrix.columns;
  std::vector<Pointer> pointers;
  for (uint32_t index = 0; index < matrix.length; ++index) {
    const Number position = by_columns
                                ? b_.integer(Op::add, b_.integer(Op::multiply, lane, matrix.length), index)
                                : b_.integer(Op::add, lane, index * options_.subgroup_size);
    Number outer = b_.integer(Op::divide, position, run);
    Number inner = b_.integer(Op::remainder, position, run);
    if (by_columns == row_major) std::swap(outer, inner);
    Pointer element = start;
    add_index(element, b_.integer(Op::multiply, outer, pitch), start.pointee->bytes, Access::kSignedOffset);
    add_index(element, inner, matrix.number.bytes(), Access::kSignedOffset);
    element.pointee = matrix.element;
    element.alignment = 1;
    pointers.push_back(std::move(element));
  }
  return pointers;
}

bool Decoder::lower_cooperative_matrix(const SpirvInstruction& in) {
  switch (in.opcode) {
    case spv::Op::OpCooperativeMatrixLengthKHR: define(in, {b_.word(type(in[2]).length)}); break;
    case spv::Op::OpCooperativeMatrixLoadKHR: {
      const auto pointers =
          matrix_pointers(type(in.type), with_memory_operands(in[2], in[5], in[6]), in[3], in[4]);
      define_each(in, [&](size_t i) { return load(pointers.at(i)).at(0); });
      break;
    }
    case spv::Op::OpCooperativeMatrixStoreKHR: {
      const auto pointers =
          matrix_pointers(*operand(in[1]).type, with_memory_operands(in[0], in[4], in[5]), in[2], in[3]);
      const Numbers elements = numbers(in[1]);
      for (size_t i = 0; i < pointers.size(); ++i) store(pointers[i], {elements.at(i)});
      break;
    }
    case spv::Op::OpCooperativeMatrixMulAddKHR: lower_matrix_product(in); break;
    default: return false;
  }
  return true;
}

void Decoder::lower_matrix_product(const SpirvInstruction& in) {
  const Type& result = type(in.type);
  const bool real = is_real(result.number.format);
  const auto saturating =
      static_cast<uint32_t>(spv::CooperativeMatrixOperandsMask::SaturatingAccumulationKHR);
  MatrixProduct product{.m = result.rows,
                        .n = result.columns,
                        .k = operand(in[2]).type->columns,
                        .saturates = (in[5] & saturating) != 0};
  // The four lowest bits of the mask say which of A, B, C and the result are signed.
  for (size_t i = 0; i < 4; ++i) product.is_signed[i] = (in[5] >> i & 1) != 0;
  const std::array<std::pair<uint32_t, uint32_t>, 3> shapes{
      {{product.m, product.k}, {product.k, product.n}, {product.m, product.n}}};
  Numbers operands;
  for (size_t i = 0; i < 3; ++i) {
    const Type& matrix = *operand(in[2 + i]).type;
    if (std::pair(matrix.rows, matrix.columns) != shapes[i] || is_real(matrix.number.format) != real ||
        matrix.number.bits == 64)
      refuse("OpCooperativeMatrixMulAddKHR on these types");
    product.formats[i] = matrix.number.format;
    for (const Number& each : numbers(in[2 + i]))
      operands.push_back(real ? each : b_.resize(each, kWord, product.is_signed[i]));
  }
  if (real ? result.number.bits == 64 : result.number.bits != 32)
    refuse("OpCooperativeMatrixMulAddKHR on these types");
  depends_on({Property::matrix_products, Property::rounding, Property::subnormals});
  const Numbers sums = fresh(result);
  program_.products.push_back(product);
  b_.emit({.op = Op::matrix_product,
           .result = result.number.format,
           .detail = static_cast<uint32_t>(program_.products.size() - 1)},
          slots_of(sums), slots_of(operands));
  define(in, sums);
}

}  // namespace opgate::interpreter
