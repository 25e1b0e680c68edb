"""Random statements on the tables of twins.py, in families.

Without indexes, each has one outcome whatever its plan, apart from the choice among tied rows.
"""

from random_clauses import Clauses
from twins import MALFORMED, NO_TENANT, PROBES, READER, Trial, quote

# How often each planner setting is changed on the indexed side.
SETTINGS = {
    "enable_seqscan = off": 0.8,
    "enable_sort = off": 0.5,
    "enable_bitmapscan = off": 0.2,
    "enable_indexscan = off": 0.05,
    "enable_incremental_sort = off": 0.05,
    "enable_hashjoin = off": 0.15,
    "enable_hashagg = off": 0.1,
    "enable_material = off": 0.1,
    "enable_partitionwise_aggregate = on": 0.05,
    "random_page_cost = 1": 0.1,
    "cpu_operator_cost = 0.1": 0.1,
    "work_mem = 64": 0.2,
}
PARALLEL = [
    "parallel_setup_cost = 0",
    "parallel_tuple_cost = 0",
    "min_parallel_table_scan_size = 0",
    "min_parallel_index_scan_size = 0",
]

FAMILIES = {}  # each function, and how often it is chosen


def family(weight):
    def register(function):
        FAMILIES[function] = weight
        return function

    return register


def limited(text, cut, ordered=True):
    """A statement whose last two columns are a sort key and the row's name."""
    with_ties = text.replace(cut.text, cut.with_ties) if cut.text else text
    return Trial([text], ordered, [with_ties])


@family(14)
def nearest(c):
    d = c.distance()
    (key, direction), cut = c.ranking(d), c.cut()
    rest = f"FROM {c.table()} WHERE {c.conditions(*c.perhaps_within(d))}"
    if c.chance(0.3):
        second = c.pick("t.id", "t.id DESC", "t.tenant, t.id", f"{c.distance()}, t.id")
        return Trial(
            [f"SELECT {key}, t.id {rest} ORDER BY 1{direction}, {second} {cut.text}"], True
        )
    return limited(f"SELECT {key}, t.id {rest} ORDER BY 1{direction} {cut.text}", cut)


@family(12)
def ranges(c):
    d = c.distance()
    output = c.pick("t.id", f"{d}, t.id", "count(*), sum(t.id)", "t.id, t.note, t.tags")
    return Trial([f"SELECT {output} FROM {c.table()} WHERE {c.conditions(c.ranges(d))}"])


@family(3)
def locks(c):
    d = c.distance()
    (key, direction), cut = c.ranking(d), c.cut()
    lock = c.pick("UPDATE", "SHARE", "NO KEY UPDATE") + " OF t" + c.pick("", " NOWAIT")
    where = c.conditions(*c.perhaps_within(d))
    text = f"SELECT {key}, t.id FROM t WHERE {where} ORDER BY 1{direction} {cut.text} FOR {lock}"
    return limited(text, cut)


@family(5)
def subqueries(c):
    d = c.distance()
    inner = f"SELECT t.id, t.doc, {d} AS d FROM t WHERE {c.conditions()}"
    if c.chance(0.4):
        inner += f" {c.certain_cut(d)}"
    elif c.chance(0.3):
        inner += f" UNION ALL SELECT -t.id, t.doc, {d} FROM t WHERE {c.conditions()}"
        inner = inner.replace(" UNION ALL", c.pick(" UNION ALL", " UNION ALL", " UNION"))
    head, source = c.pick(
        ("", f"({inner}) s"),
        (f"WITH s AS ({inner}) ", "s"),
        (f"WITH s AS {c.pick('', 'NOT ')}MATERIALIZED ({inner}) ", "s"),
    )
    where = c.pick("true", "true", "s.doc % 3 = 0", c.within("s.d"))
    (key, direction), cut = c.ranking("s.d"), c.cut()
    text = f"{head}SELECT {key}, s.id FROM {source} WHERE {where} ORDER BY 1{direction} {cut.text}"
    return limited(text, cut)


