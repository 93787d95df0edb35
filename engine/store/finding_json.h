// Converts a finding to and from the JSON in report.json and the database, which omits the finding's files.
#pragma once

#include "engine/store/json_text.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

OrderedJson finding_json(const Finding& finding);
// Throws if the finding is incomplete. Keys that earlier releases did not write are optional.
Finding finding_in(const OrderedJson& json);

// Leaves out the op and the relation, which the finding has keys for.
OrderedJson signature_json(const Signature& signature);

}  // namespace ulpfuzz
