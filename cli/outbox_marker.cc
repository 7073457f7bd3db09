#include "cli/outbox_marker.h"

#include <future>
#include <thread>

#include "client/run_reader.h"
#include "client/run_text.h"
#include "common/limits.h"
#include "common/text.h"
#include "planner/source/database_lost.h"

namespace ballast {
namespace {

// Does a chore every kMarkInterval, with a client of its own, until it is destroyed.
class MarkingThread {
 public:
  MarkingThread(const Access& access, uint32_t run, std::function<void(Client&)> chore,
                std::exception_ptr& failure)
      : thread_([this, &access, run, chore = std::move(chore), &failure] {
          if (AwaitEnd(kMarkInterval)) return;
          try {
            Client client(access);
            client.set_patience(kMaxSpan);  // The follower decides when the broker is gone.
            client.set_waiting_hook([this](Duration) {
              if (AwaitEnd({})) throw Ended();
            });
            Repeat(client, run, chore, failure);
          } catch (const Ended&) {
            return;
          } catch (const std::exception&) {
            if (!failure) failure = std::current_exception();
          }
        }) {}

  ~MarkingThread() {
    end_.set_value();
    thread_.join();
  }

 private:
  struct Ended {};

  bool AwaitEnd(Duration most) const { return ended_.wait_for(most) == std::future_status::ready; }

  void Repeat(Client& client, uint32_t run, const std::function<void(Client&)>& chore,
              std::exception_ptr& failure) const {
    try {
      do {
        chore(client);
      } while (!AwaitEnd(kMarkInterval));
    } catch (const Error&) {
      failure = std::current_exception();
      pb::Changed change;
      change.set_mode(pb::MODE_INTERRUPTED);
      client.Change(run, change);
    }
  }

  std::promise<void> end_;
  std::future<void> ended_ = end_.get_future();
  std::thread thread_;
};

std::string WithRemedy(const Error& failed_mark, const pb::RunStatus& pass) {
  return fmt::format("{}; the next pass marks what {} has done, and does not send it again",
                     failed_mark.what(), RunLabel(pass));
}

}  // namespace

bool HoldsNoRowsButSkipped(const pb::RunStatus& pass) {
  return AtRest(pass.state()) && pass.packets_waiting() == 0 &&
         pass.counts().failed() + pass.counts().in_doubt() == 0;
}

PassMarker::PassMarker(Outbox& outbox, Console& console, pb::Run run)
    : outbox_(outbox), console_(console), run_(std::move(run)), marking_(status().marking()) {}

void PassMarker::CatchUp(Client& client) {
  if (!ledger_) {
    PassLedger ledger;
    RunReader(client, run_).ForEachChunk([&](const pb::Chunk& chunk) { ledger.Add(chunk); });
    ledger_ = std::move(ledger);
  }
  do {
    pb::Request read;
    read.mutable_read_log()->set_run(status().id());
    read.mutable_read_log()->set_after(pages_read_);
    MarkFeed(client.Call(std::move(read)).feed());
    if (pages_read_ >= status().pages() && HoldsNoRowsButSkipped(status()) &&
        (status().counts().skipped() == 0 || skipped_are_gone_)) {
      marking_.clear_outbox();
    }
    if (marking_.SerializeAsString() == status().marking().SerializeAsString()) continue;
    pb::Request store;
    store.mutable_delivered()->set_run(status().id());
    *store.mutable_delivered()->mutable_marking() = marking_;
    client.Call(std::move(store));
    *run_.mutable_status()->mutable_marking() = marking_;
  } while (pages_read_ < status().pages());
}

// A broker hands out only the pages that are durable.
void PassMarker::MarkFeed(const pb::Feed& feed) {
  *run_.mutable_status() = feed.status();
  // The pass may have been found before the lock was taken, while another still marked it.
  if (status().marking().pages() > marking_.pages()) marking_ = status().marking();
  std::vector<std::string> ids;
  ForEachPageOf(feed, [&](const pb::Page& page, std::string_view) {
    std::vector<std::string> done = ledger_->Apply(page);
    if (pages_read_++ >= marking_.pages()) std::ranges::move(done, std::back_inserter(ids));
  });
  if (ids.empty()) return;
  const Instant start = Clock::now();
  size_t missed = 0;
  try {
    missed = outbox_.Mark(std::move(ids));
  } catch (const DatabaseLost& lost) {
    throw DatabaseLost(WithRemedy(lost, status()), ExitCode::kUnfinished);
  } catch (const Error& error) {
    throw Error(WithRemedy(error, status()), ExitCode::kUnfinished);
  }
  marking_.set_pages(pages_read_);
  marking_.set_seconds(marking_.seconds() +
                       std::chrono::duration<double>(Clock::now() - start).count());
  if (missed == 0 || std::exchange(warned_, true)) return;
  console_.Say(
      fmt::format("--mark changed no row for {} of {}; unless they were marked already, "
                  "they will be sent again",
                  Counted(missed, "id"), RunLabel(status())));
}

FollowEnd PassMarker::MarkDuring(Client& client, const Access& access,
                                 const std::function<FollowEnd()>& follow) {
  std::exception_ptr failure;
  FollowEnd end;
  {
    const MarkingThread thread(
        access, status().id(),
        [this](Client& own) {
          outbox_.CheckLock();
          CatchUp(own);
        },
        failure);
    end = follow();
  }
  if (failure) std::rethrow_exception(failure);
  CatchUp(client);
  *end.status.mutable_marking() = marking_;
  return end;
}

}  // namespace ballast
