#include "planner/outbox/pass_ledger.h"

#include "common/error.h"

namespace ballast {

void PassLedger::Add(const pb::Chunk& chunk) {
  ledger_.Add(chunk);
  for (const pb::Packet& packet : chunk.packets()) {
    pb::Payload payload;
    if (!payload.ParseFromString(packet.payload()) ||
        payload.ids_size() != payload.row_items_size()) {
      throw Error("the run's stored plan is damaged", ExitCode::kUnfinished);
    }
    payload.clear_rows();
    for (const std::string& id : payload.ids()) ++rows_left_[id];
    payloads_.push_back(payload);  // A copy, since cleared rows keep their memory.
  }
}

std::vector<std::string> PassLedger::Apply(const pb::Page& page) {
  std::vector<std::string> done;
  for (const pb::Record& record : page.records()) {
    ledger_.Apply(record);
    for (const pb::Result& result : record.finished().results()) {
      TakeDone(PacketIndex{result.index()}, done);
    }
    if (!record.progress().done().empty()) TakeDone(PacketIndex{record.progress().index()}, done);
    for (const pb::Settlement::Items& named : record.settlement().packets()) {
      TakeDone(PacketIndex{named.index()}, done);
    }
  }
  return done;
}

void PassLedger::TakeDone(PacketIndex index, std::vector<std::string>& done) {
  pb::Payload& payload = payloads_.at(Raw(index));
  for (int row = 0; row < payload.ids_size(); ++row) {
    if (payload.ids(row).empty()) continue;
    if (ledger_.StateOf(index, payload.row_items(row)) != pb::ITEM_DONE) continue;
    std::string id = std::exchange(*payload.mutable_ids(row), {});
    if (--rows_left_.at(id) > 0) continue;
    rows_left_.erase(id);
    done.push_back(std::move(id));
  }
  if (ledger_.StateOf(index) == pb::ITEM_DONE) pb::Payload().Swap(&payload);
}

Hold PassLedger::HeldBack(const pb::Selection& selection) const {
  Hold hold;
  for (uint32_t index = 0; index < payloads_.size(); ++index) {
    const pb::Payload& payload = payloads_[index];
    const auto unit_of = [&](int item) {
      return payload.units().empty() ? uint32_t(item) : payload.units(item);
    };
    absl::flat_hash_set<uint32_t> units;
    for (int row = 0; row < payload.ids_size(); ++row) {
      const uint32_t item = payload.row_items(row);
      const pb::ItemState state = ledger_.StateOf(PacketIndex{index}, item);
      if (state == pb::ITEM_SKIPPED) hold.skipped_ids.insert(payload.ids(row));
      if (state != pb::ITEM_FAILED && state != pb::ITEM_IN_DOUBT) continue;
      hold.ids.insert(payload.ids(row));
      units.insert(unit_of(int(item)));
    }
    for (int item = 0; item < payload.keys_size(); ++item) {
      if (units.contains(unit_of(item))) hold.keys.insert(payload.keys(item));
    }
    for (const pb::Group& group : payload.groups()) {
      if (!units.contains(group.unit())) continue;
      if (!selection.group().empty()) hold.groups.insert(group.name());
      if (!selection.parent().empty()) hold.keys.insert(group.name());
    }
  }
  return hold;
}

}  // namespace ballast
