// What `ulpfuzz apis` prints.
#pragma once

#include "core/spec/op.h"
#include "engine/learn/survey.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

struct ApiRow {
  std::string api;
  // The op is null for an undescribed API.
  const Op* op = nullptr;
  // This is "description", or names what the learner starts from.
  std::string_view source;
  std::vector<std::string_view> oracles;
};

// Returns one row for each API and op, sorted by API and then in the order declared.
std::vector<ApiRow> api_rows(const std::vector<const Binding*>& described,
                             const std::vector<Surveyed>& surveyed, const Dialect& dialect);

// Renders one object for each API, with its first op.
std::string apis_json(const std::vector<ApiRow>& rows);
std::string apis_text(const std::vector<ApiRow>& rows);

}  // namespace ulpfuzz
