#include "core/spec/dialect.h"

#include <fmt/format.h>

#include <charconv>
#include <span>

#include "core/base/error.h"
#include "core/spec/toml_file.h"
#include "core/spec/value.h"

namespace ulpfuzz {
namespace {

unsigned bit_of(DType dtype) { return 1U << static_cast<unsigned>(dtype); }

// The set of `dtype` and all that it promotes to.
unsigned reachable(const Dialect& dialect, DType dtype) {
  unsigned set = bit_of(dtype);
  for (unsigned before = 0; before != set;) {
    before = set;
    for (const auto& [from, targets] : dialect.promotes_to) {
      if ((set & bit_of(from)) == 0) continue;
      for (const DType target : targets) set |= bit_of(target);
    }
  }
  return set;
}

DType least_common(const Dialect& dialect, DType a, DType b) {
  if (a == b) return a;
  const unsigned common = reachable(dialect, a) & reachable(dialect, b);
  // Of those that nothing else in common reaches, the lowest kind: NumPy's int8 and uint8 both reach int16
  // and float16.
  unsigned least = common;
  for (const DType dtype : all_dtypes()) {
    if ((common & bit_of(dtype)) != 0) least &= ~reachable(dialect, dtype) | bit_of(dtype);
  }
  std::optional<DType> found;
  for (const DType dtype : all_dtypes()) {
    if ((least & bit_of(dtype)) != 0 && (!found || kind_of(dtype) < kind_of(*found))) found = dtype;
  }
  if (found) return *found;
  throw SpecError(
      fmt::format("{} does not promote {} with {}; exclude the pair with 'when', or add it to the dialect's "
                  "[promotes_to]",
                  dialect.library, name_of(a), name_of(b)));
}

DType dtype_in(const TomlEntry& entry, const std::string& name) {
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype) entry.where.fail(fmt::format("'{}' is no dtype; use NumPy's name for it, or bfloat16", name));
  return *dtype;
}

std::int64_t count_in(const TomlEntry& entry) {
  const std::string& text = entry.single();
  std::int64_t count = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 0)
    entry.where.fail(fmt::format("'{}' is a count; write a whole number", entry.path.back()));
  return count;
}

bool flag_in(const TomlEntry& entry) {
  if (entry.single() != "true" && entry.single() != "false")
    entry.where.fail(fmt::format("'{}' is a switch; write true or false", entry.path.back()));
  return entry.single() == "true";
}

// `key` is the entry's path from the setup on. Returns whether a setup has that key.
bool read_setup(const TomlEntry& entry, std::span<const std::string> key, Setup& setup) {
  const std::map<std::string, std::vector<std::string>*> lists = {
      {"imports", &setup.imports},
      {"statements", &setup.statements},
      {"unset", &setup.unset},
      {"objects", &setup.objects},
      {"compiler_namespaces", &setup.compiler_namespaces},
      {"plain_operators", &setup.plain_operators},
      {"caches", &setup.caches},
      {"preload", &setup.preload},
      {"warm_up", &setup.warm_up}};
  const std::string name = key.size() == 1 ? key.front() : "";
  if (key.size() == 2 && (key.front() == "environment" || key.front() == "given")) {
    (key.front() == "given" ? setup.given : setup.environment)[key.back()] = entry.single();
  } else if (name == "compiler") {
    setup.compiler = entry.single();
  } else if (name == "builds_graphs") {
    // Compiling a graph takes about a second for each program in it.
    setup.compilation.per_batch_member = flag_in(entry) ? 1'000'000 : 0;
  } else if (name == "casts_operands") {
    setup.casts_operands = flag_in(entry);
  } else if (name == "form_cost") {
    setup.compilation.per_program = count_in(entry);
  } else if (lists.contains(name)) {
    *lists.at(name) = entry.values;
  } else {
    return false;
  }
  return true;
}

// Returns whether the entry is about dtypes.
bool read_typing(const TomlEntry& entry, Dialect& dialect) {
  const std::string& key = entry.path.front();
  std::vector<DType> dtypes;
  const auto listed = [&] {
    for (const std::string& name : entry.values) dtypes.push_back(dtype_in(entry, name));
    return dtypes;
  };
  if (key == "default_float") {
    dialect.default_float = dtype_in(entry, entry.single());
  } else if (key == "integer_sum") {
    dialect.integer_sum = dtype_in(entry, entry.single());
  } else if (key == "dtypes") {
    dialect.dtypes = listed();
  } else if (key == "promotes_to") {
    dialect.promotes_to[dtype_in(entry, entry.path.back())] = listed();
  } else if (key == "floats") {
    dialect.floats[dtype_in(entry, entry.path.back())] = dtype_in(entry, entry.single());
  } else if (key == "is_zero_dim_weak") {
    dialect.is_zero_dim_weak = flag_in(entry);
  } else {
    return false;
  }
  return true;
}

