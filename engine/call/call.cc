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

}  // namespace ulpfuzz
