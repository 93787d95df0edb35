// A finding as report.json and the campaign's database hold it, without its files.
#pragma once

#include "engine/store/json_text.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

OrderedJson finding_json(const Finding& finding);
// Throws for one that is incomplete. Reports of earlier releases lack some keys.
Finding finding_in(const OrderedJson& json);

}  // namespace ulpfuzz
