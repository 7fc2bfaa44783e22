#include "ops/graph/attrs.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "support/error.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const std::vector<AttrSpec> kSpecs{{"dim", AttrType::integers},
                                   {"keepdim", AttrType::boolean, false},
                                   {"max", AttrType::scalar, kNone},
                                   {"mode", AttrType::text, "floor", {"floor", "trunc"}}};

TEST(Attrs, AreReadAsPeopleTypeThem) {
  const Attrs attrs =
      resolve_attrs(kSpecs, {{"dim", 2.0}, {"keepdim", int64_t{1}}, {"max", "inf"}, {"mode", "Trunc"}});
  EXPECT_EQ(attrs.integers("dim"), std::vector<int64_t>{2});
  EXPECT_TRUE(attrs.boolean("keepdim"));
  EXPECT_EQ(attrs.real("max"), INFINITY);
  EXPECT_EQ(attrs.text("mode"), "trunc");
}

TEST(Attrs, AnIntegerScalarStaysExact) {
  EXPECT_EQ(resolve_attrs(kSpecs, {{"dim", int64_t{0}}, {"max", INT64_MAX - 1}}).integer("max"),
            INT64_MAX - 1);
}

TEST(Attrs, ErrorsNameTheRule) {
  const auto refused = [](const Attrs& given, const char* message) {
    EXPECT_THAT([&] { resolve_attrs(kSpecs, given); }, ThrowsMessage<Error>(HasSubstr(message)));
  };
  refused({}, R"("dim" is required)");
  refused({{"dim", 0.5}}, "a list of integers");
  refused({{"keepdims", true}}, R"(did you mean "keepdim")");
  refused({{"dim", int64_t{0}}, {"mode", "round"}}, "one of: floor, trunc");
}

}  // namespace
}  // namespace opgate
