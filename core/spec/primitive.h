// The primitives that formulas are made of, and their signatures. oracles/reference computes them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ulpfuzz {

// clang-format off
enum class Primitive : std::uint8_t {
  kInput, kObserved, kConstant, kPi, kIota,

  kExp, kExp2, kExpm1, kLog, kLog2, kLog10, kLog1p, kSqrt,
  kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kTanh, kAsinh, kAcosh, kAtanh,
  kSinPi, kErf, kErfc, kErfcx, kErfinv, kNdtri, kLgamma, kDigamma, kTrigamma,
  kI0, kI1, kI0e, kI1e, kJ0, kJ1, kY0, kY1, kK0e, kK1e, kAiryAi, kExpi,

  kNeg, kConj, kReal, kImag, kAbs, kSign, kFloor, kCeil, kTrunc, kRound, kIsNan,
  kAdd, kSub, kMul, kDiv, kPow, kAtan2, kHypot, kFmod, kRemainder, kFloorDivide, kMaximum, kCopysign, kGcd,
  kGammainc, kGammaincc, kZeta, kBetainc,
  kLess, kEqual, kBitAnd, kBitOr, kBitXor, kComplexOf, kWhere,
  kCast, kQuantize, kStoredAs, kHandedOn, kDetached, kSlack, kEither, kUnspecifiedWhere,

  kReshape, kPermute, kBroadcast, kSlice, kWindows,
  kConcat, kGather, kScatterAdd,
  kSum, kProd, kAmax, kDot, kDotOnto, kCumsum, kCumprod, kCummax, kSort,
  kFft, kSvdvals, kEigvalsh, kDet,
};
// clang-format on

enum class Group : std::uint8_t {
  kSource,           // No operands.
  kComplexFunction,  // A library function of one real or complex argument.
  kRealFunction,     // A library function of one real argument.
  kElementwise,      // Operands broadcast.
  kMovement,         // Copies elements.
  kAlongAxes,        // Combines elements.
  kLinearAlgebra,    // Bounded by norm.
};

// How the kind of a result follows from its operands'.
enum class KindRule : std::uint8_t {
  kFirst,
  kWidest,
  kWidestNumber,  // At least integer.
  kWidestFloat,   // At least real.
  kPart,          // Complex becomes real.
  kBool,
  kComplex,
};

// An argument that is known when the graph is built.
struct Attribute {
  enum class Type : std::uint8_t { kInteger, kIntegers, kAxis, kAxes, kDType };
  std::string_view name;
  Type type;
};

struct PrimitiveSignature {
  Primitive primitive;
  std::string_view name;
  Group group;
  KindRule kind;
  std::vector<std::string_view> operands;
  std::vector<Attribute> attributes;
  bool takes_complex = true;
};

const std::vector<PrimitiveSignature>& signatures();
const PrimitiveSignature& primitive_signature(Primitive primitive);

// Whether the primitive removes the axes that it combines unless it is given `keep`.
bool is_reduction(Primitive primitive);

}  // namespace ulpfuzz
