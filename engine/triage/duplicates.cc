#include "engine/triage/duplicates.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "engine/triage/clues.h"

namespace ulpfuzz {
namespace {

bool is_plain_call(const std::string& relation) {
  const auto* row = std::ranges::find(kRelations, relation, &RelationKind::name);
  return row != kRelations.end() && row->has(RelationKind::kPlainCall);
}

bool is_equal(const Signature& a, const Signature& b) {
  return static_cast<const Manifestation&>(a) == b && a.trigger == b.trigger;
}

// Returns the clues of the findings that can be grouped, with an operator before those built from it,
// and an op before its variants, whose names are longer.
std::vector<Clues> clues_to_group(const std::vector<Finding>& findings) {
  std::vector<const Finding*> ordered = by_urgency(findings);
  // A known finding is not listed, so no duplicate can be listed under it.
  std::erase_if(ordered, [](const Finding* each) { return each->rank == Rank::kSuspect || each->known; });
  std::ranges::stable_sort(ordered, {}, [](const Finding* each) {
    return std::tuple(is_secondhand(*each), each->rank, each->trace.operators.size(),
                      each->signature.op.size());
  });
  // One fault does one kind of harm, so a block that leads to two kinds is code that many kernels share.
  std::unordered_map<std::uint64_t, std::set<Harm>> harms;
  for (const Finding& finding : findings) {
    const Harm harm = harm_of(finding);
    for (const std::uint64_t block : finding.trace.blocks) harms[block].insert(harm);
  }
  std::vector<Clues> clues;
  for (const Finding* finding : ordered) {
    std::vector<std::uint64_t> blocks = finding->trace.blocks;
    std::erase_if(blocks, [&](std::uint64_t block) { return harms.at(block).size() > 1; });
    clues.emplace_back(*finding, std::move(blocks));
  }
  return clues;
}

// Puts each group under its plainest member, among those of its most urgent rank.
Duplicates under_plainest(const std::vector<std::vector<const Finding*>>& groups) {
  Duplicates duplicates;
  for (const std::vector<const Finding*>& group : groups) {
    const Finding* leader = group.front();
    for (const Finding* each : group) {
      if (each->rank == leader->rank && each->rank <= Rank::kWrong && is_plainer(*each, *leader))
        leader = each;
    }
    for (const Finding* each : group) {
      if (each != leader) duplicates[each] = leader;
    }
  }
  return duplicates;
}

}  // namespace

bool same_cause(const Finding& earlier, const Finding& later) {
  const Signature& a = earlier.signature;
  const Signature& b = later.signature;
  if (a.op != b.op || a.is_suspect != b.is_suspect) return false;
  // If a call raises an exception, its derivatives and twins raise the same one.
  if (a.symptom == Symptom::kRaises && b.symptom == Symptom::kRaises) return a.ending == b.ending;
  if (a.kernel_class != b.kernel_class && !share_kernels(earlier, later)) return false;
  // A twin that is itself a plain call most likely shows the bug that the reference has already shown.
  if (b.oracle == OracleName::kMetamorphic && b.symptom == Symptom::kRelation && is_plain_call(b.relation) &&
      a.oracle == OracleName::kReference && earlier.rank != Rank::kSuspect)
    return true;
  return later.has_settled_trigger ? is_equal(a, b) : static_cast<const Manifestation&>(a) == b;
}

std::string claim_id(const std::string& id, std::set<std::string>& taken) {
  std::string unused = id;
  for (int number = 2; !taken.insert(unused).second; ++number) unused = fmt::format("{}-{}", id, number);
  return unused;
}

Duplicates duplicates_among(const std::vector<Finding>& findings) {
  struct Member {
    const Clues* clues;
    std::size_t group;
  };
  const std::vector<Clues> all = clues_to_group(findings);
  std::vector<std::vector<const Finding*>> groups;
  std::vector<Member> earlier;
  for (const Clues& clues : all) {
    const auto like = std::ranges::find_if(earlier, [&](const Member& each) {
      return clues.repeats(*each.clues) || clues.inherits_from(*each.clues);
    });
    const bool is_first = like == earlier.end();
    const std::size_t group = is_first ? groups.size() : like->group;
    // A caller that only inherits a fault says nothing of its own variants and callers.
    const bool is_candidate = is_first || (clues.repeats(*like->clues) && !is_secondhand(clues.finding()));
    if (is_first) groups.emplace_back();
    groups[group].push_back(&clues.finding());
    if (is_candidate) earlier.push_back({&clues, group});
  }
  return under_plainest(groups);
}

}  // namespace ulpfuzz
