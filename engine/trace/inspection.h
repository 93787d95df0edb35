// Questions to a worker about a user's functions, which backends/worker/inspection.py answers.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "backends/target.h"
#include "core/spec/catalog.h"
#include "engine/trace/recording.h"
#include "engine/trace/signature.h"

namespace ulpfuzz {

// The dtype and the sizes at which a reference is traced once.
struct Probe {
  DType dtype = DType::kFloat32;
  Sizes sizes;
};

// The value of an argument that is no tensor.
nlohmann::json constant_json(const KernelArgument& argument, const Sizes& sizes);

// What a tracer needs to be told of the catalog, as JSON.
std::string tracer_setup(const TargetInfo& target, const Catalog& catalog);

class Inspector {
 public:
  Inspector(Target& target, const Catalog& catalog, std::filesystem::path worker_folder)
      : target_(target), catalog_(catalog), worker_folder_(std::move(worker_folder)) {}

  // The result has no signature if Python cannot find one. Throws UserError where there is no such function.
  RecordedApi signatures_of(const std::string& api);
  // Records one call for each probe. A call's tensors are those of `list`, in order.
  Recording trace(const std::string& api, const ArgumentList& list, const std::vector<KernelArgument>& passed,
                  const std::vector<Probe>& probes);

 private:
  Recording ask(const std::string& api, const std::string& question);

  Target& target_;
  const Catalog& catalog_;
  std::filesystem::path worker_folder_;
};

}  // namespace ulpfuzz
