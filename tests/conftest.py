import logging

import pytest
from hypothesis import settings

from testbed import inprocess

pytest.register_assert_rewrite("support")
settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
WORKING_FOLDER = inprocess.start()  # before collection, so that test modules can import ComfyUI


class Folder(pytest.Package):
    """A scope for fixtures, without the `__init__.py` that would make `app/` a rival to ComfyUI's own `app`."""

    def setup(self):
        pass


def pytest_collect_directory(path, parent):
    """The browser must close when its tests end, since no other event loop can run beside Playwright's."""
    return Folder.from_parent(parent, path=path) if path.name == "app" else None


@pytest.fixture(params=["exact", "fast"])
def mode(request):
    return request.param


@pytest.fixture
def said(caplog):
    """What the pack has told the user so far, a message per item."""
    caplog.set_level(logging.INFO, "cfg_mp")
    return lambda: [record.getMessage() for record in caplog.records if record.name == "cfg_mp"]
