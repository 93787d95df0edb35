#include "engine/store/saved_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <cmath>

#include "core/base/file.h"
#include "core/base/read_number.h"
#include "engine/learn/listing.h"
#include "engine/store/formats.h"
#include "engine/store/json_fields.h"

namespace ulpfuzz {
namespace {

using Json = OrderedJson;

constexpr std::uintmax_t kLargestFile = 2 * kMostCaseBytes + (std::uintmax_t{8} << 20U);
constexpr std::size_t kLongestHistory = 1000;
// A drawn chain has 8 steps at most, and a script's compiled graph may have many more.
constexpr std::size_t kMostSavedSteps = 1000;
constexpr std::size_t kMostSavedInputs = 10'000;
constexpr std::size_t kLongestDescription = 1U << 16U;
constexpr std::array<std::string_view, 4> kFormNames = {"function", "method", "inplace", "out"};

// Every number of a case is whole, and the JSON library would cast a float to any integer, whatever its size.
void make_numbers_whole(Json& json) {
  if (json.is_structured()) std::for_each(json.begin(), json.end(), make_numbers_whole);
  if (!json.is_number_float()) return;
  const auto number = json.get<double>();
  if (!(std::fabs(number) < 0x1p63) || number != std::trunc(number))
    throw SpecError("a number is not whole, or out of range; a float is written as text");
  json = json.get<std::int64_t>();
}

Json layout_json(LayoutChoice layout) {
  return {{"form", name_of(layout.form)}, {"variant", layout.variant}};
}

LayoutChoice layout_from(const Json& json) {
  using Form = LayoutChoice::Form;
  const auto name = json.at("form").get<std::string>();
  for (int form = 0; form <= static_cast<int>(Form::kExpanded); ++form) {
    if (name == name_of(static_cast<Form>(form)))
      return {static_cast<Form>(form), json.at("variant").get<std::uint32_t>()};
  }
  throw SpecError(fmt::format("'{}' is no layout", one_line(name, 40)));
}

Json input_json(const Input& input) {
  const Tensor& tensor = *input.tensor;
  std::int64_t count = tensor.count();
  for (const std::int64_t period : {kLongPeriod, kShortPeriod, std::int64_t{1}}) {
    if (repeats_every(tensor, period)) count = std::min(count, period);
  }
  const std::string bytes(reinterpret_cast<const char*>(tensor.bytes.data()), count * size_of(tensor.dtype));
  return {{"name", input.name},
          {"dtype", name_of(tensor.dtype)},
          {"shape", tensor.shape},
          {"layout", layout_json(input.layout)},
          {"bytes", boost::algorithm::hex_lower(bytes)}};
}

Input input_from(const Json& json, std::int64_t& bytes_left) {
  Tensor tensor{dtype_in(json.at("dtype")), json.at("shape").get<Shape>()};
  const auto size = static_cast<std::int64_t>(size_of(tensor.dtype));
  const bool is_sound = tensor.shape.size() <= 32 && is_addressable(tensor.shape);
  if (!is_sound || element_count(tensor.shape) > bytes_left / size)
    throw SpecError("its tensors are past the limit of 256 MiB");
  tensor.bytes.resize(element_count(tensor.shape) * size);
  bytes_left -= std::ssize(tensor.bytes);
  const auto& hex = json.at("bytes").get_ref<const std::string&>();
  const auto has_elements = [&](std::int64_t count) { return std::ssize(hex) == 2 * size * count; };
  if (!std::ranges::any_of(std::array{tensor.count(), std::int64_t{1}, kShortPeriod, kLongPeriod},
                           has_elements))
    throw SpecError("a tensor's bytes do not fill its shape");
  if (hex.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos)
    throw SpecError("a tensor's bytes are not hexadecimal");
  // A tensor that repeats is stored as one period.
  const std::string stored = boost::algorithm::unhex(hex);
  for (std::size_t i = 0; i < tensor.bytes.size(); ++i)
    tensor.bytes[i] = static_cast<std::byte>(stored[i % stored.size()]);
  // The name becomes a variable of a reproducer.
  auto name = json.at("name").get<std::string>();
  const auto is_word = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  if (name.empty() || !std::all_of(name.begin(), name.end(), is_word))
    throw SpecError("a tensor's name is no plain name");
  return {std::move(name), std::make_shared<const Tensor>(std::move(tensor)), layout_from(json.at("layout"))};
}

// In a reproducer, a tensor named like the library would shadow it, and its methods would be called instead.
void refuse_library_name(const std::string& name, const Dialect& dialect) {
  const auto spaces = dialect.discovery.find("namespaces");
  const auto is_its_root = [&](const std::string& space) { return space.substr(0, space.find('.')) == name; };
  if (spaces != dialect.discovery.end() && std::ranges::any_of(spaces->second, is_its_root))
    throw SpecError("a tensor has the name of the library");
}

// Floats are text, since JSON has no NaN or infinity and may not keep 1.0 apart from 1.
Json value_json(const Value& value) {
  if (value.is_none()) return nullptr;
  if (value.is<bool>()) return value.as<bool>();
  if (value.is<std::int64_t>()) return value.integer();
  if (value.is<std::string>()) return value.as<std::string>();
  if (value.is<double>()) return {{"float", fmt::format("{}", value.as<double>())}};
  if (value.is<DType>()) return {{"dtype", name_of(value.as<DType>())}};
  if (value.is<NodeId>()) return {{"input", value.as<NodeId>().index}};
  if (value.is<TargetDevice>()) return {{"device", true}};
  if (value.is<Named>()) return {{"given", value.as<Named>().path}};
  if (value.is<Link>()) return {{"step", value.as<Link>().step}, {"output", value.as<Link>().output}};
  Json items = Json::array();
  for (const Value& item : value.items()) items.push_back(value_json(item));
  return items;
}

double float_from(const std::string& text) {
  double value = 0;
  const char* end = text.data() + text.size();
  if (text.empty() || read_chars(text.data(), end, value).ptr != end) throw SpecError("a float is no number");
  return value;
}

Value value_from(const Json& json, const Case& drawn) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return {json.get<bool>()};
  if (json.is_number_integer()) return {json.get<std::int64_t>()};
  if (json.is_string()) return {json.get<std::string>()};
  if (json.is_array()) {
    Value::List items;
    for (const Json& item : json) items.push_back(value_from(item, drawn));
    return {std::move(items)};
  }
  if (json.contains("float")) return {float_from(json["float"].get<std::string>())};
  if (json.contains("dtype")) return {dtype_in(json["dtype"])};
  if (json.contains("device")) return {TargetDevice{}};
  if (json.contains("given")) return {Named{json["given"].get<std::string>()}};
  if (json.contains("step")) return {Link{json["step"].get<int>(), json.at("output").get<int>()}};
  if (json.at("input").get<std::size_t>() >= drawn.inputs.size())
    throw SpecError("an argument names no tensor");
  return {NodeId{json["input"].get<int>()}};
}

const Binding& binding_from(const Json& step, const Catalog& catalog, const std::filesystem::path& file) {
  const auto api = step.at("api").get<std::string>();
  const auto op = step.at("op").get<std::string>();
  const auto form = step.at("form").get<std::string>();
  if (std::ranges::count(kFormNames, form) == 0)
    throw SpecError(fmt::format("'{}' is no form of call", one_line(form, 40)));
  int earlier = step.value("spelling", 0);
  for (const Binding& binding : catalog.bindings()) {
    if (binding.api == api && binding.op->name == op &&
        kFormNames[static_cast<std::size_t>(binding.form)] == form && earlier-- == 0)
      return binding;
  }
  throw UserError(fmt::format("{}: no description binds {} to op '{}'; pass the campaign's --descriptions",
                              file.string(), one_line(api), one_line(op)));
}

// Returns null for a case of a described op.
std::shared_ptr<const LearnedOp> learned_from(const Json& json, const Catalog& catalog,
                                              const std::filesystem::path& file) {
  if (!json.contains("description")) return nullptr;
  if (json["description"].get_ref<const std::string&>().size() > kLongestDescription)
    throw SpecError("its description is past the limit of 64 KiB");
  std::shared_ptr<const LearnedOp> learned = catalog.compile_learned(json["description"], file.string());
  if (!may_discover(learned->binding.api, catalog.dialect())) refuse_unlisted(file, learned->binding.api);
  return learned;
}

Tiling tiling_from(const Json& json) {
  Tiling tiling{json.at("repeats"), json.at("input_axes"), json.at("output_axes")};
  if (tiling.repeats < 2 || tiling.repeats > std::int64_t{1} << 33)
    throw SpecError("its repeats are not from 2 to 2^33");
  return tiling;
}

Derivative derivative_from(const Json& json, const Case& drawn, std::size_t count) {
  const auto own = std::ssize(drawn.inputs) - static_cast<std::int64_t>(count);
  const Derivative derivative{
      json.at("mode") == "forward" ? Derivative::Mode::kForward : Derivative::Mode::kReverse,
      json.at("input"), static_cast<int>(own + std::ssize(drawn.derivatives))};
  if (count > 2 || derivative.input < 0 || derivative.input >= own ||
      !is_inexact(drawn.inputs[derivative.input].tensor->dtype))
    throw SpecError("its derivatives do not fit its tensors");
  return derivative;
}

Json binding_json(const Binding& binding) {
  Json json = {{"op", binding.op->name},
               {"api", binding.api},
               {"form", kFormNames[static_cast<std::size_t>(binding.form)]}};
  if (binding.namesakes_before > 0) json["spelling"] = binding.namesakes_before;
  return json;
}

Json twin_json(const TestCase& test) {
  const Twin& twin = test.drawn.twin;
  Json json = {{"relation", kind_of(twin.relation).name}};
  if (twin.relation == Relation::kLaw) json["law"] = test.law;
  if (twin.binding != nullptr) json["binding"] = binding_json(*twin.binding);
  if (is_by_rows(twin.relation))
    json.update({{"at", twin.variant}, {"input_axes", twin.input_axes}, {"output_axis", twin.output_axis}});
  return json;
}

Twin twin_from(const Json& json, const Op& op, const Catalog& catalog, const std::filesystem::path& file) {
  const auto kind =
      std::ranges::find(kRelations, json.at("relation").get<std::string>(), &RelationKind::name);
  if (kind == kRelations.end()) throw SpecError("its twin is by no relation");
  Twin twin{static_cast<Relation>(kind - kRelations.begin())};
  if (is_by_rows(twin.relation))
    twin = {twin.relation, json.at("at").get<std::uint32_t>(), nullptr, json.at("input_axes"),
            json.at("output_axis")};
  if (twin.relation == Relation::kForm || twin.relation == Relation::kModel)
    twin.binding = &binding_from(json.at("binding"), catalog, file);
  if (twin.binding != nullptr && twin.binding->op != &op) throw SpecError("its twin is of another op");
  if (twin.relation != Relation::kLaw) return twin;
  const std::vector<Law>& laws = catalog.laws_of(op);
  twin.variant = std::ranges::find(laws, json.at("law").get<std::string>(), &Law::text) - laws.begin();
  if (twin.variant == std::ssize(laws)) throw SpecError("no description states its law");
  return twin;
}

Json step_json(const Application& step, const Binding& binding) {
  Json json = binding_json(binding);
  Json& arguments = json["arguments"] = Json::object();
  auto value = step.arguments.begin();
  for (const Statement* argument : step.op->arguments()) arguments[argument->name] = value_json(*value++);
  return json;
}

TestCase test_from(const Json& json, const Catalog& catalog, const std::filesystem::path& file,
                   std::int64_t& bytes_left) {
  refuse_newer_format(file.string(), json.at("format"), kCaseFormat);
  if (json.at("steps").size() > kMostSavedSteps || json.at("inputs").size() > kMostSavedInputs)
    throw SpecError(
        fmt::format("it is past the limit of {} steps or {} tensors", kMostSavedSteps, kMostSavedInputs));
  Case drawn;
  for (const Json& input : json.at("inputs")) drawn.inputs.push_back(input_from(input, bytes_left));
  for (const Input& input : drawn.inputs) refuse_library_name(input.name, catalog.dialect());
  drawn.out_layout = layout_from(json.at("out_layout"));
  if (json.contains("tiling")) drawn.tiling = tiling_from(json["tiling"]);
  std::vector<const Binding*> bindings;
  if (json.contains("near_miss"))
    drawn.near_miss = {json["near_miss"].at("site").get<std::uint32_t>(),
                       json["near_miss"].at("fault").get<std::uint32_t>()};
  const std::shared_ptr<const LearnedOp> learned = learned_from(json, catalog, file);
  for (const Json& step : json.at("steps")) {
    bindings.push_back(learned ? &learned->binding : &binding_from(step, catalog, file));
    Application application{bindings.back()->op};
    for (const Statement* argument : application.op->arguments())
      application.arguments.push_back(value_from(step.at("arguments").at(argument->name), drawn));
    drawn.steps.push_back(std::move(application));
  }
  if (bindings.empty()) throw SpecError("it has no step");
  drawn.followers.assign(bindings.begin() + 1, bindings.end());
  const Json derivatives = json.value("derivatives", Json::array());
  for (const Json& each : derivatives)
    drawn.derivatives.push_back(derivative_from(each, drawn, derivatives.size()));
  if (json.contains("twin")) drawn.twin = twin_from(json["twin"], *bindings.front()->op, catalog, file);
  std::optional<TestCase> test;
  try {
    test = prepare(std::move(drawn), *bindings.front(), catalog);
  } catch (const UserError& error) {
    throw UserError(
        fmt::format("{}: its arguments do not fit the description: {}", file.string(), error.what()));
  }
  if (!test) throw SpecError("its binding does not cover it");
  if (test->program.made_bytes > kMostLargeBytes)
    throw SpecError("its repeated tensors are past the limit of 1 TiB");
  test->learned = learned;
  for (const Json& earlier : json.value("history", Json::array())) {
    if (earlier.contains("history") || test->history.size() == kLongestHistory)
      throw SpecError(fmt::format("its history is nested, or past the limit of {} calls", kLongestHistory));
    test->history.push_back(std::make_shared<const TestCase>(test_from(earlier, catalog, file, bytes_left)));
  }
  return std::move(*test);
}

Json test_json(const TestCase& test) {
  Json json = {{"format", kCaseFormat},
               {"steps", Json::array()},
               {"inputs", Json::array()},
               {"out_layout", layout_json(test.drawn.out_layout)}};
  for (std::size_t i = 0; i < test.bindings.size(); ++i)
    json["steps"].push_back(step_json(test.drawn.steps[i], *test.bindings[i]));
  for (const Input& input : test.drawn.inputs) json["inputs"].push_back(input_json(input));
  if (const std::optional<Tiling>& tiling = test.drawn.tiling) {
    json["tiling"] = {{"repeats", tiling->repeats},
                      {"input_axes", tiling->input_axes},
                      {"output_axes", tiling->output_axes}};
  }
  for (const Derivative& derivative : test.drawn.derivatives) {
    json["derivatives"].push_back(
        {{"mode", derivative.mode == Derivative::Mode::kForward ? "forward" : "reverse"},
         {"input", derivative.input}});
  }
  if (test.drawn.twin) json["twin"] = twin_json(test);
  if (const std::optional<NearMiss>& miss = test.drawn.near_miss)
    json["near_miss"] = {{"site", miss->site}, {"fault", miss->change}};
  if (!test.op().learned_text.empty()) json["description"] = test.op().learned_text;
  for (const auto& earlier : test.history) json["history"].push_back(test_json(*earlier));
  return json;
}

}  // namespace

std::string case_json(const TestCase& test) { return json_text(test_json(test), 1) + '\n'; }

std::string first_api(const std::string& text) {
  try {
    return parse_json(text).at("steps").at(0).at("api");
  } catch (const std::exception&) {
    // The error is reported when the case is loaded.
    return "";
  }
}

std::string first_api_in(const std::filesystem::path& file) {
  return first_api(read_text(file, kLargestFile));
}

TestCase load_case(const std::filesystem::path& file, const Catalog& catalog) {
  return parse_case(read_text(file, kLargestFile), file, catalog);
}

TestCase parse_case(const std::string& text, const std::filesystem::path& file, const Catalog& catalog) {
  try {
    std::int64_t bytes_left = kMostCaseBytes;
    Json json = parse_json(text);
    make_numbers_whole(json);
    return test_from(json, catalog, file, bytes_left);
  } catch (const UserError&) {
    throw;
  } catch (const std::exception& error) {
    throw UserError(
        fmt::format("{} is not a saved case ({}); name a campaign's folder, or a file in its findings/",
                    file.string(), reason_of(error)));
  }
}

}  // namespace ulpfuzz
