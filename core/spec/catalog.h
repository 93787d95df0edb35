// Everything that description files declare, checked and ready to use.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "core/spec/checker.h"

namespace ulpfuzz {

// An op outside the catalog, with its binding. The members point at each other, so it must not be moved.
struct LearnedOp {
  Op op;
  BindingRule rule;
  Binding binding;
};

// Ops and bindings point into the catalog, so a catalog cannot be copied or moved.
class Catalog {
 public:
  // Loads the prelude, the derivative rules, the ops and the dialect's bindings from a configs folder.
  Catalog(const std::filesystem::path& configs, const std::string& library);
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;

  // Loads a file, or a folder's .ulp files, unless already loaded. A file may use what earlier files declare.
  // Returns the file's name as its Locations give it. Throws UserError.
  std::string add_file(const std::filesystem::path& file);
  void add_text(std::string_view source, const std::string& file);
  void add_rule(BindingRule rule);
  // Sets Op::is_partial on the op that was declared last.
  void mark_partial() { ops_.back().is_partial = true; }

  // `source` must hold one op with an unknown output, and one binding of that op. Throws UserError.
  [[nodiscard]] std::shared_ptr<const LearnedOp> compile_learned(const std::string& source,
                                                                 const std::string& file) const;

  [[nodiscard]] const Dialect& dialect() const { return dialect_; }
  [[nodiscard]] const std::deque<Op>& ops() const { return ops_; }
  // The bindings of the dialect's library, in the order of declaration.
  [[nodiscard]] const std::deque<Binding>& bindings() const { return bindings_; }
  // Returns null if no op has this name.
  [[nodiscard]] const Op* find_op(std::string_view name) const;
  [[nodiscard]] const Declaration* derivative_of(Primitive primitive) const;
  [[nodiscard]] const std::vector<Law>& laws_of(const Op& op) const;

 private:
  // Throws UserError at `where` if no op has this name.
  [[nodiscard]] const Op& op_named(const std::string& name, const Location& where) const;
  // Throws UserError where the name is taken.
  void declare(const Declaration& declaration);
  void add_laws(const Declaration& laws);
  void add_def(Declaration& def);
  void add_derivative(Declaration& derivative);
  void add_op(const Declaration& declaration);

  Dialect dialect_;
  bool is_loading_shipped_ = true;
  std::vector<std::filesystem::path> files_;
  std::deque<Declaration> declarations_;
  std::deque<Function> defs_;
  std::deque<BindingRule> rules_;
  std::deque<Op> ops_;
  std::deque<Binding> bindings_;
  std::map<std::tuple<const Op*, CallVariant, std::string>, int> namesakes_;
  Functions functions_;
  // The names that a later declaration may not take.
  std::map<std::pair<Declaration::Form, std::string>, Location> declared_;
  std::map<std::string, const Declaration*> families_;
  std::map<Primitive, const Declaration*> derivatives_;
  std::map<const Op*, std::vector<Law>> laws_;
};

// The libraries that have a dialect in a configs folder.
std::vector<std::string> known_libraries(const std::filesystem::path& configs);

}  // namespace ulpfuzz
