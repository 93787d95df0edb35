// A signature is the typed key of a cause. Every command derives it, and so a finding's id, in the same way.
#pragma once

#include <set>
#include "engine/triage/failure.h"

namespace ulpfuzz {

// The class of inputs that a bug needs. Shrunk values are left out, so that every run gives the same trigger.
struct Trigger {
  Extremity extremity = Extremity::kOrdinary;
  bool is_long = false;
  bool is_inplace = false;
  bool has_out = false;
  bool is_strided = false;

  bool operator==(const Trigger&) const = default;
};

Trigger trigger_of(const TestCase& test, const Verdict& verdict, const Profile& profile);

// A known-findings file names the parts of a trigger by these words. What is not finite is extreme too.
inline constexpr std::array<std::string_view, 6> kConditionNames = {"extreme", "not-finite", "long",
                                                                    "inplace", "out",        "strided"};
std::set<std::string> conditions_of(const Trigger& trigger);
Trigger trigger_with(const std::set<std::string>& conditions);

// A manifestation says what goes wrong, whatever the values. Shrinking does not change it.
struct Manifestation {
  struct Differentiation {
    Derivative::Mode mode = Derivative::Mode::kReverse;
    // The name is empty if the bug does not depend on which input is differentiated.
    std::string input;
    bool operator==(const Differentiation&) const = default;
  };

  std::string op;
  OracleName oracle = OracleName::kReference;
  Symptom symptom = Symptom::kValue;
  bool is_suspect = false;
  // For a relaxed suspect, this id stands for the oracle and the symptom, which keep their defaults.
  std::string relaxation;
  // The key of the test case's variation.
  std::string variation;
  // The ops of a chain's later steps.
  std::vector<std::string> followers;
  std::vector<Differentiation> derivatives;
  // Names the relation, where the result differs from its twin.
  std::string relation;
  // The signal of a crash, or the letters of an exception's message. Digits are dropped as they vary by call.
  std::string ending;
  // If set, the crash needs earlier calls in its process, and `op` names the op of the first call.
  bool needs_history = false;

  bool operator==(const Manifestation&) const = default;
};

Manifestation manifestation_of(const TestCase& test, const Verdict& verdict);

struct Signature : Manifestation {
  // A suspect has no trigger. Nor has a call that may be invalid, as its behaviour depends little on values.
  std::optional<Trigger> trigger;
  // Empty where the cause does not depend on the dtype.
  std::string kernel_class;
  // A fingerprint is text that only one cause gives, in any op: an assert's message, or a wrong value of many
  // digits. Decisions only compare it for equality. Most findings have none.
  std::string fingerprint;
  // The library's name for the op, which starts the id. It is empty where the op's own name does, and in a
  // signature that was read back, whose finding has its id already.
  std::string library_name;
};

Signature signature_of(const TestCase& test, const Verdict& verdict, const Profile& profile);

// A failure with a value that the target's narrower dtype cannot hold has this and that dtype's name for its
// fingerprint.
inline constexpr std::string_view kNarrowedTo = "narrowed to ";

// These keys are hashed, stored and shown, but never parsed.
std::string key_of(const Manifestation& manifestation);
std::string key_of(const Signature& signature);
// Returns an id such as "sinh-3f9a1c". The hash is of the op, and does not depend on `library_name`.
std::string id_of(const Signature& signature);

// Whether a value has so many decimal digits in its dtype that two bugs do not both give it by chance.
bool is_distinctive(Number value, DType dtype);

// A kernel that ignores its output's strides shows any of these symptoms, depending on where its writes land.
inline bool may_be_misplaced_write(Symptom symptom) {
  return symptom == Symptom::kValue || symptom == Symptom::kUnwritten || symptom == Symptom::kStrayWrite;
}

}  // namespace ulpfuzz
