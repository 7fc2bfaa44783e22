#include "harness/verify/runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "harness/verify/poison.hpp"
#include "ops/tensor/storage.hpp"

namespace opgate {
namespace {

/// The guard after a buffer is long enough for one extra workgroup that writes 1,024 floats.
constexpr Guards kGuards{.before = 256, .after = 4096};

/// A value's bytes, split into the guard before, the storage, and the guard after.
template <class Byte>
struct Parts {
  Parts(const Value& value, std::span<Byte> bytes)
      : before(bytes.first(kGuards.of(value).before)),
        storage(bytes.subspan(before.size(), bytes.size() - before.size() - kGuards.of(value).after)),
        after(bytes.last(kGuards.of(value).after)) {}

  std::span<Byte> before;
  std::span<Byte> storage;
  std::span<Byte> after;
};
using ConstParts = Parts<const std::byte>;

/// How many elements differ between two ranges of memory, and the first and last that do.
struct Difference {
  size_t count = 0;
  size_t first = 0;
  size_t last = 0;
};

Difference difference(std::span<const std::byte> a, std::span<const std::byte> b, size_t element) {
  Difference found;
  if (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0) return found;
  for (size_t at = 0; at < a.size(); at += element) {
    if (std::memcmp(&a[at], &b[at], std::min(element, a.size() - at)) == 0) continue;
    found.last = at / element;
    if (found.count++ == 0) found.first = found.last;
  }
  return found;
}

/// "3 elements", "1 block"...
std::string amount(size_t count, const Value& value) {
  return fmt::format("{} {}{}", count, value.desc.format().unit_name(), count == 1 ? "" : "s");
}

void check_guards(const Value& value, const ConstParts& was, const ConstParts& is,
                  std::vector<StrayWrite>& found) {
  const size_t element = value.desc.format().unit_bytes();
  if (const Difference after = difference(was.after, is.after, element); after.count > 0) {
    found.push_back(
        {StrayWrite::Kind::guard, fmt::format("wrote {} past the end of {}, up to {} beyond it",
                                              amount(after.count, value), value.name, after.last + 1)});
  }
  if (const Difference before = difference(was.before, is.before, element); before.count > 0) {
    found.push_back({StrayWrite::Kind::guard, fmt::format("wrote {} before the start of {}",
                                                          amount(before.count, value), value.name)});
  }
}

void check_gaps(const Value& value, const Tensor& got, const ConstParts& was, const ConstParts& is,
                std::vector<StrayWrite>& found) {
  if (value.desc.is_texture() || value.desc.is_contiguous()) return;
  Bytes clean(was.storage.begin(), was.storage.end());
  scatter(got, value.desc, clean);
  if (const Difference gaps = difference(clean, is.storage, value.desc.format().unit_bytes());
      gaps.count > 0) {
    found.push_back(
        {StrayWrite::Kind::gap, fmt::format("wrote {} into the padding of {}, the first at address {}",
                                            amount(gaps.count, value), value.name, gaps.first)});
  }
}

void check_unused_lanes(const Value& value, const ConstParts& is, std::vector<StrayWrite>& found) {
  if (!value.desc.is_texture()) return;
  Bytes lanes(is.storage.begin(), is.storage.end());
  scatter(Tensor(value.desc.dtype, value.desc.shape), value.desc, lanes);
  // Compared as numbers, because -0 is as harmless as 0.
  const Tensor all = gather({value.desc.dtype, {value.desc.storage_elements()}}, lanes);
  int64_t count = 0;
  for (int64_t index = 0; index < all.numel(); ++index) count += all.real(index) != 0 ? 1 : 0;
  if (count == 0) return;
  found.push_back(
      {StrayWrite::Kind::lane, fmt::format("{} of the unused lanes of {} are not zero", count, value.name)});
}

void check_input(const Value& value, const ConstParts& was, const ConstParts& is,
                 std::vector<StrayWrite>& found) {
  if (const Difference changed = difference(was.storage, is.storage, value.desc.format().unit_bytes());
      changed.count > 0) {
    found.push_back(
        {StrayWrite::Kind::input, fmt::format("changed {} of the input {}, the first at address {}",
                                              amount(changed.count, value), value.name, changed.first)});
  }
}

}  // namespace

GuardedRunner::GuardedRunner(Backend& backend, Graph graph)
    : graph_(std::move(graph)), executable_(backend.prepare(graph_, kGuards)) {}

void GuardedRunner::resize(Graph graph) {
  graph_ = std::move(graph);
  executable_->resize(graph_);
}

std::map<ValueId, ValueId> GuardedRunner::aliases() const {
  std::map<ValueId, ValueId> found;
  for (size_t index = 0; index < graph_.nodes().size(); ++index) {
    const Node& node = graph_.nodes()[index];
    for (const auto& [output, input] : executable_->nodes()[index].contract.alias) {
      const ValueId source = node.spec.inputs.at(input).value();
      const auto earlier = found.find(source);
      found[node.outputs.at(output)] = earlier == found.end() ? source : earlier->second;
    }
  }
  return found;
}

bool GuardedRunner::prepacks() const {
  return std::ranges::any_of(executable_->nodes(), &NodeInfo::prepacks);
}

bool GuardedRunner::wants_zero_padding(ValueId input) const {
  for (size_t index = 0; index < graph_.nodes().size(); ++index) {
    if (executable_->nodes()[index].contract.zero_padding &&
        std::ranges::count(graph_.nodes()[index].spec.inputs, std::optional(input)) > 0) {
      return true;
    }
  }
  return false;
}

bool GuardedRunner::promises_zero_padding(ValueId output) const {
  for (size_t index = 0; index < graph_.nodes().size(); ++index) {
    if (std::ranges::count(graph_.nodes()[index].outputs, output) > 0)
      return executable_->nodes()[index].contract.writes_zero_padding;
  }
  return false;
}

Bytes GuardedRunner::blank(ValueId id, std::optional<Poison> guards, std::optional<Poison> storage) const {
  const Value& value = graph_.value(id);
  Bytes bytes(kGuards.of(value).before + value.desc.storage_bytes() + kGuards.of(value).after);
  const Parts<std::byte> parts(value, bytes);
  const Random random(id);
  const DType dtype = value.desc.format().scale_dtype.value_or(value.desc.dtype);
  if (guards) fill_poison(parts.before, dtype, *guards, random.fork(0));
  if (storage) fill_poison(parts.storage, dtype, *storage, random.fork(1));
  if (guards) fill_poison(parts.after, dtype, *guards, random.fork(2));
  return bytes;
}

void GuardedRunner::load(std::span<const Tensor> inputs, const PoisonPlan& poison_plan) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    const ValueId id = graph_.inputs()[index];
    const Value& value = graph_.value(id);
    if (value.kind == Value::Kind::constant && written_.contains(id)) continue;
    const bool poisons_gaps = !value.desc.is_contiguous() && !wants_zero_padding(id);
    Bytes& bytes = written_[id];
    bytes = blank(id, poison_plan.input_with_zero_guards == id ? std::nullopt : poison_plan.input_guards,
                  poisons_gaps ? poison_plan.input_gaps : std::nullopt);
    const std::span<std::byte> storage = Parts<std::byte>(value, bytes).storage;
    scatter(inputs[index], value.desc, storage);
    executable_->write(id, bytes);
  }
  poison_outputs(poison_plan);
}

