#include "engine/generate/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "engine/call/text.h"
#include "engine/generate/laws.h"
#include "engine/generate/lowering.h"
#include "engine/generate/plan.h"
#include "engine/spec/degree.h"

namespace ulpfuzz {
namespace {

using enum Relation;
using Mode = Derivative::Mode;

// Past two vectors of the narrowest dtype and their tail.
constexpr std::int64_t kMostItems = 140;
// Libraries keep less than this on one thread.
constexpr std::int64_t kFewestThreaded = 256;

// Whether four times these values, and short products of them, stay far inside float32's range.
bool scales_exactly(const Tensor& tensor) {
  if (!is_inexact(tensor.dtype)) return true;
  for (std::int64_t i = 0;
       i < (is_uniform(tensor) ? std::min<std::int64_t>(tensor.count(), 1) : tensor.count()); ++i) {
    const Wide size = magnitude(tensor.at(i));
    if (size != 0 && !(size >= 0x1p-20L && size <= 0x1p20L)) return false;
  }
  return tensor.dtype != DType::kFloat16;
}

class Program {
 public:
  Program(Trial& trial, const Catalog& catalog)
      : trial_(trial),
        drawn_(trial.drawn),
        twin_(drawn_.twin),
        catalog_(catalog),
        dialect_(catalog.dialect()),
        plain_(std::exchange(trial.call, {})),
        main_(main_output(trial.formula.outputs)),
        output_(trial.formula.outputs[main_]) {}

  bool write() {
    const bool has_out = trial_.binding().form == CallForm::kOut;
    const bool allows_out =
        drawn_.derivatives.empty() && (twin_.relation == kLayout || twin_.relation == kForm);
    if (drawn_.steps.size() > 1 || drawn_.tiling || output_.is_arbitrary || (has_out && !allows_out))
      return false;
    call_.buffers = plain_.buffers;
    call_.is_speculative = plain_.is_speculative;
    for (Buffer& buffer : call_.buffers) buffer.is_written = buffer.is_written && has_out;
    if (twin_.relation == kLaw) {
      if (!write_law()) return false;
    } else {
      define(function_, body_of(plain_, trial_.binding().form, main_result(plain_)));
      if (twin_.relation == kModel && !write_model()) return false;
      if (!write_derivatives() || (twin_ && !write_twin())) return false;
    }
    add_step("result", function_);
    if (twin_) add_twin_steps();
    if (twin_.relation == kAfter) {
      // The twin's other values must come before any call on these.
      std::swap(call_.steps[0], call_.steps[1]);
      std::swap(call_.results[0], call_.results[1]);
    }
    if (lacks_template_) return false;
    if (!twin_) call_.runs += 4 * std::ssize(drawn_.derivatives);
    trial_.formula.outputs = {output_};
    trial_.formula.checks.clear();
    trial_.call = std::move(call_);
    return true;
  }

 private:
  using Part = std::function<std::string(std::size_t buffer)>;

  // A dialect has no template for a derivative or a relation that its library has no form for.
  std::string fill(const std::string& name, const Fields& fields) const {
    const bool has_it = dialect_.templates.contains(name);
    lacks_template_ = lacks_template_ || !has_it;
    return has_it ? dialect_.fill(name, fields) : "";
  }

  // Libraries differ in whether a gradient is conjugated.
  [[nodiscard]] std::string reverse_template(bool is_nested, const Tensor& input) const {
    const bool is_complex =
        kind_of(input.dtype) == Kind::kComplex || kind_of(output_.dtype) == Kind::kComplex;
    if (is_complex && dialect_.templates.contains("complex_reverse")) return "complex_reverse";
    return is_nested && dialect_.templates.contains("nested_reverse") ? "nested_reverse" : "reverse";
  }

  [[nodiscard]] std::string list(const Part& part) const {
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < call_.buffers.size(); ++i) parts.push_back(part(i));
    return fmt::format("{}", fmt::join(parts, ", "));
  }

  [[nodiscard]] std::string parameters() const {
    return list([&](std::size_t i) { return call_.buffers[i].name; });
  }

  // The arguments, each through the template `name` if `changes` it.
  [[nodiscard]] std::string changed(const std::string& name, const std::function<bool(std::size_t)>& changes,
                                    Fields fields = {}) const {
    return list([&](std::size_t i) {
      const Buffer& buffer = call_.buffers[i];
      fields["x"] = buffer.name;
      fields["wider"] = dialect_.dtype_prefix +
                        (kind_of(buffer.tensor->dtype) == Kind::kComplex ? "complex128" : "float64");
      if (i < twin_.input_axes.size()) fields["axis"] = std::to_string(twin_.input_axes[i]);
      return changes(i) ? fill(name, fields) : buffer.name;
    });
  }

