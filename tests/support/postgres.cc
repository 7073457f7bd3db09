#include "tests/support/postgres.h"

#include <pwd.h>
#include <unistd.h>

#include <csignal>

#include "common/error.h"

namespace ballast::test {
namespace {

Path PostgresPrograms() {
  std::error_code absent;
  for (const auto& version : std::filesystem::directory_iterator("/usr/lib/postgresql", absent)) {
    if (exists(version.path() / "bin/initdb")) return version.path() / "bin";
  }
  Fail("the tests need Debian's package postgresql");
}

// The server does not run as root.
Words AsServerUser(const Words& command) {
  if (geteuid() != 0) return command;
  return Words{"/usr/bin/setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"} +
         command;
}

std::string OutputOfPostgresTool(const Words& command, const Path& folder) {
  const Exit exit = Process(command, folder, {}, "").Wait();
  if (exit.code != 0) Fail("{}: {}", command.front(), exit.err);
  return exit.out;
}

}  // namespace

Postgres::Postgres() : programs_(PostgresPrograms()) {
  const std::string password_file = folder_.Write("password", kPassword);
  if (geteuid() == 0) {
    const passwd* user = getpwnam("postgres");
    if (user == nullptr) Fail("there is no user postgres");
    for (const std::string& path : {folder_.path().string(), password_file}) {
      if (chown(path.c_str(), user->pw_uid, user->pw_gid) != 0) FailWithErrno(path);
    }
  }
  OutputOfPostgresTool(AsServerUser({programs_ / "initdb", "--pgdata=data", "--no-sync",
                                     "--username=tester", "--auth=scram-sha-256", "--no-locale",
                                     "--encoding=UTF8", "--pwfile=" + password_file}),
                       folder_.path());
  Start();
}

void Postgres::Start() {
  server_.emplace(AsServerUser({programs_ / "postgres", "-D", "data", "-F", "-k", folder_.path(),
                                "-p", "5432", "-c", "listen_addresses="}),
                  folder_.path(), Words{}, "");
  server_->WaitForErr("ready to accept connections");
}

// An immediate shutdown, which unlike SIGKILL also ends the server's children and frees its memory.
Postgres::~Postgres() { Stop(SIGQUIT); }

void Postgres::Stop(int signal) {
  server_->Signal(signal);
  server_->Wait();
}

std::string Postgres::Url(std::string_view password) const {
  return fmt::format("postgresql://tester:{}@/postgres?host={}&port=5432", password,
                     folder_.path().string());
}

std::string Postgres::Run(const std::string& sql) const {
  return OutputOfPostgresTool({programs_ / "psql", "-XqAt", "-c", sql, Url()}, folder_.path());
}

}  // namespace ballast::test
