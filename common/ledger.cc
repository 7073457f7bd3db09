#include "common/ledger.h"

#include <algorithm>
#include <array>

#include "common/error.h"

namespace ballast {
namespace {

constexpr double kHeaviestFloat = 1e30;

uint8_t AsItIs(uint8_t mark, uint32_t /*item*/) { return mark; }

pb::ItemState StateAfter(const pb::Result& result, uint32_t item) {
  const std::string& items = result.trouble().items();
  if (!IsAttempt(result.outcome())) return pb::ITEM_NOT_STARTED;
  if (!items.empty()) return pb::ItemState(items[item]);
  if (result.outcome() == pb::OUTCOME_DONE) return pb::ITEM_DONE;
  return result.outcome() == pb::OUTCOME_FAILED ? pb::ITEM_FAILED : pb::ITEM_IN_DOUBT;
}

}  // namespace

const Ledger::Detail Ledger::kNoHistory;

uint8_t Ledger::Summary(const std::vector<uint8_t>& marks) {
  constexpr std::array<int, 4> kGravity = {1, 0, 2, 3};
  uint8_t state = pb::ITEM_DONE;
  uint8_t wanted = 0;
  for (const uint8_t mark : marks) {
    if (kGravity[StateIn(mark)] > kGravity[state]) state = StateIn(mark);
    wanted |= mark & kWanted;
  }
  return state | wanted;
}

void Ledger::Add(const pb::Chunk& chunk) {
  Check(chunk.first() == packets());
  for (const pb::Packet& packet : chunk.packets()) {
    const auto weight = float(std::min(packet.weight(), kHeaviestFloat));
    *packets_.Extend(1) = {weight, packet.items(), kWanted};
    weight_ += weight;
    Tally(PacketIndex{packets() - 1}, +1);
  }
}

void Ledger::Apply(const pb::Record& record) {
  for (const uint32_t index : record.granted().indexes()) {
    Grant(PacketIndex{index}, WorkerId{record.granted().worker()});
  }
  for (const pb::Result& result : record.finished().results()) Finish(result);
  for (const uint64_t lease : record.lost().leases()) Lose(LeaseId{lease}, record.lost().again());
  if (record.has_changed()) Change(record.changed());
}

Ledger::Detail& Ledger::DetailOf(PacketIndex index) {
  packets_[Raw(index)].detailed = true;
  return details_[index];
}

inline void Ledger::Tally(PacketIndex index, int sign) {
  const Packet& packet = packets_[Raw(index)];
  if (packet.mixed) {
    for (const uint8_t mark : History(index).marks) items_[StateIn(mark)] += sign;
  } else {
    items_[StateIn(packet.mark)] += int64_t{sign} * packet.items;
  }
  if (packet.mark == pb::ITEM_DONE) done_ += sign;
  if (packet.held) {
    held_ += sign;
  } else if ((packet.mark & kWanted) != 0) {
    waiting_ += sign;
  } else {
    weight_settled_ += sign * double{packet.weight};
  }
}

// `rule` maps an item's mark and number to its new mark. It needs the number only if `per_item`.
template <typename Rule>
void Ledger::Remark(PacketIndex index, bool held, bool per_item, Rule rule) {
  Packet& packet = packets_[Raw(index)];
  Tally(index, -1);
  packet.held = held;
  if (packet.mixed || per_item) {
    std::vector<uint8_t>& marks = DetailOf(index).marks;
    if (!packet.mixed) marks.assign(packet.items, packet.mark);
    for (uint32_t item = 0; item < packet.items; ++item) marks[item] = rule(marks[item], item);
    packet.mixed = std::ranges::adjacent_find(marks, std::not_equal_to()) != marks.end();
    packet.mark = packet.mixed ? Summary(marks) : marks.front();
  } else {
    packet.mark = rule(packet.mark, 0);
  }
  Tally(index, +1);
}

LeaseId Ledger::Grant(PacketIndex index, WorkerId worker) {
  Check(Raw(index) < packets() && IsWaiting(index));
  const LeaseId id{next_lease_++};
  bool whole = true;
  Remark(index, true, false, [&](uint8_t mark, uint32_t) -> uint8_t {
    if ((mark & kWanted) != 0)
      return uint8_t(StateIn(mark) | kLeased | StateIn(mark) << kEarlierShift);
    whole &= StateIn(mark) == pb::ITEM_DONE;
    return StateIn(mark);
  });
  if (packets_[Raw(index)].detailed) {
    DetailOf(index).latest = id;
    for (const LeaseId lost : LostLeases(index)) leases_.At(lost).superseded = true;
  }
  leases_.Add(id, {.worker = worker, .index = index, .whole = whole});
  return id;
}

bool Ledger::IsSuperseded(const Lease& lease, pb::Outcome outcome) const {
  if (!lease.superseded) return false;
  const bool first_success =
      outcome == pb::OUTCOME_DONE && lease.whole && StateOf(lease.index) != pb::ITEM_DONE;
  return !first_success;
}

void Ledger::Finish(const pb::Result& result) {
  const LeaseId id{result.lease()};
  const Lease lease = leases_.At(id);
  leases_.Erase(id);
  if (lease.lost) std::erase(DetailOf(lease.index).lost, id);
  const bool held = lease.lost && IsHeld(lease.index);  // By a later lease.
  if (result.superseded()) return Remark(lease.index, held, false, AsItIs);

  Remark(lease.index, held, !result.trouble().items().empty(),
         [&](uint8_t mark, uint32_t item) -> uint8_t {
           if (lease.superseded) return pb::ITEM_DONE;
           if ((mark & kLeased) == 0) return mark;
           const pb::ItemState state = StateAfter(result, item);
           if (state == pb::ITEM_NOT_STARTED) return uint8_t(mark >> kEarlierShift) | kWanted;
           return uint8_t(state | (state != pb::ITEM_DONE && result.again() ? kWanted : 0));
         });
  if (StateOf(lease.index) == pb::ITEM_DONE) return Complete(lease.index);

  // The output of an older attempt would now repeat that of the items which are done.
  if (result.trouble().items().find(char{pb::ITEM_DONE}) != std::string::npos) {
    for (const LeaseId lost : LostLeases(lease.index)) leases_.At(lost).whole = false;
  }

  // A loss was counted when it happened.
  const int change = int{IsAttempt(result.outcome())} - int{lease.lost};
  if (change == 0) return;
  Detail& detail = DetailOf(lease.index);
  detail.attempts += change;
  detail.setbacks = std::max(0, static_cast<int>(detail.setbacks) + change);
}

// No other attempt of a packet that is done can matter any more.
void Ledger::Complete(PacketIndex index) {
  Packet& packet = packets_[Raw(index)];
  if (!packet.detailed) return;
  const Detail& detail = History(index);
  for (const LeaseId lost : detail.lost) leases_.Erase(lost);
  if (packet.held) leases_.At(detail.latest).superseded = true;
  details_.erase(index);
  packet.detailed = false;
}

void Ledger::Lose(LeaseId id, bool again) {
  Lease& lease = leases_.At(id);
  Check(!std::exchange(lease.lost, true));
  const PacketIndex index = lease.index;
  if (lease.superseded) {
    Remark(index, false, false, AsItIs);
    return leases_.Erase(id);
  }
  Remark(index, false, false, [&](uint8_t mark, uint32_t) -> uint8_t {
    if ((mark & kLeased) == 0) return mark;
    return uint8_t((mark & ~kStateBits) | pb::ITEM_IN_DOUBT | (again ? kWanted : 0));
  });
  Detail& detail = DetailOf(index);
  detail.lost.push_back(id);
  ++detail.attempts;
  ++detail.setbacks;
}

void Ledger::Change(const pb::Changed& change) {
  if (change.token() != 0) change_tokens_.push_back(change.token());
  if (change.withdraw()) {
    // An item that waits for a retry is as good as not started: it is allowed to run again.
    for (uint32_t index = 0; index < packets(); ++index) {
      Remark(PacketIndex{index}, packets_[index].held, false,
             [](uint8_t mark, uint32_t) -> uint8_t { return (mark & kWanted) != 0 ? 0 : mark; });
    }
    reason_ = "what had not started was left to a later pass";
    return;
  }
  mode_ = change.mode();
  reason_ = change.reason();
  if (!change.retry_failed() && !change.retry_in_doubt()) return;
  // Only a packet with a history can have failed, and Remark adds no history to one that has it.
  for (auto& [index, detail] : details_) {
    if (IsHeld(index)) continue;
    Remark(index, false, false, [&](uint8_t mark, uint32_t) -> uint8_t {
      const bool retried = (StateIn(mark) == pb::ITEM_FAILED && change.retry_failed()) ||
                           (StateIn(mark) == pb::ITEM_IN_DOUBT && change.retry_in_doubt());
      return retried ? mark | kWanted : mark;
    });
    if (IsWaiting(index)) detail.setbacks = 0;
  }
}

pb::ItemState Ledger::StateOf(PacketIndex index, uint32_t item) const {
  return packets_[Raw(index)].mixed ? StateIn(History(index).marks.at(item)) : StateOf(index);
}

std::vector<uint32_t> Ledger::WantedItems(PacketIndex index) const {
  std::vector<uint32_t> items;
  if (!packets_[Raw(index)].mixed) return items;
  const std::vector<uint8_t>& marks = History(index).marks;
  for (uint32_t item = 0; item < marks.size(); ++item) {
    if ((marks[item] & kWanted) != 0) items.push_back(item);
  }
  return items;
}

bool Ledger::HasSeen(uint64_t change_token) const {
  return std::ranges::count(change_tokens_, change_token) != 0;
}

pb::RunState Ledger::State() const {
  if (mode_ == pb::MODE_PAUSED && waiting_ > 0) return pb::RUN_PAUSED;
  if (held_ > 0 || (mode_ == pb::MODE_GO && waiting_ > 0)) return pb::RUN_RUNNING;
  if (done_ == packets()) return pb::RUN_DONE;
  if (mode_ == pb::MODE_CANCELLED) return pb::RUN_CANCELLED;
  if (waiting_ == 0 && items_[pb::ITEM_IN_DOUBT] > 0) return pb::RUN_IN_DOUBT;
  if (waiting_ == 0 && items_[pb::ITEM_FAILED] > 0) return pb::RUN_FAILED;
  if (mode_ == pb::MODE_GO) return pb::RUN_DONE;  // But for what was withdrawn.
  if (mode_ <= pb::MODE_INTERRUPTED) return pb::RUN_INTERRUPTED;
  return mode_ == pb::MODE_REFUSED ? pb::RUN_REFUSED : pb::RUN_STOPPED;
}

void Ledger::Describe(pb::RunStatus& status) const {
  status.set_state(State());
  status.set_mode(mode_);
  status.set_reason(reason_);
  pb::Counts& counts = *status.mutable_counts();
  counts.set_done(items_[pb::ITEM_DONE]);
  counts.set_failed(items_[pb::ITEM_FAILED]);
  counts.set_in_doubt(items_[pb::ITEM_IN_DOUBT]);
  counts.set_not_started(items_[pb::ITEM_NOT_STARTED]);
  status.set_packets(packets());
  status.set_packets_done(done_);
  status.set_packets_waiting(waiting_);
  status.set_packets_held(held_);
  status.set_weight(weight_);
  status.set_weight_settled(waiting_ + held_ == 0 ? weight_
                                                  : std::clamp(weight_settled_, 0., weight_));
}

std::string_view StateName(pb::RunState state) {
  constexpr std::array<std::string_view, pb::RunState_ARRAYSIZE> kNames = {
      "running",     "paused",    "done",    "failed", "in_doubt",
      "interrupted", "cancelled", "stopped", "refused"};
  return pb::RunState_IsValid(state) ? kNames[state] : "unknown";
}

std::string_view StateName(pb::ItemState state) {
  constexpr std::array<std::string_view, 4> kNames = {"not_started", "done", "failed", "in_doubt"};
  return kNames.at(state);
}

}  // namespace ballast
