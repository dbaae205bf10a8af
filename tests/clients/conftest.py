import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.basics import content  # noqa: E402
from support.browser import Page, start_browser  # noqa: E402
from support.fleet import Fleet  # noqa: E402
from support.forge import Forge  # noqa: E402
from support.front import HOSTS, Front  # noqa: E402
from support.hub import Hub  # noqa: E402
from support.hub_client import HubClient  # noqa: E402
from support.installed import from_conda  # noqa: E402
from support.mirror import BINARY, Mirror  # noqa: E402
from support.object_store import ObjectStore, start_amazon  # noqa: E402
from support.pipeline import Pipeline  # noqa: E402
from support.registry import Registry  # noqa: E402
from support.s3 import Bucket, Minio  # noqa: E402
from support.upstream import Identity, Upstream, Zoo  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left to scripts/test --full; see CMakeLists.txt")


def pytest_sessionstart():
    if not BINARY.is_file():
        pytest.exit(f"there is no {BINARY}; build it, or name another in MODELMIRROR")


def pytest_assertrepr_compare(left, right):
    """pytest would take minutes to compare megabytes."""
    def brief(value):
        if isinstance(value, dict):
            return {key: brief(item) for key, item in value.items()}
        is_long = isinstance(value, bytes) and len(value) > 200
        return f"{len(value)} bytes, hash {hash(value):x}" if is_long else value

    if brief(left) != left or brief(right) != right:
        return ["contents", f"got      {brief(left)}", f"expected {brief(right)}"]
    return None


@pytest.fixture(scope="session")
def identity(tmp_path_factory):
    return Identity(tmp_path_factory.mktemp("identity"))


@pytest.fixture
def upstream(identity):
    server = Upstream(identity)
    yield server
    server.close()
    assert not server.strays, "a client went past the mirror"


@pytest.fixture
def mirror(upstream):
    # pytest's own folders are kept, and these add up to a gigabyte.
    with tempfile.TemporaryDirectory(prefix="modelmirror-clients") as folder:
        server = Mirror(Path(folder), upstream)
        yield server
        server.close()


@pytest.fixture(scope="session")
def browser():
    with start_browser() as driver:
        yield driver


@pytest.fixture
def page(browser, mirror):
    """The dashboard of a mirror that the test starts."""
    dashboard = Page(browser, mirror)
    yield dashboard
    dashboard.close()


@pytest.fixture(scope="session")
def minio():
    program = from_conda("minio", "minio")
    with tempfile.TemporaryDirectory(prefix="modelmirror-s3") as folder:
        server = Minio(program, Path(folder))
        yield server
        server.close()


@pytest.fixture
def bucket(minio):
    made = Bucket(minio)
    yield made
    made.close()


@pytest.fixture
def fleet(upstream, bucket):
    with tempfile.TemporaryDirectory(prefix="modelmirror-fleet") as folder:
        nodes = Fleet(Path(folder), upstream, bucket)
        yield nodes
        nodes.close()


@pytest.fixture
def front(tmp_path):
    """A module that needs the public hosts' names makes this its `upstream`."""
    server = Front(Identity(tmp_path, HOSTS))
    yield server
    server.close()
    assert not server.strays, "a client went past the mirror"


@pytest.fixture
def pipeline(mirror):
    return Pipeline(mirror)


@pytest.fixture
def registry(front, mirror):
    server = Registry(front, mirror.folder)
    yield server
    server.close()


@pytest.fixture
def forge(front, mirror):
    return Forge(front, mirror.folder)


@pytest.fixture(scope="session")
def amazon():
    with tempfile.TemporaryDirectory(prefix="modelmirror-s3") as folder:
        server = start_amazon(Path(folder))
        yield server
        server.close()


@pytest.fixture
def store(front, amazon):
    made = ObjectStore(front, amazon)
    yield made
    made.close()


@pytest.fixture
def zoo(upstream):
    upstream.sites["zoo.test"] = Zoo()
    return upstream.sites["zoo.test"]


@pytest.fixture
def hub(upstream):
    return Hub(upstream)


@pytest.fixture
def model(hub):
    return hub.add("acme/tiny", {
        "config.json": b'{"model_type": "tiny"}\n',
        "weights.bin": content("weights", 1_500_000),
        "empty.txt": b"",
        "onnx/part one+two.bin": content("part", 70_000),
        "notes/naïve 100%.txt": b"text\n" * 500,
    })


@pytest.fixture
def new_client(mirror):
    """Makes a HubClient from "VERSION by WAY". The mirror must be running."""
    made = []

    def make(setup):
        made.append(HubClient(mirror, *setup.split(" by ")))
        return made[-1]
    yield make
    for client in made:
        client.close()


@pytest.fixture(params=["current by endpoint", "current by proxy",
                        "hub-0.36 by endpoint", "hub-0.36 by proxy"])
def every_setup(request):
    return request.param


@pytest.fixture(params=["current by endpoint", "hub-0.36 by proxy"])
def either_setup(request):
    """Each version and each way once, where they have no bearing on each other."""
    return request.param


@pytest.fixture(params=["/hf", "https://huggingface.co"], ids=["endpoint", "proxy"])
def base(request):
    """What goes before a path of the Hub's in Mirror.ask."""
    return request.param
