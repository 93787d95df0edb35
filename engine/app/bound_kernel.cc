#include "engine/app/bound_kernel.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/call/error.h"
#include "engine/check/likeness.h"
#include "engine/check/pace.h"
#include "engine/check/reference.h"
#include "engine/check/traced_formula.h"
#include "engine/generate/fill.h"

namespace ulpfuzz {
namespace {

// Where a reference fails its own traced formula this often, the trace missed something.
constexpr int kTrialsOfReference = 60;
constexpr int kMostMisfits = 6;

class KernelBinder {
 public:
  KernelBinder(const KernelRequest& request, const Options& options, Workbench& workbench)
      : request_(request),
        options_(options),
        workbench_(workbench),
        catalog_(workbench.catalog()),
        examiner_(workbench.make_examiner()),
        inspector_(examiner_->target(0), catalog_, data_folder() / "worker"),
        own_(inspector_.signatures_of(request.kernel.api())),
        report_{request.kernel.api(), request.reference ? request.reference->api() : options.kernel.like} {
    promise_.is_contiguous = options.kernel.is_contiguous;
    promise_.relations = {Relation::kLayout, Relation::kRepeat, Relation::kThreads, Relation::kAfter};
  }

  BoundKernel run() {
    if (request_.arguments) {
      bind_to_reference(*request_.arguments);
    } else {
      bind_to_description();
    }
    workbench_.plan_check(promise_);
    const Binding& kernel = drawable_binding();
    // A count of calls must decide the whole campaign, and a clock would have a say.
    if (options_.calls) return {report_, gaps_};
    promise_.size_caps = slow_sizes(workbench_.generator(), kernel, examiner_->target(0));
    for (const auto& [key, cap] : promise_.size_caps)
      report_.notes.push_back(fmt::format("the kernel is slow, so the size {} stays within {}",
                                          key.substr(0, key.find(' ')), cap));
    workbench_.plan_check(promise_);
    return {report_, gaps_};
  }

 private:
  const Binding& drawable_binding() {
    Random random(0);
    for (int round = 0; round < 10; ++round) {
      for (const Binding* binding : workbench_.selected()) {
        if (draw_trial(workbench_.generator(), *binding, Length::kShort, random)) return *binding;
      }
    }
    throw UserError("no case fits the kernel's parameters, --dtype and --max-elements; widen one of them");
  }

  [[nodiscard]] std::string variable_for(const std::string& name, std::string_view option) const {
    if (variables_.contains(name)) return variables_.at(name);
    std::vector<std::string> names;
    for (const auto& [each, variable] : variables_) names.push_back(each);
    throw UserError(fmt::format("{}: the kernel has no tensor '{}'; {}", option, one_line(name, 40),
                                suggestion(name, names)));
  }

  // Returns the variables that the kernel may overwrite.
  std::vector<std::string> read_promises() {
    for (const std::string& text : options_.ranges) {
      const std::size_t equals = text.find('=');
      const auto [low, high] = range_in(text.substr(equals + 1));
      promise_.ranges[equals == std::string::npos ? "" : variable_for(text.substr(0, equals), "--range")] = {
          Constraint::Rule::kBetween, low, high};
    }
    std::vector<std::string> written;
    for (const std::string& name : options_.kernel.written) written.push_back(variable_for(name, "--writes"));
    return written;
  }

  void bind_to_description() {
    const std::vector<const Binding*> originals = plain_bindings(report_.reference, catalog_);
    const RecordedApi api = inspector_.signatures_of(report_.reference);
    LikeSpellings like = spellings_for(report_.kernel, own_, {originals, api, catalog_.dialect()});
    variables_ = like.variables;
    const std::vector<std::string> written = read_promises();
    for (Spelling& spelling : like.spellings) {
      const std::vector<const Statement*> lines = catalog_.find_op(spelling.op)->arguments();
      std::ranges::copy_if(written, std::back_inserter(spelling.written), [&](const std::string& name) {
        return std::ranges::count(lines, name, &Statement::name) > 0;
      });
      catalog_.add_spelling(std::move(spelling));
    }
  }

  std::vector<KernelArgument> arguments_of_reference(const ArgumentList& list) {
    const RecordedApi function = inspector_.signatures_of(report_.reference);
    if (request_.reference) return as_passed(list, function);
    const std::vector<const Binding*> originals = plain_bindings(report_.reference, catalog_);
    return arguments_for_api(list, {originals, function, catalog_.dialect()});
  }

  [[nodiscard]] std::vector<DType> dtypes_to_trace(const ArgumentList& list) const {
    std::vector<DType> dtypes = list.dtypes;
    if (dtypes.empty())
      dtypes = {std::ranges::find_if(list.arguments, &KernelArgument::is_tensor)->dtype.value()};
    std::erase_if(dtypes, [&](DType each) {
      return !options_.dtypes.empty() && std::ranges::count(options_.dtypes, each) == 0;
    });
    if (dtypes.empty())
      throw UserError(
          "--dtype leaves none of the dtypes in --args; give the choice there, as in 'x: "
          "float32|float64[N]'");
    return dtypes;
  }

  bool fits_its_formula(const Binding& reference) {
    workbench_.plan_check(promise_);
    Random random(0);
    std::vector<Trial> trials;
    for (int i = 0; i < kTrialsOfReference; ++i) {
      const Plan plan = options_.kernel.has_gradients && i % 2 == 1 ? Plan::kDerivative : Plan::kPlain;
      if (std::optional<Trial> trial =
              draw_trial(workbench_.generator(), reference, Length::kShort, random, plan))
        trials.push_back(std::move(*trial));
    }
    const auto has_other_values = [&](const Trial& trial) {
      return std::ranges::any_of(
          examiner_->examine_one(trial).judgements.front().verdicts,
          [](const Verdict& each) { return each.fit == Fit::kFail && each.symptom <= Symptom::kFinite; });
    };
    if (trials.empty()) throw Untraceable("has a formula that is too costly at these sizes");
    return std::ranges::count_if(trials, has_other_values) <= kMostMisfits;
  }

