// Reads a program's header, its methods and their instructions.
#include <array>

#include "harness/import/pte/wire.hpp"

namespace opgate::pte {
namespace {

/// The numbers are those of PyTorch's ScalarType.
std::optional<DType> host_dtype(int code) {
  constexpr std::array<std::pair<int, DType>, 13> kDTypes{{{0, DType::u8},
                                                           {1, DType::i8},
                                                           {2, DType::i16},
                                                           {3, DType::i32},
                                                           {4, DType::i64},
                                                           {5, DType::f16},
                                                           {6, DType::f32},
                                                           {7, DType::f64},
                                                           {11, DType::boolean},
                                                           {15, DType::bf16},
                                                           {27, DType::u16},
                                                           {28, DType::u32},
                                                           {29, DType::u64}}};
  const auto* found = std::ranges::find(kDTypes, code, &std::pair<int, DType>::first);
  return found != kDTypes.end() ? std::optional(found->second) : std::nullopt;
}

/// `order` is empty, or lists the dims from outermost to innermost.
Layout host_layout(const Shape& order) {
  if (order.empty()) return {};
  if (order == Shape{0, 2, 3, 1}) return {.kind = LayoutKind::channels_last};
  return {.kind = LayoutKind::ordered, .order = order};
}

/// A kernel's arguments end with its `out` arguments, and then with what it returns.
void separate_results(OpCall& call, const std::vector<Item>& values) {
  if (call.args.empty()) fail("the file is damaged: a call of {} has no output", call.op.full);
  const int32_t returned = call.args.back();
  call.args.pop_back();
  call.results = values[returned].members.value_or(std::vector{returned});
  for (const int32_t result : call.results) checked_index(result, values.size(), "value");
  if (call.args.empty() || call.op.base.ends_with('_')) return;
  if (values[call.args.back()].members == call.results) {
    call.args.pop_back();
  } else if (call.args.size() >= call.results.size() &&
             std::equal(call.results.rbegin(), call.results.rend(), call.args.rbegin())) {
    call.args.resize(call.args.size() - call.results.size());
  }
}

class ProgramReader {
 public:
  ProgramReader(const Region& file, WeightFiles& weights) : file_(file), weights_(weights) {
    file.expect_tag(4, "ET12", "the program");
    Region table = file;
    Region data;
    // A program with no segments has no header.
    if (file.tag(8).starts_with("eh")) {
      constexpr uint64_t kHeaderWithDataSize = 32;
      file.expect_tag(8, "eh00", "the program's header");
      table = file.part(0, file.number(16, 8, "the header"), "the program");
      data = file.rest(file.number(24, 8, "the header"), "the data");
      if (file.number(12, 4, "the header") >= kHeaderWithDataSize)
        data.part(0, file.number(32, 8, "the header"), "the data");
    }
    wire_ = &verified<wire::Program>(table, "the program");
    if (wire_->version() != 0)
      fail("the program has the schema version {}, and opgate reads only 0", wire_->version());
    segments_ = segment_regions(wire_->segments(), data);
    named_ = named_regions(wire_->named_data(), segments_, budget_);
  }

  std::vector<Method> read() {
    std::vector<Method> methods;
    for (const wire::Plan* plan : entries(wire_->plans())) methods.push_back(read_method(*plan));
    return methods;
  }

 private:
  Region segment(uint32_t index) const {
    return segments_[checked_index(index, segments_.size(), "segment")];
  }

  Region inline_bytes(const Tables<wire::InlineBytes>* list, uint32_t index) const {
    const List<uint8_t>* bytes = entry(list, index, "buffer").bytes();
    if (bytes == nullptr) return file_.part(0, 0, "a buffer");
    return file_.part(reinterpret_cast<const std::byte*>(bytes->data()) - file_.bytes.data(), bytes->size(),
                      "a buffer");
  }

  Region part_of_segment(const wire::SegmentParts& parts, uint32_t index) const {
    checked_index(index, size_of_list(parts.offsets()), "buffer");
    return segment(parts.segment()).rest(Budget::read(*parts.offsets(), index), "a constant");
  }

  Region find_weight(const std::string& name) const {
    const auto found = named_.find(name);
    return found != named_.end() ? found->second : weights_.find(name);
  }

