#include "engine/spec/dialect.h"

#include <fmt/format.h>

#include <bit>

#include "engine/call/error.h"
#include "engine/spec/toml_file.h"
#include "engine/spec/value.h"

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
  for (const DType dtype : kAllDTypes) {
    if ((common & bit_of(dtype)) != 0 && reachable(dialect, dtype) == common) return dtype;
  }
  throw Mistake(fmt::format("{} does not promote {} with {}; exclude the pair with 'when'", dialect.library,
                            name_of(a), name_of(b)));
}

DType dtype_in(const TomlEntry& entry, const std::string& name) {
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype) entry.where.fail(fmt::format("'{}' is no dtype; use NumPy's name for it, or bfloat16", name));
  return *dtype;
}

void read_setup(const TomlEntry& entry, Setup& setup) {
  const std::map<std::string, std::vector<std::string>*> lists = {{"statements", &setup.statements},
                                                                  {"unset", &setup.unset},
                                                                  {"objects", &setup.objects},
                                                                  {"warm_up", &setup.warm_up}};
  if (entry.path.size() == 4 && entry.path[2] == "environment") {
    setup.environment[entry.path[3]] = entry.single();
  } else if (entry.path.size() == 3 && entry.path[2] == "compiler") {
    setup.compiler = entry.single();
  } else if (entry.path.size() == 3 && lists.contains(entry.path[2])) {
    *lists.at(entry.path[2]) = entry.values;
  } else {
    entry.where.fail(
        "a mode or device has only 'environment', 'statements', 'unset', 'objects', 'warm_up' and "
        "'compiler'; "
        "use one of those");
  }
}

}  // namespace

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
  Dialect dialect{file.stem().string()};
  const std::map<std::string, std::map<std::string, std::vector<std::string>>*> tables = {
      {"gpu_checks", &dialect.gpu_checks},
      {"discovery", &dialect.discovery},
      {"recording", &dialect.recording},
      {"install", &dialect.install},
      {"close_enough", &dialect.close_enough}};
  for (const TomlEntry& entry : read_toml(file)) {
    const std::string& key = entry.path.front();
    const std::string& name = entry.path[entry.path.size() > 1 ? 1 : 0];
    if (key == "default_float" || key == "integer_sum") {
      (key == "default_float" ? dialect.default_float : dialect.integer_sum) =
          dtype_in(entry, entry.single());
    } else if (key == "method_prefix" || key == "dtype_prefix") {
      (key == "method_prefix" ? dialect.method_prefix : dialect.dtype_prefix) = entry.single();
    } else if (key == "objects" || key == "warm_up") {
      (key == "objects" ? dialect.setup.objects : dialect.setup.warm_up) = entry.values;
    } else if (key == "seed_function" || key == "place_method") {
      (key == "seed_function" ? dialect.seed_function : dialect.place_method) = entry.single();
    } else if (key == "tile_method" || key == "take_method") {
      (key == "tile_method" ? dialect.tile_method : dialect.take_method) = entry.single();
    } else if (key == "sanitizer_environment") {
      dialect.sanitizer_environment[name] = entry.single();
    } else if (tables.contains(key)) {
      (*tables.at(key))[name] = entry.values;
    } else if (key == "promotes_to") {
      for (const std::string& to : entry.values)
        dialect.promotes_to[dtype_in(entry, name)].push_back(dtype_in(entry, to));
    } else if (key == "modes" || key == "devices") {
      read_setup(entry, (key == "modes" ? dialect.modes : dialect.devices)[name]);
    } else if (key == "templates") {
      dialect.templates[name] = entry.single();
    } else {
      entry.where.fail(fmt::format("a dialect has no key '{}'; remove it", key));
    }
  }
  return dialect;
}

}  // namespace ulpfuzz
