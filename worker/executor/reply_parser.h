#pragma once

// The JSON that coprocesses and HTTP targets answer with.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ballast {

// Of the call, or of one key.
struct CoprocessResult {
  std::string key;
  bool ok = true;
  std::string_view output;
  std::string_view error;
};

struct CoprocessReply {
  uint64_t packet = 0;
  CoprocessResult call;
  std::optional<std::vector<CoprocessResult>> results;
  bool more = false;  // Another line follows for this call.
};

// What an HTTP reply has at a JSON pointer.
struct RejectedKeys {
  enum class Found {
    kList,     // Of `keys`. Null is an empty one.
    kNothing,  // The body is empty, or an object on the way has only these other `fields`.
    kOther,    // Something else, or the body is not JSON.
  };
  Found found = Found::kList;
  std::vector<std::string> keys;
  std::vector<std::string> fields;
};

// What it returns lives until its next call.
class ReplyParser {
 public:
  ReplyParser();
  ~ReplyParser();

  // Empty unless the line is a well-formed reply.
  std::optional<CoprocessReply> Coprocess(std::string_view line);

  // In `pointer`, a step `*` stands for every element of an array.
  RejectedKeys Rejected(std::string_view body, std::string_view pointer);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ballast
