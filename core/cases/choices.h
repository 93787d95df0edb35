// Named choices: the one thing that is drawn, mutated and shrunk. Edit them and draw again, and the
// case is valid with no repair.
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "core/cases/choice_map.h"
#include "core/cases/random.h"
#include "core/program/tensor.h"
#include "core/spec/value.h"

namespace ulpfuzz {

struct Choices {
  // The keys are stable names: "t", "s.rank", "s[0]", "stride[1]", "x.layout".
  ChoiceMap values;
  // Literal values, which take the place of a tensor's or scalar's recipe. They are converted to the
  // drawn dtype, and cropped or repeated to the drawn shape.
  std::map<std::string, SharedTensor> data;
  // Cropping keeps the last elements of an axis, not the first.
  bool crops_front = false;
};

class Chooser {
 public:
  // With no `random`, a missing choice is the simplest.
  Chooser(const Choices& previous, Random* random) : previous_(previous), random_(random) {}

  // Keeps an earlier answer where it is legal, clamps it where it is not, and else asks `fresh(random)`.
  template <class Fresh>
  std::int64_t choose(const std::string& name, Range range, Choice::Role role, Fresh fresh) {
    if (range.low > range.high)
      throw SpecError("the range to draw from is empty; make its end at least its start");
    Choice choice{0, range, role};
    if (const auto earlier = previous_.values.find(name); earlier != previous_.values.end()) {
      choice.value = earlier->second.value;
    } else {
      choice.value = random_ == nullptr ? choice.simplest() : fresh(*random_);
    }
    choice.value = std::clamp(choice.value, range.low, range.high);
    made_.values[name] = choice;
    return choice.value;
  }

  std::int64_t choose(const std::string& name, Range range, Choice::Role role = Choice::Role::kOption) {
    return choose(name, range, role, [&](Random& random) { return random.between(range.low, range.high); });
  }

  bool flag(const std::string& name, double probability, Choice::Role role = Choice::Role::kOption) {
    return choose(name, {0, 1}, role, [&](Random& random) { return random.chance(probability) ? 1 : 0; }) ==
           1;
  }

  [[nodiscard]] const Choices& previous() const { return previous_; }
  Choices& made() { return made_; }
  [[nodiscard]] Random* random() const { return random_; }

 private:
  const Choices& previous_;
  Random* random_;
  Choices made_;
};

}  // namespace ulpfuzz
