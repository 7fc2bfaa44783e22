#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace opgate::vulkan {

// The numbers are the SPIR-V specification's. Its header is named and scoped differently in each glslang.

enum class Opcode : uint16_t {
  nop = 0,
  name = 5,
  member_name = 6,
  extension = 10,
  entry_point = 15,
  execution_mode = 16,
  capability = 17,
  type_bool = 20,
  type_int = 21,
  type_float = 22,
  type_vector = 23,
  type_matrix = 24,
  type_image = 25,
  type_sampler = 26,
  type_sampled_image = 27,
  type_array = 28,
  type_runtime_array = 29,
  type_struct = 30,
  type_pointer = 32,
  constant_true = 41,
  constant_false = 42,
  constant = 43,
  constant_composite = 44,
  constant_null = 46,
  spec_true = 48,
  spec_false = 49,
  spec_constant = 50,
  spec_composite = 51,
  spec_op = 52,
  function = 54,
  function_call = 57,
  variable = 59,
  texel_pointer = 60,
  load = 61,
  store = 62,
  copy_memory = 63,
  access_chain = 65,
  in_bounds_access_chain = 66,
  pointer_access_chain = 67,
  array_length = 68,
  decorate = 71,
  member_decorate = 72,
  composite_extract = 81,
  copy_object = 83,
  sample_explicit_lod = 88,
  image_gather = 96,
  image_size_lod = 103,
  image_size = 104,
  u_convert = 113,
  s_convert = 114,
  negate = 126,
  add = 128,
  subtract = 130,
  multiply = 132,
  u_divide = 134,
  s_divide = 135,
  u_modulo = 137,
  s_remainder = 138,
  s_modulo = 139,
  logical_equal = 164,
  logical_unequal = 165,
  logical_or = 166,
  logical_and = 167,
  logical_not = 168,
  select = 169,
  equal = 170,
  unequal = 171,
  u_greater = 172,
  s_greater = 173,
  u_at_least = 174,
  s_at_least = 175,
  u_less = 176,
  s_less = 177,
  u_at_most = 178,
  s_at_most = 179,
  shift_right = 194,
  shift_right_signed = 195,
  shift_left = 196,
  bit_or = 197,
  bit_xor = 198,
  bit_and = 199,
  bit_not = 200,
  execution_mode_id = 331,
  type_cooperative_matrix = 4456,
  matrix_reduce = 5366,
  matrix_load_tensor = 5367,
  matrix_per_element = 5369,
};

enum class Decoration : uint32_t {
  spec_id = 1,
  block = 2,
  buffer_block = 3,
  row_major = 4,
  array_stride = 6,
  matrix_stride = 7,
  built_in = 11,
  non_writable = 24,
  non_readable = 25,
  binding = 33,
  set = 34,
  offset = 35,
};

struct Instruction {
  Opcode opcode{};
  std::span<const uint32_t> operands;

  /// Zero past the end.
  uint32_t operator[](size_t index) const { return index < operands.size() ? operands[index] : 0; }
  std::string text(size_t from) const;
};

/// An index of a valid SPIR-V module, whose words must outlive it.
class Module {
 public:
  /// In place of a member's number: the id itself.
  static constexpr uint32_t kWhole = ~0U;

  explicit Module(std::span<const uint32_t> words);

  /// All that comes before the first function.
  const std::vector<Instruction>& declarations() const { return declarations_; }
  /// The instructions of a function and of all that it calls.
  std::vector<Instruction> reached_from(uint32_t function) const;

  /// Of a type, a constant or a global variable; `nop` for any other id.
  Instruction definition(uint32_t id) const;
  std::string name(uint32_t id, uint32_t member = kWhole) const;
  /// The decoration's first operand, or zero if it has none.
  std::optional<uint32_t> decoration(uint32_t id, Decoration which, uint32_t member = kWhole) const;

  /// Gives a specialization constant its value. Call it before `integer`.
  void specialize(uint32_t id, int64_t value) { integers_[id] = value; }
  /// The value of an integer or boolean constant, through specialization and the arithmetic on it.
  int64_t integer(uint32_t id) const;

 private:
  void declare(const Instruction& instruction);
  int64_t evaluate(const Instruction& constant) const;

  std::vector<Instruction> declarations_;
  std::unordered_map<uint32_t, std::vector<Instruction>> functions_;
  std::unordered_map<uint32_t, Instruction> definitions_;
  std::map<std::pair<uint32_t, uint32_t>, Instruction> names_;
  std::map<std::tuple<uint32_t, uint32_t, Decoration>, uint32_t> decorations_;
  mutable std::unordered_map<uint32_t, int64_t> integers_;
};

}  // namespace opgate::vulkan
