// A libFuzzer target for each parser. WEIR_FUZZ_TARGET picks one; without it, they are listed.

#include <xxhash.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "backends/aws/credentials.h"
#include "backends/aws/errors.h"
#include "backends/aws/profiles.h"
#include "backends/aws/sqs_message.h"
#include "backends/local/record.h"
#include "formats/history.h"
#include "formats/job.h"
#include "formats/line_splitter.h"
#include "formats/record_line.h"
#include "net/proxy.h"
#include "os/environment.h"
#include "settings/config_file.h"

namespace weir {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void lines(std::string_view input) {
  const auto split_in_steps = [input](std::size_t step) {
    std::vector<std::string> all;
    LineSplitter splitter(8, [&](Line line) { all.push_back(std::move(line.text)); });
    for (std::size_t at = 0; at < input.size(); at += step) splitter.feed(input.substr(at, step));
    splitter.finish();
    return all;
  };
  require(split_in_steps(1) == split_in_steps(input.size()));
}

void values(std::string_view input) {
  if (const auto duration = parse_duration(input))
    require(*duration >= 0s && parse_duration(format_duration(*duration)));
  if (const auto address = Address::parse(input))
    require(*Address::parse(address->text()) == *address);
  if (const auto time = parse_time(input)) require(!format_time(*time).empty());
  if (const auto bytes = from_base64(input)) require(to_base64(*bytes).size() == input.size());
  if (const auto url = Url::parse(input)) require(printable(url->target) == url->target);
  (void)HostPort::parse(input);
  (void)Options().queue_to_work(input);
  (void)ProxyRules{std::string(input), std::string(input)}.proxy_for(
      {.tls = true, .server = {"10.0.0.1", 443}});
}

void config(std::string_view input) {
  Options options;
  (void)apply_config(input, "weir.toml", options);
}

void profiles(std::string_view input) {
  (void)aws::parse_ini(input);
  (void)aws::parse_credentials(input);
}

void record(std::string_view input) {
  // With a right checksum in front, the rest gets read.
  const XXH64_hash_t checksum = XXH3_64bits(input.data(), input.size());
  const std::string bytes =
      std::string(reinterpret_cast<const char*>(&checksum), sizeof checksum).append(input);
  if (const auto delivery = local::read_record(bytes))
    require(JsonValue::parse(to_record_line(*delivery)).is_object());
}

void job(std::string_view input) {
  Message message{.attributes = {{"weir-state", std::string(input)}}};
  History::take_from(message).attach_to(message);
  const auto read = read_job(input);
  const auto written = read ? write_job(*read) : read.error();
  if (written) require(read_job(*written)->args == read->args);
}

void reply(std::string_view input) {
  (void)aws::read_message(JsonValue::parse(input));
  (void)aws::error_of({.status = 400, .body = std::string(input)});
  for (const auto& parser : {HttpParser::for_response(kKiB), HttpParser::for_request(kKiB)}) {
    Result<bool> whole = false;
    for (std::size_t at = 0; whole && !*whole; at += 7)
      whole = parser->feed(input.substr(std::min(at, input.size()), 7));
    if (whole) (void)aws::server_time(parser->take());
  }
}

auto chosen_target() {
  const std::map<std::string, void (*)(std::string_view)> targets = {
      {"config", config}, {"job", job},     {"lines", lines},  {"profiles", profiles},
      {"record", record}, {"reply", reply}, {"values", values}};
  const auto found = targets.find(env("WEIR_FUZZ_TARGET"));
  if (found != targets.end()) return found->second;
  for (const auto& [name, target] : targets) std::puts(name.c_str());
  std::fflush(stdout);
  std::_Exit(0);
}

}  // namespace
}  // namespace weir

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto target = weir::chosen_target();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
