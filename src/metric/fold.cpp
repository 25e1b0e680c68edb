#include "metric/fold.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "metric/unicode_15.h"

static_assert(UTF8PROC_VERSION_MAJOR * 100 + UTF8PROC_VERSION_MINOR >= 208,
              "metricdb needs utf8proc 2.8 or later, which knows Unicode 15.0");

namespace metricdb {
namespace {

using CodePoints = Vector<utf8proc_int32_t>;

// An old Korean vowel that needs no folding. utf8proc 2.8 drops it after a syllable, and 2.11 does
// not, so neither is shown it.
constexpr utf8proc_int32_t kHangulOYae = 0x11a7;

// Whether it is a combining mark in the blocks of diacritics, Hebrew points or Arabic vowel signs.
bool is_accent(utf8proc_int32_t point) {
  constexpr std::array<std::pair<int, int>, 7> kBlocks = {{{0x300, 0x36f},
                                                           {0x591, 0x5c7},
                                                           {0x64b, 0x65f},
                                                           {0x670, 0x670},
                                                           {0x1ab0, 0x1aff},
                                                           {0x1dc0, 0x1dff},
                                                           {0xfe20, 0xfe2f}}};
  return utf8proc_category(point) == UTF8PROC_CATEGORY_MN &&
         std::ranges::any_of(
             kBlocks, [&](auto block) { return block.first <= point && point <= block.second; });
}

// What people type for letters, quotes and dashes that Unicode does not decompose.
std::string_view plain_spelling(utf8proc_int32_t point) {
  constexpr std::array<std::pair<std::u32string_view, std::string_view>, 12> kSpellings = {
      {{U"æ", "ae"},
       {U"ðđ", "d"},
       {U"ø", "o"},
       {U"þ", "th"},
       {U"ħ", "h"},
       {U"ı", "i"},
       {U"ł", "l"},
       {U"œ", "oe"},
       {U"ŧ", "t"},
       {U"‘’ʻʼ", "'"},
       {U"“”„", "\""},
       {U"‐‒–—−", "-"}}};
  for (const auto& [letters, spelling] : kSpellings) {
    if (letters.find(static_cast<char32_t>(point)) != std::u32string_view::npos) return spelling;
  }
  return {};
}

void append_folded(utf8proc_int32_t point, CodePoints& folded) {
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT |
                                                           UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
  std::array<utf8proc_int32_t, 32> parts;  // the longest decomposition has 18
  const auto count = utf8proc_decompose_char(point, parts.data(), parts.size(), kOptions, nullptr);
  for (const utf8proc_int32_t part :
       std::span(parts).first(std::clamp<ptrdiff_t>(count, 0, parts.size()))) {
    if (const std::string_view spelling = plain_spelling(part); !spelling.empty()) {
      folded.insert(folded.end(), spelling.begin(), spelling.end());
    } else if (!is_accent(part)) {
      folded.push_back(part);
    }
  }
}

// Unicode's canonical ordering. utf8proc's own takes quadratic time on a long run of marks.
void order_marks(CodePoints& points) {
  const auto class_of = [](utf8proc_int32_t point) {
    return utf8proc_get_property(point)->combining_class;
  };
  for (auto run = points.begin(); run != points.end();) {
    const auto end =
        std::find_if(run + 1, points.end(), [&](auto point) { return class_of(point) == 0; });
    if (end - run > 1)
      std::stable_sort(run, end, [&](auto a, auto b) { return class_of(a) < class_of(b); });
    run = end;
  }
}

// Appends the code points in normal form C and as UTF-8, and empties `points`.
void compose(CodePoints& points, ByteVector& folded) {
  order_marks(points);
  // utf8proc writes the UTF-8 over the code points, and needs room for a terminating zero.
  const auto count = static_cast<utf8proc_ssize_t>(points.size());
  points.push_back(0);
  const auto bytes = utf8proc_reencode(
      points.data(), count, static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE));
  append(folded, bytes_of(points.data(), points.size()).first(bytes));
  points.clear();
}

}  // namespace

// Users index and store the results, so they must not depend on utf8proc's version. Unicode never
// changes how an assigned character decomposes, composes or folds. A later character is therefore
// kept away from the library, and stays as it is.
ByteVector fold_text(Bytes text, Host& host) {
  ByteVector folded(host);
  CodePoints points(host);
  points.reserve(text.size());
  while (!text.empty()) {
    host.check_cancel();
    utf8proc_int32_t point = 0;
    const auto bytes =
        utf8proc_iterate(text.data(), static_cast<utf8proc_ssize_t>(text.size()), &point);
    if (bytes < 0) throw Error(ErrorKind::kInvalidValue, "text is not valid UTF-8");
    if (is_in_unicode_15(point) && point != kHangulOYae) {
      append_folded(point, points);
    } else {
      compose(points, folded);
      append(folded, text.first(bytes));
    }
    text = text.subspan(bytes);
  }
  compose(points, folded);
  return folded;
}

}  // namespace metricdb
