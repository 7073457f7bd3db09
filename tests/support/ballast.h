#pragma once

// Runs build/ballast as users do. Every wait has a deadline, and throws when it passes.

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "tests/support/folder.h"

namespace ballast::test {

using Words = std::vector<std::string>;

inline constexpr std::chrono::seconds kDeadline{60};

Words operator+(Words first, const Words& second);
Words Sorted(Words words);
Words Numbers(int count);                // "1" to `count`.
std::string Joined(const Words& lines);  // Each with a line end.

// `what` goes into the exception.
void WaitUntil(std::string_view what, const std::function<bool()>& holds);

// Whether the process runs. A zombie does not.
bool IsAlive(pid_t pid);

// How a process ended.
struct Exit {
  int code = 0;  // The negated signal if one killed it.
  std::string out;
  std::string err;
};
std::ostream& operator<<(std::ostream& stream, const Exit& exit);

// A program in the background, in a process group of its own, which is killed with this object.
class Process {
 public:
  // `environment` holds NAME=VALUE, added to this process's own without its BALLAST_ variables.
  Process(const Words& command, const Path& folder, const Words& environment,
          std::string_view input);
  Process(Process&& other) noexcept;
  ~Process();

  pid_t pid() const { return pid_; }
  void Signal(int signal) const;
  bool HasEnded();
  Exit Wait();

  // So far.
  std::string out() const;
  std::string err() const;
  void WaitForErr(std::string_view text) const;

 private:
  pid_t pid_ = 0;
  std::optional<int> code_;
  Descriptor out_;
  Descriptor err_;
};

// A folder to work in, with local state of its own in "state".
class Sandbox : public Folder {
 public:
  // `ballast ARGUMENTS`
  Exit Run(const Words& arguments, std::string_view input = "") const;
  Process Start(const Words& arguments, std::string_view input = "") const;

  // /bin/sh, with `ballast` on the PATH.
  Exit Shell(const std::string& script) const;
  Process StartShell(const std::string& script) const;

  // Writes the script `gated`, which adds its arguments to the file `started`, waits for the file
  // `open`, and then prints them. So a test decides how long packets run.
  std::string GatedProgram() const;
  void WaitForStarts(size_t count) const;
  void OpenGate() const { Write("open", ""); }

  Words environment;  // NAME=VALUE, for all that is started from now on.

 private:
  Process Spawn(const Words& command, std::string_view input) const;
};

// A broker on a loopback port that the system chooses, and its workers. All work in the sandbox.
class Fleet {
 public:
  // The broker's state is in `folder`, within the sandbox.
  explicit Fleet(const Sandbox& sandbox, Words broker_options = {}, std::string folder = "broker");

  std::string client_access() const { return sandbox_ / (folder_ + "/client.access"); }
  std::string worker_access() const { return sandbox_ / (folder_ + "/worker.access"); }

  // Returns once the broker lists a ready worker of that name.
  Process& AddWorker(const std::string& name, const Words& options = {});

  Process& broker() { return *broker_; }
  void KillBroker() { broker_.reset(); }
  void RestartBroker();  // Kills it if it runs. The new one has the same port.

  // `ballast VERB --access client.access REST`
  Exit Run(const Words& arguments, std::string_view input = "") const;
  Process Start(const Words& arguments, std::string_view input = "") const;

 private:
  const Sandbox& sandbox_;
  Words broker_options_;
  std::string folder_;
  std::optional<Process> broker_;
  std::vector<std::unique_ptr<Process>> workers_;
};

}  // namespace ballast::test
