#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/expression/expression.hpp"
#include "ops/graph/op.hpp"
#include "support/json/reader.hpp"

// What the files that implement user_ops.hpp share.
namespace opgate::cases {

/// The definition of one op, as its file gives it. Its names have been checked.
struct UserOp {
  /// The sizes that an input must have. An expression that is only a new name takes the input's size.
  struct Pattern {
    bool any_leading_dims = false;
    std::vector<manifest::Expression> sizes;
    std::string text;
  };

  struct Input {
    Operand operand;
    std::optional<Pattern> shape;
    std::optional<DType> dtype;
    std::optional<Domain> range;
  };

  struct Attribute {
    AttrSpec spec;
    std::vector<AttrValue> examples;
  };

  /// A node's attribute that depends on the call. A list joins the values of its expressions.
  struct Computed {
    std::string name;
    std::vector<manifest::Expression> items;
    bool is_list = false;
  };

  /// A node's input: a tensor's name, a number, or neither for an absent one.
  struct Argument {
    std::string tensor;
    std::optional<manifest::Expression> number;
  };

  struct Node {
    const Op* op = nullptr;
    Attrs attrs;
    std::vector<Computed> computed;
    std::vector<Argument> inputs;
    std::vector<std::string> outputs;
    std::optional<manifest::Expression> when;
  };

  std::string name;
  DTypeSet dtypes;  ///< Of the first input.
  std::vector<Input> inputs;
  std::vector<std::string> size_names;
  std::vector<Attribute> attributes;
  std::vector<manifest::Expression> requirements;
  std::vector<Node> nodes;
  std::vector<Operand> outputs;
};

/// The properties of a tensor that expressions may read, as in `x.shape`.
const std::vector<std::string>& user_tensor_properties();

/// Throws Error with the position in the file.
UserOp read_user_op(const JsonReader& json);

/// The op's record, which keeps the definition alive.
Op record_of(const std::shared_ptr<const UserOp>& definition);

/// `Op::generate`. Throws Error if it finds no call that the op accepts.
Example draw_user_example(const UserOp& definition, Random& random, DType dtype);

}  // namespace opgate::cases
