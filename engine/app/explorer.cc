#include "engine/app/explorer.h"

#include <algorithm>

namespace ulpfuzz {
namespace {

// Of what described APIs cost, which alone have a reference.
constexpr double kMostLearnedShare = 0.6;
// Until every API has been learned, that gets this many times the cost of fuzzing the others.
constexpr Cost kLearningFactor = 4;
// Where forms are compiled, each of these calls pays for its own.
constexpr double kFormThrift = 4;
constexpr double kNearMissesPerCall = 0.08;
// A near miss counts as one more for each of these that it costs, as when it ends its worker.
constexpr double kCostOfOneMiss = 2500;
constexpr Cost kExperimentCost = 200;
constexpr std::size_t kFewApis = 10;

Generator with_odds(Generator generator, std::vector<double> plan_odds) {
  generator.plan_odds = std::move(plan_odds);
  return generator;
}

double learned_share(const std::vector<const Binding*>& described, std::size_t undescribed) {
  std::set<const Op*> ops;
  for (const Binding* binding : described) ops.insert(binding->op);
  return std::min(kMostLearnedShare,
                  0.5 * static_cast<double>(undescribed) / static_cast<double>(ops.size() + 1));
}

WorkerRole in_scratch_folder(WorkerRole role, bool is_needed) {
  if (!is_needed) return role;
  role.folder = cache_folder() / "scratch";
  std::error_code shown_by_the_worker;
  std::filesystem::create_directory(role.folder, shown_by_the_worker);
  return role;
}

}  // namespace

Explorer::Explorer(const Workbench& workbench, const std::vector<const Binding*>& described,
                   Curriculum& curriculum, Guide& guide, const WorkerRole& role, std::uint64_t seed,
                   Services services)
    : workbench_(workbench),
      curriculum_(curriculum),
      services_(std::move(services)),
      examiner_(workbench.make_examiner(in_scratch_folder(role, !curriculum.apis().empty()))),
      triage_examiner_(
          workbench.make_examiner(in_scratch_folder({{}, role.ordinal}, !curriculum.apis().empty()))),
      // Only a twin or another target can judge their values.
      learned_generator_(
          with_odds(workbench.generator(), {0.4, 0, workbench.uses(OracleName::kMetamorphic) ? 0.6 : 0, 0})),
      miss_generator_(with_odds(workbench.generator(), {0, 0, 0, 0, 1})),
      learned_(learned_generator_, {}, seed, &guide),
      misses_(miss_generator_, {}, seed + 1),
      minds_clock_(!guide.must_repeat() && curriculum.apis().size() > kFewApis),
      share_(learned_share(described, curriculum.apis().size()) /
             (examiner_->form_cost() > 0 ? kFormThrift : 1)) {
  miss_generator_.max_elements = std::min(miss_generator_.max_elements, kLongestShort);
  for (const Binding* binding : described) {
    if (workbench.takes_near_misses(*binding)) misses_.add(*binding);
  }
}

void Explorer::keep_pace(const std::vector<Exam>& exams) {
  for (const Exam& exam : exams) credit_ += share_ * static_cast<double>(exam.cost);
  miss_credit_ += kNearMissesPerCall * static_cast<double>(exams.size());
  while (credit_ > 0 && !services_.must_stop()) {
    const Cost cost = explore();
    credit_ = cost == 0 ? 0 : credit_ - static_cast<double>(cost);
  }
  try_near_misses();
}

void Explorer::run_alone() {
  while (!services_.must_stop() && explore() > 0) try_near_misses();
}

Cost Explorer::explore() {
  adopt_learned();
  const Cost learning = learning_debt_ <= 0 ? learn() : 0;
  const Cost fuzzing = learning > 0 ? 0 : fuzz_learned();
  return learning + fuzzing > 0 ? learning + fuzzing : learn();
}

void Explorer::adopt_learned() {
  for (const Binding* binding : curriculum_.learned_since(adopted_)) {
    ++adopted_;
    learned_.add(*binding);
    if (workbench_.takes_near_misses(*binding)) misses_.add(*binding);
  }
}

Cost Explorer::learn() {
  const Surveyed* api = curriculum_.take();
  if (api == nullptr) return 0;
  Lab lab(examiner_->target(workbench_.newest_target()), learned_generator_.dialect(), minds_clock_);
  const Lesson lesson = learn_api(*api, lab);
  curriculum_.add(api->api, lesson.descriptions);
  services_.note_lesson(*api, lesson, lab);
  const Cost cost = (lab.experiments + 1) * (kExperimentCost + examiner_->form_cost() / 2) +
                    lab.deaths * examiner_->start_cost();
  learning_debt_ += cost;
  return cost;
}

Cost Explorer::fuzz_learned() {
  Cost cost = 0;
  for (const Exam& exam : services_.run_batch(learned_, *examiner_, *triage_examiner_)) {
    cost += exam.cost;
    miss_credit_ += kNearMissesPerCall;
  }
  learning_debt_ -= kLearningFactor * cost;
  return cost;
}

void Explorer::try_near_misses() {
  // A whole batch is earned before it is run, so the share holds at every moment.
  if (miss_credit_ < kBatchTrials || services_.must_stop()) return;
  const std::vector<Exam> exams = services_.run_batch(misses_, *examiner_, *triage_examiner_);
  for (const Exam& exam : exams) miss_credit_ -= 1 + static_cast<double>(exam.cost) / kCostOfOneMiss;
  if (exams.empty()) miss_credit_ = 0;
}

}  // namespace ulpfuzz
