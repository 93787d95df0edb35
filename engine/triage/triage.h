// Decides which of a campaign's many failures to investigate, and groups them into findings.
#pragma once

#include <map>
#include <mutex>

#include "engine/triage/excused_errors.h"
#include "engine/triage/investigation.h"

namespace ulpfuzz {

// Shared between jobs. Each brings its own examiner, and investigates outside the lock.
class Triage {
 public:
  // Besides its findings.
  struct Memory {
    std::map<std::string, std::int64_t> sightings;
    // Of failures that were not investigated too, so that a known slight error cannot hide a large one.
    std::map<std::string, Wide> worst_ulps;
  };
  // The calls that the failing worker made before. Asked for only where a death does not repeat alone.
  using Past = std::function<History()>;

  // Of the finding that a failure became or joined. Empty where it did not repeat.
  using Id = std::optional<std::string>;

  Triage(const Generator& generator, std::vector<const Binding*> bindings)
      : generator_(generator), bindings_(std::move(bindings)) {}

  // Call it for every trial of the search, failing or not: their cost is what pays for investigations.
  // `is_last` passes over all but symptoms never seen before.
  void consider(const Trial& trial, const Exam& exam, Examiner& examiner, bool is_last, const Past& past);

  // Investigates each failure of a trial that was picked for failing, whatever it costs.
  Id insist(const Trial& trial, const Exam& exam, Examiner& examiner);

  // In the order found.
  [[nodiscard]] std::vector<Finding> findings() const;
  // Failures that did not repeat in a fresh process or at the higher precision.
  [[nodiscard]] std::int64_t unconfirmed() const;

  // Failures that would have failed the run, and that became no finding: the API, and why.
  using Unsettled = std::set<std::pair<std::string, std::string>>;
  [[nodiscard]] Unsettled unsettled() const;

  // Before its first finding: keeps its ids apart from those of another library in the same report.
  void set_id_salt(std::string salt) { id_salt_ = std::move(salt); }
  // Before its first finding: whether the user has narrowed the campaign to some APIs.
  void set_has_chosen_apis(bool has_chosen) { has_chosen_apis_ = has_chosen; }
  // In seconds, for when each finding was found.
  void set_clock(std::function<double()> clock) { clock_ = std::move(clock); }

  [[nodiscard]] Memory memory() const;
  // Before its first trial.
  void recall(Memory memory, std::vector<Finding> findings);

 private:
  bool is_worth_it(const Trial& trial, const Exam& exam, const Verdict& verdict, const Examiner& examiner,
                   bool is_last);
  void consider_failure(const Failure& failure, Examiner& examiner, bool is_last, const Past& past);
  void leave_unsettled(const Failure& failure, const Examiner& examiner, std::string reason);
  void consider_chain(const Failure& chain, Examiner& examiner, bool is_last);
  Id investigate(const Failure& failure, Examiner& examiner, const Past& past = {});
  std::optional<Failure> confirm(const Failure& failure, const Failure& shrunk, Investigation& investigation,
                                 const Past& past);
  Id record(const Failure& failure, Investigation& investigation, Examiner& examiner, const Past& past);
  // Adds the APIs and dtypes of `seen` to the finding with this cause, if there is one. The lock is held.
  Id join(const Failure& shrunk, TargetSet targets, const std::string& cause, const Finding& seen);

  const Generator& generator_;
  std::vector<const Binding*> bindings_;

  std::string id_salt_;
  bool has_chosen_apis_ = true;
  std::function<double()> clock_;
  mutable std::mutex mutex_;
  std::vector<Finding> findings_;
  std::map<std::string, TargetSet> taken_ids_;
  Memory seen_;
  // The ops whose failures are being investigated, or were when a job was stopped.
  std::multiset<std::string> open_;
  // For each op, what investigations may still spend.
  std::map<const Op*, Cost> credit_;
  // The same for all suspects. It starts with enough for a brief campaign.
  Cost suspect_credit_ = 1'000'000;
  // And for shortening chains, most of which turn out to hold one step with a known fault.
  Cost chain_credit_ = 3'000'000;
  // And for deaths that do not repeat alone.
  Cost history_credit_ = 10'000'000;
  std::int64_t unconfirmed_ = 0;
  Unsettled unsettled_;
  ExcusedErrors excused_;
};

}  // namespace ulpfuzz
