#include "harness/manifest/read_pass.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "harness/cases/fields.hpp"
#include "harness/manifest/entry_point.hpp"
#include "harness/manifest/scope.hpp"
#include "harness/manifest/spellings.hpp"
#include "support/files/files.hpp"
#include "support/json/one_or_many.hpp"

namespace opgate::manifest {
namespace {

class PassReader {
 public:
  PassReader(const JsonReader& own, const JsonReader& root, Manifest& manifest)
      : own_(own), root_(root), manifest_(manifest) {}

  Pass read() {
    Pass pass{.place = own_.place(), .shader = shader()};
    pass.name = manifest_.name;
    if (own_.pointer() != root_.pointer()) {
      const auto name = own_.find("name");
      pass.name += ":" + (name ? name->string() : std::filesystem::path(pass.shader.path).stem().string());
      if (const auto when = own_.find("when")) pass.when = expression(*when);
    }
    add_defines(root_, pass);
    add_defines(own_, pass);
    if (const auto list = find("bindings")) {
      for (const JsonReader& item : list->elements()) pass.bindings.push_back(binding(item));
    }
    if (const auto list = find("push_constants")) pass.push_constants = fields(*list);
    if (pass.bindings.empty() && addressed_.empty()) at("bindings");  // Throws if the key is missing.
    pass.addressed = addressed_;
    if (const auto constants = find("specialization")) pass.specialization = specialization(*constants);
    pass.workgroups = sizes(at("workgroups"));
    if (const auto size = find("subgroup_size")) pass.subgroup_size = expression(*size);
    if (const auto once = own_.find("once")) pass.once = once->boolean();
    return pass;
  }

 private:
  std::optional<JsonReader> find(std::string_view key) const {
    return own_.find(key) ? own_.find(key) : root_.find(key);
  }
  JsonReader at(std::string_view key) const { return find(key) ? *find(key) : own_.at(key); }
  Expression expression(const JsonReader& reader) { return read_expression(reader, manifest_); }

  std::string beside_manifest(const std::string& path) const {
    return std::filesystem::path(manifest_.path).parent_path() / path;
  }

  ShaderSource shader() const {
    ShaderSource source{.path = beside_manifest(at("source").string())};
    source.code = cases::at_place(at("source"), [&] {
      return std::make_shared<const std::string>(read_file(source.path, kMaxShaderBytes));
    });
    source.entry = find("entry") ? at("entry").string() : default_entry_point(*source.code);
    if (const auto target = find("target")) {
      const std::vector<std::string> targets{"vulkan1.0", "vulkan1.1", "vulkan1.2", "vulkan1.3", "vulkan1.4"};
      source.target = targets[target->choice("target", targets)];
    }
    const auto folders = find("include_dirs");
    for (const JsonReader& folder : folders ? folders->elements() : std::vector<JsonReader>()) {
      source.include_dirs.push_back(beside_manifest(folder.string()));
    }
    return source;
  }

  void add_defines(const JsonReader& holder, Pass& pass) {
    const auto defines = holder.find("defines");
    if (!defines) return;
    for (const auto& [name, value] : defines->members()) {
      if (value.value().is_object()) {
        value.check_keys({"expr"});
        pass.defines.insert_or_assign(name, expression(value.at("expr")));
      } else if (value.value().is_string()) {
        pass.defines.insert_or_assign(name, Expression(value.string(), value.place()));
      } else if (value.value().is_number() || value.value().is_bool()) {
        pass.defines.insert_or_assign(name, expression(value));
      } else {
        value.expected(R"(a text, a number or {"expr": ...})");
      }
    }
  }

  static std::pair<DType, JsonReader> type_and_value(const JsonReader& field) {
    if (!field.value().is_object() || field.members().size() != 1)
      field.expected(R"(one field, such as {"u32": "n"})");
    field.check_keys({"u32", "i32", "f32", "bool", "u64", "i64", "f64", "address", "address_words"});
    const auto [type, value] = field.members().front();
    if (type.starts_with("address")) field.fail("a specialization constant can't hold an address");
    return {parse_dtype(type), value};
  }

  /// Returns false if the field is not an address.
  bool add_addresses(const JsonReader& field, std::vector<FieldSpec>& list) {
    if (!field.value().is_object() || field.members().size() != 1) return false;
    const auto [key, targets] = field.members().front();
    if (key != "address" && key != "address_words") return false;
    for (const JsonReader& target : one_or_many(targets)) {
      const Binding buffer = binding(target).binding;
      const bool is_image = buffer.kind == Binding::Kind::scratch && manifest_.scratch[buffer.index].image;
      if (buffer.kind == Binding::Kind::uniform || is_image)
        target.expected("an operand, a scratch buffer or null");
      const auto add = [&](DType type, BufferAddress::Part part) {
        list.push_back(
            {type, Expression(int64_t{0}, target.place()), BufferAddress{addressed_.size(), part}});
      };
      if (key == "address") {
        add(DType::u64, BufferAddress::Part::whole);
      } else {
        add(DType::u32, BufferAddress::Part::low);
        add(DType::u32, BufferAddress::Part::high);
      }
      addressed_.push_back(buffer);
    }
    return true;
  }

