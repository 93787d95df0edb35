#include "core/spec/primitive.h"

#include <algorithm>

namespace ulpfuzz {
namespace {

using enum Primitive;
using Type = Attribute::Type;

constexpr bool kRealOnly = false;

PrimitiveSignature complex_function(Primitive primitive, std::string_view name) {
  return {primitive, name, Group::kComplexFunction, KindRule::kWidestFloat, {"x"}};
}

PrimitiveSignature real_function(Primitive primitive, std::string_view name) {
  return {primitive, name, Group::kRealFunction, KindRule::kWidestFloat, {"x"}, {}, kRealOnly};
}

PrimitiveSignature unary(Primitive primitive, std::string_view name, KindRule kind,
                         bool takes_complex = true) {
  return {primitive, name, Group::kElementwise, kind, {"x"}, {}, takes_complex};
}

PrimitiveSignature binary(Primitive primitive, std::string_view name, KindRule kind,
                          bool takes_complex = true) {
  return {primitive, name, Group::kElementwise, kind, {"a", "b"}, {}, takes_complex};
}

std::vector<PrimitiveSignature> make_signatures() {
  using enum Group;
  using enum KindRule;
  const Attribute axis{"axis", Type::kAxis};
  const Attribute axes{"axes", Type::kAxes};
  const Attribute dtype{"dtype", Type::kDType};
  const Attribute shape{"shape", Type::kIntegers};
  const auto integer = [](std::string_view name) { return Attribute{name, Type::kInteger}; };
  const std::vector<Attribute> slice = {axis, integer("start"), integer("count"), integer("step")};
  const std::vector<Attribute> windows = {axis, integer("size"), integer("stride"), integer("dilation")};
  std::vector<PrimitiveSignature> table = {
      {kInput, "", kSource, kFirst},
      {kObserved, "", kSource, kFirst},
      {kConstant, "", kSource, kFirst},
      {kPi, "pi", kSource, kWidestFloat},
      {kIota, "iota", kSource, kWidestNumber, {}, {integer("count")}},

      complex_function(kExp, "exp"),
      real_function(kExp2, "exp2"),
      complex_function(kExpm1, "expm1"),
      complex_function(kLog, "log"),
      complex_function(kLog2, "log2"),
      complex_function(kLog10, "log10"),
      complex_function(kLog1p, "log1p"),
      complex_function(kSqrt, "sqrt"),
      complex_function(kSin, "sin"),
      complex_function(kCos, "cos"),
      complex_function(kTan, "tan"),
      complex_function(kAsin, "asin"),
      complex_function(kAcos, "acos"),
      complex_function(kAtan, "atan"),
      complex_function(kSinh, "sinh"),
      complex_function(kCosh, "cosh"),
      complex_function(kTanh, "tanh"),
      complex_function(kAsinh, "asinh"),
      complex_function(kAcosh, "acosh"),
      complex_function(kAtanh, "atanh"),
      real_function(kSinPi, "sinpi"),
      real_function(kErf, "erf"),
      real_function(kErfc, "erfc"),
      real_function(kErfcx, "erfcx"),
      real_function(kErfinv, "erfinv"),
      real_function(kNdtri, "ndtri"),
      real_function(kLgamma, "lgamma"),
      real_function(kDigamma, "digamma"),
      real_function(kTrigamma, "trigamma"),
      real_function(kI0, "i0"),
      real_function(kI1, "i1"),
      real_function(kI0e, "i0e"),
      real_function(kI1e, "i1e"),
      real_function(kJ0, "j0"),
      real_function(kJ1, "j1"),
      real_function(kY0, "y0"),
      real_function(kY1, "y1"),
      real_function(kK0e, "k0e"),
      real_function(kK1e, "k1e"),
      real_function(kAiryAi, "airy_ai"),
      real_function(kExpi, "expi"),

      unary(kNeg, "neg", kWidestNumber),
      unary(kConj, "conj", kFirst),
      unary(kReal, "real", kPart),
      unary(kImag, "imag", kPart),
      unary(kAbs, "abs", kPart),
      unary(kSign, "sign", kFirst, kRealOnly),
      unary(kFloor, "floor", kFirst, kRealOnly),
      unary(kCeil, "ceil", kFirst, kRealOnly),
      unary(kTrunc, "trunc", kFirst, kRealOnly),
      unary(kRound, "round", kFirst, kRealOnly),
      unary(kIsNan, "isnan", kBool),
      binary(kAdd, "add", kWidestNumber),
      binary(kSub, "sub", kWidestNumber),
      binary(kMul, "mul", kWidestNumber),
      binary(kDiv, "div", kWidestFloat),
      binary(kPow, "pow", kWidestFloat, kRealOnly),
      binary(kAtan2, "atan2", kWidestFloat, kRealOnly),
      binary(kHypot, "hypot", kWidestFloat, kRealOnly),
      binary(kFmod, "fmod", kWidestNumber, kRealOnly),
      binary(kRemainder, "remainder", kWidestNumber, kRealOnly),
      binary(kFloorDivide, "floor_divide", kWidestNumber, kRealOnly),
      binary(kMaximum, "maximum", kWidest, kRealOnly),
      binary(kCopysign, "copysign", kWidestFloat, kRealOnly),
      binary(kGcd, "gcd", kWidestNumber, kRealOnly),
      binary(kGammainc, "gammainc", kWidestFloat, kRealOnly),
      binary(kGammaincc, "gammaincc", kWidestFloat, kRealOnly),
      binary(kZeta, "zeta", kWidestFloat, kRealOnly),
      {kBetainc, "betainc", kElementwise, kWidestFloat, {"a", "b", "x"}, {}, kRealOnly},
      binary(kLess, "less", kBool, kRealOnly),
      binary(kEqual, "equal", kBool),
      binary(kBitAnd, "bit_and", kWidest, kRealOnly),
      binary(kBitOr, "bit_or", kWidest, kRealOnly),
      binary(kBitXor, "bit_xor", kWidest, kRealOnly),
      binary(kComplexOf, "complex_of", kComplex, kRealOnly),
      {kWhere, "where", kElementwise, kWidest, {"condition", "a", "b"}},
      {kCast, "cast", kElementwise, kFirst, {"x"}, {dtype}},
      {kQuantize, "quantize", kElementwise, kFirst, {"x"}, {dtype}, kRealOnly},
      {kStoredAs, "rounded", kElementwise, kFirst, {"x"}, {dtype}},
      {kHandedOn, "handed_on", kElementwise, kFirst, {"x"}, {dtype}},
      binary(kEither, "either", kWidest),
      unary(kDetached, "detached", kFirst),
      {kSlack, "slack", kElementwise, kWidestFloat, {"x", "scale"}},
      {kUnspecifiedWhere, "unspecified", kElementwise, kFirst, {"x", "condition"}},

      {kReshape, "reshape", kMovement, kFirst, {"x"}, {shape}},
      {kPermute, "permute", kMovement, kFirst, {"x"}, {{"order", Type::kAxes}}},
      {kBroadcast, "broadcast", kMovement, kFirst, {"x"}, {shape}},
      {kSlice, "slice", kMovement, kFirst, {"x"}, slice},
      {kWindows, "windows", kMovement, kFirst, {"x"}, windows},
      {kConcat, "concat", kMovement, kWidest, {"a", "b"}, {axis}},
      {kGather, "gather", kMovement, kFirst, {"x", "index"}, {axis}},
      {kScatterAdd, "scatter_add", kAlongAxes, kWidestNumber, {"x", "index", "source"}, {axis}},
      {kSum, "sum", kAlongAxes, kWidestNumber, {"x"}, {axes}},
      {kProd, "prod", kAlongAxes, kWidestNumber, {"x"}, {axes}},
      {kAmax, "amax", kAlongAxes, kFirst, {"x"}, {axes}, kRealOnly},
      {kDot, "dot", kAlongAxes, kWidestNumber, {"a", "b"}, {axes}},
      {kDotOnto, "dot_onto", kAlongAxes, kWidestNumber, {"a", "b", "start"}, {axes}},
      {kCumsum, "cumsum", kAlongAxes, kWidestNumber, {"x"}, {axis}},
      {kCumprod, "cumprod", kAlongAxes, kWidestNumber, {"x"}, {axis}},
      {kCummax, "cummax", kAlongAxes, kFirst, {"x"}, {axis}, kRealOnly},
      {kSort, "sort", kMovement, kFirst, {"x"}, {axis}, kRealOnly},
      {kFft, "fft", kLinearAlgebra, kComplex, {"x"}, {axis}},
      {kSvdvals, "svdvals", kLinearAlgebra, kPart, {"x"}},
      {kEigvalsh, "eigvalsh", kLinearAlgebra, kPart, {"x"}},
      {kDet, "det", kLinearAlgebra, kWidestFloat, {"x"}, {}, kRealOnly},
  };
  std::ranges::sort(table, {}, &PrimitiveSignature::primitive);
  return table;
}

}  // namespace

const std::vector<PrimitiveSignature>& signatures() {
  static const std::vector<PrimitiveSignature> table = make_signatures();
  return table;
}

const PrimitiveSignature& primitive_signature(Primitive primitive) {
  return signatures().at(static_cast<std::size_t>(primitive));
}

bool is_reduction(Primitive primitive) {
  return primitive == kSum || primitive == kProd || primitive == kAmax || primitive == kDot ||
         primitive == kDotOnto;
}

}  // namespace ulpfuzz
