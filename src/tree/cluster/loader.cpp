#include "tree/cluster/loader.h"

#include "tree/cluster/audit.h"
#include "tree/cluster/position.h"
#include "tree/page/centre.h"

namespace metricdb {
namespace {

// A search costs by the pages that it reads, so regions are made nearly full. Filling them further
// nearly doubled the WAL of the first inserts after a build, which then had to split them.
constexpr double kRegionFill = 0.96;
// Leaves room for the entries of regions that split.
constexpr double kNodeFill = 0.8;
// A split copies the keys, so regions whose keys are this long on average get more room. Tuned on
// the WAL volume of updating every row of a table of wide vectors.
constexpr size_t kLongKeyBytes = 1024;
constexpr double kFillWithLongKeys = 0.85;

// The index of the eligible item whose position is nearest, or `items.size()`.
template <class Item, class Eligible>
size_t nearest(std::span<Item> items, const Position& to, Eligible&& is_eligible) {
  size_t best = items.size();
  uint32_t least = UINT32_MAX;
  for (size_t at = 0; at < items.size(); ++at) {
    if (!is_eligible(at)) continue;
    const uint32_t gap = position_gap(items[at].position, to);
    if (gap < least) std::tie(best, least) = std::pair(at, gap);
  }
  return best;
}

}  // namespace

Loader::Loader(const Index& index, Writer& writer, PageRef model, Measuring measuring)
    : index_(index),
      writer_(writer),
      model_(model),
      sketch_(index.sketch(writer.meta(), model)),
      layout_(sketch_, index.tag_columns),
      measuring_(measuring),
      triangle_(measuring == Measuring::kAllowed && sketch_.has_expensive_distances()
                    ? &sketch_.triangle()
                    : nullptr),
      grouping_(grouping_columns(index, writer.meta())),
      partitioner_(sketch_.split_rule(), grouping_, index.host) {}

void Loader::load_regions(std::span<const Row> rows, Vector<Entry>& entries, Growth growth,
                          Inheritance inheritance) {
  Vector<Point> points(rows.size(), kUninitialised, index_.host);
  uint64_t key_bytes = 0;
  for (uint32_t at = 0; at < rows.size(); ++at) {
    const Row& row = rows[at];
    key_bytes += row.place.bytes;
    points[at] = {sketch_.position(row.code), row.tags, layout_.weight(row.place.bytes), at};
  }

  const double fill = key_bytes > rows.size() * kLongKeyBytes ? kFillWithLongKeys : kRegionFill;
  Vector<Row> members(index_.host);
  Vector<const uint8_t*> codes(index_.host);
  // A region's rival is the one before it. The first takes the second, so its rows are kept.
  Vector<Row> previous_members(index_.host);
  const size_t first_entry = entries.size();
  for (const std::span<Point> part : partitioner_.divide(span_of(points), fill)) {
    index_.host.check_cancel();
    if (layout_.levels().size() > 1) partitioner_.arrange_groups(part);
    Entry entry{.model = model_, .rows = static_cast<uint32_t>(part.size())};
    members.clear();
    codes.clear();
    for (const Point& point : part) {
      const Row& row = rows[point.item];
      const TagRanges tags = row.tag_ranges(index_.tag_columns);
      if (members.empty()) entry.tags = tags;
      cover_tags(index_, entry, tags);
      members.push_back(row);
      codes.push_back(row.code);
    }
    entry.position = mean_position(part);
    entry.box = sketch_.enclose_codes(span_of(codes));
    if (inheritance.ball != nullptr) {
      entry.ball = *inheritance.ball;
    } else if (makes_balls()) {
      audit_neighbours(index_, sketch_, span_of(members), part);
      entry.ball = make_region_ball(span_of(members), part, entry.position);
    }
    entry.child = create_region(index_, writer_, layout_, span_of(members),
                                static_cast<bool>(entry.ball.centre), inheritance.blob_of, growth);
    if (makes_balls() && entries.size() > first_entry) {
      set_rival(entry.ball, span_of(members), entries.back().ball);
      if (!entries.back().ball.rival)
        set_rival(entries.back().ball, span_of(previous_members), entry.ball);
    }
    entries.push_back(entry);
    std::swap(members, previous_members);
  }
}

Ball Loader::make_region_ball(std::span<Row> rows, std::span<const Point> points,
                              const Position& middle) {
  const size_t centre =
      nearest(points, middle, [&](size_t at) { return rows[at].place.bytes <= kMaxCentreBytes; });
  if (centre == rows.size()) return {};
  Ball ball;
  const Owned<Probe> probe = index_.metric.probe(rows[centre].key_bytes(), index_.host);
  for (Row& row : rows) {
    index_.host.check_cancel();
    const double distance = probe->distance(row.key_bytes(), kInfinity);
    row.to_centre = StoredDistance::of(distance);
    ball.radius = std::max(ball.radius, round_up(distance));
  }
  ball.centre = create_centre(writer_, rows[centre].key_bytes());
  return ball;
}

void Loader::set_rival(Ball& ball, std::span<const Row> rows, const Ball& rival) const {
  if (!ball.centre || !rival.centre || triangle_->relaxation != 1) return;
  const ByteVector key = read_centre(index_, rival.centre);
  const Owned<Probe> probe = index_.metric.probe(span_of(key), index_.host);
  ball.rival = rival.centre;
  ball.lead = -kFloatInfinity;
  for (const Row& row : rows) {
    index_.host.check_cancel();
    const double to_rival = probe->distance(row.key_bytes(), kInfinity);
    ball.lead = std::max(ball.lead, lead_of(row.to_centre.high(), to_rival));
  }
}

Vector<Entry> Loader::load_nodes(std::span<const Entry> entries, size_t height,
                                 const Entry* former) {
  const float weight =
      round_down(1.0 / static_cast<double>(NodePage::capacity(index_.tag_columns)));
  Vector<Tag> tags(entries.size() * index_.tag_columns, index_.host);
  Vector<Point> points(index_.host);
  for (uint32_t at = 0; at < entries.size(); ++at) {
    Tag* own = tags.data() + at * index_.tag_columns;
    for (size_t column = 0; column < index_.tag_columns; ++column) {
      own[column] = entries[at].tags[column].low;
    }
    points.push_back({entries[at].position, reinterpret_cast<const uint8_t*>(own), weight, at});
  }

  Vector<Entry> parents(index_.host);
  Vector<Entry> children(index_.host);
  for (const std::span<Point> part : partitioner_.divide(span_of(points), kNodeFill)) {
    children.clear();
    for (const Point& point : part) children.push_back(entries[point.item]);
    // Boxes of two models cannot be merged. The parent then keeps its former box, or has none.
    Entry parent = former != nullptr ? *former : Entry{};
    summarise(span_of(children), parent);
    parent.ball = make_node_ball(span_of(children), parent.position);
    parent.child = create_node(index_, writer_, height, span_of(children));
    parents.push_back(parent);
  }
  return parents;
}

bool Loader::makes_ball_over(std::span<const Entry> children) const {
  const auto has_centre = [](const Entry& child) { return static_cast<bool>(child.ball.centre); };
  return makes_balls() && std::ranges::all_of(children, has_centre);
}

Ball Loader::make_node_ball(std::span<Entry> children, const Position& middle) {
  Entry parent;
  if (makes_ball_over(children)) {
    const Entry& central = children[nearest(children, middle, [](size_t) { return true; })];
    const ByteVector key = read_centre(index_, central.ball.centre);
    parent.ball.centre = create_centre(writer_, span_of(key));
  }
  measure_to_parent(children, &parent);
  if (!parent.ball.centre) return {};
  for (const Entry& child : children) {
    const double reach = triangle_->upper(child.ball.to_parent.high(), child.ball.radius);
    parent.ball.radius = std::max(parent.ball.radius, round_up(reach));
  }
  return parent.ball;
}

PageRef Loader::load_root(Vector<Entry> entries, size_t height) {
  while (entries.size() > NodePage::capacity(index_.tag_columns)) {
    entries = load_nodes(span_of(entries), height++, nullptr);
  }
  return create_node(index_, writer_, height, span_of(entries));
}

void Loader::summarise(std::span<const Entry> children, Entry& entry) const {
  entry.rows = std::min<uint64_t>(rows_beneath(children), UINT32_MAX);
  MeanPosition middle;
  Vector<const Box*> boxes(index_.host);
  bool share_model = true;
  for (const Entry& child : children) {
    if (boxes.empty()) entry.tags = child.tags;
    cover_tags(index_, entry, child.tags);
    share_model = share_model && child.model == children[0].model;
    middle.add(child.position, child.rows);
    boxes.push_back(&child.box);
  }
  if (!share_model) return;
  entry.model = children[0].model;
  entry.position = middle.get();
  entry.box = index_.sketch(writer_.meta(), entry.model).enclose_boxes(span_of(boxes));
}

void Loader::measure_to_parent(std::span<Entry> entries, const Entry* parent) const {
  for (Entry& entry : entries) entry.ball.to_parent = {};
  if (parent == nullptr || !parent->ball.centre || measuring_ == Measuring::kForbidden) return;
  const ByteVector key = read_centre(index_, parent->ball.centre);
  const Owned<Probe> probe = index_.metric.probe(span_of(key), index_.host);
  for (Entry& entry : entries) {
    if (!entry.ball.centre) continue;
    entry.ball.to_parent =
        StoredDistance::of(distance_to_centre(index_, *probe, entry.ball.centre));
  }
}

}  // namespace metricdb
