// Everything that description files declare, checked and ready to use.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "engine/spec/checker.h"

namespace ulpfuzz {

// An op that stands apart from the catalog, with its one binding. They point at each other, so it stays where
// it is.
struct LearnedOp {
  Op op;
  Spelling spelling;
  Binding binding;
};

// Ops and bindings point into the catalog, so it stays where it is made.
class Catalog {
 public:
  // Loads the prelude, the derivative rules, the ops and the dialect's bindings from a configs folder.
  Catalog(const std::filesystem::path& configs, const std::string& library);
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;

  // A file may use what earlier files declare. One that is loaded is passed over, and a folder stands for its
  // .ulp files. Returns the name that its locations carry. Throws UserError.
  std::string add_file(const std::filesystem::path& file);
  void add_text(std::string_view source, const std::string& file);
  void add_spelling(Spelling spelling);
  // Of the op declared last. See Op::is_partial.
  void mark_partial() { ops_.back().is_partial = true; }

  // From one op with an unknown output, and one binding of it. Throws UserError.
  [[nodiscard]] std::shared_ptr<const LearnedOp> compile_learned(const std::string& source,
                                                                 const std::string& file) const;

  [[nodiscard]] const Dialect& dialect() const { return dialect_; }
  [[nodiscard]] const std::deque<Op>& ops() const { return ops_; }
  // Of the dialect's library, in the order declared.
  [[nodiscard]] const std::deque<Binding>& bindings() const { return bindings_; }
  // Null where there is none.
  [[nodiscard]] const Op* find_op(std::string_view name) const;
  [[nodiscard]] const Declaration* derivative_of(Primitive primitive) const;
  [[nodiscard]] const std::vector<Law>& laws_of(const Op& op) const;

 private:
  // Throws UserError at `where` if there is none.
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
  std::deque<Spelling> spellings_;
  std::deque<Op> ops_;
  std::deque<Binding> bindings_;
  std::map<std::tuple<const Op*, CallForm, std::string>, int> namesakes_;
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
