#include "harness/import/pte/import_pte.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "harness/import/pte/arrays.hpp"
#include "harness/import/pte/listing.hpp"
#include "harness/import/pte/write_cases.hpp"
#include "support/error.hpp"

namespace opgate::pte {
namespace {

/// A method with no instructions only returns a constant, such as a model's longest sequence.
std::vector<Method> methods_that_compute(const Region& file, WeightFiles& weights) {
  try {
    std::vector<Method> methods = read_program(file, weights);
    std::erase_if(methods, [](const Method& method) { return method.instructions.empty(); });
    std::set<std::string> others;
    bool has_vulkan = false;
    for (const Method& method : methods) {
      for (const Instruction& instruction : method.instructions) {
        has_vulkan = has_vulkan || instruction.graph != nullptr;
        if (instruction.kind == Instruction::Kind::delegate && !instruction.graph)
          others.insert(instruction.call.op.full);
      }
    }
    if (!has_vulkan && !others.empty()) {
      fail(
          "the program is for another delegate, {}, and opgate reads only VulkanBackend. Export it with "
          "VulkanPartitioner, or with no partitioner",
          fmt::join(others, ", "));
    }
    if (methods.empty()) fail("the program has no method that computes anything");
    return methods;
  } catch (const Error& error) {
    fail("{}: {}", file.path, error.what());
  }
}

/// The method that --input and --golden are for. Null if none is needed.
const Method* method_with_data(const std::vector<Method>& methods, const ImportRequest& request) {
  if (request.method.empty() && request.inputs.empty() && request.goldens.empty()) return nullptr;
  if (request.method.empty() && methods.size() == 1) return &methods.front();
  const std::string wanted = request.method.empty() ? "forward" : request.method;
  const auto found = std::ranges::find(methods, wanted, &Method::name);
  if (found != methods.end()) return &*found;
  std::vector<std::string> names;
  names.reserve(methods.size());
  for (const Method& method : methods) names.push_back(method.name);
  fail("{}: the program has no method \"{}\"; choose one of these with --method: {}", request.model, wanted,
       fmt::join(names, ", "));
}

class ProgramImporter {
 public:
  explicit ProgramImporter(const ImportRequest& request)
      : request_(request), name_(model_name(request)), distinct_(name_ + "/ops") {}

  void add(const Method& method, bool has_data) {
    imported_.report += delegation_listing(method);
    const GivenInputs given = read_inputs(method, has_data ? request_.inputs : std::vector<std::string>{});
    const bool has_tensor_input = std::ranges::any_of(
        method.inputs, [&](int32_t input) { return method.values[input].tensor.has_value(); });
    if (has_data && has_tensor_input && request_.inputs.empty() && !request_.goldens.empty())
      fail("--golden: a golden belongs to certain inputs, so give those with --input");
    const Trace trace = trace_method(method, given.trace);
    if (!trace.untranslated.empty()) return add_parts(method, given, trace);
    distinct_.add(trace.draft, method.name);
    if (trace.draft.graph().outputs().empty())
      return note("the method returns no tensor, so it has no graph case");

    CaseData data{.out = request_.out, .input_values = given.trace.values};
    for (const auto& [input, file] : given.files) data.inputs[input] = copy(file, "input", input);
    for (const std::string& file :
         check_goldens(method, trace.draft.graph(), has_data ? request_.goldens : std::vector<std::string>{}))
      data.goldens.push_back(copy(file, "golden", data.goldens.size()));
    const ResizableGraph model = find_resizes(method, given.trace, trace.draft);
    graphs_.push_back(graph_case(case_name(method), trace.draft, model, data));
    add_notes(method, trace, model, data);
  }

  Imported finish() && {
    if (!graphs_.empty()) imported_.files.push_back({name_ + ".json", std::move(graphs_)});
    if (Json::Array cases = distinct_.cases(); !cases.empty())
      imported_.files.push_back({name_ + ".ops.json", std::move(cases)});
    return std::move(imported_);
  }

 private:
  void note(const std::string& text) { imported_.report += fmt::format("  note: {}\n", text); }

