#include "core/base/error.h"
#include "engine/cli/model_file.h"
#include "engine/cli/reporter.h"
#include "engine/replay/script_explainer.h"
#include "engine/report/model_text.h"

namespace ulpfuzz {
namespace {

struct ExplainOptions {
  OptionReader read;
  std::vector<TargetSpec> targets = read(kTargetFlag);
  std::optional<double> seconds = read.find(kTimeFlag);
  OutputOptions output{read};
  LibraryOptions library{read};
  ModelFileOptions model{read};
  std::string code = read(kCodeFlag);
};

int run_explain(Invocation& invocation) {
  const ExplainOptions options{invocation.reader()};
  const Host& host = invocation.host;
  const ScriptWords words = script_of("explain", invocation.script_words, options.code);
  if (options.targets.size() > 1)
    throw UserError(
        "explain runs a script on one target; give one, or compare two with 'diff OLD NEW -- SCRIPT'");
  OutputFolder folder(options.output.folder, options.output.gate);
  const Reporter reporter(options.output, host);
  const TargetSpec target = targets_for(words, options.targets, host).front();
  const Library library = load_library({target}, "", options.library, host);
  if (!library.dialect().recording.contains("additive"))
    throw UserError(fmt::format(
        "explain cannot follow the steps of {}; give it a script of PyTorch or JAX, or an ONNX model",
        library.dialect().library));
  const auto start = std::chrono::steady_clock::now();
  const TargetPool pool(library.request);
  const UserScript script = script_on(pool.targets().front(), library.dialect(), words.script, options.model);
  Results results = explain_script(script, pool.targets().front(), *library.catalog, options.seconds,
                                   !options.output.gate.allows(unobserved_run_gap()));
  refuse_bad_inputs(script, results);
  reporter.mark_known(results);
  results.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  folder.create();
  folder.write(results);
  host.print(explanation_text(results, options.output.gate, folder.path().string()));
  return reporter.conclude(results);
}

}  // namespace

Subcommand explain_command() {
  return subcommand<ExplainOptions>("explain", run_explain,
                                    "Where does my model's error, or its NaN, come from? Takes SCRIPT ARGS, "
                                    "-m MODULE ARGS, -c CODE or MODEL.onnx",
                                    "", Subcommand::Script::kAfterOptions);
}

}  // namespace ulpfuzz
