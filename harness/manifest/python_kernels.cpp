#include "harness/manifest/python_kernels.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/python/function.hpp"
#include "backends/python/host.hpp"
#include "support/text/suggest.hpp"

namespace opgate {
namespace {

std::vector<std::string> kernel_names_in(const std::string& file) {
  std::vector<std::string> names;
  for (const JsonReader& kernel : python::describe_kernels(file)) names.push_back(kernel.at("name").string());
  // PyTorch's first kernel is the one for the best device.
  if (file == python::kTorch) names.resize(1);
  return names;
}

JsonReader find_python_kernel(python::KernelName wanted) {
  const std::vector<std::string> names = kernel_names_in(wanted.file);
  if (wanted.function.empty() && names.size() > 1)
    fail("{} has several kernels, so name one, as in {}:{}", wanted.file, wanted.file, names[0]);
  if (wanted.function.empty()) wanted.function = names[0];
  for (const JsonReader& kernel : python::describe_kernels(wanted.file)) {
    if (kernel.at("name").string() == wanted.function) return kernel;
  }
  if (wanted.function.find('#') != std::string::npos)
    fail("{}: a Python kernel has no settings to tune; define one kernel for each variant", wanted.file);
  const std::string hint = did_you_mean(wanted.function, names);
  fail("{} has no kernel named \"{}\"{}", wanted.file, wanted.function,
       hint.empty() ? fmt::format("; it has {}", fmt::join(names, ", ")) : hint);
}

/// The attributes that an expression reads, directly or through a `let`.
void add_attributes_read(const manifest::Expression& expression, const manifest::Manifest& kernel,
                         std::set<std::string>& seen, std::set<std::string>& attributes) {
  expression.visit_names([&](const std::string& name) {
    if (!seen.insert(name).second) return;
    if (name.starts_with("device.")) fail("a Python kernel has no Vulkan device, so it can't read {}", name);
    if (kernel.lets.contains(name)) add_attributes_read(kernel.lets.at(name), kernel, seen, attributes);
    if (name.starts_with("attrs.")) attributes.insert(name.substr(name.find('.') + 1));
    if (name.starts_with("nodes[")) attributes.insert(name);
  });
}

}  // namespace

bool is_python_kernel(const std::string& argument) { return python::parse_kernel_name(argument).has_value(); }

std::vector<std::string> expand_kernels(const std::vector<std::string>& arguments) {
  std::vector<std::string> expanded;
  for (const std::string& argument : arguments) {
    const auto kernel = python::parse_kernel_name(argument);
    if (!kernel || !kernel->function.empty()) {
      expanded.push_back(argument);
      continue;
    }
    for (const std::string& name : kernel_names_in(argument))
      expanded.push_back(fmt::format("{}:{}", argument, name));
  }
  return expanded;
}

BackendOptions backend_for(const std::vector<std::string>& kernels, BackendOptions options) {
  const auto in_python = std::ranges::find_if(kernels, is_python_kernel);
  if (in_python == kernels.end()) return options;
  if (const auto other = std::ranges::find_if_not(kernels, is_python_kernel); other != kernels.end()) {
    fail(
        "{} is a Python kernel and {} is not, so they need separate runs; `bench --against` can compare them",
        *in_python, *other);
  }
  if (options.backend != BackendOptions().backend && options.backend != "python")
    fail("{} is a Python kernel, which the backend {} can't run", *in_python, options.backend);
  if (options.validate) fail("--validate needs Vulkan, but {} is a Python kernel", *in_python);
  options.backend = "python";
  options.kernels = expand_kernels(kernels);
  return options;
}

std::string baseline_for(const std::string& kernel, const std::string& against) {
  const auto old = python::parse_kernel_name(against);
  if (!old || !old->function.empty()) return against;
  const auto current = python::parse_kernel_name(kernel);
  if (current && against == python::kTorch)
    return fmt::format("{}:{}", against, find_python_kernel(*current).at("device").string());
  const bool by_name = current && kernel_names_in(against).size() > 1;
  const JsonReader found = find_python_kernel({against, by_name ? current->function : ""});
  return fmt::format("{}:{}", against, found.at("name").string());
}

manifest::Manifest manifest::read_python_kernel(const std::string& argument) {
  const python::KernelName name = python::parse_kernel_name(argument).value();
  const JsonReader description = find_python_kernel(name);
  Manifest kernel = read_declaration({description.at("manifest").value(), description.at("place").string()});
  kernel.path = name.file;
  kernel.name = description.at("name").string();
  if (name.file == python::kTorch) kernel.name = "torch:" + kernel.name;
  std::set<std::string> seen;
  std::set<std::string> attributes;
  if (kernel.when) add_attributes_read(*kernel.when, kernel, seen, attributes);
  kernel.function = std::make_shared<const PythonFunction>(name.file, description, kernel.ops, attributes);
  return kernel;
}

}  // namespace opgate