@family(6)
def joins(c):
    d = c.distance("p.q")
    on = c.conditions(c.within(d, c.pick("p.r", "p.r", None)), group=c.pick("p.grp", None, None))
    probes = c.probes()
    text = c.pick(
        f"SELECT p.n, t.id, {d} FROM {probes} JOIN t ON {on}",
        f"SELECT p.n, t.id, {d} FROM {probes} LEFT JOIN t ON {on}",
        f"SELECT p.n, count(t.id) FROM t RIGHT JOIN {probes} ON {on} GROUP BY 1",
        f"SELECT p.n FROM {probes} LEFT JOIN t ON {on} WHERE t.id IS NULL",
        f"SELECT p.n FROM {probes} WHERE {c.pick('', 'NOT ')}EXISTS (SELECT FROM t WHERE {on})",
        f"SELECT t.id FROM t WHERE EXISTS (SELECT FROM {probes} WHERE {on})",
        f"SELECT p.n, t.id, o.grp FROM {probes} LEFT JOIN (t JOIN docs o USING (doc)) ON {on}",
        f"SELECT count(p.n), count(t.id), count(*) FROM {probes} FULL JOIN t"
        f" ON t.tenant = p.grp AND {c.within(d, 'p.r')}",
    )
    return Trial([text])


@family(2)
def self_joins(c):
    first = c.rng.randint(0, c.twins.rows)
    d = c.twins.distance(c.twins.key.format(t="t."), c.twins.key.format(t="a."))
    on = c.conditions(f"{d} <= {c.radius()}", c.pick("a.id < t.id", "a.id <> t.id", "true"))
    join, outer = c.pick("JOIN", "LEFT JOIN"), f"a.id BETWEEN {first} AND {first + 1}"
    return Trial([f"SELECT a.id, t.id, {d} FROM t a {join} t ON {on} WHERE {outer}"])


@family(8)
def laterals(c):
    d = c.distance(c.pick("p.q", "p.q", "p.q", None))
    (key, direction), cut = c.ranking(d), c.cut(c.pick("p.k", None))
    where = c.conditions(*c.perhaps_within(d, "p.r"), group=c.pick("p.grp", None))
    second = c.pick("", ", t.id")
    inner = f"SELECT {key} AS d, t.id FROM t WHERE {where} ORDER BY 1{direction}{second} {cut.text}"
    # Past an OFFSET, an outer join may add a row that is not among the ties.
    kind = c.pick("", "LEFT ") if second or "OFFSET" not in cut.text else ""
    join = f"{c.probes()} {kind}JOIN LATERAL ({inner}) s ON true"
    text = f"SELECT p.n, s.d, (p.n, s.id) FROM {join}"
    return Trial([text]) if second else limited(text, cut, ordered=False)


@family(5)
def subplans(c):
    correlated = c.chance(0.6)
    d = c.distance("p.q" if correlated else None)
    group, r, k = ("p.grp", "p.r", c.pick("p.k", None)) if correlated else (None, None, None)
    rows = f"FROM t WHERE {c.conditions(group=group)}"
    near = f"FROM t WHERE {c.conditions(c.within(d, r), group=group)}"
    value = c.pick(
        f"(SELECT {d} + 0 {rows} ORDER BY {d} LIMIT 1)",
        f"(SELECT min({d}) + 0 {rows})",
        f"ARRAY(SELECT {d} + 0 {rows} ORDER BY {d} LIMIT {k or c.count()})",
        f"(SELECT sum(id) FROM (SELECT t.id {rows} {c.certain_cut(d, k)}) s)",
        f"(SELECT count(*) {near})",
        f"EXISTS (SELECT {near})",
        f"p.n IN (SELECT t.doc {near})",
        f"p.n NOT IN (SELECT t.doc {rows} {c.certain_cut(d, k)})",
    )
    return Trial([f"SELECT p.n, {value} FROM {c.probes()}"])


@family(3)
def windows(c):
    """Functions that need rows beyond the limit, or beyond the current one."""
    d, cut = c.distance(), c.cut()
    function = c.pick(
        "count(*) OVER ()",
        f"sum(t.id) OVER (ORDER BY {d})",
        f"lead({d}, 3) OVER (ORDER BY {d})",
        f"cume_dist() OVER (ORDER BY {d})",
        f"ntile(4) OVER (ORDER BY {d})",
        f"count(*) OVER (ORDER BY {d} GROUPS BETWEEN CURRENT ROW AND 2 FOLLOWING)",
    )
    where = c.conditions(*c.perhaps_within(d))
    text = f"SELECT {function}, {d}, t.id FROM t WHERE {where} ORDER BY {d} {cut.text}"
    if function.startswith(("lead", "ntile")):  # these tell tied rows apart
        return Trial([text.replace(f"ORDER BY {d}", f"ORDER BY {d}, t.id")], True)
    return limited(text, cut)


