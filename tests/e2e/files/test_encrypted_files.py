"""Rows go into or beside an encrypted file only if the new file is as protected."""

import base64
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from harness.foreign import ALLOW_LOSS, DELETE, change, contents, data_files, declare, refusal

extended = pytest.mark.extended

KEY_SERVICE = {
    "parquet.crypto.factory.class": "org.apache.parquet.crypto.keytools.PropertiesDrivenCryptoFactory",
    "parquet.encryption.kms.client.class": "OpenKms",
}
KEYS = {"parquet.encryption.footer.key": "one", "parquet.encryption.column.keys": "two:s", "compression": "none"}
PLAIN_FOOTER = {"parquet.encryption.plaintext.footer": "true"}
COLUMNS = "(id BIGINT, s STRING)"
INSERT = "MERGE INTO t USING (SELECT 9L id, 'secret' s, 1 p) u ON t.id = u.id WHEN NOT MATCHED THEN INSERT *"
# The rows 1 to 3 of (id INT, salary INT), from ORC's Java writer. `salary` has a made-up key, and NULL as its mask.
ENCRYPTED_ORC = base64.b64decode(
    "T1JDRgIkYP8AWzXxnzIyw5IKBggBEAEYBAoGCAAQAhgCCgYIARACGAAKBAgKGAgSAggAEgIIAhICCAIiDAoGCAEQAhgIEgIIAj5Mo61JRFNJPt"
    "oadQoeCgQIAFAACgoIABICGABQAFgECgoIABICGABQAFgCCAMQSRoeCAMQABgOIDgoAzABOhAGjkuBlLvrVkK1MiW9sQ66IhIIDBICAQIaAmlk"
    "GgZzYWxhcnkiAggDIisIAzoWCgdlbmNyeXB0EgtwYXlyb2xsX2tleToPCgRtYXNrEgdudWxsaWZ5MAM6BAgAUAA6CggAEgIYAFAAWAQ6CggAEg"
    "IYAFAAWAJAAEgAUlEKDAoHbnVsbGlmeRoBAhIRCgtwYXlyb2xsX2tleRAAGAEaLAgCEAAaEAaOS4GUu+tWQrUyJb2xDroiBghkEAIYDCoME1Ru"
    "zMajr5fHGONOIAFYAWIFMS45LjgI6QEQACICAAwoIDAJOAyC9AMDT1JDFg=="
)


def options(values):
    return f"OPTIONS ({', '.join(f'{key!r} {value!r}' for key, value in values.items())})"


@pytest.fixture
def encrypt(client):
    """Has Spark write a folder with one encrypted file, which `client` can read. Returns the file."""
    for key, value in KEY_SERVICE.items():
        client(f"SET {key} = {value}")

    def write(folder, keys=KEYS, rows="SELECT id, 'secret' s FROM range(1, 4, 1, 1)"):
        client(f"INSERT OVERWRITE DIRECTORY '{folder}' USING parquet {options(keys)} {rows}")
        [file] = data_files(folder)
        assert b"secret" not in file.read_bytes()
        return file

    return write


def add_plain_files(folder, count):
    for number in range(count):
        pq.write_table(pa.table({"id": [1, 2], "s": ["a", "b"]}), folder / f"{number}.parquet")


@pytest.mark.parametrize(
    ("method", "keys", "plain_files", "sql"),
    [
        ("auto", KEYS, 0, DELETE),
        ("overwrite", KEYS | PLAIN_FOOTER, 0, DELETE),
        ("auto", KEYS | PLAIN_FOOTER, 33, "OPTIMIZE t"),
        ("auto", KEYS, 1, INSERT),
        pytest.param("auto", KEYS | PLAIN_FOOTER, 0, "UPDATE t SET id = 0", marks=extended),
        pytest.param("overwrite", KEYS, 33, DELETE, marks=extended),
        pytest.param("overwrite", KEYS, 0, INSERT, marks=extended),
    ],
    ids=["delete", "overwrite", "optimize_many", "insert", "update", "overwrite_many", "insert_by_overwrite"],
)
def test_parquet_is_refused_even_if_losses_are_allowed(client, folder, encrypt, keys, plain_files, sql):
    file = encrypt(folder, keys)
    add_plain_files(folder, plain_files)
    client(ALLOW_LOSS)

    assert f"{file.name} is encrypted" in refusal(client, folder, f"{COLUMNS} USING parquet", sql)


@pytest.mark.parametrize(
    ("method", "plain_files"),
    [("auto", 0), pytest.param("auto", 33, marks=extended), pytest.param("overwrite", 1, marks=extended)],
)
def test_orc_is_refused_even_if_losses_are_allowed(client, folder, plain_files):
    (folder / "a.orc").write_bytes(ENCRYPTED_ORC)
    for number in range(plain_files):
        ids = pa.array([1, 2], pa.int32())
        orc.write_table(pa.table({"id": ids, "salary": ids}), folder / f"{number}.orc")
    client(ALLOW_LOSS)

    assert "a.orc is encrypted" in refusal(client, folder, "(id INT, salary INT) USING orc")


