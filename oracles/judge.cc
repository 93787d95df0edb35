#include "oracles/judge.h"

#include "oracles/oracle.h"

namespace ulpfuzz {
namespace {

void judge_result(const Witness& witness, Judgement& judgement) {
  const Case& drawn = witness.test.drawn;
  const Policy& policy = witness.policy;
  if (!drawn.derivatives.empty()) {
    if (!policy.uses(OracleName::kGradient)) return;
    judge_by_formula(witness, judgement);
    return judge_twin(witness, judgement);
  }
  // A law's side may be a chain of other ops, whose bugs have cases of their own.
  if (policy.uses(OracleName::kReference) && witness.test.has_known_form() &&
      drawn.twin.relation != Relation::kLaw)
    judge_by_formula(witness, judgement);
  if (!policy.uses(OracleName::kMetamorphic)) return;
  const bool has_met_formula = judgement.elements > 0;
  judge_twin(witness, judgement);
  if (!has_met_formula) judge_checks(witness, judgement);
}

// A library that accepted a call when it was saved has regressed if it refuses the call now.
void judge_lost_call(const Witness& witness, const TargetInfo& target, Judgement& judgement) {
  const std::vector<std::string>& devices = witness.test.passed_on;
  if (devices.empty() || judgement.fails()) return;
  const auto* raised = std::get_if<Raised>(&witness.observation);
  const auto* lacking = std::get_if<Unsupported>(&witness.observation);
  const bool is_lost =
      lacking != nullptr && !lacking->is_skipped && std::ranges::count(devices, target.device) > 0;
  if (raised != nullptr || is_lost)
    judgement.add({Outcome::kFail, OracleName::kDifferential, Symptom::kRaises,
                   is_lost ? Raised{lacking->message} : *raised});
}

}  // namespace

bool Evaluation::ended_worker() const { return std::ranges::any_of(observations, has_ended_worker); }

bool Evaluation::is_unanimous() const {
  const auto* first = std::get_if<Returned>(&observations.front());
  return first != nullptr &&
         std::all_of(observations.begin() + 1, observations.end(), [&](const Observation& each) {
           const auto* returned = std::get_if<Returned>(&each);
           return returned != nullptr && returned->outputs == first->outputs;
         });
}

bool Evaluation::is_undecided() const {
  return std::ranges::all_of(judgements,
                             [](const Judgement& each) { return each.elements > 0 && !each.is_judged(); });
}

bool Evaluation::fails() const { return std::ranges::any_of(judgements, &Judgement::fails); }

Evaluation judge(const TestCase& test, std::vector<Observation> observations, const Policy& policy,
                 Precision precision) {
  ReferenceValues reference(test, precision, policy.samples);
  return judge(test, std::move(observations), policy, reference);
}

Evaluation judge(const TestCase& test, std::vector<Observation> observations, const Policy& policy,
                 ReferenceValues& reference) {
  Evaluation evaluation{.observations = std::move(observations),
                        .judgements = std::vector<Judgement>(policy.targets.size()),
                        .plan = test.drawn.plan(),
                        .elements = test.drawn.elements(),
                        .large_elements = test.variation ? test.variation->device_elements : 0};
  reference.observe(evaluation.observations);
  // A near miss is invalid on purpose, so only its ending and its writes are judged.
  const bool has_right_answer = evaluation.plan != Plan::kNearMiss;
  const auto is_spare_control = [&](std::size_t i) {
    return policy.has_control && i + 1 == policy.targets.size() && !evaluation.judgements.front().fails();
  };
  std::vector<Witness> witnesses;
  for (const TargetInfo* target : policy.targets) {
    Judgement& judgement = evaluation.judgements[witnesses.size()];
    witnesses.push_back(
        {test, policy, reference, target->profile, evaluation.observations[witnesses.size()]});
    if (is_spare_control(witnesses.size() - 1)) continue;
    // Only the library's own APIs must accept a tensor that has no memory.
    const bool must_survive =
        test.drawn.twin.relation != Relation::kMeta || test.binding().api.starts_with(target->api_prefix);
    if (policy.uses(OracleName::kCrash) && must_survive) judge_ending(witnesses.back(), judgement);
    if (policy.uses(OracleName::kMemory)) judge_memory(witnesses.back(), judgement);
    if (has_right_answer && witnesses.back().returned() != nullptr) judge_result(witnesses.back(), judgement);
  }
  if (has_right_answer && policy.uses(OracleName::kDifferential))
    judge_peers(witnesses, evaluation.judgements);
  const bool measures =
      has_right_answer && (policy.measures_accuracy || (policy.has_sides() && !evaluation.is_unanimous()));
  for (std::size_t i = 0; i < witnesses.size(); ++i) {
    judge_lost_call(witnesses[i], *policy.targets[i], evaluation.judgements[i]);
    if (measures)
      evaluation.accuracies.push_back(is_spare_control(i) ? Accuracy{}
                                                          : accuracy_of(test, evaluation.observations[i],
                                                                        witnesses[i].profile, reference));
  }
  return evaluation;
}

}  // namespace ulpfuzz
