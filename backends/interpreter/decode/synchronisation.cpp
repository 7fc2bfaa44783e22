#include "backends/interpreter/decode/decoder.hpp"

namespace opgate::interpreter {
namespace {

using Semantics = spv::MemorySemanticsMask;

constexpr auto kAcquires = static_cast<uint32_t>(Semantics::Acquire);
constexpr auto kReleases = static_cast<uint32_t>(Semantics::Release);
constexpr auto kBothOrders = static_cast<uint32_t>(Semantics::AcquireRelease) |
                             static_cast<uint32_t>(Semantics::SequentiallyConsistent);

Scope scope_of(uint32_t scope) {
  switch (spv::Scope{scope}) {
    case spv::Scope::Invocation: return Scope::invocation;
    case spv::Scope::Subgroup: return Scope::subgroup;
    case spv::Scope::Workgroup: return Scope::workgroup;
    default: return Scope::device;
  }
}

/// The semantics with one of the two orders only.
uint32_t only_order(uint32_t semantics, uint32_t order) {
  const uint32_t classes = semantics & ~(kAcquires | kReleases | kBothOrders);
  return (semantics & (order | kBothOrders)) != 0 ? classes | order : 0;
}

}  // namespace

bool Decoder::lower_synchronisation(const SpirvInstruction& in) {
  using Action = Access::Action;
  switch (in.opcode) {
    case spv::Op::OpControlBarrier:
      emit_barrier(scope_of(literal(in[0])), scope_of(literal(in[1])), literal(in[2]));
      break;
    case spv::Op::OpMemoryBarrier:
      emit_barrier(Scope::invocation, scope_of(literal(in[0])), literal(in[1]));
      break;
    case spv::Op::OpAtomicLoad: lower_atomic(in, Action::load, Op::copy); break;
    case spv::Op::OpAtomicStore: lower_atomic(in, Action::store, Op::copy); break;
    case spv::Op::OpAtomicExchange: lower_atomic(in, Action::exchange, Op::copy); break;
    case spv::Op::OpAtomicCompareExchange: lower_atomic(in, Action::compare_exchange, Op::copy); break;
    case spv::Op::OpAtomicIIncrement:
    case spv::Op::OpAtomicIAdd: lower_atomic(in, Action::combine, Op::add); break;
    case spv::Op::OpAtomicIDecrement:
    case spv::Op::OpAtomicISub: lower_atomic(in, Action::combine, Op::subtract); break;
    case spv::Op::OpAtomicSMin: lower_atomic(in, Action::combine, Op::min_signed); break;
    case spv::Op::OpAtomicUMin: lower_atomic(in, Action::combine, Op::min); break;
    case spv::Op::OpAtomicSMax: lower_atomic(in, Action::combine, Op::max_signed); break;
    case spv::Op::OpAtomicUMax: lower_atomic(in, Action::combine, Op::max); break;
    case spv::Op::OpAtomicAnd: lower_atomic(in, Action::combine, Op::bit_and); break;
    case spv::Op::OpAtomicOr: lower_atomic(in, Action::combine, Op::bit_or); break;
    case spv::Op::OpAtomicXor: lower_atomic(in, Action::combine, Op::bit_xor); break;
    case spv::Op::OpAtomicFAddEXT: lower_atomic(in, Action::combine, Op::real_add); break;
    case spv::Op::OpAtomicFMinEXT: lower_atomic(in, Action::combine, Op::number_min); break;
    case spv::Op::OpAtomicFMaxEXT: lower_atomic(in, Action::combine, Op::number_max); break;
    default: return false;
  }
  return true;
}

void Decoder::emit_barrier(Scope execution, Scope memory, uint32_t semantics) {
  const auto has = [&](Semantics flag) { return (semantics & static_cast<uint32_t>(flag)) != 0; };
  const Barrier barrier{
      .execution = std::min(execution, Scope::workgroup),
      .memory = memory,
      .spaces = {has(Semantics::WorkgroupMemory), has(Semantics::UniformMemory), has(Semantics::ImageMemory)},
      .acquire = only_order(semantics, kAcquires) != 0,
      .release = only_order(semantics, kReleases) != 0};
  if (execution == Scope::invocation && !barrier.acquire && !barrier.release) return;
  if (execution == Scope::subgroup || memory == Scope::subgroup)
    depends_on({Property::subgroup_size, Property::mapping});
  if (barrier.execution == Scope::workgroup) {
    const uint32_t block = b_.new_block();
    b_.jump(block);
    b_.start(block);
    b_.current().starts_with_barrier = true;
  }
  program_.barriers.push_back(barrier);
  b_.emit({.op = Op::barrier, .detail = static_cast<uint32_t>(program_.barriers.size() - 1)}, {}, {});
}

void Decoder::lower_atomic(const SpirvInstruction& in, Access::Action action, Op combine) {
  const size_t first = action == Access::Action::store ? 0 : 2;
  const Pointer to = pointer(in[first]);
  const Scope scope = scope_of(literal(in[first + 1]));
  const uint32_t semantics = literal(in[first + 2]);
  const NumberType kind = to.pointee->number;
  if (to.base == Pointer::Base::local || to.pointee->kind != Type::Kind::number ||
      (kind.bits < 32 && !is_real(kind.format)))
    refuse("an atomic operation on a local variable, a vector or a narrow integer");

  Numbers data;
  if (action == Access::Action::compare_exchange) {
    data = {number(in[6]).as(kind), number(in[7]).as(kind)};
  } else if (action != Access::Action::load) {
    data = {first + 3 < in.operands.size() ? number(in[first + 3]).as(kind) : b_.constant(kind, 1)};
  }
  Access access = describe_access(to, action);
  access.atomic = access.coherent = true;
  access.scope = scope;
  access.combine = combine;
  access.format = kind.format;
  depends_on({Property::order});
  if (is_real(kind.format)) depends_on({Property::rounding, Property::subnormals});
  if (scope == Scope::subgroup) depends_on({Property::subgroup_size, Property::mapping});

  const Number result = b_.fresh(kind);
  emit_barrier(Scope::invocation, scope, only_order(semantics, kReleases));
  emit_access(Op::atomic, std::move(access), to, {&result, 1}, data);
  emit_barrier(Scope::invocation, scope, only_order(semantics, kAcquires));
  if (action != Access::Action::store) define(in, {result});
}

}  // namespace opgate::interpreter
