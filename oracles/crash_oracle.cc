#include <fmt/format.h>

#include "oracles/oracle.h"

namespace ulpfuzz {
namespace {

class CrashOracle : public Oracle {
 public:
  [[nodiscard]] bool needs_valid_call() const override { return false; }

  void judge(const Evidence& evidence, std::vector<Judgement>& judgements) const override {
    for (std::size_t i = 0; i < judgements.size(); ++i) {
      // A user's own kernel has not promised to take a tensor that has no memory.
      const bool is_foreign = !evidence.trial.binding().api.starts_with(evidence.targets[i]->api_prefix);
      if (is_foreign && evidence.trial.drawn.twin.relation == Relation::kMeta) continue;
      const Observation& observation = evidence.observations[i];
      const auto fail = [&](Symptom symptom, std::string detail) {
        judgements[i].add({Fit::kFail, OracleName::kCrash, symptom, std::move(detail)});
      };
      if (const auto* crashed = std::get_if<Crashed>(&observation)) {
        const std::string said = crashed->last_words.empty() ? "" : fmt::format(" ({})", crashed->last_words);
        fail(crashed->cause == kOutOfMemory ? Symptom::kRunsOutOfMemory : Symptom::kKilled,
             crashed->cause + said);
      } else if (const auto* hung = std::get_if<TimedOut>(&observation)) {
        fail(Symptom::kHang, fmt::format("{:g}", hung->seconds));
      } else if (const auto* raised = std::get_if<Raised>(&observation);
                 raised != nullptr && raised->is_internal_assert) {
        fail(Symptom::kAssert, raised->message);
      }
    }
  }
};

}  // namespace

std::unique_ptr<Oracle> crash_oracle() { return std::make_unique<CrashOracle>(); }

}  // namespace ulpfuzz
