#include "engine/trace/recording.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/program/text.h"
#include "engine/trace/bounded_json.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;
using Json = OrderedJson;

constexpr int kFormat = 1;
constexpr std::uintmax_t kLargestRecording = std::uintmax_t{256} << 20U;
constexpr Extended kLargestStorage = 0x1p40L;

void require(bool holds, const char* otherwise) {
  if (!holds) throw SpecError(otherwise);
}

// Names are checked because they end up in Python source.
std::string plain_name(const std::string& text) {
  require(is_dotted_name(text), "a name is no plain name");
  return text;
}

std::string line_in(const Json& text) { return one_line(text.get<std::string>()); }

DType dtype_in(const Json& name) {
  const std::optional<DType> dtype = dtype_named(name.get<std::string>());
  require(dtype.has_value(), "a dtype is unknown");
  return *dtype;
}

Extended number_in(const std::string& text) {
  char* end = nullptr;
  const Extended number = std::strtold(text.c_str(), &end);
  require(!text.empty() && *end == '\0', "a number is no number");
  return number;
}

RecordedTensor tensor_in(const Json& json) {
  RecordedTensor tensor{dtype_in(json.at("dtype")),
                        json.at("shape"),
                        {json.at("strides"), json.value("offset", 0)},
                        json.value("gradient", false)};
  require(tensor.shape.size() <= 32 && tensor.shape.size() == tensor.layout.strides.size(),
          "a tensor's strides do not fit its shape");
  Extended reach = tensor.layout.offset;
  Extended count = 1;
  for (std::size_t i = 0; i < tensor.shape.size(); ++i) {
    require(std::min({tensor.shape[i], tensor.layout.strides[i], tensor.layout.offset}) >= 0,
            "a size or stride is negative");
    reach += static_cast<Extended>(std::max<std::int64_t>(tensor.shape[i] - 1, 0)) * tensor.layout.strides[i];
    count *= std::max<std::int64_t>(tensor.shape[i], 1);
  }
  require(tensor.layout.offset >= 0 && std::max(reach, count) < kLargestStorage,
          "a tensor is past the limit of 2^40 elements");
  if (json.contains("at")) tensor.at = json["at"];
  if (!json.contains("spread")) return tensor;
  const Json& spread = json["spread"];
  tensor.spread = {spread.at("low").get<double>(), spread.at("high").get<double>(),
                   spread.value("middle", 0.0), spread.value("width", 0.0)};
  require(tensor.spread.low <= tensor.spread.high, "a tensor's range is empty");
  for (const auto& [text, share] : spread.at("special").items())
    tensor.spread.special.emplace_back(number_in(text), share);
  return tensor;
}

std::vector<RecordedTensor> tensors_in(const Json& list) {
  std::vector<RecordedTensor> tensors;
  for (const Json& each : list) tensors.push_back(tensor_in(each));
  return tensors;
}

// `call` holds the steps before the one that has this argument.
Argument argument_in(const Json& json, const RecordedCall& call) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return {json.get<bool>()};
  if (json.is_number_integer()) return {json.get<std::int64_t>()};
  if (json.is_number()) return {json.get<double>()};
  if (json.is_string()) return {json.get<std::string>()};
  if (json.is_array()) {
    std::vector<Argument> items;
    for (const Json& item : json) items.push_back(argument_in(item, call));
    return {std::move(items)};
  }
  if (json.contains("float")) return {static_cast<double>(number_in(json["float"]))};
  if (json.contains("dtype")) return {dtype_in(json["dtype"])};
  if (json.contains("device")) return {TargetDevice{}};
  if (json.contains("named")) return {Named{plain_name(json["named"])}};
  if (json.contains("tensor")) {
    require(json["tensor"].get<std::size_t>() < call.tensors.size(), "an argument names no tensor");
    return {Slot{json["tensor"].get<int>()}};
  }
  const auto step = json.at("step").get<std::size_t>();
  const int item = json.at("item");
  require(step < call.steps.size() && std::max(item, 0) < std::ssize(call.steps[step].results),
          "an argument names no result");
  return {Slot{static_cast<int>(call.tensors.size() + step), item}};
}

std::vector<std::optional<Slot>> slots_in(const Json& list, const RecordedCall& call) {
  std::vector<std::optional<Slot>> slots;
  for (const Json& each : list)
    slots.push_back(each.is_null() ? std::nullopt
                                   : std::optional(std::get<Slot>(argument_in(each, call).value)));
  return slots;
}

Observation failure_in(const Json& json) {
  const std::string kind = json.at("kind");
  const std::string message = line_in(json.at("error"));
  if (kind == "raised" || kind == "assert") return Raised{message, kind == "assert"};
  if (kind == "unconverted") return Unsupported{.message = message, .is_unconverted = true};
  // A script may legitimately ask for more memory than there is.
  return Unsupported{message, kind != "unsupported"};
}

