#include "broker/drafts.h"

namespace ballast {
namespace {

constexpr std::chrono::seconds kDraftSilence{60};  // Then its publisher is taken to be gone.

}  // namespace

void Drafts::OnPublished(const std::string& token, Instant now) {
  Draft& draft = drafts_[token];
  draft.published = now;
  draft.behind = true;
}

void Drafts::CatchUp(Instant now) {
  std::erase_if(drafts_,
                [&](const auto& entry) { return now - entry.second.published > kDraftSilence; });
  for (auto& [token, draft] : drafts_) {
    if (std::exchange(draft.behind, false)) journal_.ReadPlan(token, draft.ledger);
  }
}

Ledger Drafts::Take(const std::string& token) {
  auto draft = drafts_.extract(token);
  Ledger ledger = draft ? std::move(draft.mapped().ledger) : Ledger();
  journal_.ReadPlan(token, ledger);
  return ledger;
}

}  // namespace ballast
