#include "broker/scheduler.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "common/error.h"
#include "common/text.h"

namespace ballast {
namespace {

// A result that does not fit its packet tells us only that something ran.
void Sanitize(pb::Result& result, uint32_t packet_items) {
  if (result.outcome() == pb::OUTCOME_DONE && !result.has_trouble()) return;
  const std::string& items = result.trouble().items();
  const auto valid = [](char state) { return pb::ItemState_IsValid(state); };
  if (pb::Outcome_IsValid(result.outcome()) &&
      (items.empty() || (items.size() == packet_items && std::ranges::all_of(items, valid)))) {
    return;
  }
  result.set_outcome(pb::OUTCOME_KILLED);
  result.mutable_trouble()->clear_items();
  result.mutable_trouble()->set_error("the worker sent a malformed result");
}

}  // namespace

pb::Record& Scheduler::Record(const LiveRun& run) { return *effects_.pages[run.id]->add_records(); }

pb::Record* Scheduler::LastRecord(const LiveRun& run) {
  auto& records = *effects_.pages[run.id]->mutable_records();
  return records.empty() ? nullptr : &*records.rbegin();
}

Effects::SeatOrders& Scheduler::OrdersFor(WorkerId worker, RunId run) {
  return effects_.orders[worker][run];
}

const LiveRun* Scheduler::Find(RunId id) const {
  const auto found = runs_.find(id);
  return found == runs_.end() ? nullptr : &found->second;
}

Seat& Scheduler::SeatOf(LiveRun& run, Member& worker) {
  return run.seats.try_emplace(worker.id, Seat{.worker = &worker}).first->second;
}

void Scheduler::FleetChanged() {
  loads_changed_ = true;
  for (auto& [id, run] : runs_) run.seats_changed = true;
}

void Scheduler::Open(RunId id, pb::RunDefinition definition, Ledger ledger, Instant now) {
  LiveRun& run =
      runs_.emplace(id, LiveRun(id, std::move(definition), std::move(ledger))).first->second;
  run.served = now;
  run.ledger.leases().ForEach([&](LeaseId lease_id, const Ledger::Lease& lease) {
    if (lease.lost) return run.lost[lease.worker].push_back(lease_id);
    Member& worker =
        workers_.try_emplace(lease.worker, Member{.id = lease.worker, .heard = now}).first->second;
    Seat& seat = SeatOf(run, worker);
    seat.leases.Add(lease_id, now);
    run.SetWidth(seat, seat.width + 1);
  });
}

void Scheduler::Close(RunId id) {
  LiveRun& run = runs_.at(id);
  for (auto& [worker, seat] : run.seats) {
    run.SetWidth(seat, 0);
    Offer(*seat.worker);
  }
  runs_.erase(id);
}

void Scheduler::OnChange(RunId id, const pb::Changed& change, Instant now) {
  LiveRun& run = runs_.at(id);
  if (run.ledger.HasSeen(change.token())) return;
  const bool going = change.mode() == pb::MODE_GO && !change.withdraw();
  const bool retries = change.retry_failed() || change.retry_in_doubt();
  const bool restarts = going && (retries || run.ledger.mode() != pb::MODE_GO);
  if (!going && AtRest(run.ledger.State()) != change.withdraw()) return;
  run.ledger.Change(change);
  *Record(run).mutable_changed() = change;
  for (auto& [worker, seat] : run.seats) Enforce(run, seat);
  if (!restarts) return;
  run.backlog.Rebuild(run.ledger);
  run.failures = 0;
  run.served = now;
  run.seats_changed = true;
  for (auto& [worker, seat] : run.seats) {
    seat.cannot_start.clear();
    seat.has_failed = false;
  }
}

// Tells a worker what the run's mode means for the packets that it holds.
void Scheduler::Enforce(LiveRun& run, Seat& seat) {
  if (run.ledger.mode() == pb::MODE_GO || seat.leases.empty()) return;
  pb::RunOrders& orders = OrdersFor(seat.worker->id, run.id).orders;
  orders.set_recall(true);
  if (run.ledger.mode() != pb::MODE_CANCELLED) return;
  seat.leases.ForEach([&](LeaseId lease, Instant) { orders.add_stops(Raw(lease)); });
  std::ranges::sort(*orders.mutable_stops());
}

bool Scheduler::OnHello(WorkerId id, const pb::Hello& hello, Instant now) {
  if (workers_.size() >= kMaxWorkers && !workers_.contains(id)) return false;
  Member& worker = workers_.try_emplace(id, Member{.id = id}).first->second;
  worker.profile = hello;
  worker.profile.clear_holdings();
  if (hello.pools().empty()) worker.profile.add_pools()->set_name(std::string(kDefaultPool));
  worker.profile.set_load(hello.load() > 0 ? std::min(hello.load(), kMaxLoad) : 1);
  worker.load = worker.profile.load();
  worker.heard = now;
  if (!std::exchange(worker.present, true)) {
    const std::string text = fmt::format("worker {} joined", Printable(hello.name()));
    effects_.notices.push_back({Effects::Notice::kJoined, id, hello.name(), text});
  }
  FleetChanged();

  std::map<RunId, pb::Hello::Holding> holdings;
  for (const auto& holding : hello.holdings()) holdings[RunId{holding.run()}].MergeFrom(holding);
  for (auto& [run_id, run] : runs_) Reconcile(run, worker, holdings[run_id], now);
  for (const auto& [run_id, holding] : holdings) {
    if (!runs_.contains(run_id)) *OrdersFor(id, run_id).orders.mutable_stops() = holding.leases();
  }
  return true;
}

// Squares the ledger with what a worker says it holds.
void Scheduler::Reconcile(LiveRun& run, Member& worker, const pb::Hello::Holding& holding,
                          Instant now) {
  const absl::flat_hash_set<uint64_t> held(holding.leases().begin(), holding.leases().end());
  std::vector<LeaseId> never_received;
  if (auto lost = run.lost.extract(worker.id)) never_received = std::move(lost.mapped());
  if (held.empty() && never_received.empty() && !run.seats.contains(worker.id)) return;

  Seat& seat = SeatOf(run, worker);
  seat.leases.ForEach([&](LeaseId id, Instant) { never_received.push_back(id); });
  std::erase_if(never_received, [&](LeaseId id) { return held.contains(Raw(id)); });
  seat.briefed = seat.recalled = false;
  run.gates.Forget(worker.id);
  std::ranges::sort(never_received);
  for (const LeaseId id : never_received) {
    pb::Result result;
    result.set_lease(Raw(id));
    result.set_outcome(pb::OUTCOME_RETURNED);
    OnResult(run, seat, result, now);
  }
  for (const uint64_t id : holding.leases()) {
    const Ledger::Lease* lease = run.ledger.Find(LeaseId{id});
    const bool its_own = lease != nullptr && lease->worker == worker.id;
    if (its_own) seat.leases.Add(LeaseId{id}, now);
    if (!its_own || run.ledger.StateOf(lease->index) == pb::ITEM_DONE) {
      OrdersFor(worker.id, run.id).orders.add_stops(id);
    }
  }
  // How many of them run is not known here, so count the most that can. It is soon exact again.
  const size_t most = std::max({worker.Slots(), worker.Slots(run.factor), 1U});
  run.SetWidth(seat, static_cast<uint32_t>(std::min(seat.leases.size(), most)));
  Enforce(run, seat);
}

void Scheduler::OnReport(WorkerId id, const pb::Report& report, Instant now) {
  Member& worker = workers_.at(id);
  worker.heard = now;
  if (report.draining() && !std::exchange(worker.draining, true)) FleetChanged();
  for (const pb::RunReport& part : report.runs()) {
    const auto run = runs_.find(RunId{part.run()});
    if (run != runs_.end()) OnRunReport(run->second, worker, part, now);
  }
  if (!report.runs().empty()) Offer(worker);
  if (!report.goodbye()) return;
  // Grants that crossed the goodbye on the wire never started.
  for (auto& [run_id, run] : runs_) Reconcile(run, worker, {}, now);
  const std::string& name = worker.profile.name();
  effects_.notices.push_back(
      {Effects::Notice::kLeft, id, name, fmt::format("worker {} left", Printable(name))});
  Remove(worker);
}

void Scheduler::OnRunReport(LiveRun& run, Member& worker, const pb::RunReport& report,
                            Instant now) {
  const auto found = run.seats.find(worker.id);
  if (found == run.seats.end()) return;
  Seat& seat = found->second;
  const auto valid = [&](const pb::GateEvent& event) {
    return pb::Gate_IsValid(event.gate()) && run.gates.IsUsed(event.gate());
  };
  for (const pb::GateEvent& event : report.inside()) {
    if (valid(event)) run.gates.Enter(event.gate(), LeaseId{event.lease()}, worker.id);
  }
  for (const pb::GateEvent& event : report.leaves()) {
    if (valid(event)) run.gates.Leave(event.gate(), LeaseId{event.lease()});
  }
  for (const pb::GateEvent& event : report.asks()) {
    if (valid(event)) run.gates.Ask(event.gate(), LeaseId{event.lease()}, worker.id);
  }
  for (const pb::Result& result : report.results()) OnResult(run, seat, result, now);
  run.SetWidth(seat, static_cast<uint32_t>(std::min<size_t>(seat.width, seat.leases.size())));
  if (!seat.HoldsAhead()) seat.recalled = false;
  run.stirred.push_back(worker.id);
  if (report.hold_ms() == 0) return;
  run.gates.HoldCalls(now + std::chrono::milliseconds(report.hold_ms()));
  for (const auto& [id, other] : run.seats) {
    if (!other.briefed && other.leases.empty()) continue;
    pb::RunOrders& orders = OrdersFor(id, run.id).orders;
    orders.set_hold_ms(std::max(orders.hold_ms(), report.hold_ms()));
  }
}

void Scheduler::OnResult(LiveRun& run, Seat& seat, const pb::Result& reported, Instant now) {
  const LeaseId id{reported.lease()};
  seat.leases.Erase(id);
  if (seat.alone == id) seat.alone = {};
  run.gates.Forget(id);
  const Ledger::Lease* lease = run.ledger.Find(id);
  if (lease == nullptr || lease->worker != seat.worker->id) return;  // A repeat, or too late.

  pb::Record* last = LastRecord(run);
  pb::Record& record = last != nullptr && last->has_finished() ? *last : Record(run);
  pb::Result& result = *record.mutable_finished()->add_results();
  result.MergeFrom(reported);
  const PacketIndex index = lease->index;
  Sanitize(result, run.ledger.Items(index));
  result.set_index(Raw(index));
  result.set_superseded(run.ledger.IsSuperseded(*lease, result.outcome()));
  const bool setback = IsAttempt(result.outcome()) && result.outcome() != pb::OUTCOME_DONE;
  const uint32_t setbacks = run.ledger.Setbacks(index) + (lease->lost ? 0 : 1);
  result.set_again(setback && !result.superseded() &&
                   std::max(setbacks, 1U) <= run.dispatch().retries());
  if (result.has_trouble()) result.set_worker_name(seat.worker->profile.name());
  const bool has_rivals = !run.ledger.LostLeases(index).empty();
  if (has_rivals && result.outcome() == pb::OUTCOME_DONE && !result.superseded() && lease->whole) {
    StopRivals(run, index, id);
  }
  run.ledger.Finish(result);
  run.backlog.Requeue(run.ledger, index, seat.worker->id, now);
  if (!result.superseded()) Judge(run, seat, result, now);
}

void Scheduler::StopRivals(LiveRun& run, PacketIndex index, LeaseId winner) {
  std::vector<LeaseId> rivals(run.ledger.LostLeases(index).begin(),
                              run.ledger.LostLeases(index).end());
  rivals.push_back(run.ledger.LatestLease(index));
  for (const LeaseId rival : rivals) {
    const Ledger::Lease* lease = run.ledger.Find(rival);
    if (rival == winner || lease == nullptr) continue;
    OrdersFor(lease->worker, run.id).orders.add_stops(Raw(rival));
  }
}

void Scheduler::Remove(Member& worker) {
  const WorkerId id = worker.id;
  for (auto& [run_id, run] : runs_) {
    const auto seat = run.seats.find(id);
    if (seat == run.seats.end()) continue;
    run.SetWidth(seat->second, 0);
    run.gates.Forget(id);
    run.seats.erase(seat);
    std::erase(run.ring, id);
    std::erase(run.stirred, id);
    std::erase(run.failing, id);
  }
  workers_.erase(id);
  FleetChanged();
}

bool Scheduler::Drain(std::string_view name) {
  bool drained = false;
  for (auto& [id, worker] : workers_) {
    if (!worker.present || worker.profile.name() != name) continue;
    drained = worker.draining = true;
    effects_.orders.try_emplace(id);  // Even empty orders say that it is to drain.
  }
  FleetChanged();
  return drained;
}

void Scheduler::Describe(const LiveRun& run, pb::RunStatus& status) const {
  run.ledger.Describe(status);
  status.set_packets_running(std::min(run.in_use, run.ledger.held()));
  status.set_slots(run.slots);
  status.set_load_factor(run.factor.factor);
  status.set_overdue_attempts(run.overdue);
  if (run.ledger.mode() == pb::MODE_GO) status.set_reason(WhyWaiting(run));
}

pb::WorkerStatus Scheduler::Describe(const Member& worker, Instant now) const {
  pb::WorkerStatus status;
  status.set_name(worker.profile.name());
  status.set_host(worker.profile.host());
  status.set_load(worker.load);
  status.set_running(worker.in_use);
  for (const pb::Hello::Pool& pool : worker.profile.pools()) status.add_pools(pool.name());
  bool benched = false;
  for (const auto& [id, run] : runs_) {
    const auto seat = run.seats.find(worker.id);
    if (seat == run.seats.end() || AtRest(run.ledger.State())) continue;
    status.set_slots(std::max(status.slots(), worker.Slots(run.factor)));
    benched |= seat->second.benched_until > now;
  }
  if (status.slots() == 0) status.set_slots(worker.Slots());
  status.set_state(worker.draining ? "draining" : benched ? "benched" : "ready");
  return status;
}

pb::Capacity Scheduler::Survey(const pb::Dispatch& dispatch, const pb::Execution& execution) const {
  std::vector<const Member*> serving;
  pb::Capacity capacity;
  for (const auto& [id, worker] : workers_) {
    if (worker.draining || !worker.Serves(dispatch, execution)) continue;
    serving.push_back(&worker);
    capacity.set_load(capacity.load() + worker.load);
  }
  const LoadFactor factor = ComputeLoadFactor(dispatch, capacity.load());
  uint32_t slots = 0;
  for (const Member* worker : serving) slots += worker->SlotsInPool(factor, PoolOf(dispatch));
  capacity.set_slots(std::min(slots, factor.most_attempts));
  capacity.set_workers(static_cast<uint32_t>(serving.size()));
  return capacity;
}

}  // namespace ballast
