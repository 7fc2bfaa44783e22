#include "harness/cli/command.hpp"

#include <charconv>
#include <cmath>
#include <cstdio>
#include <utility>

#include "backends/backend.hpp"
#include "reports/results/results.hpp"
#include "support/error.hpp"
#include "support/os/interrupt.hpp"
#include "support/text/tell.hpp"

namespace opgate {

Option& Command::custom(std::string option, std::string placeholder,
                        std::function<void(const std::string&)> take, std::string help) {
  return options.emplace_back(
      Option{std::move(option), std::move(placeholder), std::move(help), std::move(take)});
}

Option& Command::flag(std::string option, bool& target, std::string help) {
  return custom(std::move(option), "", [&](const std::string&) { target = true; }, std::move(help));
}

Option& Command::text(std::string option, std::string placeholder, std::string& target, std::string help) {
  const auto take = [&](const std::string& value) { target = value; };
  return custom(std::move(option), std::move(placeholder), take, std::move(help));
}

Option& Command::list(std::string option, std::string placeholder, std::vector<std::string>& target,
                      std::string help) {
  const auto take = [&](const std::string& value) { target.push_back(value); };
  Option& added = custom(std::move(option), std::move(placeholder), take, std::move(help));
  added.repeatable = true;
  return added;
}

Option& Command::integer(std::string option, int64_t& target, int64_t min, int64_t max, std::string help) {
  const auto take = [&target, min, max](const std::string& value) {
    target = parse_integer(value, min, max);
  };
  return custom(std::move(option), "N", take, std::move(help));
}

Option& Command::number(std::string option, std::string placeholder, double& target, std::string help) {
  const auto take = [&](const std::string& value) {
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), target);
    if (error != std::errc() || *end != '\0' || !std::isfinite(target) || target <= 0) {
      fail("expected a number above 0, not \"{}\"", value);
    }
  };
  return custom(std::move(option), std::move(placeholder), take, std::move(help));
}

int64_t parse_integer(const std::string& text, int64_t min, int64_t max) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != '\0' || value < min || value > max) {
    fail("expected an integer from {} to {}, not \"{}\"", min, max, text);
  }
  return value;
}

std::string version_line() { return fmt::format("opgate {}", program_version()); }

int exit_status_of(const std::function<int()>& action) {
  try {
    const int status = action();
    die_if_interrupted();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail("standard output: cannot write");
    return status;
  } catch (const NoDevice& reason) {
    tell(reason.what());
    return kExitNoDevice;
  } catch (const std::exception& reason) {
    tell(reason.what());
    return kExitBadInput;
  }
}

}  // namespace opgate
