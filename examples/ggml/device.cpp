#include "device.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <stdexcept>
#include <vector>

namespace {

/// ggml's Vulkan back end tells its features only in the log, as "ggml_vulkan: 0 = NAME | uma: 0 | ...".
std::vector<std::string> feature_lines;

void hear_log(ggml_log_level level, const char* text, void* /*unused*/) {
  if (std::string_view(text).find(" | uma: ") != std::string_view::npos) feature_lines.emplace_back(text);
  if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
}

std::string in_lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

template <class Function>
Function* function_in(void* library, const std::string& name) {
  return library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name.c_str()));
}

/// The devices of the back end that has this name, or else of all back ends. Loading only one is faster, and
/// works even if another lacks a library that it needs.
std::vector<ggml_backend_dev_t> devices_of(const std::string& backend) {
  Dl_info base{};
  dladdr(reinterpret_cast<void*>(&ggml_init), &base);
  const std::filesystem::path folder = std::filesystem::path(base.dli_fname).parent_path();
  std::vector<ggml_backend_dev_t> devices;
  for (const auto& place : {folder, folder / ("ggml-" + backend)}) {
    void* library = dlopen((place / ("libggml-" + backend + ".so")).c_str(), RTLD_NOW);
    const auto get_registry = function_in<ggml_backend_reg_t()>(
        library, "ggml_backend_" + (backend == "vulkan" ? "vk" : backend) + "_reg");
    if (get_registry == nullptr) continue;
    ggml_backend_reg_t registry = get_registry();
    for (size_t index = 0; registry != nullptr && index < ggml_backend_reg_dev_count(registry); ++index)
      devices.push_back(ggml_backend_reg_dev_get(registry, index));
    return devices;
  }

  void* library = dlopen((folder / "libggml.so").c_str(), RTLD_NOW);
  if (library == nullptr)
    throw std::runtime_error("ggml's back end \"" + backend + "\" does not load: " + dlerror());
  function_in<void(const char*)>(library, "ggml_backend_load_all_from_path")(folder.c_str());
  const auto get_device = function_in<ggml_backend_dev_t(size_t)>(library, "ggml_backend_dev_get");
  devices.resize(function_in<size_t()>(library, "ggml_backend_dev_count")());
  for (size_t index = 0; index < devices.size(); ++index) devices[index] = get_device(index);
  return devices;
}

ggml_backend_dev_t find_device(const std::string& name) {
  const std::string wanted = in_lower_case(name);
  const std::string backend(wanted.begin(), std::ranges::find_if_not(wanted, [](unsigned char letter) {
                              return std::isalpha(letter) != 0;
                            }));
  std::string others;
  for (ggml_backend_dev_t device : devices_of(backend)) {
    if (in_lower_case(ggml_backend_dev_name(device)) == wanted) return device;
    others += std::string(others.empty() ? "; it has " : ", ") + ggml_backend_dev_name(device);
  }
  if (others.empty() && backend == "vulkan")
    others = "; it hides a software driver such as lavapipe unless GGML_VK_VISIBLE_DEVICES=0 is set";
  throw std::runtime_error("ggml has no device \"" + name + "\"" + others);
}

void read_option(const std::string& word, Options& options) {
  std::istringstream count(word.substr(word.find('=') + 1));
  if (word == "prec=f32" || word == "prec=default") {
    options.prec = word == "prec=f32" ? GGML_PREC_F32 : GGML_PREC_DEFAULT;
  } else if (word == "in_place") {
    options.in_place = true;
  } else if (!word.starts_with("threads=") || !(count >> options.threads) || !count.eof() ||
             options.threads < 1 || options.threads > GGML_MAX_N_THREADS) {
    throw std::runtime_error("\"" + word +
                             "\" is not one of the options prec=f32, prec=default, in_place and threads=N");
  }
}

}  // namespace

Device::Device(const std::string& request) {
  std::istringstream words(request);
  std::getline(words >> std::ws, name, ',');
  for (std::string word; std::getline(words >> std::ws, word, ',');) read_option(word, options);
  if (name.empty())
    throw std::runtime_error("name one of ggml's devices, as in --device Vulkan0 or --device CPU");

  setenv("GGML_NO_BACKTRACE", "1", 0);  // Otherwise each failed assertion starts a debugger.
  ggml_log_set(hear_log, nullptr);
  ggml_backend_dev_t device = find_device(name);
  backend.reset(ggml_backend_dev_init(device, nullptr));
  if (!backend) throw std::runtime_error("ggml could not start " + name);
  name = ggml_backend_dev_name(device);
  description = ggml_backend_dev_description(device);
  traits.cpu = ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU;
  if (void* set_threads = ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device),
                                                            "ggml_backend_set_n_threads"))
    reinterpret_cast<ggml_backend_set_n_threads_t>(set_threads)(backend.get(), options.threads);

  for (const std::string& line : feature_lines) {
    const auto has = [&](const std::string& words) { return line.find(words) != std::string::npos; };
    if (!name.starts_with("Vulkan") || !has(": " + name.substr(6) + " = ")) continue;
    traits = {.f16_arithmetic = !has("fp16: 0"),
              .integer_dots = !has("int dot: 0"),
              .matrices = !has("matrix cores: none"),
              .matrices2 = has("NV_coopmat2")};
    const size_t cores = line.rfind("matrix cores");
    if (cores != std::string::npos) description += ", " + line.substr(cores, line.find('\n') - cores);
  }
}
