#include "tools/benchmarks/tuner/trials.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <sstream>

#include "harness/cases/catalog.hpp"
#include "ops/plan/kernel_table.hpp"
#include "support/error.hpp"

namespace opgate::tuner {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

/// Gives each variant once for each of the values in "b/c=3/4,5/6".
std::vector<Variant> crossed(const std::vector<Variant>& variants, const std::string& axis) {
  const std::vector<std::string> sides = split(axis, '=');
  if (sides.size() != 2) fail("\"{}\" must be NAME=VALUE,VALUE...", axis);
  const std::vector<std::string> names = split(sides[0], '/');
  std::vector<Variant> result;
  for (Variant variant : variants) {
    for (const std::string& point : split(sides[1], ',')) {
      const std::vector<std::string> values = split(point, '/');
      if (values.size() != names.size()) fail("\"{}\" must have one value for each of {}", point, sides[0]);
      for (size_t i = 0; i < names.size(); ++i) {
        std::istringstream number(values[i]);
        if (!(number >> variant.values[names[i]]) || !number.eof())
          fail("\"{}\" is not an integer", values[i]);
      }
      result.push_back(variant);
    }
  }
  return result;
}

bool is_same_work(const Plan& a, const Plan& b) {
  return std::ranges::equal(a.dispatches, b.dispatches, [](const Dispatch& x, const Dispatch& y) {
    return x.recorded == y.recorded && x.live.uniforms == y.live.uniforms &&
           x.live.workgroups == y.live.workgroups;
  });
}

/// Throws Unsupported.
Trial plan_trial(const Call& call, const std::string& kernel, const TunedValues& values,
                 const DeviceTraits& device) {
  set_tuned_values(values);
  Lowered lowered = lower(call, {.name = kernel}, device);
  Trial trial{(kernel.empty() ? "chosen:" : "") + lowered.variant, std::move(lowered.plan)};
  for (const auto& [name, value] : values) {
    trial.label += fmt::format(" {}={}", name, value);
    if (std::isupper(static_cast<unsigned char>(name.front())) == 0) continue;
    for (Dispatch& dispatch : trial.plan.dispatches) {
      if (dispatch.recorded.kernel == lowered.variant)
        dispatch.recorded.shader.defines[name] = std::to_string(value);
    }
  }
  return trial;
}

}  // namespace

std::vector<Variant> parse_variants(const std::string& text) {
  std::vector<Variant> variants(1);
  for (const std::string& word : split(text, ' ')) {
    if (word.find('=') != std::string::npos) {
      variants = crossed(variants, word);
    } else {
      for (Variant& variant : variants) variant.kernels = word == "chosen" ? "" : word;
    }
  }
  return variants;
}

std::vector<Trial> plan_trials(const Call& call, const std::vector<Variant>& variants,
                               const std::vector<std::string>& references, const DeviceTraits& device) {
  std::vector<Trial> trials;
  const auto add = [&](const std::string& kernel, const TunedValues& values) {
    try {
      Trial trial = plan_trial(call, kernel, values, device);
      const auto repeats = [&](const Trial& earlier) { return is_same_work(earlier.plan, trial.plan); };
      if (trials.empty() || std::none_of(trials.begin() + 1, trials.end(), repeats))
        trials.push_back(std::move(trial));
    } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): most kernels refuse most calls.
    }
  };
  const std::vector<std::string> names = kernel_names(*call.op);
  for (const std::string& reference : references) {
    if (trials.empty()) add(reference, {});
  }
  for (auto name = names.rbegin(); name != names.rend() && trials.empty(); ++name) add(*name, {});
  for (const Variant& variant : variants) {
    if (variant.kernels.empty()) add("", variant.values);
    for (const std::string& name : names) {
      if (glob_matches(variant.kernels, name)) add(name, variant.values);
    }
  }
  return trials;
}

Graph with_plan(Graph graph, Plan plan) {
  Kernel kernel{.name = "trial", .images = true, .mixed_floats = true};
  kernel.block_inputs = {Kernel::kEveryInput};
  kernel.block_outputs = true;
  kernel.plan = [plan = std::move(plan)](const Request&) { return plan; };
  graph.set_kernel(0, {.user = std::make_shared<Kernel>(std::move(kernel))});
  return graph;
}

}  // namespace opgate::tuner
