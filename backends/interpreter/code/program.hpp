#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backends/inspection.hpp"
#include "backends/interpreter/code/operation.hpp"
#include "backends/interpreter/devices.hpp"
#include "backends/shader/source_map.hpp"

namespace opgate::interpreter {

/// In place of an index.
constexpr uint32_t kNone = std::numeric_limits<uint32_t>::max();

/// Why a value is undefined.
enum class Cause : uint8_t {
  unset_variable,
  unset_shared,
  unset_tensor,
  padding,      ///< A gap between strides, an unused texel lane, or the bytes that complete a last word.
  dummy,        ///< What is bound in place of an absent tensor.
  robust_read,  ///< Outside a resource, where robust access does not promise zero.
  wide_shift,
  zero_divisor,
  quotient_overflow,
  negative_remainder,
  wide_bit_field,
  integer_range,
  texel_range,
  pow_domain,
  atan_domain,
  reversed_limits,
  exponent_domain,
  inactive_lane,
  varying_lane,
  wide_cluster,
  empty_ballot,
};

/// Where an `undefine` gets its undefined value from.
struct Source {
  Cause cause = Cause::unset_variable;
  std::string variable;
};

/// One SPIR-V instruction at one place in the tree of calls.
struct Site {
  uint32_t offset = 0;      ///< In words, from the start of the module.
  uint32_t caller = kNone;  ///< The site of the call.
};

/// From narrow to wide.
enum class Scope : uint8_t { invocation, subgroup, workgroup, device };

/// The classes of memory that a barrier orders separately.
enum class Space : uint8_t { shared, buffer, image };
constexpr size_t kSpaces = 3;

/// Memory that a shader names: a variable that does not live in registers.
struct Region {
  enum class Kind : uint8_t { buffer, image, push_constants, shared, table };

  Kind kind = Kind::buffer;
  std::string name;
  uint32_t set = 0;
  uint32_t binding = 0;
  uint32_t element = 0;    ///< In an array of descriptors. kNone for the array itself, which has no memory.
  uint32_t bytes = 0;      ///< Of shared memory.
  bool zeroed = false;     ///< Shared memory that starts as zeros.
  bool addressed = false;  ///< A variable pointer may point into it.
  std::vector<std::byte> contents;  ///< Of a table of constants.
};

/// The address that stands for a region in a variable pointer.
constexpr uint64_t address_of_region(uint32_t region) {
  return uint64_t{0xf} << 60 | uint64_t{region + 1} << 36;
}

/// One load, store or atomic operation.
struct Access {
  enum class Addressing : uint8_t {
    indexed,  ///< An operand for each index.
    pointer,  ///< A 64-bit address, and then an operand for each index.
    texel,    ///< Three integer coordinates.
  };
  enum class Action : uint8_t { load, store, exchange, compare_exchange, combine };

  struct Index {
    uint32_t stride = 0;  ///< In bytes, or in slots for a local variable.
    uint32_t length = 0;  ///< Of the array, kUnsized, or kSignedOffset.
  };
  static constexpr uint32_t kUnsized = 0x80000000;
  static constexpr uint32_t kSignedOffset = 0;

  /// The memory of one slot.
  struct Word {
    uint32_t offset = 0;
    uint32_t bytes = 4;
  };

  Addressing addressing = Addressing::indexed;
  Action action = Action::load;
  uint32_t region = kNone;  ///< For a local variable, its first slot.
  uint32_t local_slots = 0;
  int64_t offset = 0;
  std::vector<Index> indices;
  std::vector<Word> words;
  uint32_t extent = 0;     ///< From the address to the end of the last word.
  uint32_t alignment = 1;  ///< What the shader promises of a pointer.

  bool atomic = false;
  Scope scope = Scope::device;  ///< Of an atomic.
  Op combine = Op::add;
  Format format = Format::i32;
  bool coherent = false;

  std::string variable;
  uint32_t site = 0;

  bool writes() const { return action != Action::load; }
  uint32_t address_operands() const {
    if (addressing == Addressing::texel) return 3;
    return static_cast<uint32_t>(indices.size()) + (addressing == Addressing::pointer ? 2 : 0);
  }
};

/// A control barrier, a memory barrier or both.
struct Barrier {
  Scope execution = Scope::invocation;
  Scope memory = Scope::invocation;
  std::array<bool, kSpaces> spaces{};
  bool acquire = false;
  bool release = false;
};

struct Reduction {
  enum class Kind : uint8_t { total, inclusive, exclusive };

