#pragma once

#include "common/workers.h"
#include "server/fleet/fleet.h"
#include "server/mirror/cache/prefetcher.h"
#include "server/mirror/map/live_map.h"
#include "server/mirror/mirror.h"
#include "server/routes/api/additions.h"
#include "server/routes/ca_control.h"
#include "server/routes/driver/revisions.h"
#include "server/routes/failure_log.h"
#include "server/routes/job_log.h"
#include "server/routes/traffic_log.h"
#include "server/routes/unmapped_log.h"

namespace mm {

class Assemblies;
class Recorder;
class UsageReport;

// The dependencies that all routes share.
struct Services {
  const Settings& settings;
  const Secrets& secrets;
  const UpstreamConfig& upstream_config;
  Store& store;
  Workers& disk;
  LiveMap& map;
  FillRegistry& fills;
  Mirror& mirror;
  UnmappedLog& unmapped;
  FailureLog& failures;
  TrafficLog& traffic;
  Additions& additions;
  CaControl& ca_control;
  Fleet* fleet;  // Null without a bucket.
  driver::Revisions& revisions;
  Assemblies& assemblies;
  UsageReport& usage;
  Prefetcher* prefetcher;  // Null unless it is the mirror of a `run` with a map.
  JobLog* job_log;         // Null unless it is the mirror of a `run`.
  Recorder* recorder;      // Null unless it is the mirror of a `run --lock` that may ask upstream.
};

}  // namespace mm