  /// A list of values gives one field for each value.
  std::vector<FieldSpec> fields(const JsonReader& reader) {
    std::vector<FieldSpec> list;
    for (const JsonReader& item : reader.elements()) {
      if (add_addresses(item, list)) continue;
      const auto [type, values] = type_and_value(item);
      for (const JsonReader& value : one_or_many(values)) list.push_back({type, expression(value)});
    }
    return list;
  }

  std::map<uint32_t, FieldSpec> specialization(const JsonReader& reader) {
    std::map<uint32_t, FieldSpec> constants;
    for (const auto& [key, value] : reader.members()) {
      uint32_t id = 0;
      const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
      if (error != std::errc() || *end != '\0') value.fail(R"(the key must be a constant_id, such as "0")");
      const auto [type, given] = type_and_value(value);
      if (!constants.emplace(id, FieldSpec{type, expression(given)}).second)
        value.fail("constant {} is given twice", id);
    }
    return constants;
  }

  /// Reads [x, y, z]. A missing size is 1.
  std::vector<Expression> sizes(const JsonReader& reader) {
    const std::vector<JsonReader> items = reader.elements();
    if (items.empty() || items.size() > 3) reader.expected("[x, y, z]");
    std::vector<Expression> list(3, Expression(int64_t{1}, reader.place()));
    for (size_t axis = 0; axis < items.size(); ++axis) list[axis] = expression(items[axis]);
    return list;
  }

  BindingSpec binding(const JsonReader& reader) {
    if (reader.value().is_null()) return {};
    if (reader.value().is_string()) return {read_operand(reader, manifest_)};
    if (!reader.value().is_object())
      reader.expected(R"(an operand, null, {"uniform": ...} or {"scratch": ...})");
    if (const auto uniform = reader.find("uniform")) {
      reader.check_keys({"uniform"});
      return {Binding::uniform(), fields(*uniform)};
    }
    reader.check_keys({"uniform", "scratch", "name", "dtype"});
    return {Binding::scratch(scratch(reader), Access::read_write)};
  }

  /// Returns the index of the scratch memory in the manifest. If an earlier binding gave a size for this
  /// name, none is needed.
  size_t scratch(const JsonReader& reader) {
    std::vector<ScratchSpec>& all = manifest_.scratch;
    const std::string name = reader.find("name") ? reader.at("name").string() : "";
    const size_t index =
        name.empty() ? all.size() : std::ranges::find(all, name, &ScratchSpec::name) - all.begin();
    if (index < all.size() && !reader.find("scratch")) return index;

    const JsonReader size = reader.at("scratch");
    std::optional<DType> image;
    if (size.value().is_array()) {
      image = cases::read_dtype(reader.at("dtype"));
      if (size_of(*image) > 4) reader.at("dtype").fail("an image's channels have at most 32 bits");
    } else if (reader.find("dtype")) {
      reader.at("dtype").fail(
          "only an image, whose size is [x, y, z], has a dtype; a buffer's size is in bytes");
    }
    if (index == all.size()) all.push_back({name, image});
    if (all[index].image != image)
      reader.fail("scratch \"{}\" has another type where it is first bound", name);
    all[index].sizes.push_back(image ? sizes(size) : std::vector{expression(size)});
    return index;
  }

  const JsonReader& own_;
  const JsonReader& root_;
  Manifest& manifest_;
  std::vector<Binding> addressed_;
};

}  // namespace

void check_names(const Expression& expression, Manifest& manifest) {
  expression.visit_names([&](const std::string& name) {
    check_name(manifest, name);
    const auto operand = parse_operand(name.substr(0, name.find('.')));
    if (operand && name.ends_with(".value")) manifest.read_values.insert(operand->index);
  });
}

Expression read_expression(const JsonReader& reader, Manifest& manifest) {
  Expression expression(reader);
  check_names(expression, manifest);
  resolve_spellings(expression, manifest);
  return expression;
}

Binding read_operand(const JsonReader& reader, const Manifest& manifest) {
  const auto operand = parse_operand(reader.string());
  if (!operand) reader.expected(R"(an operand, such as "in0" or "out0")");
  const auto may_have_it = [&](const Op* op) {
    return !op->reference || op->variadic || operand->kind == Binding::Kind::output ||
           operand->index < op->inputs.size();
  };
  if (!manifest.has_nodes && std::ranges::none_of(manifest.ops, may_have_it)) {
    reader.fail("{} has no {}; for a binding that holds nothing, write null", manifest.ops[0]->name,
                reader.string());
  }
  return *operand;
}

Pass read_pass(const JsonReader& own, const JsonReader& root, Manifest& manifest) {
  return PassReader(own, root, manifest).read();
}

}  // namespace opgate::manifest
