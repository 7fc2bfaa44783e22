#include "harness/select/sketch.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "harness/select/sketch_formats.hpp"
#include "ops/tensor/draw.hpp"

namespace opgate::steering {
namespace {

using manifest::Datum;
using manifest::List;
using manifest::Wish;

/// One dim of one input.
struct SizePlace {
  size_t input = 0;
  size_t dim = 0;
};

/// The value of a datum that is an integer, or a list of one integer, of about the range of a size.
std::optional<int64_t> small_integer(const Datum& datum) {
  const auto* list = std::get_if<List>(&datum);
  const int64_t* integer = list == nullptr           ? std::get_if<int64_t>(&datum)
                           : list->items.size() == 1 ? std::get_if<int64_t>(list->items.data())
                                                     : nullptr;
  if (integer == nullptr || *integer < -kMaxElements || *integer > kMaxElements) return std::nullopt;
  return *integer;
}

std::optional<Shape> integer_list(const Datum& datum) {
  const auto* list = std::get_if<List>(&datum);
  if (list == nullptr) return std::nullopt;
  Shape integers;
  for (const manifest::Number& item : list->items) {
    if (!std::holds_alternative<int64_t>(item)) return std::nullopt;
    integers.push_back(std::get<int64_t>(item));
  }
  return integers;
}

/// Changes the sizes of a sketch's inputs.
class SizeEditor {
 public:
  SizeEditor(Sketch& sketch, Random& random) : sketch_(sketch), random_(random) {}

  /// The dims of one input, or of all.
  std::vector<SizePlace> places(std::optional<size_t> only = {}) const {
    std::vector<SizePlace> all;
    for (size_t input = 0; input < sketch_.inputs.size(); ++input) {
      if (!sketch_.inputs[input] || only.value_or(input) != input) continue;
      for (size_t dim = 0; dim < shape(input).size(); ++dim) all.push_back({input, dim});
    }
    return all;
  }

  Shape& shape(size_t input) const { return sketch_.inputs[input].value().shape; }
  int64_t& size(SizePlace place) const { return shape(place.input)[place.dim]; }

  /// Sets a size, and a random choice of the equal sizes and attributes, since some must stay equal.
  void set(SizePlace place, int64_t to) {
    const int64_t from = size(place);
    const double share = random_.pick({0.0, 0.0, 0.3, 0.6, 1.0, 1.0});
    const bool aligned = random_.chance(0.5);  // As broadcasting aligns them.
    for (const SizePlace other : places()) {
      const bool same_dim = shape(other.input).size() - other.dim == shape(place.input).size() - place.dim;
      if (size(other) == from && ((aligned && same_dim) || random_.chance(share))) size(other) = to;
    }
    size(place) = to;
    if (random_.chance(0.2)) scale_multiples(from, to);
    if (random_.chance(0.4)) return;
    for (auto [name, value] : std::vector(sketch_.attrs.entries())) {
      if (auto* list = std::get_if<Shape>(&value)) {
        for (int64_t& item : *list) item = item == from && random_.chance(0.7) ? to : item;
      }
      sketch_.attrs.set(name, value == AttrValue{from} && random_.chance(0.5) ? AttrValue{to} : value);
    }
  }

  /// Scales one random size that is a multiple of `from`, and perhaps its equals. A convolution's channels
  /// must stay a multiple of its groups, for example.
  void scale_multiples(int64_t from, int64_t to) {
    std::vector<SizePlace> multiples = places();
    if (from < 1 || to < 1 || to > kMaxElements) return;
    std::erase_if(multiples, [&](SizePlace place) {
      return size(place) == to || size(place) % from != 0 || size(place) > kMaxElements;
    });
    if (multiples.empty()) return;
    const SizePlace chosen = random_.pick(multiples);
    const int64_t old = size(chosen);
    size(chosen) = old / from * to;
    for (const SizePlace other : multiples) {
      if (other.input != chosen.input && size(other) == old && random_.chance(0.7))
        size(other) = size(chosen);
    }
  }

  /// Adds or removes a leading dim, in one input and perhaps in the others of its rank.
  void change_rank(size_t input, bool grows) {
    const size_t rank = shape(input).size();
    const bool in_all = random_.chance(0.6);
    const int64_t added = draw_size(random_, 1, 5);
    for (size_t other = 0; other < sketch_.inputs.size(); ++other) {
      if (!sketch_.inputs[other] || (other != input && !(in_all && shape(other).size() == rank))) continue;
      if (grows) {
        shape(other).insert(shape(other).begin(), added);
      } else if (rank > 0) {
        shape(other).erase(shape(other).begin());
      }
    }
  }

