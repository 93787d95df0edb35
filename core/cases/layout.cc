#include "core/cases/layout.h"

#include <array>
#include <numeric>

namespace ulpfuzz {
namespace {

using Form = LayoutChoice::Form;

// `order` lists the axes from the slowest in memory to the fastest.
Strides dense_in_order(const Shape& shape, const Integers& order) {
  Strides strides(shape.size());
  std::int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= std::max<std::int64_t>(shape[*axis], 1);
  }
  return strides;
}

}  // namespace

Integers nth_permutation(std::int64_t count, std::int64_t rank) {
  Integers order(static_cast<std::size_t>(count));
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t length = 2; length <= count; ++length) {
    // Puts the digit-th smallest of the last `length` first among them, and keeps the others' order.
    const std::int64_t first = count - length + rank % length;
    for (auto item = order.end() - length + 1; item != order.end(); ++item) *item -= *item <= first ? 1 : 0;
    order[count - length] = first;
    rank /= length;
  }
  return order;
}

LayoutChoice choose_layout(Chooser& chooser, const std::string& name, bool may_expand) {
  const Range forms{0, static_cast<std::int64_t>(may_expand ? Form::kExpanded : Form::kPermuted)};
  LayoutChoice choice{
      static_cast<Form>(chooser.choose(name + ".layout", forms, Choice::Role::kLayout, [](Random& random) {
        return random.weighted({11, 1.5, 2, 1, 2, 1.5, 1});
      }))};
  if (choice.form == Form::kStrided || choice.form >= Form::kPermuted) {
    constexpr std::int64_t kPermutationsOfSeven = 5040;
    choice.variant =
        chooser.choose(name + ".layout_variant", {0, kPermutationsOfSeven - 1}, Choice::Role::kLayout);
  }
  return choice;
}

Layout make_layout(const Shape& shape, LayoutChoice choice) {
  const auto rank = static_cast<std::int64_t>(shape.size());
  if (choice.form == Form::kOffset) return {contiguous_strides(shape), 1};
  if (rank == 0) return {};
  Integers order = nth_permutation(rank, choice.form == Form::kPermuted ? choice.variant : 0);
  if (choice.form == Form::kTransposed && rank >= 2) std::swap(order[rank - 1], order[rank - 2]);
  if (choice.form == Form::kChannelsLast && rank >= 3)
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());

  const std::int64_t axis = rank - 1 - choice.variant % rank;
  Shape stored = shape;
  if (choice.form == Form::kStrided) stored[axis] *= 2;
  if (choice.form == Form::kExpanded) stored[axis] = 1;
  Layout layout{dense_in_order(stored, order)};
  if (choice.form == Form::kStrided) layout.strides[axis] *= 2;
  if (choice.form == Form::kExpanded) layout.strides[axis] = 0;
  return layout;
}

std::string_view name_of(LayoutChoice::Form form) {
  constexpr std::array<std::string_view, 7> kNames = {"contiguous",    "transposed", "strided", "offset",
                                                      "channels-last", "permuted",   "expanded"};
  return kNames[static_cast<std::size_t>(form)];
}

}  // namespace ulpfuzz
