// One job's calls that nothing says are valid: experiments on undescribed APIs, cases of what they taught,
// and near misses. Any of them may corrupt its process, so they have workers of their own.
#pragma once

#include "engine/app/workbench.h"
#include "engine/learn/curriculum.h"
#include "engine/search/scheduler.h"

namespace ulpfuzz {

class Explorer {
 public:
  // What the campaign does for it.
  struct Services {
    // Draws and examines one batch, and triages it with the second examiner. Empty once the calls have run
    // out.
    std::function<std::vector<Exam>(Scheduler&, Examiner&, Examiner&)> run_batch;
    std::function<void(const Surveyed&, const Lesson&, const Lab&)> note_lesson;
    std::function<bool()> must_stop;
  };

  Explorer(const Workbench& workbench, const std::vector<const Binding*>& described, Curriculum& curriculum,
           Guide& guide, const WorkerRole& role, std::uint64_t seed, Services services);

  // Spends its share beside these exams of described APIs.
  void keep_pace(const std::vector<Exam>& exams);
  // For a campaign with no described API. Returns when there is nothing left to do.
  void run_alone();

 private:
  // Each returns what it cost, which is 0 where there was nothing to do.
  Cost explore();
  Cost learn();
  Cost fuzz_learned();
  void try_near_misses();
  void adopt_learned();

  const Workbench& workbench_;
  Curriculum& curriculum_;
  Services services_;
  std::unique_ptr<Examiner> examiner_;
  std::unique_ptr<Examiner> triage_examiner_;
  Generator learned_generator_;
  Generator miss_generator_;
  Scheduler learned_;
  Scheduler misses_;
  std::size_t adopted_ = 0;
  // With few APIs, a slow one is worth its time.
  bool minds_clock_;
  double share_;
  double credit_ = 0;
  // What learning has cost beyond its share.
  Cost learning_debt_ = 0;
  // In calls.
  double miss_credit_ = 0;
};

}  // namespace ulpfuzz
