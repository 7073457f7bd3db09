#pragma once

// The state of every item of a run: the plan, with the log folded over it. The broker keeps one for
// each live run and rebuilds it after a restart; reports, `keys` and marking read through one too.

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/huge_vector.h"
#include "common/ids.h"
#include "common/lease_table.h"
#include "common/run_status.h"
#include "schemas/log.pb.h"
#include "schemas/plan.pb.h"

namespace ballast {

class Ledger {
 public:
  struct Lease {
    WorkerId worker;
    PacketIndex index;
    bool lost;        // Its worker went silent.
    bool superseded;  // The packet has been granted again, or is done.
    bool whole;       // It covers every item that was not done.
  };

  // Chunks come in order, and before any record.
  void Add(const pb::Chunk& chunk);

  void Apply(const pb::Record& record);

  // The parts of Apply, for the broker, which decides between one step and the next.
  LeaseId Grant(PacketIndex index, WorkerId worker);
  void Finish(const pb::Result& result);
  void Lose(LeaseId id, bool again);
  void Change(const pb::Changed& change);

  // Open leases: granted, and without a result so far.
  const LeaseTable<Lease>& leases() const { return leases_; }
  const Lease* Find(LeaseId id) const { return leases_.Find(id); }
  LeaseId next_lease() const { return LeaseId{next_lease_}; }

  uint32_t packets() const { return static_cast<uint32_t>(packets_.size()); }
  uint32_t Items(PacketIndex index) const { return packets_[Raw(index)].items; }
  pb::ItemState StateOf(PacketIndex index, uint32_t item) const;
  // The gravest state among its items: in doubt, failed, not started, done.
  pb::ItemState StateOf(PacketIndex index) const { return StateIn(packets_[Raw(index)].mark); }
  bool IsWaiting(PacketIndex index) const {
    return !IsHeld(index) && (packets_[Raw(index)].mark & kWanted) != 0;
  }
  bool IsHeld(PacketIndex index) const { return packets_[Raw(index)].held; }
  // The items that the next attempt must run. Empty: all.
  std::vector<uint32_t> WantedItems(PacketIndex index) const;
  // Attempts that failed or were lost since the run began, or since `resume --retry`.
  uint32_t Setbacks(PacketIndex index) const { return History(index).setbacks; }
  uint32_t Attempts(PacketIndex index) const { return History(index).attempts; }
  // Its open leases that were lost.
  std::span<const LeaseId> LostLeases(PacketIndex index) const { return History(index).lost; }
  // Known only for a packet that has had an attempt before.
  LeaseId LatestLease(PacketIndex index) const { return History(index).latest; }
  // Whether this outcome of an open lease would change no state.
  bool IsSuperseded(const Lease& lease, pb::Outcome outcome) const;
  uint64_t items_done() const { return items_[pb::ITEM_DONE]; }
  bool NothingRan() const {
    return items_done() + items_[pb::ITEM_FAILED] + items_[pb::ITEM_IN_DOUBT] == 0;
  }

  uint32_t waiting() const { return waiting_; }
  uint32_t held() const { return held_; }
  pb::Mode mode() const { return mode_; }
  const std::string& reason() const { return reason_; }
  bool HasSeen(uint64_t change_token) const;
  pb::RunState State() const;
  // Fills in the state, the mode, the counts and the weights.
  void Describe(pb::RunStatus& status) const;

 private:
  // An item's mark: its state, what is to become of it, and its state when it was last granted.
  static constexpr uint8_t kStateBits = 0b11;
  static constexpr uint8_t kWanted = 0b100;   // Queued for an attempt.
  static constexpr uint8_t kLeased = 0b1000;  // Part of the packet's latest lease.
  static constexpr int kEarlierShift = 4;

  // Twelve bytes for each packet. The few that have a history also have a Detail.
  struct Packet {
    float weight;
    uint32_t items;
    uint8_t mark;  // Of all its items alike, unless `mixed`.
    bool mixed = false;
    bool held = false;
    bool detailed = false;
  };
  struct Detail {
    std::vector<uint8_t> marks;  // Per item, if the packet is mixed.
    LeaseId latest{};
    std::vector<LeaseId> lost;  // Open leases that were lost.
    uint32_t attempts = 0;
    uint32_t setbacks = 0;
  };
  static const Detail kNoHistory;

  static pb::ItemState StateIn(uint8_t mark) { return pb::ItemState(mark & kStateBits); }
  static uint8_t Summary(const std::vector<uint8_t>& marks);
  Detail& DetailOf(PacketIndex index);
  const Detail& History(PacketIndex index) const {
    return packets_[Raw(index)].detailed ? details_.at(index) : kNoHistory;
  }
  void Tally(PacketIndex index, int sign);
  template <typename Rule>
  void Remark(PacketIndex index, bool held, bool per_item, Rule rule);
  void Complete(PacketIndex index);

  HugeVector<Packet> packets_;
  absl::flat_hash_map<PacketIndex, Detail> details_;
  LeaseTable<Lease> leases_;
  std::vector<uint64_t> change_tokens_;
  uint64_t next_lease_ = 1;
  uint64_t items_[pb::ItemState_ARRAYSIZE] = {};
  uint32_t waiting_ = 0;
  uint32_t held_ = 0;
  uint32_t done_ = 0;
  double weight_ = 0;
  double weight_settled_ = 0;
  pb::Mode mode_ = pb::MODE_GO;
  std::string reason_;
};

// Whether the program was started.
inline bool IsAttempt(pb::Outcome outcome) { return outcome < pb::OUTCOME_RETURNED; }

// "done", "in_doubt" and so on, as JSON spells them.
std::string_view StateName(pb::RunState state);
std::string_view StateName(pb::ItemState state);

}  // namespace ballast
