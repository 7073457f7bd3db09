#pragma once

#include <cstdint>
#include <vector>

namespace ballast {

// Packets, each with a level that only rises. Ties go to the one with the fewest units, then to the
// first.
class LowestFirst {
 public:
  // The levels must come in rising order.
  explicit LowestFirst(const std::vector<double>& levels) {
    for (const double level : levels) heap_.push_back({level, heap_.size()});
  }

  // Raises the lowest packet by `amount`, and returns which it was.
  uint32_t Raise(double amount) {
    const Entry raised{heap_[0].level + amount, heap_[0].tie + (uint64_t{1} << 32)};
    size_t place = 0;
    for (size_t child = 1; child < heap_.size(); child = 2 * place + 1) {
      if (child + 1 < heap_.size() && heap_[child + 1].Below(heap_[child])) ++child;
      if (!heap_[child].Below(raised)) break;
      heap_[place] = heap_[child];
      place = child;
    }
    heap_[place] = raised;
    return uint32_t(raised.tie);
  }

 private:
  struct Entry {
    bool Below(const Entry& other) const {
      return level < other.level || (level == other.level && tie < other.tie);
    }
    double level;
    uint64_t tie;  // The count of units, and below it the packet.
  };
  std::vector<Entry> heap_;
};

}  // namespace ballast
