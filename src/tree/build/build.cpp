#include "tree/build/build.h"

#include "base/random.h"
#include "tree/build/router.h"
#include "tree/cluster/loader.h"
#include "tree/page/row_batch.h"

namespace metricdb {
namespace {

// The sizes and shares of memory in this file affect only speed and the quality of the clustering.
// They were chosen, not measured.

// The smallest memory budget: room for a few keys of the maximum size.
constexpr size_t kMinMemoryBytes = 4 * kMaxKeyBytes;
// The usual size of a spool's write buffer, and so of one write to a temporary file.
constexpr size_t kChunkBytes = size_t{256} << 10;
// The smallest such buffer, which limits how many spools are written at once.
constexpr size_t kMinBufferBytes = size_t{16} << 10;
// The target size of a spool even if memory allows more. Much larger ones are slower to cluster,
// because they do not fit the processor's cache.
constexpr size_t kIdealSpoolBytes = size_t{48} << 20;
// Neighbouring spools are clustered together up to this many rows; see load_spools().
constexpr size_t kMaxMergedRows = size_t{1} << 16;
// The fan-out of one pass. A spool that is still too large is divided again.
constexpr size_t kMaxSpools = 256;
// A parallel build makes at least this many spools for each process, to balance the work.
constexpr size_t kSpoolsPerMember = 4;
// The memory that a row needs during clustering, besides its bytes in the spool: its Row, its
// Point, and the scratch arrays of the partitioner and of k-means.
constexpr size_t kRowOverhead = sizeof(Row) + sizeof(Point) + 5 * sizeof(uint64_t);
// The entries of new regions stay in memory until there are this many, and then go into nodes.
constexpr size_t kMaxPendingEntries = 4096;
// The sample that decides how rows are divided into spools has a fixed part and a part per spool.
constexpr size_t kBaseSampleRows = 4096;
constexpr size_t kSampleRowsPerSpool = 256;

// Returns a uniform random sample of a spool's rows, in the spool's format. It has `count` rows, or
// fewer if those would exceed `max_bytes`, but `min_rows` whatever their size.
ByteVector sample_spool(Spool& spool, size_t count, size_t max_bytes, size_t min_rows, Host& host) {
  ByteVector sample(host);
  if (spool.rows() == 0) return sample;
  const size_t row_bytes = spool.bytes() / spool.rows() + 1;
  uint64_t left = spool.rows();
  uint64_t wanted =
      std::min(left, std::max(min_rows, std::min(count, max_bytes / (row_bytes + kRowOverhead))));
  sample.reserve(wanted * row_bytes * 9 / 8);
  size_t taken = 0;
  Random random(left);
  spool.read(kChunkBytes, [&](std::span<Row> rows) {
    for (const Row& row : rows) {
      if (random.below(left--) >= wanted) continue;
      --wanted;
      if (taken++ < min_rows || sample.size() + row.place.bytes <= max_bytes)
        spool.format().append(sample, row);
    }
  });
  return sample;
}

// How much one process, or the whole team, has spooled.
struct SpoolTotals {
  std::array<uint64_t, 2> rows;  // indexed by Tree
  std::array<uint64_t, 2> bytes;
  std::optional<uint32_t> shape;  // see Metric::shape(); empty if every key was NULL
  TagCounts tag_counts;
};

// This process's share of `whole`, in proportion to the rows that it has spooled.
size_t share_of(size_t whole, const Spool& spool, uint64_t total_rows) {
  return std::ceil(static_cast<double>(whole) * static_cast<double>(spool.rows()) /
                   static_cast<double>(total_rows));
}

// Every process sends a sample of its keys to the leader, which trains the model and writes it to
// the index. Returns the model's first page, in every process.
PageRef train(const Index& index, Team& team, Writer& writer, Spool& spool, uint64_t total_rows,
              size_t memory_bytes) {
  team.advance(BuildPhase::kTraining, 0, total_rows);
  // The workers are idle during training, so the leader may use the whole team's memory. The sample
  // gets under half of it, because it is held twice while it is exchanged.
  const size_t half = memory_bytes * team.size() / 2;
  const size_t sample_bytes = half * 3 / 4;
  Vector<ByteVector> samples = team.exchange(
      span_of(sample_spool(spool, share_of(index.family.sample_rows(), spool, total_rows),
                           share_of(sample_bytes, spool, total_rows), 1, index.host)),
      Audience::kLeader);
  PageRef model;
  if (team.rank() == 0) {
    Vector<Row> rows(index.host);
    for (const ByteVector& sample : samples) spool.format().parse(span_of(sample), rows);
    Vector<Bytes> keys(index.host);
    for (const Row& row : rows) keys.push_back(row.key_bytes());
    Random random(total_rows);
    shuffle(span_of(keys), random);
    const ByteVector bytes = index.family.train({span_of(keys), total_rows, half, index.options},
                                                index.metric, index.host);
    model = write_value(writer, index.store, span_of(bytes));
  }
  samples.clear();
  return gather<PageRef>(team, {&model, 1}, index.host)[0];
}

// Builds one of the index's two trees: that of the keys, or that of the rows whose key is NULL.
class TreeBuild {
 public:
  TreeBuild(const Index& index, Team& team, Writer& writer, Tree tree, const SpoolTotals& total,
            size_t memory_bytes)
      : index_(index),
        team_(team),
        total_rows_(total.rows[tree]),
        total_bytes_(total.bytes[tree]),
        all_rows_(total.rows[kKeyTree] + total.rows[kNullTree]),
        memory_bytes_(memory_bytes),
        loader_(index, writer, current_model(writer.meta(), tree), Measuring::kAllowed),
        coded_format_{loader_.layout().tag_bytes(), loader_.layout().code_bytes()},
        regions_(index.host),
        nodes_(index.host) {}

