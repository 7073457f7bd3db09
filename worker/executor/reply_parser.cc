#include "worker/executor/reply_parser.h"

#include <absl/strings/str_replace.h>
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

// Takes one step of a pointer, given with its slash. False if `value` is an object that has only
// `others`. simdjson's own lookup would miss a name that the reply spells with escapes.
bool StepInto(JsonValue& value, std::string_view step, std::vector<std::string>& others) {
  if (value.type() != JsonType::object) {
    value = value.at_pointer(step);
    return true;
  }
  const std::string name =
      absl::StrReplaceAll(std::string(step.substr(1)), {{"~1", "/"}, {"~0", "~"}});
  others.clear();
  for (simdjson::ondemand::field field : value.get_object()) {
    const std::string_view found = field.unescaped_key();
    if (found == name) {
      value = field.value();
      return true;
    }
    others.emplace_back(found);
  }
  return false;
}

bool ReadOptionalText(simdjson::dom::object object, std::string_view name, std::string_view& text) {
  simdjson::dom::element value;
  return object[name].get(value) != simdjson::SUCCESS || value.is_null() ||
         value.get(text) == simdjson::SUCCESS;
}

bool ReadOptionalFlag(simdjson::dom::object object, std::string_view name, bool& flag) {
  simdjson::dom::element value;
  return object[name].get(value) != simdjson::SUCCESS || value.get(flag) == simdjson::SUCCESS;
}

bool ReadResult(simdjson::dom::object object, bool needs_ok, CoprocessResult& result) {
  return (needs_ok ? object["ok"].get(result.ok) == simdjson::SUCCESS
                   : ReadOptionalFlag(object, "ok", result.ok)) &&
         ReadOptionalText(object, "output", result.output) &&
         ReadOptionalText(object, "error", result.error);
}

// A program that turned the key "17" into a number may give it back as one.
bool ReadResultOfKey(simdjson::dom::element entry, CoprocessResult& result) {
  simdjson::dom::object object;
  simdjson::dom::element key;
  if (entry.get(object) != simdjson::SUCCESS || object["key"].get(key) != simdjson::SUCCESS) {
    return false;
  }
  if (!key.is_string() && !key.is_int64() && !key.is_uint64()) return false;
  result.key = key.is_string() ? std::string(std::string_view(key)) : simdjson::minify(key);
  return ReadResult(object, true, result);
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
      !ReadOptionalFlag(object, "more", reply.more)) {
    return std::nullopt;
  }
  if (simdjson::dom::element results;
      object["results"].get(results) == simdjson::SUCCESS && !results.is_null()) {
    if (!results.is_array()) return std::nullopt;
    reply.results.emplace();
    for (const simdjson::dom::element entry : simdjson::dom::array(results)) {
      if (!ReadResultOfKey(entry, reply.results->emplace_back())) return std::nullopt;
    }
  }
  if (!ReadResult(object, !reply.results, reply.call)) return std::nullopt;
  return reply;
}

RejectedKeys ReplyParser::Rejected(std::string_view body, std::string_view pointer) {
  if (body.find_first_not_of(kJsonSpace) == std::string_view::npos) {
    return {.found = RejectedKeys::Found::kNothing};
  }
  const size_t star = std::min((std::string(pointer) + '/').find("/*/"), pointer.size());
  const simdjson::padded_string padded(body);
  RejectedKeys rejected;
  try {
    simdjson::ondemand::document document = state_->on_demand.iterate(padded);
    document.raw_json().value();  // Throws if the body was cut short.
    document.rewind();
    JsonValue value = document.get_value();
    for (std::string_view path = pointer.substr(0, star); !path.empty();) {
      const std::string_view step = path.substr(0, path.find('/', 1));
      path.remove_prefix(step.size());
      if (StepInto(value, step, rejected.fields)) continue;
      rejected.found = RejectedKeys::Found::kNothing;
      return rejected;
    }
    CollectKeys(value, pointer.substr(std::min(star + 2, pointer.size())), rejected.keys);
  } catch (const simdjson::simdjson_error&) {
    return {.found = RejectedKeys::Found::kOther};
  }
  return rejected;
}

}  // namespace ballast
