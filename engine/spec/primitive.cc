#include "engine/spec/primitive.h"

#include <algorithm>

namespace ulpfuzz {
namespace {

using enum Primitive;
using Type = Attribute::Type;

constexpr bool kRealOnly = false;

Signature complex_function(Primitive primitive, std::string_view name) {
  return {primitive, name, Group::kComplexFunction, KindRule::kWidestFloat, {"x"}};
}

Signature real_function(Primitive primitive, std::string_view name) {
  return {primitive, name, Group::kRealFunction, KindRule::kWidestFloat, {"x"}, {}, kRealOnly};
}

Signature unary(Primitive primitive, std::string_view name, KindRule kind, bool takes_complex = true) {
  return {primitive, name, Group::kElementwise, kind, {"x"}, {}, takes_complex};
}

Signature binary(Primitive primitive, std::string_view name, KindRule kind, bool takes_complex = true) {
  return {primitive, name, Group::kElementwise, kind, {"a", "b"}, {}, takes_complex};
}

std::vector<Signature> make_signatures() {
  const Attribute axis{"axis", Type::kAxis};
  const Attribute axes{"axes", Type::kAxes};
  const Attribute dtype{"dtype", Type::kDType};
  const Attribute shape{"shape", Type::kIntegers};
  const auto integer = [](std::string_view name) { return Attribute{name, Type::kInteger}; };
  std::vector<Signature> table = {
      {kInput, "", Group::kSource, KindRule::kFirst},
      {kObserved, "", Group::kSource, KindRule::kFirst},
      {kConstant, "", Group::kSource, KindRule::kFirst},
      {kPi, "pi", Group::kSource, KindRule::kWidestFloat},
      {kIota, "iota", Group::kSource, KindRule::kWidestNumber, {}, {integer("count")}},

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

      unary(kNeg, "neg", KindRule::kWidestNumber),
      unary(kConj, "conj", KindRule::kFirst),
      unary(kReal, "real", KindRule::kPart),
      unary(kImag, "imag", KindRule::kPart),
      unary(kAbs, "abs", KindRule::kPart),
      unary(kSign, "sign", KindRule::kFirst, kRealOnly),
      unary(kFloor, "floor", KindRule::kFirst, kRealOnly),
      unary(kCeil, "ceil", KindRule::kFirst, kRealOnly),
      unary(kTrunc, "trunc", KindRule::kFirst, kRealOnly),
      unary(kRound, "round", KindRule::kFirst, kRealOnly),
      unary(kIsNan, "isnan", KindRule::kBool),
      binary(kAdd, "add", KindRule::kWidestNumber),
      binary(kSub, "sub", KindRule::kWidestNumber),
      binary(kMul, "mul", KindRule::kWidestNumber),
      binary(kDiv, "div", KindRule::kWidestFloat),
      binary(kPow, "pow", KindRule::kWidestFloat, kRealOnly),
      binary(kAtan2, "atan2", KindRule::kWidestFloat, kRealOnly),
      binary(kHypot, "hypot", KindRule::kWidestFloat, kRealOnly),
      binary(kFmod, "fmod", KindRule::kWidestNumber, kRealOnly),
      binary(kRemainder, "remainder", KindRule::kWidestNumber, kRealOnly),
      binary(kFloorDivide, "floor_divide", KindRule::kWidestNumber, kRealOnly),
      binary(kMaximum, "maximum", KindRule::kWidest, kRealOnly),
      binary(kCopysign, "copysign", KindRule::kWidestFloat, kRealOnly),
      binary(kGcd, "gcd", KindRule::kWidestNumber, kRealOnly),
      binary(kLess, "less", KindRule::kBool, kRealOnly),
      binary(kEqual, "equal", KindRule::kBool),
      binary(kBitAnd, "bit_and", KindRule::kWidest, kRealOnly),
      binary(kBitOr, "bit_or", KindRule::kWidest, kRealOnly),
      binary(kBitXor, "bit_xor", KindRule::kWidest, kRealOnly),
      binary(kComplexOf, "complex_of", KindRule::kComplex, kRealOnly),
      {kWhere, "where", Group::kElementwise, KindRule::kWidest, {"condition", "a", "b"}},
      {kCast, "cast", Group::kElementwise, KindRule::kFirst, {"x"}, {dtype}},
      {kStoredAs, "rounded", Group::kElementwise, KindRule::kFirst, {"x"}, {dtype}},
      {kHandedOn, "handed_on", Group::kElementwise, KindRule::kFirst, {"x"}, {dtype}},
      binary(kEither, "either", KindRule::kWidest),
      unary(kDetached, "detached", KindRule::kFirst),
      {kSlack, "slack", Group::kElementwise, KindRule::kWidestFloat, {"x", "scale"}},
      {kUnspecifiedWhere, "unspecified", Group::kElementwise, KindRule::kFirst, {"x", "condition"}},

      {kReshape, "reshape", Group::kMovement, KindRule::kFirst, {"x"}, {shape}},
      {kPermute, "permute", Group::kMovement, KindRule::kFirst, {"x"}, {{"order", Type::kAxes}}},
      {kBroadcast, "broadcast", Group::kMovement, KindRule::kFirst, {"x"}, {shape}},
      {kSlice,
       "slice",
       Group::kMovement,
       KindRule::kFirst,
       {"x"},
       {axis, integer("start"), integer("count"), integer("step")}},
      {kWindows,
       "windows",
       Group::kMovement,
       KindRule::kFirst,
       {"x"},
       {axis, integer("size"), integer("stride"), integer("dilation")}},
      {kConcat, "concat", Group::kMovement, KindRule::kWidest, {"a", "b"}, {axis}},
      {kGather, "gather", Group::kMovement, KindRule::kFirst, {"x", "index"}, {axis}},
      {kScatterAdd,
       "scatter_add",
       Group::kAlongAxes,
       KindRule::kWidestNumber,
       {"x", "index", "source"},
       {axis}},
      {kSum, "sum", Group::kAlongAxes, KindRule::kWidestNumber, {"x"}, {axes}},
      {kProd, "prod", Group::kAlongAxes, KindRule::kWidestNumber, {"x"}, {axes}},
      {kAmax, "amax", Group::kAlongAxes, KindRule::kFirst, {"x"}, {axes}, kRealOnly},
      {kDot, "dot", Group::kAlongAxes, KindRule::kWidestNumber, {"a", "b"}, {axes}},
      {kDotOnto, "dot_onto", Group::kAlongAxes, KindRule::kWidestNumber, {"a", "b", "start"}, {axes}},
      {kCumsum, "cumsum", Group::kAlongAxes, KindRule::kWidestNumber, {"x"}, {axis}},
      {kCumprod, "cumprod", Group::kAlongAxes, KindRule::kWidestNumber, {"x"}, {axis}},
      {kCummax, "cummax", Group::kAlongAxes, KindRule::kFirst, {"x"}, {axis}, kRealOnly},
      {kSort, "sort", Group::kMovement, KindRule::kFirst, {"x"}, {axis}, kRealOnly},
      {kFft, "fft", Group::kLinearAlgebra, KindRule::kComplex, {"x"}, {axis}},
      {kSvdvals, "svdvals", Group::kLinearAlgebra, KindRule::kPart, {"x"}},
      {kEigvalsh, "eigvalsh", Group::kLinearAlgebra, KindRule::kPart, {"x"}},
      {kDet, "det", Group::kLinearAlgebra, KindRule::kWidestFloat, {"x"}, {}, kRealOnly},
  };
  std::sort(table.begin(), table.end(),
            [](const Signature& a, const Signature& b) { return a.primitive < b.primitive; });
  return table;
}

}  // namespace

const std::vector<Signature>& signatures() {
  static const std::vector<Signature> table = make_signatures();
  return table;
}

const Signature& signature_of(Primitive primitive) {
  return signatures().at(static_cast<std::size_t>(primitive));
}

bool is_reduction(Primitive primitive) {
  return primitive == kSum || primitive == kProd || primitive == kAmax || primitive == kDot ||
         primitive == kDotOnto;
}

}  // namespace ulpfuzz
