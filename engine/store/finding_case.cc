#include "engine/store/finding_case.h"

#include "core/base/error.h"
#include "engine/store/saved_case.h"

namespace ulpfuzz {

std::string case_text(const Finding& finding) {
  return finding.saved ? case_json(*finding.saved) : finding.saved_text;
}

std::shared_ptr<const TestCase> case_of(const Finding& finding, const Catalog& catalog) {
  try {
    return finding.saved
               ? finding.saved
               : std::make_shared<const TestCase>(parse_case(finding.saved_text, finding.id, catalog));
  } catch (const UserError&) {
    return nullptr;
  }
}

}  // namespace ulpfuzz
