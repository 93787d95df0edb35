// Searches one target for inputs on which the model's results or gradients are not finite.
#pragma once

#include "engine/model/ending_triage.h"

namespace ulpfuzz::model {

class NanSearch {
 public:
  NanSearch(Session& session, EndingTriage& triage, std::size_t target)
      : session_(session), triage_(triage), target_(target) {}

  // Runs one new input, or makes one attempt on a boundary.
  void step();
  // Returns an input that is worth comparing targets on, such as the nearest to some boundary.
  Input telling_input();
  // Adds the neurons and the boundaries to the session's results.
  void add_figures() const;

 private:
  using Kept = std::shared_ptr<const Input>;

  // One boundary of one op, and the input that has come nearest to it.
  struct Goal {
    double weight = 0;
    double least = 0;
    Kept nearest;
    // The margin has differed between inputs, so it is no constant of the model.
    bool varies = false;
    bool was_nearly_reached = false;
    int attempts = 0;
    // The runs that the attempts took. An attempt that came nearer than ever is charged less.
    double spent = 0;
  };

  // Returns an input to go on from: a kept one, an example or a new one.
  Input any_input();
  void survey(Input input);
  void keep(const Kept& input);
  bool note_margins(const std::vector<Margin>& margins, const Kept& input);
  bool note_layers(const std::vector<LayerActivity>& layers);
  // Counts and examines a watched run, and makes the unwatched runs that may differ from it.
  bool is_usable(const Input& input, const Ending& watched);
  Input start_for(const Goal& goal);
  void pursue(const std::string& key, Goal& goal);
  Descent climb(Descent from, const Measure& measure, int patience);

  Session& session_;
  EndingTriage& triage_;
  std::size_t target_;
  std::map<std::string, Goal> goals_;
  std::vector<Kept> corpus_;
  std::set<std::pair<std::string, int>> features_;
  std::map<std::string, std::string> neurons_;
  std::size_t openings_ = 0;
  std::int64_t explored_ = 0;
  std::int64_t pursued_ = 0;
};

}  // namespace ulpfuzz::model
