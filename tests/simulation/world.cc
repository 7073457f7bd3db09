#include "tests/simulation/world.h"

#include <list>
#include <random>

#include "broker/broker.h"
#include "tests/simulation/checker.h"
#include "worker/session.h"

namespace ballast::simulation {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kLease{600};
constexpr milliseconds kStormLength{2000};
constexpr std::chrono::seconds kTimeToSettle{600};
// In memory, and shared by every connection for as long as one is open.
constexpr const char* kJournalName = "file:/simulation?vfs=memdb";

class World {
 public:
  explicit World(uint64_t seed) : random_(seed) {}

  Verdict Run() {
    StartBroker();
    for (uint32_t workers = Between(1, 4); workers > 0; --workers) StartWorker();
    for (uint32_t run = 1, runs = Between(1, 2); run <= runs; ++run) Submit(run);
    loss_percent_ = Between(0, 2) * Between(0, 10);
    for (uint32_t faults = Between(0, 8); faults > 0; --faults) {
      After(milliseconds(Between(0, uint32_t{kStormLength.count()})), [this] { Strike(); });
    }
    RunUntil(now_ + kStormLength + 3 * kLease, [] { return false; });
    loss_percent_ = 0;
    for (const auto& [run, chunks] : plans_) Control(run, pb::MODE_GO, false);
    RunUntil(now_ + kTimeToSettle, [this] { return IsQuiet(); });
    checker_.Require(IsQuiet(), "the runs never came to rest");
    for (const auto& [run, chunks] : plans_) Audit(run);
    verdict_.violations = checker_.violations();
    return verdict_;
  }

 private:
  struct Attempt {
    Task task;
    std::vector<uint32_t> items;
    pb::Payload payload;
    Instant end;
  };
  struct Worker {
    Session session;
    std::list<Attempt> attempts;
    Instant frozen_until;
    Instant cut_off_until;
    Instant wake = Instant::max();
  };

  uint32_t Between(uint32_t least, uint32_t most) {
    return least + uint32_t(random_() % (most - least + 1));
  }
  bool Chance(uint32_t percent) { return Between(0, 99) < percent; }
  Now Clocks() const {
    return {now_, uint64_t(now_.time_since_epoch() / std::chrono::microseconds(1))};
  }
  void After(Duration delay, std::function<void()> action) {
    events_.emplace(now_ + delay, std::move(action));
  }

  void RunUntil(Instant end, const std::function<bool()>& done) {
    while (!events_.empty() && events_.begin()->first <= end && !done()) {
      auto event = events_.extract(events_.begin());
      now_ = event.key();
      event.mapped()();
    }
  }

  bool IsQuiet() const {
    const auto rests = [](const auto& run) { return AtRest(run.second.ledger.State()); };
    const auto idles = [](const auto& worker) { return worker.second.session.holds_nothing(); };
    return broker_ && std::ranges::all_of(broker_->scheduler().runs(), rests) &&
           std::ranges::all_of(workers_, idles);
  }

  // ---- The network ----

  void Transmit(uint64_t worker, const std::function<void()>& deliver) {
    const auto found = workers_.find(worker);
    if (found == workers_.end() || now_ < found->second.cut_off_until || Chance(loss_percent_))
      return;
    After(milliseconds(Chance(loss_percent_) ? Between(1, 3 * kLease.count()) : 1), deliver);
    if (Chance(loss_percent_)) After(milliseconds(Between(1, 3 * kLease.count())), deliver);
  }

  // ---- The broker ----

  void StartBroker() {
    if (broker_) return;
    journal_.emplace(kJournalName, false);
    broker_.emplace(*journal_, BrokerOptions{.lease = kLease}, Clocks());
    WakeBroker(now_);
  }

  void CrashBroker() {
    if (!broker_) return;
    // Either what it has received is not yet durable, or what it has decided is not yet sent.
    if (Chance(50)) broker_->EndTurn(Clocks(), [](const std::string&, const pb::FromBroker&) {});
    broker_.reset();
    journal_.reset();
    broker_wake_ = Instant::max();
    ++verdict_.broker_crashes;
    After(milliseconds(Between(1, 2 * kLease.count())), [this] { StartBroker(); });
  }

  void WakeBroker(Instant when) {
    if (when >= broker_wake_) return;
    broker_wake_ = when;
    events_.emplace(std::max(when, now_), [this, when] {
      if (broker_ && broker_wake_ == when) Turn();
    });
  }

  void Turn() {
    broker_wake_ = Instant::max();
    WakeBroker(
        broker_->EndTurn(Clocks(), [this](const std::string& route, const pb::FromBroker& message) {
          checker_.Require(!message.has_refusal(), "refused: " + message.refusal());
          if (message.has_reply()) {
            reply_ = message.reply();
            return;
          }
          const uint64_t id = std::stoull(route);
          Transmit(id, [this, id, orders = message.orders()] { OnOrders(id, orders); });
        }));
  }

