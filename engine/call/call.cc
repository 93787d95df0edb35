#include "engine/call/call.h"

namespace ulpfuzz {
namespace {

void renumber_operand(Operand& operand, const std::function<int(int)>& slot_for) {
  if (auto* slot = std::get_if<Slot>(&operand.value)) slot->index = slot_for(slot->index);
  if (auto* items = std::get_if<std::vector<Operand>>(&operand.value)) {
    for (Operand& item : *items) renumber_operand(item, slot_for);
  }
}

}  // namespace

void renumber(Step& step, const std::function<int(int)>& slot_for) {
  for (Operand& each : step.arguments) renumber_operand(each, slot_for);
  for (auto& [name, each] : step.keywords) renumber_operand(each, slot_for);
}

std::size_t hash_of_kernels(const Call& call) {
  std::size_t hash = 0;
  const auto mix = [&](std::size_t part) { hash = hash * 1'000'003 + part; };
  for (const std::string& callee : call.callees) mix(std::hash<std::string>{}(callee));
  for (const Step& step : call.steps) mix(std::hash<std::string>{}(step.callee));
  for (const Buffer& buffer : call.buffers) {
    mix(static_cast<std::size_t>(buffer.tensor->dtype));
    mix(buffer.layout.strides == contiguous_strides(buffer.tensor->shape) ? 0 : 1);
    mix(buffer.layout.offset == 0 ? 0 : 1);
  }
  return hash;
}

bool has_ended_worker(const Observation& observation) {
  if (const auto* raised = std::get_if<Raised>(&observation)) return raised->has_ended_worker;
  if (const auto* refused = std::get_if<Unsupported>(&observation)) return refused->has_ended_worker;
  return !std::holds_alternative<Returned>(observation);
}

}  // namespace ulpfuzz
