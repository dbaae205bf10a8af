#include "tests/commands/commands.h"

namespace mm::test {
namespace {

// An OpenVINO IR: the .xml names its input, and says how long the .bin beside it is.
class Sets : public Commands {
 protected:
  void SetUp() override { publish("input", 2); }

  static std::string xml(const std::string& input, int floats) {
    const std::string port =
        R"(<output><port id="0" precision="FP32"><dim>1</dim></port></output>)";
    return R"(<?xml version="1.0"?><net name="n" version="10"><layers><layer id="0" name=")" +
           input + R"(" type="Parameter" version="opset1"><data shape="1" element_type="f32"/>)" +
           port +
           R"(</layer><layer id="1" name="w" type="Const" version="opset1"><data element_type="f32" offset="0" shape=")" +
           std::to_string(floats) + R"(" size=")" + std::to_string(4 * floats) + R"("/>)" + port +
           "</layer></layers><edges/></net>";
  }

  void publish(const std::string& input, int floats) {
    origin.on("/m.xml", file(xml(input, floats)));
    origin.on("/m.bin", file(weights(4UL * floats)));
  }

  const std::string xml_url = "http://zoo.test/m.xml";
  const std::string bin_url = "http://zoo.test/m.bin";
};

TEST_F(Sets, AddPinsAllOfASetOrNothing) {
  origin.on("/m.bin", reply(404));
  EXPECT_TRUE(exited(cli({"add", xml_url, "--map", "map.json"}), 1, "m.bin"));
  EXPECT_FALSE(exists("map.json"));
  publish("input", 2);
  EXPECT_TRUE(exited(
      cli({"add", "http://cdn.test/old/m.xml", "--source", xml_url, "--map", "map.json"}), 0));
  EXPECT_EQ(mappings_in("map.json")["http://cdn.test/old/m.bin"],
            Json({{"sha256", sha256_hex(weights(8))}, {"size", 8}, {"sources", {bin_url}}}));
}

TEST_F(Sets, AddUploadsCompanionsFromBesideTheFile) {
  write("m.xml", xml("input", 3));
  write("m.bin", weights(12));
  EXPECT_EQ(json({"add", xml_url, "--file", "m.xml"})["also"][0]["sha256"],
            sha256_hex(weights(12)));
  EXPECT_TRUE(origin.requests().empty());
}

TEST_F(Sets, SyncPinsCompanionsThatTheMapLacks) {
  write("map.json", map_with_mapping(xml_url).dump());
  EXPECT_TRUE(exited(cli({"sync", "--map", "map.json"}), 0, bin_url));
  const std::string job = "curl -fsSO " + bin_url;
  EXPECT_TRUE(exited(run_job({"--strict", "--offline"}, job), 0));
  EXPECT_TRUE(exited(run_job({"--map", "map.json", "--offline"}, job), 0));
  EXPECT_TRUE(exited(run_job({"--map", "map.json", "--strict"}, job), 22, "add " + bin_url));
}

TEST_F(Sets, AcceptAndUndoMoveTheWholeSet) {
  ASSERT_TRUE(exited(cli({"add", xml_url, "--map", "map.json"}), 0));
  const std::string before = read("map.json");
  publish("data", 3);
  EXPECT_TRUE(exited(cli({"accept", xml_url, "--map", "map.json"}), 0));
  EXPECT_EQ(mappings_in("map.json")[bin_url]["size"], 12);
  EXPECT_TRUE(exited(cli({"accept", xml_url, "--undo", "--map", "map.json"}), 0));
  EXPECT_EQ(read("map.json"), before);
}

TEST_F(Sets, DriftAndAcceptShowARenamedInput) {
  ASSERT_TRUE(exited(cli({"add", xml_url}), 0));
  publish("data", 2);
  EXPECT_TRUE(exited(cli({"drift"}), 1, "input renamed: input -> data"));
  EXPECT_TRUE(exited(cli({"accept", xml_url}), 0, "input renamed: input -> data"));
}

TEST_F(Sets, GetPutsThemSideBySideAndValidates) {
  EXPECT_TRUE(
      exited(cli({"get", xml_url, "-o", "d/net.xml", "--with-companions", "--validate"}), 0));
  EXPECT_EQ(read("d/net.bin"), weights(8));
  origin.on("/m.bin", file(weights(4)));
  EXPECT_TRUE(exited(cli({"get", xml_url, "--with-companions", "--validate"}), 1, "m.bin"));
  origin.on("/m.xml", file(xml("input", 2).substr(0, 200)));
  EXPECT_TRUE(exited(cli({"get", xml_url, "--validate"}), 1, "cut off"));
  EXPECT_FALSE(exists("m.xml") || exists("m.bin"));
}

}  // namespace
}  // namespace mm::test
