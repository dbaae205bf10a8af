#include "server/formats/readers/json_walk.h"

#include <algorithm>
#include <istream>

#include "common/json.h"
#include "common/units.h"

namespace mm::formats {
namespace {

// The parser holds a string twice, and a tree takes some 100 bytes for each value.
constexpr std::uint64_t max_member_size = 8 * mib;
constexpr std::uint64_t max_member_values = 100'000;

class RangeBuffer : public std::streambuf {
 public:
  RangeBuffer(Window& file, ByteRange range) : file_(file), left_(range) {}

  void start_member() { member_size_ = 0; }
  [[nodiscard]] bool ran_out() const { return ran_out_; }

 protected:
  int_type underflow() override {
    ran_out_ = left_.empty();
    if (ran_out_) return traits_type::eof();
    block_ = file_.view(left_.begin, left_.first(Window::block_size).size());
    left_.begin += block_.size();
    member_size_ += block_.size();
    file_.budget().spend(block_.size() / 2);
    if (member_size_ > max_member_size) give_up("a part of its JSON is too large to read");
    setg(block_.data(), block_.data(), block_.data() + block_.size());
    return traits_type::to_int_type(block_.front());
  }

 private:
  Window& file_;
  ByteRange left_;
  std::string block_;
  std::uint64_t member_size_ = 0;
  bool ran_out_ = false;
};

// Builds each member from the parser's events, and hands it over.
class Members : public Json::json_sax_t {
 public:
  Members(const JsonWalk& walk, Budget& budget) : walk_(walk), budget_(budget) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t& /*value*/) override { return add(nullptr); }
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return level_ > 0 && open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& key) override {
    (open_.empty() ? member_key_ : key_) = std::move(key);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  Json& place(Json value) {
    budget_.spend(10);
    if (++values_ > max_member_values) give_up("a part of its JSON is too large to read");
    if (open_.empty()) return member_ = std::move(value);
    Json& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back(std::move(value))
                             : parent[key_] = std::move(value);
  }

  bool add(Json value) {
    if (level_ == 0) return false;
    place(std::move(value));
    if (open_.empty()) deliver();
    return true;
  }

  bool open(Json container) {
    const bool is_streamed =
        level_ == 1 && open_.empty() && std::ranges::count(walk_.streamed, member_key_) > 0;
    if (level_ == 0 || is_streamed) {
      ++level_;
      parent_ = std::exchange(member_key_, {});
    } else {
      if (open_.size() == max_json_depth) give_up("its JSON is nested too deeply");
      open_.push_back(&place(std::move(container)));
    }
    return true;
  }

  bool close() {
    if (open_.empty()) {
      --level_;
      parent_.clear();
    } else {
      open_.pop_back();
      if (open_.empty()) deliver();
    }
    return true;
  }

  void deliver() {
    if (member_key_.size() > Window::block_size) give_up("a name in its JSON is too long to read");
    walk_.visit(parent_, member_key_, member_);
    values_ = 0;
  }

  const JsonWalk& walk_;
  Budget& budget_;
  int level_ = 0;  // 1 in the root, and 2 in a streamed member of it.
  std::string parent_;
  std::string member_key_;
  Json member_;
  std::vector<Json*> open_;  // Within member_.
  std::string key_;
  std::uint64_t values_ = 0;
};

}  // namespace

JsonEnd walk_json(Window& file, ByteRange range, const JsonWalk& walk) {
  RangeBuffer buffer(file, range);
  const JsonWalk measured{walk.streamed,
                          [&](std::string_view parent, const std::string& key, Json& value) {
                            buffer.start_member();
                            walk.visit(parent, key, value);
                          }};
  Members members(measured, file.budget());
  std::istream stream(&buffer);
  if (Json::sax_parse(stream, &members)) return JsonEnd::whole;
  return buffer.ran_out() ? JsonEnd::cut_off : JsonEnd::malformed;
}

std::optional<Json> parse_message_pack(std::string_view bytes, Budget& budget) {
  Json map = Json::object();
  const JsonWalk walk{{}, [&](std::string_view, const std::string& key, Json& value) {
                        map[key] = std::move(value);
                      }};
  budget.spend(bytes.size());
  Members members(walk, budget);
  if (!Json::sax_parse(bytes, &members, Json::input_format_t::msgpack)) return std::nullopt;
  return map;
}

const Json& member_at(const Json& object, const char* key) {
  static const Json nothing;
  const auto found = object.find(key);
  return found == object.end() ? nothing : *found;
}

std::optional<std::uint64_t> number_at(const Json& object, const char* key) {
  const Json& value = member_at(object, key);
  if (!value.is_number_unsigned()) return std::nullopt;
  return value.get<std::uint64_t>();
}

std::string text_at(const Json& object, const char* key) {
  const Json& value = member_at(object, key);
  return value.is_string() ? excerpt(value.get_ref<const std::string&>()) : "";
}

std::optional<std::vector<std::uint64_t>> numbers_at(const Json& object, const char* key) {
  const Json& list = member_at(object, key);
  if (!list.is_array() || !std::ranges::all_of(list, &Json::is_number_unsigned))
    return std::nullopt;
  return list.get<std::vector<std::uint64_t>>();
}

}  // namespace mm::formats
