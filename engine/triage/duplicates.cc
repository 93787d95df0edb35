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

// Returns the group of each finding, as the index of the group's first member.
std::vector<std::size_t> groups_of(const std::vector<Clues>& all) {
  std::vector<std::size_t> groups;
  std::vector<std::size_t> candidates;
  for (const Clues& clues : all) {
    const auto like = std::ranges::find_if(candidates, [&](std::size_t each) {
      return clues.repeats(all[each]) || clues.inherits_from(all[each]);
    });
    const std::size_t own = groups.size();
    const bool is_first = like == candidates.end();
    groups.push_back(is_first ? own : groups[*like]);
    // A caller that only inherits a fault says nothing of its own variants and callers.
    if (is_first || (clues.repeats(all[*like]) && !is_secondhand(clues.finding()))) candidates.push_back(own);
  }
  return groups;
}

// Each group joins at most one other, so a call that runs two faulty routines does not make them one cause.
void join_groups(const std::vector<Clues>& all, bool (Clues::*are_alike)(const Clues&) const,
                 std::vector<std::size_t>& groups) {
  const std::vector<std::size_t> before = groups;
  for (std::size_t first = 0; first < all.size(); ++first) {
    if (before[first] != first) continue;
    for (std::size_t other = 0; other < all.size(); ++other) {
      if (groups[other] == groups[first] || !(all[first].*are_alike)(all[other])) continue;
      const std::size_t later = std::max(groups[first], groups[other]);
      const std::size_t earlier = std::min(groups[first], groups[other]);
      std::ranges::replace(groups, later, earlier);
      break;
    }
  }
}

// Whether a member of a group should stand for it in place of an earlier member, whose rank is as urgent.
bool leads_better(const Finding& member, const Finding& leader) {
  return member.rank == leader.rank && member.rank <= Rank::kWrong && is_plainer(member, leader);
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
  const std::vector<Clues> all = clues_to_group(findings);
  std::vector<std::size_t> groups = groups_of(all);
  join_groups(all, &Clues::reaches_blocks_of, groups);
  join_groups(all, &Clues::is_relative_of, groups);
  std::vector<const Finding*> leaders(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Finding*& leader = leaders[groups[i]];
    if (leader == nullptr || leads_better(all[i].finding(), *leader)) leader = &all[i].finding();
  }
  Duplicates duplicates;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (leaders[groups[i]] != &all[i].finding()) duplicates[&all[i].finding()] = leaders[groups[i]];
  }
  return duplicates;
}

}  // namespace ulpfuzz
