#include "engine/sweep/host_screen.h"

#include <algorithm>
#include <array>
#include <exception>

#include "oracles/reference/functions.h"
#include "oracles/tiles/vectors.h"
#include "tolerance/format.h"

namespace ulpfuzz::screen {
namespace {

using Lanes = std::array<double, kBlock>;

double from_reference(Primitive function, double x) {
  try {
    return static_cast<double>(real_function<Extended>(function, x));
  } catch (const std::exception&) {
    return NAN;
  }
}

ULPFUZZ_FOR_EACH_WIDTH void run_step(const Step& step, const float* inputs, const Lanes* values,
                                     double* __restrict out, int count) {
  const double* first = values[step.a].data();
  const double* second = values[step.b].data();
  const double* third = values[step.c].data();
  switch (step.primitive) {
#define ULPFUZZ_CASE(name, expression)                                         \
  case Primitive::name:                                                        \
    for (int i = 0; i < count; ++i) {                                          \
      [[maybe_unused]] const double a = first[i], b = second[i], c = third[i]; \
      out[i] = (expression);                                                   \
    }                                                                          \
    return;
    ULPFUZZ_SCREEN_STEPS(ULPFUZZ_CASE)
#undef ULPFUZZ_CASE
    case Primitive::kInput:
      for (int i = 0; i < count; ++i) out[i] = inputs[i];
      return;
    case Primitive::kConstant:
      for (int i = 0; i < count; ++i) out[i] = step.constant;
      return;
    default:
      for (int i = 0; i < count; ++i) out[i] = from_reference(step.primitive, first[i]);
  }
}

struct Errors {
  float worst = 0;
  // The number of errors over half an ULP.
  int inexact = 0;
};

ULPFUZZ_FOR_EACH_WIDTH Errors measure(const float* observed, const double* reference, float* __restrict ulps,
                                      int count) {
  // Floats that are not negative have the order of their bits, and a maximum of integers can use vectors.
  std::int32_t worst = 0;
  int inexact = 0;
  for (int i = 0; i < count; ++i) ulps[i] = static_cast<float>(error_in_ulps(observed[i], reference[i]));
  for (int i = 0; i < count; ++i) {
    std::int32_t bits;
    std::memcpy(&bits, &ulps[i], sizeof bits);
    worst = std::max(worst, bits);
    inexact += ulps[i] > 0.5F ? 1 : 0;
  }
  return {std::bit_cast<float>(worst), inexact};
}

}  // namespace

ULPFUZZ_FOR_EACH_WIDTH static void fill_from(std::uint32_t first, float* inputs, std::uint32_t count) {
  for (std::uint32_t i = 0; i < count; ++i) inputs[i] = float_at(first + i);
}

void fill(std::uint32_t first, std::span<float> inputs) { fill_from(first, inputs.data(), inputs.size()); }

std::vector<Worst> screen_blocks(const Program& program, std::span<const float> inputs, const float* observed,
                                 std::span<std::int64_t, kBins> histogram) {
  std::vector<Lanes> values(program.count);
  std::array<float, kBlock> ulps{};
  std::vector<Worst> blocks;
  for (std::size_t start = 0; start < inputs.size(); start += kBlock) {
    const int count = static_cast<int>(std::min<std::size_t>(kBlock, inputs.size() - start));
    for (int i = 0; i < program.count; ++i)
      run_step(program.steps[i], &inputs[start], values.data(), values[i].data(), count);
    const Errors errors = measure(observed + start, values.back().data(), ulps.data(), count);
    histogram[0] += count - errors.inexact;
    for (int i = 0; i < count && errors.inexact > 0; ++i) {
      if (ulps[i] > 0.5F) ++histogram[bin_of(ulps[i])];
    }
    const std::size_t at = start + (std::find(ulps.begin(), ulps.end(), errors.worst) - ulps.begin());
    blocks.push_back({inputs[at], observed[at], errors.worst});
  }
  return blocks;
}

}  // namespace ulpfuzz::screen
