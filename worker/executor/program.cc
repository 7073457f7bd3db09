#include "worker/executor/program.h"

#include <csignal>
#include <cstring>

#include "common/error.h"
#include "common/text.h"

namespace ballast {

Launcher MakeLauncher(const ExecutorSetting& setting) {
  const pb::Execution& execution = setting.brief.execution();
  Launcher launcher(*setting.guardian, execution.workdir());
  for (const std::string_view variable : execution.env()) {
    const size_t equals = variable.find('=');
    if (equals == std::string_view::npos) Fail("--env {} is not NAME=VALUE", Quoted(variable));
    launcher.Set(variable.substr(0, equals), variable.substr(equals + 1));
  }
  launcher.Set("BALLAST_RUN", std::to_string(Raw(setting.run)));
  launcher.Set("BALLAST_SLOT", std::to_string(setting.slot));
  launcher.Set("BALLAST_WORKER", setting.worker.name);
  return launcher;
}

Verdict JudgeExit(const ProcessExit& exit, std::string_view program) {
  if (const int why = exit.start_error; why != 0) {
    // The file was found before, so these two are about its first line.
    const std::string_view hint = why == ENOEXEC  ? "; a script needs a #! line"
                                  : why == ENOENT ? "; check its #! line"
                                                  : "";
    return {.outcome = why == E2BIG ? pb::OUTCOME_FAILED : pb::OUTCOME_CANNOT_START,
            .error = fmt::format("cannot start {}: {}{}", Printable(program), ErrnoText(why), hint),
            .too_large = why == E2BIG};
  }
  if (exit.signal != 0) {
    const bool from_outside = exit.signal == SIGKILL || exit.signal == SIGTERM;
    const char* name = sigabbrev_np(exit.signal);
    return {.outcome = from_outside ? pb::OUTCOME_KILLED : pb::OUTCOME_FAILED,
            .error = name != nullptr ? fmt::format("killed by SIG{}", name)
                                     : fmt::format("killed by signal {}", exit.signal),
            .signal = exit.signal};
  }
  if (exit.code == 0) return {};
  return {.outcome = pb::OUTCOME_FAILED,
          .error = fmt::format("exit status {}", exit.code),
          .exit_code = exit.code};
}

// Even an exit status of 0 says nothing now: a program may answer SIGTERM with it, half way.
Verdict CutShort(Process& process, Process::Event event, Tail& errors) {
  process.Terminate(errors);
  const ProcessExit exit = process.Reap();
  Verdict verdict = event == Process::Event::kDeadline ? TimedOut() : Stopped();
  verdict.exit_code = exit.code;
  verdict.signal = exit.signal;
  return verdict;
}

}  // namespace ballast
