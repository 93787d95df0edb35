// What came of each call that a script made.
#pragma once

#include "engine/record/recording.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

struct CallVerdict {
  std::string target;
  std::string api;
  // The call as Python, with its tensors.
  std::string call;
  // The tensor that it is the gradient by, if it is one.
  std::string gradient_by;
  std::vector<std::string> sources;
  // How often the script made it.
  std::int64_t count = 1;
  // docs/upgrades.md and docs/judge.md list the words.
  std::string verdict;
  std::string reason;
  // Whether a reference decided it.
  bool is_judged = false;
  bool is_sampled = false;
  // The one nearest to its bound, or furthest past it.
  std::optional<ElementFigures> element;
  std::string finding;
  // The name of its gap, if it computed something that nothing decided.
  std::string gap;
};

struct ScriptReport {
  std::vector<CallVerdict> calls;
  std::vector<PassedOver> passed_over;
  // Sentences about the script as a whole.
  std::vector<std::string> notes;
};

std::string notes_text(const ScriptReport& script);

}  // namespace ulpfuzz
