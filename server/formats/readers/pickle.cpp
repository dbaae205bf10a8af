#include "server/formats/readers/pickle.h"

#include "common/text.h"

namespace mm::formats {
namespace {

constexpr std::uint64_t max_text_size = 256;

class PickleWalk {
 public:
  PickleWalk(Cursor& cursor, const std::function<void(const PickleValue&)>& visit)
      : cursor_(cursor), visit_(visit) {}

  // False after the last opcode.
  bool step() {
    const auto opcode = cursor_.number<std::uint8_t>();
    if (!step_memo(opcode) && !step_text(opcode)) {
      skip_argument(opcode);
      if (opcode != frame) top_.reset();
    }
    return opcode != '.';
  }

 private:
  static constexpr std::uint8_t frame = 0x95;

  bool step_memo(std::uint8_t opcode) {
    switch (opcode) {
      case 'p': remember(parse_number(line()).value_or(0)); return true;
      case 'q': remember(cursor_.number<std::uint8_t>()); return true;
      case 'r': remember(cursor_.number<std::uint32_t>()); return true;
      case 0x94: remember(memoized_++); return true;
      case 'g': recall(parse_number(line()).value_or(0)); return true;
      case 'h': recall(cursor_.number<std::uint8_t>()); return true;
      case 'j': recall(cursor_.number<std::uint32_t>()); return true;
      default: return false;
    }
  }

  bool step_text(std::uint8_t opcode) {
    switch (opcode) {
      case 'U':
      case 0x8C: push_string(cursor_.number<std::uint8_t>()); return true;
      case 'T':
      case 'X': push_string(cursor_.number<std::uint32_t>()); return true;
      case 0x8D: push_string(cursor_.number<std::uint64_t>()); return true;
      case 'c':
      case 'i': {
        const std::string module = line();
        push({true, module + " " + line()});
        return true;
      }
      case 0x93: push({true, below_top_ + " " + (top_ ? top_->text : "?")}); return true;
      default: return false;
    }
  }

  void skip_argument(std::uint8_t opcode) {
    const auto is_one_of = [&](std::string_view opcodes) {
      return opcodes.find(static_cast<char>(opcode)) != std::string_view::npos;
    };
    if (is_one_of("(.012NQRabd}el]ost)u\x81\x85\x86\x87\x88\x89\x8F\x90\x91\x92\x97\x98")) return;
    if (is_one_of("FILPSV")) {
      line();
    } else if (is_one_of("K\x80\x82")) {
      cursor_.take(1);
    } else if (is_one_of("M\x83")) {
      cursor_.take(2);
    } else if (is_one_of("J\x84")) {
      cursor_.take(4);
    } else if (is_one_of("G\x95")) {
      cursor_.take(8);
    } else if (is_one_of("C\x8A")) {
      cursor_.take(cursor_.number<std::uint8_t>());
    } else if (is_one_of("B\x8B")) {
      cursor_.take(cursor_.number<std::uint32_t>());
    } else if (is_one_of("\x8E\x96")) {
      cursor_.take(cursor_.number<std::uint64_t>());
    } else {
      give_up("pickle opcode {:#x} at offset {} is not known", opcode, cursor_.position() - 1);
    }
  }

  std::string line() {
    std::string text;
    for (char c = cursor_.number<char>(); c != '\n'; c = cursor_.number<char>()) {
      if (text.size() < max_text_size) text += c;
    }
    return text;
  }

  void push_string(std::uint64_t size) {
    const ByteRange range = cursor_.take(size);
    if (size <= max_text_size) {
      push({false, cursor_.file().text(range)});
    } else {
      top_.reset();
    }
  }

  void push(PickleValue value) {
    cursor_.file().budget().spend(10);
    value.text.resize(std::min<std::size_t>(value.text.size(), 2 * max_text_size));
    visit_(value);
    below_top_ = top_ ? top_->text : "?";
    top_ = std::move(value);
  }

  void remember(std::uint64_t index) {
    if (!top_) return;
    cursor_.file().budget().keep(96 + top_->text.size());
    memo_[index] = *top_;
  }

  void recall(std::uint64_t index) {
    if (const auto found = memo_.find(index); found != memo_.end()) {
      push(found->second);
    } else {
      top_.reset();
    }
  }

  Cursor& cursor_;
  const std::function<void(const PickleValue&)>& visit_;
  std::optional<PickleValue> top_;
  std::string below_top_;
  std::map<std::uint64_t, PickleValue> memo_;
  std::uint64_t memoized_ = 0;
};

}  // namespace

void walk_pickle(Cursor& cursor, const std::function<void(const PickleValue&)>& visit) {
  for (PickleWalk walk(cursor, visit); walk.step();) {
  }
}

}  // namespace mm::formats
