// A GGUF file does not say which ops read a tensor. This follows the names that llama.cpp gives them.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>

#include "harness/import/gguf/import_gguf.hpp"

namespace opgate::gguf {
namespace {

/// llama.cpp computes a prompt in batches of this many tokens.
constexpr int64_t kPromptTokens = 512;
/// The reference needs some 20 bytes of memory for each weight, so a larger tensor is tested in part.
constexpr int64_t kMostWeights = int64_t{1} << 28;

enum class WeightUse : uint8_t { embedding, linear, batched, experts, experts_down };
constexpr std::array kUseNames{"embedding", "linear", "batched", "experts", "experts_down"};

/// The tensors that share a use, a shape and a format. The cases read the first of them.
struct WeightGroup {
  WeightUse use;
  const TensorInfo* first;
  const Part* part;
  int64_t count = 1;
};

bool name_has(const TensorInfo& tensor, std::string_view text) {
  return tensor.name.find(text) != std::string::npos;
}

/// Nothing for a tensor that is not a factor of a product or a table of rows.
std::optional<WeightUse> use_of(const TensorInfo& tensor) {
  const size_t rank = tensor.shape.size();
  if (rank < 2 || rank > 3 || numel(tensor.shape) == 0 || !is_float(tensor.format->dtype))
    return std::nullopt;
  constexpr std::array<std::string_view, 6> kOthers{".bias", "norm", "conv", "ssm_a.", "ssm_d.", "lerp"};
  const bool is_other =
      std::ranges::any_of(kOthers, [&](std::string_view text) { return name_has(tensor, text); }) ||
      tensor.name.ends_with("ssm_a") || tensor.name.ends_with("ssm_d");
  if (is_other && !tensor.format->is_block()) return std::nullopt;
  if (rank == 2)
    return name_has(tensor, "_embd") || name_has(tensor, "token_types") ? WeightUse::embedding
                                                                        : WeightUse::linear;
  if (!name_has(tensor, "exps")) return WeightUse::batched;
  return name_has(tensor, "down") ? WeightUse::experts_down : WeightUse::experts;
}

class WeightCases {
 public:
  WeightCases(std::string name, const std::vector<Part>& parts) : name_(std::move(name)), parts_(parts) {}

  Imported make() && {
    const bool has_head = std::ranges::any_of(parts_, [](const Part& part) {
      return std::ranges::count(part.header.tensors, "output.weight", &TensorInfo::name) > 0;
    });
    for (const Part& part : parts_) {
      for (const TensorInfo& tensor : part.header.tensors) add_tensor(part, tensor, has_head);
    }
    const std::string& architecture = parts_.front().header.architecture;
    imported_.report =
        fmt::format("{} tensor{} in {} file{}{}\n", tensors_, tensors_ == 1 ? "" : "s", parts_.size(),
                    parts_.size() == 1 ? "" : "s",
                    architecture.empty() ? "" : ", of the architecture " + printable_name(architecture));
    CaseFile file{name_ + ".json"};
    for (const WeightGroup& group : groups_) add_cases(group, file.cases);
    if (skipped_ > 0)
      imported_.report += fmt::format(
          "{} of the tensors are not matrices of weights (norms, biases and the like), and have no case\n",
          skipped_);
    for (const auto& [type, names] : unknown_) {
      imported_.unsupported.push_back(
          fmt::format("the unknown ggml type {}, in {} tensor{}: the first is \"{}\"", type, names.size(),
                      names.size() == 1 ? "" : "s", printable_name(names.front())));
    }
    if (!file.cases.empty()) imported_.files.push_back(std::move(file));
    return std::move(imported_);
  }

 private:
  void add_tensor(const Part& part, const TensorInfo& tensor, bool has_head) {
    ++tensors_;
    if (tensor.format == nullptr) {
      unknown_[tensor.type].push_back(tensor.name);
      return;
    }
    const std::optional<WeightUse> use = use_of(tensor);
    if (!use) ++skipped_;
    if (use) add_use(*use, part, tensor);
    // A model with no output matrix multiplies by its table of tokens.
    if (use == WeightUse::embedding && tensor.name == "token_embd.weight" && !has_head)
      add_use(WeightUse::linear, part, tensor);
  }

  void add_use(WeightUse use, const Part& part, const TensorInfo& tensor) {
    const auto [place, is_new] = places_.try_emplace({use, tensor.type, tensor.shape}, groups_.size());
    if (is_new) groups_.push_back({use, &tensor, &part, 0});
    ++groups_[place->second].count;
  }

