#include "harness/cases/tensors.hpp"

#include <algorithm>
#include <utility>

#include "harness/cases/fields.hpp"

namespace opgate::cases {
namespace {

/// A case-wide dtype converts only a .npy file of the same class (float, integer or bool), so that a float
/// default does not convert indices.
const ElementFormat& input_format(const JsonReader& json, const std::optional<Given>& given,
                                  std::optional<DType> fallback) {
  if (const auto own = json.find("dtype")) return read_format(*own);
  const std::optional<DType> stored = given ? given->dtype() : std::nullopt;
  if (!stored) return format_of(fallback.value_or(DType::f32));
  const bool same_class =
      fallback && is_float(*fallback) == is_float(*stored) && is_integer(*fallback) == is_integer(*stored);
  return format_of(same_class ? *fallback : *stored);
}

/// Throws Error if a storage has the wrong size. Returns whether the size is known to be right.
bool check_storage_size(const JsonReader& storage, const TensorDesc& desc) {
  const size_t size = desc.storage_bytes();
  if (const auto stated = storage.find("bytes")) {
    if (stated->unsigned_integer() != size)
      storage.fail("the storage has {} bytes, but \"bytes\" says {}", size, stated->unsigned_integer());
    return true;
  }
  if (size == 0 && desc.numel() > 0)
    storage.fail("the storage is empty, but the tensor has {} values", desc.numel());
  return std::ranges::any_of(element_formats(), [&](const ElementFormat& known) {
    return known.name == desc.format().name && known.bytes_for(desc.numel()) == size;
  });
}

Layout input_layout(const JsonReader& json, const TensorDesc& desc, const Layout& fallback) {
  if (const auto own = json.find("layout")) return read_layout(*own);
  const bool ignores_default =
      json.find("storage") || desc.format().is_block() || (fallback.is_texture() && size_of(desc.dtype) == 8);
  return ignores_default ? Layout{} : fallback;
}

}  // namespace

InputSpec read_input(const JsonReader& json, const Defaults& defaults, std::string default_name) {
  static const std::vector<std::string> kKeys{"shape", "dtype", "layout",   "data",    "file", "byte_offset",
                                              "fill",  "name",  "constant", "storage", "hex"};
  if (!json.value().is_object()) json.expected("a tensor, such as {\"shape\": [2, 3]}");
  json.check_keys(kKeys);
  const std::optional<Given> given = Given::find(json, defaults.files);
  InputSpec input{json, {.name = std::move(default_name), .kind = Value::Kind::input}, {}, given.has_value()};
  if (const auto name = json.find("name")) input.value.name = name->string();
  if (const auto constant = json.find("constant"); constant && constant->boolean())
    input.value.kind = Value::Kind::constant;

  TensorDesc& desc = input.value.desc;
  const ElementFormat& format = input_format(json, given, defaults.dtype);
  desc.dtype = format.dtype;
  if (format.is_block()) desc.block_format = &format;
  desc.shape =
      given && given->shape() && !json.find("shape") ? *given->shape() : read_shape(json.at("shape"));
  desc.layout = input_layout(json, desc, defaults.layout);
  at_place(json, [&] { check_desc(desc, false); });

  if (const auto fill = json.find("fill")) {
    if (given && !defaults.resizes) fill->fail(R"(a tensor with "data" or a "file" takes no fill)");
    input.source.fill = read_fill(*fill);
  }
  if (given) input.source.data = given->read(format, desc.shape);
  if (const auto storage = json.find("storage")) {
    if (!given) storage->fail(R"("data" or "file" must give the values that these bytes encode)");
    if (desc.is_texture()) storage->fail("these bytes go in a buffer, not a texture");
    if (format.is_block())
      storage->fail("a tensor of {} takes no storage: give its blocks as a raw file", format.name);
    auto [stored, bytes] = read_storage(*storage, desc.dtype, defaults.files);
    desc.block_format = stored;
    input.source.storage_size_confirmed = check_storage_size(*storage, desc);
    if (input.source.data) input.source.data->set_blocks(std::move(bytes));
  }
  return input;
}

OutputSpec::OutputSpec(JsonReader entry, const DataFiles& files) : json(std::move(entry)) {
  static const std::vector<std::string> kKeys{"shape", "dtype",       "layout", "data",
                                              "file",  "byte_offset", "name",   "hex"};
  if (!json.value().is_object()) json.expected("a tensor, such as {\"name\": \"y\"}");
  json.check_keys(kKeys);
  golden = Given::find(json, files);
}

void OutputSpec::ask(const Op& op, OutputRequest& request) const {
  if (!op.reference && golden) {
    if (golden->dtype()) request.dtype = golden->dtype();
    if (!request.shape) request.shape = golden->shape();
  }
  if (const auto dtype = json.find("dtype")) {
    const ElementFormat& format = read_format(*dtype);
    if (format.is_foreign()) dtype->fail("opgate does not know how values are quantised to {}", format.name);
    request.dtype = format.dtype;
    request.block_format = format.is_block() ? &format : nullptr;
  }
  if (const auto shape = json.find("shape")) request.shape = read_shape(*shape);
  if (const auto layout = json.find("layout")) {
    request.layout = read_layout(*layout);
    request.layout_is_default = false;
  }
}

}  // namespace opgate::cases
