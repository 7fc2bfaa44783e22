#include "ops/graph/registry.hpp"

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>
#include <mutex>
#include <string>

#include "ops/graph/op_names.hpp"
#include "support/error.hpp"
#include "support/text/strings.hpp"
#include "support/text/suggest.hpp"

namespace opgate {
namespace {

using OpIndex = std::map<std::string, const Op*, std::less<>>;

std::vector<Op> gather_ops() {
  std::vector<Op> ops;
  for (const auto family : {elementwise_ops, reduce_ops, norm_ops, matmul_ops, attention_ops, window_ops,
                            movement_ops, indexed_ops, language_ops, quantize_ops}) {
    std::ranges::move(family(), std::back_inserter(ops));
  }
  return ops;
}

OpIndex index_ops() {
  OpIndex index;
  for (const Op& op : all_ops()) {
    index[op.name] = &op;
    for (const std::string& alias : op.aliases) index[lowercase(alias)] = &op;
  }
  return index;
}

const OpIndex& builtin_index() {
  static const OpIndex kIndex = index_ops();
  return kIndex;
}

struct UserOps {
  std::mutex mutex;
  std::deque<Op> list;
};

UserOps& user_ops() {
  static UserOps ops;
  return ops;
}

const Op& custom_op(std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string, Op> ops;
  const std::scoped_lock lock(mutex);
  const Op op{.name = std::string(name),
              .family = "custom",
              .inputs = {{"input", Role::flag, true}},
              .variadic = true,
              .dtypes = kAllDTypes};
  return ops.try_emplace(op.name, op).first->second;
}

}  // namespace

const std::vector<Op>& all_ops() {
  static const std::vector<Op> kOps = gather_ops();
  return kOps;
}

const Op& add_user_op(Op op) {
  if (builtin_index().contains(split_op_name(op.name).base))
    fail("\"{}\" is the name of a built-in op; choose another", op.name);
  auto& [mutex, list] = user_ops();
  const std::scoped_lock lock(mutex);
  if (std::ranges::count(list, op.name, &Op::name) > 0) fail("the op {} is already defined", op.name);
  return list.emplace_back(std::move(op));
}

std::vector<const Op*> known_ops() {
  std::vector<const Op*> ops;
  for (const Op& op : all_ops()) ops.push_back(&op);
  auto& [mutex, list] = user_ops();
  const std::scoped_lock lock(mutex);
  for (const Op& op : list) ops.push_back(&op);
  return ops;
}

const Op& find_op(std::string_view name) {
  if (!without_prefix(name, {"custom."}).empty() && name.starts_with("custom.")) return custom_op(name);
  const SpelledOp spelled = split_op_name(name);
  if (const auto found = builtin_index().find(spelled.base); found != builtin_index().end()) {
    check_overload(spelled, name);
    return *found->second;
  }
  std::vector<std::string> known;
  for (const Op* op : known_ops()) {
    if (op->name == lowercase(name)) return *op;
    known.push_back(op->name);
  }
  const std::string suggestion = did_you_mean(spelled.base, known);
  fail("unknown op \"{}\"{}", name,
       suggestion.empty() ? "; `opgate ops` lists them, and --ops reads your own" : suggestion);
}

bool may_mean(std::string_view name, const Op& op) {
  try {
    const Op& named = find_op(name);
    if (&named == &op) return true;
    return named.overload && lowercase(name).find(named.overload->alias) != std::string::npos &&
           std::ranges::count(named.overload->ops, op.name) > 0;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace opgate
