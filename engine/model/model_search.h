// Shares a session's budget between the searches of all its targets.
#pragma once

#include "engine/model/session.h"

namespace ulpfuzz::model {

// Leaves the findings, the figures and the gaps in the session's results.
void search_model(Session& session);

}  // namespace ulpfuzz::model