  int64_t experts_used(int64_t experts) const {
    const Header& header = parts_.front().header;
    const auto found = header.numbers.find(header.architecture + ".expert_used_count");
    return static_cast<int64_t>(std::clamp<uint64_t>(found == header.numbers.end() ? 2 : found->second, 1,
                                                     std::min<int64_t>(experts, 64)));
  }

  /// The inputs of a case, around its weight.
  void set_call(WeightUse use, const Shape& shape, const Json& weight, int64_t tokens, Json& the_case) const {
    const auto values = [](const Shape& own) { return Json(Json::Object{{"shape", own}}); };
    const auto indices = [](const Shape& own) {
      return Json(Json::Object{{"shape", own}, {"dtype", "i32"}});
    };
    const auto set = [&](const char* op, Json::Array inputs) {
      the_case.set("op", op);
      the_case.set("inputs", std::move(inputs));
    };
    const int64_t used = experts_used(shape[0]);
    switch (use) {
      case WeightUse::embedding: return set("embedding", {weight, indices({tokens})});
      case WeightUse::linear: return set("linear", {values({tokens, shape[1]}), weight});
      case WeightUse::batched: return set("mul_mat", {weight, values({shape[0], tokens, shape[2]})});
      default:
        return set("mul_mat_id",
                   {weight, values({tokens, use == WeightUse::experts_down ? used : 1, shape[2]}),
                    indices({tokens, used})});
    }
  }

  /// Whether each operand of the prompt's case stays within the limit of elements.
  static bool prompt_fits(WeightUse use, const Shape& shape) {
    const int64_t copies =
        shape.size() == 3 ? std::min<int64_t>(shape[0], use == WeightUse::batched ? shape[0] : 64) : 1;
    const int64_t widest =
        use == WeightUse::embedding ? shape.back() : std::max(shape.back(), shape[shape.size() - 2]);
    return widest * copies <= kMaxElements / kPromptTokens;
  }

  void add_cases(const WeightGroup& group, Json::Array& cases) {
    const TensorInfo& tensor = *group.first;
    const std::string_view use = kUseNames[static_cast<size_t>(group.use)];
    const std::string what = fmt::format("{}{}", tensor.format->name, to_string(tensor.shape));
    Shape shape = tensor.shape;
    const int64_t slice = numel(shape) / shape[0];
    // One more keeps the count odd, and above 65,535 for the output matrix of a common model.
    shape[0] = std::min(shape[0], kMostWeights / slice + 1);
    if (numel(shape) > kMaxElements || !prompt_fits(group.use, shape)) {
      imported_.unsupported.push_back(
          fmt::format("the tensor \"{}\": {} is too large for a case", printable_name(tensor.name), what));
      return;
    }
    std::string note = printable_name(tensor.name);
    if (group.count > 1) note += fmt::format(" and {} more", group.count - 1);
    if (shape != tensor.shape) note += fmt::format("; only the first {} of dim 0", shape[0]);
    if (tensor.format->is_foreign()) note += "; only a plugin can decode this format";
    imported_.report += fmt::format("  {:<12} {:<26} {}\n", use, what, note);

    const Json weight = Json::Object{{"shape", shape},
                                     {"dtype", tensor.format->name},
                                     {"file", group.part->file},
                                     {"byte_offset", tensor.offset},
                                     {"constant", true}};
    for (const int64_t tokens : {int64_t{1}, kPromptTokens}) {
      Json the_case =
          Json::Object{{"name", fmt::format("{}/{}/{}/{}/tokens={}", name_, use, tensor.format->name,
                                            fmt::join(tensor.shape, "x"), tokens)},
                       {"description", note},
                       {"tags", Json::Array{tokens == 1 ? "token" : "prompt"}}};
      set_call(group.use, shape, weight, tokens, the_case);
      the_case.set("outputs",
                   Json::Array{Json::Object{{"dtype", tensor.format->dtype == DType::f64 ? "f64" : "f32"}}});
      cases.push_back(std::move(the_case));
    }
  }

  std::string name_;
  const std::vector<Part>& parts_;
  std::vector<WeightGroup> groups_;
  std::map<std::tuple<WeightUse, uint32_t, Shape>, size_t> places_;  ///< Indices into `groups_`.
  std::map<uint32_t, std::vector<std::string>> unknown_;             ///< The tensors of each unknown type.
  int64_t tensors_ = 0;
  int64_t skipped_ = 0;
  Imported imported_;
};

}  // namespace

Imported cases_of(const std::string& name, const std::vector<Part>& parts) {
  return WeightCases(name, parts).make();
}

}  // namespace opgate::gguf
