#include "core/spec/catalog.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/file.h"
#include "core/base/glob.h"
#include "core/spec/builtins.h"
#include "core/spec/formula.h"
#include "core/spec/inner_call.h"
#include "core/spec/parser.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kLargestFile = 1U << 20U;
// Limits nested `formula_of` calls, which stops an op that refers to itself.
constexpr int kDeepestOps = 16;

std::vector<fs::path> files_in(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> files;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    // Editors and archivers leave hidden files with the same extension.
    const std::string name = trimmed_lower(entry.path().filename().string());
    if (name.ends_with(extension) && !name.starts_with('.') && !entry.is_directory(missing))
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

std::vector<Statement> family_lines(const Expr& call,
                                    const std::map<std::string, const Declaration*>& families) {
  const auto found = families.find(call.name);
  if (found == families.end()) {
    std::vector<std::string> names;
    for (const auto& [name, family] : families) names.push_back(name);
    call.where.fail(fmt::format("'{}' is no family; {}", call.name,
                                suggestion(call.name, names, "define the family above this line")));
  }
  const Declaration& family = *found->second;
  if (call.children.size() != family.parameters.size()) {
    call.where.fail(fmt::format("wrong number of arguments; write {}({})", family.name,
                                fmt::join(family.parameters, ", ")));
  }
  std::vector<Statement> lines;
  for (std::size_t i = 0; i < call.children.size(); ++i) {
    lines.push_back({Statement::Form::kParameter, call.where, family.parameters[i], call.children[i]});
  }
  lines.insert(lines.end(), family.body.begin(), family.body.end());
  return lines;
}

Binding method_binding(const Op& op, const BindingRule& rule, CallVariant form, const std::string& method,
                       const Dialect& dialect) {
  if (rule.call.children.empty() || !rule.call.children.front().keyword.empty())
    rule.where.fail("a method needs its tensor first; pass it with no keyword");
  return {&op, &rule, form, dialect.method_prefix + method, method};
}

Binding also(const Op& op, const BindingRule& rule, const std::string& word, const Dialect& dialect) {
  const std::string& api = rule.call.name;
  const std::string method = api.substr(api.rfind('.') + 1);
  if (api_call(rule.call) != &rule.call && word.find('.') == std::string::npos)
    rule.where.fail("a call whose result goes on to another has no variants; give dotted names after 'also'");
  if (word == "out") return {&op, &rule, CallVariant::kOut, api, api};
  if (word == "method") return method_binding(op, rule, CallVariant::kMethod, method, dialect);
  if (word == "inplace") return method_binding(op, rule, CallVariant::kInplace, method + '_', dialect);
  if (word.find('.') != std::string::npos) return {&op, &rule, CallVariant::kFunction, word, word};
  rule.where.fail(fmt::format(
      "'{}' cannot follow 'also'; {}", word,
      suggestion(word, {"method", "inplace", "out"}, "write method, inplace, out or a dotted name")));
}

Binding first_binding(const Op& op, const BindingRule& rule, const Dialect& dialect) {
  const std::string& api = api_call(rule.call)->name;
  // A method whose name ends in one underscore works in place.
  if (api != rule.call.name || !api.starts_with(dialect.method_prefix) || !api.ends_with('_') ||
      api.ends_with("__"))
    return {&op, &rule, CallVariant::kFunction, api, api};
  return method_binding(op, rule, CallVariant::kInplace, api.substr(dialect.method_prefix.size()), dialect);
}

void require_harness(const Expr& call, const Dialect& dialect) {
  if (is_harness_call(call) && !dialect.transforms.has(call.name.substr(kHarnessPrefix.size())))
    call.where.fail(fmt::format("the harness of {} has no function '{}'; name one that it has",
                                dialect.library, call.name.substr(kHarnessPrefix.size())));
  for (const Expr& each : call.children) require_harness(each, dialect);
}

// Renames a borrowed rule's APIs to the dialect's prefix. Returns false if the dialect lacks all of them.
bool borrow(BindingRule& rule, const std::string& prefix, const Dialect& dialect) {
  if (api_call(rule.call) != &rule.call) return false;
  const auto renamed = [&](const std::string& name) {
    return name.starts_with(rule.library + '.') ? prefix + name.substr(rule.library.size()) : name;
  };
  std::vector<std::string> names = {renamed(rule.call.name)};
  for (const std::string& word : rule.also) names.push_back(renamed(word));
  std::erase_if(names, [&](const std::string& name) { return matches_any_glob(dialect.lacks, name); });
  if (names.empty() || names.front().find('.') == std::string::npos) return false;
  rule.call.name = names.front();
  rule.also.assign(names.begin() + 1, names.end());
  return true;
}

}  // namespace

