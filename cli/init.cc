#include "cli/init.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/error.h"

namespace ballast {
namespace {

constexpr int kSignalExitBase = 128;

[[noreturn]] void ServeAsInit(pid_t child, const sigset_t& awaited) {
  // So that a signal to the group reaches the child once. A session's leader cannot leave.
  setpgid(0, 0);
  for (siginfo_t info{};;) {
    const int signal = sigwaitinfo(&awaited, &info);
    const bool typed = signal == SIGINT && info.si_code == SI_KERNEL;  // The child has had it.
    if (signal > 0 && signal != SIGCHLD && !typed) kill(child, signal);
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended != child) continue;
      _exit(WIFEXITED(status) ? WEXITSTATUS(status) : kSignalExitBase + WTERMSIG(status));
    }
  }
}

}  // namespace

void SettleSignals() {
  std::signal(SIGCHLD, SIG_DFL);  // While it is ignored, the kernel discards exit statuses.
  std::signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` then fails with a cause to report.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  if (getpid() == 1) {
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    const pid_t child = fork();
    if (child < 0) FailWithErrno("cannot start a process");
    if (child > 0) ServeAsInit(child, signals);
  }
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace ballast
