#include <algorithm>
#include <array>
#include <cmath>

#include "backends/interpreter/decode/decoder.hpp"

namespace opgate::interpreter {
namespace {

constexpr auto kReductions = std::to_array<std::pair<spv::Op, Op>>({
    {spv::Op::OpGroupNonUniformIAdd, Op::add},
    {spv::Op::OpGroupNonUniformFAdd, Op::real_add},
    {spv::Op::OpGroupNonUniformIMul, Op::multiply},
    {spv::Op::OpGroupNonUniformFMul, Op::real_multiply},
    {spv::Op::OpGroupNonUniformSMin, Op::min_signed},
    {spv::Op::OpGroupNonUniformUMin, Op::min},
    {spv::Op::OpGroupNonUniformFMin, Op::number_min},
    {spv::Op::OpGroupNonUniformSMax, Op::max_signed},
    {spv::Op::OpGroupNonUniformUMax, Op::max},
    {spv::Op::OpGroupNonUniformFMax, Op::number_max},
    {spv::Op::OpGroupNonUniformBitwiseAnd, Op::bit_and},
    {spv::Op::OpGroupNonUniformBitwiseOr, Op::bit_or},
    {spv::Op::OpGroupNonUniformBitwiseXor, Op::bit_xor},
    {spv::Op::OpGroupNonUniformLogicalAnd, Op::bit_and},
    {spv::Op::OpGroupNonUniformLogicalOr, Op::bit_or},
    {spv::Op::OpGroupNonUniformLogicalXor, Op::bit_xor},
});

Number identity_of(Builder& b, Op op, NumberType type) {
  switch (op) {
    case Op::multiply: return b.constant(type, 1);
    case Op::real_multiply: return b.real_constant(type, 1);
    case Op::min:
    case Op::bit_and: return b.constant(type, type.mask());
    case Op::min_signed: return b.constant(type, type.sign_bit() - 1);
    case Op::max_signed: return b.constant(type, type.sign_bit());
    case Op::number_min: return b.real_constant(type, INFINITY);
    case Op::number_max: return b.real_constant(type, -INFINITY);
    default: return b.constant(type, 0);
  }
}

}  // namespace

Numbers Decoder::move_across(Op op, std::optional<Number> lane, const Numbers& value) {
  depends_on({Property::subgroup_size, Property::mapping});
  Numbers result;
  for (const Number& each : value) result.push_back(b_.fresh(each.type));
  std::vector<Slot> operands = slots_of(value);
  if (lane) operands.insert(operands.begin(), lane->low);
  b_.emit({.op = op}, slots_of(result), operands);
  return result;
}

/// A shuffle whose lane must be the same in the whole subgroup.
Numbers Decoder::broadcast(const Numbers& value, Number lane) {
  Numbers result = move_across(Op::shuffle, lane, value);
  if (b_.known(lane)) return result;
  const Number varies = b_.negation(all_equal({lane}));
  for (Number& each : result) each = b_.undefined_if(varies, each, Cause::varying_lane);
  return result;
}

Number Decoder::reduce(Reduction reduction, Number value) {
  depends_on({Property::subgroup_size, Property::mapping});
  const bool real = is_real(value.type.format);
  if (real != is_real_op(reduction.combine)) refuse("a subgroup operation on another type than its own");
  if (real) depends_on({Property::order, Property::rounding, Property::subnormals});
  const bool is_signed = reduction.combine == Op::min_signed || reduction.combine == Op::max_signed;
  const NumberType working = real || value.type.bits >= 32 ? value.type : kWord;
  const Number identity = b_.resize(identity_of(b_, reduction.combine, value.type), working, is_signed);
  program_.reductions.push_back(reduction);
  const Instruction instruction{.op = Op::reduce,
                                .format = working.format,
                                .detail = static_cast<uint32_t>(program_.reductions.size() - 1)};
  const Number result = b_.resize(
      b_.compute(instruction, working, {b_.resize(value, working, is_signed), identity}), value.type, false);
  if (reduction.cluster <= 4) return result;
  return b_.undefined_if(b_.integer(Op::less, b_.built_in(BuiltIn::subgroup_size), reduction.cluster), result,
                         Cause::wide_cluster);
}

Number Decoder::all_equal(const Numbers& value) {
  const Numbers first = move_across(Op::broadcast_first, std::nullopt, value);
  Number same = b_.constant(kBoolean, 1);
  for (size_t i = 0; i < value.size(); ++i) {
    same = b_.both(same, is_real(value[i].type.format) ? real_step(spv::Op::OpFOrdEqual, value[i], first[i])
                                                       : b_.integer(Op::equal, value[i], first[i]));
  }
  return reduce({Op::bit_and}, same);
}

bool Decoder::lower_subgroup(const SpirvInstruction& in) {
  const auto lane = [&] { return b_.built_in(BuiltIn::lane); };
  const auto index = [&](size_t at) { return b_.resize(number(in[at]), kWord, false); };
  const auto shuffle = [&](Number from) { define(in, move_across(Op::shuffle, from, numbers(in[3]))); };
  for (const auto& [opcode, op] : kReductions) {
    if (opcode != in.opcode) continue;
    const bool clustered = spv::GroupOperation{in[3]} == spv::GroupOperation::ClusteredReduce;
    if (!clustered && in[3] > static_cast<uint32_t>(spv::GroupOperation::ExclusiveScan))
      refuse("partitioned subgroup operations");
    const Reduction reduction{op, clustered ? Reduction::Kind::total : static_cast<Reduction::Kind>(in[3]),
                              clustered ? literal(in[5]) : 0};
    const Numbers value = numbers(in[4]);
    define_each(in, [&](size_t i) { return reduce(reduction, value.at(i)); });
    return true;
  }
  switch (in.opcode) {
    case spv::Op::OpGroupNonUniformElect:
      depends_on({Property::subgroup_size, Property::mapping});
      define(in, {b_.compute({.op = Op::elect}, kBoolean, {})});
      break;
    case spv::Op::OpGroupNonUniformAll: define(in, {reduce({Op::bit_and}, number(in[3]))}); break;
    case spv::Op::OpGroupNonUniformAny: define(in, {reduce({Op::bit_or}, number(in[3]))}); break;
    case spv::Op::OpGroupNonUniformAllEqual: define(in, {all_equal(numbers(in[3]))}); break;
    case spv::Op::OpSubgroupAllKHR: define(in, {reduce({Op::bit_and}, number(in[2]))}); break;
    case spv::Op::OpSubgroupAnyKHR: define(in, {reduce({Op::bit_or}, number(in[2]))}); break;
    case spv::Op::OpSubgroupAllEqualKHR: define(in, {all_equal(numbers(in[2]))}); break;
    case spv::Op::OpGroupNonUniformQuadAllKHR:
      define(in, {reduce({.combine = Op::bit_and, .cluster = 4}, number(in[2]))});
      break;
    case spv::Op::OpGroupNonUniformQuadAnyKHR:
      define(in, {reduce({.combine = Op::bit_or, .cluster = 4}, number(in[2]))});
      break;
    case spv::Op::OpGroupNonUniformBroadcast: define(in, broadcast(numbers(in[3]), index(4))); break;
    case spv::Op::OpSubgroupReadInvocationKHR: define(in, broadcast(numbers(in[2]), index(3))); break;
    case spv::Op::OpGroupNonUniformBroadcastFirst:
      define(in, move_across(Op::broadcast_first, std::nullopt, numbers(in[3])));
      break;
    case spv::Op::OpSubgroupFirstInvocationKHR:
      define(in, move_across(Op::broadcast_first, std::nullopt, numbers(in[2])));
      break;
    case spv::Op::OpGroupNonUniformShuffle: shuffle(index(4)); break;
    case spv::Op::OpGroupNonUniformShuffleXor: shuffle(b_.integer(Op::bit_xor, lane(), index(4))); break;
    case spv::Op::OpGroupNonUniformShuffleUp:
      shuffle(b_.integer(Op::subtract, lane(), b_.integer(Op::min, index(4), kMaxLanes)));
      break;
    case spv::Op::OpGroupNonUniformShuffleDown:
      shuffle(b_.integer(Op::add, lane(), b_.integer(Op::min, index(4), kMaxLanes)));
      break;
    case spv::Op::OpGroupNonUniformQuadSwap:
      shuffle(b_.integer(Op::bit_xor, lane(), literal(in[4]) + 1));
      break;
    case spv::Op::OpGroupNonUniformQuadBroadcast:
      shuffle(b_.select(b_.integer(Op::less, index(4), 4),
                        b_.either(b_.integer(Op::bit_and, lane(), ~3U), index(4)), b_.word(kNone)));
      break;
    case spv::Op::OpGroupNonUniformRotateKHR: {
      const Number last =
          b_.integer(Op::subtract, in[5] != 0 ? index(5) : b_.built_in(BuiltIn::subgroup_size), 1);
      const Number start = b_.both(lane(), b_.integer(Op::bit_xor, last, kNone));
      shuffle(b_.either(start, b_.both(b_.integer(Op::add, lane(), index(4)), last)));
      break;
    }
    default: return false;
  }
  return true;
}

Numbers Decoder::ballot(Number condition) {
  Numbers words;
  for (int i = 0; i < 4; ++i) words.push_back(b_.fresh(kWord));
  b_.emit({.op = Op::ballot}, slots_of(words), {&condition.low, 1});
  return words;
}

Numbers Decoder::lanes_below(Number limit) {
  Numbers words;
  for (uint32_t first = 0; first < 128; first += 32) {
    const Number count = b_.integer(Op::subtract, b_.integer(Op::max, limit, first), first);
    const Number some = b_.integer(Op::subtract, b_.integer(Op::shift_left, b_.word(1), count), 1);
    words.push_back(b_.select(b_.integer(Op::less, count, 32), some, b_.word(kNone)));
  }
  return words;
}

bool Decoder::lower_ballot(const SpirvInstruction& in) {
  const auto below = [&](uint32_t id, Number limit) {
    Numbers words = lanes_below(limit);
    const Numbers given = numbers(id);
    for (size_t i = 0; i < words.size(); ++i) words[i] = b_.both(words[i], given.at(i));
    return words;
  };
  const auto size = [&] { return b_.built_in(BuiltIn::subgroup_size); };
  const auto bit = [&](Number lane) {
    const Numbers words = numbers(in[3]);
    Number word = words.at(0);
    for (uint32_t i = 1; i < 4; ++i) word = b_.select(b_.integer(Op::less, lane, 32 * i), word, words.at(i));
    const Number set =
        b_.resize(b_.integer(Op::shift_right, word, b_.integer(Op::bit_and, lane, 31)), kBoolean, false);
    return b_.undefined_if(b_.negation(b_.integer(Op::less, lane, size())), set, Cause::inactive_lane);
  };
  const auto result = [&](Number word) { define(in, {b_.resize(word, type(in.type).number, false)}); };
  switch (in.opcode) {
    case spv::Op::OpGroupNonUniformBallot: define(in, ballot(number(in[3]))); break;
    case spv::Op::OpSubgroupBallotKHR: define(in, ballot(number(in[2]))); break;
    case spv::Op::OpGroupNonUniformInverseBallot: result(bit(b_.built_in(BuiltIn::lane))); break;
    case spv::Op::OpGroupNonUniformBallotBitExtract:
      result(bit(b_.resize(number(in[4]), kWord, false)));
      break;
    case spv::Op::OpGroupNonUniformBallotBitCount: {
      const auto kind = spv::GroupOperation{in[3]};
      const Number scanned =
          b_.integer(Op::add, b_.built_in(BuiltIn::lane), kind == spv::GroupOperation::InclusiveScan ? 1 : 0);
      Number count = b_.word(0);
      for (const Number& word : below(in[4], kind == spv::GroupOperation::Reduce ? size() : scanned))
        count = b_.integer(Op::add, b_.integer(Op::count_bits, word, 0), count);
      result(count);
      break;
    }
    case spv::Op::OpGroupNonUniformBallotFindLSB:
    case spv::Op::OpGroupNonUniformBallotFindMSB: {
      const bool lowest = in.opcode == spv::Op::OpGroupNonUniformBallotFindLSB;
      const Numbers words = below(in[3], size());
      Number found = b_.word(kNone);
      for (uint32_t step = 0; step < 4; ++step) {
        const uint32_t i = lowest ? 3 - step : step;
        const Number index =
            b_.integer(Op::add, b_.integer(lowest ? Op::lowest_bit : Op::highest_bit, words[i], 0), 32 * i);
        found = b_.select(b_.integer(Op::equal, words[i], 0), found, index);
      }
      result(b_.undefined_if(b_.integer(Op::equal, found, kNone), found, Cause::empty_ballot));
      break;
    }
    default: return false;
  }
  depends_on({Property::subgroup_size, Property::mapping});
  return true;
}

}  // namespace opgate::interpreter
