// Lets `judge`, `diff` and `explain` take a model's file in the place of a script.
#pragma once

#include "engine/cli/libraries.h"
#include "engine/cli/script_words.h"
#include "engine/results/results.h"

namespace ulpfuzz {

// Each value is NAME=N.
std::map<std::string, std::int64_t> parse_named_sizes(const FlagValues& values);

inline const Flag kInputsFlag(
    "inputs", "FILE|DIR", kCommandLine, as_texts,
    "A model's recorded inputs: FILE.npz, NAME=FILE.npy, or a folder of input_N.pb");
inline const Flag kSizeFlag("size", "NAME=N", kCommandLine, parse_named_sizes,
                            "The length of a model's symbolic axis, for the inputs that are drawn");
inline const Flag kInputSeedFlag("input-seed", "N", kCommandLine, parse_seed,
                                 "Decides a model's drawn inputs (default: 0)");
inline const Flag kOriginalFlag("ref", "FILE.py:NAME", kCommandLine, parse_callable,
                                "The PyTorch model that a model's file was exported from");

struct ModelFileOptions {
  OptionReader read;
  std::vector<std::string> inputs = read(kInputsFlag);
  std::map<std::string, std::int64_t> sizes = read(kSizeFlag);
  std::optional<std::uint64_t> seed = read.find(kInputSeedFlag);
  std::optional<Callable> original = read.find(kOriginalFlag);
};

inline bool is_model_file(const std::string& word) { return !runtimes_of_file(word).empty(); }

// Returns `named`, or else a target of the library that the script imports, or of an installed runtime that
// reads the model's file. Throws UserError.
std::vector<TargetSpec> targets_for(const ScriptWords& words, std::vector<TargetSpec> named,
                                    const Host& host);

// Throws UserError if any of the options was given.
void refuse_model_options(const ModelFileOptions& options);
// Throws UserError if a target for a user's script names a device or a mode of a runtime.
void refuse_runtime_settings(const TargetSpec& target, const Dialect& dialect);

// For a model's file, returns code that runs it on the target. A script is returned as it is. Throws
// UserError.
UserScript script_on(const TargetInfo& target, const Dialect& dialect, const UserScript& given,
                     const ModelFileOptions& options);

// Throws UserError where the code for a model's file has refused that file or its inputs.
void refuse_bad_inputs(const UserScript& script, const Results& results);

}  // namespace ulpfuzz
