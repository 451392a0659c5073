#include "work/work_metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <map>

namespace weir {
namespace {

using prometheus::Counter;
using prometheus::Histogram;

constexpr std::array kEndings = {"done", "retried", "parked", "interrupted"};

class PrometheusWorkMetrics final : public WorkMetrics {
 public:
  PrometheusWorkMetrics(prometheus::Registry& registry, const std::string& queue)
      : registry_(registry),
        queue_(queue),
        running_(prometheus::BuildGauge()
                     .Name("weir_jobs_running")
                     .Help("Jobs that are running or about to.")
                     .Register(registry)
                     .Add({{"queue", queue}})),
        billed_(counters("weir_billed_requests_total", "Requests as SQS bills them.")
                    .Add({{"queue", queue}})),
        damaged_(
            counters("weir_damaged_messages_total", "Stored messages that failed their checksum.")
                .Add({{"queue", queue}})) {}

  void count(std::string_view job, Ending ending) override {
    series(job).endings.at(static_cast<std::size_t>(ending))->Increment();
  }

  void observe(std::string_view job, Duration took, Duration waited) override {
    const Series& found = series(job);
    found.duration->Observe(in_seconds(took));
    if (waited >= 0s) found.wait->Observe(in_seconds(waited));
  }

  void refresh(std::size_t running, const Usage& usage) override {
    running_.Set(static_cast<double>(running));
    billed_.Increment(static_cast<double>(usage.billed_requests) - billed_.Value());
    damaged_.Increment(static_cast<double>(usage.damaged) - damaged_.Value());
  }

 private:
  struct Series {
    std::array<Counter*, kEndings.size()> endings{};
    Histogram* duration = nullptr;
    Histogram* wait = nullptr;
  };

  prometheus::Family<Counter>& counters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry_);
  }

  Histogram* histogram(const char* name, const char* help, const prometheus::Labels& labels) {
    const Histogram::BucketBoundaries seconds = {0.001, 0.005, 0.025, 0.1,  0.5,  2.5,
                                                 10,    60,    300,   1800, 14400};
    return &prometheus::BuildHistogram().Name(name).Help(help).Register(registry_).Add(labels,
                                                                                       seconds);
  }

  Series& series(std::string_view job) {
    const auto [found, is_new] = series_.try_emplace(job);
    Series& series = found->second;
    if (!is_new) return series;
    // Not `job`, which Prometheus keeps for the scrape job's name.
    prometheus::Labels labels = {{"queue", queue_}, {"job_name", std::string(job)}};
    series.duration = histogram("weir_job_duration_seconds", "How long attempts ran.", labels);
    series.wait = histogram("weir_job_wait_seconds", "Time from enqueue to first start.", labels);
    for (std::size_t i = 0; i < kEndings.size(); ++i) {
      labels["outcome"] = kEndings.at(i);
      series.endings.at(i) =
          &counters("weir_jobs_total", "Attempts, by how they ended.").Add(labels);
    }
    return series;
  }

  prometheus::Registry& registry_;
  std::string queue_;
  prometheus::Gauge& running_;
  Counter& billed_;
  Counter& damaged_;
  std::map<std::string_view, Series> series_;
};

}  // namespace

std::unique_ptr<WorkMetrics> WorkMetrics::create(Metrics& metrics, const std::string& queue) {
  return std::make_unique<PrometheusWorkMetrics>(metrics.registry(), queue);
}

}  // namespace weir
