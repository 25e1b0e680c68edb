"""Random parts of a statement on the tables of twins.py."""

from dataclasses import dataclass

from twins import COLUMNS, PROBES, quote

# Expressions of a distance, and whether they fall as it grows.
SCORES = [
    ("(1 - {})", True),
    ("((2 - {}) / 2)", True),
    ("({} * -1)", True),
    ("(- {})", True),
    ("(1 - {} / 9.0)", True),
    ("(100 * (1 - {}::numeric))", True),
    ("({} + 1e9)", False),  # rounding makes ties
    ("({} / 2)", False),
    ("{}::numeric", False),
    ("{}::float8", False),
    ("({} * 0)", False),
    ("abs({} - 2)", False),
]
NARROWING_SCORES = [
    ("{}::real", False),
    ("{}::int", False),
    ("{}::numeric(12, 1)", False),
    ("(1 - {}::real)", True),
]

# Other types that a column's values may be compared with.
RELATED_TYPES = {
    "int": ["bigint", "smallint", "numeric"],
    "text": ["varchar"],
    "date": ["timestamp", "timestamptz"],
    "timestamp": ["date", "timestamptz"],
    "timestamptz": ["date", "timestamp"],
}


@dataclass
class Cut:
    """A LIMIT clause, and one that keeps every row that the first may return."""

    text: str = ""
    with_ties: str = ""


