#include "engine/sweep/screening.h"

#include <fmt/format.h>

#include <numbers>

#include "core/base/error.h"
#include "core/program/text.h"
#include "engine/sweep/host_screen.h"

namespace ulpfuzz {
namespace {

using enum Primitive;

// Whether the node leaves a real value unchanged, though it may change the value's bound.
bool passes_value_on(const Node& node) {
  const Primitive primitive = node.primitive;
  return (primitive == kCast && node.kind == Kind::kReal) || primitive == kSlack || primitive == kStoredAs ||
         primitive == kDetached || primitive == kUnspecifiedWhere || primitive == kReal || primitive == kConj;
}

std::vector<Tensor> outputs_of(Target& target, const Program& call) {
  target.submit({&call});
  Observation observation = std::move(target.collect().front().observation);
  if (auto* returned = std::get_if<Returned>(&observation)) return std::move(returned->outputs);
  throw EnvironmentError(
      fmt::format("on {}, the call {}", one_line(target.info().name), ending_text(observation)));
}

TestCase on_floats(const Subject& subject, std::uint32_t first, std::uint32_t count) {
  Tensor inputs{DType::kFloat32, {count}, std::vector<std::byte>(count * sizeof(float))};
  screen::fill(first, {reinterpret_cast<float*>(inputs.bytes.data()), count});
  return subject.on({std::make_shared<const Tensor>(std::move(inputs))});
}

}  // namespace

std::optional<screen::Program> program_of(const Subject& subject) {
  const Formula& formula = subject.model().formula;
  const Output& output = formula.outputs.front();
  if (subject.arity() != 1 || subject.dtype() != DType::kFloat32 || output.dtype != DType::kFloat32)
    return std::nullopt;
  const std::vector<bool> needed = formula.graph.needed_by({output.reference});
  screen::Program program{};
  std::vector<std::uint8_t> step_of(needed.size());
  for (int i = 0; i <= output.reference.index; ++i) {
    if (!needed[i]) continue;
    const Node& node = formula.graph[{i}];
    const auto argument = [&](std::size_t which) {
      return which < node.operands.size() ? step_of[node.operands[which].index] : std::uint8_t{0};
    };
    if (passes_value_on(node)) {
      step_of[i] = argument(0);
      continue;
    }
    const bool is_known = screen::is_shared(node.primitive) || node.primitive == kPi ||
                          primitive_signature(node.primitive).group == Group::kRealFunction;
    if (!is_known || node.kind == Kind::kComplex || program.count + 1 == screen::Program::kCapacity)
      return std::nullopt;
    step_of[i] = static_cast<std::uint8_t>(program.count);
    program.steps[program.count++] = node.primitive == kPi
                                         ? screen::Step{kConstant, 0, 0, 0, std::numbers::pi}
                                         : screen::Step{node.primitive, argument(0), argument(1), argument(2),
                                                        static_cast<double>(node.constant)};
  }
  // Any steps after the result contribute only to a bound, so they are dropped.
  program.count = step_of[output.reference.index] + 1;
  return program;
}

bool runs_on_device(const screen::Program& program) {
  return std::all_of(program.steps, program.steps + program.count,
                     [](const screen::Step& step) { return screen::runs_on_device(step.primitive); });
}

Tensor result_of(Target& target, const TestCase& test) {
  std::vector<Tensor> outputs = outputs_of(target, test.program);
  const Output& wanted = test.formula.outputs.front();
  if (outputs.size() == 1 && outputs.front().dtype == wanted.dtype && outputs.front().shape == wanted.shape)
    return std::move(outputs.front());
  throw EnvironmentError(
      fmt::format("on {}, the result has the wrong shape or dtype; 'ulpfuzz fuzz' will show how",
                  one_line(target.info().name)));
}

std::vector<EqualRun> runs_of_cast(const Subject& subject, Target& target, std::uint32_t first,
                                   std::uint32_t count) {
  const Tensor result = result_of(target, on_floats(subject, first, count));
  const auto width = static_cast<std::int64_t>(size_of(result.dtype));
  const std::byte* bytes = result.bytes.data();
  const std::byte* end = bytes + result.bytes.size();
  std::vector<EqualRun> runs;
  for (std::uint32_t start = 0; start < count;) {
    const std::byte* from = bytes + start * width;
    // Most pieces are a single run, which memcmp sees fastest.
    const std::byte* next = std::memcmp(from, from + width, end - from - width) == 0
                                ? end
                                : std::mismatch(from + width, end, from).first;
    const auto length = static_cast<std::uint32_t>((next - from) / width);
    runs.push_back({screen::float_at(first + start), screen::float_at(first + start + length - 1),
                    result.at(start), length});
    start += length;
  }
  return runs;
}

Screened screen_on_host(const Subject& subject, const screen::Program& program, Target& target,
                        std::uint32_t first, std::uint32_t count) {
  const TestCase test = on_floats(subject, first, count);
  const Tensor result = result_of(target, test);
  Screened screened;
  screened.blocks = screen::screen_blocks(
      program, {reinterpret_cast<const float*>(test.drawn.inputs.front().tensor->bytes.data()), count},
      reinterpret_cast<const float*>(result.bytes.data()), screened.histogram);
  return screened;
}

Screened screen_on_device(const Subject& subject, const screen::Program& program, Target& target,
                          const std::filesystem::path& library, std::uint32_t first, std::uint32_t count) {
  const std::string module = target.info().library + "_screen";
  const std::int64_t blocks = (std::int64_t{count} + screen::kBlock - 1) / screen::kBlock;
  const std::vector<Argument> common = {{library.string()}, {std::int64_t{first}}, {std::int64_t{count}}};
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(&program);
  Step judge{module + ".screen", false, common};
  judge.arguments.insert(judge.arguments.end(),
                         {{Slot{1}},
                          {fmt::format("{:02x}", fmt::join(bytes, bytes + sizeof program, ""))},
                          {blocks},
                          {std::int64_t{screen::kBins}}});
  // The program has no operands, so the first step's result takes the input's slot.
  const Program call{
      {}, {{module + ".inputs", false, common}, subject.model().program.steps.front(), judge}, {2}};
  const std::vector<Tensor> outputs = outputs_of(target, call);
  if (outputs.size() != 2 || outputs[0].bytes.size() != blocks * sizeof(screen::Worst) ||
      outputs[1].count() != screen::kBins)
    throw EnvironmentError("the GPU's screen gave a garbled answer");
  Screened screened{std::vector<screen::Worst>(blocks)};
  std::memcpy(screened.blocks.data(), outputs[0].bytes.data(), outputs[0].bytes.size());
  for (int bin = 0; bin < screen::kBins; ++bin)
    screened.histogram[bin] = static_cast<std::int64_t>(outputs[1].at(bin).re);
  return screened;
}

}  // namespace ulpfuzz