  // Returns the root in the leader, and no page in a worker.
  PageRef run(Spool& spool) {
    if (team_.size() == 1) {
      load(spool);
    } else {
      load_in_parallel(spool);
    }
    nodes_ = gather<Entry>(team_, span_of(nodes_), index_.host);
    regions_ = gather<Entry>(team_, span_of(regions_), index_.host);
    if (team_.rank() != 0) return {};
    if (nodes_.empty()) return loader_.load_root(std::move(regions_), 1);
    flush_regions_to_nodes();
    return loader_.load_root(std::move(nodes_), 2);
  }

 private:
  bool lacks_codes(const Spool& spool) const {
    return spool.format().code_bytes != coded_format_.code_bytes;
  }

  // Computes the codes of `rows` if their spool has none. The rows then point into the returned
  // buffer, which the caller must keep while it uses them.
  ByteVector encode_if_needed(const Spool& spool, std::span<Row> rows) const {
    ByteVector codes(index_.host);
    if (!lacks_codes(spool)) return codes;
    codes.resize(rows.size() * coded_format_.code_bytes, kUninitialised);
    encode_rows(index_, loader_.sketch(), rows, codes.data());
    return codes;
  }

  Point point_of(const Row& row) const {
    return {loader_.sketch().position(row.code), row.tags, 0,
            static_cast<uint32_t>(scramble(row.id))};
  }

  // How many spools are needed for `rows` rows of `bytes` bytes in all, in the format of `spool`.
  // It is 1 if they can be clustered in memory.
  size_t spools_for(const Spool& spool, uint64_t rows, uint64_t bytes) const {
    const uint64_t needed =
        bytes + rows * (kRowOverhead + (lacks_codes(spool) ? coded_format_.code_bytes : 0));
    const size_t room = memory_bytes_ * 3 / 4;
    if (needed <= room || rows <= 2) return 1;
    return std::min({needed / std::min(room * 3 / 4, kIdealSpoolBytes) + 1, kMaxSpools,
                     buffer_bytes() / kMinBufferBytes / 2});
  }

  // The memory for the write buffers of all spools together.
  size_t buffer_bytes() const { return memory_bytes_ / 4; }
  static size_t sample_rows_for(size_t spools) {
    return kSampleRowsPerSpool * spools + kBaseSampleRows;
  }

