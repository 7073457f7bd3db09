#include "planner/packing/cut.h"

#include <algorithm>

namespace ballast {
namespace {

// Ten weights of 0.1 must reach a limit of 1.
constexpr double kRoundingSlack = 1e-12;

// sums[i] is the weight of the first i units.
std::vector<double> RunningWeights(const Units& units, std::span<const uint32_t> order) {
  std::vector<double> sums(order.size() + 1);
  for (size_t i = 0; i < order.size(); ++i) sums[i + 1] = sums[i] + units.weight(order[i]);
  if (sums.back() > 0) return sums;
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = double(i);
  return sums;
}

// Entry k is the earliest place from which k stretches of at most `most` reach the end.
std::vector<size_t> EarliestStarts(const std::vector<double>& sums, size_t packets, double most) {
  std::vector<size_t> starts = {sums.size() - 1};
  while (starts.size() <= packets) {
    const auto end = sums.begin() + ptrdiff_t(starts.back());
    const auto too_far = [&](double sum) { return *end - sum > most; };
    starts.push_back(std::partition_point(sums.begin(), end, too_far) - sums.begin());
  }
  return starts;
}

double LightestHeaviestStretch(const std::vector<double>& sums, size_t packets) {
  double low = 0;
  double high = sums.back();
  while (high - low > high * kRoundingSlack) {
    const double middle = (low + high) / 2;
    (EarliestStarts(sums, packets, middle).back() == 0 ? high : low) = middle;
  }
  return high;
}

}  // namespace

Cut CutByAssignment(std::span<const uint32_t> order, std::span<const uint32_t> packet_of,
                    size_t packets) {
  Cut cut;
  cut.ends = SortIntoBins(packet_of, packets, cut.units);
  cut.ends.erase(std::unique(cut.ends.begin(), cut.ends.end()), cut.ends.end());
  cut.ends.erase(cut.ends.begin());
  for (uint32_t& place : cut.units) place = order[place];
  return cut;
}

void ApplyLimits(Cut& cut, const Units& units, uint64_t items, double weight) {
  std::vector<uint32_t> ends;
  uint32_t place = 0;
  for (const uint32_t end : cut.ends) {
    while (place < end) {
      uint64_t items_taken = 0;
      long double weight_taken = 0;
      do {
        items_taken += units.items(cut.units[place]);
        weight_taken += units.weight(cut.units[place]);
      } while (++place < end && (items == 0 || items_taken < items) &&
               (weight == 0 || weight_taken < weight * (1 - kRoundingSlack)));
      ends.push_back(place);
    }
  }
  cut.ends = std::move(ends);
}

// Each end is as near to an even share of what is left as the best heaviest stretch allows.
Cut CutEvenly(const Units& units, std::vector<uint32_t> order, size_t packets) {
  packets = std::min(packets, order.size());
  const std::vector<double> sums = RunningWeights(units, order);
  const double most = LightestHeaviestStretch(sums, packets);
  const std::vector<size_t> earliest = EarliestStarts(sums, packets, most);
  Cut cut{.units = std::move(order)};
  size_t start = 0;
  for (size_t left = packets; left > 0; --left) {
    const double even = sums[start] + (sums.back() - sums[start]) / double(left);
    size_t end = std::max(start + 1, earliest[left - 1]);
    while (end + left <= cut.units.size() && sums[end + 1] - sums[start] <= most &&
           sums[end] + sums[end + 1] < 2 * even) {
      ++end;
    }
    cut.ends.push_back(uint32_t(end));
    start = end;
  }
  return cut;
}

}  // namespace ballast
