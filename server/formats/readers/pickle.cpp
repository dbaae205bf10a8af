#include "server/formats/readers/pickle.h"

#include <algorithm>
#include <array>

#include "common/text.h"
#include "server/formats/readers/joblib.h"
#include "server/formats/readers/reading.h"

namespace mm::formats {
namespace {

bool is_dotted_identifier(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return (lower(c) >= 'a' && lower(c) <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '.';
  });
}

// The opcodes are those of Python's pickletools.
class PickleWalk {
 public:
  PickleWalk(Stream& stream, const PickleVisitor& visit, PickleProgress& progress, bool is_inner)
      : stream_(stream), visit_(visit), progress_(progress), is_inner_(is_inner) {}

  void run() {
    for (std::uint8_t opcode = 0; opcode != '.';) {
      stream_.budget().spend(4);
      const std::uint64_t start = stream_.position();
      opcode = number<std::uint8_t>();
      if (!step_frame(opcode, start) && !step_stack(opcode) && !step_memo(opcode) &&
          !step_text(opcode) && !step_import(opcode) && !step_action(opcode) &&
          !step_container(opcode) && !step_scalar(opcode)) {
        broken("damaged: there is no pickle opcode at offset {}", start);
      }
      check_frame(start);
    }
  }

 private:
  using Kind = Pickled::Kind;
  static constexpr std::size_t max_text_size = PickleValues::max_text_size;

  bool step_frame(std::uint8_t opcode, std::uint64_t start) {
    if (opcode != 0x95) return false;
    // Python reads a frame whole, and no file has one this large.
    const auto size = number<std::uint64_t>();
    if (size >> 40 != 0) cut_off();
    if (start < frame_.end) give_up("a frame begins inside another, at offset {}", start);
    frame_ = {stream_.position(), stream_.position() + size};
    return true;
  }

  // Python's two unpicklers differ in what they make of an opcode that outlasts its frame.
  void check_frame(std::uint64_t start) const {
    if (start >= frame_.begin && start < frame_.end && stream_.position() > frame_.end)
      give_up("the opcode at offset {} overruns its frame", start);
  }

  bool step_stack(std::uint8_t opcode) {
    switch (opcode) {
      case 0x80: skip(1); return true;
      case '(': values_.mark(); return true;
      case '0': values_.discard(); return true;
      case '1': values_.pop_to_mark(); return true;
      case '2': values_.push(values_.top()); return true;
      case '.':
      case 0x98: values_.top(); return true;
      default: return false;
    }
  }

  bool step_memo(std::uint8_t opcode) {
    switch (opcode) {
      case 'p':
        values_.top();
        values_.remember(index_in_line());
        return true;
      case 'q': values_.remember(number<std::uint8_t>()); return true;
      case 'r': values_.remember(number<std::uint32_t>()); return true;
      case 0x94: values_.remember_next(); return true;
      case 'g': push(values_.recall(index_in_line())); return true;
      case 'h': push(values_.recall(number<std::uint8_t>())); return true;
      case 'j': push(values_.recall(number<std::uint32_t>())); return true;
      default: return false;
    }
  }

  bool step_text(std::uint8_t opcode) {
    switch (opcode) {
      case 'U':
      case 0x8C: push_counted(number<std::uint8_t>()); return true;
      case 'T':
      case 'X': push_counted(number<std::uint32_t>()); return true;
      case 0x8D: push_counted(number<std::uint64_t>()); return true;
      case 'V': push_escaped(line(), 0); return true;
      case 'S': push_quoted(line()); return true;
      default: return false;
    }
  }

  bool step_import(std::uint8_t opcode) {
    switch (opcode) {
      case 'c': import_from_lines(); return true;
      case 'i':
        values_.pop_to_mark();
        import_from_lines();
        has_data_ = true;
        call(values_.pop(), {});
        return true;
      case 0x93: import_from_stack(); return true;
      case 0x82: import_extension(number<std::uint8_t>()); return true;
      case 0x83: import_extension(number<std::uint16_t>()); return true;
      case 0x84: import_extension(number<std::uint32_t>()); return true;
      default: return false;
    }
  }

