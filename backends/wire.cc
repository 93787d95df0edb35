#include "backends/wire.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/program/text.h"

namespace ulpfuzz {
namespace {

using nlohmann::json;

constexpr std::size_t kLongestNote = 400;
constexpr std::size_t kUsualCallBytes = 500;
constexpr std::int64_t kMostMicroseconds = 10'000'000;
constexpr std::int64_t kMostDevices = 1024;

template <class Items, class Append>
void append_each(std::string& line, const Items& items, Append append) {
  for (const auto& item : items) {
    if (&item != &items.front()) line += ',';
    append(item);
  }
}

void append_integer(std::string& line, std::int64_t integer) {
  const fmt::format_int digits(integer);
  line.append(digits.data(), digits.size());
}

template <class Items>
void append_integers(std::string& line, const Items& integers) {
  line += '[';
  append_each(line, integers, [&](std::int64_t integer) { append_integer(line, integer); });
  line += ']';
}

void append_quoted(std::string& line, std::string_view text) {
  const auto is_bare = [](char each) { return each >= ' ' && each <= '~' && each != '"' && each != '\\'; };
  if (std::ranges::all_of(text, is_bare)) {
    line.append(1, '"').append(text) += '"';
  } else {
    line += ulpfuzz::quoted(text);
  }
}

// A whole slot is a list of its number. Other lists are tagged, so that the worker can tell tuples from items
// of slots and from dtypes. Python reads NaN and Infinity.
void append_argument(std::string& line, const Argument& argument) {
  const auto& value = argument.value;
  const auto out = std::back_inserter(line);
  if (const auto* slot = std::get_if<Slot>(&value); slot != nullptr && slot->item < 0) {
    append_integers(line, std::array{slot->index});
  } else if (slot != nullptr) {
    fmt::format_to(out, R"(["item",{},{}])", slot->index, slot->item);
  } else if (const auto* flag = std::get_if<bool>(&value)) {
    line += *flag ? "true" : "false";
  } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    append_integer(line, *integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    if (std::isinf(*real)) line += *real > 0 ? "Infinity" : "-Infinity";
    if (std::isnan(*real)) line += "NaN";
    if (std::isfinite(*real)) fmt::format_to(out, "{:.16e}", *real);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    append_quoted(line, *text);
  } else if (const auto* dtype = std::get_if<DType>(&value)) {
    fmt::format_to(out, R"(["dtype","{}"])", name_of(*dtype));
  } else if (const auto* named = std::get_if<Named>(&value)) {
    fmt::format_to(out, R"(["named",{}])", ulpfuzz::quoted(named->path));
  } else if (const auto* list = std::get_if<std::vector<Argument>>(&value)) {
    const auto is_integer = [](const Argument& item) {
      return std::holds_alternative<std::int64_t>(item.value);
    };
    line += std::ranges::all_of(*list, is_integer) ? R"(["integers",[)" : R"(["tuple",[)";
    append_each(line, *list, [&](const Argument& item) { append_argument(line, item); });
    line += "]]";
  } else {
    line += std::holds_alternative<TargetDevice>(value) ? R"(["device",0])" : "null";
  }
}

void append_step(std::string& line, const Step& step) {
  const auto out = std::back_inserter(line);
  const bool calls_body = step.body && !step.is_transform();
  line += '[';
  append_quoted(line, calls_body ? step.body->name : step.callee);
  line += step.is_method ? ",true,[" : ",false,[";
  if (step.body && !calls_body) fmt::format_to(out, R"(["named",{}],)", ulpfuzz::quoted(step.body->name));
  append_each(line, step.arguments, [&](const Argument& argument) { append_argument(line, argument); });
  line += "],{";
  append_each(line, step.keywords, [&](const auto& keyword) {
    append_quoted(line, keyword.first);
    line += ':';
    append_argument(line, keyword.second);
  });
  line += "}]";
}

// An empty tensor may have any other sizes, whose strides could overflow.
bool has_strides(const Shape& shape) {
  std::int64_t stride = 1;
  return std::ranges::all_of(shape, [&](std::int64_t size) {
    return size >= 0 && !__builtin_mul_overflow(stride, std::max<std::int64_t>(size, 1), &stride);
  });
}

// The JSON library would cast a float, whatever its size. No valid reply holds -1.
std::int64_t whole_number(const json& number) {
  return number.is_number_integer() ? number.get<std::int64_t>() : -1;
}

Integers whole_numbers(const json& list) {
  Integers numbers;
  for (const json& each : list.get_ref<const json::array_t&>()) numbers.push_back(whole_number(each));
  return numbers;
}

Returned decode_outputs(const json& outputs, const Arena& arena) {
  Returned returned;
  std::size_t total = 0;
  for (const json& output : outputs) {
    const auto name = output.at(0).get<std::string>();
    const std::optional<DType> dtype = dtype_named(name);
    if (!dtype) return {{}, {}, one_line(name)};
    auto shape = whole_numbers(output.at(1));
    const auto count = static_cast<std::size_t>(element_count(shape));
    const bool is_plausible = has_strides(shape) && count <= (arena.size() / 4 - total) / size_of(*dtype);
    const std::size_t size = is_plausible ? count * size_of(*dtype) : 0;
    const std::span<const std::byte> bytes = arena.bytes(whole_number(output.at(2)), size);
    if (!is_plausible || bytes.size() != size)
      return {{}, {}, one_line("a tensor of shape " + tuple_text(shape))};
    total += size;
    returned.outputs.push_back({*dtype, std::move(shape), {bytes.begin(), bytes.end()}});
    if (output.size() > 3) returned.strides.push_back(whole_numbers(output[3]));
  }
  return returned;
}

std::optional<Observation> decode_reply(const json& reply, const Arena& arena) {
  const auto& kind = reply.at(0).get_ref<const std::string&>();
  if (kind == "returned") return decode_outputs(reply.at(1), arena);
  const json& error = reply.at(1);
  const std::string message = one_line(error.at(1).get_ref<const std::string&>());
  if (kind == "raised" || kind == "assert")
    return Raised{.message = message, .is_internal_assert = kind == "assert", .type = error.at(0)};
  if (kind == "unsupported" || kind == "skipped") return Unsupported{message, kind == "skipped"};
  if (kind == "unconverted") return Unsupported{.message = message, .is_unconverted = true};
  if (kind == "memory") return Crashed{std::string(kOutOfMemory), message};
  return std::nullopt;
}

// Each item is [kind, name], ["microseconds", count] or ["answer", value].
void decode_news(const json& news, Replies& replies) {
  for (const json& each : news) {
    const auto& kind = each.at(0).get_ref<const std::string&>();
    if (kind == "answer") {
      replies.answer = each.at(1).dump();
      continue;
    }
    if (kind == "microseconds") {
      replies.runs.back().microseconds =
          std::clamp<std::int64_t>(whole_number(each.at(1)), 0, kMostMicroseconds);
      continue;
    }
    const auto& name = each.at(1).get_ref<const std::string&>();
    Features& features = replies.runs.back().features;
    if (kind == "line") features.push_back(named_feature(Domain::kPythonLine, name));
    if (kind == "branch") features.push_back(named_feature(Domain::kPythonBranch, name));
    if (kind == "operator") {
      features.push_back(named_feature(Domain::kOperator, name));
      replies.operators.push_back(one_line(name));
    }
    if (kind == "note") replies.notes.push_back(one_line(name, kLongestNote));
  }
}

std::string line_of(const json& message) {
  return message.dump(-1, ' ', true, json::error_handler_t::replace);
}

}  // namespace

std::string encode_setup(const TargetInfo& info, const std::filesystem::path& probe_folder) {
  return line_of({{"library", info.library},
                  {"api_prefix", info.api_prefix},
                  {"device", info.device},
                  {"imports", info.setup.imports},
                  {"transforms", info.setup.transforms},
                  {"harness", info.setup.harness},
                  {"modules", info.setup.modules},
                  {"folders", info.setup.folders},
                  {"aliases", info.setup.aliases},
                  {"given", info.setup.given},
                  {"builds_graphs", info.setup.compilation.is_batched()},
                  {"statements", info.setup.statements},
                  {"objects", info.setup.objects},
                  {"compiler_namespaces", info.setup.compiler_namespaces},
                  {"preload", info.setup.preload},
                  {"warm_up", info.setup.warm_up},
                  {"compiler", info.setup.compiler},
                  {"strides", info.is_side()},
                  {"probes", probe_folder.string()}});
}

std::string encode_fork(const WorkerRole& role, const std::vector<std::string>& memories, bool surveys,
                        bool is_spare) {
  std::vector<std::string_view> signals;
  for (const Signal signal : role.signals) signals.push_back(name_of(signal));
  return "fork " + line_of({{"signals", signals},
                            {"ordinal", role.ordinal},
                            {"memories", memories},
                            {"surveys", surveys},
                            {"is_spare", is_spare},
                            {"is_trace", role.is_trace},
                            {"questions", std::array{"", "programs", "model",
                                                     "trials"}[static_cast<std::size_t>(role.questions)]},
                            {"folder", role.folder.string()}});
}

Greeting decode_greeting(const std::string& line) {
  try {
    const json greeting = json::parse(line);
    Greeting decoded{one_line(greeting.value("version", ""), 60), one_line(greeting.value("error", ""))};
    for (const std::string& note : greeting.value("notes", std::vector<std::string>{}))
      decoded.notes.push_back(one_line(note, kLongestNote));
    for (const std::string& word : greeting.value("arithmetic", std::vector<std::string>{}))
      decoded.arithmetic.push_back(one_line(word, 40));
    for (const std::string& words : greeting.value("internal_errors", std::vector<std::string>{}))
      decoded.internal_errors.push_back(one_line(words));
    decoded.hardware = one_line(greeting.value("hardware", ""), 80);
    decoded.device_count = static_cast<int>(
        std::clamp<std::int64_t>(whole_number(greeting.value("devices", json(1))), 1, kMostDevices));
    return decoded;
  } catch (const json::exception&) {
    return {};
  }
}

std::string encode_call(const Program& program, const std::vector<Region>& regions,
                        std::string_view dtype_prefix) {
  std::string line;
  line.reserve(kUsualCallBytes);
  line += "[[";
  auto region = regions.begin();
  append_each(line, program.operands, [&](const Operand& operand) {
    const DType dtype = operand.tensor->dtype;
    // A plain empty tensor has no storage, as a user's has none, so that a read from it faults.
    const bool has_storage = operand.tensor->count() > 0 || operand.storage ||
                             operand.layout != contiguous_layout(operand.tensor->shape);
    line.append("[\"").append(name_of(dtype)).append("\",");
    append_integer(line, static_cast<std::int64_t>(region->start));
    append_integer(line += ',', has_storage ? region->count : 0);
    append_integers(line += ',', operand.tensor->shape);
    append_integers(line += ',', operand.layout.strides);
    append_integer(line += ',', guard_count(dtype) + operand.layout.offset);
    line += ']';
    ++region;
  });
  line += "],[";
  append_each(line, program.steps, [&](const Step& step) { append_step(line, step); });
  append_integers(line += "],", program.results);
  const std::string definitions = definitions_text(program, dtype_prefix);
  const std::optional<Seeding>& seeding = program.state.seeding;
  if (!definitions.empty()) line += ',' + line_of(json::array({definitions, callees_of(program)}));
  if (definitions.empty() && seeding) line += ",null";
  if (seeding) line += ',' + line_of(json::array({seeding->function, seeding->seed}));
  line += ']';
  return line;
}

std::string encode_batch(const std::vector<std::string>& calls, std::size_t free, std::int64_t memory,
                         bool is_timed) {
  std::string line =
      fmt::format(R"({{"free":{},"memory":{},"is_timed":{},"calls":[)", free, memory, is_timed);
  append_each(line, calls, [&](const std::string& call) { line += call; });
  line += "]}";
  return line;
}

std::string encode_script(const std::string& source, std::int64_t memory) {
  return line_of({{"script", source}, {"memory", memory}});
}

std::string encode_question(std::string_view ask, const std::string& source, std::size_t free,
                            const std::string& call) {
  return line_of({{"ask", ask}, {"source", source}, {"free", free}, {"call", json::parse(call)}});
}

std::string encode_write_out(Signal signal, const std::filesystem::path& path) {
  return line_of({{"signal", name_of(signal)}, {"path", path.string()}});
}

std::optional<Replies> decode_replies(const std::string& line, const Arena& arena) {
  try {
    Replies replies;
    for (const json& reply : json::parse(line)) {
      std::optional<Observation> observation = decode_reply(reply, arena);
      if (!observation) return std::nullopt;
      replies.runs.push_back({std::move(*observation)});
      if (reply.size() > 2) decode_news(reply.at(2), replies);
    }
    return replies;
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

}  // namespace ulpfuzz
