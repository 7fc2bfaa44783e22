#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backends/shader/reflect.hpp"
#include "harness/manifest/conventions.hpp"
#include "ops/graph/op.hpp"

namespace opgate::manifest {

/// Guesses how a shader runs an op, from the shader's names and declarations.
class Guesser {
 public:
  Guesser(const Op& op, const shader::ShaderInterface& shader, DType dtype);

  /// The operand at each binding that seems to hold one.
  const std::map<uint32_t, std::string>& operands() const { return operands_; }
  /// The operand that a `buffer_reference` in one of the shader's blocks seems to point to.
  std::optional<std::string> pointee(const shader::Scalar& pointer) const;
  bool binds(const std::string& operand) const;
  /// An expression for a block's member; nothing if its name is not a usual one.
  std::optional<std::string> member(const shader::Scalar& scalar) const;
  std::vector<std::string> workgroups() const;
  /// A condition for the simplest cases that the shader probably handles.
  std::string when() const;

  /// The workgroup size to try if the shader declares one invocation, and has a specialization constant 0.
  static constexpr int kUsualWorkgroup = 64;

 private:
  void add_block(const shader::Block& block);
  void assign_operands();
  std::vector<std::string> operand_terms() const;
  std::vector<std::string> attr_terms() const;

  const Op& op_;
  const shader::ShaderInterface& shader_;
  DType dtype_;
  Conventions usual_;
  std::set<std::string> members_;  ///< The names of all blocks' scalars, in lower case and without `_`.
  /// What may hold a tensor. A pointer is listed as a buffer, with a binding that no real descriptor has.
  std::vector<shader::Descriptor> tensors_;
  std::map<const shader::Scalar*, uint32_t> pointers_;
  std::map<uint32_t, std::string> operands_;
  bool on_images_ = false;
};

}  // namespace opgate::manifest