class Reader {
 public:
  Reader(fs::path file, std::size_t most_calls) : file_(std::move(file)), most_calls_(most_calls) {}

  void add(const Json& line) {
    if (recording_.library.empty()) return add_header(line);
    if (line.contains("api")) return add_api(line);
    if (line.contains("call")) return add_call(line);
    if (line.contains("end")) return add_end(line);
    if (line.contains("again")) return call_at(line["again"]).sources.push_back(line_in(line.at("source")));
    if (line.contains("unseen")) return add_unseen(line);
    if (line.contains("gradient")) return add_gradient(line);
    if (line.contains("tangent")) return add_tangent(line);
    if (line.contains("derivative")) return add_hidden_derivative(line);
    add_ending(line);
  }

  Recording finish() {
    require(!recording_.library.empty(), "it is empty");
    std::erase_if(recording_.calls, [](const RecordedCall& each) {
      return each.has_ended && !each.failure && each.outputs.empty() && each.changed.empty();
    });
    return std::move(recording_);
  }

 private:
  RecordedCall& call_at(const Json& number) {
    require(number.get<std::size_t>() < recording_.calls.size(), "a line names no call");
    return recording_.calls[number.get<std::size_t>()];
  }

  void add_header(const Json& line) {
    if (line.at("format").get<int>() > kFormat) {
      throw UserError(fmt::format("{} is of format {}, and this ulpfuzz reads up to {}; upgrade it",
                                  file_.string(), line["format"].get<int>(), kFormat));
    }
    recording_.library = plain_name(line.at("library"));
    recording_.version = one_line(line.at("version").get<std::string>(), 60);
    if (line.at("has_values")) recording_.values = values_beside(file_);
  }

  void add_api(const Json& line) {
    RecordedApi& api = recording_.apis[line["api"]];
    api.names = line.at("names");
    const auto value_in = [](const Json& json) { return value_of(argument_in(json, {}), {}); };
    for (const Json& signature : line.at("signatures")) {
      auto& parameters = api.signatures.emplace_back();
      for (const Json& each : signature) {
        parameters.push_back(
            {each.at("name"), each.value("kind", ""), std::clamp(each.value("length", 0), 0, 32),
             each.value("named", false),
             each.contains("default") ? std::optional(value_in(each["default"])) : std::nullopt,
             value_in(each.value("for_none", Json())), each.value("same_as", "")});
      }
    }
  }

  void add_call(const Json& line) {
    if (recording_.calls.size() == most_calls_)
      throw UserError(
          fmt::format("{} is past the limit of {} calls; record a shorter run", file_.string(), most_calls_));
    RecordedCall& call = recording_.calls.emplace_back();
    call.tensors = tensors_in(line.at("tensors"));
    for (const Json& each : line.at("steps")) {
      RecordedStep step{plain_name(each.at("api"))};
      for (const Json& argument : each.at("arguments"))
        step.step.arguments.push_back(argument_in(argument, call));
      for (const auto& [name, argument] : each.at("keywords").items())
        step.step.keywords.emplace_back(plain_name(name), argument_in(argument, call));
      step.results = tensors_in(each.value("results", Json::array()));
      step.made_by = slots_in(each.value("made_by", Json::array()), call);
      call.steps.push_back(std::move(step));
    }
    require(!call.steps.empty(), "a call has no step");
    call.results = slots_in(line.value("results", Json::array()), call);
    call.number = recording_.calls.size() - 1;
    if (!line.value("within", Json()).is_null()) call.within = line["within"];
    call.is_aside = line.value("aside", false);
    call.inside = one_line(line.value("inside", ""));
    call.about = one_line(line.value("about", ""));
    call.module = one_line(line.value("module", ""));
    call.device = plain_name(line.at("device"));
    call.modes = line.at("modes");
    call.sources = {line_in(line.at("source"))};
    is_cast_.push_back(line.value("autocast", false));
  }

