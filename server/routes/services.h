#pragma once

#include "config/settings.h"

namespace mm {

class Additions;
class FillRegistry;
class Fleet;
class JobLog;
class LiveMap;
class Mirror;
class Secrets;
class Store;
class TrafficLog;
class CaControl;
class UnmappedLog;
class UsageReport;
class Workers;
struct UpstreamConfig;

namespace driver {
class Revisions;
}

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
  TrafficLog& traffic;
  Additions& additions;
  CaControl& ca_control;
  Fleet* fleet;  // Null without a bucket.
  driver::Revisions& revisions;
  UsageReport& usage;
  JobLog* job_log;  // Null unless it is the mirror of a `run`.
};

}  // namespace mm