  std::optional<Region> data_of(const wire::HostTensor& stored) {
    const wire::TensorExtras* extras = stored.extras();
    if (extras != nullptr && extras->is_external() != 0) return find_weight(budget_.text(extras->name()));
    if (stored.buffer() == 0) return std::nullopt;
    if (stored.allocation() != nullptr) {
      const auto index = static_cast<int64_t>(extras != nullptr ? extras->mutable_segment() : 0);
      return part_of_segment(entry(wire_->mutable_data(), index, "mutable segment"), stored.buffer());
    }
    if (wire_->constants() != nullptr && size_of_list(wire_->constants()->offsets()) > 0)
      return part_of_segment(*wire_->constants(), stored.buffer());
    return inline_bytes(wire_->inline_constants(), stored.buffer());
  }

  DeclaredTensor read_tensor(const wire::HostTensor& stored) {
    const std::optional<DType> dtype = host_dtype(stored.scalar_type());
    if (!dtype)
      return {.problem =
                  fmt::format("opgate has no dtype for PyTorch's ScalarType {}", stored.scalar_type())};
    if (stored.storage_offset() != 0) return {.problem = "a tensor has a storage offset"};
    DeclaredTensor tensor{.desc = {*dtype, budget_.copy<int64_t>(stored.sizes())},
                          .is_dynamic = stored.dynamism() != 0};
    if (Shape order = budget_.copy<int64_t>(stored.dim_order()); !std::ranges::is_sorted(order))
      tensor.data_order = std::move(order);
    tensor.desc.layout = host_layout(tensor.data_order);
    if (stored.extras() != nullptr) tensor.name = printable_name(budget_.text(stored.extras()->name()));
    if (const wire::Allocation* place = stored.allocation())
      tensor.address = {place->arena(), uint64_t{place->offset_high()} << 32 | place->offset_low()};
    complete_tensor(tensor, data_of(stored));
    return tensor;
  }

  Item read_item(const wire::HostValue& value) {
    budget_.spend(sizeof(Item));
    if (const auto* item = value.item_as_HostTensor()) return {.tensor = read_tensor(*item)};
    if (const auto* item = value.item_as_Integers()) return {.members = budget_.copy<int32_t>(item->items())};
    if (const auto* item = value.item_as_Positions())
      return {.members = budget_.copy<int32_t>(item->items())};
    if (const auto* item = value.item_as_OptionalPositions())
      return {.members = budget_.copy<int32_t>(item->items())};
    if (const auto* item = value.item_as_Integer()) return {item->value()};
    if (const auto* item = value.item_as_Real()) return {item->value()};
    if (const auto* item = value.item_as_Boolean()) return {item->value()};
    if (const auto* item = value.item_as_Text()) return {printable_name(budget_.text(item->value()))};
    if (const auto* item = value.item_as_Reals()) return {budget_.copy<double>(item->items())};
    if (const auto* item = value.item_as_Booleans()) return {budget_.copy<int64_t>(item->items())};
    if (value.item_type() != wire::HostItem::Nothing)
      fail("the file is damaged: a value has the kind {}, and no content",
           static_cast<int>(value.item_type()));
    return {};
  }

  OpName kernel_name(const wire::OperatorName& stored) {
    const std::string name = printable_name(budget_.text(stored.name()));
    const std::string overload = printable_name(budget_.text(stored.overload()));
    const size_t colons = name.find("::");
    const bool has_space = colons != std::string::npos;
    return {overload.empty() ? name : name + "." + overload, has_space ? name.substr(0, colons) : "",
            has_space ? name.substr(colons + 2) : name, overload};
  }

  void read_delegate_call(const wire::Delegate& delegate, Instruction& instruction) {
    instruction.call.op.full = printable_name(budget_.text(delegate.backend()));
    if (instruction.call.op.full != "VulkanBackend") return;
    const wire::DelegateData* place = delegate.data();
    if (place == nullptr) fail("the file is damaged: a delegate has no data");
    const Region data = place->in_segment() != 0 ? segment(place->index())
                                                 : inline_bytes(wire_->inline_delegates(), place->index());
    std::shared_ptr<const VulkanGraph>& graph = graphs_[data.offset];
    const auto find = [this](const std::string& name) { return find_weight(name); };
    if (!graph) graph = std::make_shared<const VulkanGraph>(read_delegate(data, find, budget_));
    instruction.graph = graph;
  }