  // Writes a spool's rows to new regions. A spool that is too large for memory is first divided,
  // recursively, into spools of similar rows.
  void load(Spool& spool) {
    const size_t spools = spools_for(spool, spool.rows(), spool.bytes());
    if (spools > 1) {
      const Router router = make_router(
          span_of(coded_sample(spool, sample_rows_for(spools), memory_bytes_ / 4)), spools);
      load_spools(span_of(divide(spool, router)), 1);
      return;
    }
    spool.read(SIZE_MAX, [&](std::span<Row> rows) {
      const ByteVector kept = encode_if_needed(spool, rows);
      team_.advance(BuildPhase::kLoading, 0, all_rows_);
      loader_.load_regions(rows, regions_);
      team_.advance(BuildPhase::kLoading, rows.size(), all_rows_);
    });
    if (regions_.size() >= std::min(kMaxPendingEntries, memory_bytes_ / 32 / sizeof(Entry))) {
      flush_regions_to_nodes();
    }
  }

  // Loads a series of spools, each given as `parts` consecutive receipts: one from every process
  // that wrote to it. Small neighbouring spools are merged, because rows cluster better when they
  // may cross the border between two spools.
  void load_spools(std::span<const Spool::Receipt> receipts, size_t parts) {
    Spool spool(index_.host, team_, coded_format_, 0);
    for (; !receipts.empty(); receipts = receipts.subspan(parts)) {
      uint64_t rows = spool.rows();
      uint64_t bytes = spool.bytes();
      for (const Spool::Receipt receipt : receipts.first(parts)) {
        rows += receipt.rows;
        bytes += receipt.bytes;
      }
      if (rows > kMaxMergedRows || spools_for(spool, rows, bytes) > 1) {
        load(spool);
        spool.clear();
      }
      for (const Spool::Receipt receipt : receipts.first(parts)) spool.take_over(receipt);
    }
    load(spool);
  }

  // Every process builds the same Router from the same sample, and divides its own rows with it.
  // Each resulting spool is then loaded by one process.
  void load_in_parallel(Spool& own) {
    const size_t spools =
        std::max(spools_for(own, total_rows_, total_bytes_), kSpoolsPerMember * team_.size());
    const ByteVector sample = coded_sample(own, share_of(sample_rows_for(spools), own, total_rows_),
                                           share_of(memory_bytes_ / 4, own, total_rows_));
    const Router router =
        make_router(span_of(gather<uint8_t>(team_, span_of(sample), index_.host)), spools);
    const auto receipts = gather<Spool::Receipt>(team_, span_of(divide(own, router)), index_.host);

    // Each process takes consecutive spools. Those hold similar rows, so its nodes get tight boxes.
    Vector<Spool::Receipt> taken(index_.host);
    uint64_t rows_before = 0;
    for (size_t spool = 0; spool < router.spools(); ++spool) {
      uint64_t rows = 0;
      for (size_t member = 0; member < team_.size(); ++member)
        rows += receipts[member * router.spools() + spool].rows;
      const size_t owner = (rows_before + rows / 2) * team_.size() / total_rows_;
      for (size_t member = 0; member < team_.size() && owner == team_.rank(); ++member)
        taken.push_back(receipts[member * router.spools() + spool]);
      rows_before += rows;
    }
    load_spools(span_of(taken), team_.size());
  }

  // A sample with codes and without keys, since routing needs only positions and tags.
  ByteVector coded_sample(Spool& spool, size_t count, size_t max_bytes) const {
    const ByteVector sample = sample_spool(spool, count, max_bytes, 2, index_.host);
    Vector<Row> rows(index_.host);
    spool.format().parse(span_of(sample), rows);
    const ByteVector kept = encode_if_needed(spool, span_of(rows));
    ByteVector coded(index_.host);
    for (Row& row : rows) {
      row.place.bytes = 0;
      coded_format_.append(coded, row);
    }
    return coded;
  }

  Router make_router(Bytes sample, size_t spools) const {
    Vector<Row> rows(index_.host);
    coded_format_.parse(sample, rows);
    Vector<Point> points(index_.host);
    for (const Row& row : rows) points.push_back(point_of(row));
    Partitioner partitioner(loader_.sketch().split_rule(), loader_.grouping(), index_.host);
    return {partitioner, span_of(points), spools, index_.host};
  }

