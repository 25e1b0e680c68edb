// Random texts, bit strings and sets, as keys.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/random.h"
#include "metric/set.h"
#include "support/test_host.h"

namespace metricdb::testing {

// One string for each character.
using Characters = std::vector<std::string>;

inline std::vector<uint8_t> key_of(std::string_view text) { return {text.begin(), text.end()}; }

inline std::vector<uint8_t> key_of(const Characters& text) {
  std::vector<uint8_t> key;
  for (const std::string& character : text)
    key.insert(key.end(), character.begin(), character.end());
  return key;
}

inline Characters random_text(Random& random, const Characters& alphabet, size_t length) {
  Characters text;
  while (text.size() < length) text.push_back(alphabet[random.below(alphabet.size())]);
  return text;
}

// Applies insertions, deletions, substitutions and swaps, often next to each other.
inline Characters mutate(Random& random, const Characters& alphabet, Characters text,
                         size_t edits) {
  size_t at = 0;
  for (size_t i = 0; i < edits; ++i) {
    if (i == 0 || at > text.size() || random.below(2) == 0) at = random.below(text.size() + 1);
    const std::string& character = alphabet[random.below(alphabet.size())];
    const auto place = text.begin() + static_cast<ptrdiff_t>(at);
    const uint64_t kind = random.below(4);
    if (kind == 0 || at + 1 >= text.size()) {
      text.insert(place, character);
    } else if (kind == 1) {
      text.erase(place);
    } else if (kind == 2) {
      *place = character;
    } else {
      std::swap(text[at], text[at + 1]);
      ++at;
    }
  }
  return text;
}

inline std::vector<uint8_t> key_of_set(const std::vector<std::string>& elements) {
  TestHost host;
  std::vector<Bytes> spans;
  spans.reserve(elements.size());
  for (const std::string& element : elements)
    spans.push_back(bytes_of(element.data(), element.size()));
  const ByteVector key = set_key(spans, host);
  return {key.begin(), key.end()};
}

}  // namespace metricdb::testing
