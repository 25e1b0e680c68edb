#include "sketch/beyond/model.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/limits.h"
#include "metric/vector_distance.h"

namespace metricdb::beyond {
namespace {

void require(bool condition) {
  if (!condition) throw_corrupt("The stored BeyOND model is not valid.");
}

bool within(double value, double low, double high) { return value >= low && value <= high; }

template <class T>
void take(Bytes& from, size_t count, Vector<T>& to) {
  require(from.size() >= count * sizeof(T));
  to.resize(count, kUninitialised);
  std::copy_n(from.data(), count * sizeof(T), reinterpret_cast<uint8_t*>(to.data()));
  from = from.subspan(count * sizeof(T));
}

void check_header(const Model::Header& header) {
  require(within(header.dimensions, 1, kMaxDimensions));
  require(within(header.coordinates, 1, header.dimensions));
  require(within(header.levels, 1, kMaxLevels));
  require(std::has_single_bit(header.bits) && header.bits <= 16);
  require(within(header.scale, 0x1p-200, 0x1p200));
  require(within(header.axis_unit, 0, 1) && within(header.radius, 0, 0x1p20));
}

void check_arrays(const Model& model) {
  size_t widest = kMaxFirstLevelBytes;
  for (const LevelLayout& layout : model.layouts) {
    require(layout.count > 0 && (layout.columns + 1) * kColumnBytes <= widest);
    widest = kMaxLevelBytes;
  }
  require(model.code_bytes() <= kMaxCodeBytes);
  require(all_finite(bytes_of(model.centre.data(), model.centre.size())));
  for (const Interval& range : model.ranges) {
    require(within(range.low, -0x1p20, 0x1p20) && within(range.step, 0x1p-100, 0x1p20));
    require(within(range.deviation, 0, 0x1p20));
  }
  for (const uint16_t dimension : model.order) require(dimension < model.header.dimensions);
}

}  // namespace

Model::Model(Host& host) : layouts(host), centre(host), ranges(host), order(host), storage(host) {}

void Model::set_levels(std::span<const uint16_t> sizes) {
  layouts.clear();
  LevelLayout next{};
  for (const uint16_t size : sizes) {
    next.count = size;
    next.columns = (next.count * header.bits + kColumnBits - 1) / kColumnBits;
    layouts.push_back(next);
    next = {next.end(), 0, next.trailer() + sizeof(Trailer), 0};
  }
  header.levels = layouts.size();
  header.coordinates = next.first;
}

Model Model::parse(ByteVector bytes, Host& host) {
  Model model(host);
  require(bytes.size() >= sizeof(Header));
  const auto header = model.header = load<Header>(bytes.data());
  check_header(header);
  Bytes rest = span_of(bytes).subspan(sizeof(Header));
  Vector<uint16_t> sizes(host);
  take(rest, header.levels, sizes);
  model.set_levels(span_of(sizes));
  require(model.header.coordinates == header.coordinates);
  take(rest, header.dimensions, model.centre);
  take(rest, header.coordinates + header.levels, model.ranges);
  take(rest, header.rotated != 0 ? 0 : header.dimensions, model.order);
  require(rest.size() == (header.rotated != 0 ? model.axis_bytes() : 0));
  check_arrays(model);
  // Keep the whole buffer rather than copy the axes out of it. They take up to 3 MB, and the copy
  // would slow each connection's first query.
  if (header.rotated != 0) model.storage = std::move(bytes);
  return model;
}

ByteVector Model::serialise(Host& host) const {
  ByteVector bytes(host);
  append(bytes, bytes_of(&header));
  for (const LevelLayout& layout : layouts) {
    const auto size = static_cast<uint16_t>(layout.count);
    append(bytes, bytes_of(&size));
  }
  append(bytes, bytes_of(centre.data(), centre.size()));
  append(bytes, bytes_of(ranges.data(), ranges.size()));
  append(bytes, bytes_of(order.data(), order.size()));
  append(bytes, axes());
  return bytes;
}

}  // namespace metricdb::beyond
