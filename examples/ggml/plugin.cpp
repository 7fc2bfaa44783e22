// Implements opgate's plugin interface with ggml. Each graph goes through ggml's own host code.

#include <array>
#include <cstdio>
#include <vector>

#include "program.hpp"

namespace {

/// It is never destroyed: at exit, the driver that ggml would call may already be gone.
const Device* the_device = nullptr;

void say(OpgateText& text, const std::string& words) {
  std::snprintf(text.text, sizeof text.text, "%s", words.c_str());
}

void decode_blocks(const void* context, const void* blocks, size_t count, float* values) {
  const ggml_type type = *static_cast<const ggml_type*>(context);
  ggml_get_type_traits(type)->to_float(blocks, values, static_cast<int64_t>(count) * ggml_blck_size(type));
}

}  // namespace

uint32_t opgate_plugin_version() { return OPGATE_PLUGIN_VERSION_2; }

OpgateStatus opgate_open(const char* device, OpgateRuntime* runtime, OpgateText* reason) {
  try {
    the_device = new Device(device);
  } catch (const std::runtime_error& error) {
    say(*reason, error.what());
    return OPGATE_ERROR;
  }
  say(runtime->name, "ggml " + the_device->name + ": " + the_device->description);
  say(runtime->version, std::string("ggml ") + ggml_version() + " (" + ggml_commit() + ")");
  runtime->layouts =
      OPGATE_LAYOUT_PERMUTED | OPGATE_LAYOUT_GAPS | OPGATE_LAYOUT_OVERLAP | OPGATE_LAYOUT_OFFSET;
  return OPGATE_OK;
}

/// Every type that this build of ggml can decode, so a type that you add to ggml needs no change here.
const OpgateFormat* opgate_formats(size_t* count) {
  static std::array<ggml_type, GGML_TYPE_COUNT> types{};
  static std::vector<OpgateFormat> formats;
  for (size_t index = 0; index < types.size(); ++index) {
    const ggml_type type = types[index] = static_cast<ggml_type>(index);
    if (!ggml_is_quantized(type) || ggml_get_type_traits(type)->to_float == nullptr) continue;
    formats.push_back(
        {ggml_type_name(type), ggml_blck_size(type), ggml_type_size(type), decode_blocks, &types[index]});
  }
  *count = formats.size();
  return formats.data();
}

OpgateStatus opgate_prepare(const OpgateGraph* graph, OpgatePrepared* prepared, OpgateText* reason) {
  try {
    prepared->handle = new Program(*the_device, *reinterpret_cast<const OpgateGraph2*>(graph));
    return OPGATE_OK;
  } catch (const Refusal& refusal) {
    say(*reason, refusal.what());
    return OPGATE_UNSUPPORTED;
  }
}

OpgateStatus opgate_describe(void* handle, size_t node, OpgateNodeInfo* info, OpgateText* /*reason*/) {
  static_cast<const Program*>(handle)->describe(node, *info);
  return OPGATE_OK;
}

OpgateStatus opgate_run(void* handle, OpgateText* /*reason*/) {
  static_cast<Program*>(handle)->run();
  return OPGATE_OK;
}

OpgateStatus opgate_time(void* handle, int runs, int cold, double* microseconds, OpgateText* reason) {
  if (cold != 0) {
    say(*reason, "ggml has no way to empty the device's cache");
    return OPGATE_UNSUPPORTED;
  }
  *microseconds = static_cast<Program*>(handle)->time(runs);
  return OPGATE_OK;
}

void opgate_release(void* handle) { delete static_cast<Program*>(handle); }
