#include "engine/spec/catalog.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/spec/builtins.h"
#include "engine/spec/formula.h"
#include "engine/spec/parser.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kLargestFile = 1U << 20U;
// Stops an op whose formula is its own.
constexpr int kDeepestOps = 16;

std::vector<fs::path> files_in(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> files;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    // Editors and archivers leave hidden files of the same ending.
    const std::string name = trimmed_lower(entry.path().filename().string());
    if (name.ends_with(extension) && !name.starts_with('.') && !entry.is_directory(missing))
      files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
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

Binding also(const Binding& plain, const std::string& word, const Dialect& dialect) {
  const Spelling& spelling = *plain.spelling;
  if (word == "out") return {plain.op, &spelling, CallForm::kOut, plain.api, plain.callee};
  if (word.find('.') != std::string::npos) return {plain.op, &spelling, CallForm::kFunction, word, word};
  if (word != "method" && word != "inplace") {
    spelling.where.fail(fmt::format(
        "'{}' cannot follow 'also'; {}", word,
        suggestion(word, {"method", "inplace", "out"}, "write method, inplace, out or a dotted name")));
  }
  if (spelling.call.children.empty() || !spelling.call.children.front().keyword.empty()) {
    spelling.where.fail("a method needs its tensor first; pass it with no keyword");
  }
  const std::string method = plain.api.substr(plain.api.rfind('.') + 1) + (word == "inplace" ? "_" : "");
  return {plain.op, &spelling, word == "inplace" ? CallForm::kInplace : CallForm::kMethod,
          dialect.method_prefix + method, method};
}

Binding first_binding(const Op& op, const Spelling& spelling, const Dialect& dialect) {
  const std::string& api = spelling.call.name;
  // A method that exists only in its writing form.
  if (!api.starts_with(dialect.method_prefix) || !api.ends_with('_') || api.ends_with("__"))
    return {&op, &spelling, CallForm::kFunction, api, api};
  if (spelling.call.children.empty() || !spelling.call.children.front().keyword.empty())
    spelling.where.fail("a method needs its tensor first; pass it with no keyword");
  return {&op, &spelling, CallForm::kInplace, api, api.substr(dialect.method_prefix.size())};
}

bool is_lacking(const std::string& name, const Dialect& dialect) {
  return std::ranges::any_of(
      dialect.lacks, [&](const std::string& glob) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; });
}

// Puts another library's spelling into the dialect's own names. False where it has none of them.
bool borrow(Spelling& spelling, const std::string& prefix, const Dialect& dialect) {
  const auto renamed = [&](const std::string& name) {
    return name.starts_with(spelling.library + '.') ? prefix + name.substr(spelling.library.size()) : name;
  };
  std::vector<std::string> names = {renamed(spelling.call.name)};
  for (const std::string& word : spelling.also) names.push_back(renamed(word));
  std::erase_if(names, [&](const std::string& name) { return is_lacking(name, dialect); });
  if (names.empty() || names.front().find('.') == std::string::npos) return false;
  spelling.call.name = names.front();
  spelling.also.assign(names.begin() + 1, names.end());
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
      throw Mistake(fmt::format("'{}' is no earlier op; name one, in a formula", one_line(name, 60)));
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
  // Each release ships more names, and a user's file that had one of them first must go on loading.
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
  for (Spelling& spelling : parsed.spellings) add_spelling(std::move(spelling));
}

void Catalog::add_def(Declaration& def) {
  declare(def);
  check_def(def, functions_);
  functions_[def.name] = &defs_.emplace_back(
      Function{def.name, def.parameters, def.parameters.size(), false, {}, &def, constant_of(def)});
}

void Catalog::add_derivative(Declaration& derivative) {
  const auto signature = std::find_if(signatures().begin(), signatures().end(),
                                      [&](const Signature& each) { return each.name == derivative.name; });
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

void Catalog::add_spelling(Spelling spelling) {
  const Op* op = &op_named(spelling.op, spelling.where);
  check_spelling(spelling, *op, functions_);
  if (spelling.library != dialect_.library) {
    // A user's own bindings are of the one library that they name.
    const auto lender = dialect_.borrows.find(spelling.library);
    if (!is_loading_shipped_ || lender == dialect_.borrows.end() ||
        !borrow(spelling, lender->second, dialect_))
      return;
  }
  const Spelling& kept = spellings_.emplace_back(std::move(spelling));
  const Binding plain{op, &kept, CallForm::kFunction, kept.call.name, kept.call.name};
  const auto add = [&](Binding binding) {
    binding.namesakes_before = namesakes_[{op, binding.form, binding.api}]++;
    bindings_.push_back(std::move(binding));
  };
  add(first_binding(*op, kept, dialect_));
  for (const std::string& word : kept.also) add(also(plain, word, dialect_));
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
  if (!made->op.is_opaque() || !std::ranges::all_of(made->op.body, is_learnable)) refuse();
  check_op(made->op, functions_);
  check_spelling(made->spelling, made->op, functions_);
  made->binding = first_binding(made->op, made->spelling, dialect_);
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
