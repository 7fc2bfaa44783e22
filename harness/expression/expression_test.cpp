#include "harness/expression/expression.hpp"

#include <gmock/gmock.h>

#include "harness/expression/syntax.hpp"

namespace opgate::manifest {
namespace {

using ::testing::HasSubstr;

/// The value as text, or the error.
std::string outcome_of(const std::string& text) {
  const Lookup names = [](const std::string& name) -> Datum {
    if (name == "shape") return List{{int64_t{2}, int64_t{3}}};
    if (name == "one") return List{{int64_t{7}}};
    if (name == "nodes[1].attrs.eps") return 0.5;
    if (name == "none") return {};
    fail("no {}", name);
  };
  try {
    return to_text(Expression(JsonReader(text, "m.json", "/when")).evaluate(names));
  } catch (const Error& error) {
    return error.what();
  }
}

using Table = std::vector<std::pair<std::string, std::string>>;

TEST(Expression, FollowsC) {
  const Table table{{"1 + 2 * 3 - 4 - 1", "2"},
                    {"-7 / 2", "-3"},
                    {"-7 % 2", "-1"},
                    {"7 / 2.0", "3.5"},
                    {"1 << 2 + 1", "8"},
                    {"6 & 3 == 3", "0"},
                    {"1 | 2 ^ 3 & 5", "3"},
                    {"~0x0F & 0xff", "240"},
                    {"1 < 2 == 2 >= 2", "1"},
                    {"!0 + !5", "1"},
                    {"0 || 2 && 3", "1"},
                    {"0 ? 1 : 0 ? 2 : 3", "3"},
                    {"- -1", "1"},
                    {"1e3", "1000.0"},
                    {".5f + 2u", "2.5"},
                    {"-8 >> 1", "-4"},
                    {"0xffffffffffffffff", "-1"},
                    {"9007199254740993 - 1", "9007199254740992"},
                    {"(1 << 32) * ((1 << ceil_log2(7)) - 7) / 7 + 1", "613566757"}};
  for (const auto& [text, value] : table) EXPECT_EQ(outcome_of(text), value) << text;
}

TEST(Expression, HasFunctionsTextsAndLists) {
  const Table table{{"ceil_div(7, 2)", "4"},
                    {"ceil_div(8, 2)", "4"},
                    {"ceil_div(-7, 2)", "-3"},
                    {"ceil_log2(1)", "0"},
                    {"ceil_log2(8)", "3"},
                    {"ceil_log2(9)", "4"},
                    {"pow(3, 39)", "4052555153018976267"},
                    {"pow(2, -1)", "0.5"},
                    {"pow(4, 0.5)", "2.0"},
                    {"min(3, 1, 2)", "1"},
                    {"max(3, 1.5) / 2", "1.5"},
                    {"floor(-0.5) + float(1) / sqrt(4)", "-0.5"},
                    {"ceil(log(1000) / log(2))", "10"},
                    {"len(shape)", "2"},
                    {"shape[-1]", "3"},
                    {"shape[-3]", "1"},
                    {"shape == shape", "1"},
                    {"one == 7", "1"},
                    {"shape == 2", "0"},
                    {"nodes[1].attrs.eps", "0.5"},
                    {R"('a' == "a" ? 'vec4' : 'float')", "vec4"},
                    {"none == ''", "1"},
                    {"none != 0 && !none", "1"}};
  for (const auto& [text, value] : table) EXPECT_EQ(outcome_of(text), value) << text;
}

TEST(Expression, CastsBits) {
  const Table table{{"f32_bits(1)", "1065353216"},
                    {"f32_bits(-2.5) == 0xc0200000", "1"},
                    {"f16_bits(1) | bf16_bits(1) << 16 == 0x3f800000", "15361"},
                    {"f64_bits(-2) == 0xc000000000000000", "1"},
                    {"f32_from_bits(0x3fc00000)", "1.5"}};
  for (const auto& [text, value] : table) EXPECT_EQ(outcome_of(text), value) << text;
}

TEST(Expression, ShortCircuits) {
  EXPECT_EQ(outcome_of("(0 && 1 / 0) + (1 || missing) + (1 ? 2 : shape[9])"), "3");
}

TEST(Expression, PointsAtTheColumnOfAnError) {
  EXPECT_EQ(outcome_of("4 + 2 / (1 - 1)"),
            "m.json: /when: column 7: division by zero\n    4 + 2 / (1 - 1)\n          ^");
  const Table table{
      {"1 +", "column 4: expected a number"},
      {"", "column 1"},
      {"(1", "column 3: expected \")\""},
      {"1 2", "column 3: expected an operator"},
      {"a = 1", "equality is"},
      {"'f32", "never closed"},
      {"12ab", "not a number"},
      {"0x", "not a number"},
      {"9223372036854775808", "does not fit"},
      {"1 + ceildiv(1, 2)", "column 5: unknown function \"ceildiv\"; did you mean \"ceil_div\""},
      {"pow(1)", "takes 2 arguments"},
      {"1 + missing", "column 5: no missing"},
      {"shape[2]", "column 6: index 2 is past the end"},
      {"'a' == 1", "cannot compare"},
      {"none + 1", "not none"},
      {"1 << 64", "shift"},
      {"1.5 & 1", "expected an integer"},
      {"(1 << 62) * 2", "overflows"},
      {"(1 << 63) / -1", "overflows"}};
  for (const auto& [text, message] : table) EXPECT_THAT(outcome_of(text), HasSubstr(message)) << text;
}

TEST(Expression, RefusesWhatIsPastItsLimits) {
  std::string chain = "1";
  for (size_t i = 0; i < kMaxExpressionDepth; ++i) chain += "+1";
  for (const std::string& text :
       {std::string(5000, '('), std::string(5000, '-'), chain, std::string(kMaxExpressionBytes + 1, ' ')}) {
    EXPECT_THAT(outcome_of(text), HasSubstr("limit"));
  }
}

TEST(Expression, SplitsIntoTheTermsOfAConjunction) {
  std::vector<std::string> texts;
  for (const Expression& term : Expression(JsonReader("a == 1 && (b || c) && f[0]", "")).terms())
    texts.push_back(term.text());
  EXPECT_THAT(texts, ::testing::ElementsAre("a == 1", "(b || c)", "f[0]"));
}

}  // namespace
}  // namespace opgate::manifest