@family(5)
def ranks(c):
    d = c.distance()
    key, direction = c.ranking(d)
    function = c.pick("row_number()", "rank()", "dense_rank()")
    partition = c.pick(*[""] * 9, "PARTITION BY t.tenant ")
    place = f"{function} OVER ({partition}ORDER BY {key}{direction})"
    text = f"SELECT {place} AS place, {key} AS d, t.id FROM {c.table()} WHERE {c.conditions()}"
    every_row = text
    if c.chance(0.5) and not partition:
        cut = c.cut()
        text += f" ORDER BY {c.pick('place', 'place', f'd{direction}')} {cut.text}"
        return Trial([text], True, [f"{every_row} ORDER BY d{direction} {cut.with_ties}"])
    n = c.value(c.pick("int", "bigint"), c.pick(c.count(), c.count(), c.count(), 0, None), 4)
    text = f"SELECT * FROM ({text}) s WHERE "
    with_ties = f"{text.replace('row_number()', 'rank()')} place <= {n}"
    text += c.pick(
        f"place <= {n}", f"place <= {n}", f"place < {n}", f"{n} >= place", f"place = {n}"
    )
    return Trial([text], False, [with_ties])


@family(5)
def best_of_groups(c):
    d, cut = c.distance(), c.cut()
    key, falls = c.score() if c.chance(0.35) else ("{}", False)
    best = f"{'max' if falls ^ c.chance(0.03) else 'min'}({key.format(d)})"
    direction = c.pick(" DESC", " DESC NULLS LAST") if falls else ""
    group = c.pick("t.doc", "t.doc", "t.doc", "t.id / 3", "t.label", "t.tenant, t.shown")
    extra = c.pick(*[""] * 8, "count(*), ", f"max({d}) + 0, ")  # these need a group's every row
    having = c.pick(*[""] * 8, "HAVING count(*) > 2", f"HAVING min({d}) > {c.radius()}")
    where = c.conditions(*c.perhaps_within(d))
    rest = f"FROM {c.table()} WHERE {where} GROUP BY {group} {having} ORDER BY best{direction}"
    if extra or c.chance(0.25):
        return Trial([f"SELECT {extra}{best} AS best, {group} {rest}, {group} {cut.text}"], True)
    name = f"({group})"
    return limited(f"SELECT {best} AS best, {name} {rest} {cut.text}", cut)


@family(4)
def distinct_on(c):
    d, cut = c.distance(), c.cut()
    key, direction = c.ranking(d)
    group = c.pick("t.doc", "t.doc", "t.id / 3", "t.label")
    # Without a second key, any of a group's nearest rows may stand for it.
    name, second = c.pick((group, ""), ("t.id", ", t.id"), ("t.id", ", t.id DESC"))
    inner = f"""SELECT DISTINCT ON ({group}) {key} AS d, {name} AS name FROM {c.table()}
        WHERE {c.conditions(*c.perhaps_within(d))} ORDER BY {group}, d{direction}{second}"""
    return limited(f"SELECT d, name FROM ({inner}) s ORDER BY d{direction} {cut.text}", cut)


@family(5)
def one_row_joins(c):
    """The row may be missing, and sometimes there are two."""
    n = c.value("int", c.pick(c.query, c.query, c.query, c.rng.randint(0, PROBES + 2)), 1, 7, -1)
    row = c.pick(
        f"SELECT q FROM probes WHERE n = {n}",
        f"SELECT q FROM probes WHERE n >= {n} ORDER BY n LIMIT {c.pick(1, 1, 2)}",
        f"SELECT {c.query_value()} AS q",
        f"SELECT v AS q FROM t WHERE id = {n}",
    )
    head, source = c.pick(
        ("", f"t, ({row}) p"),
        ("", f"t JOIN probes p ON p.n = {n}"),
        ("", f"t LEFT JOIN ({row}) p ON {c.pick('true', 't.shown')}"),
        (f"WITH p AS ({row}) ", "t CROSS JOIN p"),
        (f"WITH p AS MATERIALIZED ({row}) ", "p, t"),
    )
    d, cut = c.distance("p.q"), c.cut()
    # The distances from a row of t were not measured, so a narrowing cast might fail.
    key, direction = (d, "") if "FROM t" in row else c.ranking(d)
    where = c.conditions(*[f"{d} <= {c.radius()}"] * c.chance(0.15))
    text = f"{head}SELECT {key}, t.id FROM {source} WHERE {where} ORDER BY 1{direction} {cut.text}"
    return limited(text, cut)


