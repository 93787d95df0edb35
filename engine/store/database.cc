#include "engine/store/database.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>
#include <xxhash.h>

#include <boost/endian/conversion.hpp>
#include <cstring>
#include <fstream>

#include "engine/store/formats.h"

namespace ulpfuzz {
namespace {

// SQLite's application_id is the letters "ulpf".
constexpr std::uint32_t kApplication = 0x756c7066;
// These are offsets in SQLite's header, which has 100 bytes.
constexpr std::size_t kVersionOffset = 60;
constexpr std::size_t kApplicationOffset = 68;
// A reader holds its lock for about a second.
constexpr int kBusyMilliseconds = 60'000;

std::int64_t checksum_of(const Row& row) {
  std::uint64_t hash = 0;
  for (const std::string_view part : {row.key, row.json, row.bytes})
    hash = XXH3_64bits_withSeed(part.data(), part.size(), hash);
  return static_cast<std::int64_t>(hash);
}

std::string_view name_of(Table table) { return kTableNames[static_cast<std::size_t>(table)]; }

}  // namespace

class Database::Statement {
 public:
  Statement(const Database& database, const std::string& sql) : database_(database) {
    if (sqlite3_prepare_v2(database.connection_.get(), sql.c_str(), -1, &handle_, nullptr) != SQLITE_OK)
      database.fail();
  }
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;
  ~Statement() { sqlite3_finalize(handle_); }