 private:
  Sketch& sketch_;
  Random& random_;
};

class WishApplier {
 public:
  WishApplier(const Wish& wish, const Call& call, Random& random, Sketch& sketch)
      : wish_(wish),
        call_(call),
        random_(random),
        sketch_(sketch),
        sizes_(sketch, random),
        operand_(manifest::parse_operand(wish.name.substr(0, wish.name.find('.')))),
        wanted_(small_integer(wish.wanted)) {
    if (operand_ && operand_->kind == Binding::Kind::input) input_ = operand_->index;
  }

  void apply() {
    const std::string property = operand_ ? wish_.name.substr(wish_.name.find('.') + 1) : wish_.name;
    if (property == "inputs" || property == "present" || (input_ && !call_.has(*input_))) {
      if (!call_.op->inputs.empty()) toggle_input();
    } else if (property == "dtype") {
      change_dtype();
    } else if (property == "storage" && operand_) {
      change_block_format(wish_, *operand_, random_, sketch_);
    } else if (property == "value" && input_) {
      change_value(*input_);
    } else if (property == "contiguous" || property == "layout" || property == "texture" ||
               property == "offset" || (property == "strides" && random_.chance(0.4)) ||
               (property == "extent" && wish_.actual.index() == 0)) {
      change_layout(property);
    } else if (operand_) {
      change_shape(property);
    } else {
      change_named_attr();
    }
  }

 private:
  std::vector<size_t> present_inputs() const {
    std::vector<size_t> present;
    for (size_t input = 0; input < call_.inputs.size(); ++input) {
      if (call_.has(input)) present.push_back(input);
    }
    return present;
  }

  /// The input that the wish names. For an output, any input.
  size_t chosen_input() { return input_ ? *input_ : random_.pick(present_inputs()); }

  /// The whole shape of some operand, its last dims, or one of its sizes.
  Shape related_shape() {
    const Shape& shape =
        random_.chance(0.5) ? call_.out().shape : call_.in(random_.pick(present_inputs())).shape;
    if (shape.empty() || random_.chance(0.4)) return shape;
    const int64_t first = random_.between(0, std::ssize(shape) - 1);
    return random_.chance(0.5) ? Shape(shape.begin() + first, shape.end()) : Shape{shape[first]};
  }

  void toggle_input() {
    const size_t slots =
        std::max(call_.op->inputs.size(), call_.inputs.size() + (call_.op->variadic ? 1 : 0));
    const size_t input = input_.value_or(random_.next() % slots);
    if (input >= slots) return;
    sketch_.inputs.resize(slots);
    if (call_.has(input)) {
      sketch_.inputs[input].reset();
    } else {
      const bool is_flag = call_.op->input(input).role == Role::flag && random_.chance(0.5);
      sketch_.inputs[input] = {is_flag ? DType::boolean : call_.data_dtype(), related_shape()};
      // Some ops take a value either as an input or as an attribute.
      if (sketch_.attrs.has(call_.op->input(input).name))
        sketch_.attrs.set(call_.op->input(input).name, kNone);
    }
  }

  void change_dtype() {
    DType dtype = random_.pick(kAllDTypes.list());
    for (const DType known : kAllDTypes.list()) {
      const auto* text = std::get_if<std::string>(&wish_.wanted);
      if (text != nullptr && *text == name(known)) dtype = known;
    }
    const size_t index = operand_.value().index;
    if (!input_ && index >= std::min(call_.outputs.size(), sketch_.outputs.size())) return;
    if (input_) sketch_.inputs[index].value().block_format = nullptr;
    const DType old = input_ ? call_.in(index).dtype : call_.out(index).dtype;
    if (random_.chance(0.5)) {
      for (std::optional<TensorDesc>& input : sketch_.inputs) {
        if (input && input->dtype == old && input->block_format == nullptr) input->dtype = dtype;
      }
      for (OutputRequest& output : sketch_.outputs) {
        if (output.block_format == nullptr) output.dtype.reset();
      }
    } else if (input_) {
      sketch_.inputs[index].value().dtype = dtype;
    } else if (random_.chance(0.6)) {
      sketch_.outputs[index].dtype = dtype;
    } else {
      sketch_.outputs[index].dtype.reset();
      for (const AttrSpec& attr : call_.op->attrs) {
        if (attr.type == AttrType::dtype) sketch_.attrs.set(attr.name, std::string(name(dtype)));
      }
    }
  }

  void change_value(size_t input) {
    if (call_.in(input).numel() != 1) sizes_.shape(input) = random_.pick({Shape{}, Shape{1}});
    const auto* real = std::get_if<double>(&wish_.wanted);
    sketch_.values[input] =
        real != nullptr ? manifest::Number(*real) : wanted_.value_or(random_.between(1, 4));
  }

