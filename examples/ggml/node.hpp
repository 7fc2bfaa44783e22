// One node of opgate's graph, as the functions that translate ops see it.
#pragma once

#include <opgate/plugin.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "builder.hpp"
#include "precision.hpp"

/// Throws Refusal for a dtype that ggml lacks.
ggml_type type_of(const OpgateValue& value, const OpgateMemory& memory);

struct Node {
  const OpgateNode& given;
  Builder& builder;
  std::vector<std::optional<View>> inputs;
  /// Only their types, shapes and layouts are meant.
  std::vector<View> outputs;
  Promise promise;
  /// Returns the memory that an op which updates this input in place must write to. That is the input itself
  /// if nothing else needs it, and otherwise a copy. The op's result is then the first output.
  std::function<View(size_t input)> writable;

  ggml_context* context() const { return builder.context(); }
  bool is(std::string_view op) const { return op == given.op; }
  bool has(size_t input) const { return input < inputs.size() && inputs[input]; }
  const View& in(size_t input) const { return inputs.at(input).value(); }
  const View& out(size_t output = 0) const { return outputs.at(output); }
  /// A dense result, with the shape of the first output.
  View result(ggml_tensor* tensor) const { return View::of(tensor).reshaped(out().shape); }

  /// Whether the op has this attribute, and it is set.
  bool is_set(std::string_view attr) const;
  int64_t integer(std::string_view attr) const { return find(attr).integers[0]; }
  float real(std::string_view attr) const { return static_cast<float>(find(attr).reals[0]); }
  Dims integers(std::string_view attr) const;
  std::string text(std::string_view attr) const { return find(attr).text; }

 private:
  const OpgateAttr& find(std::string_view attr) const;
};

using Results = std::vector<View>;

/// Builds a node, and returns its outputs. They may have any layout, and another float type or i32 for i64.
/// Throws Refusal.
using Translator = std::function<Results(Node&)>;
using Translators = std::map<std::string, Translator, std::less<>>;

void add_attention_ops(Translators& ops);
void add_elementwise_ops(Translators& ops);
void add_movement_ops(Translators& ops);
void add_product_ops(Translators& ops);
void add_row_ops(Translators& ops);
void add_window_ops(Translators& ops);

/// `left` op `right` in f32, where `right` is repeated to the shape of `left`.
View combine(Node& node, decltype(&ggml_add) op, const View& left, const View& right);
/// Does nothing if the factor is 1.
View scaled(Node& node, const View& view, float factor);
