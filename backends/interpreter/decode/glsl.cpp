// The extended instruction set GLSL.std.450.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "backends/interpreter/decode/decoder.hpp"

namespace opgate::interpreter {
namespace {

/// Outside their domain, the functions in this table give what IEEE 754 gives, as real devices do.
constexpr auto kUnaryFunctions = std::to_array<std::pair<GLSLstd450, Op>>({
    {GLSLstd450Round, Op::round},
    {GLSLstd450RoundEven, Op::round_even},
    {GLSLstd450Trunc, Op::trunc},
    {GLSLstd450Floor, Op::floor},
    {GLSLstd450Ceil, Op::ceil},
    {GLSLstd450Sin, Op::sin},
    {GLSLstd450Cos, Op::cos},
    {GLSLstd450Tan, Op::tan},
    {GLSLstd450Asin, Op::asin},
    {GLSLstd450Acos, Op::acos},
    {GLSLstd450Atan, Op::atan},
    {GLSLstd450Sinh, Op::sinh},
    {GLSLstd450Cosh, Op::cosh},
    {GLSLstd450Tanh, Op::tanh},
    {GLSLstd450Asinh, Op::asinh},
    {GLSLstd450Acosh, Op::acosh},
    {GLSLstd450Atanh, Op::atanh},
    {GLSLstd450Exp, Op::exp},
    {GLSLstd450Log, Op::log},
    {GLSLstd450Exp2, Op::exp2},
    {GLSLstd450Log2, Op::log2},
    {GLSLstd450Sqrt, Op::sqrt},
    {GLSLstd450InverseSqrt, Op::inverse_sqrt},
});

Number clamped(Builder& b, Op min, Op max, Op less, Number x, Number low, Number high) {
  const auto step = [&](Op op, Number one, Number other) {
    return is_integer_op(op) ? b.integer(op, one, other) : b.real(op, {one, other});
  };
  return b.undefined_if(step(less, high, low), step(min, step(max, x, low), high), Cause::reversed_limits);
}

Number clamped_between(Builder& b, Number x, double low, double high) {
  return b.real(Op::real_min,
                {b.real(Op::real_max, {x, b.real_constant(x.type, low)}), b.real_constant(x.type, high)});
}

std::optional<Number> glsl_integer(Builder& b, GLSLstd450 which, Number x, Number y, Number z) {
  const auto bit_index = [&](Op op, Number of) {
    return b.resize(b.integer(op, b.resize(of, of.type.bits == 64 ? kLong : kWord, false), 0), x.type, true);
  };
  switch (which) {
    case GLSLstd450SAbs:
      return b.integer(Op::max_signed, x, b.integer(Op::subtract, b.constant(x.type, 0), x));
    case GLSLstd450SSign: return b.integer(Op::min_signed, b.integer(Op::max_signed, x, x.type.mask()), 1);
    case GLSLstd450UMin: return b.integer(Op::min, x, y);
    case GLSLstd450SMin: return b.integer(Op::min_signed, x, y);
    case GLSLstd450UMax: return b.integer(Op::max, x, y);
    case GLSLstd450SMax: return b.integer(Op::max_signed, x, y);
    case GLSLstd450UClamp: return clamped(b, Op::min, Op::max, Op::less, x, y, z);
    case GLSLstd450SClamp: return clamped(b, Op::min_signed, Op::max_signed, Op::less_signed, x, y, z);
    case GLSLstd450FindILsb: return bit_index(Op::lowest_bit, x);
    case GLSLstd450FindUMsb: return bit_index(Op::highest_bit, x);
    case GLSLstd450FindSMsb:
      return bit_index(Op::highest_bit,
                       b.integer(Op::bit_xor, x, b.integer(Op::shift_right_signed, x, x.type.bits - 1)));
    default: return std::nullopt;
  }
}

}  // namespace

void Decoder::lower_glsl(const SpirvInstruction& in) {
  const std::string set = module_.definition(in[2]).text(1);
  if (set != "GLSL.std.450" || in[3] >= GLSLstd450Count)
    refuse(fmt::format("instruction {} of {}", in[3], set));
  const auto which = static_cast<GLSLstd450>(in[3]);
  if (which == GLSLstd450Modf || which == GLSLstd450ModfStruct || which == GLSLstd450Frexp ||
      which == GLSLstd450FrexpStruct) {
    lower_split(in, which);
    return;
  }
  const Numbers x = numbers(in[4]);
  const Numbers y = in[5] != 0 ? numbers(in[5]) : x;
  const Numbers z = in[6] != 0 ? numbers(in[6]) : x;
  if (is_real(x.at(0).type.format) || is_real(type(in.type).number.format))
    depends_on({Property::rounding, Property::subnormals});
  std::optional<Numbers> whole = glsl_packing(which, x, type(in.type).number);
  if (!whole) whole = glsl_geometry(which, x, y, z);
  if (whole) {
    define(in, *whole);
    return;
  }
  define_each(in, [&](size_t i) {
    std::optional<Number> result = glsl_integer(b_, which, x.at(i), y.at(i), z.at(i));
    if (!result) result = glsl_component(which, x[i], y[i], z[i]);
    if (!result) refuse(fmt::format("instruction {} of {}", in[3], set));
    return *result;
  });
}

std::optional<Number> Decoder::glsl_component(GLSLstd450 which, Number x, Number y, Number z) {
  const auto constant = [&](double value) { return b_.real_constant(x.type, value); };
  const auto minus = [&](Number a, Number b) { return b_.real(Op::real_subtract, {a, b}); };
  const auto times = [&](Number a, Number b) { return b_.real(Op::real_multiply, {a, b}); };
  const auto less = [&](Number a, Number b) { return b_.real(Op::real_less, {a, b}); };
  const auto is_zero = [&](Number a) { return b_.integer(Op::equal, magnitude(a), 0); };
  if (which >= GLSLstd450Sin && which <= GLSLstd450InverseSqrt) depends_on({Property::functions});
  if (which == GLSLstd450Tanh) depends_on({Property::tanh});
  if (which == GLSLstd450Round) depends_on({Property::round});
  if (which == GLSLstd450FMin || which == GLSLstd450FMax || which == GLSLstd450FClamp ||
      which == GLSLstd450SmoothStep)
    depends_on({Property::min_max});
  if (which == GLSLstd450Fma || which == GLSLstd450FMix) depends_on({Property::fusion});
  for (const auto& [function, op] : kUnaryFunctions) {
    if (function == which) return b_.real(op, {x});
  }
  switch (which) {
    case GLSLstd450FAbs: return flushed_on_demand(magnitude(x));
    case GLSLstd450FSign:
      return b_.select(less(constant(0), x), constant(1), b_.select(less(x, constant(0)), constant(-1), x));
    case GLSLstd450Fract: return minus(x, b_.real(Op::floor, {x}));
    case GLSLstd450Radians: return times(x, constant(std::numbers::pi / 180));
    case GLSLstd450Degrees: return times(x, constant(180 / std::numbers::pi));
    case GLSLstd450Atan2:
      return b_.undefined_if(b_.both(is_zero(x), is_zero(y)), b_.real(Op::atan2, {x, y}), Cause::atan_domain);
    case GLSLstd450Pow: {
      const Number outside =
          b_.either(less(x, constant(0)), b_.both(is_zero(x), b_.real(Op::real_at_most, {y, constant(0)})));
      return b_.undefined_if(outside, b_.real(Op::pow, {x, y}), Cause::pow_domain);
    }
    case GLSLstd450FMin: return b_.real(Op::real_min, {x, y});
    case GLSLstd450FMax: return b_.real(Op::real_max, {x, y});
    case GLSLstd450NMin: return b_.real(Op::number_min, {x, y});
    case GLSLstd450NMax: return b_.real(Op::number_max, {x, y});
    case GLSLstd450FClamp: return clamped(b_, Op::real_min, Op::real_max, Op::real_less, x, y, z);
    case GLSLstd450NClamp: return clamped(b_, Op::number_min, Op::number_max, Op::real_less, x, y, z);
    case GLSLstd450FMix: return b_.real(Op::multiply_add, {y, z, times(x, minus(constant(1), z))});
    case GLSLstd450Step: return b_.select(less(y, x), constant(0), constant(1));
    case GLSLstd450SmoothStep: {
      const Number t = clamped_between(b_, real_step(spv::Op::OpFDiv, minus(z, x), minus(y, x)), 0, 1);
      const Number result = times(times(t, t), minus(constant(3), times(constant(2), t)));
      return b_.undefined_if(b_.real(Op::real_at_most, {y, x}), result, Cause::reversed_limits);
    }
    case GLSLstd450Fma: return b_.real(Op::fma, {x, y, z});
    case GLSLstd450Ldexp: {
      const Number exponent = b_.resize(y, kWord, true);
      const uint32_t largest = x.type.format == Format::f64 ? 1024 : 128;
      const Number result =
          b_.real(Op::ldexp, {x, b_.convert(exponent, x.type, Instruction::signed_integer)});
      return b_.undefined_if(b_.integer(Op::less_signed, b_.word(largest), exponent), result,
                             Cause::exponent_domain);
    }
    default: return std::nullopt;
  }
}

std::optional<Numbers> Decoder::glsl_geometry(GLSLstd450 which, const Numbers& x, const Numbers& y,
                                              const Numbers& z) {
  const auto constant = [&](double value) { return b_.real_constant(x.at(0).type, value); };
  const auto minus = [&](Number a, Number b) { return b_.real(Op::real_subtract, {a, b}); };
  const auto times = [&](Number a, Number b) { return b_.real(Op::real_multiply, {a, b}); };
  const auto each = [&](const std::function<Number(size_t)>& component) {
    Numbers result;
    for (size_t i = 0; i < x.size(); ++i) result.push_back(component(i));
    return result;
  };
  const auto length = [&](const Numbers& v) {
    return Numbers{v.size() == 1 ? magnitude(v[0]) : b_.real(Op::sqrt, {dot(v, v)})};
  };
  const size_t side = x.size() == 4 ? 2 : x.size() == 9 ? 3 : 4;
  if (which >= GLSLstd450Length && which <= GLSLstd450Refract) depends_on({Property::functions});
  switch (which) {
    case GLSLstd450Determinant: return Numbers{determinant(x, side)};
    case GLSLstd450MatrixInverse: return inverse(x, side);
    case GLSLstd450Length: return length(x);
    case GLSLstd450Distance: return length(each([&](size_t i) { return minus(x[i], y.at(i)); }));
    case GLSLstd450Cross:
      return each([&](size_t i) {
        return minus(times(x.at((i + 1) % 3), y.at((i + 2) % 3)),
                     times(y.at((i + 1) % 3), x.at((i + 2) % 3)));
      });
    case GLSLstd450Normalize: {
      const Number scale = b_.real(Op::inverse_sqrt, {dot(x, x)});
      return each([&](size_t i) { return times(x[i], scale); });
    }
    case GLSLstd450FaceForward: {
      const Number faces = b_.real(Op::real_less, {dot(z, y), constant(0)});
      return each([&](size_t i) { return b_.select(faces, x[i], negated(x[i])); });
    }
    case GLSLstd450Reflect: {
      const Number scale = times(constant(2), dot(y, x));
      return each([&](size_t i) { return minus(x[i], times(scale, y.at(i))); });
    }
    case GLSLstd450Refract: {
      const Number eta = b_.convert(z.at(0), x.at(0).type);
      const Number cosine = dot(y, x);
      const Number k = minus(constant(1), times(times(eta, eta), minus(constant(1), times(cosine, cosine))));
      const Number scale = b_.real(Op::real_add, {times(eta, cosine), b_.real(Op::sqrt, {k})});
      const Number reflects = b_.real(Op::real_less, {k, constant(0)});
      return each([&](size_t i) {
        return b_.select(reflects, constant(0), minus(times(eta, x[i]), times(scale, y.at(i))));
      });
    }
    default: return std::nullopt;
  }
}

std::optional<Numbers> Decoder::glsl_packing(GLSLstd450 which, const Numbers& x, NumberType result) {
  const auto pack = [&](NumberType piece) {
    Numbers pieces;
    for (const Number& each : x) {
      if (is_real(piece.format)) {
        pieces.push_back(b_.convert(each, piece));
        continue;
      }
      depends_on({Property::round, Property::min_max});
      const Number scale =
          b_.real_constant(each.type, static_cast<double>(piece.mask() >> (piece.is_signed ? 1 : 0)));
      const Number scaled =
          b_.real(Op::real_multiply, {clamped_between(b_, each, piece.is_signed ? -1 : 0, 1), scale});
      pieces.push_back(b_.convert(b_.real(Op::round, {scaled}), piece));
    }
    return b_.regroup(pieces, result);
  };
  const auto unpack = [&](NumberType piece) {
    Numbers pieces = b_.regroup(x, piece);
    for (Number& each : pieces) {
      each = b_.convert(each, result, piece.is_signed ? Instruction::signed_integer : 0);
      if (is_real(piece.format)) continue;
      const Number scale =
          b_.real_constant(result, static_cast<double>(piece.mask() >> (piece.is_signed ? 1 : 0)));
      each = clamped_between(b_, real_step(spv::Op::OpFDiv, each, scale), -1, 1);
    }
    return pieces;
  };
  switch (which) {
    case GLSLstd450PackSnorm4x8: return pack(integer_type(8, true));
    case GLSLstd450PackUnorm4x8: return pack(integer_type(8));
    case GLSLstd450PackSnorm2x16: return pack(integer_type(16, true));
    case GLSLstd450PackUnorm2x16: return pack(integer_type(16));
    case GLSLstd450PackHalf2x16: return pack(kHalf);
    case GLSLstd450UnpackSnorm4x8: return unpack(integer_type(8, true));
    case GLSLstd450UnpackUnorm4x8: return unpack(integer_type(8));
    case GLSLstd450UnpackSnorm2x16: return unpack(integer_type(16, true));
    case GLSLstd450UnpackUnorm2x16: return unpack(integer_type(16));
    case GLSLstd450UnpackHalf2x16: return unpack(kHalf);
    case GLSLstd450PackDouble2x32:
    case GLSLstd450UnpackDouble2x32: return b_.regroup(x, result);
    default: return std::nullopt;
  }
}

/// modf and frexp, which give their second part through a pointer or as a structure's second member.
void Decoder::lower_split(const SpirvInstruction& in, GLSLstd450 which) {
  const bool by_pointer = which == GLSLstd450Modf || which == GLSLstd450Frexp;
  const NumberType second_type = by_pointer ? pointer(in[5]).pointee->number : type(in.type).child(1).number;
  depends_on({Property::subnormals});
  Numbers first;
  Numbers second;
  for (const Number& x : numbers(in[4])) {
    const Number infinite = real_step(spv::Op::OpIsInf, x, x);
    if (which == GLSLstd450Modf || which == GLSLstd450ModfStruct) {
      second.push_back(b_.real(Op::trunc, {x}));
      const Number size = b_.select(infinite, b_.constant(x.type, 0),
                                    magnitude(b_.real(Op::real_subtract, {x, second.back()})));
      first.push_back(b_.either(size, b_.integer(Op::bit_and, x, x.type.sign_bit())));
    } else {
      const Number outside = b_.either(infinite, real_step(spv::Op::OpIsNan, x, x));
      first.push_back(b_.undefined_if(outside, b_.real(Op::significand, {x}), Cause::exponent_domain));
      second.push_back(b_.undefined_if(outside, b_.convert(b_.real(Op::exponent, {x}), second_type),
                                       Cause::exponent_domain));
    }
  }
  if (by_pointer) store(pointer(in[5]), second);
  first.insert(first.end(), second.begin(), second.end());
  define(in, first);
}

}  // namespace opgate::interpreter
