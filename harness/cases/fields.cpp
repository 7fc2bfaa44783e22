#include "harness/cases/fields.hpp"

#include <algorithm>
#include <cmath>

#include "ops/graph/registry.hpp"
#include "ops/tensor/wide_float.hpp"

namespace opgate::cases {
namespace {

constexpr int64_t kMaxWorkgroupSize = 65536;

AttrValue read_attr_list(const JsonReader& json) {
  const std::vector<JsonReader> items = json.elements();
  if (std::ranges::all_of(items, [](const JsonReader& item) { return item.value().is_integer(); })) {
    return json.integers();
  }
  std::vector<double> reals;
  reals.reserve(items.size());
  for (const JsonReader& item : items) reals.push_back(item.any_number());
  return reals;
}

double read_allowance(const JsonReader& tolerance, std::string_view key) {
  const auto json = tolerance.find(key);
  if (json && json->number() < 0) json->expected("a number of at least 0");
  return json ? json->number() : 0;
}

}  // namespace

AttrValue read_attr(const JsonReader& json) {
  const Json& value = json.value();
  if (value.is_null()) return kNone;
  if (value.is_bool()) return json.boolean();
  if (const auto* large = value.get_if<uint64_t>()) return *large;
  if (value.is_integer()) return json.integer();
  if (value.is_number()) return json.number();
  if (value.is_string()) return json.string();
  if (!value.is_array()) json.expected("a number, a text, true, false, null or a list of numbers");
  return read_attr_list(json);
}

WideFloat read_number(const JsonReader& json) {
  if (const auto* integer = json.value().get_if<int64_t>()) return *integer;
  if (const auto* large = json.value().get_if<uint64_t>()) return *large;
  if (json.value().is_bool()) return json.boolean() ? 1 : 0;
  return json.any_number();
}

Json number_json(WideFloat value) {
  const bool whole = value == std::trunc(value) && !(value == 0 && std::signbit(value));
  if (whole && value >= -0x1p63_wide && value < 0) return static_cast<int64_t>(value);
  if (whole && value >= 0 && value < 0x1p64_wide) return static_cast<uint64_t>(value);
  return static_cast<double>(value);
}

DType read_dtype(const JsonReader& json) {
  const std::string& text = json.string();
  return at_place(json, [&] { return parse_dtype(text); });
}

const ElementFormat& read_format(const JsonReader& json) {
  const std::string& text = json.string();
  return *at_place(json, [&] { return &parse_format(text); });
}

Shape read_shape(const JsonReader& json) {
  Shape shape = json.integers();
  at_place(json, [&] { check_shape(shape); });
  return shape;
}

const Op& read_op(const JsonReader& json) {
  const std::string& text = json.string();
  return *at_place(json, [&] { return &find_op(text); });
}

Layout read_layout(const JsonReader& json) {
  if (json.value().is_string()) return at_place(json, [&] { return parse_layout(json.string()); });
  if (!json.value().is_object()) json.expected("a layout's name, or an object such as {\"pad\": 3}");
  json.check_keys({"order", "pad", "offset", "strides"});
  Layout layout{.kind = LayoutKind::ordered};
  if (const auto order = json.find("order")) layout.order = order->integers();
  if (const auto pad = json.find("pad")) layout.pad = pad->integer(0, kMaxElements);
  if (const auto offset = json.find("offset")) layout.offset = offset->integer(0, kMaxElements);
  if (const auto strides = json.find("strides")) {
    if (json.find("order") || json.find("pad"))
      json.fail(R"("strides" can't be given with "order" or "pad")");
    layout.kind = LayoutKind::strided;
    for (const JsonReader& stride : strides->elements())
      layout.strides.push_back(stride.integer(0, kMaxElements));
  }
  return layout == Layout{.kind = LayoutKind::ordered} ? Layout{} : layout;
}

Json layout_json(const Layout& layout) {
  if (layout.kind != LayoutKind::ordered && layout.kind != LayoutKind::strided) return name(layout);
  Json json = Json::Object{};
  if (layout.kind == LayoutKind::strided) json.set("strides", layout.strides);
  if (!layout.order.empty()) json.set("order", layout.order);
  if (layout.pad != 0) json.set("pad", layout.pad);
  if (layout.offset != 0) json.set("offset", layout.offset);
  return json;
}

Attrs read_attrs(const JsonReader& json) {
  Attrs attrs;
  for (const auto& [key, value] : json.members()) attrs.set(key, read_attr(value));
  return attrs;
}

Json attrs_json(const Attrs& attrs) {
  Json json = Json::Object{};
  const auto convert = []<class T>(const T& value) {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return Json();
    } else {
      return Json(value);
    }
  };
  for (const auto& [key, value] : attrs.entries()) json.set(key, std::visit(convert, value));
  return json;
}

Tolerance read_tolerance(const JsonReader& json) {
  if (json.value().is_string()) {
    json.choice("tolerance", {"exact"});
    return {};
  }
  if (!json.value().is_object()) json.expected(R"("exact", {"ulp": N} or {"atol": A, "rtol": R})");
  json.check_keys({"atol", "rtol", "ulp"});
  const auto ulp = json.find("ulp");
  if (ulp.has_value() == (json.find("atol") || json.find("rtol"))) {
    json.fail(R"(a tolerance gives either "ulp", or "atol" and "rtol")");
  }
  if (ulp) return {.kind = Tolerance::Kind::ulp, .ulp = ulp->unsigned_integer()};
  return {.kind = Tolerance::Kind::close,
          .atol = read_allowance(json, "atol"),
          .rtol = read_allowance(json, "rtol")};
}

Json tolerance_json(const Tolerance& tolerance) {
  if (tolerance.kind == Tolerance::Kind::exact) return "exact";
  if (tolerance.kind == Tolerance::Kind::ulp) return Json::Object{{"ulp", tolerance.ulp}};
  return Json::Object{{"atol", tolerance.atol}, {"rtol", tolerance.rtol}};
}

KernelChoice read_kernel(const JsonReader& json) {
  if (json.value().is_string()) return {.name = json.string()};
  json.check_keys({"name", "workgroup"});
  KernelChoice kernel{.name = json.at("name").string()};
  if (const auto workgroup = json.find("workgroup")) {
    for (const JsonReader& size : workgroup->elements())
      kernel.workgroup.push_back(size.integer(1, kMaxWorkgroupSize));
    if (kernel.workgroup.size() > 3) workgroup->fail("a workgroup has at most 3 sizes");
  }
  return kernel;
}

Json kernel_json(const KernelChoice& kernel) {
  Json json = Json::Object{{"name", kernel.name}};
  if (!kernel.workgroup.empty()) json.set("workgroup", kernel.workgroup);
  return json;
}

}  // namespace opgate::cases