  bool step_action(std::uint8_t opcode) {
    switch (opcode) {
      case 0x92: values_.pop(); [[fallthrough]];
      case 'R':
      case 0x81: {
        const Pickled arguments = values_.pop();
        call(values_.pop(), arguments);
        return true;
      }
      case 'o': {
        const std::vector<Pickled> parts = values_.pop_to_mark();
        if (parts.empty()) broken("damaged: an opcode lacks its operand");
        has_data_ = true;
        call(parts.front(), {});
        return true;
      }
      case 'b': build(values_.pop()); return true;
      case 'a': change(popped(1), false); return true;
      case 's': change(popped(2), true); return true;
      case 'e':
      case 0x90: change(values_.pop_to_mark(), false); return true;
      case 'u': change(values_.pop_to_mark(), true); return true;
      default: return false;
    }
  }

  bool step_container(std::uint8_t opcode) {
    switch (opcode) {
      case ')': push(values_.add_tuple({})); return true;
      case 0x85:
      case 0x86:
      case 0x87: push(values_.add_tuple(popped(opcode - 0x84U))); return true;
      case 't': push(values_.add_tuple(values_.pop_to_mark())); return true;
      case '}':
        push(follows_wrapper_ ? arrays_.dictionary_on(values_.top()) : Pickled());
        return true;
      case 'd':
      case 'l':
      case 0x91: values_.pop_to_mark(); [[fallthrough]];
      case ']':
      case 0x8F: push({}); return true;
      case 'P':
        line();
        push({Kind::unknown});
        return true;
      case 'Q': values_.pop(); [[fallthrough]];
      case 0x97: push({Kind::unknown}); return true;
      default: return false;
    }
  }

  bool step_scalar(std::uint8_t opcode) {
    Pickled value;
    switch (opcode) {
      case 'K': value = {.kind = Kind::number, .at = number<std::uint8_t>()}; break;
      case 'M': value = {.kind = Kind::number, .at = number<std::uint16_t>()}; break;
      case 'J': value = {.kind = Kind::number, .at = number<std::uint32_t>()}; break;
      case 'F':
      case 'I':
      case 'L': line(); break;
      case 'G': skip(8); break;
      case 'C':
      case 0x8A: skip(number<std::uint8_t>()); break;
      case 'B':
      case 0x8B: skip(number<std::uint32_t>()); break;
      case 0x8E:
      case 0x96: skip(number<std::uint64_t>()); break;
      case 'N':
      case 0x88:
      case 0x89: break;
      default: return false;
    }
    push(value);
    return true;
  }

  [[noreturn]] static void cut_off() { broken("cut off: the pickle ends early"); }

  template <class Number>
  Number number() {
    const std::string_view bytes = stream_.take(sizeof(Number));
    if (bytes.size() < sizeof(Number)) cut_off();
    return little_endian<Number>(bytes);
  }

  void skip(std::uint64_t count) {
    if (!stream_.skip(count)) cut_off();
  }

  // Of a longer line, one byte more than a text may have.
  std::string line() {
    std::string text;
    while (true) {
      const std::string_view piece = stream_.peek(max_text_size);
      if (piece.empty()) cut_off();
      const std::size_t end = piece.find('\n');
      text += piece.substr(0, std::min(end, max_text_size + 1 - text.size()));
      stream_.take(end == npos ? piece.size() : end + 1);
      if (end != npos) return text;
    }
  }

  // Python also takes signs, blanks and underscores, and stops at a NUL.
  std::uint64_t index_in_line() {
    const std::string text = line();
    const std::optional<std::uint64_t> index = parse_number(text);
    if (index && text.size() <= max_text_size) return *index;
    const std::string_view start = cut(text, '\0').first;
    const bool may_be_number =
        text.size() > max_text_size || start.find_first_of("0123456789") != npos;
    if (may_be_number && start.find_first_not_of(" \t\r\v\f+-_0123456789") == npos)
      give_up("an index of the memo is oddly written");
    broken("damaged: an index of the memo is no number");
  }

  std::vector<Pickled> popped(std::size_t count) {
    std::vector<Pickled> values(count);
    while (count > 0) values[--count] = values_.pop();
    return values;
  }

  void push(Pickled value) {
    const bool is_global = value.kind == Kind::global;
    if (is_global || value.kind == Kind::text)
      visit_({is_global, values_.text_of(value, value.kind)});
    has_data_ = has_data_ || !is_global;
    follows_wrapper_ = value.kind == Kind::array_wrapper;
    values_.push(value);
  }