void GuardedRunner::poison_outputs(const PoisonPlan& poison_plan) {
  const std::map<ValueId, ValueId> in_place = aliases();
  for (size_t output = 0; output < graph_.outputs().size(); ++output) {
    const ValueId id = graph_.outputs()[output];
    if (graph_.value(id).kind != Value::Kind::computed) continue;
    Bytes& bytes = written_[id];
    bytes = blank(id, poison_plan.outputs, poison_plan.outputs);
    const auto alias = in_place.find(id);
    if (alias == in_place.end() || !written_.contains(alias->second)) {
      if (poison_plan.outputs && !poison_plan.expected.empty()) {
        const Value& value = graph_.value(id);
        make_poison_wrong(Parts<std::byte>(value, bytes).storage, value.desc, poison_plan.expected[output]);
      }
      executable_->write(id, bytes);
    } else if (written_[alias->second].size() == bytes.size()) {
      bytes = written_[alias->second];
    } else {
      throw Unsupported(fmt::format("{} can't take the memory of {}, which is of another size",
                                    graph_.value(id).name, graph_.value(alias->second).name));
    }
  }
}

std::span<const std::byte> GuardedRunner::read_back(ValueId id) {
  const size_t size = written_.at(id).size();
  if (read_.size() < size) read_ = Bytes(size);
  executable_->read(id, std::span(read_).first(size));
  return std::span(read_).first(size);
}

Observation GuardedRunner::collect() {
  Observation seen;
  for (const ValueId id : graph_.outputs()) {
    const Value& value = graph_.value(id);
    const ConstParts was(value, written_.at(id));
    const ConstParts is(value, read_back(id));
    seen.outputs.push_back(gather(value.desc, is.storage));
    check_guards(value, was, is, seen.stray_writes);
    check_gaps(value, seen.outputs.back(), was, is, seen.stray_writes);
    if (promises_zero_padding(id)) check_unused_lanes(value, is, seen.stray_writes);
  }
  const std::map<ValueId, ValueId> in_place = aliases();
  for (const ValueId id : graph_.inputs()) {
    if (std::ranges::any_of(in_place, [id](const auto& alias) { return alias.second == id; })) continue;
    const Value& value = graph_.value(id);
    const ConstParts was(value, written_.at(id));
    const ConstParts is(value, read_back(id));
    check_guards(value, was, is, seen.stray_writes);
    check_input(value, was, is, seen.stray_writes);
  }
  return seen;
}

Observation GuardedRunner::run(std::span<const Tensor> inputs, const PoisonPlan& poison_plan) {
  load(inputs, poison_plan);
  return execute();
}

Observation GuardedRunner::run_again(const PoisonPlan& poison_plan) {
  if (poison_plan.outputs) poison_outputs(poison_plan);
  return execute();
}

Observation GuardedRunner::execute() {
  const double microseconds = executable_->run().microseconds;
  best_microseconds_ = std::min(microseconds, best_microseconds_.value_or(microseconds));
  return collect();
}

Tensor GuardedRunner::before(size_t output) const {
  const ValueId id = graph_.outputs()[output];
  return gather(graph_.value(id).desc, ConstParts(graph_.value(id), written_.at(id)).storage);
}

}  // namespace opgate
