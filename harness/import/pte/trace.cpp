#include "harness/import/pte/trace.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "harness/import/pte/rules.hpp"
#include "support/error.hpp"

namespace opgate::pte {
namespace {

/// A case holds at most this many nodes.
constexpr size_t kMostNodes = 100'000;
/// A loop or a damaged file can make a small program read any number of values.
constexpr int64_t kMostAccesses = 5'000'000;

/// The values of a running method or delegate.
struct Frame {
  const std::vector<Item>& items;
  bool is_static = true;  ///< Each tensor that is not marked dynamic must have its declared shape.
  std::map<int32_t, Held> slots;
  std::map<std::pair<uint32_t, uint64_t>, ValueId> memory;  ///< The last value written at each address.
};

/// A weight's name, such as "features.0.weight", holds the path of its module.
std::string module_of_weights(const std::vector<Held>& args) {
  for (const Held& arg : args) {
    const std::string name = arg.constant ? arg.constant->name : "";
    if (const size_t dot = name.rfind('.'); dot != std::string::npos && !name.starts_with('$'))
      return name.substr(0, dot);
  }
  return "";
}

class Tracer {
 public:
  Tracer(const Method& method, const TraceInputs& inputs, bool stops_early)
      : method_(method),
        inputs_(inputs),
        stops_early_(stops_early),
        trace_{Draft(inputs.values)},
        host_{method.values} {}

  Trace run() && {
    for (size_t index = 0; index < method_.inputs.size(); ++index)
      attempt("an input", fmt::format("input {}", index), [&] { add_input(index); });
    for (size_t at = 0; at < method_.instructions.size() && !has_stopped();) at = execute(at);
    for (size_t index = 0; index < method_.outputs.size() && trace_.untranslated.empty(); ++index) {
      attempt("an output", fmt::format("output {}", index), [&] {
        if (method_.values[method_.outputs[index]].tensor)
          draft().add_output(tensor_of(read(host_, method_.outputs[index]), draft()));
      });
    }
    return std::move(trace_);
  }

 private:
  Draft& draft() { return trace_.draft; }
  bool has_stopped() const { return stops_early_ && !trace_.untranslated.empty(); }

  /// Returns false, and records why, if the action throws Error.
  bool attempt(const std::string& op, const std::string& place, const std::function<void()>& action) {
    if (++accesses_ > kMostAccesses || draft().graph().nodes().size() > kMostNodes)
      fail("the method {} is too long: a case holds at most {} nodes", method_.name, kMostNodes);
    draft().set_module(fmt::format("{}: {}", place, op));
    try {
      action();
      return true;
    } catch (const Error& error) {
      trace_.untranslated.push_back({op, error.what(), place});
      return false;
    }
  }

  void add_input(size_t index) {
    const int32_t position = method_.inputs[index];
    const std::optional<DeclaredTensor>& declared = method_.values[position].tensor;
    if (inputs_.numbers.contains(index)) host_.slots[position] = {.plain = inputs_.numbers.at(index)};
    if (!declared) return;
    if (!declared->problem.empty()) fail("{}", declared->problem);
    Value input{declared->name, declared->desc, Value::Kind::input};
    if (inputs_.shapes.contains(index)) input.desc.shape = inputs_.shapes.at(index);
    is_dynamic_ = is_dynamic_ || declared->is_dynamic;
    write(host_, position, {.value = draft().add_input(std::move(input), {.method_input = index})});
  }

  Held read(Frame& frame, int32_t position) {
    if (++accesses_ > kMostAccesses) fail("it has too many arguments");
    if (position < 0) return {};
    const Item& item = frame.items[position];
    if (item.members) {
      std::vector<Held> list;
      for (const int32_t member : *item.members) list.push_back(read(frame, member));
      return {.list = std::move(list)};
    }
    const auto slot = frame.slots.find(position);
    if (!item.tensor) return slot != frame.slots.end() ? slot->second : Held{.plain = item.plain};
    const DeclaredTensor& declared = *item.tensor;
    if (!declared.problem.empty()) fail("{}", declared.problem);
    if (const std::optional<ValueId> view = view_of_memory(frame, position)) return {.value = view};
    if (slot != frame.slots.end()) return slot->second;
    if (declared.data) return {.constant = declared};
    if (!declared.address && declared.desc.numel() > 0)
      fail("it reads value {}, which no supported op has written", position);
    // A mutable buffer with no stored values. ExecuTorch's runners start it as zeros.
    return frame.slots[position] = {
               .value = draft().add_input({declared.name, declared.desc, Value::Kind::constant},
                                          {.is_zero = true})};
  }

