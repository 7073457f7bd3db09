#include "planner/source/postgres_connection.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "common/url.h"
#include "planner/source/database_lost.h"

namespace ballast {
namespace {

// libpq's own complaint would quote the URL. And it would take the rest of a password with a bare @
// or / for the host, port or database, which its later messages name.
void RefuseMalformedUrl(const std::string& url) {
  const PostgresOwned<PQconninfoOption> options(PQconninfoParse(url.c_str(), nullptr));
  if (options && !DatabaseUrlSplitsPassword(url)) return;
  Fail("--db is not a valid PostgreSQL URL; in a password, write @ as %40, / as %2F and % as %25");
}

}  // namespace

PostgresConnection::PostgresConnection(const std::string& url) {
  RefuseMalformedUrl(url);
  const std::string wait = std::to_string(kDatabaseWait.count());
  // The URL overrides what stands before it, but not what follows.
  const char* names[] = {"connect_timeout", "fallback_application_name", "dbname",
                         "client_encoding", nullptr};
  const char* values[] = {wait.c_str(), "ballast", url.c_str(), "UTF8", nullptr};
  connection_.reset(PQconnectdbParams(names, values, 1));
  if (PQstatus(connection_.get()) != CONNECTION_OK) FailTo("cannot connect to PostgreSQL");
}

PostgresOwned<PGresult> PostgresConnection::Execute(const std::string& sql,
                                                    std::string_view what) const {
  PostgresOwned<PGresult> result(PQexec(get(), sql.c_str()));
  const ExecStatusType status = PQresultStatus(result.get());
  if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) FailTo(what, result.get());
  return result;
}

void PostgresConnection::FailTo(std::string_view what, const PGresult* result) const {
  const char* primary = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  const char* lines = primary != nullptr ? primary : PQerrorMessage(connection_.get());
  std::string cause =
      absl::StrJoin(absl::StrSplit(lines, absl::ByAnyChar(" \t\n"), absl::SkipEmpty()), " ");
  const char* password = PQpass(connection_.get());
  if (password != nullptr && *password != '\0') absl::StrReplaceAll({{password, "***"}}, &cause);
  const std::string text = fmt::format("{}: {}", what, Printable(cause));
  // Only the server's own errors have a state, and those of class 57P come before it hangs up.
  // PQstatus does not tell: it stays good after a write has failed.
  const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (state == nullptr || std::string_view(state).starts_with("57P")) throw DatabaseLost(text);
  throw Error(text);
}

}  // namespace ballast
