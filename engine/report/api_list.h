// What `ulpfuzz apis` prints.
#pragma once

#include "engine/learn/survey.h"
#include "engine/spec/op.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

struct ApiRow {
  std::string api;
  // Null for an undescribed API.
  const Op* op = nullptr;
  // "description", or what the learner starts from.
  std::string_view source;
  std::vector<std::string_view> oracles;
};

// One for each API and op, by API, and then in the order declared.
std::vector<ApiRow> api_rows(const std::vector<const Binding*>& described,
                             const std::vector<Surveyed>& undescribed, const Dialect& dialect);

// One object for each API, with its first op.
std::string apis_json(const std::vector<ApiRow>& rows);
std::string apis_text(const std::vector<ApiRow>& rows);

}  // namespace ulpfuzz
