#include "cli/stored_run.h"

#include "broker/empty_journal.h"
#include "cli/attendant.h"
#include "cli/local_broker.h"
#include "cli/place.h"
#include "common/ledger.h"
#include "common/text.h"

namespace ballast {
namespace {

[[noreturn]] void FailWithoutRun(std::string_view run, std::string_view where) {
  if (run.empty()) Fail("there is no run {}", where);
  Fail("there is no run {} {}: `ballast status` lists them", Quoted(run), where);
}

}  // namespace

StoredRun::StoredRun() = default;
StoredRun::~StoredRun() = default;

StoredRun::StoredRun(const Arguments& arguments, Use use) {
  const std::string& wanted = arguments.operand;
  if (const std::optional<Access> fleet = FleetAccess(arguments)) {
    access_ = *fleet;
    client_ = std::make_unique<Client>(access_);
    std::optional<pb::Run> run = client_->Find(wanted);
    if (!run) FailWithoutRun(wanted, "at " + access_.address);
    run_ = std::move(*run);
    // The latest run of a chain is its last step, but people mean the chain.
    if (wanted.empty() && run_.status().chain() != 0) {
      run_ = client_->Find(std::to_string(run_.status().chain())).value_or(run_);
    }
    return;
  }
  const LocalState state(StateFolder(arguments));
  const std::optional<uint32_t> id = ParseRunId(wanted);
  const bool by_name = !id && !wanted.empty();
  for (const RunFolder& folder : id ? std::vector{state.Folder(*id)} : state.Folders()) {
    if (by_name) {
      std::optional<pb::RunStatus> status = folder.ReadCard();
      if (!status) status = LocalStatus(folder);
      if (!status || status->name() != wanted) continue;
    }
    if (wanted.empty()) {
      const uint32_t chain = LocalStatus(folder).value_or(pb::RunStatus()).chain();
      if (chain != 0 && Open(state.Folder(chain), use)) return;
    }
    if (Open(folder, use)) return;
  }
  FailWithoutRun(wanted, "in " + state.folder().native());
}

std::unique_ptr<StoredRun> StoredRun::InFolder(const RunFolder& folder, Use use) {
  std::unique_ptr<StoredRun> stored(new StoredRun);
  return stored->Open(folder, use) ? std::move(stored) : nullptr;
}

bool StoredRun::Open(const RunFolder& folder, Use use) {
  client_.reset();
  broker_.reset();
  if (!folder.HasJournal()) return false;
  std::optional<Descriptor> claim = use == Use::kChange ? folder.Claim() : std::nullopt;
  owned_elsewhere_ = use == Use::kChange ? !claim : use == Use::kStatus && folder.IsClaimed();
  try {
    broker_ = claim              ? LocalBroker::ToWrite(folder, std::move(*claim))
              : owned_elsewhere_ ? LocalBroker::OfOwner(folder)
                                 : LocalBroker::ToRead(folder);
    access_ = broker_->access();
    client_ = broker_->Connect();
    std::optional<pb::Run> run = client_->Find("");
    if (run) run_ = std::move(*run);
    return run.has_value();
  } catch (const LocalBroker::OwnerGone&) {
    return Open(folder, use);
  } catch (const EmptyJournal&) {
    return false;
  }
}

void StoredRun::Change(pb::Changed change) {
  if (change.token() == 0) change.set_token(RandomId());
  pb::Request request;
  request.mutable_control()->set_run(run_.status().id());
  *request.mutable_control()->mutable_change() = std::move(change);
  Ask(request, [] {});
}

void StoredRun::Settle(pb::Settlement settlement, const Arguments& arguments) {
  settlement.set_token(RandomId());
  pb::Request request;
  request.mutable_settle()->set_run(run_.status().id());
  *request.mutable_settle()->mutable_settlement() = std::move(settlement);
  Ask(request, [&] { RaiseLocalEvent(arguments, run_.definition(), run_.status()); });
}

void StoredRun::Ask(const pb::Request& request, const std::function<void()>& before_card) {
  try {
    run_ = client_->Call(request).run();
    if (!broker_ || owned_elsewhere_) return;
    before_card();
    broker_->folder().WriteCard(run_.status());
  } catch (const LocalBroker::OwnerGone&) {
    // This very change may have ended it, before it could answer.
    if (!Open(RunFolder(broker_->folder()), Use::kChange)) throw;
    Ask(request, before_card);
  }
}

std::optional<pb::RunStatus> LocalStatus(const RunFolder& folder) {
  std::optional<pb::RunStatus> card = folder.ReadCard();
  // The card of a format 1 journal says less than the journal.
  if (card && AtRest(card->state()) && card->has_file_owed()) return card;
  const auto stored = StoredRun::InFolder(folder, StoredRun::Use::kStatus);
  if (!stored) return std::nullopt;
  return stored->run().status();
}

}  // namespace ballast