  [[nodiscard]] bool is_float(std::size_t buffer) const {
    return is_inexact(call_.buffers[buffer].tensor->dtype);
  }

  void define(const std::string& name, std::string_view body) {
    call_.definitions += function_text(name, parameters(), body);
  }

  void add_step(const std::string& name, const std::string& function) {
    Step step{function, false, {}, {}, name};
    for (int i = 0; i < std::ssize(call_.buffers); ++i) step.arguments.push_back({Slot{i}});
    call_.results.push_back(static_cast<int>(call_.buffers.size() + call_.steps.size()));
    call_.steps.push_back(std::move(step));
  }

  [[nodiscard]] Slot main_result(const Call& call) const {
    if (trial_.op().is_opaque()) return {call.results.front(), output_.item};
    const std::size_t count = trial_.formula.step_outputs.front().size();
    return call.results.size() == count ? Slot{call.results[main_]}
                                        : Slot{call.results.front(), static_cast<int>(main_)};
  }

  // A function that works in place does so on a copy, and so can be called again.
  std::string body_of(const Call& call, CallForm form, Slot result) {
    add_callees(call, call_.callees);
    std::string copies;
    for (const Buffer& buffer : call.buffers) {
      if (buffer.is_written && form != CallForm::kOut)
        copies += fmt::format("{} = {}\n", buffer.name, fill("copy", {{"x", buffer.name}}));
    }
    return copies + body_text(call, {result}, dialect_.dtype_prefix);
  }

  [[nodiscard]] Fields fields() const {
    return {{"f", function_},
            {"parameters", parameters()},
            {"call", fmt::format("{}({})", function_, parameters())},
            {"x", call_.buffers.empty() ? "" : call_.buffers.front().name}};
  }

  bool write_derivatives() {
    if (drawn_.derivatives.empty()) return true;
    if (!trial_.binding().spelling->has_derivatives) return false;
    // Only the functional form of a gradient composes with other transforms.
    const bool is_nested = drawn_.derivatives.size() > 1 || twin_.relation == kVmap;
    for (const Derivative& derivative : drawn_.derivatives) {
      const Input& seed = drawn_.inputs[derivative.seed];
      const bool is_reverse = derivative.mode == Mode::kReverse;
      const Tensor& input = *drawn_.inputs[derivative.input].tensor;
      if (seed.tensor->shape != (is_reverse ? output_.shape : input.shape) ||
          seed.tensor->dtype != (is_reverse ? output_.dtype : input.dtype))
        return false;
      slope_fields_ = fields();
      slope_fields_["x"] = drawn_.inputs[derivative.input].name;
      slope_fields_["seed"] = seed.name;
      call_.buffers.push_back({seed.name, seed.tensor, make_layout(seed.tensor->shape, seed.layout)});
      const std::string name = is_reverse ? reverse_template(is_nested, input) : "forward";
      define(function_.insert(0, "d"), fill(name, slope_fields_));
      if (twin_.relation == kModel) {
        Fields of_model = slope_fields_;
        of_model["call"].replace(0, of_model["f"].size(), model_);
        define(model_.insert(0, "d"), fill(name, of_model));
      }
      output_ = differentiated(trial_.formula.graph, output_, derivative, catalog_);
    }
    // A recorded call with no formula is held to another target.
    if (trial_.is_recorded && trial_.op().is_opaque()) return true;
    return bool(output_.truth) != (twin_.relation >= kModel);
  }

  bool write_model() {
    if (twin_.binding == nullptr || output_.truth) return false;
    const std::optional<std::string> body = other_body();
    if (body) define(model_, *body);
    return body.has_value();
  }

  // The twin and its spread, from the model on arguments in double precision.
  [[nodiscard]] std::string by_model(const std::string& name) const {
    const auto floats = [&](std::size_t i) { return is_float(i); };
    return fill(name, {{"f", model_},
                       {"wide", changed("wider_part", floats)},
                       {"parts", changed("nudged_part", floats)},
                       {"dtype", dialect_.dtype_prefix + std::string(name_of(output_.dtype))}});
  }

  bool write_law() {
    const Law& stated = catalog_.laws_of(trial_.op()).at(twin_.variant);
    std::optional<LawSides> law = lower_law(trial_, stated, catalog_);
    if (!law) return false;
    trial_.law = stated.text;
    define(function_, body_of(law->call, CallForm::kFunction, law->left));
    define("twin", body_of(law->call, CallForm::kFunction, law->right));
    trial_.formula = std::move(law->formula);
    output_ = trial_.formula.outputs.front();
    call_.runs += std::ssize(law->call.steps);
    return true;
  }

  bool write_twin() {
    trial_.formula.twin = output_;
    const std::optional<std::string> body = twin_body();
    if (body) define("twin", *body);
    return body.has_value();
  }

