#include "engine/replay/bound_kernel.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "engine/generate/relations.h"
#include "engine/trace/likeness.h"
#include "engine/trace/pace.h"
#include "engine/trace/reference.h"
#include "engine/trace/traced_formula.h"

namespace ulpfuzz {
namespace {

// Where a reference fails its own traced formula this often, the trace missed something.
constexpr int kCasesOfReference = 60;
constexpr int kMostMisfits = 6;
constexpr Cost kCostOfReference = 1'000'000;

class KernelBinder {
 public:
  KernelBinder(const KernelRequest& request, Catalog& catalog, const Harness& harness)
      : request_(request),
        catalog_(catalog),
        harness_(harness),
        executor_(harness.make_executor()),
        inspector_(executor_->target(0), catalog_, data_folder() / "worker"),
        own_(inspector_.signatures_of(request.kernel.api())),
        results_{request.kernel.api(), request.reference ? request.reference->api() : request.like} {
    preconditions_.is_contiguous = request.is_contiguous;
    preconditions_.relations = relations_for_kernels();
  }

  BoundKernel run() {
    if (request_.arguments) {
      bind_to_reference(*request_.arguments);
    } else {
      bind_to_description();
    }
    if (!can_be_searched_) return {generator(), results_, false};
    const Binding& kernel = drawable_binding(generator());
    if (request_.caps_slow_sizes)
      preconditions_.size_caps = slow_sizes(generator(), kernel, executor_->target(0));
    for (const auto& [key, cap] : preconditions_.size_caps)
      results_.notes.push_back(fmt::format("the kernel is slow, so the size {} stays within {}",
                                           key.substr(0, key.find(' ')), cap));
    return {generator(), results_};
  }

 private:
  // Returns a generator for the bindings and the preconditions that are known so far.
  [[nodiscard]] Generator generator() const {
    Generator generator = harness_.generator;
    for (const Binding& binding : catalog_.bindings()) {
      if (binding.api == request_.kernel.api()) generator.bindings.push_back(&binding);
    }
    generator.only_backward = true;
    generator.max_steps = 1;
    const bool has_twins =
        preconditions_.model == nullptr && is_chosen(OracleName::kMetamorphic, harness_.policy.oracles);
    generator.plan_weights = {0.7, request_.has_gradients ? 0.3 : 0, has_twins ? 0.1 : 0, 0};
    generator.preconditions = preconditions_;
    return generator;
  }

