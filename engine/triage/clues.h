// Weighs the evidence that two findings have one cause.
#pragma once

#include <map>
#include "engine/triage/name_words.h"
#include "engine/triage/urgency.h"

namespace ulpfuzz {

// A misuse that was made from another call, by an edit or after earlier calls, may only show that call's bug.
bool is_secondhand(const Finding& finding);

// Whether some dtypes of the two findings are of one class, which a library usually compiles from one source.
bool share_kernels(const Finding& a, const Finding& b);

// Holds what is compared of one finding, which must outlive this.
class Clues {
 public:
  // `telling_blocks` are the finding's blocks, without those that unrelated findings reach too.
  Clues(const Finding& finding, std::vector<std::uint64_t> telling_blocks);

  [[nodiscard]] const Finding& finding() const { return *finding_; }

  // Whether this finding is a like of `other`, which must be at least as urgent.
  [[nodiscard]] bool repeats(const Clues& other) const;
  // Whether this call fails as it would by running the faulty operator of `other`, as `lu` runs `tril`.
  [[nodiscard]] bool inherits_from(const Clues& other) const;
  // Whether this call fails as `other` does, and reaches the blocks that set `other` apart from its passing
  // neighbours. Those blocks hold the fault or lead to it, and a caller of the faulty routine reaches more.
  [[nodiscard]] bool reaches_blocks_of(const Clues& other) const;
  // Whether the two calls are related by name or by what they run, and fail too much alike for chance.
  [[nodiscard]] bool is_relative_of(const Clues& other) const;

 private:
  [[nodiscard]] bool has_fingerprint_of(const Clues& other) const;
  [[nodiscard]] bool errs_exactly_as(const Clues& other) const;
  [[nodiscard]] bool shares_unstable_code_with(const Clues& other) const;
  [[nodiscard]] bool is_comparable_with(const Clues& other) const;
  [[nodiscard]] bool repeats_as_misuse(const Clues& other) const;
  [[nodiscard]] bool shares_function_with(const Clues& other) const;
  [[nodiscard]] bool shares_entry_point_with(const Clues& other) const;
  [[nodiscard]] bool has_other_mode_than(const Clues& other) const;
  [[nodiscard]] bool is_variant_of(const Clues& other) const;
  [[nodiscard]] bool fails_as_variant_of(const Clues& other) const;
  [[nodiscard]] bool has_symptom_of_variant(const Clues& other) const;
  [[nodiscard]] bool is_sibling_of(const Clues& other) const;
  [[nodiscard]] bool has_trigger_of(const Clues& other) const;
  [[nodiscard]] bool has_harm_of(const Clues& other) const;

  const Finding* finding_;
  std::vector<std::uint64_t> blocks_;
  Harm harm_;
  std::string fingerprint_;
  Trigger trigger_;
  NameWords op_words_;
  std::set<NameWords> functions_;
  // Maps each argument that is a word, such as a mode or a method, to its value.
  std::map<std::string, std::string> modes_;
  // The call is an operator of its own, and not only a composite of others.
  bool is_operator_;
};

}  // namespace ulpfuzz
