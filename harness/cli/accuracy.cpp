#include <cstdio>
#include <memory>

#include "harness/accuracy/render.hpp"
#include "harness/cases/fields.hpp"
#include "harness/cli/options.hpp"
#include "harness/gate/outputs.hpp"
#include "harness/select/workload.hpp"
#include "ops/graph/registry.hpp"
#include "reports/render/summary.hpp"
#include "support/files/files.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

struct AccuracyArguments {
  std::vector<std::string> ops;
  std::vector<std::string> dtypes;
  std::string attrs = "{}";
  bool exhaustive = false;
  WorkloadOptions workload;
  PoolOptions pool;
  std::string json;
};

/// A Python file stands for those of its kernels that have the op.
std::vector<std::string> kernels_of_op(const std::vector<std::string>& arguments, const Op& op) {
  std::vector<std::string> kernels;
  for (const std::string& argument : arguments) {
    const size_t before = kernels.size();
    for (const Candidate& kernel : open_kernels({argument})) {
      if (kernel.runs(op)) kernels.push_back(kernel.argument());
    }
    if (kernels.size() == before) fail("{}: this kernel does not implement {}", argument, op.name);
  }
  return kernels;
}

std::vector<AccuracySweep> sweeps_of(const AccuracyArguments& arguments) {
  std::vector<DType> dtypes = arguments.dtypes.empty() ? kFloats.list() : std::vector<DType>{};
  for (const std::string& word : arguments.dtypes) {
    dtypes.push_back(parse_dtype(word));
    if (!is_float(dtypes.back())) fail("--dtype: {} is not a float dtype; use f16, bf16, f32 or f64", word);
  }
  const Attrs attrs = cases::read_attrs(JsonReader::parse(arguments.attrs, "--attrs"));
  const std::vector<std::string>& given = arguments.workload.kernels;
  std::vector<AccuracySweep> sweeps;
  for (const std::string& word : arguments.ops) {
    const Op& op = find_op(word);
    for (const std::string& kernel : given.empty() ? std::vector<std::string>(1) : kernels_of_op(given, op)) {
      for (const DType dtype : dtypes)
        sweeps.push_back({&op, attrs, dtype, kernel, arguments.workload.seed, arguments.exhaustive});
    }
  }
  return sweeps;
}

int run_accuracy(const AccuracyArguments& arguments) {
  check_reports({.json = arguments.json},
                {.kernels = arguments.workload.kernels, .files = {arguments.pool.backend.backend}});
  const std::vector<AccuracySweep> sweeps = sweeps_of(arguments);
  Pool pool(pool_for(arguments.workload.kernels, arguments.pool));
  Json::Array reports;
  Results results{.context = {.command = "accuracy"}};
  for (const AccuracySweep& sweep : sweeps) {
    const Accuracy accuracy = measure_accuracy(sweep, pool);
    std::FILE* console = arguments.json == "-" ? stderr : stdout;
    fmt::print(console, "{}\n", accuracy_text(sweep, accuracy));
    std::fflush(console);
    reports.push_back(accuracy_json(sweep, accuracy));
    // Each op on each kernel must have been measured in at least one dtype.
    results.results.push_back(accuracy.result);
    results.results.back().kernel =
        sweep.kernel.empty() ? sweep.op->name : sweep.kernel + " for " + sweep.op->name;
  }
  if (!arguments.json.empty()) {
    write_file(arguments.json, pretty_json(Json::Object{{"format", "opgate.accuracy"},
                                                        {"version", 1},
                                                        {"device", pool.device().name},
                                                        {"driver", pool.device().driver},
                                                        {"sweeps", reports}}));
  }
  const Decision decision = decision_for(results);
  for (const Shortfall& shortfall : decision.shortfalls) tell(describe_shortfall(shortfall));
  return exit_status_for(decision);
}

}  // namespace

Command accuracy_command() {
  Command command{"accuracy",
                  "Measure a unary op's error in ULP over its whole input range",
                  {"opgate accuracy exp", "opgate accuracy sin --dtype f32 --exhaustive --kernel sin.json"}};
  const auto arguments = std::make_shared<AccuracyArguments>();
  command.list("OP", "OP", arguments->ops, "One or more unary ops").required = true;
  command.list("--dtype", "DTYPE", arguments->dtypes, "A float dtype (default: all four)");
  command.text("--attrs", "JSON", arguments->attrs,
               R"(The op's attributes, such as {"approximate": "tanh"})");
  command.flag("--exhaustive", arguments->exhaustive, "Test all 2^32 inputs of f32 instead of a sample");
  add_kernel_options(command, arguments->workload);
  add_pool_options(command, arguments->pool);
  command.text("--json", "FILE", arguments->json, "Write the measurements as JSON; - means standard output")
      .names_report = true;
  command.action = [arguments] { return run_accuracy(*arguments); };
  return command;
}

}  // namespace opgate
