#include <cmath>

#include "tests/helpers/case_files.hpp"

namespace opgate {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using namespace std::string_literals;

class GivenTest : public testing::CaseFiles {
 protected:
  static std::string clone_of(const std::string& keys) {
    return R"({"op": "clone", "inputs": [{)" + keys + "}]}";
  }

  static std::string npy(char version, const std::string& descr, bool fortran, const std::string& shape,
                         const std::string& bytes) {
    const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}  \n", descr,
                                           fortran ? "True" : "False", shape);
    std::string length(version == 1 ? 2 : 4, '\0');
    length[0] = static_cast<char>(header.size());
    return "\x93NUMPY"s + version + '\0' + length + header + bytes;
  }
};

TEST_F(GivenTest, InlineDataIsRoundedOrExact) {
  EXPECT_THAT(values(clone_of(R"("dtype": "f16", "data": [[0.1, 2049], ["-inf", 1e9]])")),
              ElementsAre(0.0999755859375, 2048, -INFINITY, INFINITY));
  EXPECT_EQ(inputs(clone_of(R"("dtype": "i64", "data": 9007199254740993)")).at(0).integer(0),
            9007199254740993);
  EXPECT_THAT(values(clone_of(R"("dtype": "bool", "shape": [1, 3], "data": [true, 0, 1.0])")),
              ElementsAre(1, 0, 1));
  EXPECT_THAT(values(clone_of(R"("shape": [2, 0, 3], "data": [[], []])")), ElementsAre());
}

TEST_F(GivenTest, InlineDataThatDoesNotFitIsRefused) {
  EXPECT_THAT(refusal(clone_of(R"("dtype": "u8", "data": [[1, -1]])")),
              HasSubstr("/inputs/0/data/0/1: -1 does not fit u8"));
  EXPECT_THAT(refusal(clone_of(R"("dtype": "i32", "data": [1.5])")), HasSubstr("1.5 does not fit i32"));
  EXPECT_THAT(refusal(clone_of(R"("dtype": "i64", "data": [-9223372036854775809])")),
              HasSubstr("at most 64 bits"));
  EXPECT_THAT(refusal(clone_of(R"("data": [[1, 2], [3]])")), HasSubstr("/data/1: this list has 1 items"));
  EXPECT_THAT(refusal(clone_of(R"("shape": [3, 2], "data": [[1, 2, 3], [4, 5, 6]])")),
              HasSubstr("shape [2, 3], but"));
  EXPECT_THAT(refusal(clone_of(R"("data": [1], "fill": "wide")")), HasSubstr("takes no fill"));
}

TEST_F(GivenTest, EveryFormOfNpyGivesTheSameTensor) {
  const Tensor wanted = testing::tensor_of(DType::i16, {2, 3}, {1, 2, 3, 4, 5, -2});
  const std::string little = "\1\0\2\0\3\0\4\0\5\0\xfe\xff"s;
  for (const std::string& file :
       {npy(1, "<i2", false, "(2, 3)", little), npy(2, "<i2", false, "(2L, 3L)", little),
        npy(3, ">i2", false, "(2,3)", "\0\1\0\2\0\3\0\4\0\5\xff\xfe"s),
        npy(1, "<i2", true, "(2, 3)", "\1\0\4\0\2\0\5\0\3\0\xfe\xff"s)}) {
    write("data/x.npy", file);
    EXPECT_EQ(inputs(clone_of(R"("file": "data\\x.npy")")).at(0), wanted);
  }
  EXPECT_EQ(inputs(clone_of(R"("file": "data/x.npy", "dtype": "f16")")).at(0),
            testing::tensor_of(DType::f16, {2, 3}, {1, 2, 3, 4, 5, -2}));
  EXPECT_EQ(inputs(R"({"op": "clone", "dtype": "f16", "inputs": [{"file": "data/x.npy"}]})").at(0), wanted);
  EXPECT_THAT(refusal(clone_of(R"("file": "data/x.npy", "dtype": "u8")")),
              HasSubstr("element 5 of the i16 array: -2 does not fit"));
}

TEST_F(GivenTest, ADamagedNpyIsRefusedWithTheCause) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {npy(1, "<f4", false, "(3,)", "1234"), "needs 12 from byte"},
      {npy(1, "<f4", false, "(3,)", "").substr(0, 20), "cut off"},
      {npy(1, "<c8", false, "()", ""), "'<c8'"},
      {npy(4, "<f4", false, "()", ""), "version 4"},
      {npy(1, "<f4", false, "(2, x)", ""), "is not valid"},
      {npy(1, "<f4", false, "(99999999999, 99999999999)", ""), "elements"},
      {"plain bytes", "does not start as a .npy"}};
  for (const auto& [bytes, message] : faults) {
    write("x.npy", bytes);
    EXPECT_THAT(refusal(clone_of(R"("file": "x.npy")")), HasSubstr(message));
  }
}

TEST_F(GivenTest, ARawFileIsMeasuredByTheCheckAndReadByTheLoad) {
  write("x.bin", "\7\0\x3c\0\xc0"s);
  const std::string text = clone_of(R"("file": "x.bin", "dtype": "f16", "shape": [2], "byte_offset": 1)");
  EXPECT_FALSE(entries(text).at(0).check().sources.at(0).data);
  EXPECT_THAT(values(text), ElementsAre(1, -2));
  EXPECT_THAT(refusal(clone_of(R"("file": "x.bin", "shape": [1], "byte_offset": 2)")),
              HasSubstr("has 5 bytes"));
  write("x.csv", "1,2,3,4");
  EXPECT_THAT(refusal(clone_of(R"("file": "x.csv", "shape": [1])")), HasSubstr("neither a .npy nor raw"));
  EXPECT_THAT(refusal(clone_of(R"("file": "y.bin", "shape": [1])")), HasSubstr("y.bin can't be read"));
}

}  // namespace
}  // namespace opgate
