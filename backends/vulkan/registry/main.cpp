// Writes the tables of tables.hpp as C++. The build runs it: registry_tables vk.xml spirv.h OUTPUT

#include <fmt/format.h>

#include <fstream>
#include <map>
#include <pugixml.hpp>
#include <sstream>
#include <string>
#include <vector>

namespace {

using Node = pugi::xml_node;

std::string attribute(const Node& node, const char* name) { return node.attribute(name).value(); }

/// The names in a list or an expression such as "(VK_A+VK_B),VK_C".
std::vector<std::string> names_in(std::string text) {
  for (char& letter : text) {
    if (std::string_view("(),+").find(letter) != std::string_view::npos) letter = ' ';
  }
  std::vector<std::string> names;
  std::istringstream words(text);
  for (std::string name; words >> name;) names.push_back(name);
  return names;
}

/// From lines such as "SpvCapabilityShader = 1,".
std::map<std::string, uint32_t> capability_numbers(const char* header) {
  constexpr std::string_view kPrefix = "SpvCapability";
  std::map<std::string, uint32_t> numbers;
  std::ifstream lines(header);
  for (std::string line; getline(lines, line);) {
    std::istringstream words(line);
    std::string name;
    char equals = 0;
    if (uint32_t number = 0; words >> name >> equals >> number && name.starts_with(kPrefix))
      numbers[name.substr(kPrefix.size())] = number;
  }
  return numbers;
}

class Registry {
 public:
  explicit Registry(const Node& root) : root_(root) {
    for (const Node& type : root.child("types").children("type")) types_[attribute(type, "name")] = type;
    for (const pugi::xpath_node& found : root.select_nodes("//enum[@value or @offset or @bitpos or @alias]"))
      enums_.emplace(attribute(found.node(), "name"), found.node());
  }

  std::string extension_rows() const {
    std::string rows;
    for (const Node& extension : device_extensions()) {
      std::string depends;
      // Older registries call the attribute "requires".
      for (const std::string& name :
           names_in(attribute(extension, "depends") + attribute(extension, "requires")))
        depends += name + ' ';
      const std::string promoted = attribute(extension, "promotedto");
      rows += fmt::format("{{\"{}\", \"{}\", \"{}\"}},\n", attribute(extension, "name"),
                          promoted.starts_with("VK_VERSION") ? promoted : "", depends);
    }
    return rows;
  }

  std::string feature_rows() const {
    std::string rows = feature_row("VK_VERSION_1_0", types_.at("VkPhysicalDeviceFeatures2"),
                                   types_.at("VkPhysicalDeviceFeatures"));
    for (const char* name : {"VkPhysicalDeviceVulkan11Features", "VkPhysicalDeviceVulkan12Features"})
      rows += feature_row("VK_VERSION_1_2", types_.at(name), types_.at(name));
    for (const Node& extension : device_extensions()) {
      for (const pugi::xpath_node& used : extension.select_nodes("require/type")) {
        const Node type = resolve(types_, attribute(used.node(), "name"));
        if (attribute(type, "structextends").find("VkPhysicalDeviceFeatures2") != std::string::npos)
          rows += feature_row(attribute(extension, "name"), type, type);
      }
    }
    return rows;
  }

  /// `numbers` is null for SPIR-V extensions. A capability that is not in it is left out.
  std::string support_rows(const char* section, const std::map<std::string, uint32_t>* numbers) const {
    std::string rows;
    for (const Node& item : root_.child(section).children()) {
      const std::string name = attribute(item, "name");
      if (numbers != nullptr && !numbers->contains(name)) continue;
      for (const Node& way : item.children("enable")) {
        const bool operations = attribute(way, "member") == "subgroupSupportedOperations";
        for (const std::string& provider :
             names_in(attribute(way, "version") + attribute(way, "extension") + attribute(way, "requires"))) {
          rows += fmt::format("{{\"{}\", {}, \"{}\", \"{}\", {}}},\n", name,
                              numbers == nullptr ? 0 : numbers->at(name), provider,
                              operations ? "" : attribute(way, "feature") + attribute(way, "member"),
                              operations ? value_of(attribute(way, "value")) : 0);
        }
      }
    }
    return rows;
  }

 private:
  using Nodes = std::map<std::string, Node>;

  /// Follows aliases. Gives a null node for an unknown name.
  static Node resolve(const Nodes& nodes, const std::string& name) {
    const auto found = nodes.find(name);
    if (found == nodes.end()) return {};
    const std::string alias = attribute(found->second, "alias");
    return alias.empty() ? found->second : resolve(nodes, alias);
  }

  std::vector<Node> device_extensions() const {
    std::vector<Node> found;
    for (const Node& extension : root_.child("extensions").children("extension")) {
      if (attribute(extension, "type") == "device" && attribute(extension, "supported") != "disabled")
        found.push_back(extension);
    }
    return found;
  }

  /// The number of an enumerant, by the registry's rules.
  uint32_t value_of(const std::string& name) const {
    const Node node = resolve(enums_, name);
    if (!node.attribute("bitpos").empty()) return 1U << node.attribute("bitpos").as_uint();
    if (node.attribute("offset").empty()) return node.attribute("value").as_uint();
    const uint32_t extension =
        node.attribute("extnumber").as_uint(node.parent().parent().attribute("number").as_uint());
    return 1'000'000'000 + (extension - 1) * 1000 + node.attribute("offset").as_uint();
  }

  /// `header` is the struct with the sType, and `body` the one with the features.
  std::string feature_row(const std::string& provider, const Node& header, const Node& body) const {
    std::string members;
    for (const Node& member : body.children("member")) {
      const std::string name = member.child_value("name");
      if (name == "sType" || name == "pNext" || attribute(member, "api") == "vulkansc") continue;
      if (std::string_view(member.child_value("type")) != "VkBool32") return "";
      members += name + ' ';
    }
    return fmt::format("{{\"{}\", {}, \"{}\"}},\n", provider,
                       value_of(attribute(header.child("member"), "values")), members);
  }

  Node root_;
  Nodes types_;
  Nodes enums_;
};

std::string table(const char* type, const char* function, const std::string& rows) {
  return fmt::format(
      "std::span<const {0}> {1}() {{\nstatic constexpr {0} kRows[] = {{\n{2}}};\nreturn kRows;\n}}\n", type,
      function, rows);
}

}  // namespace

int main(int count, char** arguments) {
  pugi::xml_document document;
  if (count != 4 || !document.load_file(arguments[1])) {
    fmt::print(stderr, "usage: registry_tables vk.xml spirv.h OUTPUT\n");
    return 1;
  }
  const Registry registry(document.child("registry"));
  const auto numbers = capability_numbers(arguments[2]);
  std::ofstream output(arguments[3]);
  output << "#include \"backends/vulkan/registry/tables.hpp\"\nnamespace opgate::vulkan::registry {\n"
         << table("Extension", "extensions", registry.extension_rows())
         << table("FeatureStruct", "feature_structs", registry.feature_rows())
         << table("Support", "spirv_extensions", registry.support_rows("spirvextensions", nullptr))
         << table("Support", "spirv_capabilities", registry.support_rows("spirvcapabilities", &numbers))
         << "}\n";
  return output.flush() ? 0 : 1;
}
