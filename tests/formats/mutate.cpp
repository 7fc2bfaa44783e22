#include "tests/formats/mutate.hpp"

#include "support/error.hpp"
#include "support/json/json.hpp"

namespace opgate::testing {
namespace {

void collect_values(Json& json, std::vector<Json*>& values) {
  values.push_back(&json);
  if (auto* items = json.get_if<Json::Array>()) {
    for (Json& item : *items) collect_values(item, values);
  } else if (auto* members = json.get_if<Json::Object>()) {
    for (auto& member : *members) collect_values(member.second, values);
  }
}

Json awkward_value(Random& random) {
  static const Json::Array values =
      *parse_json(
           R"([null, true, 0, 1, -1, 2, 3, -2, 0.5, -0.0, 1e308, -1e308, 5e-324, 65536, 2147483647, 2147483648, 4294967296,
          9223372036854775807, -9223372036854775808, 18446744073709551615, "", "nan", "inf", "-inf", "$x", "f16", "f64",
          "i8", "u64", "bool", "texture_height", [], [0], [[]], [-1, 9223372036854775807], {}])",
           "")
           .get_if<Json::Array>();
  return random.pick(values);
}

std::string with_value_changed(Json root, Random& random) {
  std::vector<Json*> values;
  collect_values(root, values);
  Json& chosen = *random.pick(values);
  auto* members = chosen.get_if<Json::Object>();
  if (members != nullptr && !members->empty()) {
    members->erase(members->begin() + random.between(0, std::ssize(*members) - 1));
  } else if (chosen.is_array() && random.chance(0.5)) {
    chosen.push_back(*random.pick(values));
  } else {
    chosen = random.chance(0.75) ? awkward_value(random) : *random.pick(values);
  }
  return dump_json(root);
}

std::string with_bytes_changed(std::string bytes, Random& random) {
  const auto place = [&] { return random.between(0, std::ssize(bytes)); };
  const int64_t at = place();
  const int64_t removed = random.pick<int64_t>({0, 1, 1, 4, std::ssize(bytes)});
  const std::string added =
      random.chance(0.5) ? bytes.substr(place(), 3) : std::string(1, static_cast<char>(random.next()));
  return bytes.replace(at, removed, added);
}

}  // namespace

std::string mutated(const std::string& bytes, Random& random) {
  if (random.chance(0.1)) return with_bytes_changed(bytes, random);
  try {
    return with_value_changed(parse_json(bytes, ""), random);
  } catch (const Error&) {
    return with_bytes_changed(bytes, random);
  }
}

}  // namespace opgate::testing
