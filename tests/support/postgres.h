#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tests/support/ballast.h"
#include "tests/support/folder.h"

namespace ballast::test {

// Debian's PostgreSQL server with an empty database, for as long as this object lives. It listens
// only on a socket in its own folder, and asks for a password.
class Postgres {
 public:
  static constexpr std::string_view kPassword = "s3cret-word";

  Postgres();
  ~Postgres();

  // SIGINT is a fast shutdown. SIGQUIT is an immediate one, which is like a crash.
  void Stop(int signal);
  void Start();

  std::string Url(std::string_view password = kPassword) const;

  // Runs statements through psql and returns their rows, with | between values. Throws if one
  // fails.
  std::string Run(const std::string& sql) const;

 private:
  Folder folder_;
  Path programs_;
  std::optional<Process> server_;
};

}  // namespace ballast::test
