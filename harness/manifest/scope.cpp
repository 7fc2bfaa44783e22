#include "harness/manifest/scope.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "harness/expression/attr_datum.hpp"
#include "support/text/suggest.hpp"

namespace opgate::manifest {
namespace {

using Desc = const TensorDesc&;

template <class Range>
List list_of(const Range& numbers, int64_t before = 1) {
  return {{numbers.begin(), numbers.end()}, before};
}

Datum texels(Desc desc) {
  if (!desc.is_texture()) fail("only a texture has an extent, and this is {}", to_string(desc));
  return list_of(desc.extent());
}

/// All properties except `present` and `value`.
const std::map<std::string, Datum (*)(Desc)>& tensor_properties() {
  static const std::map<std::string, Datum (*)(Desc)> table{
      {"dtype", [](Desc desc) -> Datum { return std::string(name(desc.dtype)); }},
      {"layout", [](Desc desc) -> Datum { return std::string(name(desc.layout)); }},
      {"rank", [](Desc desc) -> Datum { return desc.rank(); }},
      {"numel", [](Desc desc) -> Datum { return desc.numel(); }},
      {"offset", [](Desc desc) -> Datum { return desc.layout.offset; }},
      {"contiguous", [](Desc desc) -> Datum { return int64_t{desc.is_contiguous()}; }},
      {"shape", [](Desc desc) -> Datum { return list_of(desc.shape); }},
      {"strides", [](Desc desc) -> Datum { return list_of(desc.strides(), desc.numel()); }},
      {"storage",
       [](Desc desc) -> Datum { return std::string(desc.format().is_block() ? desc.format().name : ""); }},
      {"bytes", [](Desc desc) -> Datum { return static_cast<int64_t>(desc.storage_bytes()); }},
      {"texture", [](Desc desc) -> Datum { return int64_t{desc.is_texture()}; }},
      {"extent", texels},
  };
  return table;
}

const std::map<std::string, int64_t (*)(const DeviceTraits&)>& device_properties() {
  static const std::map<std::string, int64_t (*)(const DeviceTraits&)> table{
      {"device.subgroup_size", [](const DeviceTraits& device) { return int64_t{device.subgroup_size}; }},
      {"device.shared_memory", [](const DeviceTraits& device) { return device.shared_memory; }},
      {"device.max_invocations", [](const DeviceTraits& device) { return device.max_invocations; }},
  };
  return table;
}

const std::vector<std::string>& plain_names() {
  static const std::vector<std::string> names{"true", "false", "none", "inf", "op", "inputs", "contiguous"};
  return names;
}

/// The names to check, and to suggest, for a name that starts with `head`.
std::vector<std::string> known_names(const Manifest& manifest, const std::string& head) {
  std::vector<std::string> known = plain_names();
  for (const auto& let : manifest.lets) known.push_back(let.first);
  for (const auto& property : device_properties()) known.push_back(property.first);

  const auto operand = parse_operand(head);
  const std::string prefix = (operand ? head : "in0") + ".";
  known.push_back(prefix + "present");
  if (!operand || operand->kind == Binding::Kind::input) known.push_back(prefix + "value");
  for (const auto& property : tensor_properties()) known.push_back(prefix + property.first);

  for (const Op* op : manifest.ops) {
    for (const AttrSpec& attr : op->attrs) known.push_back(attr_variable(attr.name));
  }
  return known;
}

}  // namespace

std::string attr_variable(const std::string& attr) {
  return attr.starts_with("nodes[") ? attr : "attrs." + attr;
}

std::optional<Binding> parse_operand(std::string_view word) {
  const bool input = word.starts_with("in");
  if (!input && !word.starts_with("out")) return std::nullopt;
  uint16_t index = 0;
  const auto [end, error] = std::from_chars(word.begin() + (input ? 2 : 3), word.end(), index);
  if (error != std::errc() || end != word.end()) return std::nullopt;
  return input ? Binding::input(index) : Binding::output(index);
}

void check_name(const Manifest& manifest, const std::string& name) {
  if (manifest.is_custom() && !manifest.has_nodes && name.starts_with("attrs.")) return;
  const std::string head = name.substr(0, name.find('.'));
  const std::vector<std::string> known = known_names(manifest, head);
  if (std::ranges::count(known, name) > 0) return;

  std::string hint = did_you_mean(name, known);
  if (hint.empty()) {
    for (const std::string& other : known) {
      if (other.starts_with(head + ".")) hint += (hint.empty() ? "; there are " : ", ") + other;
    }
  }
  if (head == "attrs" && manifest.has_nodes) hint = "; a fused kernel reads nodes[i].attrs.NAME";
  fail("unknown name \"{}\"{}", name, hint);
}

const TensorDesc* Scope::operand(const Binding& binding) const {
  if (binding.kind == Binding::Kind::input)
    return call_.has(binding.index) ? &call_.in(binding.index) : nullptr;
  return binding.index < call_.outputs.size() ? &call_.out(binding.index) : nullptr;
}

Datum Scope::value(const std::string& name) {
  if (const auto let = manifest_.lets.find(name); let != manifest_.lets.end()) {
    if (!known_lets_.contains(name)) known_lets_.emplace(name, let->second.evaluate(lookup()));
    return known_lets_.at(name);
  }
  if (name == "none") return {};
  if (name == "inf") return std::numeric_limits<double>::infinity();
  if (name == "true" || name == "false") return int64_t{name == "true"};
  if (name == "op") return call_.op->name;
  if (name == "contiguous") return int64_t{all_contiguous()};
  if (name == "inputs")
    return std::ranges::count_if(call_.inputs, [](const auto& input) { return input.has_value(); });

  const std::string head = name.substr(0, name.find('.'));
  const std::string rest = name.substr(head.size() + 1);
  if (const auto binding = parse_operand(head)) return operand_value(*binding, rest);
  if (head != "device") return attr_datum(call_.attrs.get(head == "attrs" ? rest : name));
  if (device_ == nullptr) throw DeviceNeeded{};
  return device_properties().at(name)(*device_);
}

Datum Scope::operand_value(const Binding& binding, const std::string& property) const {
  const TensorDesc* desc = operand(binding);
  if (property == "present") return int64_t{desc != nullptr};
  if (desc == nullptr) return {};
  if (property != "value") return tensor_properties().at(property)(*desc);
  if (!scalars_.contains(binding.index)) {
    fail("only an input of one element has a value, and this is {}", to_string(*desc));
  }
  return to_datum(scalars_.at(binding.index));
}

bool Scope::all_contiguous() const {
  return std::ranges::all_of(call_.inputs,
                             [](const auto& input) { return !input || input->is_contiguous(); }) &&
         std::ranges::all_of(call_.outputs, &TensorDesc::is_contiguous);
}

}  // namespace opgate::manifest
