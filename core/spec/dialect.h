// A library's intended differences and its names for things. The data is in configs/dialects.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/spec/transform_module.h"
#include "tolerance/format.h"

namespace ulpfuzz {

// What a target pays to trace or compile code that it has not seen, in microseconds.
struct Compilation {
  // The cost of a program with a new shape, dtype or option, where programs are compiled one by one.
  std::int64_t per_program = 0;
  // The cost for each program of a batch, where a whole batch is compiled as one graph.
  std::int64_t per_batch_member = 0;

  [[nodiscard]] bool is_batched() const { return per_batch_member > 0; }
  [[nodiscard]] bool is_free() const { return per_program == 0 && per_batch_member == 0; }
  // Keeps the higher of each cost.
  void include(const Compilation& other) {
    *this = {std::max(per_program, other.per_program), std::max(per_batch_member, other.per_batch_member)};
  }
};

// What selects a code path, in a worker and in a reproducer alike.
struct Setup {
  // The statements that import the library, and bind the names that its APIs and templates start with.
  std::vector<std::string> imports;
  // The module in backends/worker that holds the library's derivatives and relations.
  std::string transforms;
  // The modules beside it whose functions a binding may call, to build an argument or to drive an object.
  std::vector<std::string> harness;
  // The user's own modules, such as one that registers a device. Each worker imports them for itself.
  std::vector<std::string> modules;
  // The folders that are searched first for those modules, and the real name of each module that has an
  // alias.
  std::vector<std::string> folders;
  std::map<std::string, std::string> aliases;
  // These variables are set before the library is imported.
  std::map<std::string, std::string> environment;
  // These Python statements run after the import.
  std::vector<std::string> statements;
  // For workers only: variables to remove, and patterns for the file names of the shared objects that the
  // native probe watches.
  std::vector<std::string> unset;
  std::vector<std::string> objects;
  // The probe does not watch the code of these C++ namespaces.
  std::vector<std::string> compiler_namespaces;
  // Globs for the operators that say nothing of where a bug is. With none, a finding lists no operators.
  std::vector<std::string> plain_operators;
  // Statements that a target's server runs once, so that no worker pays for what they load. Those of
  // `preload` must not look for a GPU. Those of `warm_up` may compute, and so run only for a CPU target.
  std::vector<std::string> preload;
  std::vector<std::string> warm_up;
  // Variables that name a cache which the library would keep among the temporary files. A worker's temporary
  // files end with its target, so these caches go into ulpfuzz's own cache folder.
  std::vector<std::string> caches;
  // A Python expression that compiles the function `{f}`. Empty where calls run as they are.
  std::string compiler;
  Compilation compilation;
  // The mode chooses the dtypes of calls, which no description allows for. Only a dialect's own modes say so.
  bool casts_operands = false;
  // By name, Python expressions for arguments that are no tensors of numbers, such as a variable.
  std::map<std::string, std::string> given;
  // Precision flags that a library has on purpose, each with the first release that has it.
  std::map<std::string, std::string> arithmetic_since;
};

// In promotion, a weaker operand counts only where it is of a higher kind.
enum class Strength : std::uint8_t { kPythonScalar, kZeroDim, kTensor };

struct PromotionOperand {
  DType dtype;
  Strength strength;
};

using Fields = std::map<std::string, std::string>;
// Puts each field in the place of its {name}, in one pass, so that what is filled in is never read as a
// template.
std::string filled_template(std::string_view text, const Fields& fields);

struct Dialect {
  std::string library;
  // What its APIs' names start with: "torch.", "tf.".
  std::string api_prefix;
  // If no target is named, the installed library with the lowest number is used.
  std::int64_t preference = 0;
  // The same for a script that imports several libraries. Without one, `preference` decides.
  std::optional<std::int64_t> script_preference;
  // For a runtime of graphs: how the names of its models' files end.
  std::string model_suffix;
  // The device of a target that names none.
  std::string default_device = "cpu";
  // The dtypes that the library has. An empty list means the standard ones.
  std::vector<DType> dtypes;
  // Whether a tensor can lie in memory other than in row-major order.
  bool has_strides = true;
  // Whether a 0-d tensor gives way to other tensors of its kind, in promotion.
  bool is_zero_dim_weak = true;
  // The dtype of a Python float, and what an integer becomes in a function that needs floats unless `floats`
  // has another.
  DType default_float = DType::kFloat32;
  std::map<DType, DType> floats;
  // What integers become in a sum. Empty where they stay as they are.
  std::optional<DType> integer_sum;
  // The dtypes that each one promotes to directly.
  std::map<DType, std::vector<DType>> promotes_to;

  // "torch.Tensor." and "torch.": what comes before a method's name, and before a dtype's.
  std::string method_prefix;
  std::string dtype_prefix;
  // Libraries whose bindings hold for this one too, each with the prefix that takes the place of its name.
  std::map<std::string, std::string> borrows;
  // Globs for the borrowed APIs that it lacks, the words after `also` that it has no form for, and the dtypes
  // that those APIs do not keep.
  std::vector<std::string> lacks;
  // Every target of the library starts from this setup.
  Setup setup;
  // The source of the module that `setup.transforms` names.
  TransformModule transforms;
  // The methods that copy a tensor, repeat it along each axis, and pick rows along one axis.
  std::string copy_method;
  std::string tile_method;
  std::string take_method;
  // The method that moves a layer to a device, or to a tensor's device and dtype.
  std::string place_method;
  // The function that seeds random ops.
  std::string seed_function;
  // What lets compute-sanitizer see where each tensor ends.
  std::map<std::string, std::string> sanitizer_environment;
  // What `doctor --gpu` runs: Python by the name of its check, APIs, and the modes that are shortcuts.
  std::map<std::string, std::vector<std::string>> gpu_checks;
  std::map<std::string, Setup> modes;
  // By the part of a device's name before any colon.
  std::map<std::string, Setup> devices;
  // Lists by name, which say what discovery may call. See the dialect's [discovery].
  std::map<std::string, std::vector<std::string>> discovery;
  // The same for the dialect's [recording], [install] and [close_enough].
  std::map<std::string, std::vector<std::string>> recording;
  std::map<std::string, std::vector<std::string>> install;
  std::map<std::string, std::vector<std::string>> close_enough;
  // One-line Python templates for reproducers, with {name} for each field.
  std::map<std::string, std::string> templates;

  [[nodiscard]] bool is_runtime() const { return !model_suffix.empty(); }
  [[nodiscard]] bool has(DType dtype) const;
  [[nodiscard]] DType floating(DType dtype) const;
  // Throws SpecError where the two have no common dtype.
  [[nodiscard]] DType promote(PromotionOperand a, PromotionOperand b) const;
  // Throws UserError where there is no such template.
  [[nodiscard]] std::string fill(const std::string& name, const Fields& fields) const;
};

// Throws UserError with the file and line.
Dialect load_dialect(const std::filesystem::path& file);

}  // namespace ulpfuzz
