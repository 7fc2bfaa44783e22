#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

namespace opgate::testing {

/// While it exists, programs that the test starts see the wrapper driver, and then lavapipe, and no other
/// driver. tests/wrapper_driver/main.cpp lists the options.
class WrapperDriver {
 public:
  explicit WrapperDriver(const std::string& options) {
    if (const char* before = std::getenv("VK_DRIVER_FILES")) before_ = before;
    const std::string folder = std::filesystem::path(OPGATE_PROGRAM).parent_path();
    const char* manifest =
        options.find("portability") == std::string::npos ? "/wrapper.json:" : "/portable.json:";
    setenv("VK_DRIVER_FILES", (folder + manifest + folder + "/lavapipe.json").c_str(), 1);
    setenv("OPGATE_WRAPPER", options.c_str(), 1);
  }
  ~WrapperDriver() {
    unsetenv("OPGATE_WRAPPER");
    before_ ? setenv("VK_DRIVER_FILES", before_->c_str(), 1) : unsetenv("VK_DRIVER_FILES");
  }
  WrapperDriver(const WrapperDriver&) = delete;
  WrapperDriver& operator=(const WrapperDriver&) = delete;

 private:
  std::optional<std::string> before_;
};

}  // namespace opgate::testing
