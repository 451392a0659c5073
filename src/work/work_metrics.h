#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/clock.h"
#include "core/metrics.h"
#include "core/sink.h"

namespace weir {

/// How an attempt ended, as users see it.
enum class Ending : std::uint8_t { done, retried, parked, interrupted };

/// The metrics of one worked queue.
class WorkMetrics {
 public:
  static std::unique_ptr<WorkMetrics> create(Metrics& metrics, const std::string& queue);
  virtual ~WorkMetrics() = default;

  /// `job` must outlive this object.
  virtual void count(std::string_view job, Ending ending) = 0;
  /// `waited` is from send to first start, and negative for later attempts.
  virtual void observe(std::string_view job, Duration took, Duration waited) = 0;

  /// Brings the figures that others keep up to date, before a scrape.
  virtual void refresh(std::size_t running, const Usage& usage) = 0;
};

}  // namespace weir
