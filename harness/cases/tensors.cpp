#include "harness/cases/tensors.hpp"

#include <tuple>

#include "harness/cases/fields.hpp"

namespace opgate::cases {
namespace {

/// A case-wide dtype converts only a .npy file of the same class (float, integer or bool), so that a float
/// default does not convert indices.
DType input_dtype(const JsonReader& json, const std::optional<Given>& given, std::optional<DType> fallback) {
  if (const auto own = json.find("dtype")) return read_dtype(*own);
  const std::optional<DType> stored = given ? given->dtype() : std::nullopt;
  if (!stored) return fallback.value_or(DType::f32);
  const bool same_class =
      fallback && is_float(*fallback) == is_float(*stored) && is_integer(*fallback) == is_integer(*stored);
  return same_class ? *fallback : *stored;
}

Layout input_layout(const JsonReader& json, const TensorDesc& desc, const Layout& fallback) {
  if (const auto own = json.find("layout")) return read_layout(*own);
  const bool ignores_default = json.find("storage") || (fallback.is_texture() && size_of(desc.dtype) == 8);
  return ignores_default ? Layout{} : fallback;
}

}  // namespace

InputSpec read_input(const JsonReader& json, const Defaults& defaults, std::string default_name) {
  static const std::vector<std::string> kKeys{"shape",       "dtype", "layout", "data",     "file",
                                              "byte_offset", "fill",  "name",   "constant", "storage"};
  if (!json.value().is_object()) json.expected("a tensor, such as {\"shape\": [2, 3]}");
  json.check_keys(kKeys);
  const std::optional<Given> given = Given::find(json, defaults.files);
  InputSpec input{json, {.name = std::move(default_name), .kind = Value::Kind::input}, {}, given.has_value()};
  if (const auto name = json.find("name")) input.value.name = name->string();
  if (const auto constant = json.find("constant"); constant && constant->boolean())
    input.value.kind = Value::Kind::constant;

  TensorDesc& desc = input.value.desc;
  desc.dtype = input_dtype(json, given, defaults.dtype);
  desc.shape =
      given && given->shape() && !json.find("shape") ? *given->shape() : read_shape(json.at("shape"));
  desc.layout = input_layout(json, desc, defaults.layout);
  at_place(json, [&] { check_desc(desc, false); });

  if (const auto fill = json.find("fill")) {
    if (given) fill->fail(R"(a tensor with "data" or a "file" takes no fill)");
    input.source.fill = read_fill(*fill);
  }
  if (given) input.source.data = given->read(desc.dtype, desc.shape);
  if (const auto storage = json.find("storage")) {
    if (!given) storage->fail(R"("data" or "file" must give the values that these bytes encode)");
    if (desc.is_texture()) storage->fail("these bytes go in a buffer, not a texture");
    std::tie(desc.opaque, input.source.opaque) = read_storage(*storage, defaults.files);
  }
  return input;
}

OutputSpec::OutputSpec(JsonReader entry, const DataFiles& files) : json(std::move(entry)) {
  static const std::vector<std::string> kKeys{"shape", "dtype",       "layout", "data",
                                              "file",  "byte_offset", "name"};
  if (!json.value().is_object()) json.expected("a tensor, such as {\"name\": \"y\"}");
  json.check_keys(kKeys);
  golden = Given::find(json, files);
}

void OutputSpec::ask(const Op& op, OutputRequest& request) const {
  if (!op.reference && golden) {
    if (golden->dtype()) request.dtype = golden->dtype();
    if (!request.shape) request.shape = golden->shape();
  }
  if (const auto dtype = json.find("dtype")) request.dtype = read_dtype(*dtype);
  if (const auto shape = json.find("shape")) request.shape = read_shape(*shape);
  if (const auto layout = json.find("layout")) {
    request.layout = read_layout(*layout);
    request.layout_is_default = false;
  }
}

}  // namespace opgate::cases
