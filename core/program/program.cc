#include "core/program/program.h"

#include <algorithm>

namespace ulpfuzz {
namespace {

void renumber_argument(Argument& argument, const std::function<int(int)>& slot_for) {
  if (auto* slot = std::get_if<Slot>(&argument.value)) slot->index = slot_for(slot->index);
  if (auto* items = std::get_if<std::vector<Argument>>(&argument.value)) {
    for (Argument& item : *items) renumber_argument(item, slot_for);
  }
}

void add_bodies(const std::vector<Step>& steps, std::vector<const Body*>& bodies) {
  for (const Step& step : steps) {
    if (!step.body || std::ranges::count(bodies, step.body.get()) > 0) continue;
    add_bodies(step.body->steps, bodies);
    bodies.push_back(step.body.get());
  }
}

void add_callees(const State& state, const std::vector<Step>& steps, std::set<std::string>& callees) {
  if (state.seeding) callees.insert(state.seeding->function);
  for (const Step& step : steps) {
    if (step.body) {
      add_callees(step.body->state, step.body->steps, callees);
    } else if (!step.is_method && step.callee.find('.') != std::string::npos) {
      callees.insert(step.callee);
    }
  }
}

std::size_t hash_of_steps(const std::vector<Step>& steps) {
  std::size_t hash = 0;
  for (const Step& step : steps) {
    hash = hash * 1'000'003 + std::hash<std::string>{}(step.callee);
    if (step.body) hash = hash * 1'000'003 + hash_of_steps(step.body->steps);
  }
  return hash;
}

}  // namespace

void renumber(Step& step, const std::function<int(int)>& slot_for) {
  for (Argument& each : step.arguments) renumber_argument(each, slot_for);
  for (auto& [name, each] : step.keywords) renumber_argument(each, slot_for);
}

std::vector<Argument> first_slots(int count) {
  std::vector<Argument> slots;
  slots.reserve(count);
  for (int i = 0; i < count; ++i) slots.push_back({Slot{i}});
  return slots;
}

Step call_step(SharedBody body) {
  const int arity = body->arity;
  return {.arguments = first_slots(arity), .body = std::move(body)};
}

int storage_owner(const Program& program, int operand) {
  const std::optional<int> storage = program.operands[operand].storage;
  if (!storage) return operand;
  return static_cast<int>(std::ranges::find(program.operands, storage, &Operand::storage) -
                          program.operands.begin());
}

std::int64_t storage_count(const Program& program, int owner) {
  std::int64_t count = 0;
  for (int i = owner; i < std::ssize(program.operands); ++i) {
    const Operand& operand = program.operands[i];
    if (storage_owner(program, i) == owner)
      count = std::max(count, storage_count(operand.tensor->shape, operand.layout));
  }
  return count;
}

std::vector<const Body*> bodies_of(const Program& program) {
  std::vector<const Body*> bodies;
  add_bodies(program.steps, bodies);
  return bodies;
}

std::set<std::string> callees_of(const Program& program) {
  std::set<std::string> callees;
  add_callees(program.state, program.steps, callees);
  callees.erase("");
  return callees;
}

Program compiled(Program program, const std::string& compiler) {
  std::vector<Argument> results;
  for (const int slot : program.results) results.push_back({Slot{slot}});
  const auto arity = static_cast<int>(program.operands.size());
  Step step = call_step(std::make_shared<const Body>(
      Body{"run", arity, std::exchange(program.state, {}), std::move(program.steps),
           results.size() == 1 ? results.front() : Argument{results}}));
  step.kind = Step::Kind::kCompile;
  step.callee = compiler;
  program.steps = {std::move(step)};
  program.results = {arity};
  return program;
}

Program without_transforms(Program program) {
  program.state = {};
  const std::vector<const Body*> bodies = bodies_of(program);
  if (bodies.empty()) return program;
  const Body inner = *bodies.front();
  const int unused = static_cast<int>(program.operands.size()) - inner.arity;
  program.steps = inner.steps;
  for (Step& step : program.steps)
    renumber(step, [&](int slot) { return slot < inner.arity ? slot : slot + unused; });
  program.results = {static_cast<int>(program.operands.size() + program.steps.size()) - 1};
  return program;
}

std::size_t hash_of_callees(const Program& program) { return hash_of_steps(program.steps); }

std::size_t hash_of_kernels(const Program& program) {
  std::size_t hash = hash_of_callees(program);
  const auto mix = [&](std::size_t part) { hash = hash * 1'000'003 + part; };
  for (const Operand& operand : program.operands) {
    mix(static_cast<std::size_t>(operand.tensor->dtype));
    mix(operand.layout.strides == contiguous_strides(operand.tensor->shape) ? 0 : 1);
    mix(operand.layout.offset == 0 ? 0 : 1);
  }
  return hash;
}

bool has_ended_worker(const Observation& observation) {
  if (const auto* raised = std::get_if<Raised>(&observation)) return raised->has_ended_worker;
  if (const auto* refused = std::get_if<Unsupported>(&observation)) return refused->has_ended_worker;
  return !std::holds_alternative<Returned>(observation);
}

}  // namespace ulpfuzz
