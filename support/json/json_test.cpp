#include <gmock/gmock.h>

#include <cmath>

#include "support/json/reader.hpp"
#include "tests/helpers/samples.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

JsonReader parsed(std::string_view text) { return JsonReader::parse(text, "f.json"); }
std::string parse_message(std::string_view text) {
  return message_of([&] { parsed(text); });
}

TEST(Json, KeepsOrderAndExactNumbers) {
  const std::string text =
      R"({"z":18446744073709551615,"a":-9223372036854775808,"m":[0.1,-0.0,2.0,null,true],"e":{},"l":[]})";
  EXPECT_EQ(dump_json(parse_json(text, "")), text);
  EXPECT_EQ(parse_json(pretty_json(parse_json(text, "")), ""), parse_json(text, ""));
}

TEST(Json, ReadsFilesAsEditorsSaveThem) {
  EXPECT_EQ(parsed("\xEF\xBB\xBF// note\r\n{\"a\": /* two */ 2.0}\r\n").at("a").integer(), 2);
}

TEST(Json, SaysWhereAndWhyTextIsInvalid) {
  EXPECT_EQ(parse_message("{\n  \"a\": [1,]\n}"),
            "f.json:2:11: not valid JSON: a comma must be followed by another item");
  EXPECT_THAT(parse_message(R"({"a": 1,})"), HasSubstr("a comma must be followed"));
  EXPECT_THAT(parse_message(R"({"a": [1)"), HasSubstr("cut off"));
  EXPECT_THAT(parse_message("[1, NaN]"), HasSubstr(R"(write "nan")"));
  EXPECT_THAT(parse_message("[-Infinity]"), HasSubstr(R"(write "nan")"));
  EXPECT_THAT(parse_message(R"({"a": True})"), HasSubstr("in lower case"));
  EXPECT_THAT(parse_message("[1e999]"), HasSubstr("number overflow"));
  EXPECT_THAT(parse_message(std::string("\xFF\xFE{\0}\0", 6)), HasSubstr("UTF-16"));
  EXPECT_EQ(parse_message(R"({"a/b": [0, {"k": 1, "j": 2, "k": 3}]})"),
            R"(f.json: /a~1b/1/k: the key "k" is repeated)");
  EXPECT_THAT(parse_message(std::string(100000, '[')), HasSubstr("nested more than 64"));
}

TEST(Json, WritesAnyBytesAndAnyDouble) {
  EXPECT_EQ(dump_json(Json::Array{"a\xFF\n", NAN, -INFINITY}), "[\"a\xEF\xBF\xBD\\n\",\"nan\",\"-inf\"]");
  EXPECT_EQ(pretty_json(Json::Object{{"shape", std::vector<int>{2, 3}}}), "{\n  \"shape\": [2, 3]\n}\n");
}

TEST(Json, CanBeAssignedItsOwnMember) {
  Json value = Json::Object{{"inner", Json::Object{{"a", 1}}}};
  value = *value.find("inner");
  value.set("a", 2).set("b", 3U).erase("c");
  EXPECT_EQ(dump_json(value), R"({"a":2,"b":3})");
}

TEST(JsonReader, NamesThePlaceOfAWrongValue) {
  const JsonReader shape =
      parsed(R"({"cases": [{"shape": [1, 2.5]}]})").at("cases").elements()[0].at("shape");
  EXPECT_EQ(message_of([&] { shape.integers(); }), "f.json: /cases/0/shape/1: expected an integer, not 2.5");
  EXPECT_EQ(message_of([&] { shape.at("x"); }), "f.json: /cases/0/shape: expected an object, not a list");
  EXPECT_THAT(message_of([] { parsed("-1").unsigned_integer(); }), HasSubstr("at least 0"));
  EXPECT_THAT(message_of([] { parsed("18446744073709551616").unsigned_integer(); }), HasSubstr("64 bits"));
}

TEST(JsonReader, SuggestsTheNearestKey) {
  EXPECT_EQ(message_of([] { parsed(R"({"op": 1, "shpae": 2})").check_keys({"op", "sweep", "shape"}); }),
            R"(f.json: /shpae: unknown key "shpae"; did you mean "shape"?)");
  EXPECT_THAT(message_of([] { parsed(R"({"colour": 1})").check_keys({"op", "shape"}); }),
              HasSubstr("expected one of: op, shape"));
}

TEST(JsonReader, ReadsNonFiniteNumbersOnlyWhenAsked) {
  EXPECT_TRUE(std::isnan(parsed(R"("NaN")").any_number()));
  EXPECT_EQ(parsed(R"("-Infinity")").any_number(), -INFINITY);
  EXPECT_THROW(parsed(R"("1.5")").any_number(), Error);
  EXPECT_THROW(parsed(R"("inf")").number(), Error);
}

}  // namespace
}  // namespace opgate
