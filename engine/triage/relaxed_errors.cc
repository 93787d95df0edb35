#include "engine/triage/relaxed_errors.h"

#include <fmt/format.h>

#include "engine/triage/failure.h"

namespace ulpfuzz {
namespace {

// A sound kernel is grossly off on the rare draw that is ill-conditioned. The benchmark's sound kernels are
// off on fewer than 1 draw in 1,000.
constexpr std::int64_t kFewestCallsPerGross = 200;
constexpr std::int64_t kFewestGross = 5;

}  // namespace

void RelaxedErrors::count(const TestCase& test, const Evaluation& evaluation,
                          const std::vector<const TargetInfo*>& targets) {
  Counts& counts = counts_[{test.binding().api, test.drawn.dtype(), !test.drawn.derivatives.empty()}];
  ++counts.calls;
  for (std::size_t i = 0; i < evaluation.judgements.size(); ++i) {
    const Judgement& judgement = evaluation.judgements[i];
    if (!judgement.is_inconclusive || judgement.verdicts.empty() || judgement.fails()) continue;
    // At the ends of the range, sound kernels overflow in ways that their references do not.
    if (extremities_of(test, judgement.verdicts.front(), targets[i]->profile).most() != Extremity::kOrdinary)
      continue;
    ++counts.gross;
    return;
  }
}

std::set<std::pair<std::string, std::string>> RelaxedErrors::too_many() const {
  std::set<std::pair<std::string, std::string>> found;
  for (const auto& [key, counts] : counts_) {
    const auto& [api, dtype, is_derivative] = key;
    if (counts.gross < kFewestGross || counts.gross * kFewestCallsPerGross <= counts.calls) continue;
    found.emplace(
        api,
        fmt::format("{} of {} {} in {} are grossly off, which only a relaxation admits; see the suspects",
                    counts.gross, counts.calls, is_derivative ? "gradients" : "results", name_of(dtype)));
  }
  return found;
}

}  // namespace ulpfuzz
