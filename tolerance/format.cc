#include "tolerance/format.h"

#include <array>
#include <complex>
#include "tolerance/encoding.h"

namespace ulpfuzz {
namespace {

constexpr ValueSet floats(int digits, Extended min_normal, Extended max,
                          Overflow overflow = Overflow::kInfinity, Signs signs = Signs::kBoth) {
  const Extended unit_roundoff = 1 / static_cast<Extended>(std::uint64_t{1} << digits);
  const Extended lowest = signs == Signs::kPositive ? min_normal : -max;
  return {digits, unit_roundoff, 2 * unit_roundoff * min_normal, min_normal, lowest, max, overflow, signs};
}

template <class T>
constexpr ValueSet kIntegersOf = {.lowest = std::numeric_limits<T>::min(),
                                  .max = std::numeric_limits<T>::max()};
constexpr ValueSet kE4M3 = floats(4, 0x1p-6L, 448, Overflow::kNan);
constexpr ValueSet kE5M2 = floats(3, 0x1p-14L, 57344);
constexpr ValueSet kE4M3Uz = floats(4, 0x1p-7L, 240, Overflow::kNan, Signs::kNoNegativeZero);
constexpr ValueSet kE5M2Uz = floats(3, 0x1p-15L, 57344, Overflow::kNan, Signs::kNoNegativeZero);
constexpr ValueSet kE8M0 = floats(1, 0x1p-127L, 0x1p127L, Overflow::kNan, Signs::kPositive);
constexpr ValueSet kE2M1 = floats(2, 1, 6, Overflow::kSaturate);
constexpr ValueSet kHalf = floats(11, 0x1p-14L, 65504);
constexpr ValueSet kSingle = floats(24, 0x1p-126L, 0x1.fffffep127L);
constexpr ValueSet kDouble = floats(53, 0x1p-1022L, 0x1.fffffffffffffp1023L);

// Row i describes the DType whose number is i. The columns are the fields of Format, in order.
constexpr auto kFormats = [] {
  using enum DType;
  using Kind::kComplex, Kind::kInteger, Kind::kReal;
  // clang-format off
  return std::to_array<Format>({
    // values                          dtype        name          kind      encoding                      part      accumulator class         shrink rank
    {kSingle,                          kFloat32,    "float32",    kReal,    kNativeFloat<float>,          kFloat32,  kFloat32, "float32",    0},
    {kDouble,                          kFloat64,    "float64",    kReal,    kNativeFloat<double>,         kFloat64,  kFloat64, "float64",    10},
    {kHalf,                            kFloat16,    "float16",    kReal,    kSmallFloat<std::uint16_t>,   kFloat16,  kFloat32, "half",       20},
    {floats(8, 0x1p-126L, 0x1.fep127L), kBFloat16,  "bfloat16",   kReal,    kSmallFloat<std::uint16_t>,   kBFloat16, kFloat32, "half",       30},
    {kSingle,                          kComplex64,  "complex64",  kComplex, kNativeComplex<float>,        kFloat32,  kFloat32, "complex64",  40},
    {kDouble,                          kComplex128, "complex128", kComplex, kNativeComplex<double>,       kFloat64,  kFloat64, "complex128", 50},
    {kIntegersOf<std::int64_t>,        kInt64,      "int64",      kInteger, kNativeInteger<std::int64_t>, kInt64,    kInt64,   "integer",    60},
    {kIntegersOf<std::int32_t>,        kInt32,      "int32",      kInteger, kNativeInteger<std::int32_t>, kInt32,    kInt32,   "integer",    70},
    {kIntegersOf<std::int16_t>,        kInt16,      "int16",      kInteger, kNativeInteger<std::int16_t>, kInt16,    kInt16,   "integer",    80},
    {kIntegersOf<std::int8_t>,         kInt8,       "int8",       kInteger, kNativeInteger<std::int8_t>,  kInt8,     kInt8,    "integer",    90},
    {kIntegersOf<std::uint8_t>,        kUInt8,      "uint8",      kInteger, kNativeInteger<std::uint8_t>, kUInt8,    kUInt8,   "integer",    100},
    {kIntegersOf<bool>,                kBool, "bool",      Kind::kBool, kByteBool,                 kBool, kBool, "integer", 110, 1},
    // values  dtype            name               kind   encoding                     part             accumulator class     rank guard
    {kE4M3,    kFloat8E4M3Fn,   "float8_e4m3fn",   kReal, kSmallFloat<std::uint8_t>,    kFloat8E4M3Fn,   kFloat32,   "float8", 120, 88},
    {kE5M2,    kFloat8E5M2,     "float8_e5m2",     kReal, kSmallFloat<std::uint8_t>,    kFloat8E5M2,     kFloat32,   "float8", 130, 80},
    {kE4M3Uz,  kFloat8E4M3Fnuz, "float8_e4m3fnuz", kReal, kSmallFloat<std::uint8_t>,    kFloat8E4M3Fnuz, kFloat32,   "float8", 140, 88},
    {kE5M2Uz,  kFloat8E5M2Fnuz, "float8_e5m2fnuz", kReal, kSmallFloat<std::uint8_t>,    kFloat8E5M2Fnuz, kFloat32,   "float8", 150, 80},
    {kE8M0,    kFloat8E8M0Fnu,  "float8_e8m0fnu",  kReal, kPowerOfTwo,                  kFloat8E8M0Fnu,  kFloat32,   "scale",  160, 0x1p93L},
    {kE2M1,    kFloat4E2M1Fn,   "float4_e2m1fn",   kReal, kSmallFloat<std::uint8_t, 4>, kFloat4E2M1Fn,   kFloat32,   "float4", 170, -3},
    {{.lowest = -8, .max = 7},   kInt4,      "int4",      kInteger, kNibbleInteger,                kInt4,    kInt4,    "integer",   180, -5},
    {kIntegersOf<std::uint16_t>, kUInt16,    "uint16",    kInteger, kNativeInteger<std::uint16_t>, kUInt16,  kUInt16,  "integer",   190},
    {kIntegersOf<std::uint32_t>, kUInt32,    "uint32",    kInteger, kNativeInteger<std::uint32_t>, kUInt32,  kUInt32,  "integer",   200},
    {kIntegersOf<std::uint64_t>, kUInt64,    "uint64",    kInteger, kNativeInteger<std::uint64_t>, kUInt64,  kUInt64,  "integer",   210},
    {kHalf,                      kComplex32, "complex32", kComplex, kHalfComplex,                  kFloat16, kFloat32, "complex32", 220},
  });
  // clang-format on
}();

constexpr auto kDTypes = [] {
  std::array<DType, kFormats.size()> dtypes{};
  for (std::size_t i = 0; i < dtypes.size(); ++i) dtypes[i] = static_cast<DType>(i);
  return dtypes;
}();
static_assert(std::ranges::equal(kFormats, kDTypes, {}, &Format::dtype), "a row is out of place");

// The largest power of two that is at most `size`, by Rump's three operations: several times
// faster than ilogb and scalbn on long double.
Extended leading_power(Extended size) {
  constexpr Extended kUnit = std::numeric_limits<Extended>::epsilon() / 2;
  const Extended scaled = (1 / (2 * kUnit) + 1) * size;
  return std::isfinite(scaled) ? scaled - (1 - kUnit) * scaled : size;
}

}  // namespace

const Format& format_of(DType dtype) { return kFormats[static_cast<std::size_t>(dtype)]; }
std::span<const DType> all_dtypes() { return kDTypes; }
std::span<const DType> standard_dtypes() {
  return all_dtypes().first(static_cast<std::size_t>(DType::kBool) + 1);
}

std::optional<DType> dtype_named(std::string_view name) {
  const auto* row = std::ranges::find(kFormats, name, &Format::name);
  return row == kFormats.end() ? std::nullopt : std::optional(row->dtype);
}

DType complex_dtype(DType dtype) {
  return real_dtype(dtype) == DType::kFloat64 ? DType::kComplex128 : DType::kComplex64;
}

Number load(DType dtype, const std::byte* from) {
  return format_of(dtype).encoding.load(format_of(dtype), from);
}
void store(DType dtype, Number value, std::byte* to) {
  format_of(dtype).encoding.store(format_of(dtype), value, to);
}

Number convert(DType dtype, Number value) {
  std::array<std::byte, sizeof(std::complex<double>)> bytes{};
  store(dtype, value, bytes.data());
  return load(dtype, bytes.data());
}

Extended ulp(const ValueSet& format, Extended value) {
  const Extended size = std::fabs(value);
  if (size < format.min_normal) return format.min_subnormal;
  return 2 * format.unit_roundoff * leading_power(size);
}

Extended round_to(const ValueSet& format, Extended value) {
  const Extended spacing = ulp(format, value);
  const Extended rounded = std::isfinite(value) ? std::rint(value / spacing) * spacing : value;
  if (format.signs != Signs::kBoth) [[unlikely]] {
    if (format.signs == Signs::kPositive && value <= 0) return kNan;
    if (rounded == 0) return format.signs == Signs::kPositive ? format.lowest : 0;
  }
  if (!(std::fabs(rounded) > format.max)) return rounded;
  if (format.overflow == Overflow::kSaturate) return std::copysign(format.max, value);
  return std::copysign(format.overflow == Overflow::kNan ? kNan : kInfinity, value);
}

bool is_ordinary(const ValueSet& format, Extended value) {
  const Extended square = value * value;
  return value == 0 || (square >= format.min_normal && square <= format.max);
}

}  // namespace ulpfuzz
