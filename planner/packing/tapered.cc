// Automatic packing. Every packet costs a start of the program, and every mistake in the weights
// has to be evened out by the packets that come after it. So each round of packets takes most of
// the work that is left, and the last is small.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "planner/packing/cut.h"
#include "planner/packing/heaviest_first.h"
#include "planner/packing/lowest_first.h"

namespace ballast {
namespace {

// A round's packets fall evenly from `first` to `last`, as shares of one slot's work. Falling
// within a round gives the smaller packets to the slots that are late, and the first round falls as
// far as the others together, so that with true weights all slots end at once. The numbers come
// from simulating wrong weights and uneven hosts, on a program whose start takes 1% of the run.
struct TaperRound {
  double first;
  double last;
};
constexpr TaperRound kTaperRounds[] = {{0.895, 0.655}, {0.25, 0.10}, {0.092, 0.008}};

constexpr double kLeastItemCost = 0.01;  // Of the average item's.

constexpr double kStartupBudget = 0.005;  // Of the work, for starts that could be saved.
constexpr double kFinestRounds = 16;
constexpr double kCheapRounds = 4;  // Starts are cheap if the budget pays for this many a slot.

// A unit's share of the work. A key of weight 0 is not free: it still has to run.
class UnitShares {
 public:
  explicit UnitShares(const Units& units) : units_(units) {
    double weight = 0;
    double items = 0;
    for (uint32_t unit = 0; unit < units.size(); ++unit) {
      weight += units.weight(unit);
      items += units.items(unit);
    }
    least_ = weight > 1e-300 ? kLeastItemCost * weight / items : 1;
    for (uint32_t unit = 0; unit < units.size(); ++unit) total_ += Cost(unit);
  }

  double Of(uint32_t unit) const { return Cost(unit) / total_; }

 private:
  double Cost(uint32_t unit) const {
    return std::max(units_.weight(unit), least_ * units_.items(unit));
  }

  const Units& units_;
  double least_ = 0;
  double total_ = 0;
};

}  // namespace

std::vector<double> TaperedShares(uint32_t slots, double most) {
  std::vector<double> shares;
  double left = 1;
  for (; left * kTaperRounds[0].first > most * slots; left -= most * slots) {
    shares.insert(shares.end(), slots, most);
  }
  for (const auto [first, last] : kTaperRounds) {
    for (uint32_t slot = 0; slot < slots; ++slot) {
      shares.push_back(std::lerp(first, last, (slot + 0.5) / slots) * left / slots);
    }
  }
  return shares;
}

bool StartsAreCheap(uint32_t slots, double startup) {
  return startup * slots * kCheapRounds < kStartupBudget;
}

// Cheap starts buy many packets that fall evenly to nothing, which even out more and tell more
// about their keys. Where starts are dear, a last round that holds less work than it takes to start
// goes into the one before.
std::vector<double> SharesForStartup(uint32_t slots, double most, double startup) {
  const double affordable = std::max(startup / kStartupBudget, 1 / (kFinestRounds * slots));
  if (StartsAreCheap(slots, startup)) {
    const double count = std::ceil(std::max(1 / affordable, 2 / most));
    std::vector<double> shares(static_cast<size_t>(count));
    for (size_t at = 0; at < shares.size(); ++at) {
      shares[at] = 2 * (count - static_cast<double>(at) - 0.5) / (count * count);
    }
    return shares;
  }
  std::vector<double> shares = TaperedShares(slots, std::min(most, affordable));
  while (shares.size() >= 2 * size_t{slots}) {
    const auto last = shares.end() - slots;
    const double share = std::accumulate(last, shares.end(), 0.0) / slots;
    if (share >= startup || *(last - slots) + share > most) break;
    std::for_each(last - slots, last, [&](double& earlier) { earlier += share; });
    shares.erase(last, shares.end());
  }
  return shares;
}

// Each unit goes to the packet with the most room. So the heavy ones start at once, and the last
// packets are made of light ones.
Cut DealTapered(const Units& units, std::span<const uint32_t> heaviest_first,
                std::span<const double> shares) {
  const UnitShares unit_shares(units);
  std::vector<double> levels(shares.size());
  std::ranges::transform(shares, levels.begin(), std::negate());
  LowestFirst packets(levels);
  std::vector<uint32_t> packet_of(heaviest_first.size());
  std::ranges::transform(heaviest_first, packet_of.begin(),
                         [&](uint32_t unit) { return packets.Raise(unit_shares.Of(unit)); });
  return CutByAssignment(heaviest_first, packet_of, shares.size());
}

// Steps of the golden ratio spread any number of them evenly.
std::vector<uint32_t> HeaviestFirstScattered(const Units& units) {
  const uint64_t count = units.size();
  auto step = static_cast<uint64_t>(static_cast<double>(count) / std::numbers::phi);
  while (std::gcd(step, count) != 1) ++step;
  const auto scattered = [&](uint32_t place) { return uint32_t(place * step % count); };
  std::vector<uint32_t> order =
      HeaviestFirst(count, [&](uint32_t place) { return units.weight(scattered(place)); });
  std::ranges::transform(order, order.begin(), scattered);
  return order;
}

// A packet closes before a unit that would be more than half outside its share.
Cut CutTapered(const Units& units, std::vector<uint32_t> order, std::span<const double> shares) {
  const UnitShares unit_shares(units);
  Cut cut{.units = std::move(order)};
  double taken = 0;
  for (uint32_t place = 0; place < cut.units.size(); ++place) {
    const double share = unit_shares.Of(cut.units[place]);
    if (place > 0 && taken + share / 2 > shares[std::min(cut.size(), shares.size() - 1)]) {
      cut.ends.push_back(place);
      taken = 0;
    }
    taken += share;
  }
  cut.ends.push_back(uint32_t(cut.units.size()));
  return cut;
}

}  // namespace ballast
