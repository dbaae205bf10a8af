#include <fmt/format.h>

#include "tests/support/scenario.h"

namespace mm::test {
namespace {

std::string safetensors_of(std::size_t bytes) {
  std::string header =
      fmt::format(R"({{"w":{{"dtype":"U8","shape":[{0}],"data_offsets":[0,{0}]}}}})", bytes);
  header.resize(120, ' ');
  return std::string("\x78\0\0\0\0\0\0\0", 8) + header + weights(bytes);
}

struct Admission : Scenario {
  const std::string tensors = "http://zoo.test/model.safetensors";
  const std::string whole = safetensors_of(4000);
  const std::string cut_off = whole.substr(0, 3000);
};

TEST_F(Admission, ACutOffModelIsRefusedAndItsHashIsNotLearned) {
  origin.on("/model.safetensors", file(cut_off));
  mirror.start_with(map_with_mapping(tensors));

  EXPECT_TRUE(failed_visibly(mirror.get(tensors)));
  ASSERT_TRUE(mirror.lists("/events", tensors));
  EXPECT_TRUE(contains(mirror.list("/events", tensors).dump(), "broken safetensors"));

  origin.on("/model.safetensors", file(whole));
  EXPECT_TRUE(delivered(mirror.get(tensors), whole));
}

TEST_F(Admission, ComesBeforeTheLastByteOfAFileThatIsHashedAfterIt) {
  const std::string large = safetensors_of(20 * mib).substr(0, 19 * mib);
  origin.on("/model.safetensors", file(large));
  mirror.start();

  EXPECT_TRUE(failed_visibly(mirror.get(tensors)));
  ASSERT_TRUE(mirror.lists("/events", tensors));
  EXPECT_TRUE(contains(mirror.list("/events", tensors).dump(), "pin " + sha256_hex(large)));
}

TEST_F(Admission, APinWins) {
  origin.on("/model.safetensors", file(cut_off));
  mirror.start_with(map_with_mapping(tensors, {{"sha256", sha256_hex(cut_off)}}));

  EXPECT_TRUE(delivered(mirror.get(tensors), cut_off));
}

TEST_F(Admission, ARuleTurnsItOff) {
  origin.on("/model.safetensors", file(cut_off));
  mirror.start_with(map_with_rules({rule("http://zoo.test/**", "mirror", {{"validate", false}})}));

  EXPECT_TRUE(delivered(mirror.get(tensors), cut_off));
}

TEST_F(Admission, NeedsBothNameAndContent) {
  origin.on("/model.safetensors", file(model));
  origin.on(path, file(cut_off));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(tensors), model));
  EXPECT_TRUE(delivered(mirror.get(url), cut_off));
}

// An OpenVINO model whose one constant fills a .bin of this size.
std::string graph_for(std::size_t bytes) {
  return fmt::format(R"(<?xml version="1.0"?><net name="n" version="11"><layers>
<layer id="0" name="w" type="Const" version="opset1">
<data element_type="u8" shape="{0}" offset="0" size="{0}"/>
<output><port id="0" precision="U8"><dim>{0}</dim></port></output></layer>
</layers><edges/></net>)",
                     bytes);
}

struct ModelSet : Scenario {
  void publish(std::size_t xml_size, std::size_t bin_size) {
    origin.on("/net.xml", file(graph_for(xml_size)));
    origin.on("/net.bin", file(weights(bin_size)));
  }

  void start_with_stored_pair() {
    publish(1000, 1000);
    mirror.start_with(map_with_rules({rule("http://zoo.test/**", "mirror", {{"ttl", "0s"}})}));
    expect_served(1000);
    ASSERT_TRUE(mirror.stores(xml) && mirror.stores(bin));
  }

  void expect_served(std::size_t size) {
    EXPECT_TRUE(delivered(mirror.get(xml), graph_for(size)));
    EXPECT_TRUE(delivered(mirror.get(bin), weights(size)));
  }

  bool reports_both() {
    return std::ranges::any_of(mirror.list("/events"), [&](const Json& event) {
      const std::string detail = event.at("detail");
      return event.at("kind") == "mismatch" && contains(detail, xml) && contains(detail, bin);
    });
  }

  const std::string xml = "http://zoo.test/net.xml";
  const std::string bin = "http://zoo.test/net.bin";
};

TEST_F(ModelSet, SwitchesWholeWhicheverMemberIsAskedFor) {
  start_with_stored_pair();
  publish(2000, 2000);
  ASSERT_TRUE(delivered(mirror.get(bin), weights(2000)));
  origin.go_down();

  expect_served(2000);
  EXPECT_FALSE(reports_both());
}

TEST_F(ModelSet, ThatHasChangedIsNotReportedAsConfirmed) {
  start_with_stored_pair();
  publish(2000, 2000);

  EXPECT_EQ(mirror.get(bin).headers["Cache-Status"], "modelmirror; fwd=miss");
}

TEST_F(ModelSet, KeepsItsVersionForAJobThatHasBegunToReadIt) {
  start_with_stored_pair();
  const std::string as_job = "/j/nightly/http/zoo.test";
  ASSERT_TRUE(delivered(mirror.get(as_job + "/net.xml"), graph_for(1000)));
  publish(2000, 2000);
  expect_served(2000);

  EXPECT_TRUE(delivered(mirror.get(as_job + "/net.bin"), weights(1000)));
  EXPECT_TRUE(delivered(mirror.get(as_job + "/net.xml"), graph_for(1000)));
  EXPECT_TRUE(delivered(mirror.get("/j/next/http/zoo.test/net.bin"), weights(2000)));
}

TEST_F(ModelSet, ThatLacksAMemberIsRevalidatedBeforeAJobGetsAnyOfIt) {
  publish(1000, 1000);
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(xml), graph_for(1000)));
  ASSERT_TRUE(mirror.stores(xml));
  publish(2000, 2000);

  EXPECT_TRUE(delivered(mirror.get("/j/a/http/zoo.test/net.xml"), graph_for(2000)));
  EXPECT_TRUE(delivered(mirror.get("/j/a/http/zoo.test/net.bin"), weights(2000)));
}

TEST_F(ModelSet, StaysAsItIsWhileAMemberCannotBeFetched) {
  start_with_stored_pair();
  publish(2000, 2000);
  for (const int status : {503, 404}) {
    origin.on("/net.bin", reply(status));
    expect_served(1000);
  }
}

TEST_F(ModelSet, WaitsForAnUpstreamThatIsHalfwayThrough) {
  start_with_stored_pair();
  publish(2000, 1000);
  expect_served(1000);
  EXPECT_TRUE(reports_both());

  publish(2000, 2000);
  expect_served(2000);
}

TEST_F(ModelSet, ANewMemberBringsTheStoredOnesUpToDate) {
  publish(1000, 1000);
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(bin), weights(1000)));
  ASSERT_TRUE(mirror.stores(bin));
  publish(2000, 2000);

  expect_served(2000);
  EXPECT_TRUE(reports_both());
}

}  // namespace
}  // namespace mm::test
