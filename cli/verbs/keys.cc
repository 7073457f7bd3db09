#include <unistd.h>

#include "cli/chain_views.h"
#include "cli/item_states.h"
#include "cli/place.h"
#include "cli/stored_run.h"
#include "client/console.h"
#include "client/run_reader.h"
#include "client/run_text.h"
#include "common/streams.h"
#include "common/text.h"
#include "planner/source/sources.h"

namespace ballast {
namespace {

// What a worker holds is left out of "not started": fed back, it would run twice.
void ForEachKeyIn(RunReader& reader, const std::set<pb::ItemState>& states,
                  const std::function<void(const std::string&)>& take) {
  const Ledger ledger = reader.ReadLedger();
  pb::Payload payload;
  reader.ForEachChunk([&](const pb::Chunk& chunk) {
    for (int at = 0; at < chunk.packets_size(); ++at) {
      const PacketIndex index{chunk.first() + at};
      ParseStored(chunk.packets(at).payload(), payload, "plan");
      for (int item = 0; item < payload.keys_size(); ++item) {
        const pb::ItemState state = ledger.StateOf(index, item);
        const bool running = state == pb::ITEM_NOT_STARTED && ledger.IsHeld(index);
        if (states.empty() || (states.contains(state) && !running)) take(payload.keys(item));
      }
    }
  });
}

void AppendListedKey(std::string& list, const std::string& key, char separator) {
  if (key.find('\0') != std::string::npos) Fail("key {} holds a NUL: use --json", Quoted(key));
  if (const std::string_view fault = separator == '\n' ? WhyNotALine(key) : ""; !fault.empty()) {
    Fail("key {} {}: use -0", Quoted(key), fault);
  }
  list.append(key).push_back(separator);
}

std::string GroupsAdvice(const std::set<pb::ItemState>& states, std::string resume) {
  std::string text = "a list of keys has no groups";
  if (states.empty() || states.contains(pb::ITEM_DONE)) return text;  // No resume runs those.
  const bool failed = states.contains(pb::ITEM_FAILED);
  if (failed) resume += " --retry failed";
  if (states.contains(pb::ITEM_IN_DOUBT)) resume += failed ? ",in-doubt" : " --retry in-doubt";
  return fmt::format("{}; `{}` keeps them", text, resume);
}

ExitCode PrintRunKeys(const Arguments& arguments) {
  const auto states =
      ListedStates(arguments, "state",
                   {pb::ITEM_DONE, pb::ITEM_FAILED, pb::ITEM_IN_DOUBT, pb::ITEM_NOT_STARTED});
  StoredRun stored(arguments, StoredRun::Use::kRead);
  RefuseChain(stored, "keys", arguments);
  const pb::RunStatus& status = stored.run().status();
  const pb::PlanSummary& plan = stored.run().definition().plan();
  const std::string resume = CommandFor("resume", status.id(), arguments);
  if (plan.ranges()) {
    Fail(
        "{} ran ranges, and those of a shorter list would cover keys that are done: use `{} "
        "--retry failed`",
        RunLabel(status), resume);
  }
  const bool json = arguments.Has("json");
  const char separator = arguments.Has("null") ? '\0' : '\n';
  std::string list;  // Printed whole or not at all.
  RunReader reader(stored.client(), stored.run());
  ForEachKeyIn(reader, states, [&](const std::string& key) {
    if (!json) return AppendListedKey(list, key, separator);
    if (!list.empty()) list += ", ";
    AppendJsonString(list, key);
  });
  if (plan.units() < plan.items() && !list.empty() && !json) {
    Console().Say(GroupsAdvice(states, resume));
  }
  WriteStdout(json ? "[" + list + "]\n" : list);
  return ExitCode::kDone;
}

}  // namespace

Verb KeysVerb() {
  return {.name = "keys",
          .operand = "[RUN]",
          .summary = "print a run's keys as a worklist that can be fed back",
          .options = {{"state", "STATES",
                       "only these: done, failed, in-doubt, not-started (default: all)", 0, true},
                      {"null", "", "end each key with NUL, not a line break", '0'},
                      kJsonOption,
                      kAccessOption,
                      kStateDirOption},
          .run = PrintRunKeys};
}

}  // namespace ballast
