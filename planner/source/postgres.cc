#include <optional>

#include "common/error.h"
#include "planner/source/numbered_query.h"
#include "planner/source/postgres_connection.h"
#include "planner/source/query_rows.h"
#include "planner/source/sources.h"

namespace ballast {
namespace {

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
  explicit PostgresQuery(const std::string& url) : connection_(url) {
    connection_.Execute("BEGIN READ ONLY", "cannot read from PostgreSQL");
  }

  void Read(RowFeed& feed) {
    Send(feed.job());
    std::optional<QueryRows> rows;
    std::vector<SqlValue> values;
    while (true) {
      const PostgresOwned<PGresult> result(PQgetResult(connection_.get()));
      const ExecStatusType status = PQresultStatus(result.get());
      if (status == PGRES_FATAL_ERROR) connection_.FailTo("the query failed", result.get());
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
    if (sent == 0 || PQsetSingleRowMode(connection_.get()) == 0)
      connection_.FailTo("the query failed");
  }

  PostgresConnection connection_;
};

}  // namespace

void ReadPostgres(const std::string& url, RowFeed& feed) { PostgresQuery(url).Read(feed); }

}  // namespace ballast
