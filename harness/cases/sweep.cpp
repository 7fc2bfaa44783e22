#include "harness/cases/sweep.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "support/text/suggest.hpp"

namespace opgate::cases {
namespace {

/// A sweep's value may use another axis, to this depth.
constexpr int kMaxReferenceDepth = 8;
/// The most JSON values that references to axes may add to one case.
constexpr size_t kMaxSubstituted = 2'000'000;

std::string label_of(const Json& value) {
  if (const auto* text = value.get_if<std::string>()) return *text;
  if (const auto* real = value.get_if<double>()) return fmt::format("{}", *real);
  std::string label;
  if (const auto* list = value.get_if<Json::Array>()) {
    for (const Json& item : *list) {
      if (&item != list->data()) label += item.is_number() ? 'x' : ',';
      label += label_of(item);
    }
  } else if (const auto* object = value.get_if<Json::Object>()) {
    for (const auto& [key, member] : *object)
      label += (label.empty() ? "" : ",") + key + ":" + label_of(member);
  } else {
    label = dump_json(value);
  }
  return label;
}

std::vector<std::string> keys_of(const Json& value) {
  std::vector<std::string> keys;
  if (const auto* object = value.get_if<Json::Object>()) {
    for (const auto& member : *object) keys.push_back(member.first);
  }
  return keys;
}

/// Whether the value holds "$axis" or "$axis.key" anywhere.
bool refers_to(const Json& value, const std::string& axis) {
  if (const auto* text = value.get_if<std::string>())
    return text->starts_with('$') && text->substr(1, text->find('.') - 1) == axis;
  if (const auto* list = value.get_if<Json::Array>())
    return std::ranges::any_of(*list, [&](const Json& item) { return refers_to(item, axis); });
  const auto* object = value.get_if<Json::Object>();
  return object != nullptr &&
         std::ranges::any_of(*object, [&](const auto& member) { return refers_to(member.second, axis); });
}

}  // namespace

/// Copies a value at one point of a sweep, and records the first error that it meets.
class Sweep::Expansion {
 public:
  Expansion(const Sweep& sweep, size_t point) : axes_(sweep.axes_), point_(point) {}

  Json copy(const Json& value, int depth = 0) {
    if (depth > 0 && ++substituted_ > kMaxSubstituted) {
      return refuse(value, fmt::format("the sweep puts more than {} values into one case", kMaxSubstituted));
    }
    if (const auto* text = value.get_if<std::string>(); text != nullptr && text->starts_with('$')) {
      return resolve(value, std::string_view(*text).substr(1), depth);
    }
    if (const auto* list = value.get_if<Json::Array>()) {
      Json::Array items;
      items.reserve(list->size());
      for (const Json& item : *list) items.push_back(descend(item, items.size(), depth));
      return items;
    }
    if (const auto* object = value.get_if<Json::Object>()) {
      Json::Object members;
      members.reserve(object->size());
      for (const auto& [key, member] : *object) members.emplace_back(key, descend(member, key, depth));
      return members;
    }
    return value;
  }

  std::string fault;
  std::string fault_pointer;

 private:
  template <class Key>
  Json descend(const Json& child, const Key& key, int depth) {
    if (!fault.empty() && substituted_ > kMaxSubstituted) return {};
    const bool was_sound = fault.empty();
    Json copied = copy(child, depth);
    if (was_sound && !fault.empty()) fault_pointer.insert(0, child_pointer("", fmt::to_string(key)));
    return copied;
  }

  Json refuse(const Json& value, std::string why) {
    if (fault.empty()) fault = std::move(why);
    return value.is_string() ? value : Json();
  }

  Json resolve(const Json& reference, std::string_view path, int depth) {
    const std::string_view name = path.substr(0, path.find('.'));
    const auto axis = std::ranges::find(axes_, name, &Axis::name);
    if (axis == axes_.end()) {
      std::vector<std::string> names;
      names.reserve(axes_.size());
      for (const Axis& known : axes_) names.push_back(known.name);
      return refuse(reference, fmt::format("the case's sweep has no axis \"{:.80}\"{}", name,
                                           did_you_mean(name, names)));
    }
    if (depth == kMaxReferenceDepth) {
      return refuse(reference,
                    fmt::format("the axis \"{}\" uses itself, or lies more than {} axes deep", name, depth));
    }
    const Json* value = &axis->values[axis->index(point_)];
    for (size_t end = name.size(); end < path.size();) {
      const std::string_view key = path.substr(end + 1, path.find('.', end + 1) - end - 1);
      const Json* member = value->find(key);
      if (member == nullptr) {
        return refuse(reference, fmt::format("\"${}\" has no member \"{:.80}\"{}", path.substr(0, end), key,
                                             did_you_mean(key, keys_of(*value))));
      }
      value = member;
      end += 1 + key.size();
    }
    return copy(*value, depth + 1);
  }

  const std::vector<Axis>& axes_;
  size_t point_;
  size_t substituted_ = 0;
};

Sweep::Sweep(const JsonReader& axes) {
  for (const auto& [name, values] : axes.members()) {
    if (name.empty() || name.find('.') != std::string::npos)
      values.fail("an axis needs a name, with no \".\" in it");
    Axis& axis = axes_.emplace_back(Axis{name});
    if (const auto* list = values.value().get_if<Json::Array>()) {
      axis.values = *list;
      for (const Json& value : *list) axis.labels.push_back(label_of(value));
    } else if (const auto* labelled = values.value().get_if<Json::Object>()) {
      axis.labels = keys_of(values.value());
      for (const auto& member : *labelled) axis.values.push_back(member.second);
    } else {
      values.expected("a list of values, or an object of label to value");
    }
    if (axis.values.empty()) values.fail("an axis with no value would leave no case");
    size_ *= axis.values.size();
    if (size_ > kMaxSweepPoints) axes.fail("a sweep may give at most {} cases", kMaxSweepPoints);
  }
  size_t period = size_;
  for (Axis& axis : axes_) axis.period = period /= axis.values.size();
}

std::string Sweep::id_suffix(size_t point) const {
  std::string suffix;
  for (const Axis& axis : axes_)
    suffix.append("/").append(axis.name).append("=").append(axis.labels[axis.index(point)]);
  return suffix;
}

std::string Sweep::forgotten_axis(const Json& the_case) const {
  constexpr std::array<std::string_view, 8> kKeys{"op",    "attrs", "dtype",  "layout",
                                                  "shape", "fill",  "kernel", "poison"};
  for (const Axis& axis : axes_) {
    if (std::ranges::count(kKeys, axis.name) > 0 && axis.values.size() > 1 && !refers_to(the_case, axis.name))
      return axis.name;
  }
  return {};
}

Json Sweep::substitute(const Json& value, size_t point) const { return Expansion(*this, point).copy(value); }

Json Sweep::expand(const JsonReader& value, size_t point) const {
  Expansion expansion(*this, point);
  Json expanded = expansion.copy(value.value());
  if (!expansion.fault.empty()) {
    JsonReader({}, value.file(), value.pointer() + expansion.fault_pointer).fail("{}", expansion.fault);
  }
  return expanded;
}

}  // namespace opgate::cases