std::vector<std::string> known_libraries(const fs::path& configs) {
  std::vector<std::string> libraries;
  for (const fs::path& file : files_in(configs / "dialects", ".toml"))
    libraries.push_back(file.stem().string());
  return libraries;
}

Catalog::Catalog(const fs::path& configs, const std::string& library)
    : dialect_(load_dialect(configs / "dialects" / (library + ".toml"))) {
  for (const Function& function : builtins()) functions_[function.name] = &function;
  const auto formula_of = [this](Context& context, const Value::List& given) {
    const auto& name = given[0].as<std::string>();
    const auto op = std::ranges::find(ops_, name, &Op::name);
    if (op == ops_.end() || context.depth > kDeepestOps || context.draw)
      throw SpecError(fmt::format("'{}' is no earlier op; name one, in a formula", one_line(name, 60)));
    return Value{
        formula_of_op(*op, given[1].as<Value::List>(), given[2].integer(), given[3].as<bool>(), context)};
  };
  functions_["formula_of"] = &defs_.emplace_back(
      Function{"formula_of", {"op", "arguments", "output", "is_loose"}, 4, false, formula_of});
  add_file(configs / "prelude.ulp");
  add_file(configs / "derivatives.ulp");
  std::vector<fs::path> folders = {configs / "ops"};
  for (const auto& [lender, prefix] : dialect_.borrows) folders.push_back(configs / "bindings" / lender);
  folders.push_back(configs / "bindings" / library);
  for (const fs::path& folder : folders) {
    for (const fs::path& file : files_in(folder, ".ulp")) add_file(file);
  }
  // A user's file may redeclare shipped names, so that it still loads when a release ships more of them.
  declared_.clear();
  is_loading_shipped_ = false;
}

void Catalog::declare(const Declaration& declaration) {
  const auto [first, is_new] = declared_.try_emplace({declaration.form, declaration.name}, declaration.where);
  if (!is_new) {
    declaration.where.fail(fmt::format("'{}' is already defined at {}; choose another name", declaration.name,
                                       first->second.text()));
  }
}

std::string Catalog::add_file(const fs::path& file) {
  std::error_code missing;
  if (fs::is_directory(file, missing)) {
    const std::vector<fs::path> files = files_in(file, ".ulp");
    if (files.empty())
      throw UserError(
          fmt::format("the folder '{}' has no .ulp file; name a description", one_line(file.string())));
    for (const fs::path& each : files) add_file(each);
    return file.string();
  }
  for (const fs::path& loaded : files_) {
    if (fs::equivalent(loaded, file, missing)) return loaded.string();
  }
  add_text(read_text(file, kLargestFile), file.string());
  files_.push_back(file);
  return file.string();
}

void Catalog::add_text(std::string_view source, const std::string& file) {
  DescriptionFile parsed = parse_descriptions(source, file);
  for (Declaration& each : parsed.declarations) {
    Declaration& declaration = declarations_.emplace_back(std::move(each));
    switch (declaration.form) {
      case Declaration::Form::kDef:
        add_def(declaration);
        break;
      case Declaration::Form::kDerivative:
        add_derivative(declaration);
        break;
      case Declaration::Form::kOp:
        add_op(declaration);
        break;
      case Declaration::Form::kLaws:
        add_laws(declaration);
        break;
      case Declaration::Form::kFamily:
        declare(declaration);
        families_[declaration.name] = &declaration;
    }
  }
  for (BindingRule& rule : parsed.spellings) add_rule(std::move(rule));
}

void Catalog::add_def(Declaration& def) {
  declare(def);
  check_def(def, functions_);
  functions_[def.name] = &defs_.emplace_back(
      Function{def.name, def.parameters, def.parameters.size(), false, {}, &def, constant_of(def)});
}

