#include "worker/service.h"

#include <csignal>
#include <cstdlib>

namespace ballast {

Access ReadWorkerAccess(std::string file) {
  const char* variable = std::getenv("BALLAST_ACCESS");
  if (file.empty() && variable != nullptr) file = variable;
  if (file.empty()) {
    Fail("a worker needs the broker's worker.access file: give --access or set BALLAST_ACCESS");
  }
  return ReadAccess(file, Role::kWorker);
}

StopOnSignals::StopOnSignals(Agent& agent)
    : watch_([this, &agent](int signal) {
        if (!std::exchange(draining_, true)) return agent.Drain();
        exit_code_ = signal == SIGINT ? ExitCode::kInterrupted : ExitCode::kTerminated;
        agent.Kill();
      }) {
  std::signal(SIGPIPE, SIG_IGN);  // A hang-up also ends the reader of the log, as in `| tee`.
}

}  // namespace ballast
