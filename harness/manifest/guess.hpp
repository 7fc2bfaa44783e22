#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backends/shader/reflect.hpp"
#include "ops/graph/op.hpp"

namespace opgate::manifest {

/// What a shader's names and declarations suggest about how it runs an op.
class Guesser {
 public:
  Guesser(const Op& op, const shader::ShaderInterface& shader, DType dtype);

  /// The operand at each binding that seems to hold one.
  const std::map<uint32_t, std::string>& operands() const { return operands_; }
  /// An expression for a block's member; nothing if its name says nothing.
  std::optional<std::string> member(const shader::Scalar& scalar) const;
  std::vector<std::string> workgroups() const;
  /// The narrowest cases that the shader seems to be for.
  std::string when() const;

  /// The size to give a workgroup whose own is one invocation, and so presumably a specialization constant.
  static constexpr int kUsualWorkgroup = 64;

 private:
  void assign_operands();
  std::vector<std::string> operand_terms() const;
  std::vector<std::string> attr_terms() const;

  const Op& op_;
  const shader::ShaderInterface& shader_;
  DType dtype_;
  std::set<std::string> members_;  ///< Of all blocks, in lower case.
  std::map<uint32_t, std::string> operands_;
  bool on_images_ = false;
  bool by_rows_ = false;
  bool is_product_ = false;
};

}  // namespace opgate::manifest
