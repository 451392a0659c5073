#include "settings/options.h"

#include <algorithm>

#include "core/text.h"

namespace weir {

Settings GlobalOptions::settings() {
  Settings all;
  all.add_path("data-dir", data_dir, "Where local: queues live (default: ~/.local/state/weir)");
  all.add_choice("log-level", log_level, "debug|info|warn|error", "The least that is logged");
  all.add_choice("log-format", log_format, "text|json", "How logs are written to stderr");
  all.add_text("region", region, "REGION", "AWS region, in place of AWS_REGION");
  all.add_text("profile", profile, "NAME",
               "AWS profile, in place of AWS_PROFILE and of keys in variables");
  all.add_text("endpoint-url", endpoint_url, "URL", "Where SQS is, in place of AWS_ENDPOINT_URL");
  all.add_path("ca-file", ca_file, "PEM certificates to trust in place of the system's");
  return all;
}

Settings SendOptions::settings() {
  Settings all;
  all.add_list("attribute", attributes, "NAME=VALUE",
               "An attribute for every message; may be repeated");
  all.add("delay", delay, "Keep each message hidden this long (SQS: up to 15m)");
  all.add_text("group", group, "ID", "The FIFO group (default: one group for all)");
  all.add_text("dead-letter", dead_letter, "QUEUE",
               "Where refused lines are parked (default: local:rejects)");
  all.add("give-up-after", give_up_after, "How long to retry a destination that keeps failing");
  return all;
}

Settings WorkOptions::settings() {
  Settings all;
  all.add_number("concurrency", concurrency, 1, 10'000, "How many jobs run at once").or_short('c');
  all.add("timeout", timeout, "Stop a job that runs longer, as a failure (default: no limit)");
  all.add_number("max-attempts", max_attempts, 1, 100'000,
                 "Park a message after this many attempts");
  all.add("backoff", backoff, "The first wait before a retry; it doubles, up to 4h");
  all.add("grace", grace, "How long running jobs get after SIGTERM");
  all.add("drain", drain, "Exit once the queues are empty; status 1 if anything was parked");
  all.add("strict", strict, "Take from a queue only when those before it are empty");
  all.add_text("listen", listen, "HOST:PORT", "Serve /metrics and /healthz");
  all.add_text("dead-letter", dead_letter, "QUEUE",
               "Where to park (default: the redrive target, else NAME-dead)");
  all.add("lease", lease,
          "How long a message is hidden between renewals (default: the queue's own)");
  all.add("wait", wait, "How long one receive waits on an idle queue");
  all.add("sleep", sleep, "Pause after an empty receive");
  all.add("rate", rate, "The most starts per queue, as in 50/s or 100/m");
  return all;
}

Settings QueueOptions::settings() {
  Settings all;
  all.add_text("url", url, "ADDRESS", "Where the queue is (default: sqs:NAME)");
  all.add_number("weight", weight, 0, 1'000'000,
                 "Its share of starts; 0 for a queue that is only sent to");
  all.add_text("dead-letter", dead_letter, "QUEUE", "Where to park");
  all.add("lease", lease, "How long a message is hidden between renewals");
  all.add("timeout", lease, "Soda's name for the lease");
  all.add("wait", wait, "How long one receive waits when it is idle");
  all.add("sleep", sleep, "Pause after an empty receive");
  all.add("rate", rate, "The most starts");
  return all;
}

Result<Address> QueueOptions::address() const {
  return Address::parse(url.empty() ? "sqs:" + name : url);
}

Settings Options::work_overrides() {
  Settings all = work.settings();
  for (const char* name : {"dead-letter", "lease", "wait", "sleep", "rate"}) {
    all.then(name, [this, name](const std::vector<std::string>& values) {
      for (QueueOptions& queue : queues)
        queue.settings().find(name).or_throw()->assign(values).or_throw();
    });
  }
  return all;
}

QueueOptions& Options::define_queue(const std::string& name) {
  const auto found = std::ranges::find(queues, name, &QueueOptions::name);
  return found != queues.end() ? *found : queues.emplace_back(QueueOptions{.name = name});
}

Result<QueueOptions> Options::queue(std::string_view text) const {
  const auto found = std::ranges::find(queues, text, &QueueOptions::name);
  if (found != queues.end()) return *found;
  const auto parsed = Address::parse(text);
  if (!parsed) return parsed.error();
  return QueueOptions{.name = parsed->name, .url = std::string(text)};
}

Result<Address> Options::address(std::string_view text) const {
  const auto found = queue(text);
  return found ? found->address() : found.error();
}

Result<QueueOptions> Options::queue_to_work(std::string_view text) const {
  const auto [name, overrides] = cut(text, ',');
  auto found = queue(trim(name));
  if (!found) return found;
  // Naming a queue that is otherwise only sent to means that it is to be worked.
  found->weight = std::max(found->weight, 1);
  const Settings settings = found->settings();
  for (const std::string_view part : split(overrides, ',')) {
    if (trim(part).empty()) continue;
    const bool named = part.find('=') != std::string_view::npos;
    const auto setting = settings.find(named ? cut(part, '=').first : "weight");
    const auto assigned =
        setting ? (*setting)->assign({std::string(named ? cut(part, '=').second : part)})
                : setting.error();
    if (!assigned) return assigned.error().within(text);
  }
  return found;
}

}  // namespace weir
