#include "harness/gate/expectations.hpp"

#include <gmock/gmock.h>

namespace opgate {
namespace {

using ::testing::HasSubstr;

Result expected(std::string_view file, const std::string& id, Status status) {
  const DeviceInfo device{.name = "llvmpipe (LLVM 15.0.6, 256 bits)", .driver = "Mesa 22.3.6"};
  Result result{.id = id, .status = status, .message = "3 wrong"};
  apply_expectations(expectations_for(read_expectations(JsonReader::parse(file, "known.json")), device),
                     result);
  return result;
}

TEST(Expectations, MarkFailuresAndPassesWithTheReason) {
  constexpr std::string_view kFile =
      R"({"format": "opgate.expectations", "expectations": [{"id": "sum/*", "reason": "loops stop"}]})";
  for (const Status status : {Status::fail, Status::crash, Status::timeout, Status::error}) {
    const Result result = expected(kFile, "sum/a/b", status);
    EXPECT_EQ(result.status, Status::xfail);
    EXPECT_THAT(result.message, AllOf(HasSubstr("loops stop"), HasSubstr("3 wrong")));
  }
  EXPECT_EQ(expected(kFile, "sum/a", Status::pass).status, Status::xpass);
  EXPECT_EQ(expected(kFile, "sum/a", Status::unsupported).status, Status::unsupported);
  EXPECT_EQ(expected(kFile, "cumsum/a", Status::fail).status, Status::fail);
}

TEST(Expectations, ApplyOnlyToTheirDeviceDriverAndStatus) {
  const auto status_with = [](std::string_view members) {
    return expected(fmt::format(R"([{{"id": ["x", "y"], "reason": "r", {}}}])", members), "y", Status::fail)
        .status;
  };
  EXPECT_EQ(status_with(R"("device": "LLVMpipe", "driver": "mesa 22.*")"), Status::xfail);
  EXPECT_EQ(status_with(R"("device": "NVIDIA")"), Status::fail);
  EXPECT_EQ(status_with(R"("device": "llvmpipe", "driver": "26.2")"), Status::fail);
  EXPECT_EQ(status_with(R"("status": ["crash", "FAIL"])"), Status::xfail);
  EXPECT_EQ(status_with(R"("status": "timeout")"), Status::fail);
}

TEST(Expectations, RefuseABadFile) {
  const std::vector<std::pair<std::string, std::string>> files{
      {R"([{"id": "x"}])", "reason"},
      {R"([{"id": "x", "reason": ""}])", "say why"},
      {R"([{"id": [], "reason": "r"}])", "/0/id"},
      {R"([{"id": "x", "reason": "r", "devise": "a"}])", R"(did you mean "device")"},
      {R"([{"id": "x", "reason": "r", "status": "pass"}])", "unknown status"},
      {R"({"version": 2, "expectations": []})", "version 1, not 2"},
      {R"({"format": "opgate.results"})", "unknown format"}};
  for (const auto& file : files) {
    EXPECT_THAT([&] { expected(file.first, "x", Status::pass); },
                ::testing::ThrowsMessage<Error>(HasSubstr(file.second)));
  }
}

}  // namespace
}  // namespace opgate
