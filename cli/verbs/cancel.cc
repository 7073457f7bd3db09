#include "cli/advice.h"
#include "cli/place.h"
#include "cli/stored_run.h"
#include "client/console.h"
#include "client/run_text.h"
#include "common/chain_run.h"
#include "common/ledger.h"

namespace ballast {
namespace {

ExitCode CancelRun(const Arguments& arguments) {
  StoredRun stored(arguments, StoredRun::Use::kChange);
  const pb::RunStatus before = stored.run().status();
  // What is in doubt may still be running on a worker that comes back.
  // The planner service may be trying a chain's refused step again.
  const bool has_failed = before.state() == pb::RUN_FAILED && !IsChain(stored.run().definition());
  if (before.state() == pb::RUN_DONE || has_failed) {
    Console().Say(RunLabel(before) + " has already ended");
    return ExitCode::kDone;
  }
  pb::Changed change;
  change.set_mode(pb::MODE_CANCELLED);
  stored.Change(change);
  Console().Say(fmt::format("{} is cancelled; to go on after all: {}{}", RunLabel(before),
                            CommandFor("resume", before.id(), arguments),
                            PossibleRepeatWarning(stored.run())));
  return ExitCode::kDone;
}

}  // namespace

Verb CancelVerb() {
  return {.name = "cancel",
          .operand = "[RUN]",
          .summary = "stop a run and kill its running packets, which are then in doubt",
          .options = {kAccessOption, kStateDirOption},
          .run = CancelRun};
}

}  // namespace ballast
