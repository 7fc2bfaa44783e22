#include <array>
#include <cmath>

#include "harness/cases/fields.hpp"

namespace opgate::cases {
namespace {

using Kind = Fill::Kind;

// In the order of their enums.
const std::vector<std::string> kFillNames{"uniform", "normal", "constant", "iota", "wide",
                                          "edges",   "exact",  "choice",   "cycle"};
const std::vector<std::string> kVariantNames{"small", "cancel", "mantissa"};

constexpr double kDefaultRate = 0.01;

struct Parameter {
  Kind kind;
  const char* key;
  std::optional<WideFloat> Fill::* member;
};

constexpr std::array<Parameter, 6> kParameters{{{Kind::uniform, "min", &Fill::min},
                                                {Kind::uniform, "max", &Fill::max},
                                                {Kind::normal, "mean", &Fill::mean},
                                                {Kind::normal, "std", &Fill::deviation},
                                                {Kind::iota, "start", &Fill::start},
                                                {Kind::iota, "step", &Fill::step}}};

bool has_value_list(Kind kind) { return kind == Kind::choice || kind == Kind::cycle; }

std::vector<std::string> keys_for(Kind kind) {
  std::vector<std::string> keys{"kind", "specials"};
  for (const Parameter& parameter : kParameters) {
    if (parameter.kind == kind) keys.emplace_back(parameter.key);
  }
  if (kind == Kind::constant) keys.emplace_back("value");
  if (kind == Kind::exact) keys.emplace_back("variant");
  if (has_value_list(kind)) keys.emplace_back("values");
  return keys;
}

std::vector<WideFloat> read_value_list(const JsonReader& json) {
  std::vector<WideFloat> values;
  for (const JsonReader& value : json.elements()) values.push_back(read_number(value));
  if (values.empty()) json.fail("at least one value is needed");
  return values;
}

Json value_list_json(const std::vector<WideFloat>& values) {
  Json list = Json::Array{};
  for (const WideFloat value : values) list.push_back(number_json(value));
  return list;
}

void read_specials(const JsonReader& json, Fill& fill) {
  json.check_keys({"values", "rate"});
  fill.specials = read_value_list(json.at("values"));
  const auto rate = json.find("rate");
  fill.rate = rate ? rate->number() : kDefaultRate;
  if (fill.rate < 0 || fill.rate > 1) rate->expected("a share from 0 to 1");
}

}  // namespace

Fill read_fill(const JsonReader& json) {
  if (!json.value().is_string() && !json.value().is_object())
    json.expected("a fill's kind, or an object with \"kind\"");
  const bool bare = json.value().is_string();
  Fill fill{.kind = static_cast<Kind>((bare ? json : json.at("kind")).choice("fill", kFillNames))};
  const JsonReader object = bare ? json.with_value(Json::Object{}) : json;
  object.check_keys(keys_for(fill.kind));
  for (const Parameter& parameter : kParameters) {
    const auto value = object.find(parameter.key);
    if (!value) continue;
    fill.*parameter.member = read_number(*value);
    if (!std::isfinite(*(fill.*parameter.member))) value->expected("a finite number");
  }
  if (fill.min && fill.max && *fill.min > *fill.max) json.fail(R"("min" is greater than "max")");
  if (fill.deviation && *fill.deviation < 0) json.at("std").expected("a number of at least 0");
  if (fill.kind == Kind::constant) fill.values = {read_number(object.at("value"))};
  if (has_value_list(fill.kind)) fill.values = read_value_list(object.at("values"));
  if (const auto variant = object.find("variant")) {
    fill.variant = static_cast<ExactKind>(variant->choice("variant", kVariantNames));
  }
  if (const auto specials = object.find("specials")) read_specials(*specials, fill);
  return fill;
}

Json fill_json(const Fill& fill) {
  const std::string& kind = kFillNames[static_cast<size_t>(fill.kind)];
  Json json = Json::Object{{"kind", kind}};
  for (const Parameter& parameter : kParameters) {
    const auto& value = fill.*parameter.member;
    if (value && parameter.kind == fill.kind) json.set(parameter.key, number_json(*value));
  }
  if (fill.kind == Kind::constant) json.set("value", number_json(fill.values.front()));
  if (has_value_list(fill.kind)) json.set("values", value_list_json(fill.values));
  if (fill.variant && fill.kind == Kind::exact)
    json.set("variant", kVariantNames[static_cast<size_t>(*fill.variant)]);
  if (!fill.specials.empty()) {
    json.set("specials", Json::Object{{"values", value_list_json(fill.specials)}, {"rate", fill.rate}});
  }
  return json.get_if<Json::Object>()->size() == 1 ? Json(kind) : json;
}

}  // namespace opgate::cases