@family(5)
def pages(c):
    d, cut = c.distance(), c.cut()
    last = c.radius()
    id = c.value("int", c.rng.randint(0, c.twins.rows))
    score_after = f"1 - {d} < 1 - {last}"
    after = c.pick(
        f"({d}, t.id) > ({last}, {id})",
        f"({d}, t.id) >= ({last}, {id})",
        f"({d} > {last} OR {d} = {last} AND t.id > {id})",
        f"{d} > {last}",
        f"{d} >= {last}",
        score_after,
    )
    key, direction = (f"1 - {d}", " DESC") if after == score_after else (d, "")
    where = c.conditions(after, *c.perhaps_within(d))
    text = f"SELECT {key}, t.id FROM t WHERE {where} ORDER BY 1{direction}"
    if "t.id" in after or c.chance(0.3):
        return Trial([f"{text}, t.id {cut.text}"], True)
    return limited(f"{text} {cut.text}", cut)


@family(6)
def guards(c):
    """An operand or radius raises an error for some probes, unless a condition is tested first.

    PostgreSQL tests the cheaper of two conditions first, and sorts only the rows that pass.
    """
    type, joined = c.twins.case.type, c.chance(0.5)
    n = c.rng.randrange(PROBES)

    def probe(column):
        return f"p.{column}" if joined else f"(SELECT {column} FROM probes WHERE n = {n})"

    ok, q, r, setup = probe("ok"), probe("q"), probe("r"), []
    guard = c.pick(ok, f"{probe('divisor')} > 0", f"t.tenant = {probe('tenant')}")
    luck = c.rng.random()
    if luck < 0.3:
        r = c.pick(f"({r} / {probe('divisor')})", f"checked({r}, {ok})")
    elif luck < 0.7 or joined:
        q = c.pick(f"{probe('txt')}::{type}", f"checked({q}, {ok})")
    else:
        good = c.chance(0.5)
        setup = [f"SET LOCAL app.q = {quote(c.twins.queries[n] if good else MALFORMED)}"]
        q = f"current_setting('app.q')::{type}"
        guard = c.pick(
            f"current_setting('app.q') <> {quote(MALFORMED)}",
            f"t.tenant = {1 if good else NO_TENANT}",
        )

    d = c.distance(q)
    rows, near = f"FROM t WHERE {c.predicate()} AND {guard}", f"{d} <= {r}"
    docs = f"docs o ON o.doc = t.doc AND o.grp = {probe('tenant')}"
    searches = [
        f"SELECT t.id {rows} AND {near}",
        f"SELECT t.id {rows} AND {near} ORDER BY {d}, t.id LIMIT 5",
        f"SELECT {d} + 0 {rows} ORDER BY {d} LIMIT 5",
        f"SELECT count(*) FROM t WHERE ({guard}) IS NOT TRUE OR {near}",
        f"SELECT t.id FROM t WHERE ({guard}) IS TRUE AND {near} OR {c.another_range()}",
    ]
    if not setup:
        searches.append(f"SELECT {d} + 0 FROM t JOIN {docs} ORDER BY {d} LIMIT 5")
    text = c.pick(*searches)
    if joined:
        join = f"{c.pick('', 'LEFT ')}JOIN t ON {guard} AND {near} AND {c.predicate()}"
        text = c.pick(
            f"SELECT p.n, t.id FROM {c.probes()} {join}",
            f"SELECT p.n, s.* FROM {c.probes()} LEFT JOIN LATERAL ({text} OFFSET 0) s ON true",
        )
    return Trial([*setup, text])


