#include "engine/learn/admission.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/program/text.h"
#include "engine/learn/listing.h"

namespace ulpfuzz {
namespace {

// Looking up a name is not a call under test, so --timeout does not apply.
constexpr std::chrono::minutes kAnswerTimeout{2};
constexpr std::array<std::string_view, 4> kStandingWords = {"missing", "unlisted", "function", "layer"};

bool names_only_constants(const Argument& argument, const Dialect& dialect) {
  if (const auto* items = std::get_if<std::vector<Argument>>(&argument.value))
    return std::ranges::all_of(*items,
                               [&](const Argument& each) { return names_only_constants(each, dialect); });
  const auto* named = std::get_if<Named>(&argument.value);
  const auto constants = dialect.recording.find("constants");
  return named == nullptr ||
         (constants != dialect.recording.end() && std::ranges::count(constants->second, named->path) > 0);
}

}  // namespace

Admission::Standing Admission::ask(Target& target, const std::string& api) const {
  const std::string own = target.info().library + "_survey";
  nlohmann::json rules = catalog_.dialect().discovery;
  rules["imports"] = target.info().setup.imports;
  const ScratchFolder scratch;
  const std::filesystem::path answer = scratch.path() / "answer";
  const Observation run = target.run_script(
      fmt::format("import json, pathlib, runpy\nsurvey = runpy.run_path({})['load']({})\n"
                  "pathlib.Path({}).write_text(survey.standing({}, json.loads({})))\n",
                  ulpfuzz::quoted((worker_folder_ / "isolated.py").string()),
                  ulpfuzz::quoted(exists(worker_folder_ / (own + ".py")) ? own : "array_survey"),
                  ulpfuzz::quoted(answer.string()), ulpfuzz::quoted(api), ulpfuzz::quoted(rules.dump())),
      0);
  const std::string word = std::holds_alternative<Returned>(run) ? read_text(answer, 100) : "";
  const auto found = std::ranges::find(kStandingWords, word);
  if (found == kStandingWords.end())
    throw EnvironmentError(fmt::format("target '{}': cannot tell what {} is, since the question {}",
                                       one_line(target.info().name), one_line(api), ending_text(run)));
  return static_cast<Standing>(found - kStandingWords.begin());
}

Admission::Standing Admission::standing_of(const std::string& api) {
  if (const auto known = standings_.find(api); known != standings_.end()) return known->second;
  Standing standing = Standing::kMissing;
  for (std::size_t i = 0; i < servers_.size() && standing <= Standing::kUnlisted; ++i) {
    if (i == workers_.size()) workers_.push_back(std::make_unique<WorkerTarget>(servers_[i], kAnswerTimeout));
    standing = std::max(standing, ask(*workers_[i], api));
  }
  return standings_[api] = standing;
}

void Admission::require(const TestCase& test, const std::string& file) {
  for (const auto& earlier : test.history) require(*earlier, file);
  if (!test.learned) return;
  const std::string& api = test.binding().api;
  const Standing standing = may_discover(api, catalog_.dialect()) ? standing_of(api) : Standing::kUnlisted;
  if (standing == Standing::kUnlisted) refuse_unlisted(file, api);
  if (standing == Standing::kFunction && test.binding().rule->applied)
    refuse_unlisted(file, "the result of " + api);
}

bool Admission::may_replay(const std::string& api, const Step& step) {
  const Dialect& dialect = catalog_.dialect();
  const auto is_plain = [&](const Argument& each) { return names_only_constants(each, dialect); };
  if (!std::ranges::all_of(step.arguments, is_plain) ||
      !std::ranges::all_of(step.keywords, is_plain, &std::pair<std::string, Argument>::second))
    return false;
  if (std::ranges::count(catalog_.bindings(), api, &Binding::api) > 0) return true;
  const std::size_t dot = api.rfind('.');
  if (dot == std::string::npos || !is_listed(api.substr(0, dot), "namespaces", dialect)) return false;
  if (standing_of(api) != Standing::kUnlisted) return may_discover(api, dialect);
  // A recorder sees a library's private helpers too.
  if (api[dot + 1] == '_') return false;
  throw UserError(fmt::format(
      "the recording calls {}, which is no function of tensors and may touch files; record the script again",
      one_line(api)));
}

}  // namespace ulpfuzz
