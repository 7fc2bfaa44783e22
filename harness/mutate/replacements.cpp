#include "harness/mutate/replacements.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <map>

#include "support/text/strings.hpp"

namespace opgate::mutate {
namespace {

using Replacements = std::map<std::string_view, std::vector<std::string>>;

std::vector<std::string> look_up(const Replacements& table, std::string_view text) {
  const auto found = table.find(text);
  return found == table.end() ? std::vector<std::string>() : found->second;
}

}  // namespace

std::vector<std::string> other_operators(std::string_view text) {
  static const Replacements kTable{
      {"+", {"-"}},       {"-", {"+"}},        {"*", {"+"}},        {"/", {"*"}},       {"%", {"/"}},
      {"<<", {">>"}},     {">>", {"<<"}},      {"&", {"|"}},        {"|", {"&"}},       {"^", {"|"}},
      {"&&", {"||"}},     {"||", {"&&"}},      {"+=", {"-=", "="}}, {"-=", {"+="}},     {"*=", {"/=", "="}},
      {"/=", {"*="}},     {"|=", {"="}},       {"&=", {"="}},       {"^=", {"|="}},     {"<<=", {">>="}},
      {">>=", {"<<="}},   {"++", {"--"}},      {"--", {"++"}},      {"<", {"<=", ">"}}, {"<=", {"<", ">="}},
      {">", {">=", "<"}}, {">=", {">", "<="}}, {"==", {"!="}},      {"!=", {"=="}}};
  return look_up(kTable, text);
}

std::vector<std::string> other_functions(std::string_view name) {
  static const Replacements kTable{{"min", {"max"}},
                                   {"max", {"min"}},
                                   {"abs", {""}},
                                   {"floor", {"trunc"}},
                                   {"ceil", {"floor"}},
                                   {"trunc", {"floor"}},
                                   {"round", {"floor"}},
                                   {"roundEven", {"round"}},
                                   {"sin", {"cos"}},
                                   {"cos", {"sin"}},
                                   {"exp", {"exp2"}},
                                   {"exp2", {"exp"}},
                                   {"log", {"log2"}},
                                   {"log2", {"log"}},
                                   {"sqrt", {"inversesqrt"}},
                                   {"inversesqrt", {"sqrt"}},
                                   {"isnan", {"isinf"}},
                                   {"isinf", {"isnan"}},
                                   {"any", {"all"}},
                                   {"all", {"any"}},
                                   {"lessThan", {"lessThanEqual"}},
                                   {"lessThanEqual", {"lessThan"}},
                                   {"greaterThan", {"greaterThanEqual"}},
                                   {"greaterThanEqual", {"greaterThan"}},
                                   {"equal", {"notEqual"}},
                                   {"notEqual", {"equal"}},
                                   {"subgroupAdd", {"subgroupInclusiveAdd"}},
                                   {"subgroupMax", {"subgroupMin"}},
                                   {"subgroupMin", {"subgroupMax"}},
                                   {"subgroupInclusiveAdd", {"subgroupExclusiveAdd"}},
                                   {"subgroupExclusiveAdd", {"subgroupInclusiveAdd"}},
                                   {"subgroupShuffleXor", {"subgroupShuffleDown"}},
                                   {"subgroupAll", {"subgroupAny"}},
                                   {"subgroupAny", {"subgroupAll"}},
                                   {"atomicAdd", {"atomicExchange"}},
                                   {"atomicMax", {"atomicExchange"}},
                                   {"atomicMin", {"atomicExchange"}},
                                   {"atomicOr", {"atomicExchange"}},
                                   {"atomicAnd", {"atomicExchange"}}};
  return look_up(kTable, name);
}

std::vector<std::string> other_names(std::string_view name) {
  static const Replacements kTable{{"true", {"false"}},
                                   {"false", {"true"}},
                                   {"gl_GlobalInvocationID", {"gl_LocalInvocationID"}},
                                   {"gl_LocalInvocationID", {"gl_GlobalInvocationID"}},
                                   {"gl_WorkGroupID", {"gl_GlobalInvocationID"}},
                                   {"gl_SubgroupInvocationID", {"gl_LocalInvocationIndex"}},
                                   {"gl_SubgroupSize", {"32u"}}};
  return look_up(kTable, name);
}

std::vector<std::string> other_numbers(std::string_view literal) {
  const std::string text(literal);
  const bool is_hex = lowercase(text).starts_with("0x");
  char* suffix = nullptr;
  if (!is_hex && text.find_first_of(".eEfF") != std::string::npos) {
    const double value = std::strtod(text.c_str(), &suffix);
    std::string other = fmt::format("{:.6g}", value == 0 ? 1 : value * 1.01);
    if (other.find_first_of(".e") == std::string::npos) other += ".0";
    return {other + suffix};
  }
  const unsigned long long value = std::strtoull(text.c_str(), &suffix, 0);
  const auto spelled = [&](unsigned long long other) {
    return (is_hex ? fmt::format("0x{:x}", other) : std::to_string(other)) + suffix;
  };
  if (value == 0) return {spelled(1)};
  return {spelled(value + 1), spelled(value - 1)};
}

}  // namespace opgate::mutate
