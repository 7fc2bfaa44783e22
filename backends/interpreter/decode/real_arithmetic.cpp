#include <cmath>

#include "backends/interpreter/code/floats.hpp"
#include "backends/interpreter/decode/decoder.hpp"

namespace opgate::interpreter {

Number Decoder::flushed_on_demand(Number x) {
  const bool demanded = program_.float_demands[static_cast<size_t>(x.type.format)].flush.value_or(false);
  return demanded ? b_.convert(x, x.type) : x;
}

Number Decoder::negated(Number x) { return b_.integer(Op::bit_xor, x, x.type.sign_bit()).as(x.type); }

Number Decoder::magnitude(Number x) { return b_.integer(Op::bit_and, x, x.type.sign_bit() - 1).as(x.type); }

/// Every float instruction that has one or two operands and works on each component alone.
Number Decoder::real_step(spv::Op opcode, Number a, Number b) {
  depends_on({Property::rounding, Property::subnormals});
  const auto less = [&](Number x, Number y) { return b_.real(Op::real_less, {x, y}); };
  const auto at_most = [&](Number x, Number y) { return b_.real(Op::real_at_most, {x, y}); };
  switch (opcode) {
    case spv::Op::OpFNegate: return flushed_on_demand(negated(a));
    case spv::Op::OpFAdd: return b_.real(Op::real_add, {a, b});
    case spv::Op::OpFSub: return b_.real(Op::real_subtract, {a, b});
    case spv::Op::OpFMul: return b_.real(Op::real_multiply, {a, b});
    case spv::Op::OpFDiv:
      depends_on({Property::functions, Property::division});
      return b_.real(Op::real_divide, {a, b});
    case spv::Op::OpFRem:
    case spv::Op::OpFMod: {
      const Number whole =
          b_.real(opcode == spv::Op::OpFRem ? Op::trunc : Op::floor, {real_step(spv::Op::OpFDiv, a, b)});
      depends_on({Property::fusion});
      return b_.real(Op::multiply_add, {negated(b), whole, a});
    }
    case spv::Op::OpIsNan: return b_.integer(Op::less, b_.real_constant(a.type, INFINITY), magnitude(a));
    case spv::Op::OpIsInf: return b_.integer(Op::equal, b_.real_constant(a.type, INFINITY), magnitude(a));
    case spv::Op::OpFOrdEqual: return b_.real(Op::real_equal, {a, b});
    case spv::Op::OpFUnordNotEqual: return b_.negation(b_.real(Op::real_equal, {a, b}));
    case spv::Op::OpFOrdNotEqual: return b_.either(less(a, b), less(b, a));
    case spv::Op::OpFUnordEqual: return b_.negation(b_.either(less(a, b), less(b, a)));
    case spv::Op::OpFOrdLessThan: return less(a, b);
    case spv::Op::OpFOrdGreaterThan: return less(b, a);
    case spv::Op::OpFOrdLessThanEqual: return at_most(a, b);
    case spv::Op::OpFOrdGreaterThanEqual: return at_most(b, a);
    case spv::Op::OpFUnordLessThan: return b_.negation(at_most(b, a));
    case spv::Op::OpFUnordGreaterThan: return b_.negation(at_most(a, b));
    case spv::Op::OpFUnordLessThanEqual: return b_.negation(less(b, a));
    default: return b_.negation(less(a, b));
  }
}

bool Decoder::lower_real(const SpirvInstruction& in) {
  using Opcode = spv::Op;
  if (in.opcode == Opcode::OpFmaKHR) {
    const std::array<Numbers, 3> x{numbers(in[2]), numbers(in[3]), numbers(in[4])};
    depends_on({Property::rounding, Property::subnormals});
    define_each(
        in, [&](size_t i) { return b_.real(Op::fused_multiply_add, {x[0].at(i), x[1].at(i), x[2].at(i)}); });
    return true;
  }
  const bool unary =
      in.opcode == Opcode::OpFNegate || in.opcode == Opcode::OpIsNan || in.opcode == Opcode::OpIsInf;
  const bool binary = in.opcode == Opcode::OpFAdd || in.opcode == Opcode::OpFSub ||
                      in.opcode == Opcode::OpFMul || in.opcode == Opcode::OpFDiv ||
                      in.opcode == Opcode::OpFRem || in.opcode == Opcode::OpFMod ||
                      (in.opcode >= Opcode::OpFOrdEqual && in.opcode <= Opcode::OpFUnordGreaterThanEqual);
  if (!unary && !binary) return false;
  if (lower_contraction(in)) return true;
  const Numbers a = numbers(in[2]);
  const Numbers b = numbers(in[unary ? 2 : 3]);
  define_each(in, [&](size_t i) { return real_step(in.opcode, a.at(i), b.at(i)); });
  return true;
}

/// Makes a sum with a product among its operands one instruction, which a device may fuse.
bool Decoder::lower_contraction(const SpirvInstruction& in) {
  const auto may_fuse = [&](uint32_t id) {
    return contraction_allowed_ && !module_.decoration(id, spv::Decoration::NoContraction) &&
           !module_.decoration(id, spv::Decoration::FPFastMathMode) &&
           !module_.decoration(id, spv::Decoration::RelaxedPrecision);
  };
  if ((in.opcode != spv::Op::OpFAdd && in.opcode != spv::Op::OpFSub) || !may_fuse(in.result)) return false;
  for (const size_t side : {2, 3}) {
    const SpirvInstruction& product = module_.definition(in[side]);
    if ((product.opcode != spv::Op::OpFMul && product.opcode != spv::Op::OpVectorTimesScalar) ||
        !may_fuse(product.result))
      continue;
    const Numbers a = numbers(product[2]);
    const Numbers b = numbers(product[3]);
    const Numbers c = numbers(in[5 - side]);
    const auto term = [&](Number x, size_t at) {
      return in.opcode == spv::Op::OpFSub && at == 3 ? negated(x) : x;
    };
    depends_on({Property::fusion});
    define_each(in, [&](size_t i) {
      return b_.real(Op::multiply_add,
                     {term(a.at(i), side), b.at(b.size() == 1 ? 0 : i), term(c.at(i), 5 - side)});
    });
    return true;
  }
  return false;
}

Number Decoder::to_integer(Number x, NumberType result, bool is_signed) {
  const double lowest = is_signed ? -std::ldexp(1.0, result.bits - 1) : 0;
  const double end = std::ldexp(1.0, result.bits - (is_signed ? 1 : 0));
  // The fraction is dropped, so anything above lowest - 1 fits. A float that can't hold that number rounds it
  // to `lowest`, which fits too.
  const Number below = b_.real_constant(x.type, lowest - 1);
  const bool rounded_up = real_from_bits(x.type.format, *b_.known(below)) == lowest;
  const Number fits = b_.both(b_.real(rounded_up ? Op::real_at_most : Op::real_less, {below, x}),
                              b_.real(Op::real_less, {x, b_.real_constant(x.type, end)}));
  return b_.undefined_if(b_.negation(fits), b_.convert(x, result), Cause::integer_range);
}

bool Decoder::lower_conversion(const SpirvInstruction& in) {
  const auto each = [&](const std::function<Number(Number, NumberType)>& step) {
    const Numbers a = numbers(in[2]);
    define_each(in, [&](size_t i) { return step(a.at(i), type(in.type).number); });
  };
  const auto to_real = [&](uint8_t flags) {
    if (const std::optional<uint32_t> mode = module_.decoration(in.result, spv::Decoration::FPRoundingMode))
      flags |= spv::FPRoundingMode{*mode} == spv::FPRoundingMode::RTZ ? Instruction::toward_zero
                                                                      : Instruction::to_nearest;
    depends_on({Property::rounding, Property::subnormals});
    each([&](Number x, NumberType result) { return b_.convert(x, result, flags); });
  };
  switch (in.opcode) {
    case spv::Op::OpConvertFToU:
      each([&](Number x, NumberType result) { return to_integer(x, result, false); });
      break;
    case spv::Op::OpConvertFToS:
      each([&](Number x, NumberType result) { return to_integer(x, result, true); });
      break;
    case spv::Op::OpConvertSToF: to_real(Instruction::signed_integer); break;
    case spv::Op::OpConvertUToF:
    case spv::Op::OpFConvert: to_real(0); break;
    case spv::Op::OpConvertPtrToU:
    case spv::Op::OpConvertUToPtr:
    case spv::Op::OpUConvert:
      each([&](Number x, NumberType result) { return b_.resize(x, result, false); });
      break;
    case spv::Op::OpSConvert:
      each([&](Number x, NumberType result) { return b_.resize(x, result, true); });
      break;
    case spv::Op::OpQuantizeToF16:
      depends_on({Property::rounding});
      each([&](Number x, NumberType result) {
        const Number half = b_.convert(x, kHalf);
        const Number tiny = b_.integer(Op::less, magnitude(half), 0x400);
        return b_.convert(b_.select(tiny, b_.integer(Op::bit_and, half, 0x8000), half).as(kHalf), result);
      });
      break;
    case spv::Op::OpBitcast: define(in, b_.regroup(numbers(in[2]), type(in.type).number)); break;
    default: return false;
  }
  return true;
}

}  // namespace opgate::interpreter
