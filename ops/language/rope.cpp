// The records of the rotary position embeddings.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/graph/steps.hpp"
#include "ops/language/records.hpp"
#include "ops/language/rotation.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::language {
namespace {

constexpr DTypeSet kRopeDTypes{DType::f16, DType::bf16, DType::f32};
constexpr const char* kTableBound = "the errors of two products and their sum";

bool broadcasts_to(const Shape& shape, const Shape& target) {
  return shape.size() <= target.size() &&
         std::equal(shape.rbegin(), shape.rend(), target.rbegin(),
                    [](int64_t own, int64_t wanted) { return own == wanted || own == 1; });
}

/// Gives `n_dims` its default, and checks that the rotated elements are whole pairs inside a head.
void resolve_window(Call& call) {
  const int64_t width = call.in(0).size(-1);
  const int64_t offset = call.attrs.has("n_offs") ? call.attrs.integer("n_offs") : 0;
  if (offset < 0 || offset > width || offset % 2 != 0)
    fail("n_offs is {}, but it must be an even number from 0 to the head size, {}", offset, width);
  const bool vision = call.attrs.text("mode") == "vision";
  if (!call.attrs.has("n_dims")) call.attrs.set("n_dims", vision ? width / 2 : width - offset);
  const int64_t dims = call.attrs.integer("n_dims");
  if (vision && (offset != 0 || dims != width / 2 || width % 2 != 0)) {
    fail("n_dims is {} and n_offs is {}, but the mode vision needs half the head size {}, and 0", dims,
         offset, width);
  }
  if (!vision && (dims < 0 || dims > width - offset || dims % 2 != 0))
    fail("n_dims is {}, but it must be an even number from 0 to {}", dims, width - offset);
}

void resolve_sections(Call& call) {
  if (sections_of(call) == Sections::none) {
    const auto* given = std::get_if<Shape>(&call.attrs.get("sections"));
    if (given != nullptr && std::ranges::count(*given, 0) != std::ssize(*given))
      fail("sections are given, but the mode {} has none: use mrope, imrope or vision",
           call.attrs.text("mode"));
    call.attrs.set("sections", kNone);
    return;
  }
  if (!call.attrs.has("sections")) fail("the mode {} needs the attribute sections", call.attrs.text("mode"));
  Shape sizes = call.attrs.integers("sections");
  const auto is_valid = [](int64_t size) { return size >= 0 && size <= kMaxElements / 4; };
  if (sizes.size() > 4 || !std::ranges::all_of(sizes, is_valid) ||
      std::reduce(sizes.begin(), sizes.end()) == 0)
    fail("sections is {}, but it must hold up to four numbers of pairs, which are not all 0",
         to_string(sizes));
  sizes.resize(4);
  call.attrs.set("sections", sizes);
}

void check_frequencies(const Attrs& attrs) {
  for (const char* name : {"freq_base", "freq_scale", "beta_fast", "beta_slow"}) {
    const bool used = name[0] == 'f' || attrs.real("ext_factor") != 0;
    if (used && !(attrs.real(name) > 0 && std::isnormal(static_cast<float>(attrs.real(name)))))
      fail("{} is {}, but it must be a positive number that f32 can hold", name, attrs.real(name));
  }
  for (const char* name : {"ext_factor", "attn_factor"}) {
    if (!std::isfinite(static_cast<float>(attrs.real(name))))
      fail("{} is {}, but it must be finite", name, attrs.real(name));
  }
  if (attrs.integer("n_ctx_orig") < 0)
    fail("n_ctx_orig is {}, but it can't be negative", attrs.integer("n_ctx_orig"));
  if (attrs.real("ext_factor") != 0 && attrs.real("freq_base") <= 1)
    fail("freq_base is {}, but YaRN needs one above 1", attrs.real("freq_base"));
}

std::vector<TensorType> infer_rope(Call& call) {
  const TensorDesc& x = call.in(0);
  if (x.rank() < 3) fail("the input {} must be [..., tokens, heads, head size]", to_string(x.shape));
  resolve_window(call);
  resolve_sections(call);
  check_frequencies(call.attrs);
  Shape positions = call.in(kPositions).shape;
  const bool sections = sections_of(call) != Sections::none;
  const bool has_four = !positions.empty() && positions[0] == 4;
  if (sections && has_four) positions.erase(positions.begin());
  if ((sections && !has_four) || positions.empty() || positions.back() != x.size(-3) ||
      !broadcasts_to(positions, token_shape(call))) {
    fail("the positions are {0}, but the input {1} needs [{2}{3}], or [{2}batch, {3}]",
         to_string(call.in(kPositions).shape), to_string(x.shape), sections ? "4, " : "", x.size(-3));
  }
  const int64_t pairs = Pairing::of(call).pairs;
  if (call.has(kFreqFactors) &&
      (call.in(kFreqFactors).rank() != 1 || call.in(kFreqFactors).numel() < pairs)) {
    fail("freq_factors is {}, but it must be a vector with a factor for each of the {} pairs",
         to_string(call.in(kFreqFactors).shape), pairs);
  }
  return {{x.dtype, x.shape}};
}

Shape draw_heads(Random& random) {
  return {draw_size(random, 0, 3), draw_size(random, 1, 9), draw_size(random, 1, 5),
          2 * draw_size(random, 1, 65)};
}

void draw_scaling(Random& random, Attrs& attrs) {
  if (random.chance(0.5)) attrs.set("freq_base", random.pick({100.0, 500000.0, 1000000.0}));
  if (random.chance(0.4)) attrs.set("freq_scale", random.pick({0.25, 0.3, 1.5}));
  if (random.chance(0.3)) attrs.set("attn_factor", random.pick({0.8, 1.3}));
  if (random.chance(0.15)) attrs.set("backward", true);
  if (!random.chance(0.3)) return;
  attrs.set("ext_factor", random.pick({1.0, 0.7}));
  attrs.set("n_ctx_orig", random.pick<int64_t>({0, 512, 4096}));
  if (random.chance(0.5)) attrs.set("beta_fast", 16.0);
  if (random.chance(0.5)) attrs.set("beta_slow", 2.0);
}

Example draw_rope(Random& random, DType dtype) {
  Shape shape = draw_heads(random);
  const std::string mode = random.pick({"normal", "normal", "neox", "neox", "mrope", "imrope", "vision"});
  Attrs attrs{{"mode", mode}};
  int64_t pairs = shape[3] / 2;
  if (mode != "vision" && random.chance(0.4)) {
    const int64_t rotated = random.between(1, pairs);
    attrs.set("n_dims", 2 * rotated);
    if (random.chance(0.4)) attrs.set("n_offs", 2 * random.between(0, pairs - rotated));
    pairs = rotated;
  }
  draw_scaling(random, attrs);
  Shape positions = random.chance(0.15) ? Shape{shape[0], shape[1]} : Shape{shape[1]};
  if (positions.size() == 1 && random.chance(0.3)) shape.erase(shape.begin());
  if (mode != "normal" && mode != "neox") {
    const auto part = [&] { return random.between(0, pairs / 2); };
    attrs.set("sections", Shape{1 + part(), part(), part(), random.chance(0.3) ? part() : 0});
    positions.insert(positions.begin(), 4);
  }
  Example example{attrs,
                  {TensorType{dtype, shape}, TensorType{random.pick({DType::i32, DType::i64}), positions}}};
  if (random.chance(0.3)) example.inputs.emplace_back(TensorType{DType::f32, {pairs}});
  return example;
}

Op rope_record(std::string name, std::vector<Operand> inputs) {
  return {.name = std::move(name),
          .family = kFamily,
          .inputs = std::move(inputs),
          .dtypes = kRopeDTypes,
          .bound = kTableBound,
          .flops = [](const Call& call) {
            double elements = 0;
            for (const TensorDesc& output : call.outputs) elements += static_cast<double>(output.numel());
            return 3 * elements;
          }};
}

Op rope_op() {
  Op op = rope_record("rope", {{"input"}, {"positions", Role::index}, {"freq_factors", Role::data, true}});
  op.attrs = {
      {"mode", AttrType::text, std::string("normal"), {"normal", "neox", "mrope", "imrope", "vision"}},
      {"n_dims", AttrType::integer, kNone},
      {"n_offs", AttrType::integer, int64_t{0}},
      {"freq_base", AttrType::real, 10000.0},
      {"freq_scale", AttrType::real, 1.0},
      {"ext_factor", AttrType::real, 0.0},
      {"attn_factor", AttrType::real, 1.0},
      {"beta_fast", AttrType::real, 32.0},
      {"beta_slow", AttrType::real, 1.0},
      {"n_ctx_orig", AttrType::integer, int64_t{0}},
      {"sections", AttrType::integers, kNone},
      {"backward", AttrType::boolean, false}};
  op.bound = "the error of an angle that is computed in f32, and those of sin and cos, times the pair's size";
  op.infer = infer_rope;
  op.reference = rope_reference();
  op.domain = [](const Call&, size_t input) {
    return input == 0 ? Domain{} : input == kPositions ? Domain{0, 1023, true} : Domain{0.5, 8, true};
  };
  op.generate = draw_rope;
  register_kernels(op, {rope_kernel()});
  return op;
}

std::vector<TensorType> infer_table_rope(Call& call) {
  const TensorDesc& x = call.in(0);
  const Shape& table = call.in(kCosines).shape;
  if (x.rank() == 0 || table.empty()) fail("the input and the tables need at least one dim");
  resolve_window(call);
  const int64_t dims = call.attrs.integer("n_dims");
  if (table != call.in(kSines).shape)
    fail("cos is {} and sin is {}, but they must be equal", to_string(table),
         to_string(call.in(kSines).shape));
  if (table.back() != dims / 2 && table.back() != dims) {
    fail("the tables have {} columns, but n_dims is {}: they need one for each pair, or one for each element",
         table.back(), dims);
  }
  if (!broadcasts_to(table, table_shape(call))) {
    fail(
        "the tables are {}, which does not broadcast to the input {}; tables without heads need a size of 1 "
        "there",
        to_string(table), to_string(x.shape));
  }
  return {{x.dtype, x.shape}};
}

Op table_rope_op() {
  Op op = rope_record("rope_with_tables", {{"input"}, {"cos"}, {"sin"}});
  op.attrs = {{"mode", AttrType::text, std::string("normal"), {"normal", "neox"}},
              {"n_dims", AttrType::integer, kNone}};
  op.infer = infer_table_rope;
  op.reference = table_rope_reference();
  op.generate = [](Random& random, DType dtype) {
    const Shape shape = draw_heads(random);
    Attrs attrs{{"mode", std::string(random.pick({"normal", "neox"}))}};
    int64_t pairs = shape[3] / 2;
    if (random.chance(0.3)) {
      pairs = random.between(1, pairs);
      attrs.set("n_dims", 2 * pairs);
    }
    Shape table{shape[1], random.chance(0.8) ? 1 : shape[2], pairs * random.between(1, 2)};
    if (random.chance(0.2)) table.insert(table.begin(), shape[0]);
    const TensorType tables{random.chance(0.7) ? dtype : DType::f32, table};
    return Example{attrs, {TensorType{dtype, shape}, tables, tables}};
  };
  register_kernels(op, {rope_kernel()});
  return op;
}

/// ExecuTorch's ops that rotate the queries and the keys with the same tables. `halves` is Hugging Face's
/// form: its tables have a row for each position and a column for each rotated element.
std::vector<ValueId> rotate_queries_and_keys(Steps& s, bool halves) {
  const Shape queries = s.shape(s.in(0));
  const Shape keys = s.shape(s.in(1));
  const Shape table = s.shape(s.in(2));
  if (queries.size() != 4 || keys.size() != 4 || queries[1] != keys[1] || queries[3] != keys[3]) {
    fail(
        "xq is {} and xk is {}, but both must be [batch, tokens, heads, head size], with the same tokens and "
        "head size",
        to_string(queries), to_string(keys));
  }
  const int64_t start = halves ? s.attrs().integer("start_pos") : 0;
  const bool fits = halves ? table.size() == 2 && start >= 0 && start <= table[0] - queries[1]
                           : (table.size() == 2 || table.size() == 3) && table[0] == queries[1] &&
                                 2 * table.back() == queries[3];
  if (!fits && halves) {
    fail(
        "the tables are {}, but they must be a matrix with a row for each of the {} positions from "
        "start_pos, {}",
        to_string(table), queries[1], start);
  }
  if (!fits)
    fail("the tables are {}, but they must be [{}, {}]", to_string(table), queries[1], queries[3] / 2);
  const auto for_heads = [&](ValueId rows) {
    if (halves) rows = s.add("slice", {rows}, {{"start", start}, {"end", start + queries[1]}});
    return table.size() == 2 ? s.add("unsqueeze", {rows}, {{"dim", int64_t{1}}}) : rows;
  };
  const ValueId cosines = for_heads(s.in(2));
  const ValueId sines = for_heads(s.in(3));
  const Attrs attrs = halves ? Attrs{{"mode", std::string("neox")}, {"n_dims", table[1]}} : Attrs{};
  return {s.add("rope_with_tables", {s.in(0), cosines, sines}, attrs),
          s.add("rope_with_tables", {s.in(1), cosines, sines}, attrs)};
}

Op queries_and_keys_op(std::string name, bool halves) {
  Op op = rope_record(std::move(name), {{"xq"}, {"xk"}, {"freqs_cos"}, {"freqs_sin"}});
  op.outputs = {{"xq_out"}, {"xk_out"}};
  if (halves) op.attrs = {{"start_pos", AttrType::integer, int64_t{0}}};
  op.generate = [halves](Random& random, DType dtype) {
    const Shape queries = draw_heads(random);
    const Shape keys{queries[0], queries[1], random.between(1, queries[2]), queries[3]};
    Example example{{}, {TensorType{dtype, queries}, TensorType{dtype, keys}}};
    Shape table{queries[1], queries[3] / 2};
    if (halves) {
      const int64_t start = draw_size(random, 0, 9);
      example.attrs.set("start_pos", start);
      table = {start + table[0] + random.between(0, 3),
               2 * (random.chance(0.7) ? table[1] : random.between(1, table[1]))};
    }
    example.inputs.insert(example.inputs.end(), 2, TensorType{dtype, table});
    return example;
  };
  define_by_steps(op, [halves](Steps& s) { return rotate_queries_and_keys(s, halves); });
  return op;
}

Op interleaved_table_op() {
  Op op = rope_record("apply_rotary_emb_interleaved", {{"x"}, {"freqs_cis"}});
  op.generate = [](Random& random, DType dtype) {
    const Shape heads = draw_heads(random);
    const Shape table = random.chance(0.5) ? Shape{heads[1], heads[3]} : Shape{1, heads[1], heads[3] / 2, 2};
    return Example{{}, {TensorType{dtype, {heads[0], heads[1], heads[3]}}, TensorType{dtype, table}}};
  };
  define_by_steps(op, [](Steps& s) -> std::vector<ValueId> {
    const Shape shape = s.shape(s.in(0));
    if (shape.size() != 3 || shape[2] % 2 != 0 || numel(s.shape(s.in(1))) != shape[1] * shape[2]) {
      fail(
          "x is {} and freqs_cis is {}, but x must be [B, N, C] with an even C, and freqs_cis must have N * "
          "C elements",
          to_string(shape), to_string(s.shape(s.in(1))));
    }
    const ValueId pairs = s.add("reshape", {s.in(1)}, {{"shape", Shape{shape[1], shape[2] / 2, 2}}});
    const auto part = [&](int64_t index) {
      return s.add("select", {pairs}, {{"dim", int64_t{2}}, {"index", index}});
    };
    return {s.add("rope_with_tables", {s.in(0), part(0), part(1)})};
  });
  return op;
}

}  // namespace

std::vector<Op> rope_ops() {
  return {rope_op(), table_rope_op(), queries_and_keys_op("apply_rotary_emb", false),
          queries_and_keys_op("apply_rotary_emb_hf", true), interleaved_table_op()};
}

}  // namespace opgate::language
