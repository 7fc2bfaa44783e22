// Opens the report in headless Chromium and uses it as a reader would.
#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>

#include "reports/render/render.hpp"
#include "support/files/files.hpp"
#include "tests/helpers/samples.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

constexpr const char* kReaderScript = R"(
  const all = (selector) => [...document.querySelectorAll(selector)];
  const press = (selector, text) => all(selector).find((node) => node.textContent.includes(text)).click();
  const enter = (id, value) => {
    byId(id).value = value;
    byId(id).dispatchEvent(new Event("input", { bubbles: true }));
  };
  const seen = {};
  try { STEPS } catch (error) { seen.error = String(error); }
  document.documentElement.textContent = "SEEN" + JSON.stringify(seen).replace(/[<>&]/g, "_") + "SEEN";
)";

// NOLINTNEXTLINE(bugprone-command-processor): the tests give only their own paths.
bool shell_succeeds(const std::string& command) { return std::system(command.c_str()) == 0; }

class Html : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!shell_succeeds("command -v chromium >/dev/null")) GTEST_SKIP() << "chromium is not on the PATH";
  }

  /// Runs `steps` in the loaded page, and returns what they put in `seen`.
  JsonReader browse(const std::string& page, const std::string& steps) const {
    std::string script = kReaderScript;
    script.replace(script.find("STEPS"), 5, steps);
    folder_.write("page.html", page + "<script>{" + script + "}</script>");
    EXPECT_TRUE(shell_succeeds(fmt::format(
        "cd '{}' && chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync "
        "--disable-background-networking --disable-component-update --user-data-dir=profile {} "
        "--dump-dom \"file://$PWD/page.html\" >dom 2>log",
        folder_.path(), geteuid() == 0 ? "--no-sandbox" : "")));
    const std::string dom = folder_.read("dom");
    const size_t start = dom.find("SEEN") + 4;
    JsonReader seen = JsonReader::parse(dom.substr(start, dom.rfind("SEEN") - start), "the page");
    EXPECT_FALSE(seen.find("error")) << dump_json(seen.value());
    return seen;
  }

 private:
  testing::TempFolder folder_;
};

TEST_F(Html, FiltersCasesAndOpensAFailure) {
  Results run = sample_run(600);
  run.results.push_back({.id = awkward_text(),
                         .op = awkward_text(),
                         .status = Status::error,
                         .message = "<!--<script>",
                         .fails_run = true});
  const JsonReader seen = browse(render_html(run), R"(
    const rows = () => all(".cases tbody tr").length;
    seen.rows = [rows()];
    press("#view > button", "402 left");
    seen.rows.push(rows());
    enter("search", "SOFTMAX n=59");
    seen.rows.push(rows());
    enter("search", "");
    enter("status", "failing");
    seen.rows.push(rows());
    press(".cases td", "onerror");
    seen.awkward = byId("detail").textContent;
    press("nav button", "Matrix");
    all(".matrix button.bad").at(-1).click();
    seen.rows.push(rows());
    seen.chosen = ["op", "layout"].map((id) => byId(id).value);
    press(".cases td", "mm/tail");
    seen.detail = byId("detail").textContent;
    seen.marks = all("#detail rect.bad").length;
    seen.images = all("img").length;)");
  EXPECT_THAT(seen.at("rows").integers(), ::testing::ElementsAre(200, 400, 5, 2, 1));
  EXPECT_THAT(seen.at("chosen").strings(), ::testing::ElementsAre("mm", "transposed"));
  EXPECT_THAT(seen.at("detail").string(), HasSubstr("only the last 2 columns"));
  EXPECT_THAT(seen.at("detail").string(), HasSubstr("opgate-out/tail.json"));
  EXPECT_EQ(seen.at("marks").integer(), 4);
  EXPECT_THAT(seen.at("awkward").string(), HasSubstr("img src=x onerror"));
  EXPECT_EQ(seen.at("images").integer(), 0);
}

TEST_F(Html, OpensOnTheFindingsAndShowsTheSourceAsText) {
  const JsonReader seen = browse(render_html(sample_check()), R"(
    seen.cards = all("#view .finding").length;
    seen.marked = all("#view .marked").map((line) => `${line.dataset.line}:${line.textContent}`);
    seen.text = byId("view").textContent;
    seen.bold = all("b").length;
    press("#view button", "sum/n=0");
    seen.detail = byId("detail").textContent;)");
  EXPECT_EQ(seen.at("cards").integer(), 1);
  EXPECT_THAT(seen.at("marked").strings(),
              ::testing::ElementsAre("3:  partial[i] = x;", "4:  y = partial[0];"));
  EXPECT_THAT(seen.at("text").string(),
              ::testing::AllOf(HasSubstr("void main() {"), HasSubstr("and 2 more")));
  EXPECT_EQ(seen.at("bold").integer(), 0);
  EXPECT_THAT(seen.at("detail").string(), HasSubstr("sum.comp:3:3: written here"));
}

TEST_F(Html, PlotsTimingsAndHistory) {
  const std::vector<Results> history{sample_bench(), sample_bench()};
  const JsonReader seen = browse(render_html(sample_bench(), history), R"(
    const dots = (label) => all(`svg[aria-label*="${label}"] circle`).length;
    press("nav button", "Timings");
    press(".cases td", "copy");
    seen.dots = [dots("Roofline"), dots("worker processes"), dots("confidence interval")];
    seen.detail = byId("detail").textContent;
    byId("detail").replaceChildren();
    press("nav button", "History");
    seen.dots.push(dots("each run"));
    seen.broken = /NaN|undefined|Infinity/.test(byId("view").innerHTML);)");
  EXPECT_THAT(seen.at("dots").integers(), ::testing::ElementsAre(2, 5, 1, 6));
  EXPECT_THAT(seen.at("detail").string(), HasSubstr("-2.0% to +2.0%"));
  EXPECT_THAT(seen.at("detail").string(), HasSubstr("50% memory"));
  EXPECT_FALSE(seen.at("broken").boolean());
}

}  // namespace
}  // namespace opgate