  /// Only layouts that stay valid when sizes and ranks change.
  Layout wanted_layout(const std::string& property) {
    const auto* text = std::get_if<std::string>(&wish_.wanted);
    if (text != nullptr && property == "layout" && *text != "strided" && !text->empty())
      return parse_layout(*text);
    if (property == "extent" || (property == "texture" && wanted_ != 0))
      return {random_.pick(
          {LayoutKind::texture_width, LayoutKind::texture_height, LayoutKind::texture_channels})};
    if (property == "offset") return {.kind = LayoutKind::ordered, .offset = wanted_.value_or(4)};
    const int64_t missing = wanted_.value_or(0) - small_integer(wish_.actual).value_or(0);
    const Layout padded{.kind = LayoutKind::ordered, .pad = missing > 0 ? missing : random_.between(1, 4)};
    return random_.pick(
        {Layout{}, Layout{LayoutKind::transposed}, Layout{LayoutKind::channels_last}, padded});
  }

  void change_layout(const std::string& property) {
    const Layout layout = wanted_layout(property);
    const bool in_all = !operand_ || random_.chance(0.4);
    for (size_t input = 0; input < sketch_.inputs.size(); ++input) {
      if (sketch_.inputs[input] && (in_all || input_ == input)) sketch_.inputs[input]->layout = layout;
    }
    for (size_t output = 0; output < sketch_.outputs.size(); ++output) {
      if (in_all || operand_ == Binding::output(output)) sketch_.outputs[output].layout = layout;
    }
  }

  /// A new value for a size, on the guess that the wish is for the size itself, or for a product or a sum.
  int64_t wanted_size(int64_t size) {
    const std::optional<int64_t> actual = small_integer(wish_.actual);
    const int64_t constant =
        wish_.constants.empty() ? 4 : std::clamp<int64_t>(random_.pick(wish_.constants), 1, kMaxElements);
    if (!wanted_ || !actual || *actual <= 0 || size <= 0 || random_.chance(0.15)) {
      return random_.pick({constant, round_up(size + 1, constant), draw_size(random_, 1),
                           static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size) + 1))});
    }
    if (*actual == size && random_.chance(0.8)) return *wanted_;
    if (wish_.multiple > 1 && *actual % size == 0 && random_.chance(0.8))
      return round_up(size, wish_.multiple / std::gcd(wish_.multiple, *actual / size)) *
             random_.pick({1, 1, 2, 3});
    const int64_t scaled = size * *wanted_;
    if (scaled % *actual == 0 && random_.chance(0.6)) return scaled / *actual;
    const int64_t gap = *wanted_ - *actual;
    return random_.pick({scaled / *actual, ceil_div(scaled, *actual), std::gcd(size, *wanted_), size + gap,
                         size + gap * random_.between(2, 4), *wanted_});
  }

  void change_size() {
    std::vector<SizePlace> places = sizes_.places(input_);
    std::vector<SizePlace> equal = places;
    const std::optional<int64_t> actual = small_integer(wish_.actual);
    std::erase_if(equal, [&](SizePlace place) { return actual != sizes_.size(place); });
    if (!equal.empty() && random_.chance(0.8)) places = std::move(equal);
    if (places.empty()) return;
    const SizePlace place = random_.pick(places);
    sizes_.set(place, std::max<int64_t>(wanted_size(sizes_.size(place)), 1));
  }

  void change_shape(const std::string& property) {
    const std::optional<Shape> whole = integer_list(wish_.wanted);
    if (call_.inputs.empty()) {
      change_attr(random_.pick(call_.op->attrs), true);
      return;
    }
    const size_t input = chosen_input();
    if (!input_ && !call_.op->attrs.empty() && random_.chance(0.4)) {
      change_attr(random_.pick(call_.op->attrs), false);  // An output's shape may depend on attributes.
    } else if (whole && property == "shape" && random_.chance(0.8)) {
      sizes_.shape(input) = *whole;
    } else if (property == "rank") {
      const std::optional<int64_t> actual = small_integer(wish_.actual);
      sizes_.change_rank(input, wanted_ && actual ? *wanted_ > *actual : random_.chance(0.5));
    } else if (random_.chance(0.1) || sizes_.shape(input).empty()) {
      sizes_.change_rank(input, random_.chance(0.5));
    } else if (random_.chance(0.1)) {
      sizes_.shape(input) = related_shape();
    } else {
      change_size();
    }
  }

  void change_named_attr() {
    for (const AttrSpec& attr : call_.op->attrs) {
      if (manifest::attr_variable(attr.name) != wish_.name) continue;
      if (random_.chance(0.75)) {
        change_attr(attr, true);
      } else {
        change_size();  // The attribute may have to equal a size.
      }
    }
  }

  /// The attribute's value if it alone is what the wish is about.
  std::optional<AttrValue> wanted_attr(const AttrSpec& attr) {
    if (const auto* text = std::get_if<std::string>(&wish_.wanted)) return *text;
    if (const auto* real = std::get_if<double>(&wish_.wanted)) return *real;
    if (const std::optional<Shape> whole = integer_list(wish_.wanted)) return *whole;
    if (!wanted_) return std::nullopt;
    const auto* list = std::get_if<Shape>(&call_.attrs.get(attr.name));
    if (list == nullptr || list->empty() || random_.chance(0.2)) return *wanted_;
    Shape items = *list;
    if (random_.chance(0.4)) return Shape(items.size(), *wanted_);
    items[random_.next() % items.size()] = *wanted_;
    return items;
  }

  void change_attr(const AttrSpec& attr, bool is_named) {
    const std::optional<AttrValue> value = is_named ? wanted_attr(attr) : std::nullopt;
    if (value && random_.chance(0.7)) {
      sketch_.attrs.set(attr.name, *value);
      const auto* old = std::get_if<int64_t>(&call_.attrs.get(attr.name));
      for (int turn = random_.pick({0, 0, 1, 2}); turn > 0 && old != nullptr && wanted_; --turn)
        sizes_.scale_multiples(*old, *wanted_);
    } else if (attr.fallback && random_.chance(0.6)) {
      sketch_.attrs.set(attr.name, kNone);
    } else if (call_.op->dtypes.contains(call_.data_dtype())) {
      sketch_.attrs.set(attr.name, call_.op->generate(random_, call_.data_dtype()).attrs.get(attr.name));
    }
  }

  const Wish& wish_;
  const Call& call_;
  Random& random_;
  Sketch& sketch_;
  SizeEditor sizes_;
  std::optional<Binding> operand_;  ///< The operand that the wish names, if any.
  std::optional<size_t> input_;     ///< Its index, if it is an input.
  std::optional<int64_t> wanted_;
};

}  // namespace