void Catalog::add_derivative(Declaration& derivative) {
  const auto signature =
      std::ranges::find(signatures(), std::string_view(derivative.name), &PrimitiveSignature::name);
  if (signature == signatures().end()) {
    derivative.where.fail(
        fmt::format("'{}' is no primitive; remove the rule, since a def is differentiated through its steps",
                    derivative.name));
  }
  check_derivative(derivative, *signature, functions_);
  const auto [first, is_new] = derivatives_.emplace(signature->primitive, &derivative);
  if (!is_new)
    derivative.where.fail(
        fmt::format("'{}' has a rule at {}; remove one", derivative.name, first->second->where.text()));
}

void Catalog::add_op(const Declaration& declaration) {
  declare(declaration);
  Op op{declaration.name, declaration.where};
  if (declaration.family) op.body = family_lines(*declaration.family, families_);
  op.body.insert(op.body.end(), declaration.body.begin(), declaration.body.end());
  check_op(op, functions_);
  ops_.push_back(std::move(op));
}

const Op& Catalog::op_named(const std::string& name, const Location& where) const {
  if (const Op* op = find_op(name)) return *op;
  std::vector<std::string> names;
  for (const Op& each : ops_) names.push_back(each.name);
  where.fail(fmt::format("there is no op '{}'; {}", name, suggestion(name, names, "describe it first")));
}

void Catalog::add_laws(const Declaration& laws) {
  const Op& op = op_named(laws.name, laws.where);
  for (const Statement& line : laws.body)
    laws_[&op].push_back(
        check_law(line, op, functions_, [&](const std::string& name) { return find_op(name); }));
}

const std::vector<Law>& Catalog::laws_of(const Op& op) const {
  static const std::vector<Law> none;
  const auto found = laws_.find(&op);
  return found == laws_.end() ? none : found->second;
}

void Catalog::add_rule(BindingRule rule) {
  const Op* op = &op_named(rule.op, rule.where);
  check_rule(rule, *op, functions_);
  if (rule.library != dialect_.library) {
    // Only shipped bindings are borrowed. A user's binding applies only to the library that it names.
    const auto lender = dialect_.borrows.find(rule.library);
    if (!is_loading_shipped_ || lender == dialect_.borrows.end() || !borrow(rule, lender->second, dialect_))
      return;
  }
  require_harness(rule.call, dialect_);
  const BindingRule& kept = rules_.emplace_back(std::move(rule));
  const auto add = [&](Binding binding) {
    binding.namesakes_before = namesakes_[{op, binding.form, binding.api}]++;
    bindings_.push_back(std::move(binding));
    if (is_loading_shipped_)
      std::ranges::find(ops_, op->name, &Op::name)->shipped_bindings.push_back(&bindings_.back());
  };
  add(first_binding(*op, kept, dialect_));
  for (const std::string& word : kept.also) add(also(*op, kept, word, dialect_));
}

std::shared_ptr<const LearnedOp> Catalog::compile_learned(const std::string& source,
                                                          const std::string& file) const {
  DescriptionFile parsed = parse_descriptions(source, file);
  const auto refuse = [&] {
    throw UserError(fmt::format("{} holds other than one unknown op and its binding", file));
  };
  if (parsed.declarations.size() != 1 || parsed.spellings.size() != 1) refuse();
  Declaration& declared = parsed.declarations.front();
  const auto made = std::make_shared<LearnedOp>(
      LearnedOp{{declared.name, declared.where, std::move(declared.body), 0, source},
                std::move(parsed.spellings.front())});
  const auto is_learnable = [](const Statement& line) {
    using enum Statement::Form;
    return line.form == kDraw || line.form == kArg || line.form == kOutUnknown;
  };
  if (!std::ranges::all_of(made->op.body, is_learnable)) refuse();
  check_op(made->op, functions_);
  check_rule(made->rule, made->op, functions_);
  made->binding = first_binding(made->op, made->rule, dialect_);
  return made;
}

const Op* Catalog::find_op(std::string_view name) const {
  const auto found = std::find_if(ops_.rbegin(), ops_.rend(), [&](const Op& op) { return op.name == name; });
  return found == ops_.rend() ? nullptr : &*found;
}

const Declaration* Catalog::derivative_of(Primitive primitive) const {
  const auto found = derivatives_.find(primitive);
  return found == derivatives_.end() ? nullptr : found->second;
}

}  // namespace ulpfuzz