  // Moves each row, with its code, to the new spool that `router` chooses. Returns those spools.
  Vector<Spool::Receipt> divide(Spool& spool, const Router& router) {
    Vector<Spool> parts(index_.host);
    parts.reserve(router.spools());
    while (parts.size() < router.spools()) {
      parts.emplace_back(index_.host, team_, coded_format_,
                         std::min(kChunkBytes, buffer_bytes() / router.spools()));
    }
    spool.read(std::min(4 * kChunkBytes, memory_bytes_ / 64), [&](std::span<Row> rows) {
      const ByteVector kept = encode_if_needed(spool, rows);
      for (const Row& row : rows) parts[router.route(point_of(row))].add(row);
      if (lacks_codes(spool)) team_.advance(BuildPhase::kCoding, rows.size(), all_rows_);
    });
    spool.clear();
    Vector<Spool::Receipt> receipts(index_.host);
    for (Spool& part : parts) receipts.push_back(part.hand_over());
    return receipts;
  }

  void flush_regions_to_nodes() {
    const Vector<Entry> nodes = loader_.load_nodes(span_of(regions_), 1, nullptr);
    nodes_.insert(nodes_.end(), nodes.begin(), nodes.end());
    regions_.clear();
  }

  const Index& index_;
  Team& team_;
  uint64_t total_rows_;
  uint64_t total_bytes_;
  uint64_t all_rows_;  // of both trees
  size_t memory_bytes_;
  Loader loader_;
  Spool::Format coded_format_;  // of rows that have their codes
  Vector<Entry> regions_;       // entries of regions that are not yet in a node
  Vector<Entry> nodes_;         // entries of the nodes directly above regions
};

// A spool for rows as the table scan delivers them. They have no codes, as there is no model yet.
Spool uncoded_spool(const Index& index, Team& team) {
  return {index.host, team, {index.tag_columns * sizeof(Tag), 0}, kChunkBytes};
}

}  // namespace

Builder::Builder(const Index& index, Team& team, size_t memory_bytes)
    : index_(index),
      team_(team),
      memory_bytes_(std::max(memory_bytes, kMinMemoryBytes)),
      spools_{uncoded_spool(index, team), uncoded_spool(index, team)} {}

void Builder::add(const NewRow& row) {
  if (row.key) shape_ = index_.check_key(*row.key, shape_);
  if (row.key) count_tags(index_, Row::of(row), tag_counts_);
  spools_[tree_of(row)].add(Row::of(row));
}

void Builder::finish() {
  const SpoolTotals own{{spools_[0].rows(), spools_[1].rows()},
                        {spools_[0].bytes(), spools_[1].bytes()},
                        shape_,
                        tag_counts_};
  SpoolTotals total{};
  for (const SpoolTotals& member : gather<SpoolTotals>(team_, {&own, 1}, index_.host)) {
    for (const Tree tree : kTrees) {
      total.rows[tree] += member.rows[tree];
      total.bytes[tree] += member.bytes[tree];
    }
    merge_counts(member.tag_counts, total.tag_counts);
    if (member.shape) total.shape = index_.check_shape(*member.shape, total.shape);
  }

  Writer writer(index_.store, index_.host, &team_);
  Meta& meta = writer.meta();
  meta.tag_counts = total.tag_counts;
  choose_grouping(index_, total.rows[kKeyTree], meta);
  if (total.shape) {
    meta.shape = *total.shape;
    meta.trained_rows = total.rows[kKeyTree];
    meta.model = train(index_, team_, writer, spools_[kKeyTree], meta.trained_rows, memory_bytes_);
  }
  for (const Tree tree : kTrees) {
    if (total.rows[tree] == 0) continue;
    meta.roots[tree] =
        TreeBuild(index_, team_, writer, tree, total, memory_bytes_).run(spools_[tree]);
  }
  if (team_.rank() != 0) return;
  meta.last_stamp = meta.page_count = team_.take_blocks(0);
  writer.save_meta();
}

}  // namespace metricdb