  void add_twin_steps() {
    add_step("again", "twin");
    call_.twin_count = twin_.relation == kDifferences ? 2 : 1;
    call_.runs = (call_.runs + 2) * (1 + 4 * std::ssize(drawn_.derivatives));
    const bool is_exact = (!is_inexact(output_.dtype) && !trial_.op().is_opaque()) ||
                          trial_.op().is_random() || twin_.relation == kMeta;
    if (twin_.relation != kModel && (output_.truth || is_exact || twin_.relation == kDifferences)) return;
    Fields all = fields();
    all["parts"] = changed("nudged_part", [&](std::size_t i) { return is_float(i); });
    define("sensitivity",
           twin_.relation == kModel ? by_model("model_sensitivity") : fill("sensitivity", all));
    add_step("spread", "sensitivity");
    call_.twin_count = 2;
    call_.runs *= 2;
  }

  // From the relation's template, and that of its arguments.
  [[nodiscard]] std::string filled(const std::function<bool(std::size_t)>& changes, Fields more = {}) const {
    const std::string name(kind_of(twin_.relation == kSplit ? kItems : twin_.relation).name);
    more.merge(fields());
    more["parts"] = changed(name + "_part", changes, more);
    return fill(name, more);
  }

  std::optional<std::string> twin_body() {
    const auto all = [](std::size_t) { return true; };
    const auto none = [](std::size_t) { return false; };
    const auto is_strided = [&](std::size_t i) {
      return call_.buffers[i].layout != contiguous_layout(call_.buffers[i].tensor->shape);
    };
    const auto only_if = [](bool fits, const std::string& body) {
      return fits ? std::optional(body) : std::nullopt;
    };
    switch (twin_.relation) {
      case kLayout:
        return only_if(changed("layout_part", is_strided) != parameters(), filled(is_strided));
      case kForm:
        return other_form();
      case kWider:
        return wider();
      case kScale:
        return scaled();
      case kScalar:
        return with_tensor_for_scalar();
      case kThreads:
        call_.runs += 20;
        return only_if(drawn_.elements() >= kFewestThreaded, filled(none));
      case kRepeat:
        return only_if(!call_.buffers.empty(), filled(none));
      case kMeta:
        call_.runs += 5;
        return only_if(!call_.buffers.empty(), filled(all));
      case kAfter:
        return only_if(!call_.buffers.empty() && drawn_.derivatives.empty(), filled(none));
      case kModel:
        return by_model("model");
      case kModes:
      case kDifferences:
        return without_formula();
      default:
        return by_rows();
    }
  }

  std::optional<std::string> other_form() {
    if (twin_.binding == &trial_.binding() || !drawn_.derivatives.empty()) return std::nullopt;
    return other_body();
  }

  std::optional<std::string> other_body() {
    const std::optional<Call> other =
        lower(drawn_.steps, {twin_.binding}, drawn_.own_inputs(), {}, trial_.formula, dialect_);
    if (!other) return std::nullopt;
    return body_of(*other, twin_.binding->form, main_result(*other));
  }

  [[nodiscard]] std::optional<std::string> wider() const {
    const DType own = real_dtype(output_.dtype);
    if (!is_inexact(own) || own == DType::kFloat64) return std::nullopt;
    bool has_float = false;
    for (std::size_t i = 0; i < call_.buffers.size(); ++i) {
      if (real_dtype(call_.buffers[i].tensor->dtype) != own && is_float(i)) return std::nullopt;
      has_float = has_float || is_float(i);
    }
    // An integer would then be converted to the wider dtype, and not to this one.
    if (!has_float || (trial_.formula.graph[output_.truth ? output_.truth : NodeId{0}].kind < Kind::kReal))
      return std::nullopt;
    return filled(
        [&](std::size_t i) { return is_float(i); },
        {{"dtype", trial_.op().is_opaque() ? fill("dtype_of", {{"x", fields().at("call")}})
                                           : dialect_.dtype_prefix + std::string(name_of(output_.dtype))}});
  }

  [[nodiscard]] std::optional<std::string> scaled() const {
    const std::optional<double> degree =
        output_.truth ? degree_of(trial_.formula.graph, output_.truth) : std::nullopt;
    const bool is_exact =
        std::ranges::all_of(drawn_.inputs, [](const Input& each) { return scales_exactly(*each.tensor); }) &&
        std::ranges::all_of(output_.accepted, [&](const Accepted& each) {
          return degree_of(trial_.formula.graph, each.truth) == degree;
        });
    if (!degree || std::fabs(*degree) > 2 || !is_exact || !is_inexact(drawn_.dtype()) ||
        !is_inexact(output_.dtype) || output_.dtype == DType::kFloat16)
      return std::nullopt;
    return filled([&](std::size_t i) { return is_float(i); },
                  {{"factor", fmt::format("{}", std::pow(4.0, -*degree))}});
  }

