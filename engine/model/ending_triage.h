// Turns the runs of a model that do not end with finite values into findings, one for each cause.
#pragma once

#include "engine/model/session.h"

namespace ulpfuzz::model {

class EndingTriage {
 public:
  explicit EndingTriage(Session& session) : session_(session) {}

  // Returns whether a search may go on from this input, as it may past an infinity that the model intends.
  bool examine(std::size_t target, const Trial& trial, const Ending& ending);
  // Whether the boundary with this key belongs to an op that a finding already blames.
  [[nodiscard]] bool is_blamed(const std::string& key) const;

 private:
  struct Failure;
  struct Sightings {
    std::int64_t count = 0;
    bool is_usable = false;
  };

  [[nodiscard]] std::string place_of(const Ending& ending, bool is_audit) const;
  [[nodiscard]] bool is_failure(std::size_t target, const Input& input, const Ending& ending) const;
  std::optional<Failure> diagnose(std::size_t target, const Trial& trial, const Ending& ending,
                                  bool is_audit);
  void report(std::size_t target, Trial trial, Failure failure);

  Session& session_;
  // The places at which ordinary inputs give an infinity that the model wrote itself.
  std::set<std::string> intended_;
  std::map<std::string, Sightings> sightings_;
  std::map<std::string, int> unconfirmed_;
  std::set<std::string> blamed_;
};

}  // namespace ulpfuzz::model
