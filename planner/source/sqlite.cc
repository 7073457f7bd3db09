#include <fmt/format.h>
#include <sqlite3.h>

#include <charconv>
#include <memory>

#include "common/error.h"
#include "common/text.h"
#include "planner/source/cell_text.h"
#include "planner/source/query_rows.h"
#include "planner/source/sources.h"

namespace ballast {
namespace {

// Whether `text` is exactly how `number` is written.
template <typename Number>
bool SpellsNumber(const std::string& text, Number& number) {
  std::from_chars(text.data(), text.data() + text.size(), number);
  return IsJsonNumber(text) && fmt::to_string(number) == text;
}

class SqliteQuery {
 public:
  SqliteQuery(const std::string& path, const pb::Job& job) : name_(Printable(path)) {
    if (path.empty()) Fail("--db sqlite: needs the path of a database");
    sqlite3* opened = nullptr;
    const int status =
        sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
    db_.reset(opened);
    if (status != SQLITE_OK) Fail("{}: {}", name_, sqlite3_errstr(status));
    // Otherwise a misspelt "column" is a string, and becomes the key of every row.
    sqlite3_db_config(opened, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
    sqlite3_busy_timeout(opened, int(std::chrono::milliseconds(kDatabaseWait).count()));

    const char* rest = job.selection().query().c_str();
    statement_ = Prepare(rest);
    if (!statement_ || Prepare(rest)) Fail("--query must be one SQL statement");
    if (sqlite3_stmt_readonly(statement_.get()) == 0) Fail("--query must only read; it writes");
    for (int place = 1; place <= sqlite3_bind_parameter_count(statement_.get()); ++place) {
      Bind(place, job);
    }
  }

  void Read(RowFeed& feed) {
    sqlite3_stmt* statement = statement_.get();
    std::vector<std::string_view> names(sqlite3_column_count(statement));
    for (size_t i = 0; i < names.size(); ++i) names[i] = sqlite3_column_name(statement, int(i));
    QueryRows rows(names, feed);
    std::vector<SqlValue> values(names.size());
    std::vector<NumberText> numbers(names.size());
    for (int status = 0; (status = sqlite3_step(statement)) != SQLITE_DONE;) {
      if (status != SQLITE_ROW) FailQuery();
      for (size_t column = 0; column < values.size(); ++column) {
        if (rows.Needs(column)) values[column] = ValueOf(int(column), numbers[column]);
      }
      rows.Add(values);
    }
  }

 private:
  struct Release {
    void operator()(sqlite3* db) const { sqlite3_close(db); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Release>;
  using NumberText = std::array<char, 32>;

  [[noreturn]] void FailQuery() const {
    Fail("{}: the query failed: {}", name_, Printable(sqlite3_errmsg(db_.get())));
  }

  // Takes the first statement off `sql`. Null if there is none.
  Statement Prepare(const char*& sql) const {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(db_.get(), sql, -1, &statement, &sql) != SQLITE_OK) FailQuery();
    return Statement(statement);
  }

  // To SQLite, count(*) > '5' is never true. So a number is bound as one, but only if it would turn
  // back into the same text: 007 stays text.
  void Bind(int place, const pb::Job& job) const {
    sqlite3_stmt* statement = statement_.get();
    const char* name = sqlite3_bind_parameter_name(statement, place);
    if (name == nullptr || *name == '?') Fail("--query must write its parameters as :name, not ?");
    const std::string& text = QueryParameter(job, name + 1);
    int64_t integer = 0;
    double real = 0;
    const int status =
        SpellsNumber(text, integer) ? sqlite3_bind_int64(statement, place, integer)
        : SpellsNumber(text, real)
            ? sqlite3_bind_double(statement, place, real)
            : sqlite3_bind_text(statement, place, text.data(), int(text.size()), SQLITE_STATIC);
    if (status != SQLITE_OK) FailQuery();
  }

  // SQLite's own text for a real has 15 digits, which would make one key of two.
  SqlValue ValueOf(int column, NumberText& buffer) const {
    sqlite3_stmt* statement = statement_.get();
    const auto written = [&](auto number) {
      return std::string_view(buffer.data(),
                              std::to_chars(buffer.begin(), buffer.end(), number).ptr);
    };
    switch (sqlite3_column_type(statement, column)) {
      case SQLITE_NULL:
        return {};
      case SQLITE_INTEGER:
        return {SqlValue::Type::kInteger, written(sqlite3_column_int64(statement, column))};
      case SQLITE_FLOAT:
        return {SqlValue::Type::kNumber,
                {buffer.data(),
                 fmt::format_to(buffer.data(), "{}", sqlite3_column_double(statement, column))}};
      default:
        const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
        return {SqlValue::Type::kText, {text, size_t(sqlite3_column_bytes(statement, column))}};
    }
  }

  std::string name_;
  std::unique_ptr<sqlite3, Release> db_;
  Statement statement_;
};

}  // namespace

void ReadSqlite(const std::string& path, RowFeed& feed) {
  SqliteQuery(path, feed.job()).Read(feed);
}

}  // namespace ballast
