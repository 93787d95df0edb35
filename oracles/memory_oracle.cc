#include "oracles/oracle.h"

namespace ulpfuzz {
namespace {

class MemoryOracle : public Oracle {
 public:
  [[nodiscard]] bool needs_valid_call() const override { return false; }

  void judge(const Evidence& evidence, std::vector<Judgement>& judgements) const override {
    for (std::size_t i = 0; i < judgements.size(); ++i) {
      const auto* returned = std::get_if<Returned>(&evidence.observations[i]);
      if (returned == nullptr) continue;
      for (const Damage& damage : returned->damage) {
        // Nothing says which of its inputs such a call may change.
        if (damage.is_inside_tensor && evidence.trial.call.is_speculative) continue;
        const Symptom symptom = damage.is_inside_tensor ? Symptom::kChangedInput : Symptom::kStrayWrite;
        const std::string& name = evidence.trial.call.buffers[damage.buffer].name;
        judgements[i].add({Fit::kFail, OracleName::kMemory, symptom, name, damage.buffer, {damage.position}});
      }
    }
  }
};

}  // namespace

std::unique_ptr<Oracle> memory_oracle() { return std::make_unique<MemoryOracle>(); }

}  // namespace ulpfuzz