  static const Binding& drawable_binding(const Generator& generator) {
    Random random(0);
    for (int round = 0; round < 10; ++round) {
      for (const Binding* binding : generator.bindings) {
        if (draw_case(generator, *binding, Length::kShort, random)) return *binding;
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
  std::vector<std::string> read_preconditions() {
    for (const auto& [name, low, high] : request_.ranges)
      preconditions_.ranges[name ? variable_for(*name, "--range") : ""] = {Constraint::Rule::kBetween, low,
                                                                           high};
    std::vector<std::string> written;
    for (const std::string& name : request_.written) written.push_back(variable_for(name, "--writes"));
    return written;
  }

  void bind_to_description() {
    const std::vector<const Binding*> originals = plain_bindings(results_.reference, catalog_);
    const RecordedApi api = inspector_.signatures_of(results_.reference);
    LikeRules like = rules_for(results_.kernel, own_, {originals, api, catalog_.dialect()});
    variables_ = like.variables;
    const std::vector<std::string> written = read_preconditions();
    for (BindingRule& rule : like.spellings) {
      const std::vector<const Statement*> lines = catalog_.find_op(rule.op)->arguments();
      std::ranges::copy_if(written, std::back_inserter(rule.written), [&](const std::string& name) {
        return std::ranges::count(lines, name, &Statement::name) > 0;
      });
      catalog_.add_rule(std::move(rule));
    }
  }

  [[nodiscard]] std::vector<DType> dtypes_to_trace(const ArgumentList& list) const {
    std::vector<DType> dtypes = list.dtypes;
    if (dtypes.empty())
      dtypes = {std::ranges::find_if(list.arguments, &KernelArgument::is_tensor)->dtype.value()};
    const std::vector<DType>& wanted = harness_.generator.dtypes;
    std::erase_if(dtypes,
                  [&](DType each) { return !wanted.empty() && std::ranges::count(wanted, each) == 0; });
    if (dtypes.empty())
      throw UserError(
          "--dtype leaves none of the dtypes in --args; give the choice there, as in 'x: "
          "float32|float64[N]'");
    return dtypes;
  }

  bool fits_its_formula(const Binding& reference) {
    const Generator drawer = generator();
    Random random(0);
    int cases = 0;
    int misfits = 0;
    Cost cost = 0;
    const auto is_misfit = [](const Verdict& each) {
      return each.outcome == Outcome::kFail && each.symptom <= Symptom::kFinite;
    };
    for (int i = 0; i < kCasesOfReference && cost < kCostOfReference; ++i) {
      const Plan plan = request_.has_gradients && i % 2 == 1 ? Plan::kDerivative : Plan::kPlain;
      const std::optional<TestCase> test = draw_case(drawer, reference, Length::kShort, random, plan);
      if (!test) continue;
      const Evaluation evaluation = executor_->execute_one(*test);
      ++cases;
      cost += evaluation.cost;
      misfits += std::ranges::any_of(evaluation.judgements.front().verdicts, is_misfit) ? 1 : 0;
    }
    if (cases == 0) throw Untraceable("has a formula that is too costly at these sizes");
    // A few costly cases cannot show a rate. If the trace did miss something, the control runs show it later.
    return misfits <= kMostMisfits;
  }

  bool runs_in_float64(const Binding& reference) {
    const Generator drawer = generator();
    Random random(0);
    for (int i = 0; i < kMostMisfits; ++i) {
      const std::optional<TestCase> test = draw_case(drawer, reference, Length::kShort, random);
      if (test && std::holds_alternative<Returned>(executor_->execute_one(*test).observations.front()))
        return true;
    }
    return false;
  }

  void bind_to_reference(const ArgumentList& list) {
    for (const KernelArgument& each : list.arguments) {
      if (each.is_tensor) variables_[each.name] = each.variable;
    }
    const std::vector<std::string> written = read_preconditions();
    preconditions_.grain = list.most_elements(list.least_sizes());
    const auto [own, passed] = passed_arguments(request_, catalog_, executor_->target(0));
    TracedReference traced{list, dtypes_to_trace(list), sizes_to_trace(list)};
    traced.recording = inspector_.trace(results_.reference, list, passed, traced.probes());
    for (const DType dtype : traced.drop_refused(results_.reference))
      results_.notes.push_back(
          fmt::format("the reference does not take {}, which is left out", name_of(dtype)));
    const std::string& function = request_.kernel.function;
    std::string op = function.substr(function.rfind('.') + 1);
    if (is_reserved(op)) op += "_kernel";
    try {
      results_.method = KernelResults::Method::kTraced;
      results_.steps = add_traced_op(op, traced, catalog_);
      preconditions_.reference = &add_binding(op, results_.reference, passed, written, catalog_);
      if (!fits_its_formula(*preconditions_.reference))
        throw Untraceable("does not keep to the formula that its trace gives");
    } catch (const Untraceable& obstacle) {
      results_ = {results_.kernel, results_.reference, KernelResults::Method::kFloat64, {},
                  obstacle.what(), results_.notes};
      can_be_searched_ = add_modelled_op(op += "_by_float64", traced, catalog_);
      if (!can_be_searched_) return;
      preconditions_.reference = preconditions_.model =
          &add_binding(op, results_.reference, passed, written, catalog_);
      preconditions_.relations = {Relation::kModel};
      can_be_searched_ = runs_in_float64(*preconditions_.reference);
    }
    add_binding(op, results_.kernel, own, written, catalog_);
  }

  const KernelRequest& request_;
  Catalog& catalog_;
  const Harness& harness_;
  std::unique_ptr<Executor> executor_;
  Inspector inspector_;
  RecordedApi own_;
  KernelResults results_;
  bool can_be_searched_ = true;
  Preconditions preconditions_;
  // This maps each of the kernel's tensors to its name in the op.
  std::map<std::string, std::string> variables_;
};

std::set<std::string> variables_of(const KernelRequest& request, const Catalog& catalog) {
  std::set<std::string> names;
  for (const Binding* binding :
       request.reference ? std::vector<const Binding*>{} : plain_bindings(request.like, catalog)) {
    for (const Statement* line : binding->op->arguments()) names.insert(line->name);
  }
  if (!request.arguments) return names;
  for (const KernelArgument& each : request.arguments->arguments) names.insert(each.variable);
  return names;
}

}  // namespace

bool has_tracer(const Dialect& dialect) {
  std::error_code missing;
  return std::filesystem::exists(data_folder() / "worker" / (dialect.library + "_tracer.py"), missing);
}

KernelRequest import_kernel(KernelRequest request, const Catalog& catalog, TargetRequest& targets) {
  const std::set<std::string> variables = variables_of(request, catalog);
  const auto add = [&](Callable& each) {
    const std::string root = each.alias.substr(0, each.alias.find('.'));
    if (variables.contains(root) || (is_reserved(root) && !each.folder.empty()))
      each.alias = root + "_module";
    if (each.alias != each.module) targets.aliases[each.alias] = each.module;
    if (std::ranges::count(targets.modules, each.alias) == 0) targets.modules.push_back(each.alias);
    if (!each.folder.empty() && std::ranges::count(targets.folders, each.folder) == 0)
      targets.folders.push_back(each.folder);
  };
  if (request.reference) add(*request.reference);
  add(request.kernel);
  targets.watches_library = false;
  return request;
}

PassedArguments passed_arguments(const KernelRequest& request, const Catalog& catalog, Target& target) {
  Inspector inspector(target, catalog, data_folder() / "worker");
  const ArgumentList& list = request.arguments.value();
  const std::vector<KernelArgument> own = as_passed(list, inspector.signatures_of(request.kernel.api()));
  if (request.reference) return {own, as_passed(list, inspector.signatures_of(request.reference->api()))};
  const std::vector<const Binding*> originals = plain_bindings(request.like, catalog);
  return {own,
          arguments_for_api(list, {originals, inspector.signatures_of(request.like), catalog.dialect()})};
}

BoundKernel bind_kernel(const KernelRequest& request, Catalog& catalog, const Harness& harness) {
  return KernelBinder(request, catalog, harness).run();
}

}  // namespace ulpfuzz
