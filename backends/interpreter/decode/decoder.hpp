#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "backends/interpreter/decode/decode.hpp"
#include "backends/interpreter/decode/values.hpp"
#include "backends/shader/module.hpp"

namespace opgate::interpreter {

using SpirvInstruction = shader::Instruction;

/// Turns a module into a Program. Each group of methods has a file of its own. A `lower_` method returns
/// false for an instruction that is not of its group.
///
/// Types, constants and global variables are decoded when they are first used, so that those of other entry
/// points cost nothing and refuse nothing.
class Decoder {
 public:
  Decoder(Program& program, const DecodeOptions& options);

  void run();

 private:
  /// One call of a function, while it is being inlined.
  struct Frame {
    uint32_t caller = kNone;
    uint32_t after = kNone;  ///< The block that a return jumps to; kNone for the entry point.
    Numbers result;
    std::unordered_map<uint32_t, uint32_t> blocks;  ///< By label. A block that nothing jumps to has no entry.
    std::unordered_map<uint32_t, Numbers> phis;     ///< The variable that each predecessor sets.
    uint32_t label = 0;
  };

  /// Counts one level of recursion while it lives, and refuses a module that would exhaust the stack.
  class Nesting {
   public:
    explicit Nesting(Decoder& decoder);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  // decoder.cpp
  [[noreturn]] void refuse(const std::string& what) const;
  void read_modes(uint32_t entry);
  void lower(const SpirvInstruction& in);
  const Operand& operand(uint32_t id);
  Numbers numbers(uint32_t id);
  Number number(uint32_t id) { return numbers(id).at(0); }
  uint32_t literal(uint32_t id);
  Operand constant_operand(const SpirvInstruction& in);
  void define(const SpirvInstruction& in, Numbers result);
  /// Defines a result from a function of each component's index.
  void define_each(const SpirvInstruction& in, const std::function<Number(size_t)>& component);
  bool is_non_semantic(const SpirvInstruction& in) const;
  void depends_on(std::initializer_list<Property> properties);

  // types.cpp
  const Type& type(uint32_t id);
  Type make_type(const SpirvInstruction& in);
  void make_structure(const SpirvInstruction& in, Type& made);
  const Type& pointee_of(const Type& pointer);
  /// A number for each number of a type, in order.
  Numbers fill(const Type& of, const std::function<Number(NumberType)>& make);
  Numbers fresh(const Type& of);

  // control_flow.cpp
  void inline_function(uint32_t function, Frame& frame);
  void lower_block(const SpirvInstruction& label, Frame& frame);
  void lower_call(const SpirvInstruction& in);
  bool lower_exit(const SpirvInstruction& in, Frame& frame);
  /// Sends the lanes where the condition holds to one label, and the others to `if_false`. Returns false if
  /// they stay in the current block instead, because `if_false` is zero or the condition is the constant
  /// false.
  bool branch_or_stay(Number condition, uint32_t if_true, Frame& frame, uint32_t if_false);
  void lower_switch(const SpirvInstruction& in, Frame& frame);
  uint32_t edge_to(uint32_t label, Frame& frame);
  const Numbers& phi_variable(const SpirvInstruction& phi, Frame& frame);

  // variables.cpp
  void find_tables();
  Operand variable_operand(const SpirvInstruction& in);
  bool make_table(uint32_t variable, Pointer& pointer);
  Numbers make_local(Pointer& pointer);
  uint32_t shared_region(const SpirvInstruction& in, const Pointer& pointer);
  Numbers built_in_value(spv::BuiltIn which);

  // pointers.cpp
  bool lower_memory(const SpirvInstruction& in);
  Pointer pointer(uint32_t id);
  Number address_of(const Pointer& from);
  void add_index(Pointer& to, Number index, uint64_t stride, uint32_t length);
  void step_into(Pointer& to, Number index);
  bool is_descriptor_array(const Pointer& pointer) const;
  Pointer choose_descriptor(Pointer array, Number index);
  void list_words(const Pointer& from, std::vector<Access::Word>& words);
  Access describe_access(const Pointer& to, Access::Action action);
  void emit_access(Op op, Access access, const Pointer& to, std::span<const Number> results,
                   std::span<const Number> data);
  Numbers load(const Pointer& from);
  void store(const Pointer& to, const Numbers& data);
  Pointer with_memory_operands(uint32_t id, uint32_t mask, uint32_t alignment);