@family(4)
def cursors(c):
    scroll = c.pick("", "", "SCROLL", "NO SCROLL")
    # Without SCROLL, going back depends on the plan. A sort or a scan of the table allows it, so
    # nothing here may be folded away or be served by a B-tree.
    d = c.distance(None if scroll else c.twins.literal(c.twins.queries[c.query]))
    where = c.conditions() if scroll else c.predicate()
    if c.chance(0.25):
        query = f"SELECT t.id FROM t WHERE {c.within(d)} AND {where}"
        moves, ordered = ["ALL"] + ["BACKWARD ALL", "ALL"] * (scroll != "NO SCROLL"), False
    else:
        key, direction = c.ranking(d)
        if not scroll:
            key, direction = d, ""
        output, second = c.pick((key, ""), (f"{key}, t.id", ", t.id"))
        query = f"SELECT {output} FROM t WHERE {where} ORDER BY 1{direction}{second} {c.cut().text}"
        moves = ["NEXT", "3", "20", "RELATIVE 30"]
        if scroll != "NO SCROLL":
            moves += ["PRIOR", "PRIOR", "BACKWARD 4", "FIRST", "LAST", "ABSOLUTE 7", "RELATIVE 0"]
        moves, ordered = c.rng.choices(moves, k=5), True
    script = [f"DECLARE c {scroll} CURSOR FOR {query}", *(f"FETCH {m} FROM c" for m in moves)]
    if c.chance(0.15):  # the cursor must not see this
        script.insert(2, f"DELETE FROM t WHERE id % 50 = {c.rng.randrange(50)}")
        return Trial(script, ordered, writes=True)
    return Trial(script, ordered)


@family(3)
def writes(c):
    d = c.distance()
    radii = c.twins.radii[c.query]
    radius = c.value(c.twins.distance_type, c.pick(*radii[:8]))
    nearest = f"SELECT t.id FROM t WHERE {c.conditions()} ORDER BY {d}, t.id LIMIT 3"
    target = c.pick(
        c.conditions(c.within(d, radius), "t.id % 3 = 0"),
        f"t.id IN ({nearest})",
        # Under IN, a plan may run the subquery again, and lock further rows.
        f"t.id = ANY (ARRAY({nearest} FOR UPDATE{c.pick('', ' SKIP LOCKED')}))",
    )
    change = c.pick(
        "DELETE FROM t",
        "UPDATE t SET note = note + 1",
        f"UPDATE t SET v = {c.twins.literal(c.twins.queries[c.query])}, note = note + 1",
    )
    return Trial([f"{change} WHERE {target} RETURNING t.id, t.note"], writes=True)


def prepare(script, parameters, mode):
    """The script, with its last statement prepared and executed twice."""
    *setup, text = script
    types, *executions = zip(*parameters, ("int", 0, 0), strict=True)
    return [
        *setup,
        f"SET LOCAL plan_cache_mode = force_{mode}_plan",
        "DEALLOCATE ALL",
        f"PREPARE s ({', '.join(types)}) AS {text}",
        *(f"EXECUTE s ({', '.join(map(quote, values))})" for values in executions),
    ]


def random_trial(twins, rng):
    """A trial, and the names of its family and of the circumstances that it runs in."""
    (make,) = rng.choices(list(FAMILIES), FAMILIES.values())
    prepared = make is not cursors and rng.random() < 0.15
    clauses = Clauses(twins, rng, prepared)
    trial, kinds = make(clauses), [make.__name__.replace("_", " ")]

    if prepared:
        mode = rng.choice(["generic", "generic", "custom"])
        kinds.append(f"+ {mode} plan")
        trial.script = prepare(trial.script, clauses.parameters, mode)
        trial.with_ties = trial.with_ties and prepare(trial.with_ties, clauses.parameters, mode)
    if make is writes:  # a search that sees the changes
        d = twins.distance(twins.key.format(t=""), twins.literal(twins.queries[clauses.query]))
        trial.script.append(f"SELECT id, note FROM t ORDER BY {d}, id LIMIT 10")
    # A policy may bring in a B-tree's bitmap scan, which cannot go backwards.
    if make is not cursors and rng.random() < 0.07:
        kinds.append("+ row security")
        for script in filter(None, [trial.script, trial.with_ties]):
            script.insert(0, f"SET LOCAL ROLE {READER}")

    settings = [setting for setting, share in SETTINGS.items() if rng.random() < share]
    # An index's predicate invites a bitmap scan, a B-tree's too, which cannot go backwards.
    if make is cursors and twins.predicate and "SCROLL" not in trial.script[0]:
        settings = [setting for setting in settings if "enable_seqscan" not in setting]
        settings.append("enable_bitmapscan = off")
    # PostgreSQL's own parallel plans may compute a sort key before a join that guards it.
    if make is not guards and rng.random() < 0.01:
        kinds.append("+ parallel")
        settings += PARALLEL
    trial.settings = [f"SET LOCAL {setting}" for setting in settings]

    traits = {
        "+ partitions": twins.partitioning,
        "+ filter columns": twins.filter_columns,
        "+ partial index": twins.predicate,
        "+ expression index": twins.key != "{t}v",
    }
    return trial, kinds + [name for name, holds in traits.items() if holds]
