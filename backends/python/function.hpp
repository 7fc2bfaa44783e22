#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ops/graph/op.hpp"
#include "support/json/reader.hpp"

namespace opgate {

/// A kernel that is a Python function: which calls it can take, and which arguments it gets.
class PythonFunction {
 public:
  /// `description` is one of `python::describe_kernels(file)`. `handled` holds the attributes that the
  /// kernel's `when` reads. Throws Error, with the function's line, if a parameter means nothing for `ops`.
  PythonFunction(std::string file, const JsonReader& description, std::span<const Op* const> ops,
                 std::set<std::string> handled);

  const std::string& file() const { return file_; }
  const std::string& name() const { return name_; }
  bool on_gpu() const { return on_gpu_; }

  /// Why the function can't be given this call. Empty if it can.
  std::vector<std::string> objections(const Call& call) const;

  /// The values of the parameters that are not tensors, by name.
  Json keywords(const Call& call) const;

 private:
  void add_parameter(const JsonReader& parameter, std::span<const Op* const> ops, const std::string& place);
  bool knows(const std::string& attribute) const;
  void check_tensor(const TensorDesc& desc, std::vector<std::string>& found) const;
  void check_attributes(const Call& step, const std::string& prefix, const Attrs& fixed,
                        std::vector<std::string>& found) const;

  std::string file_;
  std::string name_;
  bool on_gpu_;
  std::string library_;
  std::vector<std::string> dtypes_;  ///< Those that the library has.
  bool strided_;                     ///< The library has arrays that are not contiguous.

  size_t inputs_ = 0;
  bool any_inputs_ = false;      ///< It has `*args`.
  bool any_attributes_ = false;  ///< It has `**kwargs`.
  bool fills_out_ = false;
  bool wants_op_ = false;
  /// Maps a parameter to its attribute: "dim", or for a fused kernel "nodes[1].attrs.dim".
  std::map<std::string, std::string> attributes_;
  std::set<std::string> handled_;
};

}  // namespace opgate