  [[nodiscard]] sqlite3_stmt* handle() const { return handle_; }
  void bind_text(int place, std::string_view text) {
    sqlite3_bind_text64(handle_, place, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
  }
  // Returns whether there is another row.
  bool step() {
    const int result = sqlite3_step(handle_);
    if (result != SQLITE_ROW && result != SQLITE_DONE) database_.fail();
    return result == SQLITE_ROW;
  }
  [[nodiscard]] std::string_view bytes(int column) const {
    const auto* start = static_cast<const char*>(sqlite3_column_blob(handle_, column));
    return {start, static_cast<std::size_t>(sqlite3_column_bytes(handle_, column))};
  }
  [[nodiscard]] std::int64_t integer(int column) const { return sqlite3_column_int64(handle_, column); }

 private:
  const Database& database_;
  sqlite3_stmt* handle_ = nullptr;
};

Database::Database(std::filesystem::path file, Access access)
    : file_(std::move(file)), connection_(nullptr, sqlite3_close) {
  const int flags =
      access == Access::kRead ? O_RDONLY : O_RDWR | (access == Access::kCreate ? O_CREAT | O_EXCL : 0);
  const int number = open(file_.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666);
  if (number < 0 && (errno == ENOSPC || errno == EDQUOT))
    throw EnvironmentError(
        fmt::format("cannot create {}: {}", one_line(file_.string()), std::strerror(errno)));
  if (number < 0)
    throw UserError(fmt::format("cannot open {}: {}; check the path, and your right to write there",
                                one_line(file_.string()), std::strerror(errno)));
  descriptor_ = Descriptor(number, "a file");
  const bool has_locks = lock(access);
  if (access != Access::kCreate) {
    check_header();
    check_journal();
  }
  sqlite3* opened = nullptr;
  // Even a reader may have to roll back an interrupted write. Without locks, that looks the same as a write
  // in progress, so the reader then opens the file read-only. SQLite could take a relative path for a URI.
  const int result =
      sqlite3_open_v2(absolute(file_).c_str(), &opened,
                      has_locks || access != Access::kRead ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY,
                      has_locks ? nullptr : "unix-none");
  connection_.reset(opened);
  if (result != SQLITE_OK) fail();
  // A campaign uses no triggers or views, and those in someone else's file would run that person's SQL.
  for (const int feature : {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW})
    sqlite3_db_config(opened, feature, 0, nullptr);
  sqlite3_busy_timeout(opened, kBusyMilliseconds);
  if (access == Access::kCreate) create_tables();
  // One transaction gives a reader all tables as of the same moment.
  if (access == Access::kRead) run("BEGIN");
  if (access != Access::kWrite) return;
  Statement check(*this, "PRAGMA integrity_check(1)");
  if (check.step() && check.bytes(0) != "ok") refuse_damaged("it fails SQLite's integrity check");
  list_rows();
}

bool Database::is_blank(const std::filesystem::path& file) {
  std::error_code missing;
  if (file_size(file, missing) == 0) return true;
  try {
    const Database database(file, Access::kRead);
    return !Statement(database, "SELECT 1 FROM sqlite_master").step() ||
           !Statement(database, "SELECT 1 FROM campaign UNION ALL SELECT 1 FROM findings").step();
  } catch (const UserError&) {
    return false;
  }
}

// Locks the first byte, far from SQLite's own locks. A file system without locks refuses nobody.
bool Database::lock(Access access) const {
  flock first_byte{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1, .l_pid = 0};
  if (fcntl(descriptor_.number(), access == Access::kRead ? F_OFD_GETLK : F_OFD_SETLK, &first_byte) == 0)
    return true;
  if (errno != EAGAIN && errno != EACCES) return errno != ENOSYS && errno != ENOLCK && errno != EOPNOTSUPP;
  throw UserError(
      fmt::format("{} is in use by a running campaign; end that, or name another folder with --out",
                  one_line(file_.parent_path().string())));
}

// A journal that ends in its magic number names a super-journal, a file anywhere that SQLite would delete.
void Database::check_journal() const {
  constexpr std::string_view kMagic = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7";
  const std::filesystem::path journal = file_.string() + "-journal";
  std::string end(kMagic.size(), '\0');
  std::error_code missing;
  if (is_regular_file(journal, missing))
    std::ifstream(journal).seekg(-std::ssize(end), std::ios::end).read(end.data(), std::ssize(end));
  if (end == kMagic) refuse_damaged("its journal names another file");
}

// The header is checked before SQLite opens the file, since opening may change it.
void Database::check_header() const {
  constexpr std::string_view kMagic("SQLite format 3\0", 16);
  std::array<unsigned char, 100> header{};
  if (pread(descriptor_.number(), header.data(), header.size(), 0) != std::ssize(header) ||
      std::memcmp(header.data(), kMagic.data(), kMagic.size()) != 0)
    refuse_damaged("it is no SQLite file");
  if (boost::endian::load_big_u32(&header[kApplicationOffset]) != kApplication)
    throw UserError(fmt::format("{} is another program's database, and no campaign; name another folder",
                                one_line(file_.string())));
  refuse_newer_format(file_.string(), boost::endian::load_big_u32(&header[kVersionOffset]), kDatabaseFormat);
}

void Database::create_tables() {
  transact([&] {
    run(fmt::format("PRAGMA application_id = {}", kApplication));
    for (const std::string_view table : kTableNames)
      run(fmt::format("CREATE TABLE {} (key TEXT PRIMARY KEY, checksum INTEGER, json TEXT, bytes BLOB)",
                      table));
  });
}

void Database::list_rows() {
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    Statement rows(*this, fmt::format("SELECT key, checksum FROM {}", kTableNames[i]));
    while (rows.step()) rows_[i][std::string(rows.bytes(0))] = {rows.integer(1)};
  }
}

void Database::refuse_damaged(std::string_view reason) const {
  throw UserError(fmt::format("{} is damaged ({}); restore it from a copy, or start anew with another --out",
                              one_line(file_.string()), one_line(reason)));
}

void Database::fail() const {
  sqlite3* connection = connection_.get();
  const int code = sqlite3_errcode(connection);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
    refuse_damaged(sqlite3_errmsg(connection));
  const int cause = code == SQLITE_FULL ? 0 : sqlite3_system_errno(connection);
  throw EnvironmentError(fmt::format("cannot use {}: {}", one_line(file_.string()),
                                     cause == 0 ? sqlite3_errmsg(connection) : std::strerror(cause)));
}

void Database::run(const std::string& sql) const {
  if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

void Database::read(Table table, const std::function<void(const Row&)>& take) const {
  Statement rows(*this, fmt::format("SELECT key, checksum, json, bytes FROM {}", name_of(table)));
  while (rows.step()) {
    const Row row{rows.bytes(0), rows.bytes(2), rows.bytes(3)};
    if (checksum_of(row) != rows.integer(1))
      refuse_damaged(fmt::format("a row of '{}' fails its checksum", name_of(table)));
    try {
      take(row);
    } catch (const std::exception& error) {
      refuse_damaged(fmt::format("in '{}': {}", name_of(table), reason_of(error)));
    }
  }
}

void Database::transact(const std::function<void()>& write) {
  ++transaction_;
  run("BEGIN IMMEDIATE");
  try {
    write();
    run(fmt::format("PRAGMA user_version = {}; COMMIT", kDatabaseFormat));
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    rows_ = {};
    // If the first transaction failed, the rollback removed the tables too.
    if (Statement(*this, "SELECT 1 FROM sqlite_master").step()) list_rows();
    throw;
  }
}

void Database::put(Table table, const Row& row) {
  const auto [known, is_new] = rows_[static_cast<std::size_t>(table)].try_emplace(std::string(row.key));
  const std::int64_t checksum = checksum_of(row);
  if (std::exchange(known->second, {checksum, transaction_}).checksum == checksum && !is_new) return;
  Statement insert(*this, fmt::format("INSERT OR REPLACE INTO {} VALUES (?, ?, ?, ?)", name_of(table)));
  insert.bind_text(1, row.key);
  sqlite3_bind_int64(insert.handle(), 2, checksum);
  if (!row.json.empty()) insert.bind_text(3, row.json);
  if (!row.bytes.empty())
    sqlite3_bind_blob64(insert.handle(), 4, row.bytes.data(), row.bytes.size(), SQLITE_STATIC);
  insert.step();
}

void Database::drop_others(Table table) {
  std::erase_if(rows_[static_cast<std::size_t>(table)], [&](const auto& each) {
    if (each.second.put_in == transaction_) return false;
    Statement drop(*this, fmt::format("DELETE FROM {} WHERE key = ?", name_of(table)));
    drop.bind_text(1, each.first);
    drop.step();
    return true;
  });
}

}  // namespace ulpfuzz