  void add_end(const Json& line) {
    RecordedCall& call = call_at(line["end"]);
    call.has_ended = true;
    if (line.contains("error")) call.failure = failure_in(line);
    if (line.contains("unreadable"))
      recording_.passed_over.push_back({call.steps.back().api, line_in(line["unreadable"]), 1});
    call.outputs = tensors_in(line.value("outputs", Json::array()));
    if (call.results.empty()) call.steps.back().results = call.outputs;
    require(call.results.empty() || call.outputs.empty() || call.results.size() == call.outputs.size(),
            "a graph's outputs do not fit its results");
    call.written = line.value("written", std::vector<int>{});
    call.changed = line.value("changed", std::vector<int>{});
    for (const auto* list : {&call.written, &call.changed}) {
      for (const int each : *list)
        require(each >= 0 && each < std::ssize(call.tensors), "it writes to no tensor");
    }
    call.is_draw = line.value("is_draw", false);
    call.is_random = line.value("is_random", false);
    call.has_parts = line.value("has_parts", false);
    if (const std::string decides = line.value("twin_decides", ""); !decides.empty())
      call.twin_decides = decides == "all" ? TwinDecides::kAll : TwinDecides::kGradients;
    call.has_formulas = line.value("has_formulas", false);
    call.caveat = one_line(line.value("doubt", ""));
    call.has_narrow_defaults = line.value("narrow_defaults", false);
    // Automatic casting converts the float inputs to the dtype of the result.
    const bool is_cast = is_cast_[line["end"].get<std::size_t>()] && call.written.empty();
    if (is_cast && !call.outputs.empty() && kind_of(call.outputs.front().dtype) == Kind::kReal)
      call.cast_to = call.outputs.front().dtype;
  }

  void add_unseen(const Json& line) { call_at(line["unseen"]).has_unseen_error = line.at("holds"); }

  void add_gradient(const Json& line) {
    RecordedGradient& gradient = call_at(line["gradient"]).gradients.emplace_back();
    gradient.seed = tensor_in(line.at("tensor"));
    gradient.output = line.value("output", 0U);
    gradient.caveat = one_line(line.value("doubt", ""));
    if (!line.contains("slopes")) return;
    gradient.input_gradients.emplace();
    for (const Json& each : line["slopes"])
      gradient.input_gradients->emplace(each.at(0), tensor_in(each.at(1)));
  }

  void add_tangent(const Json& line) {
    RecordedCall& call = call_at(line["tangent"]);
    const int input = line.at("input").get<int>();
    require(input >= 0 && input < std::ssize(call.tensors), "a tangent belongs to no tensor");
    call.tangents.push_back(
        {input, line.value("output", 0U), tensor_in(line.at("tensor")), tensor_in(line.at("result"))});
  }

  void add_hidden_derivative(const Json& line) {
    std::vector<Derivative::Mode> modes;
    for (const Json& each : line.at("modes"))
      modes.push_back(each == "forward" ? Derivative::Mode::kForward : Derivative::Mode::kReverse);
    require(modes.size() == 1 || modes.size() == 2, "a derivative is not of the first or second order");
    call_at(line["derivative"]).hidden_derivatives.insert(std::move(modes));
  }

  void add_ending(const Json& line) {
    const Json& ending = line.at("finished");
    recording_.is_finished = true;
    recording_.error = one_line(ending.value("error", ""));
    recording_.lacks_module = ending.value("lacks_module", false);
    recording_.error_source = one_line(ending.value("source", ""));
    if (!ending.value("kind", "").empty()) recording_.raised = failure_in(ending);
    for (const Json& each : line.at("counts")) call_at(each.at(0)).count = each.at(1);
    for (const Json& each : line.at("passed_over"))
      recording_.passed_over.push_back({line_in(each.at(0)), line_in(each.at(1)), each.at(2)});
  }

  fs::path file_;
  std::size_t most_calls_;
  Recording recording_;
  std::vector<bool> is_cast_;
};

}  // namespace

fs::path values_beside(fs::path recording) { return recording.replace_extension(".values"); }

Recording read_recording(const fs::path& file, std::size_t most_calls) {
  std::istringstream lines(read_text(file, kLargestRecording * most_calls / kMostDistinctCalls));
  Reader reader(file, most_calls);
  int number = 0;
  try {
    for (std::string line; std::getline(lines, line);) {
      ++number;
      if (line.find_first_not_of(" \t") != std::string::npos) reader.add(parse_json(line));
    }
    return reader.finish();
  } catch (const UserError&) {
    throw;
  } catch (const std::exception& error) {
    throw UserError(fmt::format(
        "{}:{}: this is not a recording ({}); name the recording.jsonl that 'diff -- SCRIPT' wrote",
        file.string(), number, reason_of(error)));
  }
}

Value value_of(const Argument& operand, const std::function<NodeId(Slot)>& node_of) {
  return std::visit(
      [&]<class Held>(const Held& held) -> Value {
        if constexpr (std::is_same_v<Held, Slot>) {
          return {node_of(held)};
        } else if constexpr (std::is_same_v<Held, Named>) {
          return {held.path};
        } else if constexpr (std::is_same_v<Held, std::vector<Argument>>) {
          Value::List items;
          for (const Argument& item : held) items.push_back(value_of(item, node_of));
          return {std::move(items)};
        } else {
          return {held};
        }
      },
      operand.value);
}

}  // namespace ulpfuzz
