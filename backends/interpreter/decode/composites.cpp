#include <algorithm>
#include <stdexcept>

#include "backends/interpreter/decode/decoder.hpp"

namespace opgate::interpreter {
namespace {

/// `count` numbers from `first` on, `step` apart.
Numbers every_nth(const Numbers& numbers, size_t first, size_t count, size_t step = 1) {
  Numbers picked;
  for (size_t i = 0; i < count; ++i) picked.push_back(numbers.at(first + i * step));
  return picked;
}

/// A square matrix without one column and one row.
Numbers minor_of(const Numbers& matrix, size_t side, size_t column, size_t row) {
  Numbers rest;
  for (size_t at = 0; at < side * side; ++at) {
    if (at / side != column && at % side != row) rest.push_back(matrix.at(at));
  }
  return rest;
}

}  // namespace

size_t Decoder::locate_part(const Type*& part, std::span<const uint32_t> indices) const {
  size_t first = 0;
  for (const uint32_t index : indices) {
    if (index >= part->length) refuse("a constant index past the end of a composite");
    for (uint32_t before = 0; part->kind == Type::Kind::structure && before < index; ++before)
      first += part->child(before).numbers;
    if (part->kind != Type::Kind::structure) first += index * part->child(0).numbers;
    part = &part->child(index);
  }
  return first;
}

bool Decoder::lower_composite(const SpirvInstruction& in) {
  switch (in.opcode) {
    case spv::Op::OpCopyObject:
    case spv::Op::OpExpectKHR:
      operands_[in.result] = Operand(operand(in[2]));
      b_.spend(operand(in[2]).numbers.size());
      break;
    case spv::Op::OpCopyLogical: define(in, numbers(in[2])); break;
    case spv::Op::OpCompositeConstruct:
    case spv::Op::OpCompositeConstructReplicateEXT: {
      Numbers all;
      for (const uint32_t id : in.operands.subspan(2)) {
        const Numbers part = numbers(id);
        all.insert(all.end(), part.begin(), part.end());
      }
      // A cooperative matrix and a replicated composite repeat their one operand.
      define_each(in, [&](size_t i) { return all.at(all.empty() ? 0 : i % all.size()); });
      break;
    }
    case spv::Op::OpCompositeExtract: {
      const Operand& whole = operand(in[2]);
      const Type* part = whole.type;
      const size_t first = locate_part(part, in.operands.subspan(3));
      define(in, every_nth(whole.numbers, first, part->numbers));
      break;
    }
    case spv::Op::OpCompositeInsert: {
      const Type* part = &type(in.type);
      size_t at = locate_part(part, in.operands.subspan(4));
      Numbers whole = numbers(in[3]);
      for (const Number& each : numbers(in[2])) whole.at(at++) = each;
      define(in, whole);
      break;
    }
    case spv::Op::OpVectorShuffle: {
      Numbers both = numbers(in[2]);
      for (const Number& each : numbers(in[3])) both.push_back(each);
      define_each(in, [&](size_t i) {
        if (in[4 + i] != kNone) return both.at(in[4 + i]);
        const Number unset = b_.fresh(both.at(0).type);
        b_.undefine(slots_of({&unset, 1}), Cause::unset_variable);
        return unset;
      });
      break;
    }
    case spv::Op::OpVectorExtractDynamic:
    case spv::Op::OpVectorInsertDynamic: lower_dynamic_component(in); break;
    case spv::Op::OpSelect: {
      const Numbers condition = numbers(in[2]);
      const Numbers a = numbers(in[3]);
      const Numbers b = numbers(in[4]);
      if (type(in.type).kind == Type::Kind::opaque) refuse("an image that is chosen at run time");
      define_each(in, [&](size_t i) {
        return b_.select(condition.at(condition.size() == 1 ? 0 : i), a.at(i), b.at(i));
      });
      break;
    }
    case spv::Op::OpAny:
    case spv::Op::OpAll: {
      const Op op = in.opcode == spv::Op::OpAny ? Op::bit_or : Op::bit_and;
      const Numbers all = numbers(in[2]);
      Number result = all.at(0);
      for (size_t i = 1; i < all.size(); ++i) result = b_.integer(op, result, all[i]);
      define(in, {result});
      break;
    }
    default: return false;
  }
  return true;
}

/// Goes through a variable, so that the index is checked like any other.
void Decoder::lower_dynamic_component(const SpirvInstruction& in) {
  Pointer vector{.pointee = operand(in[2]).type};
  make_local(vector);
  store(vector, numbers(in[2]));
  Pointer component = vector;
  const bool inserts = in.opcode == spv::Op::OpVectorInsertDynamic;
  step_into(component, number(in[inserts ? 4 : 3]));
  if (inserts) store(component, numbers(in[3]));
  define(in, load(inserts ? vector : component));
}

Number Decoder::dot(std::span<const Number> a, std::span<const Number> b) {
  if (a.empty() || a.size() != b.size()) throw std::out_of_range("vectors of different sizes");
  depends_on({Property::rounding, Property::subnormals, Property::fusion});
  Number sum = b_.real(Op::real_multiply, {a[0], b[0]});
  for (size_t i = 1; i < a.size(); ++i) sum = b_.real(Op::multiply_add, {a[i], b[i], sum});
  return sum;
}

bool Decoder::lower_linear_algebra(const SpirvInstruction& in) {
  const auto rows_of = [&](uint32_t id) -> size_t { return operand(id).type->child(0).length; };
  // Both factors are lists of columns.
  const auto product = [&](size_t rows, size_t depth) {
    const Numbers a = numbers(in[2]);
    const Numbers b = numbers(in[3]);
    if (rows == 0) throw std::out_of_range("a matrix without rows");
    define_each(in, [&](size_t i) {
      return dot(every_nth(a, i % rows, depth, rows), every_nth(b, i / rows * depth, depth));
    });
  };
  switch (in.opcode) {
    case spv::Op::OpVectorTimesScalar:
    case spv::Op::OpMatrixTimesScalar: {
      const Numbers a = numbers(in[2]);
      const Number factor = number(in[3]);
      define_each(in, [&](size_t i) {
        return is_real(factor.type.format) ? real_step(spv::Op::OpFMul, a.at(i), factor)
                                           : b_.integer(Op::multiply, a.at(i), factor);
      });
      break;
    }
    case spv::Op::OpDot: {
      Numbers a = numbers(in[2]);
      Numbers b = numbers(in[3]);
      // The factors may be bf16 while the result is f32.
      const NumberType result = type(in.type).number;
      for (Numbers* factors : {&a, &b}) {
        for (Number& each : *factors)
          each = each.type.format == result.format ? each : b_.convert(each, result);
      }
      define(in, {dot(a, b)});
      break;
    }
    case spv::Op::OpVectorTimesMatrix: product(1, rows_of(in[3])); break;
    case spv::Op::OpMatrixTimesVector:
    case spv::Op::OpMatrixTimesMatrix: product(rows_of(in[2]), operand(in[2]).type->length); break;
    case spv::Op::OpOuterProduct: product(operand(in[2]).type->length, 1); break;
    case spv::Op::OpTranspose: {
      const Numbers a = numbers(in[2]);
      const size_t columns = std::max(operand(in[2]).type->length, 1U);
      define_each(in, [&](size_t i) { return a.at(i % columns * rows_of(in[2]) + i / columns); });
      break;
    }
    default: return false;
  }
  return true;
}

Number Decoder::determinant(const Numbers& matrix, size_t side) {
  if (side == 1) return matrix.at(0);
  Numbers cofactors;
  for (size_t row = 0; row < side; ++row) {
    const Number minor = determinant(minor_of(matrix, side, 0, row), side - 1);
    cofactors.push_back(row % 2 == 0 ? minor : negated(minor));
  }
  return dot(every_nth(matrix, 0, side), cofactors);
}

Numbers Decoder::inverse(const Numbers& matrix, size_t side) {
  const Number divisor = determinant(matrix, side);
  Numbers result;
  for (size_t at = 0; at < side * side; ++at) {
    const Number minor = determinant(minor_of(matrix, side, at % side, at / side), side - 1);
    result.push_back(
        real_step(spv::Op::OpFDiv, (at % side + at / side) % 2 == 0 ? minor : negated(minor), divisor));
  }
  return result;
}

}  // namespace opgate::interpreter
