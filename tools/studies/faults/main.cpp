// Measures opgate on the catalogue of faults: what it catches beside the usual pass rules, how often the
// diagnosis is right, and how small the reproducers are.
#include <fmt/ranges.h>

#include <bitset>
#include <chrono>
#include <map>

#include "harness/cases/catalog.hpp"
#include "harness/cli/actions.hpp"
#include "harness/cli/command.hpp"
#include "harness/gate/reproduce.hpp"
#include "harness/verify/inputs.hpp"
#include "harness/verify/poison.hpp"
#include "harness/verify/runner.hpp"
#include "harness/worker/serve.hpp"
#include "ops/graph/evaluate_graph.hpp"
#include "tools/studies/faults/trial.hpp"
#include "tools/studies/faults/usual_rules.hpp"

namespace opgate::study {
namespace {

constexpr std::string_view kUsage =
    "usage: opgate_fault_study tests/faults [NAME_GLOB...] [--no-usual-rules] [--no-reproducers]";
constexpr size_t kVoters = 11;
constexpr int64_t kSmallTensor = 64;
constexpr size_t kRules = kUsualRules.size();

/// One bit for each usual rule that failed some case, and then one for each that failed some ordinary case.
using Alarms = std::bitset<2 * kRules>;

/// Random values in the op's default range: what most suites test with.
bool is_ordinary(const Case& the_case) {
  return std::ranges::all_of(the_case.sources, [](const Source& source) {
    return !source.data && source.fill.kind == Fill::Kind::uniform && !source.fill.min && !source.fill.max &&
           source.fill.specials.empty();
  });
}

/// Judges a kernel's outputs by each usual rule. Those rules check no other memory. Undefined elements are
/// skipped.
Reply judge_by_usual_rules(const Job& job, Session& session) {
  const Case the_case = session.load(job).the_case;
  const Call& call = the_case.graph.nodes().front().call;
  Alarms alarms;
  for (const ExactKind kind : kExactKinds) {
    const auto inputs = draw_stored_inputs(the_case, the_case.graph, {.exact = kind});
    if (!inputs || (kind != ExactKind::small && !draws_each_exact_kind(the_case))) continue;
    const std::vector<Expected> expected = expect_rounded(the_case.graph, *inputs, {});
    Observation seen =
        GuardedRunner(session.backend(), the_case.graph).run(*inputs, PoisonPlan::all(poison_of(the_case)));
    for (size_t output = 0; output < expected.size(); ++output) {
      const Tensor want = expected[output].rounded();
      Tensor& got = seen.outputs[output];
      for (int64_t index = 0; index < got.numel(); ++index) {
        if (expected[output].is_unconstrained(index)) got.set_bits(index, want.bits(index));
      }
      const bool contracts = call.op->family == "matrices" || call.op->name.starts_with("conv");
      for (size_t rule = 0; rule < kRules; ++rule) {
        if (!expected[output].predicate() && !kUsualRules[rule].passes(got, want, contracts))
          alarms.set(rule);
      }
    }
  }
  if (is_ordinary(the_case)) alarms |= alarms << kRules;
  return {{}, alarms.to_ulong()};
}

Reply perform_for_study(const Job& job, Session& session) {
  return job.action == "usual_rules" ? judge_by_usual_rules(job, session) : perform(job, session);
}

struct Options {
  std::string folder;
  std::vector<std::string> globs;
  bool usual_rules = true;
  bool reproducers = true;
};

std::string kind_of(const Result& result) {
  return result.diagnosis ? to_string(result.diagnosis->kind) : "";
}

struct Outcome {
  std::optional<Caught> first;
  std::optional<Caught> leading;     ///< The smallest failure of the commonest kind.
  std::map<std::string, int> votes;  ///< By kind.
  Alarms alarms;
  bool reproduces = false;
  int64_t largest_tensor = 0;  ///< In the reproducer.
};

/// Runs the study on one kernel.
class Examination {
 public:
  Examination(const CatalogueKernel& kernel, const Trial& trial, Pool& pool)
      : kernel_(kernel), trial_(trial), pool_(pool) {}

  Outcome run(const Options& options) && {
    if (options.usual_rules) apply_usual_rules();
    const std::vector<Caught> caught = trial_.failures(kernel_, trial_.order(), 1, pool_, passed_);
    if (caught.empty()) return std::move(outcome_);
    outcome_.first = caught.front();
    outcome_.leading = elect(caught.front());
    if (options.reproducers) reproduce(*outcome_.leading);
    return std::move(outcome_);
  }

 private:
  void apply_usual_rules() {
    for (const size_t task : trial_.order()) {
      Job job = trial_.job(kernel_, task);
      job.action = "usual_rules";
      const Reply reply = pool_.call(job);
      if (const auto* bits = reply.data.get_if<int64_t>()) outcome_.alarms |= Alarms(*bits);
      if (outcome_.alarms.all()) return;
    }
  }

  /// A report leads with the commonest kind. This estimates it from the first failure and a random sample of
  /// the later ones.
  Caught elect(const Caught& first) {
    std::vector<size_t> later(std::ranges::find(trial_.order(), first.task) + 1, trial_.order().end());
    std::erase_if(later, [&](size_t task) { return trial_.elements(task) > Trial::kLarge; });
    std::ranges::sort(later, {}, [](size_t task) { return Random(0).at(task); });
    std::vector<Caught> voters = trial_.failures(kernel_, later, kVoters - 1, pool_, passed_);
    voters.push_back(first);
    for (const Caught& voter : voters) {
      if (voter.result.diagnosis) ++outcome_.votes[kind_of(voter.result)];
    }
    return std::ranges::min(voters, {}, [&](const Caught& voter) {
      const auto votes = outcome_.votes.find(kind_of(voter.result));
      return std::pair(votes == outcome_.votes.end() ? 0 : -votes->second, voter.task);
    });
  }