  // synchronisation.cpp
  bool lower_synchronisation(const SpirvInstruction& in);
  void emit_barrier(Scope execution, Scope memory, uint32_t semantics);
  void lower_atomic(const SpirvInstruction& in, Access::Action action, Op combine);

  // composites.cpp
  bool lower_composite(const SpirvInstruction& in);
  bool lower_linear_algebra(const SpirvInstruction& in);
  /// Where a part of a composite starts among its numbers. `part` moves from the whole to that part.
  size_t locate_part(const Type*& part, std::span<const uint32_t> indices) const;
  void lower_dynamic_component(const SpirvInstruction& in);
  Number dot(std::span<const Number> a, std::span<const Number> b);
  Number determinant(const Numbers& matrix, size_t side);
  Numbers inverse(const Numbers& matrix, size_t side);

  // integer_arithmetic.cpp
  bool lower_integer(const SpirvInstruction& in);
  Number divide(spv::Op opcode, Number a, Number b);
  Number bit_field(const SpirvInstruction& in, Number base, Number inserted);
  void lower_extended(const SpirvInstruction& in);
  void lower_integer_dot(const SpirvInstruction& in);

  // real_arithmetic.cpp
  bool lower_real(const SpirvInstruction& in);
  bool lower_conversion(const SpirvInstruction& in);
  bool lower_contraction(const SpirvInstruction& in);
  Number real_step(spv::Op opcode, Number a, Number b);
  Number to_integer(Number x, NumberType result, bool is_signed);
  Number negated(Number x);
  Number magnitude(Number x);
  Number flushed_on_demand(Number x);

  // glsl.cpp
  void lower_glsl(const SpirvInstruction& in);
  std::optional<Number> glsl_component(GLSLstd450 which, Number x, Number y, Number z);
  std::optional<Numbers> glsl_geometry(GLSLstd450 which, const Numbers& x, const Numbers& y,
                                       const Numbers& z);
  std::optional<Numbers> glsl_packing(GLSLstd450 which, const Numbers& x, NumberType result);
  void lower_split(const SpirvInstruction& in, GLSLstd450 which);

  // subgroups.cpp
  bool lower_subgroup(const SpirvInstruction& in);
  bool lower_ballot(const SpirvInstruction& in);
  Numbers move_across(Op op, std::optional<Number> lane, const Numbers& value);
  Numbers broadcast(const Numbers& value, Number lane);
  Number reduce(Reduction reduction, Number value);
  Number all_equal(const Numbers& value);
  Numbers ballot(Number condition);
  /// The four words of a ballot of the lanes below `limit`.
  Numbers lanes_below(Number limit);

  // images.cpp
  bool lower_image(const SpirvInstruction& in);
  Pointer image(uint32_t id);
  Numbers image_size(const Pointer& of);
  Pointer texel_at(Pointer of, const Numbers& coordinates);
  Pointer addressed_texel(const SpirvInstruction& in, size_t image_at, size_t mask_at);
  Numbers read_texel(const Pointer& texel, NumberType component);
  Numbers image_operand(const SpirvInstruction& in, size_t mask_at, uint32_t wanted);
  void lower_sample(const SpirvInstruction& in);

  // cooperative_matrices.cpp
  bool lower_cooperative_matrix(const SpirvInstruction& in);
  void lower_matrix_product(const SpirvInstruction& in);
  std::vector<Pointer> matrix_pointers(const Type& matrix, const Pointer& start, uint32_t layout,
                                       uint32_t stride);

  Program& program_;
  const DecodeOptions& options_;
  shader::Module module_;
  Builder b_;
  std::unordered_map<uint32_t, Type> types_;
  std::unordered_map<uint32_t, Operand> operands_;
  std::unordered_map<uint32_t, uint32_t>
      tables_;  ///< A variable that only ever holds one constant, and that one.
  uint32_t aliased_region_ = kNone;
  bool contraction_allowed_ = true;
  int depth_ = 0;
};

}  // namespace opgate::interpreter
