// Python source for tensors and for formula nodes, from a dialect's templates.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/generate/prepare.h"

namespace ulpfuzz {

class Emitter {
 public:
  Emitter(const Dialect& dialect, std::string device) : dialect_(dialect), device_(std::move(device)) {}

  // Throws UserError where the dialect lacks the template.
  [[nodiscard]] std::string fill(const std::string& name, Fields fields) const;

  // Whether inputs are made on the CPU and then sent, since the device may lack the ops that make them, or
  // have them wrong. That is so for a device that the dialect does not name.
  [[nodiscard]] bool sends_inputs() const;

  // Statements that leave the operand's exact values and layout in a variable of its name. `guard` elements
  // of the guard value lie on each side of its storage. A guarded or shared storage is in the variable
  // NAME_storage.
  [[nodiscard]] std::vector<std::string> operand(const Program& program, int index, std::int64_t guard) const;

  // An expression that recomputes a node in double precision, from the variables that hold the
  // inputs and the outputs. Empty where the dialect has no template for a step.
  [[nodiscard]] std::optional<std::string> node(const TestCase& test, NodeId id,
                                                const std::vector<std::string>& outputs) const;

 private:
  [[nodiscard]] std::string full(DType dtype, const Shape& shape, Number value) const;
  [[nodiscard]] std::string literal(const Tensor& tensor, std::int64_t count) const;
  [[nodiscard]] std::vector<std::string> values(const std::string& name, const Tensor& tensor) const;

  const Dialect& dialect_;
  std::string device_;
};

}  // namespace ulpfuzz
