#include "engine/spec/dialect.h"

#include <fmt/format.h>

#include <bit>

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
  if (entry.path.size() == 4 && entry.path[2] == "environment") {
    setup.environment[entry.path[3]] = entry.single();
  } else if (entry.path.size() == 3 && entry.path[2] == "statements") {
    setup.statements = entry.values;
  } else if (entry.path.size() == 3 && (entry.path[2] == "unset" || entry.path[2] == "objects")) {
    (entry.path[2] == "unset" ? setup.unset : setup.objects) = entry.values;
  } else {
    entry.where.fail(
        "a mode or device has only 'environment', 'statements', 'unset' and 'objects'; use one of those");
  }
}

}  // namespace

DType Dialect::promote(PromotionOperand a, PromotionOperand b) const {
  if (a.strength < b.strength) std::swap(a, b);
  if (a.strength == b.strength) return least_common(*this, a.dtype, b.dtype);
  if (kind_of(b.dtype) <= kind_of(a.dtype)) return a.dtype;
  return kind_of(a.dtype) == Kind::kReal ? complex_dtype(a.dtype) : least_common(*this, a.dtype, b.dtype);
}

Dialect load_dialect(const std::filesystem::path& file) {
  Dialect dialect{file.stem().string()};
  for (const TomlEntry& entry : read_toml(file)) {
    const std::string& key = entry.path.front();
    const std::string& name = entry.path[entry.path.size() > 1 ? 1 : 0];
    if (key == "default_float" || key == "integer_sum") {
      (key == "default_float" ? dialect.default_float : dialect.integer_sum) =
          dtype_in(entry, entry.single());
    } else if (key == "method_prefix" || key == "dtype_prefix") {
      (key == "method_prefix" ? dialect.method_prefix : dialect.dtype_prefix) = entry.single();
    } else if (key == "objects") {
      dialect.setup.objects = entry.values;
    } else if (key == "tile_method" || key == "take_method") {
      (key == "tile_method" ? dialect.tile_method : dialect.take_method) = entry.single();
    } else if (key == "sanitizer_environment") {
      dialect.sanitizer_environment[name] = entry.single();
    } else if (key == "gpu_checks") {
      dialect.gpu_checks[name] = entry.values;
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