  // ---- The client ----

  pb::Reply Ask(const pb::Request& request) {
    pb::ToBroker message;
    message.set_version(kWireVersion);
    *message.mutable_request() = request;
    broker_->Receive("client", Role::kClient, message.SerializeAsString(), Clocks());
    Turn();
    checker_.Require(reply_.error().empty(), "a request failed: " + reply_.error());
    if (reply_.has_run()) checker_.OnStatus(reply_.run().status());
    return reply_;
  }

  void Submit(uint32_t run) {
    std::vector<std::string> keys;
    const uint32_t packets = Between(1, 24);
    const uint32_t most_items = Between(1, 3);
    for (uint32_t index = 0; index < packets; ++index) {
      if (index == 0 || Chance(20)) plans_[run].emplace_back().set_first(index);
      pb::Payload payload;
      for (uint32_t items = Between(1, most_items); items > 0; --items) {
        payload.add_keys(keys.emplace_back(fmt::format("{}/{}", run, keys.size())));
      }
      pb::Packet& packet = *plans_[run].back().add_packets();
      packet.set_number(index + 1);
      packet.set_items(payload.keys_size());
      packet.set_payload(payload.SerializeAsString());
    }
    pb::Request request;
    for (const pb::Chunk& chunk : plans_[run]) {
      request.mutable_publish()->set_token(std::to_string(run));
      request.mutable_publish()->set_first(chunk.first());
      request.mutable_publish()->set_chunk(chunk.SerializeAsString());
      Ask(request);
    }
    pb::RunDefinition& definition = *request.mutable_seal()->mutable_definition();
    definition.set_token(std::to_string(run));
    definition.mutable_plan()->set_packets(packets);
    definition.mutable_dispatch()->set_retries(Chance(50) ? 0 : Between(1, 2));
    definition.mutable_dispatch()->set_jobs(Chance(20) ? Between(1, 3) : 0);
    definition.mutable_dispatch()->set_max_failures(0);
    longest_ms_[RunId{run}] = Chance(40) ? 20 : Between(100, 1000);
    checker_.OnRun(run, keys, definition.dispatch().retries());
    Ask(request);
    Ask(request);
  }

  void Control(uint32_t run, pb::Mode mode, bool retry) {
    if (!broker_) return;
    pb::Request request;
    request.mutable_control()->set_run(run);
    pb::Changed& change = *request.mutable_control()->mutable_change();
    change.set_mode(mode);
    change.set_retry_failed(retry && Chance(70));
    change.set_retry_in_doubt(retry && Chance(70));
    change.set_token(random_() | 1);
    if (retry) checker_.OnUserRetry(run);
    Ask(request);
    After(milliseconds(Between(0, 300)), [this, request] {
      if (broker_ && loss_percent_ > 0) Ask(request);
    });
  }

  void Audit(uint32_t run) {
    pb::Request request;
    request.mutable_read_log()->set_run(run);
    request.mutable_read_log()->set_outputs(true);
    const pb::Feed feed = Ask(request).feed();
    checker_.OnStatus(feed.status());
    Ledger ledger;
    for (const pb::Chunk& chunk : plans_[run]) ledger.Add(chunk);
    for (const std::string& bytes : feed.pages()) {
      pb::Page page;
      Check(page.ParseFromString(bytes));
      for (const pb::Record& record : page.records()) {
        ledger.Apply(record);
        verdict_.lost_leases += record.lost().leases_size();
        verdict_.superseded_results +=
            std::ranges::count_if(record.finished().results(), &pb::Result::superseded);
      }
    }
    std::map<std::string, pb::ItemState> states;
    for (const pb::Chunk& chunk : plans_[run]) {
      for (const pb::Packet& packet : chunk.packets()) {
        pb::Payload payload;
        Check(payload.ParseFromString(packet.payload()));
        for (int item = 0; item < payload.keys_size(); ++item) {
          states[payload.keys(item)] = ledger.StateOf(PacketIndex{packet.number() - 1}, item);
        }
      }
    }
    std::string output;
    for (const std::string& part : feed.outputs()) output += part;
    checker_.OnRest(run, states, output);
  }

  // ---- The workers ----

  void StartWorker() {
    const uint64_t id = ++last_worker_;
    pb::Hello hello;
    hello.set_name(fmt::format("w{}", Between(1, 3)));
    hello.set_slots(Between(1, 3));
    hello.set_max_slots(8);
    workers_.emplace(id, Worker{.session = Session(WorkerId{id}, hello, now_)});
    Step(id);
  }

  void OnOrders(uint64_t id, pb::Orders orders) {
    const auto found = workers_.find(id);
    if (found == workers_.end()) return;
    if (now_ < found->second.frozen_until) {
      return After(found->second.frozen_until - now_, [this, id, orders] { OnOrders(id, orders); });
    }
    found->second.session.OnOrders(orders, now_);
    Step(id);
  }

