#include <algorithm>
#include <stdexcept>

#include "harness/cases/case.hpp"
#include "harness/cases/generators.hpp"
#include "ops/tensor/storage.hpp"

namespace opgate {
namespace {

bool draws_any_exact_kind(const Source& source) {
  return !source.data && source.fill.kind == Fill::Kind::exact && !source.fill.variant;
}

/// Sets most elements of a node's first operand to zero, so that about 16 terms remain for each result.
void keep_few_terms(const cases::Target& target, Tensor& tensor) {
  constexpr double kTermsKept = 16;
  const Call* call = target.use.call;
  if (call == nullptr || target.use.domain.required || call->out().numel() == 0) return;
  // Zeros among quantised weights would still have parts that round, so the other factor gets them.
  const size_t operand = call->has(0) && call->in(0).format().is_block() ? 1 : 0;
  if (target.use.operand != operand || target.desc.format().is_block()) return;
  const double terms = std::max(flop_count(*call) / 2, static_cast<double>(tensor.numel())) /
                       static_cast<double>(call->out().numel());
  const Random random = target.random.fork("sparse");
  // The last element stays, because a kernel is most likely to drop that one.
  for (int64_t index = 0; index + 1 < tensor.numel(); ++index) {
    if (cases::unit_of(random.at(index)) * terms > kTermsKept) tensor.set_bits(index, 0);
  }
}

/// Draws inputs of one graph in one round.
class InputDrawer {
 public:
  InputDrawer(const Case& the_case, const Graph& graph, const Draw& draw, int round)
      : case_(the_case),
        graph_(graph),
        draw_(draw),
        random_(Random(the_case.seed.value_or(draw.seed)).fork(the_case.id).fork(round)),
        uses_(find_uses(graph)) {}

  Tensor draw(size_t input) {
    const Source& source = case_.sources[input];
    if (source.data && source.data->shape() == graph_.value(graph_.inputs()[input]).desc.shape)
      return *source.data;
    Tensor tensor = generate(input);
    const Use& use = uses_[input];
    // Values that the case asks for are changed only if the op would forbid them.
    const bool is_default = source.fill.kind == Fill::Kind::uniform && !source.fill.min && !source.fill.max;
    const bool is_free =
        is_default || source.fill.kind == Fill::Kind::exact || draw_.substitute != Substitute::none;
    if (use.domain.arrange != nullptr && (use.domain.required || is_free))
      use.domain.arrange(*use.call, tensor);
    return tensor;
  }

  /// Whether some input took the draw's exact kind.
  bool suited() const { return suited_; }

 private:
  Tensor generate(size_t input) {
    const Source& source = case_.sources[input];
    const cases::Target target{graph_.value(graph_.inputs()[input]).desc, uses_[input], random_.fork(input),
                               random_.fork("node").fork(uses_[input].node)};
    // In a graph, integers may become indices at a later node, whose range the first node does not know.
    const bool keeps_fill =
        graph_.nodes().size() > 1 && is_integer(target.desc.dtype) &&
        (source.fill.max || source.fill.kind == Fill::Kind::iota || source.fill.kind == Fill::Kind::constant);
    if (draw_.substitute == Substitute::edges && !keeps_fill)
      return cases::generate({.kind = Fill::Kind::edges}, target);
    if (draw_.substitute != Substitute::none && !keeps_fill) {
      Tensor exact = draw_exact(target, std::nullopt);
      if (draw_.substitute == Substitute::sparse) keep_few_terms(target, exact);
      return exact;
    }
    const Fill& fill = source.fill;
    Tensor tensor =
        fill.kind == Fill::Kind::exact ? draw_exact(target, fill.variant) : cases::generate(fill, target);
    cases::add_specials(fill, target.random.fork("specials"), tensor);
    return tensor;
  }

  /// Falls back to `small` if the kind does not suit the node.
  Tensor draw_exact(const cases::Target& target, std::optional<ExactKind> variant) {
    const Use& use = target.use;
    if (use.call == nullptr) return cases::generate({}, target);
    for (const ExactKind kind : {variant.value_or(draw_.exact), ExactKind::small}) {
      const auto [operands, is_new] = exact_.try_emplace({use.node, kind});
      if (is_new) operands->second = exact_inputs(*use.call, kind, target.shared);
      if (!operands->second) continue;
      suited_ |= !variant && kind == draw_.exact;
      return std::move((*operands->second)[use.operand]);
    }
    throw std::logic_error("the small exact fill always suits");
  }

  const Case& case_;
  const Graph& graph_;
  const Draw& draw_;
  Random random_;
  std::vector<Use> uses_;
  /// A node's operands are drawn together, and each is taken once.
  std::map<std::pair<size_t, ExactKind>, std::optional<std::vector<Tensor>>> exact_;
  bool suited_ = false;
};

}  // namespace

bool draws_each_exact_kind(const Case& the_case) {
  return std::ranges::any_of(the_case.sources, draws_any_exact_kind);
}

bool names_unsuitable_variant(const Case& the_case) {
  const auto names_variant = [](const Source& source) {
    return !source.data && source.fill.kind == Fill::Kind::exact && source.fill.variant > ExactKind::small;
  };
  if (std::ranges::none_of(the_case.sources, names_variant)) return false;
  const auto uses = find_uses(the_case.graph);
  for (size_t input = 0; input < uses.size(); ++input) {
    const Source& source = the_case.sources[input];
    // One operand is enough, because a variant suits a whole call or does not.
    if (names_variant(source) && uses[input].call != nullptr)
      return !exact_inputs(*uses[input].call, *source.fill.variant, Random(0));
  }
  return false;
}

std::optional<std::vector<Tensor>> draw_inputs(const Case& the_case, const Graph& graph, const Draw& draw) {
  InputDrawer fresh(the_case, graph, draw, draw.round);
  // Constants keep the values of the first round at the first shapes.
  std::optional<InputDrawer> first;
  const bool is_first = draw.round == 0 && &graph == &the_case.graph;
  std::vector<Tensor> inputs;
  for (size_t input = 0; input < graph.inputs().size(); ++input) {
    const bool kept = !is_first && graph.value(graph.inputs()[input]).kind == Value::Kind::constant;
    if (kept && !first) first.emplace(the_case, the_case.graph, draw, 0);
    const ElementFormat& format = graph.value(graph.inputs()[input]).desc.format();
    inputs.push_back(stored_as(format, (kept ? *first : fresh).draw(input)));
  }
  const bool asks_for_kind = draw.exact != ExactKind::small &&
                             (draw.substitute == Substitute::exact || draws_each_exact_kind(the_case));
  if (asks_for_kind && !fresh.suited() && !(first && first->suited())) return std::nullopt;
  return inputs;
}

}  // namespace opgate
