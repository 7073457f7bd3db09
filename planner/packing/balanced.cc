// Balanced packing: heaviest unit to the lightest packet, then exchanges between packets, then, for
// a few units, a search. Effort is counted in steps, not time, so that a plan is repeatable.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "planner/packing/cut.h"
#include "planner/packing/lowest_first.h"

namespace ballast {
namespace {

constexpr int64_t kBalanceSteps = 20'000'000;
constexpr int64_t kBalanceStepsPerUnit = 20;
constexpr size_t kMostSearchedUnits = 64;
constexpr double kLeastGain = 1e-12;  // Of a packet's weight. Less is a rounding error.

// Here a unit is its place among the weights, which fall.
class Balancer {
 public:
  Balancer(std::vector<double> weights, size_t packets, double goal)
      : weights_(std::move(weights)), goal_(goal), packet_of_(weights_.size()), loads_(packets) {
    LowestFirst lightest(loads_);
    for (size_t unit = 0; unit < weights_.size(); ++unit) {
      packet_of_[unit] = lightest.Raise(weights_[unit]);
      loads_[packet_of_[unit]] += weights_[unit];
    }
    heaviest_ = std::ranges::max(loads_);
    if (heaviest_ > goal_) Exchange();
    if (heaviest_ > goal_ && weights_.size() <= kMostSearchedUnits) {
      steps_ = kBalanceSteps;
      trial_ = packet_of_;
      std::ranges::fill(loads_, 0);
      Search(0, 0);
    }
  }

  const std::vector<uint32_t>& packet_of() const { return packet_of_; }

 private:
  static constexpr uint32_t kNoUnit = UINT32_MAX;
  struct Trade {
    uint32_t given = kNoUnit;
    uint32_t taken = kNoUnit;
    double gain = 0;  // By how much the heavier of the two packets gets lighter.
  };

  double WeightOf(uint32_t unit) const { return unit == kNoUnit ? 0 : weights_[unit]; }

  // Lightens the heaviest packet by a trade with the lightest one that has any to offer.
  void Exchange() {
    steps_ = kBalanceSteps + kBalanceStepsPerUnit * std::ssize(weights_);
    members_.resize(loads_.size());
    for (uint32_t unit = 0; unit < weights_.size(); ++unit)
      members_[packet_of_[unit]].push_back(unit);
    std::set<std::pair<double, uint32_t>> by_load;
    for (uint32_t packet = 0; packet < loads_.size(); ++packet)
      by_load.emplace(loads_[packet], packet);
    while (heaviest_ > goal_) {
      const uint32_t heavy = by_load.rbegin()->second;
      auto partner = by_load.begin();
      Trade trade;
      for (; steps_ > 0 && partner->second != heavy; ++partner) {
        trade = BestTrade(heavy, partner->second);
        if (trade.given != kNoUnit) break;
      }
      if (trade.given == kNoUnit) return;
      const uint32_t light = partner->second;
      for (const uint32_t packet : {heavy, light}) by_load.erase({loads_[packet], packet});
      Move(trade.given, light);
      if (trade.taken != kNoUnit) Move(trade.taken, heavy);
      for (const uint32_t packet : {heavy, light}) by_load.emplace(loads_[packet], packet);
      heaviest_ = by_load.rbegin()->first;
    }
  }

  // One unit for another or for none, whose difference is nearest to half that of the packets.
  Trade BestTrade(uint32_t heavy, uint32_t light) {
    const std::vector<uint32_t>& offers = members_[light];
    steps_ -= std::ssize(members_[heavy]) + std::ssize(offers);
    const double gap = loads_[heavy] - loads_[light];
    const auto offer = [&](size_t place) {
      return place < offers.size() ? offers[place] : kNoUnit;
    };
    Trade best{.gain = loads_[heavy] * kLeastGain};
    size_t place = 0;
    for (const uint32_t given : members_[heavy]) {
      while (place < offers.size() && weights_[offers[place]] > weights_[given] - gap / 2) ++place;
      for (const uint32_t taken : {offer(place), offer(place == 0 ? 0 : place - 1)}) {
        const double moved = weights_[given] - WeightOf(taken);
        const double gain = std::min(moved, gap - moved);
        if (gain > best.gain) best = {given, taken, gain};
      }
    }
    return best;
  }

  void Move(uint32_t unit, uint32_t to) {
    const uint32_t from = std::exchange(packet_of_[unit], to);
    members_[from].erase(std::ranges::lower_bound(members_[from], unit));
    members_[to].insert(std::ranges::lower_bound(members_[to], unit), unit);
    loads_[from] -= weights_[unit];
    loads_[to] += weights_[unit];
  }

  // Branch and bound over the units from `unit` on, with `used` packets not empty.
  void Search(size_t unit, size_t used) {
    if (weights_.size() - unit < loads_.size() - used) return;  // A packet would stay empty.
    if (unit == weights_.size()) {
      heaviest_ = std::ranges::max(loads_);
      packet_of_ = trial_;
      return;
    }
    for (uint32_t packet = 0; packet < std::min(used + 1, loads_.size()); ++packet) {
      steps_ -= std::ssize(loads_);
      const double limit = heaviest_ * (1 - kLeastGain);
      if (steps_ <= 0 || heaviest_ <= goal_ || std::ranges::max(loads_) >= limit) return;
      const double before = loads_[packet];
      const auto earlier = std::span(loads_).first(packet);
      const bool tried = packet < used && std::ranges::count(earlier, before) != 0;
      if (tried || before + weights_[unit] >= limit) continue;
      loads_[packet] += weights_[unit];
      trial_[unit] = packet;
      Search(unit + 1, std::max<size_t>(used, packet + 1));
      loads_[packet] = before;
    }
  }

  std::vector<double> weights_;
  double goal_;
  std::vector<uint32_t> packet_of_;
  std::vector<double> loads_;
  double heaviest_ = 0;
  int64_t steps_ = 0;                           // That are left.
  std::vector<std::vector<uint32_t>> members_;  // Per packet, heaviest first.
  std::vector<uint32_t> trial_;
};

std::vector<double> WeightsInOrder(const Units& units, std::span<const uint32_t> order) {
  std::vector<double> weights(order.size());
  std::ranges::transform(order, weights.begin(), [&](uint32_t unit) { return units.weight(unit); });
  return weights;
}

}  // namespace

// Besides the average: of the k × packets + 1 heaviest units, some packet holds k + 1.
double HeaviestPacketBound(const Units& units, std::span<const uint32_t> heaviest_first,
                           size_t packets) {
  std::vector<double> sums = WeightsInOrder(units, heaviest_first);
  const bool whole = std::ranges::all_of(sums, [](double one) { return one == std::floor(one); });
  sums.insert(sums.begin(), 0);
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  double bound = sums.back() / double(packets);
  for (size_t k = 0; k * packets < heaviest_first.size(); ++k) {
    bound = std::max(bound, sums[k * packets + 1] - sums[k * packets - k]);
  }
  return whole ? std::ceil(bound) : bound;
}

Cut Balance(const Units& units, std::span<const uint32_t> heaviest_first, size_t packets,
            double goal) {
  packets = std::min(packets, heaviest_first.size());
  const Balancer balancer(WeightsInOrder(units, heaviest_first), packets, goal);
  return CutByAssignment(heaviest_first, balancer.packet_of(), packets);
}

}  // namespace ballast