  void Step(uint64_t id) {
    Worker& worker = workers_.at(id);
    Instant wake = worker.frozen_until;
    if (now_ >= worker.frozen_until) {
      worker.attempts.remove_if([&](Attempt& attempt) { return TryToEnd(id, attempt); });
      while (worker.session.CanTake()) Start(worker);
      while (pb::ToBroker* message = worker.session.NextMessage(now_)) {
        message->set_version(kWireVersion);
        Transmit(id, [this, id, frame = message->SerializeAsString()] {
          if (!broker_) return;
          broker_->Receive(std::to_string(id), Role::kWorker, frame, Clocks());
          WakeBroker(now_ + milliseconds(1));
        });
      }
      if (worker.session.holds_nothing()) checker_.OnAcknowledged(id);
      if (worker.session.gone()) return static_cast<void>(workers_.erase(id));
      wake = worker.session.deadline();
      for (const Attempt& attempt : worker.attempts) wake = std::min(wake, attempt.end);
    }
    if (wake >= worker.wake) return;
    worker.wake = wake;
    events_.emplace(std::max(wake, now_), [this, id, wake] {
      if (!workers_.contains(id) || workers_.at(id).wake != wake) return;
      workers_.at(id).wake = Instant::max();
      Step(id);
    });
  }

  void Start(Worker& worker) {
    Attempt& attempt = worker.attempts.emplace_back();
    Check(worker.session.Take(attempt.task));
    const pb::Grant& grant = attempt.task.grant;
    Check(attempt.payload.ParseFromString(grant.payload()));
    attempt.items.assign(grant.items().begin(), grant.items().end());
    for (int item = 0; grant.items().empty() && item < attempt.payload.keys_size(); ++item) {
      attempt.items.push_back(item);
    }
    for (const uint32_t item : attempt.items) checker_.OnStart(attempt.payload.keys(int(item)));
    attempt.end = now_ + milliseconds(Between(1, longest_ms_.at(attempt.task.run)));
  }

  bool TryToEnd(uint64_t id, Attempt& attempt) {
    if (now_ < attempt.end && !attempt.task.stop) return false;
    pb::Result result;
    result.set_runtime_us(uint64_t{longest_ms_.at(attempt.task.run)} * 500);
    std::string states(attempt.payload.keys_size(), pb::ITEM_NOT_STARTED);
    for (const uint32_t item : now_ < attempt.end ? std::vector<uint32_t>{} : attempt.items) {
      const std::string& key = attempt.payload.keys(int(item));
      const bool succeeds = Chance(90);
      checker_.OnEnd(key, succeeds, id);
      states[item] = succeeds ? pb::ITEM_DONE : pb::ITEM_FAILED;
      if (succeeds) *result.mutable_output() += key + "\n";
      if (!succeeds) result.set_outcome(pb::OUTCOME_FAILED);
    }
    if (result.outcome() == pb::OUTCOME_FAILED) result.mutable_trouble()->set_items(states);
    if (now_ < attempt.end) result.set_outcome(pb::OUTCOME_KILLED);
    workers_.at(id).session.Finish(attempt.task, result, now_);
    return true;
  }

  // ---- The faults ----

  void Strike() {
    const auto victim = std::next(workers_.begin(), Between(0, uint32_t(workers_.size() - 1)));
    const Instant until = now_ + milliseconds(Between(1, 2 * kLease.count()));
    const uint32_t run = Between(1, uint32_t(plans_.size()));
    switch (Between(0, 8)) {
      case 0:
      case 1:
        return CrashBroker();
      case 2:
        workers_.erase(victim);
        return StartWorker();
      case 3:
        victim->second.frozen_until = until;
        return;
      case 4:
      case 5:
        victim->second.cut_off_until = until;
        return;
      case 6:
        victim->second.session.Drain();
        Step(victim->first);
        return StartWorker();
      case 7:
        return Control(run, pb::Mode(Between(pb::MODE_PAUSED, pb::MODE_CANCELLED)), false);
      default:
        return Control(run, pb::MODE_GO, true);
    }
  }

  std::mt19937_64 random_;
  Instant now_ = Instant{} + std::chrono::hours(48);
  std::multimap<Instant, std::function<void()>> events_;
  uint32_t loss_percent_ = 0;
  Checker checker_;
  Verdict verdict_;

  Database disk_{kJournalName, false};
  std::optional<Journal> journal_;
  std::optional<Broker> broker_;
  Instant broker_wake_ = Instant::max();
  pb::Reply reply_;

  std::map<uint32_t, std::vector<pb::Chunk>> plans_;
  std::map<RunId, uint32_t> longest_ms_;
  std::map<uint64_t, Worker> workers_;
  uint64_t last_worker_ = 0;
};

}  // namespace

Verdict Simulate(uint64_t seed) { return World(seed).Run(); }

}  // namespace ballast::simulation
