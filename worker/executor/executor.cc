#include "worker/executor/executor.h"

#include "common/error.h"

namespace ballast {

bool Call::Enter(pb::Gate gate, Duration& waited) const {
  const Instant start = Clock::now();
  const bool entered = slot.Enter(gate);
  const Duration span = Clock::now() - start;
  waited += span;
  if (deadline != Instant::max()) deadline += span;
  return entered;
}

Verdict TimedOut() { return {.outcome = pb::OUTCOME_TIMED_OUT, .error = "timed out"}; }

Verdict Stopped() { return {.outcome = pb::OUTCOME_KILLED, .error = "stopped"}; }

std::unique_ptr<Executor> MakeExecutor(const ExecutorSetting& setting) {
  const pb::Execution& execution = setting.brief.execution();
  if (setting.guardian == nullptr || execution.command().empty() || execution.coprocess()) {
    Fail("this worker cannot run that kind of job");
  }
  return MakeCommandExecutor(setting);
}

}  // namespace ballast
