#include "harness/mutate/changes.hpp"

#include <gmock/gmock.h>

#include <algorithm>

namespace opgate::mutate {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;

std::vector<std::string> descriptions(const std::string& text) {
  std::vector<std::string> found;
  for (const Change& change : changes_of("a.comp", text)) found.push_back(change.description);
  return found;
}
std::vector<std::string> in_main(const std::string& body) {
  return descriptions("void main() {" + body + "}");
}

TEST(Changes, LeaveCommentsDirectivesAndInterfacesAlone) {
  EXPECT_THAT(descriptions("#version 450\n#if A > 1\n#include \"a-b.glsl\"\n#endif\n// a + 1\n/* b\n< 2 */\n"
                           "layout(binding = 0) buffer X { float x[4]; };\n#define F(a, b) \\\r\n  a\n"),
              IsEmpty());
  EXPECT_THAT(in_main("coopmat<float, gl_ScopeSubgroup, M, N, Use> sum;"), IsEmpty());
}

TEST(Changes, TellUnaryOperatorsFromBinaryOnes) {
  EXPECT_THAT(in_main("return -a - b;"), ElementsAre("`-` dropped", "`-` changed to `+`"));
}

TEST(Changes, KeepTheFormOfANumber) {
  EXPECT_THAT(descriptions("#define A 0xFu + 1e-5f\nconst float b = 0.;"),
              ElementsAre("`0xFu` changed to `0x10u`", "`0xFu` changed to `0xeu`", "`+` changed to `-`",
                          "`1e-5f` changed to `1.01e-05f`", "`0.` changed to `1.0`"));
}

TEST(Changes, DropBarriersTestsAndStatements) {
  EXPECT_THAT(
      in_main("if (i >= n) return; [[unroll]] for (;;) if (i < m) { y[i] = min(a, f(b, c)); } barrier();"),
      IsSupersetOf({"`return` dropped", "the test `i < m` is always true", "`barrier()` dropped",
                    "`y[i] = min(a, f(b, c))` dropped", "`min(a, f(b, c))` changed to `f(b, c)`"}));
  EXPECT_THAT(in_main("if (bad) return zero;"), ElementsAre("the test `bad` is always false"));
}

TEST(Changes, NarrowAccumulatorsAndOffsets) {
  EXPECT_THAT(in_main("float sum = 0.0; sum += x;"), Contains("`sum` narrowed to f16"));
  EXPECT_THAT(in_main("uint at = row * cols;"), Contains("`at` narrowed to 16 bits"));
  EXPECT_THAT(in_main("uint lane = id;"), IsEmpty());
}

TEST(Changes, KeepTheNumbersOfLinesInAnyPartOfAText) {
  const std::string text =
      "#define N 4\nfloat f(float a) {\n  if (a <\n N) a = max(a,\n 1.0);\n  switch (k) { case 1: break; }\n "
      " return a;\n}\n";
  ASSERT_GT(changes_of("a", text).size(), 10);
  for (size_t begin = 0; begin < text.size(); ++begin) {
    for (size_t end = begin; end <= text.size(); ++end) {
      const std::string part = text.substr(begin, end - begin);
      for (const Change& change : changes_of("a", part)) {
        const std::string changed =
            std::string(part).replace(change.edit.offset, change.edit.length, change.edit.text);
        ASSERT_EQ(std::ranges::count(changed, '\n'), std::ranges::count(part, '\n')) << part;
      }
    }
  }
}

}  // namespace
}  // namespace opgate::mutate
