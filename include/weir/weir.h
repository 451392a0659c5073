#pragma once

// Background jobs on Amazon SQS or an embedded queue. Tests also want <weir/testing.h>.

#include "weir/config.h"  // IWYU pragma: export
#include "weir/job.h"     // IWYU pragma: export
#include "weir/worker.h"  // IWYU pragma: export
