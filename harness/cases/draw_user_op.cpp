// Draws examples of a user's op. It guesses, and keeps the first call that the op accepts.
#include <algorithm>
#include <map>

#include "harness/cases/user_op.hpp"
#include "harness/expression/attr_datum.hpp"
#include "ops/graph/registry.hpp"
#include "ops/tensor/draw.hpp"

namespace opgate::cases {
namespace {

constexpr int kGuessesPerDType = 1500;
constexpr int64_t kLargestGuess = 1 << 17;

class UserGuess {
 public:
  UserGuess(const UserOp& definition, Random& random) : op_(definition), random_(random) {}

  /// Throws Error if an input's shape can't be computed.
  Example draw(DType dtype) && {
    for (const UserOp::Attribute& attribute : op_.attributes) {
      const AttrValue value = draw_attribute(attribute);
      if (value != kNone) example_.attrs.set(attribute.spec.name, value);
    }
    // Most rules about sizes ask for multiples of a small power of two.
    const auto multiple = random_.pick<int64_t>({1, 1, 1, 2, 4, 32});
    for (const std::string& name : op_.size_names) sizes_[name] = round_up(draw_size(random_, 1), multiple);
    leading_ = draw_shape(random_, 0, 2, 1);
    for (int64_t& size : leading_) size = std::min<int64_t>(size, 9);
    for (const UserOp::Input& input : op_.inputs) {
      const bool present = !input.operand.optional || random_.chance(0.6);
      std::optional<TensorType> type;
      if (present) type = {draw_dtype(input, dtype), input.shape ? shape_of(*input.shape) : related_shape()};
      example_.inputs.push_back(std::move(type));
    }
    return std::move(example_);
  }

 private:
  AttrValue draw_attribute(const UserOp::Attribute& attribute) {
    const AttrSpec& spec = attribute.spec;
    if (spec.fallback && random_.chance(0.35)) return kNone;
    if (!attribute.examples.empty()) return random_.pick(attribute.examples);
    if (!spec.choices.empty()) return random_.pick(spec.choices);
    if (spec.type == AttrType::boolean) return random_.chance(0.5);
    // Other values than the default may have no meaning for the op, unless its definition lists them.
    if (spec.fallback) return kNone;
    if (spec.type == AttrType::dtype) return std::string("f32");
    if (spec.type == AttrType::real || spec.type == AttrType::reals)
      return random_.pick({0.1, 0.5, 1.0, 2.0});
    return random_.between(-1, 4);
  }

  DType draw_dtype(const UserOp::Input& input, DType dtype) {
    if (input.dtype || example_.inputs.empty()) return input.dtype.value_or(dtype);
    if (input.operand.role == Role::index) return random_.pick({DType::i32, DType::i64});
    if (input.operand.role == Role::flag) return random_.pick({DType::boolean, DType::f32, dtype});
    return is_float(dtype) || random_.chance(0.5) ? dtype : DType::f32;
  }

  Shape shape_of(const UserOp::Pattern& pattern) const {
    const manifest::Lookup lookup = [this](const std::string& name) -> manifest::Datum {
      if (sizes_.contains(name)) return sizes_.at(name);
      for (const UserOp::Attribute& attribute : op_.attributes) {
        const AttrSpec& spec = attribute.spec;
        if (name != "attrs." + spec.name) continue;
        const bool given = example_.attrs.has(spec.name);
        return manifest::attr_datum(given ? example_.attrs.get(spec.name) : spec.fallback.value_or(kNone));
      }
      for (size_t input = 0; input < example_.inputs.size(); ++input) {
        if (example_.inputs[input] && name == op_.inputs[input].operand.name + ".shape")
          return manifest::attr_datum(example_.inputs[input]->shape);
      }
      return {};
    };
    Shape shape = pattern.any_leading_dims ? leading_ : Shape{};
    for (const manifest::Expression& size : pattern.sizes)
      shape.push_back(size.evaluate(lookup, manifest::as_integer));
    return shape;
  }

  /// For an input that has no pattern: the shape of an earlier input, a part of it, or a matrix that fits it.
  Shape related_shape() {
    if (example_.inputs.empty()) return draw_shape(random_, 1, 4, 1);
    const std::optional<TensorType>& other = example_.inputs[random_.next() % example_.inputs.size()];
    const Shape earlier = other ? other->shape : example_.inputs[0]->shape;
    if (earlier.empty()) return {};
    const int64_t fresh = draw_size(random_, 1, 70);
    const int64_t last = earlier.back();
    return random_.pick<Shape>({earlier,
                                earlier,
                                {last},
                                {last},
                                {earlier[0]},
                                {fresh, last},
                                {last, fresh},
                                {fresh},
                                draw_broadcastable(random_, earlier)});
  }

  const UserOp& op_;
  Random& random_;
  Example example_;
  std::map<std::string, int64_t> sizes_;
  Shape leading_;
};

/// Throws Error with the reason if the op does not accept the example, or if it is too large.
void check_guess(const Op& op, const Example& example) {
  std::vector<std::optional<TensorDesc>> inputs;
  for (const std::optional<TensorType>& type : example.inputs) {
    inputs.push_back(type ? std::optional(TensorDesc{type->dtype, type->shape}) : std::nullopt);
    if (type) check_desc(*inputs.back(), false);
  }
  const Call call = make_call(op, example.attrs, inputs);
  // Sizes that the definition fixes may be large, so only the first input and the result have a limit.
  if (std::max(call.in(0).numel(), call.out().numel()) > kLargestGuess) fail("its tensors are too large");
}

}  // namespace

Example draw_user_example(const UserOp& definition, Random& random, DType dtype) {
  const Op& op = find_op(definition.name);
  std::string reason;
  for (const DType tried : {dtype, op.dtypes.contains(DType::f32) ? DType::f32 : op.dtypes.list().front()}) {
    for (int guess = 0; guess < kGuessesPerDType; ++guess) {
      try {
        Example example = UserGuess(definition, random).draw(tried);
        check_guess(op, example);
        return example;
      } catch (const Error& error) {
        reason = error.what();
      }
    }
  }
  fail(
      R"({}: no random call was found that it accepts; in its definition, give each input a "shape", and each )"
      R"(attribute "examples". The last attempt failed with: {})",
      op.name, reason);
}

}  // namespace opgate::cases
