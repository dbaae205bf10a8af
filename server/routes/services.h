#pragma once

#include "config/settings.h"

namespace mm {

class Additions;
class Fills;
class Fleet;
class LiveMap;
class Mirror;
class Secrets;
class Store;
class TrafficLog;
class Trust;
class UnmappedLog;
class Workers;
struct Uplink;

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
};

}  // namespace mm
