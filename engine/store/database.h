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

// docs/campaigns.md says what each table holds.
enum class Table : std::uint8_t {
  kCampaign,
  kFindings,
  kFiles,
  kLibraries,
  kOps,
  kCorpus,
  kCoverage,
  kCode,
  kInferences
};
inline constexpr std::array<std::string_view, 9> kTableNames = {
    "campaign", "findings", "files", "libraries", "ops", "corpus", "coverage", "code", "lessons"};

struct Row {
  std::string_view key;
  std::string_view json;
  std::string_view bytes;
};

// Only one thread may use a Database. Opening a file that is in use, damaged, foreign or of a newer format
// throws UserError and changes nothing. A failed write throws EnvironmentError and is rolled back.
class Database {
 public:
  // One process at a time may create or write the file. Any number may read it meanwhile.
  enum class Access : std::uint8_t { kCreate, kWrite, kRead };
  Database(std::filesystem::path file, Access access);

  // Whether the file holds nothing, because its process was killed before the first save.
  static bool is_blank(const std::filesystem::path& file);

  // A row is valid until `take` returns. An exception from `take` is reported as damage to the file.
  void read(Table table, const std::function<void(const Row&)>& take) const;

  // Commits all that `write` does, or none of it. A commit also marks the file with the current format.
  void transact(const std::function<void()>& write);
  [[nodiscard]] bool has(Table table, const std::string& key) const { return rows_in(table).contains(key); }
  // Writes nothing if the table already holds an identical row.
  void put(Table table, const Row& row);
  // Deletes the rows of the table that this transaction has not put.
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
  // The descriptor holds the lock. Closing it drops SQLite's locks too, so it must outlive the connection.
  Descriptor descriptor_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::array<Rows, kTableNames.size()> rows_;
  std::int64_t transaction_ = 0;
};

}  // namespace ulpfuzz