  void reproduce(Caught& caught) {
    Job job = trial_.job(kernel_, caught.task);
    const Failing failing{&caught.result, [&] { return job; }};
    write_reproducers({&failing, 1}, pool_, "opgate-out/" + kernel_.name, kShrinkSeconds);
    if (!caught.result.reproducer) return;
    const Entry reproducer = find_cases({*caught.result.reproducer}).entries.at(0);
    job.the_case = reproducer.to_job();
    outcome_.reproduces = call_fresh(pool_.options(), job).result.status == caught.result.status;
    const Case shrunk = reproducer.check();
    for (const Value& value : shrunk.graph.values())
      outcome_.largest_tensor = std::max(outcome_.largest_tensor, value.desc.numel());
  }

  const CatalogueKernel& kernel_;
  const Trial& trial_;
  Pool& pool_;
  Outcome outcome_;
  int64_t passed_ = 0;
};

void print_tables(const Options& options, const std::vector<CatalogueKernel>& kernels,
                  const std::vector<Outcome>& outcomes) {
  const auto count = [&](bool faulty, const std::function<bool(const Outcome&, const std::string&)>& holds) {
    int total = 0;
    for (size_t index = 0; index < kernels.size(); ++index) {
      total += kernels[index].fault.empty() != faulty && holds(outcomes[index], kernels[index].fault) ? 1 : 0;
    }
    return total;
  };
  const auto any = [](auto&&...) { return true; };
  const auto failed = [](const Outcome& outcome, auto&&) { return outcome.first.has_value(); };
  fmt::print("\n| pass rule | cases | faults caught, of {} | false alarms, of {} correct kernels |\n",
             count(true, any), count(false, any));
  fmt::print("| --- | --- | --- | --- |\n| opgate | shipped | {} | {} |\n", count(true, failed),
             count(false, failed));
  for (size_t bit = 0; options.usual_rules && bit < 2 * kRules; ++bit) {
    const auto alarmed = [bit](const Outcome& outcome, auto&&) { return outcome.alarms[bit]; };
    fmt::print("| {} | {} | {} | {} |\n", kUsualRules[bit % kRules].name,
               bit < kRules ? "shipped" : "ordinary", count(true, alarmed), count(false, alarmed));
  }
  fmt::print("\n| diagnosis | right | wrong | silent |\n| --- | --- | --- | --- |\n");
  for (const auto& row : {std::pair{"that the report leads with", &Outcome::leading},
                          {"of the first failure", &Outcome::first}}) {
    const auto kind = [&](const Outcome& outcome) {
      const std::optional<Caught>& caught = outcome.*row.second;
      return caught ? kind_of(caught->result) : "";
    };
    const int named = count(true, [&](const Outcome& outcome, auto&&) { return !kind(outcome).empty(); });
    const int right =
        count(true, [&](const Outcome& outcome, const std::string& fault) { return kind(outcome) == fault; });
    fmt::print("| {} | {} | {} | {} |\n", row.first, right, named - right, count(true, failed) - named);
  }
  if (!options.reproducers) return;
  fmt::print("\nReproducers: {} fail on their own; {} have at most {} elements a tensor.\n",
             count(true, [](const Outcome& outcome, auto&&) { return outcome.reproduces; }),
             count(true, [](const Outcome& outcome,
                            auto&&) { return outcome.reproduces && outcome.largest_tensor <= kSmallTensor; }),
             kSmallTensor);
}

int run(const Options& options) {
  std::vector<CatalogueKernel> kernels = testing::read_catalogue(options.folder);
  std::erase_if(kernels, [&](const CatalogueKernel& kernel) {
    const auto matches = [&](const std::string& glob) { return glob_matches(glob, kernel.name); };
    return kernel.needs_check || std::ranges::none_of(options.globs, matches);
  });
  std::vector<Outcome> outcomes(kernels.size());
  on_every_core(kernels, {}, [&](size_t index, const Trial& trial, Pool& pool) {
    const CatalogueKernel& kernel = kernels[index];
    const auto start = std::chrono::steady_clock::now();
    const Outcome& outcome = outcomes[index] = Examination(kernel, trial, pool).run(options);
    const Result failure = outcome.leading ? outcome.leading->result : Result{};
    fmt::print(stderr, "{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{:.1f} s\n", kernel.name,
               kernel.fault.empty() ? "correct" : kernel.fault, to_string(failure.status),
               outcome.reproduces ? outcome.largest_tensor : -1,
               to_string(failure.diagnosis.value_or(Diagnosis())), failure.id, failure.message, outcome.votes,
               std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  });
  print_tables(options, kernels, outcomes);
  return kExitPassed;
}

Options read_options(std::span<char*> arguments) {
  Options options;
  for (const std::string word : arguments) {
    if (word == "--no-usual-rules") {
      options.usual_rules = false;
    } else if (word == "--no-reproducers") {
      options.reproducers = false;
    } else if (word.starts_with('-')) {
      fail("{}", kUsage);
    } else if (options.folder.empty()) {
      options.folder = word;
    } else {
      options.globs.push_back(word);
    }
  }
  if (options.folder.empty()) fail("{}", kUsage);
  if (options.globs.empty()) options.globs = {"*"};
  return options;
}

}  // namespace
}  // namespace opgate::study

int main(int argc, char** argv) {
  return opgate::exit_status_of([&] {
    if (argc == 2 && argv[1] == opgate::kWorkerArgument)
      return opgate::serve(opgate::study::perform_for_study);
    return opgate::study::run(opgate::study::read_options({argv + 1, argv + argc}));
  });
}
