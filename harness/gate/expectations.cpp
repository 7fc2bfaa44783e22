#include "harness/gate/expectations.hpp"

#include <algorithm>
#include <array>

#include "harness/cases/catalog.hpp"
#include "support/json/one_or_many.hpp"
#include "support/os/guest.hpp"
#include "support/text/strings.hpp"

namespace opgate {
namespace {

Expectation read_expectation(const JsonReader& reader) {
  reader.check_keys({"id", "device", "driver", "status", "reason"});
  Expectation expectation{.reason = reader.at("reason").string()};
  if (expectation.reason.empty()) reader.at("reason").fail("say why the failure is expected");
  for (const JsonReader& id : one_or_many(reader.at("id"))) expectation.ids.push_back(id.string());
  if (const auto device = reader.find("device")) expectation.device = device->string();
  if (const auto driver = reader.find("driver")) expectation.driver = driver->string();
  if (const auto statuses = reader.find("status")) {
    constexpr std::array kFailures{Status::fail, Status::crash, Status::timeout, Status::error};
    for (const JsonReader& status : one_or_many(*statuses)) {
      expectation.statuses.push_back(
          kFailures[status.choice("status", {"fail", "crash", "timeout", "error"})]);
    }
  }
  return expectation;
}

bool is_part_of(const std::string& glob, const std::string& name) {
  return name.find(glob) != std::string::npos ||
         os::guest::matches_glob("*" + lowercase(glob) + "*", lowercase(name));
}

}  // namespace

std::vector<Expectation> read_expectations(const JsonReader& reader) {
  if (!reader.value().is_array()) {
    if (const auto format = reader.find("format")) format->choice("format", {"opgate.expectations"});
    if (const auto version = reader.find("version"); version && version->integer() != 1) {
      version->fail("this opgate reads expectations of version 1, not {}", version->integer());
    }
    reader.check_keys({"$schema", "format", "version", "description", "expectations"});
  }
  std::vector<Expectation> expectations;
  for (const JsonReader& item : (reader.value().is_array() ? reader : reader.at("expectations")).elements()) {
    expectations.push_back(read_expectation(item));
  }
  return expectations;
}

std::vector<Expectation> expectations_for(std::vector<Expectation> all, const DeviceInfo& device) {
  std::erase_if(all, [&](const Expectation& expectation) {
    return !is_part_of(expectation.device, device.name) || !is_part_of(expectation.driver, device.driver);
  });
  return all;
}

void apply_expectations(const std::vector<Expectation>& expectations, Result& result) {
  if (result.status == Status::unsupported) return;
  for (const auto& [ids, device, driver, statuses, reason] : expectations) {
    if (std::ranges::none_of(ids, [&](const std::string& glob) { return glob_matches(glob, result.id); }))
      continue;
    if (result.status == Status::pass) {
      result.status = Status::xpass;
      result.message = "passed, though it was expected to fail: " + reason;
      return;
    }
    if (statuses.empty() || std::ranges::count(statuses, result.status) > 0) {
      result.message = fmt::format("{} (expected {}: {})", reason, to_string(result.status), result.message);
      result.status = Status::xfail;
      return;
    }
  }
}

}  // namespace opgate
