#include "server/policy/miss_action.h"

#include <gtest/gtest.h>

namespace mm {
namespace {

TEST(MissActions, FollowFromTheCopyItsAgeAndTheRequest) {
  struct Row {
    Copy copy;
    Freshness freshness;
    Wanted wanted;
    Network network;
    MissAction action;
  };
  constexpr Freshness fresh = Freshness::fresh;
  constexpr Freshness stale = Freshness::stale;
  constexpr Network online = Network::online;
  constexpr Network offline = Network::offline;
  const std::vector<Row> rows = {
      {Copy::none, stale, Wanted::body, online, MissAction::fetch},
      {Copy::none, fresh, Wanted::body, offline, MissAction::fetch},
      {Copy::none, stale, Wanted::head, online, MissAction::ask_for_head},
      {Copy::anonymous_only, fresh, Wanted::body, online, MissAction::use_credentials},
      {Copy::anonymous_only, stale, Wanted::head, offline, MissAction::use_credentials},
      {Copy::local, fresh, Wanted::body, online, MissAction::send},
      {Copy::local, stale, Wanted::body, online, MissAction::revalidate},
      {Copy::local, stale, Wanted::head, online, MissAction::revalidate},
      {Copy::local, stale, Wanted::body, offline, MissAction::send},
      {Copy::in_bucket, fresh, Wanted::body, online, MissAction::restore},
      {Copy::in_bucket, fresh, Wanted::head, online, MissAction::send},
      {Copy::in_bucket, stale, Wanted::body, online, MissAction::revalidate},
      {Copy::in_bucket, stale, Wanted::body, offline, MissAction::restore}};

  for (const Row& row : rows) {
    EXPECT_EQ(next_action(row.copy, row.freshness, row.wanted, row.network), row.action)
        << "row " << &row - rows.data();
  }
}

}  // namespace
}  // namespace mm
