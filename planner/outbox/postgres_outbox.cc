#include <vector>

#include "common/error.h"
#include "planner/outbox/database.h"
#include "planner/source/numbered_query.h"
#include "planner/source/postgres_connection.h"
#include "planner/source/query_rows.h"

namespace ballast {
namespace {

constexpr std::string_view kMarkFailed = "the mark failed";

class PostgresOutbox : public OutboxDatabase {
 public:
  PostgresOutbox(const std::string& url, const pb::Job& job) : connection_(url) {
    // Without keep-alives, the lock of a host that lost power would last for hours. Without a
    // synchronous commit, a crash of the server would undo marks that the broker takes for done.
    connection_.Execute(
        fmt::format("SET lock_timeout = '{0}s'; SET tcp_keepalives_idle = {0}; "
                    "SET tcp_keepalives_interval = {0}; SET tcp_keepalives_count = 3; "
                    "SELECT set_config('synchronous_commit', 'on', false) "
                    "WHERE current_setting('synchronous_commit') = 'off'",
                    kDatabaseWait.count()),
        "cannot set up the PostgreSQL session");
    const NumberedQuery mark = NumberParameters(job.outbox().mark());
    for (const std::string& name : mark.names) {
      if (name == kIdParameter) id_places_.push_back(values_.size());
      values_.push_back(name == kIdParameter ? "" : QueryParameter(job, name, "mark").c_str());
    }
    const PostgresOwned<PGresult> prepared(
        PQprepare(connection_.get(), "mark", mark.sql.c_str(), 0, nullptr));
    if (PQresultStatus(prepared.get()) != PGRES_COMMAND_OK) {
      connection_.FailTo(kMarkFailed, prepared.get());
    }
  }

  std::string Identity() override {
    return ValueOf(
        "SELECT concat_ws(' ', system_identifier, current_database(), current_schema()) "
        "FROM pg_control_system()",
        "cannot identify the database");
  }

  bool TryLock(uint64_t number) override {
    return ValueOf(fmt::format("SELECT pg_try_advisory_lock({})", number >> 1),
                   "cannot lock the outbox") == "t";
  }

  // The locks belong to the session, and libpq never opens another by itself.
  void CheckLocks() override { connection_.Execute("SELECT", "the lock on the outbox is lost"); }

  // A pipeline is one round trip, and up to its sync it is one transaction.
  std::vector<std::string> Mark(std::span<const std::string> ids) override {
    PGconn* connection = connection_.get();
    Require(PQenterPipelineMode(connection));
    for (const std::string& id : ids) {
      for (const size_t place : id_places_) values_[place] = id.c_str();
      Require(PQsendQueryPrepared(connection, "mark", int(values_.size()), values_.data(), nullptr,
                                  nullptr, 0));
    }
    Require(PQpipelineSync(connection));
    std::vector<std::string> missed;
    for (const std::string& id : ids) {
      const PostgresOwned<PGresult> result = NextResult();
      if (std::string_view(PQcmdTuples(result.get())) == "0") missed.push_back(id);
      const PostgresOwned<PGresult> end_of_statement(PQgetResult(connection));
    }
    NextResult();  // Of the sync, and so of the commit.
    Require(PQexitPipelineMode(connection));
    return missed;
  }

 private:
  std::string ValueOf(const std::string& sql, std::string_view what) const {
    return PQgetvalue(connection_.Execute(sql, what).get(), 0, 0);
  }

  void Require(int succeeded) const {
    if (succeeded == 0) connection_.FailTo(kMarkFailed);
  }

  PostgresOwned<PGresult> NextResult() const {
    PostgresOwned<PGresult> result(PQgetResult(connection_.get()));
    const ExecStatusType status = PQresultStatus(result.get());
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK && status != PGRES_PIPELINE_SYNC) {
      connection_.FailTo(kMarkFailed, result.get());
    }
    return result;
  }

  PostgresConnection connection_;
  std::vector<const char*> values_;
  std::vector<size_t> id_places_;
};

}  // namespace

std::unique_ptr<OutboxDatabase> OpenPostgresOutbox(const std::string& url, const pb::Job& job) {
  return std::make_unique<PostgresOutbox>(url, job);
}

}  // namespace ballast
