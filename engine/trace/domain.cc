#include "engine/trace/domain.h"

#include <fmt/format.h>

#include <functional>

#include "engine/generate/constraints.h"

namespace ulpfuzz {
namespace {

constexpr std::int64_t kMostCheckedElements = 100'000;

}  // namespace

Tensor made_to_meet(Tensor tensor, const std::vector<Constraint>& constraints) {
  for (std::int64_t i = 0; i < tensor.count(); ++i)
    tensor.set(i, constrained(tensor.at(i), tensor.dtype, constraints));
  constrain_together(tensor, constraints);
  return tensor;
}

bool meets(const Tensor& tensor, const std::vector<Constraint>& constraints) {
  if (constraints.empty()) return true;
  const Shape& shape = tensor.shape;
  if (shapes_matrices(constraints))
    return shape.size() >= 2 && shape.back() == shape[shape.size() - 2] &&
           made_to_meet(tensor, constraints) == tensor;
  for (std::int64_t i = 0; i < tensor.count(); i += tensor.count() / kMostCheckedElements + 1) {
    if (!identical(constrained(tensor.at(i), tensor.dtype, constraints), tensor.at(i))) return false;
  }
  return true;
}

std::string caveat_about(const Match& match, const std::vector<SharedTensor>& tensors) {
  if (match.nearness == Nearness::kOtherTypes) return "no description has these dtypes or kinds of argument";
  for (const auto& [index, request] : match.requests) {
    std::vector<Constraint> domain = request.constraints;
    std::erase_if(domain, std::mem_fn(&Constraint::is_preference));
    if (index < std::ssize(tensors) ? !meets(*tensors[index], domain) : !domain.empty())
      return fmt::format("the description does not cover these values of {}", request.name);
  }
  return "";
}

}  // namespace ulpfuzz
