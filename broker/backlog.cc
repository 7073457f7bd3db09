#include "broker/backlog.h"

#include <algorithm>

#include "common/limits.h"

namespace ballast {
namespace {

// Stands for the last worker where that is not known. No worker has this id.
constexpr WorkerId kNobody{UINT64_MAX};

// A queue can name a packet that a late result has settled meanwhile.
std::optional<PacketIndex> TakeWaiting(const Ledger& ledger, std::deque<PacketIndex>& queue) {
  while (!queue.empty()) {
    const PacketIndex index = queue.front();
    queue.pop_front();
    if (ledger.IsWaiting(index)) return index;
  }
  return std::nullopt;
}

}  // namespace

void Backlog::Rebuild(const Ledger& ledger) {
  *this = {};
  for (uint32_t at = 0; at < ledger.packets(); ++at) {
    const PacketIndex index{at};
    if (ledger.IsWaiting(index) && ledger.Attempts(index) > 0) Enqueue(ledger, index, kNobody);
  }
}

void Backlog::Requeue(const Ledger& ledger, PacketIndex index, WorkerId last, Instant now) {
  if (!ledger.IsWaiting(index)) return;
  const uint32_t setbacks = ledger.Setbacks(index);
  if (ledger.Attempts(index) == 0) {
    cursor_ = std::min(cursor_, Raw(index));
  } else if (setbacks == 0) {
    Enqueue(ledger, index, last);
  } else {
    const Duration pause = kFirstBackOff * (1 << std::min(setbacks - 1, 20U));
    backing_off_.emplace(now + std::min<Duration>(pause, kMaxBackOff), std::pair(index, last));
  }
}

// When a user retries after one loss, the likely cause is a crash of the whole machine, and running
// every packet that it held alone would be slow for nothing.
void Backlog::Enqueue(const Ledger& ledger, PacketIndex index, WorkerId last) {
  const size_t losses = ledger.LostLeases(index).size();
  const bool suspect = losses > 1 || (losses == 1 && ledger.Setbacks(index) > 0);
  (suspect ? suspects_ : retries_[last]).push_back(index);
}

Instant Backlog::Advance(const Ledger& ledger, Instant now) {
  for (auto next = backing_off_.begin(); next != backing_off_.end();
       next = backing_off_.erase(next)) {
    if (next->first > now) return next->first;
    Enqueue(ledger, next->second.first, next->second.second);
  }
  return Instant::max();
}

std::optional<PacketIndex> Backlog::TakeFresh(const Ledger& ledger) {
  while (cursor_ < ledger.packets()) {
    const PacketIndex index{cursor_++};
    if (ledger.IsWaiting(index) && ledger.Attempts(index) == 0) return index;
  }
  return std::nullopt;
}

std::optional<PacketIndex> Backlog::TakeRetry(const Ledger& ledger, WorkerId unless_last) {
  for (auto queue = retries_.begin(); queue != retries_.end();) {
    if (queue->first == unless_last) {
      ++queue;
    } else if (const auto index = TakeWaiting(ledger, queue->second)) {
      return index;
    } else {
      queue = retries_.erase(queue);
    }
  }
  return std::nullopt;
}

std::optional<PacketIndex> Backlog::TakeSuspect(const Ledger& ledger) {
  return TakeWaiting(ledger, suspects_);
}

}  // namespace ballast
