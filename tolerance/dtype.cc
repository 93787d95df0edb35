#include "tolerance/dtype.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>

#include "tolerance/format.h"

namespace ulpfuzz {
namespace {

template <class T>
T read_as(const std::byte* from) {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

template <class T>
void write_as(T value, std::byte* to) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
Number load_real(const std::byte* from) {
  return {static_cast<Wide>(read_as<T>(from))};
}

template <class T>
Number load_half(const std::byte* from) {
  return {static_cast<float>(read_as<T>(from))};
}

template <class T>
Number load_complex(const std::byte* from) {
  return {read_as<T>(from), read_as<T>(from + sizeof(T))};
}

Number load_bool(const std::byte* from) { return {*from == std::byte{0} ? 0.0L : 1.0L}; }

template <class T>
void store_real(Number value, std::byte* to) {
  write_as(static_cast<T>(value.re), to);
}

// Rounding straight to the half format first avoids a double rounding through float.
template <class T, DType kHalf>
void store_half(Number value, std::byte* to) {
  write_as(T(static_cast<float>(round_to(format_of(kHalf), value.re))), to);
}

template <class T>
void store_complex(Number value, std::byte* to) {
  write_as(static_cast<T>(value.re), to);
  write_as(static_cast<T>(value.im), to + sizeof(T));
}

template <class T>
void store_integer(Number value, std::byte* to) {
  const Wide whole = std::isnan(value.re) ? 0 : value.re;
  write_as(
      static_cast<T>(std::clamp<Wide>(whole, std::numeric_limits<T>::min(), std::numeric_limits<T>::max())),
      to);
}

void store_bool(Number value, std::byte* to) {
  *to = value.re != 0 || value.im != 0 ? std::byte{1} : std::byte{0};
}

struct Traits {
  std::string_view name;
  std::size_t size;
  Kind kind;
  Number (*load)(const std::byte*);
  void (*store)(Number, std::byte*);
};

constexpr std::array<Traits, kAllDTypes.size()> kTraits = {{
    {"float32", 4, Kind::kReal, load_real<float>, store_real<float>},
    {"float64", 8, Kind::kReal, load_real<double>, store_real<double>},
    {"float16", 2, Kind::kReal, load_half<Eigen::half>, store_half<Eigen::half, DType::kFloat16>},
    {"bfloat16", 2, Kind::kReal, load_half<Eigen::bfloat16>, store_half<Eigen::bfloat16, DType::kBFloat16>},
    {"complex64", 8, Kind::kComplex, load_complex<float>, store_complex<float>},
    {"complex128", 16, Kind::kComplex, load_complex<double>, store_complex<double>},
    {"int64", 8, Kind::kInteger, load_real<std::int64_t>, store_integer<std::int64_t>},
    {"int32", 4, Kind::kInteger, load_real<std::int32_t>, store_integer<std::int32_t>},
    {"int16", 2, Kind::kInteger, load_real<std::int16_t>, store_integer<std::int16_t>},
    {"int8", 1, Kind::kInteger, load_real<std::int8_t>, store_integer<std::int8_t>},
    {"uint8", 1, Kind::kInteger, load_real<std::uint8_t>, store_integer<std::uint8_t>},
    {"bool", 1, Kind::kBool, load_bool, store_bool},
}};

const Traits& traits(DType dtype) { return kTraits[static_cast<std::size_t>(dtype)]; }

bool identical_part(Wide a, Wide b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

}  // namespace

std::string_view name_of(DType dtype) { return traits(dtype).name; }
std::size_t size_of(DType dtype) { return traits(dtype).size; }
Kind kind_of(DType dtype) { return traits(dtype).kind; }

std::optional<DType> dtype_named(std::string_view name) {
  for (const DType dtype : kAllDTypes) {
    if (name_of(dtype) == name) return dtype;
  }
  return std::nullopt;
}

DType real_dtype(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kFloat32;
  return dtype == DType::kComplex128 ? DType::kFloat64 : dtype;
}

DType complex_dtype(DType dtype) {
  return real_dtype(dtype) == DType::kFloat64 ? DType::kComplex128 : DType::kComplex64;
}

IntegerRange range_of(DType dtype) {
  if (dtype == DType::kBool) return {0, 1};
  if (dtype == DType::kUInt8) return {0, 255};
  const auto half = static_cast<Wide>(std::uint64_t{1} << (8 * size_of(dtype) - 1));
  return {-half, half - 1};
}

Number load(DType dtype, const std::byte* from) { return traits(dtype).load(from); }
void store(DType dtype, Number value, std::byte* to) { traits(dtype).store(value, to); }

Number convert(DType dtype, Number value) {
  std::array<std::byte, sizeof(std::complex<double>)> bytes{};
  store(dtype, value, bytes.data());
  return load(dtype, bytes.data());
}

bool identical(Number a, Number b) { return identical_part(a.re, b.re) && identical_part(a.im, b.im); }

}  // namespace ulpfuzz