  /// What another value has written at this tensor's address, in this tensor's shape.
  std::optional<ValueId> view_of_memory(Frame& frame, int32_t position) {
    const DeclaredTensor& declared = frame.items[position].tensor.value();
    if (!declared.address || !frame.memory.contains(*declared.address)) return std::nullopt;
    const ValueId stored = frame.memory.at(*declared.address);
    const TensorDesc desc = draft().desc(stored);
    if (desc.dtype != declared.desc.dtype || desc.numel() != declared.desc.numel() || declared.is_dynamic)
      return std::nullopt;
    if (desc.shape == declared.desc.shape) return stored;
    const std::pair key{stored, declared.desc.shape};
    if (!views_.contains(key))
      views_.emplace(key, draft().add("reshape", {stored}, {{"shape", declared.desc.shape}}));
    return views_.at(key);
  }

  /// Checks our shape against the program's. Some kernels keep a dim of size 1 that others drop.
  Held with_declared_shape(const Frame& frame, const DeclaredTensor& declared, Held held) {
    const Shape shape = held.constant ? held.constant->desc.shape : draft().desc(held.value.value()).shape;
    const Shape& bound = declared.desc.shape;
    if (shape == bound) return held;
    const bool may_differ = declared.is_dynamic || !frame.is_static;
    if (may_differ && shape.size() == bound.size() && std::ranges::equal(shape, bound, std::less_equal()))
      return held;
    if (shape.size() == bound.size() || numel(shape) != numel(bound))
      fail("opgate infers the shape {}, but the program has {}{}", to_string(shape),
           may_differ ? "at most " : "", to_string(bound));
    return {.value =
                draft().add("reshape", {tensor_of(held, draft())}, {{"shape", bound}}, declared.desc.layout)};
  }

  void write(Frame& frame, int32_t position, Held held) {
    const std::optional<DeclaredTensor>& declared = frame.items[position].tensor;
    if (declared && held.is_tensor()) held = with_declared_shape(frame, *declared, std::move(held));
    if (declared && declared->address && declared->desc.numel() > 0 && held.is_tensor())
      frame.memory[*declared->address] = tensor_of(held, draft());
    frame.slots[position] = std::move(held);
  }

  /// Lets the trace go on after an unsupported call, so that it finds the other ones too.
  void write_stand_ins(Frame& frame, std::span<const int32_t> results) {
    for (const int32_t position : results) {
      const std::optional<DeclaredTensor>& declared = frame.items[position].tensor;
      if (++accesses_ < kMostAccesses && declared && declared->problem.empty())
        write(frame, position, {.value = draft().add_input({"", declared->desc, Value::Kind::input}, {})});
    }
  }

  void call_op(Frame& frame, const OpCall& call, const std::string& place) {
    const bool is_translated = attempt(call.op.full, place, [&] {
      Site site{draft(), call.op};
      for (const int32_t position : call.args) site.args.push_back(read(frame, position));
      for (const int32_t position : call.results) site.declared.push_back(&frame.items[position]);
      site.results.resize(call.results.size());
      accesses_ += std::ssize(call.results);
      if (const std::string module = module_of_weights(site.args); !module.empty() || !call.source.empty())
        draft().set_module(
            fmt::format("{}, {}: {}", module.empty() ? "at " + call.source : module, place, call.op.full));
      translate(site);
      for (const auto& [index, value] : site.updates) write(frame, call.args.at(index), {.value = value});
      for (size_t index = 0; index < call.results.size(); ++index) {
        if (site.results[index]) write(frame, call.results[index], *std::move(site.results[index]));
      }
    });
    if (!is_translated) write_stand_ins(frame, call.results);
  }

