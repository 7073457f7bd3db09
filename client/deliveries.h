#pragma once

// Finds the output in a run's log. That of an attempt comes whole with its result; that of a lost
// attempt's done items comes when it is released.

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <string_view>
#include <vector>

#include "client/run_reader.h"

namespace ballast {

// Output of one packet: `bytes`, and then what is `stored`. One of the two is empty.
struct Delivery {
  struct Part {
    uint32_t first_item = 0;
    uint64_t size = 0;
    bool own = false;  // It belongs to that item alone.
  };

  PacketIndex index{};
  std::string_view bytes;
  StoredOutput stored;
  // They add up to the output. Empty for a packet of one item, for one stretch from item 0 on, and
  // where pages were skipped.
  std::vector<Part> parts;

  // The parts, joined wherever no other item's output can come between them.
  std::vector<Part> Stretches() const;
};

class Deliveries {
 public:
  using Visitor = std::function<void(const Delivery&)>;

  // `outputs` are the page's inline ones. Pages that are not notable may be skipped. A delivery may
  // have no bytes, if it has parts.
  void Take(const pb::Page& page, std::string_view outputs, const Visitor& visit);
  // After the whole log: what attempts that still run have made durable, by lease.
  void TakeRunning(const Visitor& visit);

 private:
  void Deliver(Delivery delivery, const pb::OutputParts& last_parts, const Visitor& visit);

  absl::flat_hash_map<uint64_t, Delivery> told_;  // By lease: since its last delivery.
};

}  // namespace ballast