class Clauses:
    """The parts of one statement. If it is `prepared`, some values become parameters."""

    def __init__(self, twins, rng, prepared):
        self.twins, self.rng, self.prepared = twins, rng, prepared
        self.parameters = []  # the type, and the values for two executions
        self.query = 0 if self.chance(0.3) else rng.randrange(PROBES)

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, *choices):
        return self.rng.choice(choices)

    def value(self, type, value, *others):
        """A constant, a subquery or a parameter. A second execution gets one of `others`."""
        if self.prepared and self.chance(0.7):
            self.parameters.append((type, value, self.pick(*others) if others else value))
            return f"${len(self.parameters)}"
        literal = f"{quote(value)}::{type}"
        return f"(SELECT {literal})" if self.chance(0.12) else literal

    # Distances

    def query_value(self):
        queries = self.twins.queries
        value = None if self.chance(0.01) else queries[self.query]
        return self.value(self.twins.case.type, value, *queries)

    def distance(self, q=None, t="t."):
        operands = [self.twins.key.format(t=t), q or self.query_value()]
        return self.twins.distance(*(operands[::-1] if self.chance(0.15) else operands))

    def score(self):
        return self.rng.choice(SCORES + NARROWING_SCORES * self.twins.casts_are_safe)

    def radius(self):
        twins = self.twins
        if self.chance(0.04):
            return self.value("float8", self.pick(0, -1, None, "NaN", "Infinity", "-Infinity", 1.5))
        types = [twins.distance_type] * 4 + ["float8", "numeric"] + ["real"] * twins.casts_are_safe
        return self.value(self.pick(*types), twins.radius(self.query), twins.radius(self.query))

    def within(self, d, r=None):
        """A range on the distance `d`, or on a score of it."""
        if self.chance(0.25):
            score, falls = self.score()
            r = r or self.value(self.twins.distance_type, self.twins.radius(self.query))
            operator = self.pick(">", ">=") if falls else self.pick("<", "<=")
            return f"{score.format(d)} {operator} {score.format(r)}"
        r = r or self.radius()
        usual = [f"{d} <= {r}", f"{d} < {r}", f"{r} >= {d}", f"{r} > {d}"]
        return self.pick(*usual * 3, f"{d} = {r}", f"{d} BETWEEN 1 AND {r}", f"NOT {d} > {r}")

    def another_range(self):
        self.query = self.rng.randrange(PROBES)
        return self.within(self.distance())

    def ranges(self, d):
        first = self.within(d)
        if self.chance(0.65):
            return first
        second = self.within(d) if self.chance(0.3) else self.another_range()
        third = self.pick(self.another_range, self.filter)()
        shape = self.pick(
            "{} AND {}",
            "{} OR {}",
            "{} OR {}",
            "({} OR {}) AND {}",
            "{} AND {} OR {}",
            "{} OR {} OR {}",
        )
        return f"({shape.format(first, second, third)})"

    def ranking(self, d):
        """What to sort by, and in which direction."""
        key, falls = self.score() if self.chance(0.25) else ("{}", False)
        falls ^= self.chance(0.02)
        nulls = self.pick(*[""] * 8, " NULLS LAST", " NULLS LAST" if falls else " NULLS FIRST")
        return key.format(d), " DESC" * falls + nulls

    def count(self):
        return self.pick(1, 1, 2, 3, 5, 10, 10, 10, 20, 40, 100)

    def cut(self, limit=None):
        if not limit:
            if self.chance(0.02):
                return Cut()
            count = self.pick(0, None, 10**12) if self.chance(0.04) else self.count()
            limit = self.value("bigint", count, self.count(), self.count(), count)
        offset = self.value("int", self.pick(0, 1, 7, 50, None)) if self.chance(0.15) else None
        skip = f"OFFSET {offset} " if offset else ""
        end = f"{limit} + coalesce({offset}, 0)" if offset else limit
        with_ties = f"FETCH FIRST ({end} + 0) ROWS WITH TIES"
        if self.chance(0.12):
            return Cut(f"{skip}FETCH FIRST ({limit} + 0) ROWS WITH TIES", with_ties)
        return Cut(f"{skip}LIMIT {limit}", with_ties)

    def certain_cut(self, d, limit=None):
        """ORDER BY and LIMIT clauses whose rows do not depend on how ties fall."""
        order = "".join(self.ranking(d))
        limit = limit or self.value("int", self.count())
        if self.chance(0.5):
            return f"ORDER BY {order} FETCH FIRST ({limit} + 0) ROWS WITH TIES"
        return f"ORDER BY {order}, t.id LIMIT {limit}"

    # Filters

    def column_condition(self):
        indexed = self.twins.filter_columns
        name = self.pick(*(indexed if indexed and self.chance(0.6) else COLUMNS))
        column, (type, values) = f"t.{name}", COLUMNS[name]
        if self.chance(0.15):
            type = self.pick(*RELATED_TYPES.get(type, [type]))

        def value():
            return self.value(type, None if self.chance(0.02) else self.pick(*values), *values)

        if self.chance(0.1):
            return f"{column} IS {self.pick('', 'NOT ')}NULL"
        if type == "jsonb":
            key = self.value("text", self.pick("a", "a", "b", "none"))
            return self.pick(f"{column} ->> 'k' = {key}", f"{column} @> {value()}")
        if type.endswith("[]"):
            return f"{column} {self.pick('@>', '@>', '&&', '&&', '<@', '=')} {value()}"
        luck = self.rng.random()
        if luck < 0.15:
            return f"{column} IN ({value()}, {value()}, {value()})"
        if luck < 0.25:
            some = self.rng.choices([*values, None], k=self.pick(0, 1, 2, 12))
            array = "{" + ",".join("NULL" if x is None else f'"{x}"' for x in some) + "}"
            operator = self.pick("= ANY", "= ANY", "= ANY", "< ANY", ">= ALL", "<> ALL")
            return f"{column} {operator} ({self.value(f'{type}[]', array)}::{type}[])"
        if luck < 0.35:
            return f"{column} BETWEEN {self.pick('', 'SYMMETRIC ')}{value()} AND {value()}"
        operands = [column, value()][:: self.pick(1, 1, 1, -1)]
        return f" {self.pick('=', '=', '=', '<', '<=', '>', '>=', '<>')} ".join(operands)

    def filter(self, group=None):
        """A condition of any selectivity. `group` is an outer row's value for docs.grp."""
        if self.chance(0.3 if group else 0.72):
            return self.column_condition()
        if not group and self.chance(0.5):
            share = self.value("int", self.pick(0, 1, 5, 30, 90, 100))
            return self.pick(
                f"t.id * 37 % 100 < {share}",
                f"t.id <= {share}",
                f"({self.column_condition()} OR {self.column_condition()})",
                "t.note = 0",
                "t.v IS NOT NULL",
                "t.id + random() > 3",
            )
        group = group or self.value("int", self.rng.randrange(5))
        member = f"t.doc IN (SELECT doc FROM docs WHERE grp = {group})"
        exists = f"EXISTS (SELECT FROM docs WHERE doc = t.doc AND grp = {group})"
        return self.pick(
            member,
            exists,
            f"NOT {member}",
            f"NOT {exists}",
            f"(t.shown OR {member})",
            f"(t.tenant = 2 OR {member})",
            f"(t.shown OR {exists})",
            f"t.tenant = {group}",
            f"(SELECT grp FROM docs WHERE doc = t.doc) <> {group}",
        )

    def conditions(self, *given, group=None):
        """The given conditions and some filters, in any order."""
        conditions = [*given, *(self.filter(group) for _ in range(self.pick(0, 0, 1, 1, 1, 2)))]
        if self.twins.predicate and self.chance(0.9):
            conditions.append(self.predicate())
        self.rng.shuffle(conditions)
        return " AND ".join(conditions) or "true"

    def predicate(self):
        return (self.twins.predicate or "true").format(t="t.")

    def perhaps_within(self, d, r=None):
        return [self.within(d, r)] if self.chance(0.2) else []

    # Sources of rows

    def table(self):
        """t, alone or joined with docs."""
        if self.chance(0.8):
            return "t"
        doc = self.value("int", self.rng.randrange(40))
        return self.pick(
            f"t JOIN docs o ON o.doc = t.doc AND o.doc {self.pick('<', '>', '=')} {doc}",
            "t JOIN docs o ON o.doc = t.doc AND o.open",
            "t JOIN docs o ON o.grp = t.tenant AND o.doc < 10",  # repeats rows of t
            "t LEFT JOIN docs o ON o.doc = t.doc AND o.open",
            f"t RIGHT JOIN docs o ON o.doc = t.doc AND t.doc < {doc}",
            "t FULL JOIN docs o ON o.doc = t.doc",
        )

    def probes(self):
        """A few probes, as p."""
        first = self.rng.randrange(PROBES - 1)
        some = f"SELECT * FROM probes WHERE n BETWEEN {first} AND {first + self.pick(1, 2, 2)}"
        return f"({some}{self.pick('', '', ' OFFSET 0', ' ORDER BY n DESC')}) p"
