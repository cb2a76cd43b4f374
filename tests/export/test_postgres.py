import os
import uuid

import numpy as np
import pytest

from simsearch import Collection, SimsearchError, SimsearchWarning

psycopg = pytest.importorskip("psycopg")


@pytest.fixture
def dsn():
    """A new database."""
    server, name = os.environ.get("SIMSEARCH_TEST_POSTGRES"), f"test_{uuid.uuid4().hex}"
    if not server:
        pytest.skip("SIMSEARCH_TEST_POSTGRES names no server; `source .ci/postgres` starts one")
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield psycopg.conninfo.make_conninfo(server, dbname=name)
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def ask(dsn, sql, *values, scan="index"):
    with psycopg.connect(dsn, cursor_factory=psycopg.RawCursor) as connection:
        connection.execute(f"SET enable_{'seqscan' if scan == 'index' else 'indexscan'} = off")
        return connection.execute(sql, values).fetchall()


@pytest.mark.parametrize(("learner", "metric"), [("mahalanobis", "l2"), ("bilinear", "ip"), ("weighted-diff", "l1")])
def test_sql_finds_the_same_neighbours(learner, metric, dsn, planted):
    rows, labels = planted(410)
    items = Collection.build(rows[:395], label=labels[:395], learner=learner, shards=2)
    items.add(rows[395:400], label=labels[395:400])
    items.remove(items.search(rows[400:], 1).ids.ravel())
    facts, hits, shared = items.export("pgvector", dsn), items.search(rows[400:], exact=True), []
    assert (facts["metric"], ask(dsn, "SELECT count(*) FROM items")) == (metric, [(len(items),)])
    for vector, ids, scores in zip(map(str, items.transform(rows[400:]).tolist()), hits.ids, hits.scores, strict=True):
        found = ask(dsn, facts["sql"], vector, scan="rows")
        assert [row[0] for row in found] == ids.tolist()
        assert [row[1] for row in found] == [str(label) for label in labels[ids.astype(int)]]
        np.testing.assert_allclose([-row[3] for row in found], scores, rtol=1e-4, atol=1e-5)
        shared.append(np.isin(ids, [row[0] for row in ask(dsn, facts["sql"], vector)]))
    assert np.mean(shared) >= 0.9
    assert "items_embedding_idx" in str(ask(dsn, f"EXPLAIN {facts['sql']}", vector))


