import itertools

import pytest

from overread.domain.chart import Identifier, Patient
from tests.support.archives import SYSTEM, Dcmtk, Orthanc

_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def pacs(tmp_path_factory):
    with Orthanc("PACS").running(tmp_path_factory.mktemp("pacs")) as running:
        yield running


@pytest.fixture(scope="session")
def partner(tmp_path_factory, pacs):
    """It gives at most three studies at a time."""
    with Orthanc("PARTNER").running(
        tmp_path_factory.mktemp("partner"), [pacs], LimitFindResults=3
    ) as running:
        yield running


@pytest.fixture(scope="session")
def dcmtk(tmp_path_factory, pacs):
    with Dcmtk().running(tmp_path_factory.mktemp("dcmtk"), pacs) as running:
        yield running


@pytest.fixture
def number():
    """The archives are shared, so each test has a patient of its own."""
    return f"N{next(_numbers)}"


@pytest.fixture
def patient(number):
    identifiers = (
        Identifier(system="urn:oid:2.999.2", value=f"X{number}"),
        Identifier(system=SYSTEM, value=number),
    )
    return Patient(reference="Patient/p1", birth_date="1960-02-03", sex="female", identifiers=identifiers)
