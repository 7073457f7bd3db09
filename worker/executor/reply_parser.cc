#include "worker/executor/reply_parser.h"

#include <simdjson.h>

namespace ballast {
namespace {

using JsonValue = simdjson::ondemand::value;
using JsonType = simdjson::ondemand::json_type;
constexpr std::string_view kJsonSpace = " \t\r\n";

// A number is taken as written, so that a long one stays exact.
std::string KeyIn(JsonValue value) {
  if (value.type() == JsonType::object) value = value["key"];
  if (value.type() != JsonType::number) return std::string(std::string_view(value));
  const std::string_view token = value.raw_json_token();
  return std::string(token.substr(0, token.find_first_of(kJsonSpace)));
}

// `each` is the pointer within each element, if the user's pointer had a `*`.
void CollectKeys(JsonValue list, std::string_view each, std::vector<std::string>& keys) {
  if (list.type() == JsonType::null) return;
  if (list.type() == JsonType::object && each.empty()) {
    for (auto field : list.get_object()) keys.emplace_back(field.unescaped_key().value());
    return;
  }
  for (JsonValue element : list.get_array()) {
    keys.push_back(KeyIn(each.empty() ? element : element.at_pointer(each).value()));
  }
}

bool ReadOptionalText(simdjson::dom::object object, std::string_view name, std::string_view& text) {
  simdjson::dom::element value;
  return object[name].get(value) != simdjson::SUCCESS || value.is_null() ||
         value.get(text) == simdjson::SUCCESS;
}

}  // namespace

struct ReplyParser::State {
  simdjson::dom::parser whole;
  simdjson::ondemand::parser on_demand;
};

ReplyParser::ReplyParser() : state_(std::make_unique<State>()) {}

ReplyParser::~ReplyParser() = default;

std::optional<CoprocessReply> ReplyParser::Coprocess(std::string_view line) {
  CoprocessReply reply;
  simdjson::dom::object object;
  if (state_->whole.parse(line.data(), line.size()).get(object) != simdjson::SUCCESS ||
      object["packet"].get(reply.packet) != simdjson::SUCCESS ||
      object["ok"].get(reply.ok) != simdjson::SUCCESS ||
      !ReadOptionalText(object, "output", reply.output) ||
      !ReadOptionalText(object, "error", reply.error)) {
    return std::nullopt;
  }
  return reply;
}

std::optional<std::vector<std::string>> ReplyParser::Rejected(std::string_view body,
                                                              std::string_view pointer) {
  std::vector<std::string> keys;
  if (body.find_first_not_of(kJsonSpace) == std::string_view::npos) return keys;
  const size_t star = std::min((std::string(pointer) + '/').find("/*/"), pointer.size());
  const simdjson::padded_string padded(body);
  try {
    simdjson::ondemand::document document = state_->on_demand.iterate(padded);
    auto list = document.at_pointer(pointer.substr(0, star));
    if (list.error() == simdjson::NO_SUCH_FIELD) return keys;
    CollectKeys(list.value(), pointer.substr(std::min(star + 2, pointer.size())), keys);
  } catch (const simdjson::simdjson_error&) {
    return std::nullopt;
  }
  return keys;
}

}  // namespace ballast
