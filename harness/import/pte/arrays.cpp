#include "harness/import/pte/arrays.hpp"

#include <algorithm>
#include <fstream>
#include <functional>

#include "harness/cases/given.hpp"
#include "support/error.hpp"

namespace opgate::pte {
namespace {

cases::StoredArray array_header(const std::string& path) {
  const size_t size = MappedFile(path).bytes().size();
  std::ifstream file(path, std::ios::binary);
  try {
    const std::optional<cases::StoredArray> array = cases::read_npy_header(file);
    if (!array) fail("this is not a .npy file; save the array with numpy.save");
    if (const size_t needed = array->offset + numel(array->shape) * size_of(array->dtype); size < needed)
      fail("the file is cut: it has {} bytes, but its array needs {}", size, needed);
    return *array;
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

/// Gives nothing at the depth `check`.
std::optional<Tensor> read_array(const std::string& path, DType dtype, const Shape& shape,
                                 cases::Depth depth) {
  const Json tensor = Json::Object{{"file", path}};
  return cases::Given::find(JsonReader(tensor, path), {"", depth}).value().read(dtype, shape);
}

/// Returns the array's shape. An array may be converted within its class, as from f64 to f32.
Shape check_array(const std::string& path, const TensorDesc& wanted, bool is_dynamic,
                  const std::string& role) {
  const cases::StoredArray array = array_header(path);
  const bool fits = is_dynamic ? std::ranges::equal(array.shape, wanted.shape, std::less_equal())
                               : array.shape == wanted.shape;
  if (!fits || is_float(array.dtype) != is_float(wanted.dtype)) {
    fail("{}: this array is {}{}, but {} is {}{}{}", path, name(array.dtype), to_string(array.shape), role,
         name(wanted.dtype), to_string(wanted.shape), is_dynamic ? " at most" : "");
  }
  read_array(path, wanted.dtype, array.shape, cases::Depth::check);
  return array.shape;
}

AttrValue read_number_input(const std::string& path, size_t position) {
  const cases::StoredArray array = array_header(path);
  if (numel(array.shape) != 1)
    fail("{}: this array has the shape {}, but input {} is one number", path, to_string(array.shape),
         position);
  const Tensor number = read_array(path, array.dtype, array.shape, cases::Depth::load).value();
  return is_float(array.dtype) ? AttrValue{number.real(0)} : AttrValue{number.integer(0)};
}

size_t count_tensors(const Method& method, const std::vector<int32_t>& positions) {
  return std::ranges::count_if(positions,
                               [&](int32_t position) { return method.values[position].tensor.has_value(); });
}

Tensor values_for_trace(const std::map<size_t, std::string>& files, size_t input, const TensorDesc& desc) {
  int64_t start = 0;
  if (const auto file = files.find(input); file != files.end()) {
    const Shape shape = array_header(file->second).shape;
    Tensor given = read_array(file->second, desc.dtype, shape, cases::Depth::load).value();
    if (shape == desc.shape) return given;
    if (is_integer(desc.dtype) && given.numel() > 0) start = given.integer(0);
  }
  if (!is_integer(desc.dtype))
    fail("a size or a branch depends on the values of input {}; give them with --input", input);
  Tensor counting(desc.dtype, desc.shape);
  for (int64_t index = 0; index < counting.numel(); ++index)
    counting.set_bits(index, static_cast<uint64_t>(start) + static_cast<uint64_t>(index));
  return counting;
}

}  // namespace

GivenInputs read_inputs(const Method& method, const std::vector<std::string>& files) {
  const size_t tensors = count_tensors(method, method.inputs);
  if (!files.empty() && files.size() != tensors && files.size() != method.inputs.size())
    fail("--input: the method {} takes {} tensors, but {} files are given", method.name, tensors,
         files.size());
  GivenInputs given;
  auto file = files.begin();
  for (size_t input = 0; input < method.inputs.size() && file != files.end(); ++input) {
    const std::optional<DeclaredTensor>& declared = method.values[method.inputs[input]].tensor;
    if (!declared) {
      if (files.size() > tensors) given.trace.numbers[input] = read_number_input(*file++, input);
      continue;
    }
    if (declared->problem.empty())
      given.trace.shapes[input] =
          check_array(*file, declared->desc, declared->is_dynamic, fmt::format("input {}", input));
    given.files[input] = *file++;
  }
  given.trace.values = std::bind_front(values_for_trace, given.files);
  return given;
}

std::vector<std::string> check_goldens(const Method& method, const Graph& graph,
                                       std::vector<std::string> files) {
  if (files.size() == method.outputs.size()) {
    for (size_t output = files.size(); output-- > 0;) {
      if (!method.values[method.outputs[output]].tensor)
        files.erase(files.begin() + static_cast<ptrdiff_t>(output));
    }
  }
  if (files.size() > graph.outputs().size())
    fail("--golden: the method {} returns {} tensors, but {} files are given", method.name,
         graph.outputs().size(), files.size());
  for (size_t output = 0; output < files.size(); ++output)
    check_array(files[output], graph.value(graph.outputs()[output]).desc, false,
                fmt::format("output {}", output));
  return files;
}

}  // namespace opgate::pte
