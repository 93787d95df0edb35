// The suite's compiled kernels. Each takes dense rows; those named `planted_` have a fault.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace {

constexpr std::int64_t kLanes = 8;

float sum_in_lanes(const float* x, std::int64_t n) {
  std::array<float, kLanes> lanes{};
  for (std::int64_t i = 0; i < n; ++i) lanes[i % kLanes] += x[i];
  float sum = 0;
  for (const float each : lanes) sum += each;
  return sum;
}

}  // namespace

extern "C" {

void sound_sum_in_lanes(const float* x, float* y, std::int64_t rows, std::int64_t n) {
  for (std::int64_t row = 0; row < rows; ++row) y[row] = sum_in_lanes(x + row * n, n);
}

void sound_online_softmax(const float* x, float* y, std::int64_t rows, std::int64_t n) {
  for (std::int64_t row = 0; row < rows; ++row, x += n, y += n) {
    float top = -INFINITY;
    float sum = 0;
    for (std::int64_t i = 0; i < n; ++i) {
      if (x[i] == -INFINITY) continue;
      const float next = std::max(top, x[i]);
      sum = sum * std::exp(top - next) + std::exp(x[i] - next);
      top = next;
    }
    for (std::int64_t i = 0; i < n; ++i) y[i] = std::exp(x[i] - top) / sum;
  }
}

// The remainder after the last whole block of 64 is lost, where there is such a block.
void planted_sum_drops_tail(const float* x, float* y, std::int64_t rows, std::int64_t n) {
  for (std::int64_t row = 0; row < rows; ++row) y[row] = sum_in_lanes(x + row * n, n < 64 ? n : n / 64 * 64);
}

// The last vector is stored whole, in the input's memory.
void planted_relu_writes_past_end(float* x, float* y, std::int64_t rows, std::int64_t n) {
  const std::int64_t count = rows * n;
  for (std::int64_t i = 0; i < count; ++i) y[i] = x[i] < 0 ? 0 : x[i];
  for (std::int64_t i = count; i % 4 != 0; ++i) x[i] = 0;
}

// A column index of 16 bits wraps in a long row.
void planted_double_wraps_index(const float* x, float* y, std::int64_t rows, std::int64_t n) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t i = 0; i < n; ++i) y[row * n + i] = 2 * x[row * n + static_cast<std::uint16_t>(i)];
  }
}

// One of the table's pieces has a mistyped coefficient.
void planted_erf_bad_piece(const float* x, float* y, std::int64_t rows, std::int64_t n) {
  for (std::int64_t i = 0; i < rows * n; ++i) {
    y[i] = std::erf(x[i]);
    if (std::fabs(x[i]) >= 0.84375F && std::fabs(x[i]) < 0.859375F) y[i] *= 1.00001F;
  }
}
}
