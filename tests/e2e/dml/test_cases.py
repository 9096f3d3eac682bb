"""Each case in cases/, on each of its layouts. A plain `tests/run` takes two in five."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from acceptance import load_cases, run_case
from harness.spark import spark_version

pytestmark = pytest.mark.by_version


def marks(case):
    """By its name, so that they are the same on each Spark."""
    return pytest.mark.long if "spark" in case.spec or zlib.crc32(case.name.encode()) % 5 >= 2 else ()


def pytest_generate_tests(metafunc):
    option = metafunc.config.getoption
    cases = load_cases(option("all_layouts"), option("method"), spark_version(), option("storage"))
    metafunc.parametrize("case", [pytest.param(case, id=str(case), marks=marks(case)) for case in cases])


@pytest.fixture(scope="module")
def outcomes(request, spark, proxy, oracle):
    """Runs the selected cases ahead of their tests, a few at once: one tiny statement keeps only one core busy."""
    selected = [item.callspec.params["case"] for item in request.session.items if item.path == request.path]
    pool = ThreadPoolExecutor(request.config.getoption("workers"))
    yield {str(case): pool.submit(run_case, case, spark, proxy.port, oracle.port) for case in selected}
    pool.shutdown(cancel_futures=True)


def test_case(case, outcomes):
    """Raises what the assertions in `acceptance.Run.check` raised."""
    outcomes[str(case)].result()
