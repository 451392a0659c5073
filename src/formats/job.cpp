#include "formats/job.h"

#include <simdjson.h>

#include <cmath>

#include "core/random.h"
#include "formats/json_writer.h"

namespace weir {
namespace {

namespace dom = simdjson::dom;

constexpr const char* kBackoff = "weir_backoff_ms";
constexpr const char* kTimeout = "weir_timeout_ms";
constexpr std::int64_t kMostAttempts = 100'000;

Error not_a_job(std::string_view why) {
  return {.kind = ErrorKind::rejected, .what = "not a job: " + std::string(why)};
}

// nlohmann's own reader and writer go byte by byte, and every job passes through both.
Json convert(dom::element element) {
  switch (element.type()) {
    case dom::element_type::ARRAY: {
      Json::array_t items;
      items.reserve(dom::array(element).size());
      for (const dom::element item : dom::array(element)) items.push_back(convert(item));
      return items;
    }
    case dom::element_type::OBJECT: {
      Json::object_t fields;
      for (const auto [key, value] : dom::object(element))
        fields[std::string(key)] = convert(value);
      return fields;
    }
    case dom::element_type::STRING:
      return std::string(std::string_view(element));
    case dom::element_type::INT64:
      return std::int64_t(element);
    case dom::element_type::UINT64:
      return std::uint64_t(element);
    case dom::element_type::DOUBLE:
      return double(element);
    case dom::element_type::BOOL:
      return bool(element);
    default:
      return nullptr;
  }
}

void append_value(std::string& out, const Json& value, int depth) {
  if (depth >= kMaxJobDepth) fail(usage_error("a job's JSON is nested more than 100 deep"));
  const auto append_text = [&out](const std::string& text) {
    if (!is_utf8(text)) fail(usage_error("a job's text is not UTF-8", "encode bytes as base64"));
    append_json_string(out, text);
  };
  if (value.is_string()) return append_text(value.get_ref<const std::string&>());
  if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    fail(usage_error("a job holds NaN or infinity, which JSON cannot carry"));
  }
  if (!value.is_structured()) return void(out += value.dump());

  out += value.is_array() ? '[' : '{';
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (item != value.begin()) out += ',';
    if (value.is_object()) {
      append_text(item.key());
      out += ':';
    }
    append_value(out, *item, depth + 1);
  }
  out += value.is_array() ? ']' : '}';
}

std::string text_of(const Json& value) {
  std::string text;
  append_value(text, value, 1);
  return text;
}

/// Discarded if `text` is not JSON or goes deeper than `depth`.
Json parse_with_huge_numbers(std::string_view text, int depth) {
  bool too_deep = false;
  const auto check_depth = [&](int level, Json::parse_event_t, Json&) {
    too_deep = too_deep || level >= depth;
    return !too_deep;
  };
  Json json = Json::parse(text, check_depth, /*allow_exceptions=*/false);
  return too_deep ? Json(Json::value_t::discarded) : std::move(json);
}

void take_field(JobData& job, std::string_view key, Json value) {
  const auto take_text = [&value](std::string& target) {
    target = std::move(value.get_ref<std::string&>());
  };
  const auto whole = [&value](std::int64_t most) {
    return std::clamp<std::int64_t>(value.get<std::int64_t>(), 0, most);
  };
  if (key == "args") {
    job.args = std::move(value);
  } else if (value.is_string() && (key == "klass" || (key == "class" && job.name.empty()))) {
    take_text(job.name);
  } else if (value.is_string() && (key == "id" || (key == "jid" && job.id.empty()))) {
    take_text(job.id);
  } else if (value.is_string() && key == "queue") {
    take_text(job.options.queue);
  } else if (value.is_boolean() && key == "retry") {
    if (!value.get<bool>()) job.options.attempts = 1;
  } else if (value.is_number_integer() && key == "retry") {
    job.options.attempts = static_cast<int>(whole(kMostAttempts) + 1);
  } else if (value.is_number_integer() && key == "delay") {
    job.delay = std::chrono::seconds(whole(kLongestDuration / 1s));
  } else if (value.is_number_integer() && (key == kBackoff || key == kTimeout)) {
    (key == kBackoff ? job.options.backoff : job.options.timeout) =
        std::chrono::milliseconds(whole(kLongestDuration / 1ms));
  } else {
    job.fields[std::string(key)] = std::move(value);
  }
}

}  // namespace

std::string new_job_id() { return to_base64(random_bytes(10)); }

Result<std::string> write_job(const JobData& job, std::string_view arguments) {
  if (job.name.empty() || !is_utf8(job.name) || !is_utf8(job.id) || !is_utf8(job.options.queue)) {
    return usage_error("a job needs a name, and that and its id must be UTF-8");
  }
  const JobOptions& options = job.options;
  if (options.attempts.value_or(1) < 1) return usage_error("a job needs at least one attempt");

  JsonWriter json(arguments.size() + 160);
  if (options.attempts.value_or(0) > 1) {
    json.number("retry", options.attempts.value_or(0) - 1);
  } else {
    json.raw("retry", options.attempts ? "false" : "true");
  }
  json.number("delay", whole_seconds(job.delay))
      .text("queue", options.queue)
      .text("klass", job.name);
  json.raw("args", arguments).text("id", job.id);
  if (options.backoff) json.number(kBackoff, options.backoff->count());
  if (options.timeout) json.number(kTimeout, options.timeout->count());
  return capture([&] {
    for (const auto& field : job.fields.items()) {
      const std::string& key = field.key();
      if (!is_utf8(key) || key == "klass" || key == "args" || key == "id" || key == "queue" ||
          key == "retry") {
        fail(usage_error("a job cannot have an extra field called '" + key + "'"));
      }
      json.raw(key, text_of(field.value()));
    }
    return json.finish();
  });
}

Result<std::string> write_job(const JobData& job) {
  if (!job.args.is_array()) return usage_error("a job's arguments must be an array");
  const auto arguments = capture([&] { return text_of(job.args); });
  return arguments ? write_job(job, *arguments) : arguments;
}

Result<JobData> read_job(std::string_view body) {
  thread_local dom::parser parser = [] {
    dom::parser limited;
    if (limited.allocate(kKiB, kMaxJobDepth + 1) != simdjson::SUCCESS) throw std::bad_alloc();
    return limited;
  }();
  if (body.empty()) return not_a_job("the body is empty");

  JobData job;
  dom::object fields;
  const auto error = parser.parse(body.data(), body.size()).get(fields);
  if (error == simdjson::SUCCESS) {
    for (const auto [key, value] : fields) take_field(job, key, convert(value));
  } else if (error == simdjson::DEPTH_ERROR) {
    return not_a_job("the JSON is nested more than 100 deep");
  } else {
    // simdjson refuses integers beyond 64 bits, which Ruby writes.
    Json json = parse_with_huge_numbers(body, kMaxJobDepth);
    if (!json.is_object()) return not_a_job("the body is not a JSON object");
    for (const auto& field : json.items()) take_field(job, field.key(), std::move(field.value()));
  }
  if (job.name.empty()) return not_a_job("it has no \"klass\" or \"class\"");
  if (!job.args.is_array()) return not_a_job("it has no array \"args\"");
  return job;
}

bool is_job_argument(std::string_view text) {
  return !text.starts_with(kByteOrderMark) &&
         !parse_with_huge_numbers(text, kMaxJobDepth - 2).is_discarded();
}

}  // namespace weir
