#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "backends/shader/spirv.hpp"

namespace opgate::shader {

struct Instruction {
  spv::Op opcode = spv::Op::OpNop;
  std::span<const uint32_t> operands;  ///< Every word after the first, including the result's type and id.
  size_t offset = 0;                   ///< Of its first word in the module.
  uint32_t type = 0;                   ///< The id of the result's type; zero if it has none.
  uint32_t result = 0;                 ///< Zero if it has none.
  std::vector<uint32_t> ids;           ///< The other operands that are ids, as opposed to literals.

  /// Gives zero past the end.
  uint32_t operator[](size_t index) const { return index < operands.size() ? operands[index] : 0; }
  /// The literal string that starts at this operand.
  std::string text(size_t from) const;
};

/// Splits a module into instructions, which point into `words`. Throws Error if it is not SPIR-V.
std::vector<Instruction> instructions_of(std::span<const uint32_t> words);

/// A hash of a module without its source text, line numbers and names.
std::string code_digest(std::span<const uint32_t> words);

/// An index of a valid SPIR-V module. The module's words must outlive it.
class Module {
 public:
  /// Pass this as a member's number to ask about the id itself.
  static constexpr uint32_t kWhole = ~0U;

  explicit Module(std::span<const uint32_t> words);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  std::span<const Instruction> instructions() const { return instructions_; }
  /// The instructions before the first function.
  std::span<const Instruction> declarations() const { return instructions().first(declaration_count_); }
  /// The instructions of a function and of every function that it calls, directly or not.
  std::vector<const Instruction*> reached_from(uint32_t function) const;

  /// The instruction whose result is this id; OpNop if there is none.
  const Instruction& definition(uint32_t id) const;
  /// From OpName or OpMemberName; empty if there is none.
  std::string name(uint32_t id, uint32_t member = kWhole) const;
  /// Nothing if the id lacks the decoration. Otherwise the decoration's first operand, or zero if it has
  /// none.
  std::optional<uint32_t> decoration(uint32_t id, spv::Decoration which, uint32_t member = kWhole) const;

  /// Sets the value of a specialization constant. Call it before `integer`.
  void specialize(uint32_t id, int64_t value) { integers_[id] = value; }
  /// The value of a size or a count: an integer or boolean constant, or an expression of such constants.
  int64_t integer(uint32_t id) const;

 private:
  void index(const Instruction& instruction);
  int64_t evaluate(const Instruction& constant) const;

  std::vector<Instruction> instructions_;
  size_t declaration_count_ = 0;
  std::unordered_map<uint32_t, const Instruction*> definitions_;
  std::map<std::pair<uint32_t, uint32_t>, std::string> names_;
  std::map<std::tuple<uint32_t, uint32_t, spv::Decoration>, uint32_t> decorations_;
  mutable std::unordered_map<uint32_t, int64_t> integers_;
};

}  // namespace opgate::shader