  void bind_to_reference(const ArgumentList& list) {
    if (catalog_.dialect().library != "torch")
      throw UserError("--ref and --args trace PyTorch; for a kernel of another library, give --like alone");
    for (const KernelArgument& each : list.arguments) {
      if (each.is_tensor) variables_[each.name] = each.variable;
    }
    const std::vector<std::string> written = read_promises();
    promise_.grain = list.most_elements(list.least_sizes());
    if (promise_.grain > kLargestVaried) {
      report_.notes.push_back(
          fmt::format("in all but one call, a tensor of over {} elements holds only one value, which hides "
                      "most faults; name its sizes, "
                      "so that they can be smaller",
                      kLargestVaried));
    }
    const std::vector<KernelArgument> passed = arguments_of_reference(list);
    TracedReference traced{list, dtypes_to_trace(list), sizes_to_trace(list)};
    traced.recording = inspector_.trace(report_.reference, list, passed, traced.probes());
    for (const DType dtype : traced.drop_refused(report_.reference))
      report_.notes.push_back(
          fmt::format("the reference does not take {}, which is left out", name_of(dtype)));
    const std::string& function = request_.kernel.function;
    std::string op = function.substr(function.rfind('.') + 1);
    if (is_reserved(op)) op += "_kernel";
    try {
      report_.method = KernelReport::Method::kTraced;
      report_.steps = add_traced_op(op, traced, catalog_);
      promise_.reference = &add_binding(op, report_.reference, passed, written, catalog_);
      if (!fits_its_formula(*promise_.reference))
        throw Untraceable("does not keep to the formula that its trace gives");
    } catch (const Untraceable& obstacle) {
      report_ = {report_.kernel,  report_.reference, KernelReport::Method::kFloat64, {},
                 obstacle.what(), report_.notes};
      add_modelled_op(op += "_by_float64", traced, catalog_);
      promise_.reference = promise_.model = &add_binding(op, report_.reference, passed, written, catalog_);
      promise_.relations = {Relation::kModel};
      for (std::size_t i = 1; i < traced.recording.calls.front().outputs.size(); ++i)
        gaps_.push_back(
            {fmt::format("result {}", i + 1), "with no formula, only the first result is judged"});
    }
    add_binding(op, report_.kernel, as_passed(list, own_), written, catalog_);
  }

  const KernelRequest& request_;
  const Options& options_;
  Workbench& workbench_;
  Catalog& catalog_;
  std::unique_ptr<Examiner> examiner_;
  Inspector inspector_;
  RecordedApi own_;
  KernelReport report_;
  std::vector<Unjudged> gaps_;
  Promise promise_;
  // For each of the kernel's tensors, its name in the op.
  std::map<std::string, std::string> variables_;
};

std::set<std::string> variables_of(const KernelRequest& request, const Catalog& catalog,
                                   const Options& options) {
  std::set<std::string> names;
  for (const Binding* binding :
       request.reference ? std::vector<const Binding*>{} : plain_bindings(options.kernel.like, catalog)) {
    for (const Statement* line : binding->op->arguments()) names.insert(line->name);
  }
  if (!request.arguments) return names;
  for (const KernelArgument& each : request.arguments->arguments) names.insert(each.variable);
  return names;
}

}  // namespace

KernelRequest kernel_request(const std::string& kernel, const KernelOptions& options) {
  if (options.like.empty() == options.reference.empty())
    throw UserError("check holds a kernel to one thing; give --like API, or --ref FILE.py:FUNC with --args");
  if (options.arguments.empty() && (options.like.empty() || !options.sizes.empty()))
    throw UserError(fmt::format("{} needs --args, as in --args 'x: float32[B,N], w: float32[N]'",
                                options.like.empty() ? "--ref" : "--size"));
  KernelRequest request{parse_callable(kernel)};
  if (!options.reference.empty()) request.reference = parse_callable(options.reference);
  if (!options.arguments.empty()) request.arguments = parse_argument_list(options.arguments, options.sizes);
  if (request.reference && request.reference->module == request.kernel.module &&
      request.reference->folder != request.kernel.folder)
    throw UserError(fmt::format("Python would take both files for the module {}; rename one",
                                one_line(request.kernel.module)));
  return request;
}

void add_modules(KernelRequest& request, const Catalog& catalog, Options& options) {
  const std::set<std::string> variables = variables_of(request, catalog, options);
  const auto add = [&](Callable& each) {
    const std::string root = each.alias.substr(0, each.alias.find('.'));
    if (variables.contains(root) || (is_reserved(root) && !each.folder.empty()))
      each.alias = root + "_module";
    if (each.alias != each.module) options.aliases[each.alias] = each.module;
    if (std::ranges::count(options.modules, each.alias) == 0) options.modules.push_back(each.alias);
    if (!each.folder.empty() && std::ranges::count(options.folders, each.folder) == 0)
      options.folders.push_back(each.folder);
  };
  if (request.reference) add(*request.reference);
  add(request.kernel);
  options.apis = {request.kernel.api()};
}

BoundKernel bind_kernel(const KernelRequest& request, const Options& options, Workbench& workbench) {
  return KernelBinder(request, options, workbench).run();
}

}  // namespace ulpfuzz
