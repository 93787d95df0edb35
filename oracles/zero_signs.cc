#include "oracles/zero_signs.h"

namespace ulpfuzz {
namespace {

bool copies_or_sets_sign(Primitive primitive) {
  using enum Primitive;
  constexpr std::array kPrimitives = {kInput, kConstant, kCast, kDetached, kNeg, kAbs, kCopysign};
  return primitive_signature(primitive).group == Group::kMovement ||
         std::ranges::count(kPrimitives, primitive) > 0;
}

bool is_standard_operation(Primitive primitive) {
  using enum Primitive;
  constexpr std::array kPrimitives = {kAdd,   kSub,   kMul,   kDiv,   kFmod, kSqrt, kFloor, kCeil,
                                      kTrunc, kRound, kSin,   kTan,   kAsin, kAtan, kSinh,  kTanh,
                                      kAsinh, kAtanh, kExpm1, kLog1p, kErf,  kAtan2};
  return std::ranges::count(kPrimitives, primitive) > 0;
}

}  // namespace

bool specifies_zero_signs(const Graph& graph, NodeId root) {
  if (graph[root].kind != Kind::kReal) return false;
  const std::vector<bool> needed = graph.needed_by({root});
  int operations = 0;
  bool reads_input = false;
  for (int i = 0; i <= root.index; ++i) {
    const Node& node = graph[{i}];
    if (!needed[i]) continue;
    // The two zeros tie, so whatever orders the elements may choose either.
    const auto is_real = [&](NodeId each) { return graph[each].kind == Kind::kReal; };
    const bool reads_reals = std::ranges::any_of(node.operands, is_real);
    if (reads_reals && (node.primitive == Primitive::kSort || node.kind < Kind::kReal)) return false;
    if (node.kind < Kind::kReal) continue;
    // An integer has no negative zero, though the evaluator's numbers do.
    const auto is_computed_integer = [&](NodeId each) {
      return graph[each].kind < Kind::kReal && graph[each].primitive != Primitive::kInput &&
             graph[each].primitive != Primitive::kConstant;
    };
    const bool is_movement = primitive_signature(node.primitive).group == Group::kMovement;
    if (node.kind == Kind::kComplex || node.primitive == Primitive::kScatterAdd ||
        (!is_movement && std::ranges::any_of(node.operands, is_computed_integer)))
      return false;
    reads_input = reads_input || node.primitive == Primitive::kInput;
    if (copies_or_sets_sign(node.primitive)) continue;
    if (!is_standard_operation(node.primitive) || ++operations > 1) return false;
  }
  return reads_input && (operations == 0 || graph.is_pointwise(root));
}

}  // namespace ulpfuzz