  Op combine = Op::add;
  Kind kind = Kind::total;
  uint32_t cluster = 0;  ///< Zero for the whole subgroup.
};

/// A * B + C on cooperative matrices. Integers have been extended to 32 bits.
struct MatrixProduct {
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;
  std::array<Format, 3> formats{};
  bool saturates = false;
  std::array<bool, 4> is_signed{};  ///< A, B, C and the result.
};

/// A vector takes three numbers in a row.
enum class BuiltIn : uint8_t {
  local_id = 0,
  workgroup_id = 3,
  workgroup_count = 6,
  local_index = 9,
  subgroup_id,
  lane,
  subgroup_size,
  subgroup_count,
};

/// Instructions that run without a branch. Blocks are in structured order: the merge block of a selection or
/// a loop comes after all of its body. So when the lowest block with waiting lanes runs first, lanes
/// reconverge.
struct Block {
  enum class Exit : uint8_t { jump, branch, finish, unreachable };

  std::vector<Instruction> instructions;
  Exit exit = Exit::finish;
  Slot condition = 0;
  std::array<uint32_t, 2> targets{kNone, kNone};  ///< For true and for false.
  uint32_t site = 0;                              ///< Of the exit.
  uint32_t loop_site = kNone;                     ///< Set if a loop starts here.
  bool starts_with_barrier = false;               ///< For the whole workgroup. No other place holds one.
  uint32_t cost = 1;                              ///< In steps for each invocation.

  std::vector<uint32_t> labels;  ///< The SPIR-V blocks that start in it.
  /// The SPIR-V edge that each target stands for, or zeros.
  std::array<std::pair<uint32_t, uint32_t>, 2> edges{};
  std::vector<std::pair<uint32_t, uint32_t>> constant_edges;  ///< Those whose condition is a constant.
};

/// A module, and what is known of its source.
struct Listing {
  /// `folder` is where the source files that the module only names are looked for.
  Listing(shader::Spirv module, std::string path, std::string key, std::string folder = {})
      : spirv(std::move(module)), map(spirv, std::move(folder)), path(std::move(path)), key(std::move(key)) {}

  shader::Spirv spirv;
  shader::SourceMap map;
  std::string path;
  std::string key;  ///< For Inspection::coverage.
};

/// What a shader's execution modes demand for one float format.
struct FloatDemands {
  std::optional<bool> toward_zero;
  std::optional<bool> flush;
};

/// An entry point with its calls inlined and its composite values split into words.
struct Program {
  std::shared_ptr<const Listing> listing;
  std::shared_ptr<const std::vector<BasicBlock>> basic_blocks;

  std::array<uint32_t, 3> workgroup{1, 1, 1};
  std::array<FloatDemands, 6> float_demands{};  ///< By Format.
  std::set<Property> properties;                ///< Those that it can depend on.

  uint32_t matrix_lanes = 0;  ///< If it has cooperative matrices, the only subgroup size that it runs on.

  std::vector<Block> blocks;
  std::vector<Slot> slots;
  std::vector<uint32_t> constants;  ///< The values of the first slots.
  uint32_t slot_count = 0;

  std::vector<Site> sites;
  std::vector<Source> sources;
  std::vector<Region> regions;
  std::vector<Access> accesses;
  std::vector<Barrier> barriers;
  std::vector<Reduction> reductions;
  std::vector<MatrixProduct> products;

  uint32_t invocations() const { return workgroup[0] * workgroup[1] * workgroup[2]; }
};

/// Which element of a cooperative matrix, in row-major order, a lane holds at an index. By rows, consecutive
/// lanes hold the elements of a row. By columns, each lane holds a run of a column.
constexpr uint32_t matrix_element(bool by_columns, uint32_t rows, uint32_t columns, uint32_t lanes,
                                  uint32_t lane, uint32_t index) {
  if (!by_columns) return index * lanes + lane;
  const uint32_t position = lane * (rows * columns / lanes) + index;
  return position % rows * columns + position / rows;
}

}  // namespace opgate::interpreter
