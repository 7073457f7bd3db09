#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "planner/plan.h"
#include "tests/support/folder.h"

namespace ballast::test {

using Strings = std::vector<std::string>;

struct PlannedPacket {
  pb::Packet packet;
  pb::Payload payload;
  Strings keys;
};

// A job to fill in, and what planning it gives.
class Planning {
 public:
  Planning() = default;
  // The source is a file of this name and text.
  Planning(std::string_view name, std::string_view text, std::string_view key = "",
           std::string_view weight = "");

  pb::Selection& selection() { return *job.mutable_selection(); }
  pb::Packing& packing() { return *job.mutable_packing(); }
  pb::Execution& execution() { return *job.mutable_execution(); }
  Planning& Command(std::initializer_list<std::string_view> words);
  void Set(const std::string& name, const std::string& value);

  // In publishing order. Fills in `summary` and `warnings`.
  std::vector<PlannedPacket> Packets();
  std::vector<PlannedPacket> ByNumber();
  // "key=weight key=weight", in source order.
  std::string Items();
  // "a b|c", by number.
  std::string Keys();
  // The rows of all packets, by number.
  Strings Rows();
  // The message that planning fails with, without the folder's name.
  std::string Refusal();

  Folder folder;
  pb::Job job;
  uint32_t slots = 4;
  pb::PlanSummary summary;
  Strings warnings;
};

// For EXPECT_PRED2.
bool Holds(const std::string& text, const std::string& part);

}  // namespace ballast::test
