#include "engine/model/ending_triage.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "engine/model/model_finding.h"

namespace ulpfuzz::model {
namespace {

// Tracing a failure costs several runs. So after this many failures that look alike, only every fourth is
// traced.
constexpr std::int64_t kAlwaysTraced = 16;
constexpr std::int64_t kTracedEvery = 4;
constexpr int kShrinkingTries = 48;
constexpr int kMostConfirmations = 3;
// An infinity is intended if it shows in most of this many uniform inputs.
constexpr int kOrdinaryTries = 4;

std::string origin_text(const Origin& origin) {
  std::string text = (origin.is_backward ? "the backward pass of " : "") + origin.op;
  if (!origin.module.empty()) text += " in module " + origin.module;
  if (!origin.source.empty())
    text += fmt::format(" ({})", origin.source.substr(origin.source.rfind('/') + 1));
  return text;
}

}  // namespace

struct EndingTriage::Failure {
  // It has no trigger and no reproducer yet.
  Finding finding;
  std::string place;
  std::optional<Origin> origin;
};

// An audit looks at an intended infinity too, since an overflow may have joined it.
std::string EndingTriage::place_of(const Ending& ending, bool is_audit) const {
  std::vector<std::string> places = ending.with_nan;
  for (const std::string& each : ending.with_infinity) {
    if (!intended_.contains(each)) places.push_back(each);
  }
  const auto result = std::ranges::find_if_not(places, is_gradient_place);
  if (!places.empty()) return result != places.end() ? *result : places.front();
  return is_audit && !ending.with_infinity.empty() ? ending.with_infinity.front() : "";
}

// A model that raises on every input of a form does not take that form.
bool EndingTriage::is_failure(std::size_t target, const Input& input, const Ending& ending) const {
  return !ending.is_finite() || (ending.how != Ending::How::kReturned &&
                                 session_.has_returned(target, input.form, ending.is_backward));
}

std::optional<EndingTriage::Failure> EndingTriage::diagnose(std::size_t target, const Trial& trial,
                                                            const Ending& ending, bool is_audit) {
  using enum Ending::How;
  if (!is_failure(target, trial.input, ending)) return std::nullopt;
  const std::string place = place_of(ending, is_audit);
  if (place.empty() && ending.how == kReturned) return std::nullopt;
  if (ending.how == kKilled || ending.how == kHung) {
    const bool is_hang = ending.how == kHung;
    Failure failure{finding_for("model", OracleName::kCrash, is_hang ? Symptom::kHang : Symptom::kKilled,
                                session_.plan.model.api() + (is_hang ? "" : ending.message))};
    failure.finding.rank = Rank::kCrash;
    failure.finding.behaviour =
        is_hang ? "the model does not return" : "the model kills the process with " + ending.message;
    return failure;
  }
  const std::optional<Origin> origin = session_.workers[target].origin(trial, place);
  if (place.empty() && !origin && ending.how == kRefused) return std::nullopt;
  // A line that is to blame has one id, whether it shows as a NaN, an infinity or an exception, in either
  // pass.
  Failure failure{finding_for(origin ? origin->op : "model", OracleName::kReference, Symptom::kNan,
                              origin ? origin->layer + ' ' + origin->code : session_.plan.model.api()),
                  place, origin};
  Finding& finding = failure.finding;
  finding.rank = Rank::kWrong;
  const bool has_nan = std::ranges::count(ending.with_nan, place) > 0;
  const char* kind = has_nan ? "NaN" : "an infinity";
  const std::string subject = origin && !origin->op.empty() ? origin_text(*origin) : "the model";
  if (place.empty()) {
    finding.symptom = Symptom::kRaises;
    finding.behaviour = origin && origin->gives_nan
                            ? fmt::format("{} gives NaN, and the model raises {}", subject, ending.message)
                            : fmt::format("{} raises {}", subject, ending.message);
  } else if (!origin || origin->op.empty()) {
    finding.behaviour = fmt::format("{} has {}, which no op of an uncompiled run makes", place, kind);
  } else {
    finding.behaviour =
        fmt::format("{} gives {}, which reaches {}{}", subject, origin->gives_nan ? "NaN" : "an infinity",
                    place, origin->gives_nan == has_nan ? "" : fmt::format(" as {}", kind));
  }
  if (is_gradient_place(place) && session_.guesses_gradients && !place.starts_with("gradients[weight "))
    finding.rank = Rank::kEdge;
  if (origin && origin->is_literal && !has_nan && intended_.contains(place)) finding.rank = Rank::kSuspect;
  if (origin) finding.add_module(origin->module);
  if (origin && !origin->source.empty()) finding.sources = {origin->source};
  return failure;
}

bool EndingTriage::examine(std::size_t target, const Trial& trial, const Ending& ending) {
  if (!is_failure(target, trial.input, ending)) return ending.has_results();
  Sightings& sightings =
      sightings_[fmt::format("{} {} {} {}", target, place_of(ending, false), ending.with_nan.empty(),
                             ending.message.substr(0, ending.message.find(':')))];
  if (++sightings.count > kAlwaysTraced && sightings.count % kTracedEvery != 0) return sightings.is_usable;
  std::optional<Failure> failure = diagnose(target, trial, ending, true);
  if (!failure) return sightings.is_usable = false;
  if (failure->origin && failure->origin->is_literal && ending.with_nan.empty() &&
      !intended_.contains(failure->place)) {
    int shown = 0;
    for (int i = 0; i < kOrdinaryTries; ++i) {
      const Ending ordinary =
          session_.workers[target].run({uniform_input(*trial.input.form, session_.random)});
      shown += std::ranges::count(ordinary.with_infinity, failure->place) > 0 ? 1 : 0;
    }
    if (2 * shown > kOrdinaryTries) {
      intended_.insert(failure->place);
      failure->finding.rank = Rank::kSuspect;
      failure->finding.behaviour += "; the model writes it for ordinary inputs too, as a mask would";
    }
  }
  sightings.is_usable = failure->finding.rank >= Rank::kEdge;
  std::vector<Finding>& findings = session_.results.findings;
  const auto known = std::ranges::find(findings, failure->finding.id, &Finding::id);
  if (known == findings.end() || failure->finding.rank < known->rank) {
    report(target, trial, std::move(*failure));
  } else if (failure->origin) {
    known->add_module(failure->origin->module);
  }
  return sightings.is_usable;
}

void EndingTriage::report(std::size_t target, Trial trial, Failure failure) {
  const std::string id = failure.finding.id;
  if (unconfirmed_[id] >= kMostConfirmations) return;
  const Rank rank = failure.finding.rank;
  const auto failure_on = [&](std::size_t which, const Input& input) {
    const Trial tried{input, {}, trial.infers};
    std::optional<Failure> again =
        diagnose(which, tried, session_.workers[which].run(tried), rank == Rank::kSuspect);
    return again && again->finding.rank == rank ? again : std::nullopt;
  };
  const auto still_fails = [&](const Input& input) {
    const std::optional<Failure> again = failure_on(target, input);
    if (!again || again->finding.id != id) return false;
    if (rank != Rank::kSuspect) failure = *again;
    return true;
  };
  const bool is_slow = failure.finding.symptom == Symptom::kHang;
  const bool repeats = is_slow || still_fails(trial.input);
  if (repeats && !is_slow) trial.input = simplified(trial.input, kShrinkingTries, still_fails);
  Finding& finding = failure.finding;
  for (std::size_t i = 0; i < session_.workers.size(); ++i) {
    const Ending ending = i == target || is_slow ? Ending{} : session_.workers[i].run(trial);
    const bool passes =
        ending.how == Ending::How::kReturned && place_of(ending, rank == Rank::kSuspect).empty();
    if (i == target || (!passes && is_failure(i, trial.input, ending))) {
      finding.failing.push_back(session_.results.targets[i].name);
    } else if (passes && !is_slow) {
      finding.passing.push_back(session_.results.targets[i].name);
    }
  }
  const bool needs_backward = failure.place.empty() ? !trial.infers && !session_.subject.gradients_of.empty()
                                                    : is_gradient_place(failure.place);
  Check check{needs_backward};
  if (rank != Rank::kSuspect) check.may_be_infinite = intended_;
  if (!repeats || !add_reproducer(finding, session_, target, trial, check)) {
    if (++unconfirmed_[id] == 1 && rank != Rank::kSuspect)
      session_.add_unconfirmed(finding.signature.op, finding);
    return;
  }
  std::erase_if(session_.results.unjudged, [&](const Unjudged& gap) {
    return unconfirmed_[id] > 0 && gap.what == finding.signature.op;
  });
  if (failure.origin && rank <= Rank::kWrong)
    blamed_.insert(failure.origin->op + ' ' + failure.origin->source);
  session_.add(std::move(finding));
}

bool EndingTriage::is_blamed(const std::string& key) const {
  const std::size_t name = key.rfind('#');
  return name > 0 && blamed_.contains(key.substr(0, key.rfind('#', name - 1)));
}

}  // namespace ulpfuzz::model
