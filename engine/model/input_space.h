// The inputs that a model is declared to take: their dtypes, sizes and ranges.
#pragma once

#include <deque>
#include <functional>

#include "core/cases/random.h"
#include "core/program/program.h"
#include "engine/trace/signature.h"

namespace ulpfuzz::model {

// One tensor of an input. Its dtype holds both ends of its range exactly.
struct Slot {
  std::string name;
  std::string variable;
  DType dtype = DType::kFloat32;
  Shape shape;
  double low = 0;
  double high = 0;
  // The last two axes are the rows and the columns of a picture.
  bool is_image = false;

  [[nodiscard]] bool is_whole() const { return !is_inexact(dtype); }
  [[nodiscard]] double width() const { return high - low; }
  // Returns the nearest value that the range and the dtype hold. NaN becomes the low end.
  [[nodiscard]] double held(double value) const;
};

// One choice of the named sizes, and of the dtype where `--args` offers several.
struct Form {
  Sizes sizes;
  std::vector<Slot> slots;
};

using Values = std::vector<double>;

struct Input {
  const Form* form = nullptr;
  // One list for each slot. A value may lie between two that its dtype holds, so that small steps add up.
  std::vector<Values> values;
  // The values derive from one of the user's examples, and so are the user's data.
  bool is_from_example = false;
};

struct DeclaredRange {
  // A range with no name is that of every float tensor which has none of its own.
  std::optional<std::string> name;
  double low = 0;
  double high = 0;
};

// The range of a float tensor that has none declared holds normalised data with room to spare.
inline constexpr double kDefaultReach = 10;

class InputSpace {
 public:
  // Throws UserError.
  InputSpace(ArgumentList arguments, std::vector<DeclaredRange> ranges, std::vector<std::string> images,
             Random& random);

  // `tensors` has one tensor for each slot. Throws UserError if they are outside the space.
  void add_example(std::span<const Tensor> tensors);

  [[nodiscard]] const ArgumentList& arguments() const { return arguments_; }
  // The first form has the most usual sizes. A form never moves.
  [[nodiscard]] const std::deque<Form>& forms() const { return forms_; }
  [[nodiscard]] const std::vector<Input>& examples() const { return examples_; }
  // Describes each tensor, as in "x: float32[B, 8] from -1 to 1", and each named size.
  [[nodiscard]] std::vector<std::string> descriptions() const;

 private:
  const Form& form_for(const Sizes& sizes, DType shared);
  [[nodiscard]] Slot slot_for(const KernelArgument& tensor, const Sizes& sizes, DType shared) const;
  [[nodiscard]] const DeclaredRange* range_of(const std::string& name, DType dtype) const;

  ArgumentList arguments_;
  std::vector<DeclaredRange> ranges_;
  std::vector<std::string> images_;
  std::deque<Form> forms_;
  std::vector<Input> examples_;
};

// Every element is uniform in its range.
Input uniform_input(const Form& form, Random& random);
// Moves each value to the nearest that its slot holds.
void settle(Input& input);
// Gives a program that has only operands. This is the one way from an input to a model, and it holds every
// value to its range.
Program operands_of(const Input& input);
// Returns text like "B = 2, T = 8", which is empty where no size has a name.
std::string sizes_text(const Form& form);

}  // namespace ulpfuzz::model