def test_names_and_values_stay_text(dsn):
    odd = ["'); DROP TABLE x; --", 'a\t"b"\n\\.', "é/1 %s \\u0000", "\\N"]
    rows = [{"id": text, "x": n, "y's \"": text, "kind": text} for n, text in enumerate(odd)]
    items, name = Collection.build(rows, label="kind", columns=["x"], learner="none"), 'My "table"; %s {}'
    sql = items.export("pgvector", dsn, table=name)["sql"]
    found = ask(dsn, sql, str(items.transform(rows[:1])[0].tolist()))
    assert [row[:3] for row in found] == [(row["id"], row["kind"], row) for row in rows]
    assert ask(dsn, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [(name,)]


def test_a_table_is_replaced_only_by_force_and_only_whole(dsn, cli, tmp_path):
    items = Collection.build([{"x": 1, "note": "a"}, {"x": 2, "note": "b"}], columns=["x"], path=tmp_path / "c")
    export = ("export", items.path, "--format", "pgvector", "--out", dsn, "--table", "birds")
    runs = [cli(*export)]
    items.add([{"x": 3, "note": "a\0b"}])
    runs += [cli(*export), cli(*export, "--force")]
    assert [run.status for run in runs] == [0, 2, 2]
    assert ("ORDER BY" in runs[0].out, "--force" in runs[1].err, "'2' holds a NUL" in runs[2].err) == (True,) * 3
    assert ask(dsn, "SELECT count(*) FROM birds") == [(2,)]
    items.remove(["1", "2"])
    runs.append(cli(*export, "--force", "--json"))
    assert (runs[-1].lines[0]["items"], ask(dsn, "SELECT id FROM birds")) == (1, [("0",)])
    if password := psycopg.conninfo.conninfo_to_dict(dsn).get("password"):
        assert password not in str(runs)


@pytest.fixture
def reader(dsn):
    """A role, which outlives a database unless it is dropped."""
    role = f"reader_{uuid.uuid4().hex}"
    with psycopg.connect(dsn, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {role}")
        yield role
        connection.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.mark.parametrize("width", [3, 5], ids=["same length", "longer vectors"])
def test_force_leaves_grants_indexes_and_views(width, dsn, reader):
    Collection.build(np.eye(3), learner="none").export("pgvector", dsn)
    with psycopg.connect(dsn) as connection:
        connection.execute(f"""
            CREATE INDEX by_label ON items (label);
            CREATE INDEX ON items USING hnsw (embedding vector_cosine_ops);
            CREATE VIEW ids AS SELECT id FROM items;
            CREATE VIEW "all, 100%" WITH (security_barrier) AS SELECT * FROM items WHERE id NOT LIKE '1%';
            CREATE VIEW nested AS SELECT id FROM "all, 100%" JOIN items USING (id);
            COMMENT ON VIEW nested IS 'it''s mine';
            COMMENT ON COLUMN nested.id IS 'the key';
            GRANT SELECT ON items, "all, 100%" TO {reader} WITH GRANT OPTION;
            ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {reader}""")
    everything = f"""
        SELECT relname, relkind, reloptions, obj_description(oid), col_description(oid, 1),
            relkind <> 'i' AND has_table_privilege('{reader}', oid, 'SELECT'),
            relkind <> 'i' AND has_table_privilege('{reader}', oid, 'SELECT WITH GRANT OPTION'),
            pg_get_indexdef(oid)
        FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY relname"""
    before = ask(dsn, everything)
    items = Collection.build(np.random.default_rng(0).normal(size=(4, width)), learner="none")
    for _ in range(2):
        assert items.export("pgvector", dsn, force=True)["dimensions"] == width
    assert ask(dsn, everything) == before
    assert ask(dsn, "SELECT id FROM nested ORDER BY id") == [("0",), ("2",), ("3",)]
    assert ask(dsn, 'SELECT DISTINCT vector_dims(embedding) FROM "all, 100%"') == [(width,)]


def test_a_view_that_cannot_be_made_again_is_named_and_another_table_is_replaced(dsn):
    Collection.build(np.eye(3), learner="none").export("pgvector", dsn)
    with psycopg.connect(dsn) as connection:
        connection.execute("CREATE MATERIALIZED VIEW frozen AS SELECT * FROM items; CREATE TABLE other (x int)")
    wider = Collection.build(np.eye(4), learner="none")
    with pytest.raises(SimsearchError, match="frozen uses the old ones"):
        wider.export("pgvector", dsn, force=True)
    assert ask(dsn, "SELECT count(*) FROM items") == [(3,)]
    wider.export("pgvector", dsn, table="other", force=True)
    assert ask(dsn, "SELECT count(embedding) FROM other") == [(4,)]


def test_long_vectors(dsn):
    def export(width):
        rows = np.random.default_rng(0).normal(size=(20, width))
        items = Collection.build(rows, learner="none", types={"*": "vector"})
        facts, vector = items.export("pgvector", dsn, force=True), str(items.transform(rows[7:8])[0].tolist())
        assert ask(dsn, facts["sql"], vector)[0][0] == "7"
        return facts["index"], "Index Scan" in str(ask(dsn, f"EXPLAIN {facts['sql']}", vector))

    assert export(2000) == ("hnsw on vector", True)
    assert export(2001) == ("hnsw on halfvec", True)
    with pytest.warns(SimsearchWarning, match="cannot index these 4,001"):
        assert export(4001) == ("none", False)
    with pytest.raises(SimsearchError, match="at most 16,000"):
        export(16_001)


def test_a_refused_login_shows_no_password(dsn):
    with pytest.raises(SimsearchError, match="PostgreSQL says") as caught:
        Collection.build(np.eye(3)).export("pgvector", f"{dsn} password=hunter2 user=hunter2")
    assert "hunter2" not in str(caught.value)


@pytest.fixture
def no_server(monkeypatch):
    monkeypatch.setattr(psycopg, "connect", lambda **options: pytest.fail("it must not get as far as connecting"))


@pytest.mark.parametrize(
    "out",
    [
        "postgresql://me:hun@ter2@127.0.0.1/db",
        "postgresql://me:hun/ter2@127.0.0.1/db",
        "postgresql://me:hun%zzter2@127.0.0.1/db",
        "postgresql+psycopg://me:hunter2@127.0.0.1/db",
        "host=127.0.0.1 password=hun ter2",
        "",
    ],
)
def test_a_bad_connection_string_is_not_repeated(out, no_server):
    with pytest.raises(SimsearchError, match="not a PostgreSQL connection string") as caught:
        Collection.build(np.eye(3)).export("pgvector", out)
    assert "ter2" not in str(caught.value)


def test_what_sql_cannot_serve_is_refused(no_server):
    with pytest.raises(SimsearchError, match="re-ranks"):
        Collection.build(["a", "b"], learner="none", similarity="edit").export("pgvector", "host=127.0.0.1")
    with pytest.raises(SimsearchError, match="1 to 63 bytes"):
        Collection.build(np.eye(3)).export("pgvector", "host=127.0.0.1", table="é" * 32)
