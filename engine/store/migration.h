// Upgrades what earlier releases wrote to the current form, before any reader sees it.
//
// An upgrade happens in memory, so reading changes no file. A resumed database takes the current format in
// the transaction of its next save. Saved cases need no upgrade, since formats 2 to 4 only added optional
// keys, and format 5 a shorter form for a tensor that repeats.
#pragma once

#include "engine/store/database.h"
#include "engine/store/json_text.h"

namespace ulpfuzz {

// Adds the keys that report.json has gained. A current report stays as it is.
void upgrade_report(OrderedJson& report);

// Works like Database::read, but gives each row of JSON in the current form.
void read_upgraded(const Database& database, Table table, const std::function<void(const Row&)>& take);

}  // namespace ulpfuzz
