#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "harness/cases/catalog.hpp"
#include "harness/cli/options.hpp"
#include "harness/gate/conclude.hpp"
#include "harness/gate/outputs.hpp"
#include "harness/manifest/manifest.hpp"
#include "harness/verify/verify.hpp"
#include "ops/tensor/storage.hpp"

namespace opgate {
namespace {

struct JudgeArguments {
  std::vector<std::string> paths;
  std::string precision = "{}";
  bool allow_weak = false;
  ReportPaths reports;
};

/// Stands in for a kernel that has already run: it writes the outputs that were stored.
class StoredOutputs final : public Executable {
 public:
  StoredOutputs(Graph graph, const Guards& guards, std::vector<Tensor> outputs, const Contract& contract)
      : graph_(std::move(graph)),
        guards_(guards),
        outputs_(std::move(outputs)),
        nodes_{{.contract = contract}} {}

  void write(ValueId value, std::span<const std::byte> bytes) override {
    memory_[value].assign(bytes.begin(), bytes.end());
  }
  void read(ValueId value, std::span<std::byte> bytes) override {
    std::ranges::copy(memory_[value], bytes.begin());
  }
  Timing run() override {
    for (size_t index = 0; index < outputs_.size(); ++index) {
      const ValueId id = graph_.outputs()[index];
      const Value& value = graph_.value(id);
      scatter(outputs_[index], value.desc,
              std::span(memory_[id]).subspan(guards_.of(value).before, value.desc.storage_bytes()));
    }
    return {};
  }
  void resize(const Graph& /*graph*/) override { fail("stored outputs can't be resized"); }
  Timing time(int /*runs*/, bool /*cold*/) override { fail("stored outputs can't be timed"); }
  const std::vector<NodeInfo>& nodes() const override { return nodes_; }

 private:
  Graph graph_;
  Guards guards_;
  std::vector<Tensor> outputs_;
  std::vector<NodeInfo> nodes_;
  std::map<ValueId, Bytes> memory_;
};

class StoredBackend final : public Backend {
 public:
  StoredBackend(std::vector<Tensor> outputs, Contract contract)
      : outputs_(std::move(outputs)), contract_(std::move(contract)) {}

  const DeviceInfo& device() const override { return info_; }

  std::unique_ptr<Executable> prepare(const Graph& graph, const Guards& guards) override {
    // A narrower dtype would widen the bound, so a kernel could hide its error by returning one.
    const Call& call = graph.nodes()[0].call;
    const Call plain = make_call(*call.op, call.attrs, call.inputs);
    for (size_t index = 0; index < call.outputs.size(); ++index) {
      const DType got = call.out(index).dtype;
      const DType wanted = plain.out(index).dtype;
      if (is_float(got) && is_float(wanted) && wider_float(got, wanted) != got)
        throw KernelFault(
            fmt::format("out{} has the wrong dtype: {}, not {}", index, name(got), name(wanted)));
    }
    return std::make_unique<StoredOutputs>(graph, guards, outputs_, contract_);
  }

 private:
  std::vector<Tensor> outputs_;
  Contract contract_;
  DeviceInfo info_;
};

Result judge_stored(const Entry& entry, const JsonReader& precision) {
  Case the_case = entry.load();
  const auto has_data = [](const Source& source) { return source.data.has_value(); };
  if (the_case.graph.nodes().size() != 1 || the_case.tolerance ||
      !std::ranges::all_of(the_case.sources, has_data))
    fail("{}: a case to judge has one op, no tolerance, and the values of every input", entry.origin());
  std::vector<Tensor> outputs;
  for (std::optional<Tensor>& golden : the_case.goldens) {
    if (!golden) fail("{}: /outputs: the values of out{} are missing", entry.origin(), outputs.size());
    outputs.push_back(*std::exchange(golden, std::nullopt));
  }
  const auto is_zero = [](const Tensor& tensor) {
    return std::ranges::all_of(tensor.bytes(), [](std::byte byte) { return byte == std::byte{0}; });
  };
  const bool only_zeros = std::ranges::all_of(outputs, is_zero);

  const Json declaration =
      Json::Object{{"op", the_case.graph.nodes()[0].call.op->name}, {"precision", precision.value()}};
  StoredBackend backend(std::move(outputs),
                        manifest::read_declaration(precision.with_value(declaration)).contract);
  Result result = verify(the_case, backend, {});
  result.device_us.reset();
  // In a run, poison exposes a kernel that writes nothing. Here its memory may have started as zeros.
  if (result.status == Status::pass && only_zeros) {
    result.weak = true;
    result.weakness = Weakness::zeros_pass;
  }
  return result;
}

int run_judge(const JudgeArguments& arguments) {
  check_reports(arguments.reports, {.cases = arguments.paths});
  const JsonReader precision = JsonReader::parse(arguments.precision, "--precision");
  Results results{.context = {.command = "judge", .backend = "stored", .device = "stored outputs"}};
  for (const Entry& entry : find_cases(arguments.paths).entries)
    results.results.push_back(judge_stored(entry, precision));
  results.context.selected = std::ssize(results.results);
  results.context.allow_weak = arguments.allow_weak;
  return conclude(results, arguments.reports);
}

}  // namespace

Command judge_command() {
  Command command{
      "judge",
      "Check outputs that were computed elsewhere, and stored in a case",
      {"opgate judge saved.json", R"(opgate judge saved.json --precision '{"accumulate": "f16"}')"}};
  const auto arguments = std::make_shared<JudgeArguments>();
  command.list("PATH", "PATH", arguments->paths, "Case files that give the values of all inputs and outputs")
      .required = true;
  command.text("--precision", "JSON", arguments->precision,
               "The precision that the kernel promises, as in a manifest");
  add_allow_weak_option(command, arguments->allow_weak);
  add_report_options(command, arguments->reports);
  command.action = [arguments] { return run_judge(*arguments); };
  return command;
}

}  // namespace opgate
