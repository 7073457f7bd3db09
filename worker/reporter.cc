#include "worker/reporter.h"

namespace ballast {

void Reporter::Begin() {
  has_claims_ = false;
  ticks_ = 0;
  uploaded_ = 0;
  draft_.reset();
}

void Reporter::Show(Instant now) {
  if (!session_.IsWatched(task_, now)) return;
  for (pb::Glimpse& glimpse : tally_.TakeGlimpses(std::exchange(task_.has_new_watcher, false))) {
    session_.Show(task_, std::move(glimpse));
  }
}

void Reporter::Tick(Instant now) {
  if (task_.dropped) return;
  Show(now);
  if (++ticks_ * kTick >= kProgressInterval) Draft(now);
}

Reporter::Leave Reporter::AskToCall(size_t call, bool may_yield, Instant now) {
  if (task_.stop || session_.MustYield(task_, may_yield)) return Leave::kRefused;
  if (!std::exchange(has_claims_, true)) {
    task_.claims = Claims(plan_.calls(), task_.grant.must_claim(), now);
  }
  task_.claims.Reach(call);
  const auto is_granted = [&] { return task_.claims.AllowsCurrent() && !tally_.IsFull(); };
  if (is_granted()) return Leave::kGranted;
  Draft(now);
  return is_granted() ? Leave::kGranted : Leave::kPending;
}

// The claim starts at the current call, so it must go with the states of all earlier ones.
void Reporter::Draft(Instant now) {
  if (draft_ || task_.telling) return;
  pb::Progress progress;
  const Tally::News news = tally_.TakeProgress(progress);
  if (news == Tally::News::kEnded) return;
  const std::optional<size_t> end = has_claims_ ? task_.claims.Ask(now) : std::nullopt;
  if (end) {
    const auto items = plan_.ItemsOf(task_.claims.current(), *end);
    progress.mutable_claim()->mutable_items()->Add(items.begin(), items.end());
  } else if (news == Tally::News::kNone) {
    return;
  }
  progress.set_slot(slot_);
  ticks_ = 0;
  draft_ = std::move(progress);
  SendDraft();
}

void Reporter::SendUpTo(uint64_t end) {
  while (uploaded_ < end && session_.HasRoomForPiece()) {
    std::string piece = tally_.Piece(uploaded_, end);
    const uint64_t offset = std::exchange(uploaded_, uploaded_ + piece.size());
    session_.AddPiece(task_, offset, std::move(piece));
  }
}

void Reporter::SendDraft() {
  if (!draft_) return;
  SendUpTo(draft_->stored_output());
  if (uploaded_ >= draft_->stored_output()) session_.Tell(task_, *std::exchange(draft_, {}));
}

bool Reporter::SendPiece() {
  SendUpTo(std::min(tally_.output_size(), uploaded_ + kPieceBytes));
  SendDraft();
  return uploaded_ == tally_.output_size();
}

}  // namespace ballast
