#include "ops/plan/tuning.hpp"

#include <utility>

namespace opgate {
namespace {

TunedValues& tuned_values() {
  thread_local TunedValues values;
  return values;
}

}  // namespace

int64_t tuned(std::string_view name, int64_t by_rule) {
  const auto found = tuned_values().find(name);
  return found == tuned_values().end() ? by_rule : found->second;
}

void set_tuned_values(TunedValues values) { tuned_values() = std::move(values); }

}  // namespace opgate
