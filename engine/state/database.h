// The SQLite file of a campaign. Every table has rows of one form: a key, JSON, bytes, and their checksum.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "backends/channel.h"

struct sqlite3;

namespace ulpfuzz {

// SQLite's user_version. docs/campaigns.md says what each table holds.
inline constexpr int kDatabaseFormat = 1;

enum class Table : std::uint8_t {
  kCampaign,
  kFindings,
  kFiles,
  kLibraries,
  kOps,
  kCorpus,
  kCoverage,
  kCode,
  kLessons
};
inline constexpr std::array<std::string_view, 9> kTableNames = {
    "campaign", "findings", "files", "libraries", "ops", "corpus", "coverage", "code", "lessons"};

struct Row {
  std::string_view key;
  std::string_view json;
  std::string_view bytes;
};

// For one thread. A file that is in use, damaged, foreign or of a newer format throws UserError, and is left
// as it is. A write that fails throws Unable, and leaves the file as the last whole one did.
class Database {
 public:
  // Whoever creates or writes it has it alone, until that process ends. Anyone may read.
  enum class Access : std::uint8_t { kCreate, kWrite, kRead };
  Database(std::filesystem::path file, Access access);

  // Whether its maker was killed before the first save, so that it holds nothing.
  static bool is_blank(const std::filesystem::path& file);

  // A row lives until `take` returns. Whatever that throws is put down to damage.
  void read(Table table, const std::function<void(const Row&)>& take) const;

  // All that `write` does, or none of it, and on the disk before this returns.
  void transact(const std::function<void()>& write);
  [[nodiscard]] bool has(Table table, const std::string& key) const { return rows_in(table).contains(key); }
  // Writes nothing where the row is there already.
  void put(Table table, const Row& row);
  // Of the rows that this transaction has not put.
  void drop_others(Table table);

  [[noreturn]] void refuse_damaged(std::string_view reason) const;

 private:
  struct Known {
    std::int64_t checksum = 0;
    std::int64_t put_in = 0;
  };
  using Rows = std::unordered_map<std::string, Known>;
  class Statement;

  // Returns whether the file system has locks.
  [[nodiscard]] bool lock(Access access) const;
  void check_header() const;
  void check_journal() const;
  void create_tables();
  void list_rows();
  void run(const std::string& sql) const;
  [[noreturn]] void fail() const;
  [[nodiscard]] const Rows& rows_in(Table table) const { return rows_[static_cast<std::size_t>(table)]; }

  std::filesystem::path file_;
  // Holds the lock. Closing it drops SQLite's locks too, so it outlives the connection.
  Descriptor descriptor_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::array<Rows, kTableNames.size()> rows_;
  std::int64_t transaction_ = 0;
};

}  // namespace ulpfuzz
