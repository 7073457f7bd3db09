#include <algorithm>

#include "cli/advice.h"
#include "cli/chain_views.h"
#include "cli/item_choice.h"
#include "cli/item_states.h"
#include "cli/place.h"
#include "cli/stored_run.h"
#include "client/console.h"
#include "client/run_text.h"
#include "common/origin.h"
#include "common/streams.h"
#include "common/text.h"

namespace ballast {
namespace {

pb::Settlement BlankSettlement(const Arguments& arguments, const ItemChoice& choice) {
  const auto states =
      ListedStates(arguments, "as", {pb::ITEM_DONE, pb::ITEM_SKIPPED, pb::ITEM_NOT_STARTED});
  if (states.size() != 1) Fail("settle needs one of --as done, --as skipped and --as not-started");
  if (choice.is_everything())
    Fail("settle needs --keys FILE, --key KEY, --state STATES or --packet N");
  if (arguments.Text("note").size() > kMaxErrorBytes) {
    Fail("--note is longer than the limit of {}", Counted(kMaxErrorBytes, "byte"));
  }
  const bool force = arguments.Has("force");
  pb::Settlement settlement;
  settlement.set_state(*states.begin());
  settlement.set_note(arguments.Text("note"));
  *settlement.mutable_origin() = Here();
  // The worker of a local run does not outlive the run's process, and nor do its programs.
  settlement.set_despite_loss(force || !IsOnFleet(arguments));
  settlement.set_despite_done(force && (choice.states().contains(pb::ITEM_DONE) ||
                                        (choice.names_keys() && choice.states().empty())));
  return settlement;
}

std::string NameOfItem(RunReader& reader, PacketIndex index, uint32_t item) {
  pb::Payload payload;
  ParseStored(reader.PacketAt(index).payload(), payload, "plan");
  return payload.keys().empty() ? "the command" : "key " + Quoted(payload.keys(int(item)));
}

[[noreturn]] void RefuseSettlement(Ledger::Objection objection, RunReader& reader) {
  const std::string key = NameOfItem(reader, objection.index, objection.item);
  if (objection.kind == Ledger::Objection::kLost) {
    Fail(
        "nothing is settled: the lost worker that had {} may still run it; once you know that it "
        "has stopped, add --force",
        key);
  }
  if (objection.kind == Ledger::Objection::kDone) {
    Fail(
        "nothing is settled: {} ran and succeeded; leave it out, as --state in-doubt,failed does, "
        "or add --force",
        key);
  }
  Fail("nothing is settled: {} is running; wait for it, or cancel the run", key);
}

// A pass has no say over a row that it has marked, or that a later pass has taken over.
void RefuseRowsOutOfHand(const pb::Settlement& settlement, RunReader& reader) {
  Ledger resumed = reader.ReadLedger();
  pb::Changed go;  // What is not started and does not wait after this has been withdrawn.
  go.set_in_held_packets(true);
  resumed.Change(go);
  const bool is_released = reader.run().status().marking().outbox().empty();
  for (const pb::Settlement::Items& named : settlement.packets()) {
    const PacketIndex index{named.index()};
    const std::vector<uint32_t> wanted = resumed.WantedItems(index);
    const uint32_t count = named.items().empty() ? resumed.Items(index) : named.items_size();
    for (uint32_t place = 0; place < count; ++place) {
      const uint32_t item = named.items().empty() ? place : named.items(int(place));
      const pb::ItemState state = resumed.StateOf(index, item);
      if (state == pb::ITEM_DONE) {
        Fail(
            "nothing is settled: {} is done, which is final in an outbox; to send it again, "
            "add a row for it",
            NameOfItem(reader, index, item));
      }
      const bool waits =
          wanted.empty() ? resumed.IsWaiting(index) : std::ranges::binary_search(wanted, item);
      if (is_released || (state == pb::ITEM_NOT_STARTED && !waits)) {
        Fail("nothing is settled: {} has left {} to later passes", RunLabel(reader.run().status()),
             NameOfItem(reader, index, item));
      }
    }
  }
}

// Returns how many items change.
uint64_t ChooseItems(ItemChoice& choice, RunReader& reader, pb::Settlement& settlement) {
  const Ledger ledger = reader.ReadLedger();
  const bool takes_successes = choice.names_keys() || choice.states().contains(pb::ITEM_DONE);
  uint64_t count = 0;
  choice.ForEachPacket(reader, ledger, [&](const ItemChoice::Chosen& chosen) {
    pb::Settlement::Items named;
    named.set_index(Raw(chosen.index));
    for (const uint32_t item : chosen.items) {
      const pb::ItemState state = ledger.StateOf(chosen.index, item);
      const bool succeeded = state == pb::ITEM_DONE && !ledger.IsSettled(chosen.index, item);
      const bool stays = state == settlement.state() && !ledger.IsRunning(chosen.index, item);
      if (!stays && (takes_successes || !succeeded)) named.add_items(item);
    }
    count += named.items_size();
    if (named.items().empty()) return;
    if (uint32_t(named.items_size()) == chosen.packet.items()) named.clear_items();
    *settlement.add_packets() = std::move(named);
  });
  if (const auto objection = ledger.ObjectionTo(settlement)) RefuseSettlement(*objection, reader);
  const pb::RunStatus& status = reader.run().status();
  if (status.has_marking()) RefuseRowsOutOfHand(settlement, reader);
  if (count > 0 && status.output_dropped() && settlement.state() == pb::ITEM_NOT_STARTED) {
    Fail("nothing is settled: {} keeps no output to add to, so give those keys to a new run",
         RunLabel(status));
  }
  return count;
}

void AdviseAfterSettling(StoredRun& stored, const Arguments& arguments, Console& console) {
  const pb::RunStatus& status = stored.run().status();
  const bool is_done = status.state() == pb::RUN_DONE;
  if (!AtRest(status.state()) || (!is_done && status.packets_waiting() == 0)) return;
  const bool is_step = status.chain() != 0;
  console.Say(fmt::format("{}: {}{}",
                          is_step   ? "to go on with its chain"
                          : is_done ? "to complete it"
                                    : "to go on",
                          CommandFor("resume", is_step ? status.chain() : status.id(), arguments),
                          RepeatWarning(ItemsToRepeat(stored.client(), stored.run()))));
}

ExitCode SettleItems(const Arguments& arguments) {
  ItemChoice choice(arguments);
  pb::Settlement settlement = BlankSettlement(arguments, choice);
  StoredRun stored(arguments, StoredRun::Use::kChange);
  RefuseChain(stored, "settle", arguments);
  RunReader reader(stored.client(), stored.run());
  const uint64_t count = ChooseItems(choice, reader, settlement);
  if (count > 0) stored.Settle(settlement, arguments);

  const pb::RunStatus& status = stored.run().status();
  if (arguments.Has("json")) {
    WriteStdout(fmt::format("{{\"settled\": {}, \"status\": {}}}\n", count, StatusJson(status)));
    return ExitCode::kDone;
  }
  Console console;
  console.Say(fmt::format("settled {} as {}; {} has {}", Counted(count, "item"),
                          arguments.Text("as"), RunLabel(status), CountsText(status.counts())));
  AdviseAfterSettling(stored, arguments, console);
  return ExitCode::kDone;
}

}  // namespace

Verb SettleVerb() {
  return {.name = "settle",
          .operand = "[RUN]",
          .summary = "record what you have found out about keys that failed or are in doubt",
          .options = {{"as", "STATE", "done, skipped, or not-started, which `resume` then runs"},
                      {"keys", "FILE", "the keys in this list, or - for standard input"},
                      {"null", "", "the keys of that list end with NUL", '0'},
                      {"key", "KEY", "this key", 0, true},
                      kStateOption,
                      kPacketOption,
                      {"note", "TEXT", "why; `log` and `results` show it"},
                      {"force", "",
                       "even a key that has succeeded, or that a lost worker may still run"},
                      kJsonOption,
                      kAccessOption,
                      kStateDirOption},
          .run = SettleItems};
}

}  // namespace ballast
