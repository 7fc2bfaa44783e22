#include "harness/cases/read_case.hpp"

#include <algorithm>

#include "harness/cases/fields.hpp"
#include "harness/cases/read_graph.hpp"
#include "harness/cases/user_ops.hpp"
#include "ops/graph/uses.hpp"

namespace opgate::cases {
namespace {

constexpr int kMaxRuns = 100'000;
constexpr size_t kMaxResizes = 1000;

/// Adapts a case-wide fill to one input, so that conditions keep both true and false, and indices stay in
/// range.
Fill inherited(Fill fill, const Use& use) {
  if (fill.kind == Fill::Kind::exact && fill.specials.empty()) return fill;
  if (use.role() == Role::flag) return {};
  if (!use.domain.required) return fill;
  const auto outside = [&](WideFloat value) { return !(value >= use.domain.min && value <= use.domain.max); };
  std::erase_if(fill.specials, outside);
  const bool had_values = !fill.values.empty();
  std::erase_if(fill.values, outside);
  const bool leaves = (fill.min && outside(*fill.min)) || (fill.max && outside(*fill.max)) || fill.start ||
                      fill.step || fill.kind == Fill::Kind::normal || (had_values && fill.values.empty());
  return leaves ? Fill{} : fill;
}

void read_sources(const JsonReader& json, GraphSpec& spec, Case& the_case) {
  const auto shared_json = json.find("fill");
  const Fill shared = shared_json ? read_fill(*shared_json) : Fill{};
  const std::vector<Use> uses = shared_json ? find_uses(spec.graph) : std::vector<Use>{};
  for (size_t index = 0; index < spec.inputs.size(); ++index) {
    InputSpec& input = spec.inputs[index];
    std::optional<JsonReader> place = input.json.find("fill");
    if (!place && !input.is_given && shared_json) {
      input.source.fill = inherited(shared, uses[index]);
      place = shared_json;
    }
    if (place) at_place(*place, [&] { check_fill(input.source.fill, input.value.desc.dtype); });
    the_case.sources.push_back(std::move(input.source));
  }
}

void read_goldens(const JsonReader& json, const GraphSpec& spec, Case& the_case) {
  const auto is_custom = [](const Node& node) { return !node.call.op->reference; };
  const bool unknown = std::ranges::any_of(spec.graph.nodes(), is_custom);
  if (unknown && !the_case.tolerance)
    json.fail("a custom op has no derived bound, so the case needs a \"tolerance\"");
  for (size_t index = 0; index < spec.outputs.size(); ++index) {
    const std::optional<OutputSpec>& output = spec.outputs[index];
    const TensorDesc& desc = spec.graph.value(spec.graph.outputs()[index]).desc;
    const bool has_golden = output && output->golden;
    if (unknown && !has_golden) {
      (output ? output->json : json)
          .fail(R"(a custom op has no reference, so each output needs "data" or a "file")");
    }
    the_case.goldens.push_back(has_golden ? output->golden->read(desc.format(), desc.shape) : std::nullopt);
  }
}

/// Reads the attributes that the nodes' own "resize" lists give for one of the case's `steps`.
void read_resized_attrs(const JsonReader& json, size_t step, size_t steps, const Resize& shapes,
                        Graph& graph) {
  const auto nodes = json.find("nodes");
  size_t index = 0;
  for (const JsonReader& node : nodes ? nodes->elements() : std::vector<JsonReader>{}) {
    if (const auto list = node.find("resize")) {
      const std::vector<JsonReader> entries = list->elements();
      if (entries.size() != steps)
        list->fail("this list needs one entry for each of the case's {} resize steps", steps);
      if (step < steps) {
        const Attrs attrs = read_attrs(entries[step]);
        const auto& known = graph.nodes()[index].spec.resized_attrs;
        if (shapes.empty() ? !attrs.entries().empty() : known.contains(shapes) && known.at(shapes) != attrs)
          entries[step].fail(
              "the inputs had these shapes before, so the attributes must be the same as then");
        graph.set_resized_attrs(index, shapes, attrs);
      }
    }
    ++index;
  }
}

/// An input that a step does not name keeps its shape from the step before.
void read_resizes(const JsonReader& json, GraphSpec& spec, Case& the_case) {
  std::vector<std::string> names;
  names.reserve(spec.inputs.size());
  for (const InputSpec& input : spec.inputs) names.push_back(input.value.name);
  const auto list = json.find("resize");
  const std::vector<JsonReader> steps = list ? list->elements() : std::vector<JsonReader>{};
  if (steps.size() > kMaxResizes) list->fail("a case may have at most {} resizes", kMaxResizes);
  Resize shapes;
  if (steps.empty()) read_resized_attrs(json, 0, 0, shapes, spec.graph);
  for (const JsonReader& step : steps) {
    for (const auto& [name, shape_json] : step.members()) {
      const size_t index = shape_json.with_value(name).choice("input", names);
      const InputSpec& input = spec.inputs[index];
      const ValueId id = spec.graph.inputs()[index];
      shapes[id] = read_shape(shape_json);
      if (shapes[id] == input.value.desc.shape) {
        shapes.erase(id);
      } else if (input.is_given && !input.json.find("fill")) {
        shape_json.fail(R"("{}" has given values, so it keeps its shape, unless it also has a "fill")", name);
      } else if (input.value.kind == Value::Kind::constant) {
        shape_json.fail("\"{}\" is a constant, so it keeps its shape", name);
      }
    }
    read_resized_attrs(json, the_case.resizes.size(), steps.size(), shapes, spec.graph);
    at_place(step, [&] { return spec.graph.resized(shapes); });
    the_case.resizes.push_back(shapes);
  }
}

void read_settings(const JsonReader& json, Case& the_case) {
  if (const auto tolerance = json.find("tolerance")) the_case.tolerance = read_tolerance(*tolerance);
  if (const auto share = json.find("golden_tolerance")) {
    if (the_case.tolerance) share->fail(R"(give "tolerance" or "golden_tolerance", not both)");
    if (!(share->number() >= 0 && share->number() < 1)) share->expected("a share of at least 0 and below 1");
    the_case.golden_tolerance = share->number();
  }
  if (const auto seed = json.find("seed")) the_case.seed = seed->unsigned_integer();
  if (const auto poison = json.find("poison"))
    the_case.poison = static_cast<Poison>(poison->choice("poison", {"nan", "huge"}));
  if (const auto repeat = json.find("repeat"))
    the_case.repeat = static_cast<int>(repeat->integer(1, kMaxRuns));
  if (const auto runs = json.find("runs")) the_case.runs = static_cast<int>(runs->integer(1, kMaxRuns));
}

}  // namespace

Case read_case(const JsonReader& json, std::string id, const DataFiles& files) {
  static const std::vector<std::string> kKeys{
      "name",   "description",      "tags",  "op",   "attrs",  "inputs", "outputs", "dtype",  "layout",
      "fill",   "tolerance",        "sweep", "seed", "poison", "repeat", "runs",    "kernel", "nodes",
      "resize", "golden_tolerance", "ops"};
  json.check_keys(kKeys);
  define_ops(json, files.folder);
  Case the_case{.id = std::move(id)};
  read_settings(json, the_case);
  Defaults defaults{files};
  defaults.resizes = json.find("resize").has_value();
  if (const auto dtype = json.find("dtype")) defaults.dtype = read_dtype(*dtype);
  if (const auto layout = json.find("layout")) defaults.layout = read_layout(*layout);

  GraphSpec spec = read_graph(json, defaults);
  read_sources(json, spec, the_case);
  read_goldens(json, spec, the_case);
  read_resizes(json, spec, the_case);
  the_case.graph = std::move(spec.graph);
  return the_case;
}

}  // namespace opgate::cases
