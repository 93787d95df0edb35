#include "oracles/oracle.h"
#include "oracles/twins.h"

namespace ulpfuzz {
namespace {

class MetamorphicOracle : public Oracle {
 public:
  void judge(const Evidence& evidence, std::vector<Judgement>& judgements) const override {
    if (!evidence.trial.drawn.derivatives.empty()) return;
    for (std::size_t i = 0; i < judgements.size(); ++i) {
      const auto* returned = std::get_if<Returned>(&evidence.observations[i]);
      if (returned == nullptr) continue;
      const Profile& profile = evidence.targets[i]->profile;
      const bool was_looked_at = judgements[i].elements > 0;
      judge_twin(evidence.trial, *returned, profile, evidence.truth, judgements[i]);
      if (!was_looked_at) judge_checks(evidence.trial, *returned, profile, evidence.truth, judgements[i]);
    }
  }
};

}  // namespace

std::unique_ptr<Oracle> metamorphic_oracle() { return std::make_unique<MetamorphicOracle>(); }

}  // namespace ulpfuzz
