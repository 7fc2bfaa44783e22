#include "harness/manifest/draft.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "backends/shader/compile.hpp"
#include "harness/cases/user_ops.hpp"
#include "harness/manifest/guess.hpp"
#include "support/error.hpp"
#include "support/json/json.hpp"

namespace opgate::manifest {
namespace {

constexpr uint32_t kMaxDraftBindings = 256;

/// One element or member of the JSON, which may span lines, and its comment.
struct Item {
  std::string json;
  std::string comment;
};

/// Names from a shader may hold any character, so control characters are removed: they could end the comment.
std::string comment_text(std::string text) {
  std::erase_if(text, [](unsigned char c) { return std::iscntrl(c) != 0; });
  return text.empty() ? "" : "  // " + text;
}

std::string bracketed(char open, const std::vector<Item>& items, char close) {
  std::string body;
  for (const Item& item : items)
    body += "\n" + item.json + (&item == &items.back() ? "" : ",") + comment_text(item.comment);
  std::string text(1, open);
  for (const char c : body) text += c == '\n' ? "\n  " : std::string(1, c);
  return text + (items.empty() ? "" : "\n") + close;
}

Item member_item(std::string_view key, const std::string& json, std::string comment = {}) {
  return {dump_json(key) + ": " + json, std::move(comment)};
}

std::string field_json(const shader::Scalar& scalar, const Json& value) {
  constexpr std::array<std::string_view, 3> kLetters{"f", "i", "u"};
  const std::string type =
      scalar.kind == shader::ScalarKind::boolean
          ? "bool"
          : fmt::format("{}{}", kLetters.at(static_cast<size_t>(scalar.kind)), scalar.bytes > 4 ? 64 : 32);
  return fmt::format(R"({{"{}": {}}})", type, dump_json(value));
}

std::string fields_json(const shader::Block& block, const Guesser& guesser) {
  std::vector<Item> items;
  for (const shader::Scalar& scalar : block.scalars) {
    const auto guess = scalar.pointer ? guesser.pointee(scalar) : guesser.member(scalar);
    const std::string name = scalar.name.empty() ? fmt::format("at byte {}", scalar.offset) : scalar.name;
    items.push_back({scalar.pointer
                         ? fmt::format(R"({{"address": {}}})", dump_json(guess ? Json(*guess) : Json()))
                         : field_json(scalar, guess ? Json(*guess) : Json(0)),
                     name + (guess ? ": GUESS" : ": GUESS, fill this in")});
  }
  return bracketed('[', items, ']');
}

std::string bindings_json(const shader::ShaderInterface& shader, const Guesser& guesser) {
  std::vector<Item> items;
  for (const shader::Descriptor& descriptor : shader.descriptors) {
    if (descriptor.set != 0) continue;
    if (descriptor.binding >= kMaxDraftBindings)
      fail("binding {} is past the limit of {}", descriptor.binding, kMaxDraftBindings);
    while (items.size() < descriptor.binding)
      items.push_back({"null", fmt::format("{}: not declared", items.size())});
    Item item{"null", fmt::format("{}: {}", descriptor.binding, descriptor.name)};
    if (!descriptor.used) {
      item.comment += ", never used";
    } else if (guesser.operands().contains(descriptor.binding)) {
      item.json = dump_json(guesser.operands().at(descriptor.binding));
      item.comment += ": GUESS";
    } else if (!descriptor.block.scalars.empty()) {
      item.json = fmt::format(R"({{"uniform": {}}})", fields_json(descriptor.block, guesser));
    } else {
      item.comment += R"(: GUESS, or it may be {"scratch": BYTES})";
    }
    items.push_back(std::move(item));
  }
  return bracketed('[', items, ']');
}

/// Each constant is commented out, so that the shader's default applies. The exception is a workgroup size
/// that has no default.
std::string specialization_json(const shader::ShaderInterface& shader) {
  std::vector<Item> items;
  std::string unset;
  for (const auto& [id, constant] : shader.specialization) {
    const bool sizes_workgroup = id == 0 && numel(shader.workgroup) == 1;
    const Item item =
        member_item(std::to_string(id), field_json(constant, sizes_workgroup ? Guesser::kUsualWorkgroup : 0),
                    "GUESS: the workgroup's size");
    if (sizes_workgroup) {
      items.push_back(item);
    } else {
      unset += comment_text(item.json + "  " + constant.name + ", left at the shader's default") + "\n";
    }
  }
  const std::string set = items.empty() ? "{\n}" : bracketed('{', items, '}');
  return set.substr(0, set.size() - 1) + unset + "}";
}

std::vector<Item> source_items(const DraftRequest& request) {
  const ShaderSource& shader = request.shader;
  const auto from_manifest = [&](const std::string& path) {
    return std::filesystem::proximate(std::filesystem::absolute(path),
                                      std::filesystem::absolute("." / std::filesystem::path(request.folder)))
        .string();
  };
  std::vector<Item> items{member_item("source", dump_json(from_manifest(shader.path)))};
  const ShaderSource defaults;
  if (shader.entry != defaults.entry) items.push_back(member_item("entry", dump_json(shader.entry)));
  if (shader.target != defaults.target) items.push_back(member_item("target", dump_json(shader.target)));
  Json folders;
  for (const std::string& folder : shader.include_dirs) folders.push_back(from_manifest(folder));
  if (!folders.is_null()) items.push_back(member_item("include_dirs", dump_json(folders)));
  std::vector<Item> defines;
  defines.reserve(shader.defines.size());
  for (const auto& [name, value] : shader.defines) defines.push_back(member_item(name, dump_json(value)));
  if (!defines.empty()) items.push_back(member_item("defines", bracketed('{', defines, '}')));
  return items;
}

}  // namespace

std::string draft_manifest(const DraftRequest& request) {
  const shader::ShaderInterface shader = shader::reflect(shader::compile(request.shader));
  const DType dtype =
      request.dtype.value_or(request.op.dtypes.contains(DType::f32) ? DType::f32 : DType::i32);
  if (!request.op.dtypes.contains(dtype))
    fail("{0} does not take {1}; `opgate ops {0}` lists its dtypes", request.op.name, name(dtype));
  const Guesser guesser(request.op, shader, dtype);

  std::vector<Item> items{
      member_item("version", "1"),
      member_item("name", dump_json(std::filesystem::path(request.shader.path).stem().string())),
      member_item("op", dump_json(request.op.name))};
  if (const std::string file = cases::user_op_file(request.op); !file.empty()) {
    const std::filesystem::path from = std::filesystem::current_path() / request.folder;
    items.push_back(member_item("ops", dump_json(std::filesystem::proximate(file, from).string())));
  }
  for (Item& item : source_items(request)) items.push_back(std::move(item));
  items.push_back(member_item("when", dump_json(guesser.when()), "GUESS"));
  Json omitted;
  for (size_t output = 1; request.op.reference && output < request.op.outputs.size(); ++output) {
    if (!guesser.binds(fmt::format("out{}", output))) omitted.push_back(fmt::format("out{}", output));
  }
  if (!omitted.is_null())
    items.push_back(
        member_item("omit", dump_json(omitted), "GUESS: the shader has no buffer for these outputs"));
  items.push_back(member_item("bindings", bindings_json(shader, guesser)));
  if (shader.push_constants)
    items.push_back(member_item("push_constants", fields_json(*shader.push_constants, guesser)));
  if (!shader.specialization.empty())
    items.push_back(member_item("specialization", specialization_json(shader)));
  const std::vector<std::string> grid = guesser.workgroups();
  const auto axis = [&](size_t i) { return grid[i] == "1" ? grid[i] : dump_json(grid[i]); };
  items.push_back(member_item("workgroups", fmt::format("[{}, {}, {}]", axis(0), axis(1), axis(2)),
                              "GUESS; the shader's local size is " + to_string(shader.workgroup)));
  items.push_back(member_item("precision", R"({"math": "vulkan", "accumulate": "f32", "nonfinite": true})",
                              "the defaults"));
  return bracketed('{', items, '}') + "\n";
}

}  // namespace opgate::manifest
