// Arrays of bounded values, which are views of shared storage.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "oracles/reference/view.h"
#include "tolerance/bounded.h"

namespace ulpfuzz {

template <class Real>
struct Array : View {
  std::shared_ptr<std::vector<Bounded<Real>>> storage;

  // Indexes the storage directly, without the offset or strides.
  [[nodiscard]] Bounded<Real>& operator[](std::int64_t position) const {
    return (*storage)[static_cast<std::size_t>(position)];
  }

  // Builds the element in place, since x87 stores are slow and a copy would wait for them.
  template <class Make>
  void append(Make make) const {
    struct Made {
      Make& make;
      explicit(false) operator Bounded<Real>() const { return make(); }
    };
    storage->emplace_back(Made{make});
  }

  [[nodiscard]] const Bounded<Real>& at(const Index& index) const {
    std::int64_t position = offset;
    for (std::size_t axis = 0; axis < index.size(); ++axis) position += index[axis] * strides[axis];
    return (*this)[position];
  }

  [[nodiscard]] Array broadcast(const Shape& wider) && {
    if (wider != shape) return broadcast(wider);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= shape[axis] == 1 ? 0 : 1;
    return std::move(*this);
  }

  [[nodiscard]] Array broadcast(const Shape& wider) const& { return {broadcast_view(*this, wider), storage}; }
};

// Thrown when a formula outgrows its Budget. The case is then undecided.
struct TooCostly {};

// Limits one evaluation by counting elements, never seconds, so that a seed decides the outcome.
class Budget {
 public:
  // About 25 MB an array, and a second or two of work.
  static constexpr std::int64_t kLargestArray = 300'000;
  static constexpr std::int64_t kMostWork = 8'000'000;

  explicit Budget(std::int64_t most_work = kMostWork, std::int64_t largest_array = kLargestArray)
      : most_work_(most_work), largest_array_(largest_array) {}

  void spend(std::int64_t steps) {
    if (steps > most_work_ - spent_) throw TooCostly{};
    spent_ += steps;
  }

  // Returns an array with empty storage. The caller appends its elements in row-major order.
  template <class Real>
  Array<Real> reserve(Shape shape) {
    const std::int64_t count = element_count(shape);
    if (count > largest_array_) throw TooCostly{};
    spend(count);
    auto storage = std::make_shared<std::vector<Bounded<Real>>>();
    storage->reserve(count);
    Strides strides = contiguous_strides(shape);
    return {{std::move(shape), std::move(strides), 0}, std::move(storage)};
  }

  template <class Real>
  Array<Real> allocate(const Shape& shape) {
    Array<Real> array = reserve<Real>(shape);
    array.storage->resize(element_count(shape));
    return array;
  }

  [[nodiscard]] std::int64_t spent() const { return spent_; }

 private:
  std::int64_t most_work_;
  std::int64_t largest_array_;
  std::int64_t spent_ = 0;
};

// Walks `shape` over several arrays at once, from the given positions.
template <class Real, std::size_t kCount, class Visit>
void walk_from(const Shape& shape, const std::array<Array<Real>, kCount>& arrays,
               std::array<std::int64_t, kCount> from, Visit&& visit) {
  std::array<const Strides*, kCount> strides{};
  for (std::size_t i = 0; i < kCount; ++i) strides[i] = &arrays[i].strides;
  walk(shape, strides, from, visit);
}

template <class Real, std::size_t kCount, class Visit>
void walk_together(const Shape& shape, const std::array<Array<Real>, kCount>& arrays, Visit&& visit) {
  std::array<std::int64_t, kCount> from{};
  for (std::size_t i = 0; i < kCount; ++i) from[i] = arrays[i].offset;
  walk_from(shape, arrays, from, visit);
}

// The shape that has one position for each lane, which is a line of elements along `axis`.
inline Shape lanes_of(Shape shape, std::int64_t axis) {
  shape[axis] = std::min<std::int64_t>(shape[axis], 1);
  return shape;
}

// A contiguous copy that may be written to.
template <class Real>
Array<Real> copy_of(const Array<Real>& x, Budget& budget) {
  Array<Real> copy = budget.reserve<Real>(x.shape);
  walk(x.shape, x.strides, x.offset, [&](std::int64_t from) { copy.storage->push_back(x[from]); });
  return copy;
}

}  // namespace ulpfuzz
