#include <filesystem>

#include "tests/helpers/case_files.hpp"

namespace opgate {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class CatalogTest : public testing::CaseFiles {
 protected:
  static std::vector<std::string> ids(const std::vector<Entry>& list) {
    std::vector<std::string> all;
    all.reserve(list.size());
    for (const Entry& entry : list) all.push_back(entry.id);
    return all;
  }
};

TEST_F(CatalogTest, IdsFollowTheAxesInTheFilesOrder) {
  EXPECT_THAT(
      ids(entries(R"({"name": "a", "sweep": {"z": [[2, 3], 2.0], "b": {"x": 1}, "c": [true, {"pad": 3}]}})")),
      ElementsAre("a/z=2x3/b=x/c=true", "a/z=2x3/b=x/c=pad:3", "a/z=2/b=x/c=true", "a/z=2/b=x/c=pad:3"));
  EXPECT_THAT(ids(entries(R"([{"op": "neg"}, {"op": "abs"}])")), ElementsAre("cases/0", "cases/1"));
}

TEST_F(CatalogTest, SweepValuesReachMembersTagsOpsAndOtherAxes) {
  const std::vector<Entry> list =
      entries(R"({"version": 1, "op": "$v.op", "tags": ["$v.tag"], "inputs": [{"shape": "$v.shape"}],
      "sweep": {"v": {"one": {"op": "neg", "tag": "t", "shape": [2, "$n"]}}, "n": [5, 7]}})");
  EXPECT_THAT(list.at(1).ops, ElementsAre("neg"));
  EXPECT_THAT(list.at(1).tags, ElementsAre("t"));
  EXPECT_EQ(list.at(1).load().graph.value(0).desc.shape, (Shape{2, 7}));
}

TEST_F(CatalogTest, BadReferencesNameTheirPlace) {
  EXPECT_THAT(refusal(R"([{"op": "neg", "inputs": [{"shape": [1, "$row"]}], "sweep": {"rows": [1]}}])"),
              AllOf(HasSubstr("cases.json: /0/inputs/0/shape/1:"), HasSubstr("did you mean \"rows\"")));
  EXPECT_THAT(refusal(R"({"op": "$a.opp", "sweep": {"a": [{"op": "neg"}]}})"),
              HasSubstr("did you mean \"op\""));
  EXPECT_THAT(refusal(R"({"op": "$a", "sweep": {"a": ["$a"]}})"), HasSubstr("uses itself"));
  EXPECT_THAT(refusal(R"({"op": "neg", "sweep": {"a": []}})"), HasSubstr("/sweep/a: an axis with no value"));
}

TEST_F(CatalogTest, AHugeSweepIsRefusedBeforeItIsExpanded) {
  std::string axes;
  for (int axis = 0; axis < 70; ++axis) axes += fmt::format("{}\"a{}\": [1, 2]", axis == 0 ? "" : ",", axis);
  EXPECT_THAT(refusal(R"({"op": "neg", "sweep": {)" + axes + "}}"), HasSubstr("at most 1000000 cases"));
}

TEST_F(CatalogTest, ARepeatedIdNamesBothPlacesEvenIfUnselected) {
  write("a.json", R"([{"name": "other"}, {"name": "x/n=2"}])");
  write("b.json", R"({"cases": [{"name": "x", "sweep": {"n": [1, 2]}}]})");
  const auto search = [&] { find_cases({folder()}, {.filters = {"other"}}); };
  EXPECT_THAT(search,
              ::testing::ThrowsMessage<Error>(AllOf(HasSubstr("a.json: /1"), HasSubstr("b.json: /cases/0"))));
  EXPECT_THAT(refusal(R"({"name": "x", "sweep": {"n": [2, 2.0]}})"), HasSubstr("twice"));
}

