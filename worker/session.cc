#include "worker/session.h"

#include <algorithm>

#include "common/limits.h"

namespace ballast {
namespace {

constexpr int kSilentHeartbeats = 4;
constexpr size_t kEntryBytes = 32;  // About what a plain result or a gate event takes on the wire.

void SetGateEvent(pb::GateEvent* event, const Task& task, pb::Gate gate) {
  event->set_lease(task.grant.lease());
  event->set_gate(gate);
}

}  // namespace

Session::Session(WorkerId worker, pb::Hello hello, Instant now)
    : worker_(worker), identity_(std::move(hello)) {
  Reopen(now);
}

// ---- Orders ----

bool Session::OnOrders(pb::Orders& orders, Instant now) {
  if (orders.session() != session_) return false;
  if (orders.rejoin()) {
    epoch_ = orders.epoch();
    const bool dropped = AdoptJournal(orders.journal());
    Reopen(now);
    return dropped;
  }
  if (orders.epoch() != epoch_ || orders.sequence() <= received_) return false;
  if (orders.sequence() != received_ + 1) {
    Reopen(now);
    return false;
  }
  ++received_;
  heard_ = now;
  bool alert = AdoptJournal(orders.journal());
  if (orders.heartbeat_ms() != 0) {
    heartbeat_ = std::chrono::milliseconds(orders.heartbeat_ms());
    heartbeat_due_ = now + heartbeat_;
  }
  Forget(orders.acknowledged());
  if (goodbye_ != 0) return alert;  // The broker takes back whatever crossed our goodbye.
  if (orders.drain()) Drain();
  for (pb::RunOrders& run : *orders.mutable_runs()) alert |= Apply(run, now);
  CloseIdleRuns();
  return alert;
}

// Another journal numbers its runs and leases afresh, so nothing that we hold means anything to it.
bool Session::AdoptJournal(uint64_t journal) {
  if (journal == 0) return false;
  const uint64_t before = std::exchange(journal_, journal);
  if (before == 0 || before == journal) return false;
  for (auto& [id, run] : runs_) {
    for (Task* task : run.running) task->stop = task->dropped = true;
  }
  runs_.clear();
  outbox_.clear();
  sent_ = held_ = piece_bytes_ = 0;
  ++closures_;
  return true;
}

void Session::Forget(uint64_t acknowledged) {
  acknowledged_ = std::max(acknowledged_, acknowledged);
  for (; sent_ > 0 && outbox_.front()->report().sequence() <= acknowledged_; --sent_) {
    for (const pb::RunReport& run : outbox_.front()->report().runs()) {
      held_ -= run.results_size();
      for (const pb::Piece& piece : run.pieces()) piece_bytes_ -= piece.data().size();
    }
    outbox_.pop_front();
  }
}

Session::Run* Session::Find(const pb::RunOrders& orders) {
  const RunId id{orders.run()};
  if (orders.has_brief()) {
    Run& run = runs_[id];
    if (!run.brief || run.brief->token() != orders.brief().token()) {
      run.brief = std::make_shared<const pb::RunBrief>(orders.brief());
    }
    run.closed = false;
  }
  const auto found = runs_.find(id);
  return found == runs_.end() ? nullptr : &found->second;
}

bool Session::Apply(pb::RunOrders& orders, Instant now) {
  const RunId id{orders.run()};
  held_ += orders.grants_size();
  Run* run = Find(orders);
  if (run == nullptr) {
    for (const pb::Grant& grant : orders.grants()) GiveBack(id, grant.lease());
    return false;
  }
  if (orders.recall()) GiveBackQueue(id, *run);
  bool alert = !orders.stops().empty() && Stop(id, *run, orders);
  if (orders.width() != 0) run->width = orders.width();
  if (!orders.grants().empty()) {
    for (pb::Grant& grant : *orders.mutable_grants()) {
      run->queue.push_back({grant.lease(),
                            grant.number(),
                            grant.attempt(),
                            std::move(*grant.mutable_payload()),
                            {grant.items().begin(), grant.items().end()}});
    }
    run->stock = run->queue.size();
    run->closed = false;
    if (draining_) GiveBackQueue(id, *run);
  }
  for (const pb::GateEvent& pass : orders.passes()) {
    for (Task* task : run->running) {
      if (task->grant.lease() != pass.lease() || task->asked != pass.gate()) continue;
      if (pass.gate() != pb::GATE_CALL) task->inside = pass.gate();
      task->asked.reset();
      alert = true;
    }
  }
  run->held_until = std::max(run->held_until, now + std::chrono::milliseconds(orders.hold_ms()));
  run->closed |= orders.closed();
  return alert;
}

bool Session::Stop(RunId id, Run& run, const pb::RunOrders& orders) {
  std::vector<uint64_t> leases(orders.stops().begin(), orders.stops().end());
  std::ranges::sort(leases);
  std::erase_if(run.queue, [&](const Queued& grant) {
    const bool stopped = std::ranges::binary_search(leases, grant.lease);
    if (stopped) GiveBack(id, grant.lease);
    return stopped;
  });
  bool alert = false;
  for (Task* task : run.running) {
    if (std::ranges::binary_search(leases, task->grant.lease())) alert = task->stop = true;
  }
  return alert;
}

void Session::GiveBack(RunId id, uint64_t lease) {
  pb::Result* result = Draft(id, kEntryBytes).add_results();
  result->set_lease(lease);
  result->set_outcome(pb::OUTCOME_RETURNED);
  Hurry();
}

void Session::GiveBackQueue(RunId id, Run& run) {
  for (const Queued& grant : run.queue) GiveBack(id, grant.lease);
  run.queue.clear();
}

void Session::CloseIdleRuns() {
  closures_ += std::erase_if(runs_, [](const auto& entry) {
    const Run& run = entry.second;
    return run.closed && run.queue.empty() && run.running.empty();
  });
}

void Session::Drain() {
  if (std::exchange(draining_, true)) return;
  for (auto& [id, run] : runs_) GiveBackQueue(id, run);
  Draft(0);
  Hurry();
}

// ---- Tasks ----

bool Session::CanTake() const {
  return std::ranges::any_of(runs_, [](const auto& entry) { return entry.second.CanStart(); });
}

bool Session::Take(Task& task) {
  auto next = runs_.upper_bound(last_taken_);
  for (size_t tried = 0; tried < runs_.size(); ++tried, ++next) {
    if (next == runs_.end()) next = runs_.begin();
    auto& [id, run] = *next;
    if (!run.CanStart()) continue;
    task.run = last_taken_ = id;
    if (task.brief != run.brief) task.brief = run.brief;
    Queued& grant = run.queue.front();
    task.grant.set_lease(grant.lease);
    task.grant.set_number(grant.number);
    task.grant.set_attempt(grant.attempt);
    task.grant.mutable_payload()->swap(grant.payload);
    task.grant.mutable_items()->Assign(grant.items.begin(), grant.items.end());
    task.stop = task.dropped = false;
    task.asked = task.inside = std::nullopt;
    run.queue.pop_front();
    run.running.push_back(&task);
    return true;
  }
  return false;
}

void Session::Finish(Task& task, const pb::Result& result, Instant now) {
  if (task.dropped) return;
  Run& run = runs_.at(task.run);
  std::erase(run.running, &task);
  const pb::Outcome outcome = result.outcome();
  const size_t bytes = result.has_trouble()
                           ? result.ByteSizeLong()
                           : kEntryBytes + result.output().size() + result.stderr_tail().size();
  pb::Result& kept = *Draft(task.run, bytes).add_results();
  kept.MergeFrom(result);
  kept.set_lease(task.grant.lease());

  // While plenty is queued a result can wait for company, and the broker syncs less often.
  const bool plenty = 2 * run.queue.size() > run.stock;
  if (outcome != pb::OUTCOME_DONE || !plenty) Hurry();
  report_due_ = std::min(report_due_, now + kMaxReportDelay);

  if (outcome == pb::OUTCOME_DONE) {
    run.failures_in_a_row = 0;
  } else if (outcome == pb::OUTCOME_CANNOT_START ||
             (outcome != pb::OUTCOME_RETURNED && ++run.failures_in_a_row >= kFailuresInARow)) {
    GiveBackQueue(task.run, run);
  }
  if (run.closed && run.running.empty()) CloseIdleRuns();
}

bool Session::HasRoomForPiece() const { return piece_bytes_ < kPieceWindowBytes; }

void Session::AddPiece(const Task& task, uint64_t offset, std::string data) {
  if (task.dropped) return;
  piece_bytes_ += data.size();
  pb::Piece* piece = Draft(task.run, data.size()).add_pieces();
  piece->set_lease(task.grant.lease());
  piece->set_offset(offset);
  piece->set_data(std::move(data));
  Hurry();
}

void Session::Ask(Task& task, pb::Gate gate) {
  if (task.dropped || std::ranges::count(task.brief->gates(), gate) == 0) return;
  task.asked = gate;
  SetGateEvent(Draft(task.run, kEntryBytes).add_asks(), task, gate);
  Hurry();
}

void Session::Leave(Task& task) {
  if (task.dropped || !task.inside) return;
  SetGateEvent(Draft(task.run, kEntryBytes).add_leaves(), task, *task.inside);
  task.inside.reset();
  Hurry();
}

void Session::Hold(const Task& task, Duration span, Instant now) {
  if (task.dropped) return;
  Run& run = runs_.at(task.run);
  run.held_until = std::max(run.held_until, now + span);
  const auto millis = std::chrono::ceil<std::chrono::milliseconds>(run.held_until - now);
  Draft(task.run, kEntryBytes).set_hold_ms(static_cast<uint32_t>(millis.count()));
  Hurry();
}

Instant Session::HeldUntil(const Task& task) const {
  return task.dropped ? Instant() : runs_.at(task.run).held_until;
}

uint32_t Session::width() const {
  uint32_t sum = 0;
  for (const auto& [id, run] : runs_) sum += run.width;
  return sum;
}

size_t Session::queued() const {
  size_t sum = 0;
  for (const auto& [id, run] : runs_) sum += run.queue.size();
  return sum;
}

// ---- Reports ----

pb::Report& Session::Draft(size_t bytes) {
  if (sent_ == outbox_.size() || draft_bytes_ >= kMessageTargetBytes) {
    outbox_.emplace_back();
    draft_bytes_ = 0;
  }
  draft_bytes_ += bytes;
  if (draft_bytes_ >= kMessageTargetBytes) Hurry();
  return *outbox_.back()->mutable_report();
}

pb::RunReport& Session::Draft(RunId run, size_t bytes) {
  pb::Report& report = Draft(bytes);
  for (pb::RunReport& part : *report.mutable_runs()) {
    if (part.run() == Raw(run)) return part;
  }
  pb::RunReport& part = *report.add_runs();
  part.set_run(Raw(run));
  return part;
}

void Session::Reopen(Instant now) {
  ++session_;
  sequence_ = received_ = acknowledged_ = goodbye_ = sent_ = 0;
  heard_ = now;
  // Results and pieces go again as they are. Gates are told afresh, from where each task stands.
  std::erase_if(outbox_, [](const auto& sent) { return sent->report().runs().empty(); });
  for (const auto& message : outbox_) {
    for (pb::RunReport& part : *message->mutable_report()->mutable_runs()) {
      part.clear_asks();
      part.clear_leaves();
      part.clear_hold_ms();
    }
  }
  draft_bytes_ = kMessageTargetBytes;
  for (auto& [id, run] : runs_) {
    run.closed = true;  // Until it is briefed again: we may have missed its end.
    for (const Task* task : run.running) {
      if (task->asked) SetGateEvent(Draft(id, kEntryBytes).add_asks(), *task, *task->asked);
    }
  }
  CloseIdleRuns();
  report_due_ = outbox_.empty() ? Instant::max() : Instant::min();
}

void Session::WriteHello() {
  hello_.Clear();
  pb::Report& report = *hello_.mutable_report();
  pb::Hello& hello = *report.mutable_hello() = identity_;
  hello.set_journal(journal_);
  std::map<uint32_t, std::vector<uint64_t>> holdings;
  for (const auto& [id, run] : runs_) {
    pb::RunReport part;
    part.set_run(Raw(id));
    for (const Queued& grant : run.queue) holdings[Raw(id)].push_back(grant.lease);
    for (const Task* task : run.running) {
      holdings[Raw(id)].push_back(task->grant.lease());
      if (task->inside) SetGateEvent(part.add_inside(), *task, *task->inside);
    }
    if (!part.inside().empty()) *report.add_runs() = std::move(part);
  }
  for (const auto& message : outbox_) {
    for (const pb::RunReport& part : message->report().runs()) {
      for (const pb::Result& result : part.results())
        holdings[part.run()].push_back(result.lease());
    }
  }
  for (auto& [run, leases] : holdings) {
    std::ranges::sort(leases);
    pb::Hello::Holding& holding = *hello.add_holdings();
    holding.set_run(run);
    holding.mutable_leases()->Add(leases.begin(), leases.end());
  }
}

pb::ToBroker* Session::Stamp(pb::ToBroker& message, Instant now) {
  pb::Report& report = *message.mutable_report();
  report.set_worker(Raw(worker_));
  report.set_epoch(epoch_);
  report.set_session(session_);
  report.set_sequence(++sequence_);
  report.set_draining(draining_);
  report.set_heartbeat(report.goodbye() || (connected() && now >= heartbeat_due_));
  if (report.heartbeat()) heartbeat_due_ = now + heartbeat_;
  return &message;
}

pb::ToBroker* Session::NextMessage(Instant now) {
  if (now >= heard_ + kSilentHeartbeats * heartbeat_) Reopen(now);
  if (sequence_ == 0) {
    WriteHello();
    return Stamp(hello_, now);
  }
  if (goodbye_ != 0) return nullptr;
  if (draining_ && holds_nothing()) {
    hello_.Clear();
    hello_.mutable_report()->set_goodbye(true);
    goodbye_ = sequence_ + 1;
    return Stamp(hello_, now);
  }
  // Results wait for the answer to the hello, or copies would pile up while no broker listens.
  if (!connected() || now < std::min(report_due_, heartbeat_due_)) return nullptr;
  if (sent_ == outbox_.size()) Draft(0);
  pb::ToBroker& message = *outbox_[sent_++];
  report_due_ = sent_ == outbox_.size() ? Instant::max() : Instant::min();
  for (auto& [id, run] : runs_) run.stock = run.queue.size();
  return Stamp(message, now);
}

Instant Session::deadline() const {
  const Instant silence = heard_ + kSilentHeartbeats * heartbeat_;
  if (sequence_ == 0 || (goodbye_ == 0 && draining_ && holds_nothing())) return heard_;
  if (!connected() || goodbye_ != 0) return silence;
  return std::max(heard_, std::min({silence, report_due_, heartbeat_due_}));
}

}  // namespace ballast