void read_entry(const TomlEntry& entry, Dialect& dialect) {
  const std::map<std::string, std::string*> texts = {
      {"api_prefix", &dialect.api_prefix},     {"method_prefix", &dialect.method_prefix},
      {"dtype_prefix", &dialect.dtype_prefix}, {"seed_function", &dialect.seed_function},
      {"place_method", &dialect.place_method}, {"tile_method", &dialect.tile_method},
      {"take_method", &dialect.take_method},   {"default_device", &dialect.default_device},
      {"copy_method", &dialect.copy_method},   {"transforms", &dialect.setup.transforms},
      {"model_suffix", &dialect.model_suffix}};
  const std::map<std::string, std::map<std::string, std::string>*> tables_of_texts = {
      {"arithmetic_since", &dialect.setup.arithmetic_since},
      {"borrows", &dialect.borrows},
      {"sanitizer_environment", &dialect.sanitizer_environment},
      {"templates", &dialect.templates}};
  const std::map<std::string, std::map<std::string, std::vector<std::string>>*> tables_of_lists = {
      {"gpu_checks", &dialect.gpu_checks},
      {"discovery", &dialect.discovery},
      {"recording", &dialect.recording},
      {"install", &dialect.install},
      {"close_enough", &dialect.close_enough}};
  const std::string& key = entry.path.front();
  const std::string& name = entry.path[entry.path.size() > 1 ? 1 : 0];
  if (texts.contains(key)) {
    *texts.at(key) = entry.single();
  } else if (tables_of_texts.contains(key)) {
    (*tables_of_texts.at(key))[name] = entry.single();
  } else if (tables_of_lists.contains(key)) {
    (*tables_of_lists.at(key))[name] = entry.values;
  } else if (key == "preference") {
    dialect.preference = count_in(entry);
  } else if (key == "script_preference") {
    dialect.script_preference = count_in(entry);
  } else if (key == "has_strides") {
    dialect.has_strides = flag_in(entry);
  } else if (key == "harness") {
    dialect.setup.harness = entry.values;
  } else if (key == "lacks") {
    dialect.lacks = entry.values;
  } else if (key == "modes" || key == "devices") {
    const auto inside = std::span(entry.path).subspan(std::min<std::size_t>(entry.path.size(), 2));
    if (!read_setup(entry, inside, (key == "modes" ? dialect.modes : dialect.devices)[name])) {
      entry.where.fail(
          "a mode or device has only 'environment', 'statements', 'unset', 'objects', 'preload', 'warm_up', "
          "'caches', 'compiler', 'compiler_namespaces', 'builds_graphs', 'casts_operands', 'form_cost', "
          "'imports' and 'given'; use one of those");
    }
  } else if (!read_typing(entry, dialect) && !read_setup(entry, entry.path, dialect.setup)) {
    entry.where.fail(fmt::format("a dialect has no key '{}'; remove it", key));
  }
}

// `includes` names the files of dialects/common whose settings come first.
void read_file(const std::filesystem::path& file, Dialect& dialect) {
  const std::vector<TomlEntry> entries = read_toml(file);
  for (const TomlEntry& entry : entries) {
    if (entry.path.front() != "includes") continue;
    for (const std::string& name : entry.values) {
      for (const TomlEntry& each : read_toml(file.parent_path() / "common" / (name + ".toml")))
        read_entry(each, dialect);
    }
  }
  for (const TomlEntry& entry : entries) {
    if (entry.path.front() != "includes") read_entry(entry, dialect);
  }
}

}  // namespace

bool Dialect::has(DType dtype) const {
  return dtypes.empty() ? dtype <= standard_dtypes().back()
                        : std::ranges::find(dtypes, dtype) != dtypes.end();
}

DType Dialect::floating(DType dtype) const {
  if (is_inexact(dtype)) return dtype;
  const auto own = floats.find(dtype);
  return own == floats.end() ? default_float : own->second;
}

DType Dialect::promote(PromotionOperand a, PromotionOperand b) const {
  if (a.strength < b.strength) std::swap(a, b);
  if (a.strength == b.strength) return least_common(*this, a.dtype, b.dtype);
  if (kind_of(b.dtype) <= kind_of(a.dtype)) return a.dtype;
  return kind_of(a.dtype) == Kind::kReal ? complex_dtype(a.dtype) : least_common(*this, a.dtype, b.dtype);
}

std::string filled_template(std::string_view text, const Fields& fields) {
  std::string result;
  for (std::size_t open = 0; (open = text.find('{')) != std::string_view::npos;) {
    const std::size_t close = std::min(text.size() - 1, text.find('}', open));
    result += text.substr(0, open);
    const auto field = fields.find(std::string(text.substr(open + 1, close - open - 1)));
    if (field != fields.end()) result += field->second;
    text.remove_prefix(close + 1);
  }
  return result += text;
}

std::string Dialect::fill(const std::string& name, const Fields& fields) const {
  const auto found = templates.find(name);
  if (found == templates.end())
    throw UserError(fmt::format("the {} dialect has no template '{}'; add it", library, name));
  return filled_template(found->second, fields);
}

Dialect load_dialect(const std::filesystem::path& file) {
  const std::string library = file.stem().string();
  Dialect dialect{library, library + '.'};
  dialect.setup.imports = {"import " + library};
  read_file(file, dialect);
  if (dialect.setup.transforms.empty()) return dialect;
  // An installation has the worker's folder beside configs, and the source tree has it in backends.
  const std::filesystem::path root = file.parent_path().parent_path().parent_path();
  const std::filesystem::path worker =
      exists(root / "worker") ? root / "worker" : root / "backends" / "worker";
  dialect.transforms = TransformModule(worker / (dialect.setup.transforms + ".py"), dialect.setup.harness);
  return dialect;
}

}  // namespace ulpfuzz
