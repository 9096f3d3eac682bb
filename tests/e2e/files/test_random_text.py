"""Random CSV, JSON and delimited files: moves keep every other byte, and an overwrite keeps the values or refuses.

A long run:        tests/run -s -k random_text --data-sets 300
One set again:     tests/run -s -k random_text --data-sets 1 --seed SEED
"""

from random import Random

import pytest

from differential.text_files import FORMATS, NEW_TEXT, File
from harness import SqlError
from harness.foreign import contents

ROWS_PER_FILE = 12
SET = f"SET n = 1, s = '{NEW_TEXT}'"
STATEMENTS = {
    "DELETE": "DELETE FROM {table} WHERE id IN ({ids})",
    "UPDATE": f"UPDATE {{table}} {SET} WHERE id IN ({{ids}})",
    "MERGE": f"""MERGE INTO {{table}} t USING (SELECT explode(array({{ids}})) AS id) u ON t.id = u.id
        WHEN MATCHED THEN UPDATE {SET}""",
}


class Trial:
    """A table over random files, and a statement on some of its rows."""

    def __init__(self, client, folder, seed, count_of_odd_rows):
        random, self.table, self.folder = Random(seed), f"t{seed}", folder / str(seed)
        format, ids = FORMATS[seed % len(FORMATS)](random), range(ROWS_PER_FILE * random.randint(1, 2))
        odd_ids = random.sample(ids, count_of_odd_rows(random))
        self.files = [File.random(random, format, ids[at : at + ROWS_PER_FILE], odd_ids) for at in ids[::ROWS_PER_FILE]]
        self.folder.mkdir()
        for number, file in enumerate(self.files):
            (self.folder / f"{number}{format.ending}").write_bytes(file.content())
        client(f"CREATE TABLE {self.table} {format.definition()} LOCATION '{self.folder}'")
        verb, self.ids = random.choice(list(STATEMENTS)), random.sample(ids, 5)
        self.deleted, self.updated = (self.ids, []) if verb == "DELETE" else ([], self.ids)
        self.sql = STATEMENTS[verb].format(table=self.table, ids=str(self.ids)[1:-1])


@pytest.fixture
def seeds(pytestconfig):
    return range(pytestconfig.getoption("seed"), pytestconfig.getoption("seed") + pytestconfig.getoption("data_sets"))


def test_moves_change_only_the_bytes_of_the_assigned_values(client, folder, seeds, subtests):
    for seed in seeds:
        with subtests.test(seed=seed):
            trial = Trial(client, folder, seed, lambda _: ROWS_PER_FILE)

            assert client(trial.sql)[0][0] == len(trial.ids)

            wanted = [file.content(trial.deleted, trial.updated) for file in trial.files]
            assert sorted(contents(trial.folder).values()) == sorted(wanted)


@pytest.mark.overwrite
def test_an_overwrite_is_refused_exactly_if_a_line_that_stays_holds_more(client, folder, seeds, subtests):
    for seed in seeds:
        with subtests.test(seed=seed):
            trial = Trial(client, folder, seed, lambda random: random.randint(0, 2))
            lines = [line for file in trial.files for line in file.lines if line.id not in trial.deleted]
            losses = [line.loss for line in lines if line.loss]
            before = contents(trial.folder)
            others = f"SELECT * FROM {trial.table} WHERE id NOT IN ({str(trial.ids)[1:-1]})"
            rows = client.rows(others)

            if losses:
                with pytest.raises(SqlError, match=f"0A000.*({'|'.join(losses)})"):
                    client(trial.sql)
                assert contents(trial.folder) == before
            else:
                assert client(trial.sql)[0][0] == len(trial.ids)
                assert client.rows(others) == rows
