#include "engine/trace/own_call.h"

#include <fmt/format.h>

#include <algorithm>

namespace ulpfuzz {
namespace {

constexpr std::int64_t kMostLayoutVariants = 120;
// A smaller call makes no demands on a worker's time or memory.
constexpr std::int64_t kLargeCallBytes = std::int64_t{4} << 20U;

Extended bytes_of(const std::vector<RecordedTensor>& tensors) {
  Extended bytes = 0;
  for (const RecordedTensor& each : tensors)
    bytes +=
        static_cast<Extended>(std::max(storage_count(each.shape, each.layout), element_count(each.shape))) *
        size_of(each.dtype);
  return bytes;
}

Step step_for(const RecordedStep& recorded, const Dialect& dialect) {
  Step step = recorded.step;
  step.is_method = recorded.api.starts_with(dialect.method_prefix) && !step.arguments.empty() &&
                   std::holds_alternative<Slot>(step.arguments.front().value);
  step.callee = step.is_method ? recorded.api.substr(dialect.method_prefix.size()) : recorded.api;
  // A recording does not say which step of a graph writes, but in-place methods end in an underscore.
  if ((step.is_method && step.callee.ends_with('_')) || out_of(step) != nullptr)
    step.kind = Step::Kind::kWrite;
  return step;
}

}  // namespace

const Argument* out_of(const Step& step) {
  const auto found = std::ranges::find(step.keywords, "out", &std::pair<std::string, Argument>::first);
  return found == step.keywords.end() ? nullptr : &found->second;
}

Program call_for(const RecordedCall& recorded, const std::vector<SharedTensor>& tensors,
                 const Dialect& dialect) {
  Program program;
  for (std::size_t i = 0; i < tensors.size(); ++i)
    program.operands.push_back(
        {i == 0 ? "x" : fmt::format("x{}", i + 1), tensors[i], recorded.tensors[i].layout});
  for (const int each : recorded.written) program.operands[each].is_written = true;
  for (const RecordedStep& step : recorded.steps) program.steps.push_back(step_for(step, dialect));
  if (!recorded.written.empty() && program.steps.size() == 1) program.steps.back().kind = Step::Kind::kWrite;
  program.results = {static_cast<int>(tensors.size() + program.steps.size()) - 1};
  if (const Argument* out = out_of(program.steps.back())) {
    Step written{"", false, {*out}};
    program.results.clear();
    renumber(written, [&](int slot) { return program.results.emplace_back(slot); });
  }
  const auto bytes = static_cast<std::int64_t>(bytes_of(recorded.tensors) + bytes_of(recorded.outputs));
  program.made_bytes = bytes < kLargeCallBytes ? 0 : 2 * bytes;
  return program;
}

Case case_for(const Program& program, std::vector<Application> steps) {
  std::size_t count = program.operands.size();
  std::set<int> read;
  Step reading = program.steps.back();
  const bool has_out =
      std::erase_if(reading.keywords, [](const auto& each) { return each.first == "out"; }) > 0;
  renumber(reading, [&](int slot) { return *read.insert(slot).first; });
  if (has_out) count = read.empty() ? 0 : std::min<std::size_t>(count, *read.rbegin() + 1);
  Case made{std::move(steps)};
  for (const Operand& each : std::span(program.operands).first(count))
    made.inputs.push_back({each.name, each.tensor, nearest_layout(each.tensor->shape, each.layout)});
  if (count < program.operands.size())
    made.out_layout = nearest_layout(program.operands[count].tensor->shape, program.operands[count].layout);
  return made;
}

bool fits_in_a_worker(const RecordedCall& recorded) {
  const Extended outputs = bytes_of(recorded.outputs);
  return std::max(bytes_of(recorded.tensors), outputs) + (recorded.gradients.empty() ? 0 : outputs) <
         kMostRecordedBytes;
}

LayoutChoice nearest_layout(const Shape& shape, const Layout& layout) {
  using Form = LayoutChoice::Form;
  if (layout.strides == contiguous_strides(shape))
    return {layout.offset == 0 ? Form::kContiguous : Form::kOffset};
  const auto is_same = [&](LayoutChoice choice) {
    const Strides strides = make_layout(shape, choice).strides;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] > 1 && strides[i] != layout.strides[i]) return false;
    }
    return true;
  };
  for (const Form form :
       {Form::kChannelsLast, Form::kTransposed, Form::kStrided, Form::kPermuted, Form::kExpanded}) {
    for (std::int64_t variant = 0; variant < kMostLayoutVariants; ++variant) {
      if (is_same({form, variant})) return {form, variant};
    }
  }
  return {Form::kStrided};
}

}  // namespace ulpfuzz