  std::string copy(const std::string& file, std::string_view role, size_t index) {
    return imported_.copies.emplace_back(CopiedFile{fmt::format("{}.{}{}.npy", name_, role, index), file})
        .name;
  }

  std::string case_name(const Method& method) {
    std::string name = fmt::format("{}/{}", name_, safe_name(method.name));
    while (!case_names_.insert(name).second) name += fmt::format("-{}", case_names_.size());
    return name;
  }

  /// For a method that has unsupported calls. What follows such a call has its declared shape, so the whole
  /// trace must have.
  void add_parts(const Method& method, const GivenInputs& given, const Trace& trace) {
    const auto is_smaller = [&](const auto& input) {
      return input.second != method.values[method.inputs[input.first]].tensor.value().desc.shape;
    };
    std::optional<Trace> at_bounds;
    if (std::ranges::any_of(given.trace.shapes, is_smaller)) {
      at_bounds = trace_method(method, {{}, given.trace.numbers, given.trace.values});
      if (at_bounds->untranslated.empty())
        fail("--input: the method does not accept these shapes: {}",
             untranslated_lines(method.name, trace.untranslated).front());
    }
    const Trace& parts = at_bounds ? *at_bounds : trace;
    distinct_.add(parts.draft, method.name);
    for (std::string& line : untranslated_lines(method.name, parts.untranslated))
      imported_.unsupported.push_back(std::move(line));
  }

  void add_notes(const Method& method, const Trace& trace, const ResizableGraph& model,
                 const CaseData& data) {
    int64_t zeroed = 0;
    bool is_dynamic = false;
    for (const auto& [id, origin] : trace.draft.origins()) {
      const Value& value = model.graph.value(id);
      zeroed += origin.is_zero && value.desc.numel() > 0 ? 1 : 0;
      if (!origin.method_input) continue;
      is_dynamic = is_dynamic || method.values[method.inputs[*origin.method_input]].tensor.value().is_dynamic;
      if (origin.is_pinned) {
        note(fmt::format(
            "a size or a branch depends on the values of {}, so the case holds only for {}", value.name,
            data.inputs.contains(*origin.method_input) ? "the given ones" : "the values 0, 1, 2..."));
      }
      std::vector<std::string> shapes;
      shapes.reserve(model.steps.size());
      for (const Resize& step : model.steps)
        shapes.push_back(to_string(step.contains(id) ? step.at(id) : value.desc.shape));
      if (std::ranges::any_of(model.steps,
                              [&, input = id](const Resize& step) { return step.contains(input); }))
        note(fmt::format("{} is resized from {} to {}", value.name, to_string(value.desc.shape),
                         fmt::join(shapes, ", then ")));
    }
    if (is_dynamic && model.steps.empty())
      note("an input is dynamic, but no other shape gives the same nodes, so the case has no resize");
    if (zeroed > 0)
      note(fmt::format("mutable buffers that the file has no values for start as zeros: {}", zeroed));
    if (trace.has_branches)
      note("the method has branches, and the cases cover only those that these inputs take");
    if (!data.goldens.empty() && data.goldens.size() < model.graph.outputs().size())
      note(fmt::format("only the first {} of the {} outputs have a golden", data.goldens.size(),
                       model.graph.outputs().size()));
  }

  const ImportRequest& request_;
  std::string name_;
  DistinctOps distinct_;
  Json::Array graphs_;
  std::set<std::string> case_names_;
  Imported imported_;
};

}  // namespace

Imported import_program(const Region& file, const ImportRequest& request) {
  WeightFiles weights(request.model, request.data);
  const std::vector<Method> methods = methods_that_compute(file, weights);
  const Method* with_data = method_with_data(methods, request);
  ProgramImporter importer(request);
  for (const Method& method : methods) importer.add(method, &method == with_data);
  Imported imported = std::move(importer).finish();
  if (const std::vector<std::string> ops = host_ops(methods); request.require_delegated && !ops.empty())
    imported.refusal = fmt::format("--require-delegated: these ops run on the CPU: {}", fmt::join(ops, ", "));
  return imported;
}

}  // namespace opgate::pte
