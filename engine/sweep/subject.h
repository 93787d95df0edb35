// An API as a function of one or two numbers.
#pragma once

#include <array>
#include <span>

#include "engine/generate/prepare.h"

namespace ulpfuzz {

// A value for each tensor argument.
using Point = std::array<Number, 2>;

class Subject {
 public:
  // Uses the first binding that maps one or two tensors of `dtype` element by element, with the simplest
  // values for its other arguments. With `result`, a dtype argument is chosen to give that. Throws UserError
  // if there is no such binding.
  Subject(const std::vector<const Binding*>& bindings, DType dtype, const Catalog& catalog,
          std::optional<DType> result = std::nullopt);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] std::size_t arity() const { return model_.drawn.inputs.size(); }
  [[nodiscard]] bool has_one_axis() const { return arity() == 1 && kind_of(dtype_) == Kind::kReal; }
  // Whether the formula only converts its one argument to another dtype.
  [[nodiscard]] bool is_cast() const;
  [[nodiscard]] const TestCase& model() const { return model_; }

  // `inputs` are vectors of one length.
  [[nodiscard]] TestCase on(const std::vector<SharedTensor>& inputs) const;
  [[nodiscard]] TestCase at(std::span<const Point> points) const;

 private:
  DType dtype_;
  const Catalog& catalog_;
  TestCase model_;
};

// A value's place is its index among all values of a real dtype, from the negative NaNs to the positive ones.
std::uint64_t place_of(DType dtype, Extended value);
Extended value_at_place(DType dtype, std::uint64_t place);
std::uint64_t last_place(DType dtype);

}  // namespace ulpfuzz
