// The discrete Fourier transform, by Cooley and Tukey's recursion on the prime factors of its length.
// Eigen's FFT is unsuitable, because it computes its angles in double whatever the number type.
#pragma once

#include <cstddef>
#include <vector>

#include "oracles/reference/functions.h"

namespace ulpfuzz {

// In every vector here, real and imaginary parts alternate.
template <class Real>
class Fourier {
 public:
  explicit Fourier(std::size_t length) : length_(length), roots_(2 * length) {
    for (std::size_t k = 0; 2 * k <= length; ++k) {
      const Real half_turns = Real(2 * k) / Real(length);
      const std::size_t mirrored = (length - k) % length;
      roots_[2 * k] = roots_[2 * mirrored] = real_function<Real>(Primitive::kSinPi, Real(0.5) - half_turns);
      roots_[2 * mirrored + 1] = real_function(Primitive::kSinPi, half_turns);
      roots_[2 * k + 1] = -roots_[2 * mirrored + 1];
    }
  }

  [[nodiscard]] std::vector<Real> transform(const std::vector<Real>& signal) const {
    std::vector<Real> spectrum = signal;
    std::vector<Real> next(signal.size());
    // Bin k of the transform of every `stride`-th element from `start` on is at k * stride + start.
    for (std::size_t stride = length_, radix = 2; stride > 1; spectrum.swap(next)) {
      while (stride % radix != 0) ++radix;
      stride /= radix;
      merge(spectrum, radix, stride, next);
    }
    return spectrum;
  }

 private:
  // Merges the transforms at stride `radix * stride` into the transforms at `stride`.
  void merge(const std::vector<Real>& from, std::size_t radix, std::size_t stride,
             std::vector<Real>& to) const {
    for (std::size_t bin = 0; bin < length_; bin += stride) {
      const std::size_t first = bin * radix % length_;
      for (std::size_t start = 0; start < stride; ++start) {
        const Real* term = &from[2 * (first + start)];
        Real re = term[0];
        Real im = term[1];
        for (std::size_t j = 1, turn = 0; j < radix; ++j) {
          term += 2 * stride;
          turn = turn + bin < length_ ? turn + bin : turn + bin - length_;
          const Real* root = &roots_[2 * turn];
          re += term[0] * root[0] - term[1] * root[1];
          im += term[0] * root[1] + term[1] * root[0];
        }
        to[2 * (bin + start)] = re;
        to[2 * (bin + start) + 1] = im;
      }
    }
  }

  std::size_t length_;
  // exp(-2 pi i k / length) for each k.
  std::vector<Real> roots_;
};

}  // namespace ulpfuzz