  // For an argument that its description draws as either.
  std::optional<std::string> with_tensor_for_scalar() {
    const std::vector<const Statement*> arguments = trial_.op().arguments();
    const std::vector<Expr>& spelled = trial_.binding().spelling->call.children;
    for (std::size_t i = 0; i < arguments.size() && drawn_.derivatives.empty() && plain_.steps.size() == 1;
         ++i) {
      const Value& value = drawn_.steps.front().arguments[i];
      const auto place = std::ranges::find(spelled, arguments[i]->name, &Expr::name) - spelled.begin();
      if (!value.is_number() || !calls(arguments[i]->value, "tensor") || drawn_.inputs.empty() ||
          place >= std::ssize(plain_.steps.back().arguments))
        continue;
      const DType dtype =
          value.is<double>() ? DType::kFloat64 : (value.is<bool>() ? DType::kBool : DType::kInt64);
      // Else the two promote differently.
      if (drawn_.inputs.front().tensor->shape.empty() || kind_of(dtype) > kind_of(drawn_.dtype())) break;
      Call other = plain_;
      other.steps.back().arguments[place] = {Slot{static_cast<int>(other.buffers.size())}};
      other.buffers.push_back({arguments[i]->name});
      for (int& slot : other.results) slot += slot + 1 >= std::ssize(other.buffers) ? 1 : 0;
      const Fields tensor = {{"value", python_number({value.number()}, dtype)},
                             {"dtype", dialect_.dtype_prefix + std::string(name_of(dtype))},
                             {"x", drawn_.inputs.front().name}};
      return fmt::format("{} = {}\n{}", arguments[i]->name, fill("scalar", tensor),
                         body_of(other, trial_.binding().form, main_result(other)));
    }
    return std::nullopt;
  }

  std::optional<std::string> by_rows() {
    const auto has_rows = [&](std::size_t i) { return twin_.input_axes[i] >= 0; };
    bool fits = twin_.input_axes.size() == call_.buffers.size() && twin_.output_axis >= 0 &&
                twin_.output_axis < std::ssize(output_.shape) && element_count(output_.shape) > 0;
    const std::int64_t rows = fits ? output_.shape[twin_.output_axis] : 0;
    for (std::size_t i = 0; fits && i < call_.buffers.size(); ++i) {
      const Shape& shape = call_.buffers[i].tensor->shape;
      fits = !has_rows(i) || (twin_.input_axes[i] < std::ssize(shape) && shape[twin_.input_axes[i]] == rows);
    }
    if (!fits || twin_.variant >= rows || (twin_.relation == kItems && rows > kMostItems))
      return std::nullopt;
    // Where a library has no rule for an op, its vmap loops too.
    call_.runs += twin_.relation == kItems ? rows / 8 : (twin_.relation == kVmap ? 3 : 1);
    const std::string pieces =
        twin_.relation == kItems ? fmt::format("[(i, 1) for i in range({})]", rows)
                                 : fmt::format("[(0, {0}), ({0}, {1})]", twin_.variant, rows - twin_.variant);
    const auto axis_of = [&](std::size_t i) {
      return has_rows(i) ? std::to_string(twin_.input_axes[i]) : "None";
    };
    return filled(has_rows, {{"pieces", pieces},
                             {"shift", std::to_string(twin_.variant)},
                             {"axes", list(axis_of)},
                             {"output_axis", std::to_string(twin_.output_axis)}});
  }

  std::optional<std::string> without_formula() {
    if (drawn_.derivatives.size() != 1 || drawn_.elements() > kLongestShort) return std::nullopt;
    const Derivative& derivative = drawn_.derivatives.front();
    const Tensor& input = *drawn_.inputs[derivative.input].tensor;
    if (input.count() == 0 || element_count(output_.shape) == 0) return std::nullopt;
    const bool is_reverse = derivative.mode == Mode::kReverse;
    call_.runs += is_reverse ? input.count() / 4 : 1;
    return fill(fmt::format("{}_{}", is_reverse ? "reverse" : "forward", kind_of(twin_.relation).name),
                slope_fields_);
  }

  Trial& trial_;
  const Case& drawn_;
  const Twin& twin_;
  const Catalog& catalog_;
  const Dialect& dialect_;
  const Call plain_;
  const std::size_t main_;
  // The outermost function so far, and what it returns.
  std::string function_ = "f";
  std::string model_ = "model";
  Output output_;
  // Of the last derivative: the function inside it, its input and its seed.
  Fields slope_fields_;
  Call call_;
  mutable bool lacks_template_ = false;
};

}  // namespace

bool apply_plan(Trial& trial, const Catalog& catalog) { return Program(trial, catalog).write(); }

}  // namespace ulpfuzz
