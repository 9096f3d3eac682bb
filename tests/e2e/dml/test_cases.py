"""Each case in cases/, on its layouts, by both methods."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from acceptance import load_cases, run_case
from harness.sample import Sample
from harness.spark import spark_version

QUICK = Sample.parse("1/7")


def marks(case):
    if case.method == "overwrite":
        yield pytest.mark.overwrite
    if not case.is_basic:
        yield pytest.mark.extended
    elif "spark" not in case.spec and QUICK.takes(str(case)):
        yield pytest.mark.quick


def pytest_generate_tests(metafunc):
    option = metafunc.config.getoption
    cases = load_cases(spark_version(), option("storage"), option("overwrite_all_cases"))
    cases = [case for case in cases if option("sample").takes(str(case))]
    metafunc.parametrize("case", [pytest.param(case, id=str(case), marks=list(marks(case))) for case in cases])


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