Sketch draw_sketch(const Op& op, DType dtype, Random& random) {
  const Example example = op.generate(random, dtype);
  Sketch sketch{.op = &op,
                .attrs = example.attrs,
                .outputs = std::vector<OutputRequest>(op.output_count(example.attrs))};
  for (const std::optional<TensorType>& type : example.inputs)
    sketch.inputs.push_back(type ? std::optional(TensorDesc{type->dtype, type->shape, {}, type->block_format})
                                 : std::nullopt);
  return sketch;
}

Sketch sketch_of(const Node& node) {
  Sketch sketch{node.spec.op, node.spec.attrs, node.call.inputs, node.spec.outputs};
  sketch.outputs.resize(node.outputs.size());
  for (OutputRequest& output : sketch.outputs) output.shape.reset();
  return sketch;
}

std::optional<Call> call_of(const Sketch& sketch) {
  try {
    for (const std::optional<TensorDesc>& input : sketch.inputs) {
      if (input) check_desc(*input, false);
    }
    return make_call(*sketch.op, sketch.attrs, sketch.inputs, sketch.outputs);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void apply_wish(const Wish& wish, const Call& call, Random& random, Sketch& sketch) {
  WishApplier(wish, call, random, sketch).apply();
  make_whole_blocks(call, sketch);
}

void reduce_a_size(double factor, Random& random, Sketch& sketch) {
  SizeEditor sizes(sketch, random);
  std::vector<SizePlace> places = sizes.places();
  std::erase_if(places, [&](SizePlace place) { return sizes.size(place) <= 1; });
  if (places.empty()) return;
  const SizePlace place = random.pick(places);
  const int64_t size = sizes.size(place);
  const auto lower_power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size - 1)));
  const int64_t smaller = random.pick({static_cast<int64_t>(static_cast<double>(size) / factor), size / 2,
                                       size / random.between(3, 7), lower_power, random.between(1, 3)});
  sizes.set(place, std::clamp<int64_t>(smaller, 1, size - 1));
}

void multiply_a_size(Random& random, Sketch& sketch) {
  SizeEditor sizes(sketch, random);
  const std::vector<SizePlace> places = sizes.places();
  if (places.empty()) return;
  const SizePlace place = random.pick(places);
  sizes.set(place, sizes.size(place) * random.between(2, 3));
}

void set_a_size(size_t which, int64_t size, Random& random, Sketch& sketch) {
  SizeEditor sizes(sketch, random);
  if (const std::vector<SizePlace> places = sizes.places(); !places.empty())
    sizes.set(places[which % places.size()], size);
}

}  // namespace opgate::steering