  Instruction read_instruction(const wire::Plan& plan, const wire::Instruction& stored,
                               const Method& method) {
    using Kind = Instruction::Kind;
    budget_.spend(sizeof(Instruction));
    const size_t count = method.values.size();
    const auto one = [&](int32_t value) {
      return std::vector{static_cast<int32_t>(checked_index(value, count, "value"))};
    };
    if (const auto* call = stored.action_as_KernelCall()) {
      Instruction kernel{Kind::kernel,
                         {kernel_name(entry(plan.operators(), call->op(), "operator")),
                          positions(call->args(), count, budget_)}};
      separate_results(kernel.call, method.values);
      budget_.spend(kernel.call.results.size() * sizeof(int32_t));
      return kernel;
    }
    if (const auto* call = stored.action_as_DelegateCall()) {
      Instruction delegate{Kind::delegate, {.args = positions(call->args(), count, budget_)}};
      read_delegate_call(entry(plan.delegates(), call->delegate(), "delegate"), delegate);
      return delegate;
    }
    if (const auto* move = stored.action_as_Move())
      return {Kind::move, {.op = {"a move"}, .args = one(move->source()), .results = one(move->target())}};
    if (const auto* jump = stored.action_as_JumpIfFalse()) {
      return {.kind = Kind::jump_if_false,
              .call = {{"a branch"}, one(jump->condition())},
              .target = static_cast<uint32_t>(jump->target())};
    }
    if (stored.action_type() != wire::Action::Free)
      fail("the file is damaged: an instruction has the kind {}, and no content",
           static_cast<int>(stored.action_type()));
    return {};
  }

  std::string source_line(const wire::Stack& stack) {
    const size_t depth = size_of_list(stack.lines());
    if (depth == 0) return "";
    const wire::SourceLine& line = entry(stack.lines(), static_cast<int64_t>(depth) - 1, "line");
    const std::string file = budget_.text(line.file());
    return fmt::format("{}:{}", printable_name(file.substr(file.rfind('/') + 1)), line.line());
  }

  void read_chain(const wire::Plan& plan, const wire::Chain& chain, Method& method) {
    const size_t first = method.instructions.size();
    const size_t count = size_of_list(chain.instructions());
    std::vector<size_t> kernels;
    for (const wire::Instruction* stored : entries(chain.instructions())) {
      Instruction instruction = read_instruction(plan, *stored, method);
      instruction.target =
          first + checked_index(static_cast<int64_t>(instruction.target), count + 1, "instruction");
      if (instruction.kind == Instruction::Kind::kernel) kernels.push_back(method.instructions.size());
      method.instructions.push_back(std::move(instruction));
    }
    // The exporter records a stack for each kernel call, but not for a view. Then the lists do not line up.
    if (size_of_list(chain.stacks()) != kernels.size()) return;
    for (size_t index = 0; index < kernels.size(); ++index)
      method.instructions[kernels[index]].call.source =
          source_line(entry(chain.stacks(), static_cast<int64_t>(index), "stack"));
  }

  Method read_method(const wire::Plan& plan) {
    budget_.spend(sizeof(Method));
    Method method{printable_name(budget_.text(plan.name()))};
    for (const wire::HostValue* value : entries(plan.values())) method.values.push_back(read_item(*value));
    check_lists(method.values);
    method.inputs = positions(plan.inputs(), method.values.size(), budget_);
    method.outputs = positions(plan.outputs(), method.values.size(), budget_);
    for (const auto& [list, prefix] :
         {std::pair{&method.outputs, "output"}, std::pair{&method.inputs, "input"}}) {
      for (size_t index = 0; index < list->size(); ++index) {
        if (auto& tensor = method.values[(*list)[index]].tensor)
          tensor->name = fmt::format("{}{}", prefix, index);
      }
    }
    for (const wire::Chain* chain : entries(plan.chains())) read_chain(plan, *chain, method);
    return method;
  }

  const Region& file_;
  WeightFiles& weights_;
  Budget budget_;
  const wire::Program* wire_ = nullptr;
  std::vector<Region> segments_;
  std::map<std::string, Region> named_;
  std::map<uint64_t, std::shared_ptr<const VulkanGraph>> graphs_;  ///< By their position in the file.
};

}  // namespace

std::vector<Method> read_program(const Region& file, WeightFiles& weights) {
  return ProgramReader(file, weights).read();
}

}  // namespace opgate::pte
