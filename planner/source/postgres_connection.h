#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "planner/source/libpq.h"

namespace ballast {

struct PostgresRelease {
  void operator()(PGconn* connection) const { PQfinish(connection); }
  void operator()(PGresult* result) const { PQclear(result); }
  void operator()(PQconninfoOption* options) const { PQconninfoFree(options); }
};
template <typename T>
using PostgresOwned = std::unique_ptr<T, PostgresRelease>;

// A user's PostgreSQL database. Failures are Errors that never hold the password.
class PostgresConnection {
 public:
  explicit PostgresConnection(const std::string& url);

  PGconn* get() const { return connection_.get(); }

  // Runs SQL of our own. `what` begins the Error if it fails.
  PostgresOwned<PGresult> Execute(const std::string& sql, std::string_view what) const;

  // With the cause that `result` gives, or else the connection. A DatabaseLost if that is gone.
  [[noreturn]] void FailTo(std::string_view what, const PGresult* result = nullptr) const;

 private:
  PostgresOwned<PGconn> connection_;
};

}  // namespace ballast
