#pragma once

// The JSON that coprocesses and HTTP targets answer with.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ballast {

struct CoprocessReply {
  uint64_t packet = 0;
  bool ok = false;
  std::string_view output;
  std::string_view error;
};

// What it returns lives until its next call.
class ReplyParser {
 public:
  ReplyParser();
  ~ReplyParser();

  // Empty unless the line is a well-formed reply.
  std::optional<CoprocessReply> Coprocess(std::string_view line);

  // The keys at `pointer`, where a step `*` stands for every element of an array. None if the body
  // is empty or has nothing there. Empty if it is not JSON, or has something else there.
  std::optional<std::vector<std::string>> Rejected(std::string_view body, std::string_view pointer);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ballast
