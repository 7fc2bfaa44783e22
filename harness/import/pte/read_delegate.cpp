// Reads the graph of a Vulkan delegate.
#include <array>
#include <numeric>

#include "harness/import/pte/wire.hpp"

namespace opgate::pte {
namespace {

constexpr std::array kDeviceDTypes{DType::boolean, DType::u8,  DType::i8,  DType::i32,
                                   DType::f16,     DType::f32, DType::f64, DType::i64};
constexpr uint8_t kDefaultChoice = 255;
constexpr uint8_t kBufferStorage = 0;
constexpr uint8_t kLastStorage = 2;
// The later packings hold int8 values in blocks of 4 or 4 by 4, which no layout of ours describes.
constexpr uint8_t kWidthPacking = 0;
constexpr uint8_t kHeightPacking = 1;
constexpr uint8_t kChannelsPacking = 2;

/// In a buffer, the packed dim is the innermost.
Layout device_layout(const TensorDesc& desc, uint8_t storage, uint8_t packing) {
  if (packing == kDefaultChoice) packing = desc.size(-3) == 1 ? kWidthPacking : kChannelsPacking;
  if (packing > kChannelsPacking) return {};
  if (storage != kBufferStorage && desc.rank() <= 4 && size_of(desc.dtype) <= 4)
    return {.kind = static_cast<LayoutKind>(static_cast<int>(LayoutKind::texture_width) + packing)};
  if (packing == kWidthPacking || desc.rank() <= packing) return {};
  if (packing == kHeightPacking) return {.kind = LayoutKind::transposed};
  if (desc.rank() <= 4) return {.kind = LayoutKind::channels_last};
  Layout layout{.kind = LayoutKind::ordered, .order = Shape(desc.shape.size())};
  std::iota(layout.order.begin(), layout.order.end(), 0);
  std::rotate(layout.order.end() - 3, layout.order.end() - 2, layout.order.end());
  return layout;
}

/// A name is "space.base.overload". Some ops have no space, and Python's operators have only a base.
OpName device_op_name(const std::string& full) {
  const size_t first = full.find('.');
  const size_t last = full.rfind('.');
  if (first == std::string::npos) return {full, "executorch_prim", full};
  if (first == last) return {full, "", full.substr(0, last), full.substr(last + 1)};
  return {full, full.substr(0, first), full.substr(first + 1, last - first - 1), full.substr(last + 1)};
}

class DelegateReader {
 public:
  DelegateReader(const Region& data, const std::function<Region(const std::string&)>& find_weight,
                 Budget& budget)
      : find_weight_(find_weight), budget_(budget) {
    constexpr std::string_view kHeader = "the header of a Vulkan delegate";
    Region table = data;
    // The oldest programs have no header.
    if (!data.tag(4).starts_with("VK")) {
      data.expect_tag(4, "VH00", kHeader);
      table = data.part(data.number(10, 4, kHeader), data.number(14, 4, kHeader),
                        "the graph of a Vulkan delegate");
      constants_ =
          data.part(data.number(18, 4, kHeader), data.number(22, 8, kHeader), "the constants of a delegate");
    }
    table.expect_tag(4, "VK00", "the graph of a Vulkan delegate");
    wire_ = &verified<wire::DeviceGraph>(table, "the graph of a Vulkan delegate");
    if (const std::string version = budget.text(wire_->version()); version != "0")
      fail("the graph of a Vulkan delegate has the schema version \"{}\", and opgate reads only 0",
           printable_name(version));
  }