  void push_counted(std::uint64_t size) {
    if (size > max_text_size) {
      skip(size);
      push({Kind::unknown});
      return;
    }
    const std::string_view text = stream_.take(size);
    if (text.size() < size) cut_off();
    push(values_.add_text(Kind::text, text));
  }

  // Escapes are not decoded, so such a text cannot name an import.
  void push_escaped(std::string_view text, std::size_t quotes) {
    const bool is_plain = text.size() <= max_text_size && text.find('\\') == npos;
    push(is_plain ? values_.add_text(Kind::text, text.substr(quotes, text.size() - 2 * quotes))
                  : Pickled{Kind::unknown});
  }

  void push_quoted(std::string_view text) {
    if (text.size() < 2 || (text[0] != '\'' && text[0] != '"'))
      broken("damaged: a string lacks its quotes");
    push_escaped(text, 1);
  }

  void import_named(const std::string& module, const std::string& name) {
    if (module.size() > max_text_size || name.size() > max_text_size || module.find(' ') != npos) {
      import_hidden("it imports something by a name that no module has");
      return;
    }
    if (is_dotted_identifier(module) && is_dotted_identifier(name)) progress_.has_imported = true;
    push(values_.add_text(Kind::global, module + " " + name));
  }

  void import_hidden(std::string what) {
    if (progress_.hidden_import.empty()) progress_.hidden_import = std::move(what);
    values_.push({Kind::unknown});
  }

  void import_from_lines() {
    const std::string module = line();
    import_named(module, line());
  }

  void import_from_stack() {
    const std::vector<Pickled> names = popped(2);
    for (const Pickled& name : names) {
      if (name.kind != Kind::text && name.kind != Kind::unknown && name.kind != Kind::global)
        broken("damaged: the name of an import is no string");
    }
    if (names[0].kind != Kind::text || names[1].kind != Kind::text) {
      progress_.has_imported = true;
      import_hidden("it computes the name of an import");
      return;
    }
    import_named(std::string(values_.text_of(names[0], Kind::text)),
                 std::string(values_.text_of(names[1], Kind::text)));
  }

  void import_extension(std::uint32_t code) {
    import_hidden(fmt::format("it imports whatever is registered as extension {}", code));
  }

  void act() { progress_.has_acted = progress_.has_acted || has_data_; }

  void call(Pickled callable, Pickled arguments) {
    act();
    push(arrays_.result_of(callable, arguments));
  }

  void change(const std::vector<Pickled>& items, bool are_pairs) {
    if (items.empty()) return;
    if (are_pairs) arrays_.set_items(values_.top(), items);
    values_.top();
    act();
  }

  void build(Pickled state) {
    const Pickled object = values_.top();
    act();
    // The pickle of an array of objects is read by Python's own unpickler.
    const std::optional<JoblibArrays::Data> data =
        is_inner_ ? std::nullopt : arrays_.build(object, state);
    if (!data) return;
    if (stream_.position() < frame_.end) give_up("one of joblib's arrays is inside a frame");
    frame_ = {};
    values_.top() = {Kind::unknown};
    if (data->is_pickle) PickleWalk(stream_, visit_, progress_, true).run();
    if (data->is_padded) skip(number<std::uint8_t>());
    skip(data->size);
  }

  Stream& stream_;
  const PickleVisitor& visit_;
  PickleProgress& progress_;
  const bool is_inner_;
  PickleValues values_{stream_.budget()};
  JoblibArrays arrays_{values_};
  ByteRange frame_;
  bool has_data_ = false;
  bool follows_wrapper_ = false;
};

}  // namespace

void walk_pickle(Stream& stream, const PickleVisitor& visit, PickleProgress& progress) {
  PickleWalk(stream, visit, progress, false).run();
}

bool has_pickle_signature(std::string_view head) {
  // Those that need nothing on the stack.
  constexpr std::string_view first_opcodes =
      "()BCFGIJKLMNPSTUVX]c}\x82\x83\x84\x88\x89\x8A\x8B\x8C\x8D\x8E\x8F\x95\x96\x97";
  return head.size() >= 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5 &&
         (head.size() == 2 || first_opcodes.find(head[2]) != npos);
}

}  // namespace mm::formats
