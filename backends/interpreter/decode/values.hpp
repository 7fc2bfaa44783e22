#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backends/interpreter/decode/builder.hpp"

namespace opgate::interpreter {

/// Of calls, of types and of constants. The decoder recurses on each.
constexpr int kDeepestNesting = 200;

constexpr Format format_of_width(uint32_t bits) {
  return bits == 16 ? Format::f16 : bits == 32 ? Format::f32 : Format::f64;
}

/// How a matrix that is a member of a block lies in memory.
struct MatrixLayout {
  uint32_t stride = 0;  ///< Zero for packed columns.
  bool row_major = false;
};

struct Type {
  enum class Kind : uint8_t { opaque, number, vector, matrix, array, structure, pointer, cooperative_matrix };

  struct Member {
    const Type* type = nullptr;
    uint64_t offset = 0;
    MatrixLayout layout;
  };

  Kind kind = Kind::opaque;
  uint32_t id = 0;
  NumberType number;  ///< Of every number in it, unless it holds a structure. A pointer is a 64-bit integer.
  const Type* element = nullptr;
  /// Its elements or members. Zero for an array of unknown length. For a cooperative matrix, one lane's
  /// share.
  uint32_t length = 0;
  uint64_t stride = 0;  ///< Of an array or a pointer.
  std::vector<Member> members;
  uint32_t rows = 0;  ///< Of a cooperative matrix.
  uint32_t columns = 0;

  uint64_t numbers = 0;
  uint64_t slots = 0;
  uint64_t bytes = 0;  ///< By its decorations; without them, with each number aligned to its size.
  uint32_t alignment = 1;
  int depth = 0;

  /// Throws std::out_of_range if it has no parts.
  const Type& child(uint32_t index) const { return element != nullptr ? *element : *members.at(index).type; }
};

/// A pointer whose variable is known when the shader is decoded, or one that is an offset from an address.
struct Pointer {
  enum class Base : uint8_t { local, region, address, texel };

  Base base = Base::region;
  const Type* pointee = nullptr;
  uint32_t root = kNone;  ///< The variable's first slot, or its region.
  uint32_t local_slots = 0;
  int64_t offset = 0;  ///< In bytes, or in slots for a local variable.
  std::vector<Access::Index> indices;
  Numbers operands;  ///< As Access::Addressing describes them.

  MatrixLayout layout;
  uint32_t component_stride = 0;  ///< Set for a column of a row-major matrix.
  uint32_t dimensions = 0;        ///< Of an image, with its layers as the last.
  bool layered = false;
  uint32_t alignment = 1;
  bool coherent = false;
  std::string name;
};

/// What a SPIR-V id stands for.
struct Operand {
  const Type* type = nullptr;
  Numbers numbers;
  /// A pointer has no numbers until something uses it as data. An image is the pointer to its variable.
  std::optional<Pointer> pointer;
};

}  // namespace opgate::interpreter
