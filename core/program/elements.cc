#include "core/program/elements.h"

#include "tolerance/encoding.h"

namespace ulpfuzz {
namespace {

constexpr int kDoubleFractionBits = 52;

template <class T>
void load_natives(const std::byte* from, std::span<double> values) {
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<double>(read_as<T>(from + i * sizeof(T)));
}

template <class T>
void store_natives(std::span<const double> values, std::byte* to) {
  for (std::size_t i = 0; i < values.size(); ++i) write_as(static_cast<T>(values[i]), to + i * sizeof(T));
}

// The numbers that convert between the codes of a 16-bit float and the bits of a double.
struct HalfCodes {
  explicit HalfCodes(const Format& format)
      : shift(kDoubleFractionBits - (format.digits - 1)),
        first_normal(std::uint64_t{1} << (format.digits - 1)),
        min_normal(std::bit_cast<std::uint64_t>(static_cast<double>(format.min_normal))),
        max(std::bit_cast<std::uint64_t>(static_cast<double>(format.max))),
        min_subnormal(static_cast<double>(format.min_subnormal)) {}

  int shift;
  std::uint64_t first_normal;
  std::uint64_t min_normal;
  std::uint64_t max;
  double min_subnormal;
};

void load_halves(DType dtype, const std::byte* from, std::span<double> values) {
  const HalfCodes codes(format_of(dtype));
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t bits = read_as<std::uint16_t>(from + 2 * i);
    const std::uint64_t code = bits & 0x7fffU;
    const std::uint64_t size =
        code < codes.first_normal
            ? std::bit_cast<std::uint64_t>(static_cast<double>(code) * codes.min_subnormal)
            : codes.min_normal + ((code - codes.first_normal) << codes.shift);
    values[i] = size > codes.max ? static_cast<double>(load(dtype, from + 2 * i).re)
                                 : std::bit_cast<double>(size | (bits >> 15U << 63U));
  }
}

void store_halves(DType dtype, std::span<const double> values, std::byte* to) {
  const HalfCodes codes(format_of(dtype));
  // Doubles of this size are one subnormal apart, so adding it rounds a value and leaves its code.
  const double rounder = codes.min_subnormal * 0x1p52;
  const std::uint64_t below_half = (std::uint64_t{1} << (codes.shift - 1)) - 1;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
    const auto size = std::bit_cast<std::uint64_t>(std::fabs(value));
    if (size > codes.max) {
      store(dtype, {value}, to + 2 * i);
      continue;
    }
    const std::uint64_t rounded = size + below_half + ((size >> codes.shift) & 1U);
    const std::uint64_t normal = codes.first_normal + ((rounded - codes.min_normal) >> codes.shift);
    const auto subnormal = std::bit_cast<std::uint64_t>(std::fabs(value) + rounder);
    // A mask selects the code, because zeros come at random and a branch would often be mispredicted.
    const std::uint64_t is_small = 0 - static_cast<std::uint64_t>(size < codes.min_normal);
    const std::uint64_t sign = std::bit_cast<std::uint64_t>(value) >> 63U << 15U;
    write_as(static_cast<std::uint16_t>(sign | (subnormal & is_small) | (normal & ~is_small)), to + 2 * i);
  }
}

template <class Real>
void store_one_by_one(DType dtype, std::span<const Real> values, std::byte* to) {
  const Format& format = format_of(dtype);
  for (std::size_t i = 0; i < values.size(); ++i)
    format.encoding.store(format, {values[i]}, to + i * format.encoding.bytes);
}

}  // namespace

Tensor zeroed(DType dtype, const Shape& shape) {
  return {dtype, shape,
          std::vector<std::byte>(static_cast<std::size_t>(element_count(shape)) * size_of(dtype))};
}

void load_values(DType dtype, const std::byte* from, std::span<double> values) {
  if (dtype == DType::kFloat32) return load_natives<float>(from, values);
  if (dtype == DType::kFloat64) return load_natives<double>(from, values);
  if (dtype == DType::kFloat16 || dtype == DType::kBFloat16) return load_halves(dtype, from, values);
  const Format& format = format_of(dtype);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<double>(format.encoding.load(format, from + i * format.encoding.bytes).re);
}

void store_values(DType dtype, std::span<const double> values, std::byte* to) {
  if (dtype == DType::kFloat32) return store_natives<float>(values, to);
  if (dtype == DType::kFloat64) return store_natives<double>(values, to);
  if (dtype == DType::kFloat16 || dtype == DType::kBFloat16) return store_halves(dtype, values, to);
  store_one_by_one(dtype, values, to);
}

void store_values(DType dtype, std::span<const Extended> values, std::byte* to) {
  store_one_by_one(dtype, values, to);
}

}  // namespace ulpfuzz
