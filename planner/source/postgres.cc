#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <libpq-fe.h>

#include <memory>
#include <optional>

#include "common/error.h"
#include "common/text.h"
#include "planner/source/numbered_query.h"
#include "planner/source/query_rows.h"
#include "planner/source/sources.h"

namespace ballast {
namespace {

struct PostgresRelease {
  void operator()(PGconn* connection) const { PQfinish(connection); }
  void operator()(PGresult* result) const { PQclear(result); }
  void operator()(PQconninfoOption* options) const { PQconninfoFree(options); }
};
template <typename T>
using PostgresOwned = std::unique_ptr<T, PostgresRelease>;

// libpq's own complaint would quote the URL. And it would take the rest of a password with a bare @
// or / for the host, port or database, which its later messages name.
void RefuseMalformedUrl(const std::string& url) {
  const std::string_view address = std::string_view(url).substr(url.find("://") + 3);
  const size_t mark = address.find_first_of("@/");
  const size_t late_at = mark == std::string::npos ? mark : address.find('@', mark + 1);
  const size_t first_setting = address.find('=', address.find('?'));
  const PostgresOwned<PQconninfoOption> options(PQconninfoParse(url.c_str(), nullptr));
  if (options && late_at >= first_setting) return;
  Fail("--db is not a valid PostgreSQL URL; in a password, write @ as %40, / as %2F and % as %25");
}

SqlValue PostgresValue(const PGresult* result, int column) {
  // From pg_type, where they never change.
  enum : Oid {
    kBool = 16,
    kInt8 = 20,
    kInt2 = 21,
    kInt4 = 23,
    kJson = 114,
    kFloat4 = 700,
    kFloat8 = 701,
    kNumeric = 1700,
    kJsonb = 3802
  };
  if (PQgetisnull(result, 0, column) != 0) return {};
  const std::string_view text(PQgetvalue(result, 0, column), PQgetlength(result, 0, column));
  switch (PQftype(result, column)) {
    case kBool:
      return {SqlValue::Type::kJson, text == "t" ? "true" : "false"};
    case kInt2:
    case kInt4:
    case kInt8:
      return {SqlValue::Type::kInteger, text};
    case kFloat4:
    case kFloat8:
    case kNumeric:
      return {SqlValue::Type::kNumber, text};
    case kJson:
    case kJsonb:
      return {SqlValue::Type::kJson, text};
    default:
      return {SqlValue::Type::kText, text};
  }
}

class PostgresQuery {
 public:
  explicit PostgresQuery(const std::string& url) {
    RefuseMalformedUrl(url);
    const std::string wait = std::to_string(kDatabaseWait.count());
    // The URL overrides what stands before it, but not what follows.
    const char* names[] = {"connect_timeout", "fallback_application_name", "dbname",
                           "client_encoding", nullptr};
    const char* values[] = {wait.c_str(), "ballast", url.c_str(), "UTF8", nullptr};
    connection_.reset(PQconnectdbParams(names, values, 1));
    if (PQstatus(connection_.get()) != CONNECTION_OK) FailTo("cannot connect to PostgreSQL");
    const PostgresOwned<PGresult> begun(PQexec(connection_.get(), "BEGIN READ ONLY"));
    if (PQresultStatus(begun.get()) != PGRES_COMMAND_OK) FailTo("cannot read from PostgreSQL");
  }

  void Read(RowFeed& feed) {
    Send(feed.job());
    std::optional<QueryRows> rows;
    std::vector<SqlValue> values;
    while (true) {
      const PostgresOwned<PGresult> result(PQgetResult(connection_.get()));
      const ExecStatusType status = PQresultStatus(result.get());
      if (status == PGRES_FATAL_ERROR) FailTo("the query failed", result.get());
      if (status != PGRES_SINGLE_TUPLE && status != PGRES_TUPLES_OK)
        Fail("--query must be a SELECT");
      if (!rows) {
        std::vector<std::string_view> names(PQnfields(result.get()));
        for (size_t i = 0; i < names.size(); ++i) names[i] = PQfname(result.get(), int(i));
        rows.emplace(names, feed);
        values.resize(names.size());
      }
      if (status == PGRES_TUPLES_OK) return;  // Only this says that no row is missing.
      for (size_t i = 0; i < values.size(); ++i) values[i] = PostgresValue(result.get(), int(i));
      rows->Add(values);
    }
  }

 private:
  void Send(const pb::Job& job) {
    const NumberedQuery query = NumberParameters(job.selection().query());
    std::vector<const char*> values(query.names.size());
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = QueryParameter(job, query.names[i]).c_str();
    const int sent = PQsendQueryParams(connection_.get(), query.sql.c_str(), int(values.size()),
                                       nullptr, values.data(), nullptr, nullptr, 0);
    if (sent == 0 || PQsetSingleRowMode(connection_.get()) == 0) FailTo("the query failed");
  }

  [[noreturn]] void FailTo(std::string_view what, const PGresult* result = nullptr) const {
    const char* primary = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char* lines = primary != nullptr ? primary : PQerrorMessage(connection_.get());
    std::string cause =
        absl::StrJoin(absl::StrSplit(lines, absl::ByAnyChar(" \t\n"), absl::SkipEmpty()), " ");
    const char* password = PQpass(connection_.get());
    if (password != nullptr && *password != '\0') absl::StrReplaceAll({{password, "***"}}, &cause);
    Fail("{}: {}", what, Printable(cause));
  }

  PostgresOwned<PGconn> connection_;
};

}  // namespace

void ReadPostgres(const std::string& url, RowFeed& feed) { PostgresQuery(url).Read(feed); }

}  // namespace ballast
