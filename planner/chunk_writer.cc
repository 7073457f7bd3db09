#include "planner/chunk_writer.h"

#include <algorithm>

#include "planner/source/row_feed.h"

namespace ballast {
namespace {

constexpr uint64_t kBucketTargetBytes = 16 * kMiB;
constexpr size_t kPacketFramingBytes = 24;

// Its messages are cleared and filled again, so a packet allocates nothing.
class ChunkWriter {
 public:
  ChunkWriter(const pb::Job& job, const Worklist& worklist, const Packets& packets,
              const std::function<void(const pb::Chunk&)>& take)
      : worklist_(worklist),
        packets_(packets),
        take_(take),
        with_rows_(RowFormOf(job.execution()) != RowForm::kNone),
        with_ids_(!job.outbox().id().empty()) {
    if (job.delivery().keep_order()) Rank();
  }

  void Write(std::span<const uint32_t> order) {
    if (with_rows_ || with_ids_) {
      WriteWithRows(order);
    } else {
      for (const uint32_t packet : order) {
        StartPayload(packet);
        FinishPacket(packet);
      }
    }
    if (chunk_.packets_size() > 0) Flush();
  }

 private:
  void Rank() {
    std::vector<uint64_t> sorted(packets_.size());
    for (uint32_t packet = 0; packet < sorted.size(); ++packet) {
      sorted[packet] = uint64_t{packets_.earliest_item(packet)} << 32 | packet;
    }
    std::ranges::sort(sorted);
    ranks_.resize(sorted.size());
    for (uint32_t rank = 0; rank < sorted.size(); ++rank) ranks_[uint32_t(sorted[rank])] = rank;
  }

  // A bucket holds the rows of some packets that are published one after another.
  void WriteWithRows(std::span<const uint32_t> order) {
    const RowSpool& spool = worklist_.spool();
    std::vector<uint64_t> bucket_bytes;
    std::vector<uint32_t> bucket_starts;
    index_of_.resize(worklist_.items().size());
    place_in_packet_.resize(index_of_.size());
    for (uint32_t index = 0; index < order.size(); ++index) {
      if (bucket_bytes.empty() || bucket_bytes.back() >= kBucketTargetBytes) {
        bucket_bytes.push_back(0);
        bucket_starts.push_back(index);
      }
      packets_.ForEachItem(order[index], [&](uint32_t item) {
        index_of_[item] = index;
        bucket_bytes.back() += spool.bytes(item);
      });
    }
    bucket_starts.push_back(uint32_t(order.size()));
    const auto bucket_of = [&](uint32_t item) {
      return uint32_t(std::ranges::upper_bound(bucket_starts, index_of_[item]) -
                      bucket_starts.begin() - 1);
    };
    size_t bucket = 0;
    spool.ForEachBucket(bucket_bytes, bucket_of, [&](std::span<const SpooledRow> rows) {
      const uint32_t first = bucket_starts[bucket++];
      WriteBucket(first, order.subspan(first, bucket_starts[bucket] - first), rows);
    });
  }

  void WriteBucket(uint32_t first, std::span<const uint32_t> order,
                   std::span<const SpooledRow> rows) {
    std::vector<uint32_t> bin_of(rows.size());
    for (size_t row = 0; row < rows.size(); ++row) bin_of[row] = index_of_[rows[row].item] - first;
    std::vector<uint32_t> sorted;
    const std::vector<uint32_t> starts = SortIntoBins(bin_of, order.size(), sorted);
    for (size_t bin = 0; bin < order.size(); ++bin) {
      StartPayload(order[bin]);
      for (uint32_t place = 0; place < items_.size(); ++place)
        place_in_packet_[items_[place]] = place;
      for (uint32_t place = starts[bin]; place < starts[bin + 1]; ++place) {
        const SpooledRow& row = rows[sorted[place]];
        payload_.add_row_items(place_in_packet_[row.item]);
        if (with_rows_) payload_.add_rows()->assign(row.text);
        if (with_ids_) payload_.add_ids()->assign(row.id);
      }
      FinishPacket(order[bin]);
    }
  }

  void StartPayload(uint32_t packet) {
    const KeyTable& table = worklist_.items();
    packets_.ListItems(packet, items_);
    payload_.Clear();
    bool weighted = false;
    bool grouped = false;
    for (const uint32_t item : items_) {
      payload_.add_keys()->assign(table.key(item));
      weighted = weighted || table.weight(item) != 1;
      grouped = grouped || !worklist_.unit_name(worklist_.units().Of(item)).empty();
    }
    if (weighted && items_.size() > 1) {
      for (const uint32_t item : items_) payload_.add_weights(table.weight(item));
    }
    if (grouped) AddUnits();
  }

  void AddUnits() {
    // A unit is in one packet only, so the entries never need to be reset.
    unit_in_packet_.resize(worklist_.units().size(), kUnseen);
    uint32_t count = 0;
    for (const uint32_t item : items_) {
      const uint32_t unit = worklist_.units().Of(item);
      if (unit_in_packet_[unit] == kUnseen) {
        unit_in_packet_[unit] = count++;
        if (const std::string_view name = worklist_.unit_name(unit); !name.empty()) {
          pb::Group& group = *payload_.add_groups();
          group.set_unit(unit_in_packet_[unit]);
          group.mutable_name()->assign(name);
        }
      }
      payload_.add_units(unit_in_packet_[unit]);
    }
    if (count == items_.size()) payload_.clear_units();
  }

  void FinishPacket(uint32_t number) {
    pb::Packet& packet = *chunk_.add_packets();
    packet.set_number(number + 1);
    packet.set_items(uint32_t(items_.size()));
    packet.set_weight(packets_.weight(number));
    if (!ranks_.empty()) packet.set_rank(ranks_[number]);
    payload_.SerializeToString(packet.mutable_payload());
    chunk_bytes_ += packet.payload().size() + kPacketFramingBytes;
    if (chunk_bytes_ >= kChunkTargetBytes) Flush();
  }

  void Flush() {
    take_(chunk_);
    const uint32_t next = chunk_.first() + chunk_.packets_size();
    if (chunk_bytes_ > 2 * kChunkTargetBytes) {
      // Cleared strings keep their memory, and the next large payload lands in other ones.
      pb::Chunk().Swap(&chunk_);
      pb::Payload().Swap(&payload_);
    }
    chunk_.Clear();
    chunk_.set_first(next);
    chunk_bytes_ = 0;
  }

  static constexpr uint32_t kUnseen = UINT32_MAX;

  const Worklist& worklist_;
  const Packets& packets_;
  const std::function<void(const pb::Chunk&)>& take_;
  bool with_rows_;
  bool with_ids_;
  std::vector<uint32_t> ranks_;            // Per packet.
  std::vector<uint32_t> index_of_;         // Per item, its packet's place in publishing order.
  std::vector<uint32_t> place_in_packet_;  // Per item.
  std::vector<uint32_t> unit_in_packet_;   // Per unit.
  std::vector<uint32_t> items_;            // Of the packet at hand.
  pb::Payload payload_;
  pb::Chunk chunk_;
  size_t chunk_bytes_ = 0;
};

}  // namespace

void WriteChunks(const pb::Job& job, const Worklist& worklist, const Packets& packets,
                 std::span<const uint32_t> order,
                 const std::function<void(const pb::Chunk&)>& take) {
  ChunkWriter(job, worklist, packets, take).Write(order);
}

}  // namespace ballast