  VulkanGraph read() {
    VulkanGraph graph;
    for (const wire::DeviceValue* value : entries(wire_->values())) {
      graph.values.push_back(read_item(*value));
      graph.has_symbols = graph.has_symbols || value->item_as_SymbolicInteger() != nullptr;
    }
    check_lists(graph.values);
    graph.inputs = positions(wire_->inputs(), graph.values.size(), budget_);
    graph.outputs = positions(wire_->outputs(), graph.values.size(), budget_);
    for (const wire::DeviceCall* stored : entries(wire_->calls())) {
      budget_.spend(sizeof(OpCall));
      OpCall call{device_op_name(printable_name(budget_.text(stored->name()))),
                  positions(stored->args(), graph.values.size(), budget_)};
      if (call.args.empty()) fail("the file is damaged: a call of {} has no output", call.op.full);
      call.results = graph.values[call.args.back()].members.value_or(std::vector{call.args.back()});
      budget_.spend(call.results.size() * sizeof(int32_t));
      for (const int32_t result : call.results) checked_index(result, graph.values.size(), "value");
      call.args.pop_back();
      graph.calls.push_back(std::move(call));
    }
    return graph;
  }

 private:
  Region constant(int32_t index) const {
    const wire::DeviceConstant& stored = entry(wire_->constants(), index, "constant");
    if (stored.offset() == UINT64_MAX) return find_weight_(budget_.text(stored.name()));
    return constants_.part(stored.offset(), stored.size(), "a constant of a delegate");
  }

  DeclaredTensor read_tensor(const wire::DeviceTensor& stored) const {
    DeclaredTensor tensor{.desc = {.shape = budget_.copy<int64_t>(stored.sizes())}};
    const auto code = static_cast<uint8_t>(stored.dtype());
    const uint8_t storage = stored.storage() != kDefaultChoice ? stored.storage() : wire_->storage();
    const uint8_t packing = stored.packing() != kDefaultChoice ? stored.packing() : wire_->packing();
    if (code >= kDeviceDTypes.size())
      return {.problem = fmt::format("a tensor has the unknown dtype {}", code)};
    if (storage > kLastStorage && storage != kDefaultChoice)
      return {.problem = fmt::format("a tensor has the unknown storage type {}", storage)};
    tensor.desc.dtype = kDeviceDTypes[code];
    // A constant has no storage of its own. `prepack` gives it one, or the op packs it in a way of its own.
    const bool is_constant = stored.constant() >= 0;
    if (!is_constant) tensor.desc.layout = device_layout(tensor.desc, storage, packing);
    complete_tensor(tensor, is_constant ? std::optional(constant(stored.constant())) : std::nullopt);
    return tensor;
  }

  Item read_item(const wire::DeviceValue& value) const {
    budget_.spend(sizeof(Item));
    if (const auto* item = value.item_as_DeviceTensor()) return {.tensor = read_tensor(*item)};
    if (const auto* item = value.item_as_Positions())
      return {.members = budget_.copy<int32_t>(item->items())};
    if (const auto* item = value.item_as_Integer()) return {item->value()};
    if (const auto* item = value.item_as_SymbolicInteger()) return {int64_t{item->value()}};
    if (const auto* item = value.item_as_Real()) return {item->value()};
    if (const auto* item = value.item_as_Boolean()) return {item->value()};
    if (const auto* item = value.item_as_Text()) return {printable_name(budget_.text(item->value()))};
    if (const auto* item = value.item_as_Integers()) return {budget_.copy<int64_t>(item->items())};
    if (const auto* item = value.item_as_Reals()) return {budget_.copy<double>(item->items())};
    if (const auto* item = value.item_as_Booleans()) return {budget_.copy<int64_t>(item->items())};
    if (value.item_type() != wire::DeviceItem::Nothing)
      fail("the file is damaged: a value of a delegate has the kind {}, and no content",
           static_cast<int>(value.item_type()));
    return {};
  }

  const std::function<Region(const std::string&)>& find_weight_;
  Budget& budget_;
  Region constants_;
  const wire::DeviceGraph* wire_ = nullptr;
};

}  // namespace

VulkanGraph read_delegate(const Region& data, const std::function<Region(const std::string&)>& find_weight,
                          Budget& budget) {
  return DelegateReader(data, find_weight, budget).read();
}

}  // namespace opgate::pte
