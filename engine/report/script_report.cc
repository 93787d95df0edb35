#include "engine/report/script_report.h"

#include <fmt/format.h>

namespace ulpfuzz {

std::string notes_text(const ScriptReport& script) {
  std::string text;
  for (const std::string& note : script.notes) text += fmt::format("Note: {}.\n", note);
  return text;
}

}  // namespace ulpfuzz
