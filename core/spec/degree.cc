#include "core/spec/degree.h"

#include <cmath>
#include <limits>

namespace ulpfuzz {
namespace {

using enum Primitive;

constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
// Zero and infinity are unchanged by scaling, so they fit any degree.
constexpr double kAny = std::numeric_limits<double>::infinity();

double common(double a, double b) { return a == kAny ? b : (b == kAny || a == b ? a : kNone); }

double degree_of(const Node& node, const std::vector<double>& degrees) {
  const auto of = [&](std::size_t operand) { return degrees[node.operands[operand].index]; };
  switch (node.primitive) {
    case kInput:
      return node.kind >= Kind::kReal ? 1 : 0;
    case kConstant:
      return node.constant == 0 || std::isinf(node.constant) ? kAny : 0;
    case kCast:
      return node.kind >= Kind::kReal && !is_quantized(static_cast<DType>(node.attribute(0)))
                 ? of(0)
                 : common(of(0), 0);
    case kMul:
    case kDot:
      return of(0) + of(1);
    case kDotOnto:
      return common(of(0) + of(1), of(2));
    case kDiv:
      return of(1) == kAny ? kNone : of(0) - of(1);
    case kSqrt:
      return of(0) / 2;
    case kAdd:
    case kSub:
    case kMaximum:
    case kHypot:
    case kFmod:
    case kRemainder:
    case kConcat:
      return common(of(0), of(1));
    case kLess:
    case kEqual:
    case kAtan2:
      return std::isnan(common(of(0), of(1))) ? kNone : 0;
    case kSign:
    case kIsNan:
      return std::isnan(of(0)) ? kNone : 0;
    case kWhere:
      return of(0) == 0 ? common(of(1), of(2)) : kNone;
    case kGather:
      return common(of(1), 0) == 0 ? of(0) : kNone;
    case kScatterAdd:
      return common(of(1), 0) == 0 ? common(of(0), of(2)) : kNone;
    case kNeg:
    case kConj:
    case kReal:
    case kImag:
    case kAbs:
    case kDetached:
    case kSlack:
    case kUnspecifiedWhere:
    case kSum:
    case kAmax:
    case kCumsum:
    case kCummax:
    case kFft:
    case kSvdvals:
    case kEigvalsh:
      return of(0);
    default:
      break;
  }
  if (primitive_signature(node.primitive).group == Group::kMovement) return of(0);
  double degree = 0;
  for (std::size_t i = 0; i < node.operands.size(); ++i) degree = common(degree, of(i));
  return degree;
}

}  // namespace

std::optional<double> degree_of(const Graph& graph, NodeId root) {
  std::vector<double> degrees;
  for (int i = 0; i <= root.index; ++i) degrees.push_back(degree_of(graph[{i}], degrees));
  return std::isfinite(degrees.back()) ? std::optional(degrees.back()) : std::nullopt;
}

}  // namespace ulpfuzz