  /// Copies a value into or out of a delegate, where a size may be a tensor on one side and a number on the
  /// other.
  void transfer(Frame& from, int32_t source, Frame& to, int32_t target) {
    const Held held = read(from, source);
    const std::optional<DeclaredTensor>& declared = to.items[target].tensor;
    if (declared && !declared->problem.empty()) fail("{}", declared->problem);
    const OpName op{.space = "aten", .base = declared ? "scalar_tensor" : "item"};
    Site site{draft(), op, {held}, {&to.items[target]}, {std::nullopt}};
    if (declared && held.is_tensor()) {
      site.give({.value = draft().convert(site.tensor(0), *declared)});
    } else {
      translate(site);
    }
    write(to, target, site.results[0].value());
  }

  void call_delegate(const Instruction& instruction, const std::string& place) {
    const std::vector<int32_t>& args = instruction.call.args;
    const VulkanGraph* graph = instruction.graph.get();
    const bool is_usable = attempt(instruction.call.op.full, place, [&] {
      if (graph == nullptr) fail("opgate reads only the Vulkan delegate");
      if (args.size() < graph->inputs.size() || args.size() > graph->inputs.size() + graph->outputs.size()) {
        fail("it has {} inputs and {} outputs, but is called with {} arguments; ExecuTorch refuses that too",
             graph->inputs.size(), graph->outputs.size(), args.size());
      }
    });
    if (!is_usable) return write_stand_ins(host_, args);

    const auto has_dynamic_size = [&](int32_t arg) {
      return method_.values[arg].tensor && method_.values[arg].tensor->is_dynamic;
    };
    Frame device{graph->values,
                 !is_dynamic_ && !graph->has_symbols && std::ranges::none_of(args, has_dynamic_size)};
    for (size_t index = 0; index < graph->inputs.size(); ++index) {
      if (!attempt(fmt::format("input {}", index), place,
                   [&] { transfer(host_, args[index], device, graph->inputs[index]); }))
        write_stand_ins(device, {&graph->inputs[index], 1});
    }
    for (size_t index = 0; index < graph->calls.size() && !has_stopped(); ++index)
      call_op(device, graph->calls[index], fmt::format("{}, call {}", place, index));
    // The first outputs may be the new values of mutable buffers, which stay inside the delegate.
    const std::span<const int32_t> targets = std::span(args).subspan(graph->inputs.size());
    const std::span<const int32_t> sources = std::span(graph->outputs).last(targets.size());
    for (size_t index = 0; index < targets.size() && !has_stopped(); ++index) {
      if (!attempt(fmt::format("output {}", index), place,
                   [&] { transfer(device, sources[index], host_, targets[index]); }))
        write_stand_ins(host_, targets.subspan(index, 1));
    }
  }

  /// As in ExecuTorch, a tensor is true if all its elements are.
  bool is_true(const Held& condition) {
    if (!condition.is_tensor()) return real_of(condition) != 0;
    const Tensor values = draft().compute(tensor_of(condition, draft()));
    for (int64_t index = 0; index < values.numel(); ++index) {
      if (values.real(index) == 0) return false;
    }
    return true;
  }

  /// Returns the position of the next instruction.
  size_t execute(size_t at) {
    const Instruction& instruction = method_.instructions[at];
    const OpCall& call = instruction.call;
    const std::string place = fmt::format("instruction {}", at);
    size_t next = at + 1;
    switch (instruction.kind) {
      case Instruction::Kind::kernel: call_op(host_, call, place + " on the CPU"); break;
      case Instruction::Kind::delegate: call_delegate(instruction, place); break;
      case Instruction::Kind::move:
        attempt(call.op.full, place, [&] { write(host_, call.results[0], read(host_, call.args[0])); });
        break;
      case Instruction::Kind::jump_if_false:
        trace_.has_branches = true;
        attempt(call.op.full, place, [&] {
          // After an unsupported call, the condition of a loop may never change.
          const bool is_stuck = instruction.target <= at && !trace_.untranslated.empty();
          if (!is_stuck && !is_true(read(host_, call.args[0]))) next = instruction.target;
        });
        break;
      case Instruction::Kind::nothing: ++accesses_; break;
    }
    return next;
  }

  const Method& method_;
  const TraceInputs& inputs_;
  bool stops_early_;
  Trace trace_;
  Frame host_;
  std::map<std::pair<ValueId, Shape>, ValueId> views_;
  bool is_dynamic_ = false;
  int64_t accesses_ = 0;
};

}  // namespace

Trace trace_method(const Method& method, const TraceInputs& inputs, bool stops_early) {
  return Tracer(method, inputs, stops_early).run();
}

}  // namespace opgate::pte
