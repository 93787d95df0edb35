// Every failure becomes a finding here: it is shrunk, deduplicated, confirmed, ranked and reproduced.
#pragma once

#include <functional>
#include "engine/triage/investigation.h"
#include "engine/triage/relaxed_errors.h"
#include "engine/triage/throttle.h"

namespace ulpfuzz {

// Describes a failure whose case a user or a file has given, and which the finding therefore shows unchanged.
struct AsGiven {
  // False where the failure has been seen in a fresh process already, or in the user's own run.
  bool needs_confirming = false;
  // Cases that the generator can draw. The first that fails in the same way is shrunk for the signature, so
  // that the finding has the id which a search would give it.
  std::vector<TestCase> lookalikes;
  // False where the case is much larger than its bug needs, and there is no lookalike.
  bool has_settled_trigger = true;
  // The id of the finding that the case was saved for. The new finding keeps this id.
  std::string saved_as;
  // Returns the case to save for a new finding, or null. Without this, a case is saved unless it was
  // recorded.
  std::function<std::shared_ptr<const TestCase>()> case_to_save;
  // The API as a script spells it, and the script's lines that made the call.
  std::string api;
  std::vector<std::string> sources;
  // A whole script, which is the reproducer where it failed outside any recorded call.
  std::string script;
};

// Jobs share one triage. Each brings its own executor, and investigates outside the lock.
class Triage {
 public:
  using Memory = Throttle::Memory;
  // Returns the calls that the failing worker made before. It is asked only where a crash does not repeat
  // alone.
  using Past = std::function<History()>;
  // Names the finding that a failure became or joined. It is empty where the failure did not repeat.
  using Id = std::optional<std::string>;
  // Each item has an API, and says why a failure of that API that would have failed the run is not a finding.
  using Unsettled = std::set<std::pair<std::string, std::string>>;

  // Shrinking may move a case to any of `bindings`.
  explicit Triage(const Generator& generator, std::vector<const Binding*> bindings = {})
      : generator_(generator), bindings_(std::move(bindings)) {}

  // Triages a failure of a drawn case, whatever that costs. The finding shows the smallest case.
  Id triage(const Failure& failure, Executor& executor, const Past& past = {});
  Id triage(const Failure& failure, Executor& executor, const AsGiven& given);
  // Triages the failures of a search's case that the throttle admits. It must be called for every case, since
  // the cost of the cases pays for investigations. With `is_last`, only new symptoms are triaged. Returns
  // the findings above `suspect` that the case gave and that no earlier case had.
  std::vector<Finding> consider(const TestCase& test, const Evaluation& evaluation, Executor& executor,
                                bool is_last, const Past& past);

  // Takes a finding that is already shrunk, deduplicated and confirmed, as a generated program's is.
  void add(Finding finding);

  // Returns the findings in the order found.
  [[nodiscard]] std::vector<Finding> findings() const;
  // Counts the failures that did not repeat in a fresh process, or at the higher precision.
  [[nodiscard]] std::int64_t unconfirmed() const;
  [[nodiscard]] Unsettled unsettled() const;
  [[nodiscard]] Memory memory() const { return throttle_.memory(); }

  // The remaining public methods must be called before the first failure. Two libraries can write to one
  // report, so `share_ids_with` keeps the ids of their findings distinct.
  void share_ids_with(const Triage& other) { ids_ = other.ids_; }
  // Unless the user chose the APIs, a disagreement that no formula backs is only a suspect.
  void set_has_chosen_apis(bool has_chosen) { has_chosen_apis_ = has_chosen; }
  // The clock gives the seconds at which each finding is found.
  void set_clock(std::function<double()> clock) { clock_ = std::move(clock); }
  void recall(Memory memory, std::vector<Finding> findings);
  // Takes over findings that were made earlier, so that their bugs are not reported again.
  void adopt(std::vector<Finding> findings);

 private:
  struct Ids {
    std::mutex mutex;
    std::set<std::string> taken;
  };

  // The throttle counts an op's own failures with those of a narrowing, which are far more. So the first
  // failure of each kind that a narrowing of the op does not explain is investigated in any case.
  bool is_first_beside_narrowing(const TestCase& test, const Verdict& verdict, const Profile& profile);
  Id consider_chain(const Failure& chain, Executor& executor, bool is_last);
  Id shrink_and_record(const Failure& failure, Investigation& investigation, Executor& executor,
                       const Past& past);
  std::optional<Failure> confirm(const Failure& failure, const Failure& shrunk, Investigation& investigation,
                                 const Past& past);
  void note_unconfirmed(const Failure& failure, Investigation& investigation, const Policy& policy);
  Signature shrunk_signature(const Failure& failure, const Finding& described,
                             const std::vector<TestCase>& lookalikes, Executor& executor);
  // Gives a described failure its id, its reproducer and its final rank.
  void complete(Finding& finding, const Failure& failure, Executor& executor, const std::string& script = "");
  // Returns the finding that `seen` belongs to, or null. The caller must hold the lock.
  Finding* earlier_like(const Finding& seen);
  // Adds the APIs and dtypes of `seen` to its finding. If it has none and `keeps` is set, `seen` becomes one.
  Id join(const Finding& seen, bool keeps);
  void leave_unsettled(const Failure& failure, const Policy& policy, std::string reason);

  const Generator& generator_;
  std::vector<const Binding*> bindings_;
  bool has_chosen_apis_ = true;
  std::function<double()> clock_;
  std::shared_ptr<Ids> ids_ = std::make_shared<Ids>();
  Throttle throttle_;
  mutable std::mutex mutex_;
  std::vector<Finding> findings_;
  // Maps each id that `AsGiven::saved_as` has named to the indices of the findings that its cases gave.
  std::multimap<std::string, std::size_t> by_saved_id_;
  // Maps the id that a given failure has unshrunk, and its targets, to the signature of its lookalike.
  std::map<std::pair<std::string, TargetSet>, Signature> shrunk_signatures_;
  // The ids of the findings that `consider` has returned, or that were adopted.
  std::set<std::string> announced_;
  std::set<std::string> seen_beside_narrowing_;
  std::int64_t unconfirmed_ = 0;
  Unsettled unsettled_;
  RelaxedErrors relaxed_errors_;
};

}  // namespace ulpfuzz
