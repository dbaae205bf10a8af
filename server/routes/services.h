#pragma once

#include "config/settings.h"

namespace mm {

class Additions;
class Fills;
class Fleet;
class JobLog;
class LiveMap;
class Mirror;
class Secrets;
class Store;
class TrafficLog;
class Trust;
class UnmappedLog;
class UsageReport;
class Workers;
struct Uplink;

namespace driver {
class Revisions;
}

// What the routes work with.
struct Services {
  const Settings& settings;
  const Secrets& secrets;
  const Uplink& uplink;
  Store& store;
  Workers& disk;
  LiveMap& map;
  Fills& fills;
  Mirror& mirror;
  UnmappedLog& unmapped;
  TrafficLog& traffic;
  Additions& additions;
  Trust& trust;
  Fleet* fleet;  // Null without a bucket.
  driver::Revisions& revisions;
  UsageReport& usage;
  JobLog* job_log;  // Null unless it is the mirror of a `run`.
};

}  // namespace mm