TEST_F(CatalogTest, SelectsByGlobAndTag) {
  const std::string path = write(
      "c.json", R"([{"name": "a/b/c", "tags": ["slow"]}, {"name": "a/d", "tags": ["x"]}, {"name": "e[0]"}])");
  const auto select = [&](const Selection& selection) { return ids(find_cases({path}, selection).entries); };
  EXPECT_THAT(select({.filters = {"a*c", "e[0]"}}), ElementsAre("a/b/c", "e[0]"));
  EXPECT_THAT(select({.filters = {"a/*"}, .excludes = {"*/d"}}), ElementsAre("a/b/c"));
  EXPECT_THAT(select({.tags = {"x", "slow"}, .excluded_tags = {"slow"}}), ElementsAre("a/d"));
  EXPECT_EQ(find_cases({path}, {.tags = {"x"}}).found, 3);
}

TEST_F(CatalogTest, ASearchSkipsOtherFilesAndReadsEachOnce) {
  const std::string second = write("z/b.json", R"({"name": "b"})");
  write("a.json", "\xEF\xBB\xBF// A comment.\r\n{\"$schema\": \"case.schema.json\", \"name\": \"a\"}");
  const std::string manifest = write("m.json", R"({"name": "m", "source": "m.comp"})");
  write("r.json", R"({"format": "opgate.results"})");
  write("s.json", R"({"$schema": "https://json-schema.org/draft/2020-12/schema"})");
  write("out/a.json", R"({"name": "a"})");
  write("._a.json", "?");
  write("notes.txt", "?");
  std::filesystem::create_directory_symlink(folder(), folder() + "/z/loop");
  EXPECT_THAT(ids(find_cases({folder(), second}, {}, folder() + "/out/").entries), ElementsAre("a", "b"));
  EXPECT_THAT([&] { find_cases({manifest}); }, ::testing::ThrowsMessage<Error>(HasSubstr("--kernel")));
  EXPECT_THAT([&] { find_cases({folder() + "/none"}); }, ::testing::ThrowsMessage<Error>(HasSubstr("/none")));
}

TEST_F(CatalogTest, ASearchNeverSkipsAFileOfCases) {
  write("a.jsonc", R"({"name": "a", "op": "neg", "inputs": [{"shape": [2]}]})");
  write("b.json", R"({"name": "b", "op": "neg", "inputs": [{"shape": [2]}], "source": "a bug report"})");
  const std::vector<Entry> found = find_cases({folder()}).entries;
  ASSERT_THAT(ids(found), ElementsAre("a", "b"));
  EXPECT_THAT([&] { found[1].check(); },
              ::testing::ThrowsMessage<Error>(HasSubstr("unknown key \"source\"")));
  write("c.json", R"({"format": 1, "cases": []})");
  EXPECT_THAT([&] { find_cases({folder()}); },
              ::testing::ThrowsMessage<Error>(HasSubstr("unknown key \"format\"")));
}

TEST_F(CatalogTest, AnIdCannotClaimADtypeThatTheCaseDoesNotUse) {
  const std::string start = R"({"op": "neg", "inputs": [{"shape": [2]}], )";
  EXPECT_THAT(refusal(start + R"("sweep": {"dtype": ["f32", "f16"]}})"),
              HasSubstr(R"(write "dtype": "$dtype")"));
  EXPECT_EQ(
      refusal(start + R"("dtype": "$a.t", "sweep": {"a": [{"t": "$dtype"}], "dtype": ["f32", "f16"]}})"), "");
  EXPECT_EQ(refusal(start + R"("sweep": {"try": [1, 2]}})"), "");
}

TEST_F(CatalogTest, AJobIsOneLineThatNeedsNoCaseFile) {
  write("x.bin", "\x01\x02");
  const Entry entry =
      entries(R"({"name": "a", "op": "neg", "inputs": [{"shape": [2], "dtype": "$t", "file": "x.bin"}],
      "sweep": {"t": ["u8", "i8"]}})")
          .at(1);
  const std::string line = dump_json(entry.to_job());
  std::filesystem::remove(folder() + "/cases.json");
  const Case the_case = load_job(parse_json(line, "pipe"));
  EXPECT_EQ(the_case.id, "a/t=i8");
  EXPECT_EQ(the_case.sources.at(0).data, testing::tensor_of(DType::i8, {2}, {1, 2}));
}

}  // namespace
}  // namespace opgate