@extended
@pytest.mark.parametrize("keys", [KEYS, KEYS | PLAIN_FOOTER], ids=["footer", "columns"])
def test_a_parquet_file_that_spark_cannot_hold_is_refused(client, folder, encrypt, keys):
    file = encrypt(folder, keys, "SELECT id, concat(id, repeat('secret', 100000)) s FROM range(1, 300, 1, 1)")

    assert file.stat().st_size > 160 << 20
    assert f"{file.name} is encrypted" in refusal(client, folder, f"{COLUMNS} USING parquet")


@extended
def test_an_orc_file_that_spark_cannot_hold_is_refused(client, folder):
    # ORC finds its rows from the start of a file, and its footer from the end.
    (folder / "a.orc").write_bytes(ENCRYPTED_ORC + bytes(100 << 20) + os.urandom(60 << 20) + ENCRYPTED_ORC)

    assert "a.orc is encrypted" in refusal(client, folder, "(id INT, salary INT) USING orc")


@extended
@pytest.mark.parametrize("place", ["p=1", "elsewhere", "p=0"])
def test_no_plain_row_comes_to_an_encrypted_partition_or_table(client, folder, encrypt, place):
    file = encrypt(folder / place)
    client(f"CREATE TABLE t (id BIGINT, s STRING, p INT) USING parquet PARTITIONED BY (p) LOCATION '{folder}'")
    client(f"ALTER TABLE t ADD PARTITION (p = {int(place != 'p=0')}) LOCATION '{folder / place}'")

    assert f"{file.name} is encrypted" in refusal(client, folder, None, INSERT)


@pytest.mark.parametrize(
    ("method", "keys"),
    [
        ("auto", KEYS),
        pytest.param("auto", KEYS | PLAIN_FOOTER, marks=extended),
        pytest.param("auto", {"parquet.encryption.uniform.key": "one", "compression": "none"}, marks=extended),
        pytest.param("overwrite", KEYS, marks=extended),
    ],
    ids=["footer", "columns", "uniform", "overwrite"],
)
def test_a_table_whose_options_encrypt_its_files_stays_encrypted(client, folder, encrypt, keys):
    magic = encrypt(folder, keys).read_bytes()[-4:]
    declare(client, folder, f"{COLUMNS} USING parquet {options(keys)}")

    client(DELETE)
    client(INSERT)

    assert sorted(client("SELECT * FROM t")) == [(2, "secret"), (3, "secret"), (9, "secret")]
    assert {(b"secret" in data, data[-4:]) for data in contents(folder).values()} == {(False, magic)}


@extended
def test_a_hive_table_finds_its_keys_in_its_properties(client, folder):
    properties = options(KEYS | KEY_SERVICE | {"parquet.compression": "none"}).replace("OPTIONS", "TBLPROPERTIES")
    declare(client, folder, f"{COLUMNS} STORED AS parquet {properties}")
    client("INSERT INTO t SELECT id, 'secret' FROM range(1, 4, 1, 1)")

    change(client, folder)

    assert [data[-4:] for data in contents(folder).values()] == [b"PARE"]


@extended
@pytest.mark.parametrize(
    ("of_file", "of_table"),
    [
        ({}, {"parquet.encryption.column.keys": "two:id"}),
        ({}, {"parquet.encryption.footer.key": "other"}),
        ({}, PLAIN_FOOTER),
        (PLAIN_FOOTER, {"parquet.encryption.column.keys": "two:id"}),
        (PLAIN_FOOTER, {"parquet.encryption.column.keys": "other:s"}),
    ],
    ids=["other_column", "other_footer_key", "plain_footer", "other_column_in_sight", "other_column_key"],
)
def test_options_that_protect_less_than_the_file_has_are_refused(client, folder, encrypt, of_file, of_table):
    file = encrypt(folder, KEYS | of_file)

    message = refusal(client, folder, f"{COLUMNS} USING parquet {options(KEYS | of_table)}")

    assert f"{file.name} is encrypted, and the table's options" in message


@extended
@pytest.mark.parametrize(
    "sql",
    [
        """MERGE INTO t USING (VALUES (1L, 'x', 1), (9L, 'secret', 1)) u (id, s, p) ON t.id = u.id
        WHEN MATCHED THEN UPDATE SET s = u.s WHEN NOT MATCHED THEN INSERT *""",
        "UPDATE t SET p = 1 WHERE id = 1",
    ],
    ids=["inserted", "moved"],
)
def test_no_row_joins_a_plain_file_beside_an_encrypted_one(client, folder, encrypt, sql):
    file = encrypt(folder / "p=1", rows="SELECT id, 'secret' s FROM range(5, 7, 1, 1)")
    (folder / "p=2").mkdir()
    for place in "p=1", "p=2":
        add_plain_files(folder / place, 1)

    message = refusal(client, folder, "(id BIGINT, s STRING, p INT) USING parquet PARTITIONED BY (p)", sql)

    assert f"{file.name} is encrypted" in message
    change(client, folder, sql="UPDATE t SET s = 'y' WHERE id = 1")
