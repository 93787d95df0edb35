// Whether a convolution by FFT or by Winograd's method explains an element that is outside its bound.
#pragma once

#include "oracles/truth.h"
#include "tolerance/fast_convolution.h"

namespace ulpfuzz {

inline constexpr std::string_view kFastConvolution =
    "a convolution by FFT or by Winograd's method errs as much";

// For one output of a trial, on one target.
class FastConvolution {
 public:
  FastConvolution(const Trial& trial, const Output& output, Truth& truth, const Profile& profile);

  [[nodiscard]] bool explains(const Verdict& verdict) const;

 private:
  // 0 where the output is no convolution's, or the target has no such method.
  Wide error_ = 0;
  // A transform spreads a NaN, an infinity or an overflow over its whole tile.
  bool may_spread_ = false;
};

}  // namespace ulpfuzz
