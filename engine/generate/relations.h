// Draws the relations of core/cases/relation.h, and makes the steps that compute their twins.
#pragma once

#include "engine/generate/plan.h"
#include "engine/generate/prepare.h"

namespace ulpfuzz {

// The relations that are drawn for a user's kernel.
std::vector<Relation> relations_for_kernels();
Relation draw_relation(const Op& op, const Preconditions& preconditions, Random& random);
// Draws the parameters of the draft's relation, if it has one. Returns false if the relation does not fit the
// case. `requests` describe the op's own tensors.
bool add_twin(Draft& draft, const std::vector<FillRequest>& requests);

// What a twin is compared with.
struct TwinSubject {
  // The op's call or its derivative, and the formula of what that returns.
  SharedBody function;
  Output output;
  // The function that the twin calls instead, if the relation has one of its own.
  SharedBody other;
};

// These two return false if the relation does not fit the case. The first sets `subject.other` from the plain
// program. The second appends the twin to a program whose one step computes the subject.
bool lower_other_way(TestCase& test, TwinSubject& subject, const Catalog& catalog);
bool add_twin_steps(TestCase& test, const TwinSubject& subject);

}  // namespace ulpfuzz
